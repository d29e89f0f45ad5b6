//! The grant rules.

use tagline_protocol::{Absent, Delay, FederateId, Tag};

use super::cycles::Phase;
use super::{BoundsSolver, TagScheduler};
use crate::Effects;
use crate::messages::ToSession;
use crate::payload::Grant;

/// This part of each turn goes to those who have waited longest, so that nobody starves. A larger one
/// would send out grants faster than their answers come, and before they have widened.
const LINE_SHARE: usize = 8;

impl<F: BoundsSolver> TagScheduler<F> {
    /// Serves those who were touched, and then some of those in line.
    pub(super) fn serve_turn(&mut self, effects: &mut impl Effects) {
        let for_the_line = self.turn_size.div_ceil(LINE_SHARE);
        self.rota.allow(self.turn_size - for_the_line);
        for index in 0..self.touched.listed().len() {
            self.serve(self.touched.listed()[index], effects);
        }
        self.rota.allow(for_the_line);
        while let Some(federate) = self.rota.call_next() {
            self.touched.mark(federate);
            self.serve(federate, effects);
        }
    }

    /// A zero-delay cycle moves as one, so its members gain nothing by waiting.
    fn must_queue(&mut self, federate: FederateId, grant: Option<Grant>) -> bool {
        grant.is_some() && !self.ever_on_cycle[federate.index()] && !self.rota.admits(federate)
    }

    /// Sends `federate` all that it is due: messages, a grant, the stop tag.
    fn serve(&mut self, federate: FederateId, effects: &mut impl Effects) {
        let member = &self.members[federate.index()];
        if member.traits().is_none() {
            return;
        }
        if member.must_not_be_woken() {
            let grant = self.due_grant(federate);
            if self.must_queue(federate, grant) {
                return;
            }
            self.members[federate.index()].deliver(grant, effects);
        }
        let member = &mut self.members[federate.index()];
        if !member.must_not_be_woken() {
            for absent in std::mem::take(&mut member.early_absents) {
                if absent.tag > member.progress.granted {
                    member.pass_absent(absent);
                }
            }
            if member.inbox.needs_refill() {
                member.inbox.refill(effects.now().uptime, &mut member.parcels);
            }
            let grant = self.due_grant(federate);
            if self.must_queue(federate, grant) {
                return;
            }
            let member = &mut self.members[federate.index()];
            if grant.is_none() && member.parcels_can_wait() {
                self.cork.add(federate, effects);
            } else {
                member.deliver(grant, effects);
            }
            if grant.is_some() && self.topology.cycle_of(federate).is_none() {
                self.offer_lease(federate, effects);
            }
        }
        self.announce_stop(federate, effects);
    }

    fn due_grant(&mut self, federate: FederateId) -> Option<Grant> {
        if !self.members[federate.index()].has_inputs {
            return None;
        }
        let Some(cycle) = self.topology.cycle_of(federate) else {
            return self.grant_off_cycle(federate).map(Grant::Final);
        };
        let grant = self.grant_on_cycle(federate, cycle);
        if let Some(Grant::Provisional(tag)) = grant {
            self.cycles.raise_floor(cycle, tag);
        }
        let member = &self.members[federate.index()];
        match grant {
            // The ABS would come ahead of the first grant. The call after that grant makes them up.
            _ if member.must_not_be_woken() => {}
            Some(Grant::Provisional(tag)) => self.close_silent_ports(federate, tag),
            None if member.progress.provisional > member.progress.granted => {
                self.close_silent_ports(federate, member.progress.provisional);
            }
            _ => {}
        }
        grant
    }

    /// The latest tag before the earliest incoming message, if that covers an event.
    fn grant_off_cycle(&self, federate: FederateId) -> Option<Tag> {
        let member = &self.members[federate.index()];
        let progress = &member.progress;
        let latest_safe = self.frontier.earliest_input(federate).min(member.inbox.first_held()).predecessor();
        if latest_safe <= progress.granted || latest_safe < progress.provisional {
            return None;
        }
        // A federate whose cycle has been broken may still be inside the tag of its last PTAG.
        let unfinished = Some(progress.provisional).filter(|&tag| tag > progress.granted);
        let wanted = member.wanted(self.stop).filter(|&tag| tag <= latest_safe);
        if member.has(|h| h.needs_exact_grants) {
            return wanted.filter(|&tag| tag == self.earliest(federate)).max(unfinished);
        }
        let widen = |tag| self.transients.widest_grant(tag, self.stop);
        Some(wanted.and_then(widen).max(unfinished.and_then(widen))?.min(latest_safe))
    }

