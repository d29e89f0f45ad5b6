//! Transient federates. One that is away may return at any moment, so it counts as a source whose next event is the
//! present time. The ordinary rules then hold its downstreams to the clock.

use std::collections::BTreeSet;
use std::time::Duration;

use tagline_protocol::{Delay, FederateId, Tag};

use super::BoundsSolver;
use super::federate::TagFederate;
use super::run::Run;
use crate::messages::{Mail, Reservation, ToFederation};
use crate::{Effects, Now};

/// The clock bound moves in steps, so that a busy run does not update its bounds for every report.
const STEP_NS: i64 = 1_000_000;
/// It runs this far ahead of the clock, so that a coarse timer does not make grants late.
const LEAD_NS: i64 = 3 * STEP_NS;

/// A newcomer whose first tag is chosen but not yet confirmed.
#[derive(Clone, Debug)]
struct Pending {
    newcomer: FederateId,
    /// The cycle members that have yet to finish all earlier tags. The newcomer would send no ABS for those.
    behind: Vec<FederateId>,
}

#[derive(Clone, Debug)]
pub struct Transients {
    ids: Vec<FederateId>,
    /// The ids under which a new instance may soon start.
    following_clock: BTreeSet<FederateId>,
    /// No new instance will start before this.
    clock_bound: Tag,
    /// The earliest time that someone waits for and that the clock bound has not passed.
    awaited_ns: Option<i64>,
    deadline: Option<Duration>,
    pending: Option<Pending>,
}

impl Default for Transients {
    fn default() -> Self {
        Self {
            ids: Vec::new(),
            following_clock: BTreeSet::new(),
            clock_bound: Tag::NEVER,
            awaited_ns: None,
            deadline: None,
            pending: None,
        }
    }
}

impl Transients {
    pub fn new<B>(run: &Run<B>) -> Self {
        let ids = FederateId::all(run.federates.len()).filter(|&id| run[id].transient).collect();
        Self { ids, clock_bound: run.start, ..Self::default() }
    }

    pub fn clock_bound(&self) -> Tag {
        self.clock_bound
    }

    pub fn deadline(&self) -> Option<Duration> {
        self.deadline
    }

    /// Whether a new instance may start under this id, at the clock bound.
    #[inline]
    pub fn follows_clock(&self, id: FederateId) -> bool {
        !self.ids.is_empty() && self.following_clock.contains(&id)
    }

    #[inline]
    pub fn note_change(&mut self, id: FederateId, federate: &TagFederate) {
        if !federate.transient {
            return;
        }
        // A stock transient says NET(FOREVER) on its way out. Believing that would grant its downstreams the whole
        // future, and its successor would have to start beyond it. One that has run ahead of the clock is believed,
        // since that run would otherwise be slowed to real time whenever it is idle.
        let progress = &federate.progress;
        let may_be_leaving = progress.promise().is_forever() && progress.completed <= self.clock_bound;
        if federate.is_away() || may_be_leaving {
            self.following_clock.insert(id);
        } else {
            self.following_clock.remove(&id);
        }
    }

    /// The widest grant for a federate that needs the tag `needed`, or `None` if it can have none.
    ///
    /// A newcomer must start beyond every grant. So while one may come, nobody is granted more of the future than it
    /// asked for.
    #[inline]
    pub fn widest_grant(&self, needed: Tag, stop: Option<Tag>) -> Option<Tag> {
        if self.ids.is_empty() || stop.is_some() {
            return Some(Tag::FOREVER);
        }
        (!needed.is_forever()).then(|| needed.max(self.clock_bound))
    }

    /// Whether `id` runs, or has had its first tag confirmed and is about to.
    pub fn has_first_tag<B>(&self, id: FederateId, run: &Run<B>) -> bool {
        !run[id].is_away() && self.pending.as_ref().is_none_or(|pending| pending.newcomer != id)
    }

    /// Whether an undelayed sender that `id` still takes for absent is about to start at `tag` or before.
    pub fn is_starting_upstream_of<B>(&self, id: FederateId, tag: Tag, run: &Run<B>) -> bool {
        let is_starting = |sender: &TagFederate| sender.is_reserved() && sender.progress.first <= tag;
        let mut senders = run.topology.upstream(id).iter().filter(|edge| edge.delay == Delay::NONE);
        !self.ids.is_empty() && senders.any(|edge| is_starting(&run[edge.peer]))
    }

