//! Transient federates. One that is away may return at any moment, so it counts as a source whose
//! next event is the present time. The ordinary rules then hold its downstreams to the clock.

use std::collections::BTreeSet;
use std::time::Duration;

use tagline_protocol::{Delay, FederateId, Tag};

use super::member::{Member, Presence};
use super::{BoundsSolver, TagScheduler};
use crate::messages::{Mail, ToFederation, ToSession};
use crate::{Effects, Now};

/// The present moves in steps, so that a busy run does not recompute its bounds for every report.
const STEP_NS: i64 = 1_000_000;
/// The present runs this far ahead of the clock, so that a coarse timer does not make grants late.
const LEAD_NS: i64 = 3 * STEP_NS;

#[derive(Clone, Debug)]
pub struct Transients {
    ids: Vec<FederateId>,
    away: BTreeSet<FederateId>,
    /// No transient that is away will start before this.
    present: Tag,
    /// The earliest time that someone waits for and that the present has not passed.
    awaited_ns: Option<i64>,
    wake: Option<Duration>,
    /// A newcomer, and the cycle members that may wait for it and have yet to reach its first tag.
    reservation: Option<(FederateId, Vec<FederateId>)>,
}

impl Transients {
    pub fn new(ids: Vec<FederateId>, start: Tag) -> Self {
        Self {
            away: ids.iter().copied().collect(),
            ids,
            present: start,
            awaited_ns: None,
            wake: None,
            reservation: None,
        }
    }

    pub fn note_presence(&mut self, federate: FederateId, member: &Member) {
        if member.transient && member.presence == Presence::Away {
            self.away.insert(federate);
        } else {
            self.away.remove(&federate);
        }
    }

    pub fn are_possible(&self) -> bool {
        !self.ids.is_empty()
    }

    pub fn present(&self) -> Tag {
        self.present
    }

    pub fn wake(&self) -> Option<Duration> {
        self.wake
    }

    /// A grant cannot be taken back, and a newcomer must start beyond it. So while one may come,
    /// nobody is granted more of the future than it asked for.
    pub fn widest_grant(&self, wanted: Tag, stop: Option<Tag>) -> Option<Tag> {
        if self.ids.is_empty() || stop.is_some() {
            return Some(Tag::FOREVER);
        }
        (!wanted.is_forever()).then(|| wanted.max(self.present))
    }
}

impl<F: BoundsSolver> TagScheduler<F> {
    /// Moves the present up to the clock. Returns the clock if there are transients.
    pub(super) fn follow_clock(&mut self, effects: &impl Effects) -> Option<Now> {
        let transients = &mut self.transients;
        let now = (!transients.ids.is_empty()).then(|| effects.now())?;
        let present = Tag::at((now.wall_ns + LEAD_NS) / STEP_NS * STEP_NS);
        if present > transients.present {
            transients.present = present;
            transients.awaited_ns.take_if(|&mut awaited_ns| awaited_ns < present.time_ns());
            transients.away.iter().for_each(|&id| self.touched.mark(id));
        }
        Some(now)
    }

    /// Arranges to wake when the present passes the next tag that somebody waits for.
    pub(super) fn await_clock(&mut self, now: Now) {
        let transients = &mut self.transients;
        if !transients.away.is_empty() && self.stop.is_none() {
            let members = self.touched.listed().iter().map(|id| &self.members[id.index()]);
            let waiting = members.filter(|member| member.has_inputs).filter_map(|member| member.wanted(None));
            let in_future = waiting.filter(|&tag| tag >= transients.present && !tag.is_forever());
            transients.awaited_ns = in_future.map(Tag::time_ns).chain(transients.awaited_ns).min();
        } else {
            transients.awaited_ns = None;
        }
        transients.wake = transients.awaited_ns.map(|awaited_ns| {
            let wait_ns = (awaited_ns - LEAD_NS + STEP_NS).saturating_sub(now.wall_ns);
            now.uptime + Duration::from_nanos(wait_ns.max(0).unsigned_abs())
        });
    }

