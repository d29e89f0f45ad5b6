//! Whom the start waits for, and which time it gets.

use std::sync::Arc;
use std::time::Duration;

use tagline_config::Settings;
use tagline_protocol::FederateId;
use tracing::warn;

use super::instance::Proposal;
use super::slots::{FederateSlot, SlotState, Slots};
use crate::lifecycle::StartTimer;
use crate::messages::Failure;
use crate::names;

/// A clock that is this far ahead of the RTI's is named in the log.
const NOTABLY_AHEAD_NS: i64 = 1_000_000_000;
/// The same for one that is behind. A proposal that was slow to arrive also looks behind, so this is longer.
const NOTABLY_BEHIND_NS: i64 = 5_000_000_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum StartState {
    Gathering,
    /// Everyone has proposed, and the Graph is checking what they declared.
    Checking,
    Fixed {
        time_ns: i64,
    },
}

/// The start of a run, from the first join until its time is fixed.
#[derive(Clone, Debug)]
pub struct StartGate {
    settings: Arc<Settings>,
    state: StartState,
    timer: StartTimer,
}

impl StartGate {
    pub fn new(settings: Arc<Settings>) -> Self {
        Self { state: StartState::Gathering, timer: StartTimer::new(&settings), settings }
    }

    /// Whether a federate that proposes now takes part in the start.
    pub fn is_gathering(&self) -> bool {
        self.state == StartState::Gathering
    }

    /// The start time, or zero until it is fixed.
    pub fn time_ns(&self) -> i64 {
        match self.state {
            StartState::Fixed { time_ns } => time_ns,
            _ => 0,
        }
    }

    pub fn deadline(&self) -> Option<Duration> {
        self.is_gathering().then(|| self.timer.deadline())
    }

    /// Ends the gathering if everyone has come, and says whether it did. Fails after `start_timeout`.
    pub fn try_close(&mut self, slots: &Slots, uptime: Duration) -> Result<bool, Failure> {
        if self.is_complete(slots) {
            self.state = StartState::Checking;
            return Ok(true);
        }
        self.timer.check(uptime, || missing(&self.settings, slots))?;
        Ok(false)
    }

    /// Fixes the start after the latest proposal, and says so if a federate's clock puts it far off.
    pub fn fix_time(&mut self, proposals: &[(FederateId, &Proposal)], wall_ns: i64) -> i64 {
        let latest = proposals.iter().max_by_key(|(_, proposal)| proposal.tag);
        let latest_ns = latest.map_or(wall_ns, |(_, proposal)| proposal.tag.time_ns());
        let time_ns = self.start_after(latest_ns);
        self.state = StartState::Fixed { time_ns };
        if let Some(&(federate, proposal)) = latest {
            self.warn_if_ahead("the start", time_ns.saturating_sub(wall_ns), federate, proposal);
        }
        if let Some(&(federate, proposal)) = proposals.iter().min_by_key(|(_, proposal)| proposal.clock_offset_ns) {
            let behind_ns = proposal.clock_offset_ns.saturating_neg();
            let own_clock_ns = wall_ns.saturating_sub(behind_ns);
            if behind_ns.min(latest_ns.saturating_sub(own_clock_ns)) >= NOTABLY_BEHIND_NS {
                warn!(
                    "the start is {} away for {}, since its clock is {} behind the RTI's",
                    seconds(time_ns.saturating_sub(own_clock_ns)),
                    names::name(&self.settings, federate),
                    seconds(behind_ns)
                );
            }
        }
        time_ns
    }

    /// Says that `what` is `wait_ns` away, if the clock behind a proposal is the cause.
    pub fn warn_if_ahead(&self, what: &str, wait_ns: i64, federate: FederateId, proposal: &Proposal) {
        if proposal.clock_offset_ns.min(wait_ns) >= NOTABLY_AHEAD_NS {
            warn!(
                "{what} is {} away, since the clock of {} is {} ahead of the RTI's",
                seconds(wait_ns),
                names::name(&self.settings, federate),
                seconds(proposal.clock_offset_ns)
            );
        }
    }

    fn is_complete(&self, slots: &Slots) -> bool {
        let transients = slots.transients().max(self.settings.all_transients());
        slots.present_persistent() > 0
            && slots.present_persistent() + transients >= slots.len()
            && !slots.iter().any(|(id, slot)| is_surely_awaited(&self.settings, id, slot))
    }

    fn start_after(&self, latest_proposal_ns: i64) -> i64 {
        let ns = |duration: Duration| i128::try_from(duration.as_nanos()).unwrap_or(i128::MAX);
        let earliest = i128::from(latest_proposal_ns) + ns(self.settings.start_delay);
        let multiple = self.settings.start_multiple.map_or(1, ns).max(1);
        i64::try_from(earliest + (-earliest).rem_euclid(multiple)).unwrap_or(i64::MAX)
    }
}

/// Whether a missing federate is known to be persistent, whatever `transients` says: it is native, or has said so.
fn is_surely_awaited(settings: &Settings, federate: FederateId, slot: &FederateSlot) -> bool {
    slot.is_missing() && (matches!(slot.state, SlotState::Joining(_)) || settings.natives.contains(&federate.0))
}

/// Lists those whom the start waits for.
pub fn missing(settings: &Settings, slots: &Slots) -> String {
    let ids = slots.ids(FederateSlot::is_missing);
    let mut text = names::list(settings, &ids);
    let unknown = ids.iter().filter(|&&id| !is_surely_awaited(settings, id, &slots[id])).count();
    let maybe_transient = settings.all_transients().saturating_sub(slots.transients()).min(unknown);
    if maybe_transient > 0 {
        text += &format!(", of which {maybe_transient} may be transient");
    }
    let is_stuck = |slot: &FederateSlot| slot.instance().is_some_and(|it| it.may_await_clock_round(settings));
    let stuck = slots.ids(is_stuck);
    if !stuck.is_empty() {
        text += &format!("; {} {}", names::list(settings, &stuck), names::clock_rounds_hint(settings));
    }
    text
}

/// A span to the nearest second, as in "1200 s".
fn seconds(span_ns: i64) -> String {
    format!("{:.0} s", span_ns as f64 / 1e9)
}