    /// Chooses a newcomer's first tag, beyond all that it could otherwise disturb.
    pub fn reserve<B>(&mut self, reservation: Reservation, run: &mut Run<B>) {
        let Reservation { federate: newcomer, proposal, reach, cycle } = reservation;
        let highest_grant = |id: FederateId| run[id].progress.highest_grant();
        let direct = run.topology.downstream(newcomer).iter().map(|edge| highest_grant(edge.peer));
        let indirect = reach.iter().map(|edge| highest_grant(edge.peer).before(edge.delay));
        let taken = direct.chain(indirect).fold(run[newcomer].latest_used, Tag::max);
        let mut first = taken.successor().max(proposal).max(run.start);
        if !cycle.is_empty() || !run.topology.zero_delay_cycles().is_empty() {
            // A cycle would wait in vain for an ABS from a transient that starts later.
            first = self.ids.iter().map(|&id| run[id].progress.first).fold(first, Tag::max);
        }
        run[newcomer].reserve(first);
        run.dirty.mark(newcomer);
        self.pending = Some(Pending { newcomer, behind: cycle });
    }

    /// Moves the clock bound up to the clock.
    #[inline]
    pub fn follow_clock<B>(&mut self, run: &mut Run<B>, effects: &impl Effects) {
        if self.ids.is_empty() {
            return;
        }
        let clock_bound = Tag::at((effects.now().wall_ns + LEAD_NS) / STEP_NS * STEP_NS);
        if clock_bound > self.clock_bound {
            self.clock_bound = clock_bound;
            self.awaited_ns = self.awaited_ns.filter(|&awaited_ns| awaited_ns >= clock_bound.time_ns());
            for &id in &self.following_clock {
                run.dirty.mark(id);
            }
        }
    }

    /// Confirms a newcomer's first tag if that is due, and sets the timer. Returns whether it confirmed one.
    #[inline]
    pub fn end_turn<B: BoundsSolver>(&mut self, run: &Run<B>, stop: Option<Tag>, effects: &mut impl Effects) -> bool {
        if self.ids.is_empty() {
            return false;
        }
        let has_confirmed = self.confirm_pending(run, effects);
        if self.following_clock.is_empty() || stop.is_some() {
            self.awaited_ns = None;
            self.deadline = None;
        } else {
            self.set_timer(run, effects.now());
        }
        has_confirmed
    }

    fn confirm_pending<B: BoundsSolver>(&mut self, run: &Run<B>, effects: &mut impl Effects) -> bool {
        let Some(mut pending) = self.pending.take().filter(|pending| run[pending.newcomer].is_reserved()) else {
            return false;
        };
        let first = run[pending.newcomer].progress.first;
        pending.behind.retain(|&id| run[id].is_running() && run.solver.bound(id) < first);
        if !pending.behind.is_empty() {
            self.pending = Some(pending);
            return false;
        }
        effects.send(Mail::Federation(ToFederation::Reserved { federate: pending.newcomer, first }));
        true
    }

    /// Arranges to wake when the clock bound passes the next tag that somebody waits for.
    fn set_timer<B>(&mut self, run: &Run<B>, now: Now) {
        let receivers = run.dirty.listed().iter().map(|&id| &run[id]).filter(|federate| federate.has_inputs);
        let first_tag = self.pending.as_ref().map(|pending| run[pending.newcomer].progress.first);
        let awaited = receivers.filter_map(|federate| federate.next_needed_tag(None)).chain(first_tag);
        let in_future = awaited.filter(|&tag| tag >= self.clock_bound && !tag.is_forever());
        self.awaited_ns = in_future.map(Tag::time_ns).chain(self.awaited_ns).min();
        self.deadline = self.awaited_ns.map(|awaited_ns| {
            let wait_ns = (awaited_ns - LEAD_NS + STEP_NS).saturating_sub(now.wall_ns);
            now.uptime + Duration::from_nanos(wait_ns.max(0).unsigned_abs())
        });
    }
}
