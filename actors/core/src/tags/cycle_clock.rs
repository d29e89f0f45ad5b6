//! Keeps a zero-delay cycle's PTAGs near its clock.
//!
//! The members of a cycle can exchange last messages only at or after their latest PTAG, so the stop tag is raised to
//! that. A PTAG for an event that is an hour off would delay a real-time stop by an hour. So the cycle is led towards
//! such an event by PTAGs for empty tags, each a little ahead of the clock. Nothing on the wire says whether a stock
//! federate keeps to the clock. One that runs an empty tag well before its time does not, and needs no more of them.

use std::time::Duration;

use tagline_config::Pacing;
use tagline_protocol::{FederateId, Tag, nanoseconds};

use super::federate::TagFederate;
use super::run::Run;
use crate::{Effects, Now};

/// How far ahead of its clock a cycle is granted. A stop is at most this late.
pub const HORIZON: Duration = Duration::from_millis(800);

/// An empty tag for the cycle to meet at.
#[derive(Clone, Copy, Debug)]
pub struct Step {
    pub tag: Tag,
    /// The uptime at which the next PTAG is due. That is before this tag's time, so that no real event is late.
    pub until: Duration,
}

#[derive(Clone, Debug)]
pub struct CycleClock {
    horizon_ns: i64,
    start_ns: i64,
    /// How far the slowest member's clock is ahead of the RTI's.
    offset_ns: i64,
    /// Whether the settings say that a member keeps to the clock.
    keeps_to_real_time: bool,
    /// Events up to this time can be granted without a look at the clock.
    free_through_ns: i64,
    last_step: Option<Step>,
}

impl CycleClock {
    pub fn new<B>(members: &[FederateId], horizon: Duration, run: &Run<B>) -> Self {
        let participants = members.iter().filter_map(|&member| run[member].participant());
        let follows_settings = participants.clone().map(|participant| participant.habits.follows_pacing);
        let is_real_time = run.settings.pacing == Pacing::RealTime;
        let is_flat_out = !is_real_time && follows_settings.clone().all(|follows| follows);
        Self {
            horizon_ns: nanoseconds(horizon),
            start_ns: run.start.time_ns(),
            offset_ns: participants.map(|participant| participant.clock_offset_ns).min().unwrap_or(0),
            keeps_to_real_time: is_real_time && follows_settings.into_iter().any(|follows| follows),
            free_through_ns: if is_flat_out { i64::MAX } else { i64::MIN },
            last_step: None,
        }
    }

    /// The empty tag to meet at on the way to `event`, or `None` if the event itself may be granted.
    #[inline]
    pub fn step_towards(&mut self, event: Tag, reached_tag: Tag, effects: &impl Effects) -> Option<Step> {
        if event.time_ns() <= self.free_through_ns {
            return None;
        }
        let now = effects.now();
        self.free_through_ns = self.free_through_ns.max(self.read(now).saturating_add(self.horizon_ns));
        if event.time_ns() <= self.free_through_ns {
            return None;
        }
        let in_force = self.last_step.filter(|step| now.uptime < step.until && step.tag >= reached_tag);
        let step = in_force.unwrap_or_else(|| {
            // A delay leads to the first or last microstep of an instant. An ABS for this one shows a member to be there.
            let tag = Tag::at(self.free_through_ns).max(reached_tag).successor();
            let wait_ns =
                (tag.time_ns() - self.horizon_ns / 4).saturating_sub(now.wall_ns.saturating_add(self.offset_ns));
            Step { tag, until: now.uptime + Duration::from_nanos(wait_ns.max(1).unsigned_abs()) }
        });
        if step.tag >= event {
            return None;
        }
        self.last_step = Some(step);
        Some(step)
    }

    /// Notes that `member` has entered `tag`. If that is the empty tag, the next step is due whatever the RTI's clock says.
    #[inline]
    pub fn note_entered(&mut self, tag: Tag, member: &TagFederate, effects: &impl Effects) {
        let Some(participant) = member.participant() else { return };
        if self.last_step.take_if(|step| step.tag == tag).is_none() {
            return;
        }
        let its_clock_ns = effects.now().wall_ns.saturating_add(participant.clock_offset_ns).max(self.start_ns);
        let is_early = tag.time_ns().saturating_sub(its_clock_ns) > self.horizon_ns / 2;
        let runs_flat_out = is_early && !self.keeps_to_real_time && !participant.habits.follows_pacing;
        let free_through_ns = if runs_flat_out { i64::MAX } else { tag.time_ns().saturating_add(self.horizon_ns) };
        self.free_through_ns = self.free_through_ns.max(free_through_ns);
    }

    /// The cycle's clock. Before the start it shows the start time.
    fn read(&self, now: Now) -> i64 {
        now.wall_ns.saturating_add(self.offset_ns).max(self.start_ns)
    }
}
