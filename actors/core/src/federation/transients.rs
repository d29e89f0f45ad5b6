//! Starting a transient federate in a running federation: vet its edges, reserve its first tag,
//! then rebuild the topology and start it.

use crate::messages::{CloseReason, Control, Ending, Mail, PeerAddress, Purpose, Reservation, TagInput};
use std::sync::Arc;

use tagline_protocol::{Delay, FederateId, Tag};
use tracing::info;

use super::guest::State;
use super::{Federation, Stage};
use crate::topology::{CyclePlan, Mismatch, Topology};
use crate::{Effects, SessionId};

/// The time that a transient's senders get to dial it.
const DIAL_TIME: Delay = Delay::from_after_ns(1_000_000_000);

#[derive(Clone, Copy, Debug)]
pub struct Admission {
    pub session_id: SessionId,
    pub federate: FederateId,
    /// Whether the scheduler has been asked for a first tag.
    pub reserving: bool,
    pub first: Option<Tag>,
}

impl Federation {
    pub(super) fn queue_transient(&mut self, session_id: SessionId, federate: FederateId, effects: &mut impl Effects) {
        self.admissions.push_back(Admission { session_id, federate, reserving: false, first: None });
        if self.admissions.len() == 1 {
            self.vet_next_transient(effects);
        }
    }

    pub(super) fn vet_next_transient(&self, effects: &mut impl Effects) {
        if let Some(next) = self.admissions.front().filter(|_| self.stage == Stage::Running) {
            self.build(Purpose::Vet(next.session_id), Some(next.federate), effects);
        }
    }

    /// Takes a transient out of line. Returns whether the scheduler has heard of it.
    pub(super) fn cancel_admission(&mut self, session_id: SessionId, effects: &mut impl Effects) -> bool {
        let place = self.admissions.iter().position(|admission| admission.session_id == session_id);
        let cancelled = place.and_then(|place| self.admissions.remove(place));
        if place == Some(0) {
            self.vet_next_transient(effects);
        }
        cancelled.is_some_and(|admission| admission.reserving)
    }

    /// The admission that `topology` was built for, if it is still on and the newcomer fits.
    fn vetted(
        &mut self,
        session_id: SessionId,
        topology: Result<Arc<Topology>, Mismatch>,
        effects: &mut impl Effects,
    ) -> Option<(Admission, Arc<Topology>)> {
        let admission = *self.admissions.front().filter(|admission| admission.session_id == session_id)?;
        let topology = topology.map_err(|mismatch| self.describe(mismatch));
        let topology = topology.and_then(|built| self.check_cycle_of(admission.federate, &built).map(|()| built));
        let refuse = |reason: String| {
            self.dismiss(session_id, Some((CloseReason::Mismatch, &reason)), effects);
            self.depart(session_id, Ending::Error(reason), false, effects);
        };
        Some((admission, topology.map_err(refuse).ok()?))
    }

    pub(super) fn reserve_transient(
        &mut self,
        session_id: SessionId,
        topology: Result<Arc<Topology>, Mismatch>,
        effects: &mut impl Effects,
    ) {
        let Some((Admission { federate, .. }, topology)) = self.vetted(session_id, topology, effects) else { return };
        // A successor proposes while its predecessor still runs, and must not repeat that one's tags.
        let vacated = self.seats[federate.index()].vacated_ns.map(|time_ns| Tag::at(time_ns + 1));
        let mut proposal = self.guests[&session_id].proposal.max(vacated).unwrap_or(Tag::NEVER);
        let is_running = |sender: &FederateId| matches!(self.seats[sender.index()].state, State::Running(_));
        if proposal.time_ns() > self.start_ns && self.seats[federate.index()].senders.iter().any(is_running) {
            proposal = proposal.after(DIAL_TIME);
        }
        let closed = topology.cycle_of(federate).into_iter().flat_map(|cycle| &topology.zero_delay_cycles()[cycle]);
        let undelayed = topology.downstream(federate).iter().filter(|edge| edge.delay == Delay::NONE);
        let fed = undelayed.map(|edge| &edge.peer).filter(|&&peer| topology.cycle_of(peer).is_some());
        // Through its new inputs, these would pull its bound below grants that rest on its first tag.
        let reached = topology.least_delays_from(federate);
        let looping = reached.iter().map(|edge| &edge.peer).filter(|&&peer| topology.delay(peer, federate).is_some());
        let cycle = closed.chain(fed).chain(looping).copied().collect();
        self.admissions[0].reserving = true;
        effects.send(Mail::TagScheduler(TagInput::Reserve(Reservation { federate, proposal, reach: reached, cycle })));
    }