    /// A cycle is never granted beyond the tag in hand, so that a stop tag can still be met in order.
    fn grant_on_cycle(&self, federate: FederateId, cycle: usize) -> Option<Grant> {
        let member = &self.members[federate.index()];
        let progress = &member.progress;
        let earliest_input = self.frontier.earliest_input(federate).min(member.inbox.first_held());
        let phase @ (Phase::Meeting(bound) | Phase::Between(bound)) = self.cycles.phase(cycle);
        if phase == Phase::Meeting(bound) && bound > progress.covered() && bound < earliest_input {
            // A physical action can undercut a PTAG that other members hold. They will send nothing
            // for its tag, not even an ABS, unless it is the stop tag.
            if bound < self.cycles.floor(cycle) && self.stop != Some(bound) {
                return (member.wanted(self.stop) == Some(bound)).then_some(Grant::Final(bound));
            }
            return (!self.awaits_newcomer(federate, bound)).then_some(Grant::Provisional(bound));
        }
        // A native federate ends when it has no events and none can come.
        if bound.is_forever() && member.has(|h| h.keeps_promises) {
            // Nor may a transient come, which would have to start beyond this grant.
            return self
                .transients
                .widest_grant(bound, self.stop)
                .filter(|&tag| progress.granted < tag)
                .map(Grant::Final);
        }
        let may_be_blocked = progress.provisional > progress.granted.max(progress.completed);
        (may_be_blocked && progress.provisional < bound).then_some(Grant::Final(progress.provisional))
    }

    /// A cycle has reached its members' PTAGs, and the first tag of each transient in it or just upstream.
    pub(super) fn restore_floors(&mut self) {
        for (cycle, members) in self.topology.zero_delay_cycles().iter().enumerate() {
            for &federate in members {
                let undelayed = self.topology.upstream(federate).iter().filter(|edge| edge.delay == Delay::NONE);
                let started =
                    undelayed.filter(|edge| self.is_confirmed(edge.peer)).map(|edge| &self.members[edge.peer.index()]);
                let provisional = self.members[federate.index()].progress.provisional;
                self.cycles.raise_floor(cycle, started.map(|sender| sender.progress.first).fold(provisional, Tag::max));
            }
        }
    }

    fn close_silent_ports(&mut self, destination: FederateId, tag: Tag) {
        let mut ports = std::mem::take(&mut self.members[destination.index()].ports);
        ports.note_released_before(self.members[destination.index()].inbox.first_held());
        let is_past = |sender| {
            self.topology.delay(sender, destination) == Some(Delay::NONE)
                && !self.topology.share_a_cycle(sender, destination)
                && self.frontier.bound(sender) > tag
        };
        let hears_of_departures = self.hears_of_departures(destination);
        ports.close_at(tag, is_past, |port, sender| {
            // It has closed such a port itself, and would take an ABS as news of the next microstep.
            if !hears_of_departures || self.members[sender.index()].traits().is_some() {
                self.members[destination.index()].pass_absent(Absent { port, destination, tag });
            }
        });
        self.members[destination.index()].ports = ports;
    }

    /// A federate that already holds a grant for the stop tag would run it at once, without what its
    /// upstreams write as they shut down. Its own vote keeps it waiting until it is told the tag.
    fn announce_stop(&mut self, federate: FederateId, effects: &mut impl Effects) {
        let member = &mut self.members[federate.index()];
        let Some(stop) = self.stop.filter(|_| member.owed_stop && !member.must_not_be_woken()) else { return };
        if member.progress.covered() < stop || self.frontier.earliest_input(federate) > stop {
            member.owed_stop = false;
            // Parcels that wait for a grant may lie beyond the stop tag, and would be fatal behind it.
            member.deliver(None, effects);
            member.tell(ToSession::Control(crate::messages::Control::StopGranted(stop)), effects);
        }
    }
}