    /// Whether `federate` runs, or has had its first tag confirmed and is about to.
    pub(super) fn is_confirmed(&self, federate: FederateId) -> bool {
        let is_pending = self.transients.reservation.as_ref().is_some_and(|&(newcomer, _)| newcomer == federate);
        self.members[federate.index()].presence != Presence::Away && !is_pending
    }

    /// Whether a sender that `federate` still takes for absent is about to start at `tag` or before.
    pub(super) fn awaits_newcomer(&self, federate: FederateId, tag: Tag) -> bool {
        let mut senders = self.topology.upstream(federate).iter().filter(|edge| edge.delay == Delay::NONE);
        let is_starting = |sender: &Member| sender.presence == Presence::Reserved && sender.progress.first <= tag;
        self.transients.are_possible() && senders.any(|edge| is_starting(&self.members[edge.peer.index()]))
    }

    /// LF 0.13 stops waiting for a federate that it is told has gone, even on ports that we never saw used.
    pub(super) fn hears_of_departures(&self, federate: FederateId) -> bool {
        self.transients.are_possible() && self.members[federate.index()].has(|h| h.hears_of_departures)
    }

    /// A federate looks at this news when a PTAG comes, so an open one is repeated.
    pub(super) fn announce_departures(&self, effects: &mut impl Effects) {
        for &(leaver, _) in &self.leavers {
            let undelayed = self.topology.downstream(leaver).iter().filter(|edge| edge.delay == Delay::NONE);
            for edge in undelayed.filter(|edge| self.hears_of_departures(edge.peer)) {
                let receiver = &self.members[edge.peer.index()];
                receiver.tell(ToSession::Control(crate::messages::Control::UpstreamLeft(leaver)), effects);
                let progress = &receiver.progress;
                if progress.provisional > progress.granted.max(progress.completed) {
                    receiver.tell(
                        ToSession::Deliver(crate::payload::Delivery::of_grant(crate::payload::Grant::Provisional(
                            progress.provisional,
                        ))),
                        effects,
                    );
                }
            }
        }
    }

    /// Fixes a newcomer's first tag beyond all that it could otherwise disturb.
    pub(super) fn reserve(&mut self, federate: FederateId, proposal: Tag, cycle: Vec<FederateId>) {
        let covered = |id: FederateId| self.members[id.index()].progress.covered();
        let direct = self.topology.downstream(federate).iter().map(|edge| covered(edge.peer));
        let reached = self.topology.least_delays_from(federate);
        let indirect = reached.iter().map(|edge| covered(edge.peer).before(edge.delay));
        let taken = direct.chain(indirect).fold(self.members[federate.index()].latest_addressed, Tag::max);
        // A cycle would wait in vain for an ABS from a transient that starts later.
        let has_cycles = !cycle.is_empty() || !self.topology.zero_delay_cycles().is_empty();
        let others = self.transients.ids.iter().filter(|_| has_cycles);
        let last_start = others.map(|id| self.members[id.index()].progress.first).fold(self.start, Tag::max);
        self.members[federate.index()].reserve(taken.successor().max(proposal).max(last_start));
        self.transients.note_presence(federate, &self.members[federate.index()]);
        self.touched.mark(federate);
        self.transients.reservation = Some((federate, cycle));
    }

    /// Inside a cycle, earlier tags must finish first: the newcomer would send no ABS for them.
    pub(super) fn confirm_reservation(&mut self, effects: &mut impl Effects) {
        let Some((federate, cycle)) = &mut self.transients.reservation else { return };
        let newcomer = &self.members[federate.index()];
        let first = newcomer.progress.first;
        cycle.retain(|&id| self.members[id.index()].traits().is_some() && self.frontier.bound(id) < first);
        if newcomer.presence != Presence::Reserved {
            self.transients.reservation = None;
        } else if cycle.is_empty() {
            effects.send(Mail::Federation(ToFederation::Reserved { federate: *federate, first }));
            self.transients.reservation = None;
            self.restore_floors();
        }
    }
}
