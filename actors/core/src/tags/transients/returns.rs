//! How early each transient may return, as the bounds must allow for it.
//!
//! That is the present, which moves every millisecond. Two things keep it cheap. The bounds are moved seldom, unless the
//! clock has passed a tag that somebody waits for. And of the absent senders of one receiver, only the one with the
//! least delay is moved, since the others could hold that receiver back no further.

use std::collections::BTreeSet;
use std::time::Duration;

use tagline_config::Pacing;
use tagline_protocol::{FederateId, Tag};

use crate::Now;
use crate::tags::run::Run;

/// The present moves in steps, so that a busy run does not update its bounds for every report.
const STEP_NS: i64 = 1_000_000;
/// It runs this far ahead of the clock, so that a coarse timer does not make grants late.
const LEAD_NS: i64 = 3 * STEP_NS;
/// A turn moves a bound that is this old even if nobody waits for it, so that the status shows the run going on.
const STALE_NS: i64 = 50 * STEP_NS;
/// Holds nobody back from an event, but keeps those who have none from ending. It leaves nine years for delays.
const FAR_FUTURE: Tag = Tag::at(i64::MAX - (1 << 58));

/// When a new instance may start under an id.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Return {
    /// Not soon, or nobody would hear from it.
    #[default]
    NotExpected,
    AtPresent,
    /// At the present too, but each of its receivers is held there by another.
    Covered,
    /// In a flat-out run nobody waits for it. It starts wherever the others have come to.
    AtAnyTag,
}

#[derive(Clone, Copy, Debug, Default)]
struct Transient {
    expected: Return,
    is_covered: bool,
    is_retired: bool,
}

#[derive(Clone, Debug)]
pub struct Returns {
    /// By federate id. Empty if there is no transient.
    transients: Vec<Transient>,
    /// Those that are [`Return::AtPresent`].
    following_clock: BTreeSet<FederateId>,
    /// Whether who covers whom must be worked out again.
    is_outdated: bool,
    present: Tag,
    /// The present as the bounds have it.
    clock_bound: Tag,
    /// The earliest time that someone waits for and that the clock bound has not passed.
    awaited_ns: Option<i64>,
    deadline: Option<Duration>,
}

impl Default for Returns {
    fn default() -> Self {
        Self {
            transients: Vec::new(),
            following_clock: BTreeSet::new(),
            is_outdated: false,
            present: Tag::NEVER,
            clock_bound: Tag::NEVER,
            awaited_ns: None,
            deadline: None,
        }
    }
}

impl Returns {
    pub fn new<B>(run: &Run<B>) -> Self {
        let transients = vec![Transient::default(); run.federates.len()];
        Self { transients, present: run.start, clock_bound: run.start, ..Self::default() }
    }

    pub fn present(&self) -> Tag {
        self.present
    }

    pub fn deadline(&self) -> Option<Duration> {
        self.deadline
    }

    #[inline]
    pub fn bound(&self, id: FederateId) -> Tag {
        match self.transients.get(id.index()).map(|transient| transient.expected) {
            None | Some(Return::NotExpected | Return::Covered) => Tag::FOREVER,
            Some(Return::AtPresent) => self.clock_bound,
            Some(Return::AtAnyTag) => FAR_FUTURE,
        }
    }

    pub fn earliest_start(&self, id: FederateId) -> Tag {
        match self.transients.get(id.index()).map(|transient| transient.expected) {
            Some(Return::Covered) => self.clock_bound,
            _ => self.bound(id),
        }
    }

    pub fn outdate(&mut self) {
        self.is_outdated = true;
    }

    pub fn set_retired(&mut self, id: FederateId, is_retired: bool) {
        self.transients[id.index()].is_retired = is_retired;
        self.outdate();
    }

    pub fn note_change<B>(&mut self, id: FederateId, run: &Run<B>) {
        let expected = self.expect(id, run);
        self.transients[id.index()].expected = expected;
        if expected == Return::AtPresent {
            self.following_clock.insert(id);
        } else {
            self.following_clock.remove(&id);
        }
    }