    pub(super) fn confirm_transient(&mut self, federate: FederateId, first: Tag, effects: &mut impl Effects) {
        if let Some(admission) = self.admissions.front_mut().filter(|a| a.federate == federate && a.reserving) {
            admission.first = Some(first);
            let purpose = Purpose::Admit(admission.session_id);
            self.build(purpose, Some(federate), effects);
        }
    }

    pub(super) fn start_transient(
        &mut self,
        session_id: SessionId,
        topology: Result<Arc<Topology>, Mismatch>,
        effects: &mut impl Effects,
    ) {
        let Some((Admission { federate, first: Some(first), .. }, topology)) =
            self.vetted(session_id, topology, effects)
        else {
            return;
        };
        info!("{} joins at {}", self.name(federate), first.since(self.start_ns));
        self.launch(federate, session_id, first, CyclePlan::default(), effects);
        self.announce_arrival(federate, first, effects);
        effects.send(Mail::TagScheduler(TagInput::TopologyChanged {
            topology,
            admitted: Some((federate, self.traits(session_id))),
        }));
        self.cancel_admission(session_id, effects);
        self.introduce_running_transients(federate, effects);
    }

    /// Tells those connected to a transient that it runs. They have their start times by now, since
    /// a federate that hears this earlier dials too soon.
    pub(super) fn announce_arrival(&self, federate: FederateId, first: Tag, effects: &mut impl Effects) {
        let seat = &self.seats[federate.index()];
        if seat.transient {
            for &receiver in seat.neighbours.iter().flat_map(|neighbours| &neighbours.downstream) {
                self.signal(receiver, Control::UpstreamJoined(federate), effects);
            }
            seat.senders.iter().for_each(|&sender| self.give_address(sender, federate, first, effects));
        }
    }

    /// Tells a newcomer about the transients that were there before it, and about upstreams that have gone.
    fn introduce_running_transients(&self, newcomer: FederateId, effects: &mut impl Effects) {
        let upstream = self.seats[newcomer.index()].neighbours.iter().flat_map(|neighbours| &neighbours.upstream);
        for &(sender, _) in upstream.filter(|&&(sender, _)| sender != newcomer) {
            let seat = &self.seats[sender.index()];
            if seat.transient && matches!(seat.state, State::Running(_)) {
                self.signal(newcomer, Control::UpstreamJoined(sender), effects);
            } else if seat.state == State::Gone || !seat.transient && matches!(seat.state, State::Leaving { .. }) {
                self.signal(newcomer, Control::UpstreamLeft(sender), effects);
            }
        }
    }

    pub(super) fn announce_departure(&self, federate: FederateId, effects: &mut impl Effects) {
        let seat = &self.seats[federate.index()];
        for &receiver in seat.neighbours.iter().flat_map(|neighbours| &neighbours.downstream) {
            self.signal(receiver, Control::UpstreamLeft(federate), effects);
        }
        for &sender in &seat.senders {
            self.signal(sender, Control::DownstreamLeft(federate), effects);
        }
    }

    pub(super) fn register_sender(
        &mut self,
        session_id: SessionId,
        sender: FederateId,
        target: FederateId,
        effects: &mut impl Effects,
    ) {
        self.seats[target.index()].senders.insert(sender);
        // The transient may have started between the query and its flag.
        if self.guests[&session_id].unanswered == Some(target) {
            self.give_address(sender, target, Tag::at(self.start_ns), effects);
        }
    }

    fn give_address(&self, sender: FederateId, federate: FederateId, start: Tag, effects: &mut impl Effects) {
        let guest = |id: FederateId| match self.seats[id.index()].state {
            State::Running(session_id) => Some(&self.guests[&session_id]),
            _ => None,
        };
        if let Some((listener, asker)) = guest(federate).zip(guest(sender)).filter(|(l, _)| l.port.is_some()) {
            let (port, ip) = (listener.port, listener.ip_for(asker));
            self.signal(sender, Control::DownstreamJoined(federate, start, PeerAddress { ip, port }), effects);
        }
    }
}