    /// Reads the clock, and marks the transients whose bounds must change. `ids` are all of them.
    pub fn begin_turn<B>(&mut self, ids: &[FederateId], run: &mut Run<B>, now: Now) {
        self.present = self.present.max(Tag::at((now.wall_ns + LEAD_NS) / STEP_NS * STEP_NS));
        let is_awaited = self.awaited_ns.is_some_and(|awaited_ns| awaited_ns < self.present.time_ns());
        let is_stale = self.present.time_ns().saturating_sub(self.clock_bound.time_ns()) > STALE_NS;
        if is_awaited || is_stale || self.following_clock.is_empty() {
            self.clock_bound = self.present;
            self.awaited_ns = None;
            for &id in &self.following_clock {
                run.dirty.mark(id);
            }
        }
        if self.is_outdated {
            self.is_outdated = false;
            self.find_covered(ids, run);
        }
    }

    /// Arranges to wake when the present passes the earliest of the tags that are `awaited`, now or from before.
    pub fn set_timer(&mut self, awaited: impl Iterator<Item = Tag>, now: Now) {
        if self.following_clock.is_empty() {
            return self.cancel_timer();
        }
        let in_future = awaited.filter(|&tag| tag >= self.clock_bound && !tag.is_forever());
        self.awaited_ns = in_future.map(Tag::time_ns).chain(self.awaited_ns).min();
        self.deadline = self.awaited_ns.map(|awaited_ns| {
            let due_ns = (awaited_ns.div_euclid(STEP_NS) * STEP_NS - LEAD_NS).saturating_add(STEP_NS);
            now.uptime + Duration::from_nanos(due_ns.saturating_sub(now.wall_ns).max(0).unsigned_abs())
        });
    }

    pub fn cancel_timer(&mut self) {
        self.awaited_ns = None;
        self.deadline = None;
    }

    fn expect<B>(&self, id: FederateId, run: &Run<B>) -> Return {
        let transient = self.transients[id.index()];
        let is_going = run[id].is_away() || self.may_be_leaving(id, run);
        if !is_going || transient.is_retired || run.topology.downstream(id).is_empty() {
            Return::NotExpected
        } else if run.settings.pacing == Pacing::FlatOut && run.is_native_transient(id) {
            Return::AtAnyTag
        } else if transient.is_covered {
            Return::Covered
        } else {
            Return::AtPresent
        }
    }

    /// A transient says NET(FOREVER) on its way out. Believing that would grant its downstreams the whole future, and
    /// its successor would have to start beyond it. An unconfirmed message holds them back instead, at a tag that a
    /// successor must start beyond anyway.
    fn may_be_leaving<B>(&self, id: FederateId, run: &Run<B>) -> bool {
        let federate = &run[id];
        if !federate.is_running() || !federate.earliest().is_forever() {
            false
        } else if run.is_native_transient(id) {
            // One that has inputs only waits for them, and ends with everyone else once there are no more.
            !federate.has_inputs
        } else {
            // One that has run ahead of the clock is believed, since that run would otherwise be slowed to real time
            // whenever it is idle.
            federate.progress.completed <= self.present
        }
    }

    fn find_covered<B>(&mut self, ids: &[FederateId], run: &mut Run<B>) {
        // Until the next topology, bounds pass through one that has just left, so it is left alone.
        let mut is_absent_source = vec![false; self.transients.len()];
        for &id in ids {
            let is_source = run[id].is_away() && run.topology.upstream(id).is_empty();
            is_absent_source[id.index()] =
                is_source && matches!(self.expect(id, run), Return::AtPresent | Return::Covered);
        }
        let mut is_covered = is_absent_source.clone();
        for receiver in run.topology.federates() {
            let senders = run.topology.upstream(receiver).iter().filter(|edge| is_absent_source[edge.peer.index()]);
            if let Some(nearest) = senders.min_by_key(|edge| edge.delay) {
                is_covered[nearest.peer.index()] = false;
            }
        }
        for &id in ids {
            if self.transients[id.index()].is_covered != is_covered[id.index()] {
                self.transients[id.index()].is_covered = is_covered[id.index()];
                run.dirty.mark(id);
            }
        }
    }
}
