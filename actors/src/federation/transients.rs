//! Starting a transient federate in a running federation: vet its edges, reserve its first tag,
//! then rebuild the topology and start it.

use std::sync::Arc;

use tagline_protocol::lf::{Rejection, ToFederate};
use tagline_protocol::{Delay, FederateId, Tag};
use tracing::info;

use super::guest::State;
use super::{Ending, Federation, Purpose, Stage};
use crate::graph::{CyclePlan, Mismatch, Topology};
use crate::scheduler::ToScheduler;
use crate::{Link, Mail, Post};

/// The time that a transient's senders get to dial it.
const DIAL_TIME: Delay = Delay::from_after_ns(1_000_000_000);

#[derive(Clone, Copy, Debug)]
pub struct Admission {
    pub link: Link,
    pub federate: FederateId,
    /// Whether the scheduler has been asked for a first tag.
    pub reserving: bool,
    pub first: Option<Tag>,
}

impl Federation {
    pub(super) fn queue_transient(&mut self, link: Link, federate: FederateId, post: &mut impl Post) {
        self.admissions.push_back(Admission { link, federate, reserving: false, first: None });
        if self.admissions.len() == 1 {
            self.vet_next_transient(post);
        }
    }

    pub(super) fn vet_next_transient(&self, post: &mut impl Post) {
        if let Some(next) = self.admissions.front().filter(|_| self.stage == Stage::Running) {
            self.build(Purpose::Vet(next.link), Some(next.federate), post);
        }
    }

    /// Takes a transient out of line. Returns whether the scheduler has heard of it.
    pub(super) fn cancel_admission(&mut self, link: Link, post: &mut impl Post) -> bool {
        let place = self.admissions.iter().position(|admission| admission.link == link);
        let cancelled = place.and_then(|place| self.admissions.remove(place));
        if place == Some(0) {
            self.vet_next_transient(post);
        }
        cancelled.is_some_and(|admission| admission.reserving)
    }

    /// The admission that `topology` was built for, if it is still on and the newcomer fits.
    fn vetted(
        &mut self,
        link: Link,
        topology: Result<Arc<Topology>, Mismatch>,
        post: &mut impl Post,
    ) -> Option<(Admission, Arc<Topology>)> {
        let admission = *self.admissions.front().filter(|admission| admission.link == link)?;
        let topology = topology.map_err(|mismatch| self.describe(mismatch));
        let topology = topology.and_then(|built| self.check_cycle_of(admission.federate, &built).map(|()| built));
        let refuse = |reason: String| {
            self.dismiss(link, Some((ToFederate::Reject(Rejection::UNEXPECTED_MESSAGE), &reason)), post);
            self.depart(link, Ending::Broke(reason), false, post);
        };
        Some((admission, topology.map_err(refuse).ok()?))
    }

    pub(super) fn reserve_transient(
        &mut self,
        link: Link,
        topology: Result<Arc<Topology>, Mismatch>,
        post: &mut impl Post,
    ) {
        let Some((Admission { federate, .. }, topology)) = self.vetted(link, topology, post) else { return };
        // A successor proposes while its predecessor still runs, and must not repeat that one's tags.
        let vacated = self.seats[federate.index()].vacated_ns.map(|time_ns| Tag::at(time_ns + 1));
        let mut proposal = self.guests[&link].proposal.max(vacated).unwrap_or(Tag::NEVER);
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
        post.send(Mail::Scheduler(ToScheduler::Reserve { federate, proposal, cycle }));
    }

    pub(super) fn confirm_transient(&mut self, federate: FederateId, first: Tag, post: &mut impl Post) {
        if let Some(admission) = self.admissions.front_mut().filter(|a| a.federate == federate && a.reserving) {
            admission.first = Some(first);
            let purpose = Purpose::Admit(admission.link);
            self.build(purpose, Some(federate), post);
        }
    }

    pub(super) fn start_transient(
        &mut self,
        link: Link,
        topology: Result<Arc<Topology>, Mismatch>,
        post: &mut impl Post,
    ) {
        let Some((Admission { federate, first: Some(first), .. }, topology)) = self.vetted(link, topology, post) else {
            return;
        };
        info!("{} joins at {}", self.name(federate), first.since(self.start_ns));
        self.launch(federate, link, first, CyclePlan::default(), post);
        self.announce_arrival(federate, first, post);
        post.send(Mail::Scheduler(ToScheduler::Rewire { topology, admitted: Some((federate, self.traits(link))) }));
        self.cancel_admission(link, post);
        self.introduce_running_transients(federate, post);
    }

    /// Tells those connected to a transient that it runs. They have their start times by now, since
    /// a federate that hears this earlier dials too soon.
    pub(super) fn announce_arrival(&self, federate: FederateId, first: Tag, post: &mut impl Post) {
        let seat = &self.seats[federate.index()];
        if seat.transient {
            for &receiver in seat.neighbours.iter().flat_map(|neighbours| &neighbours.downstream) {
                self.signal(receiver, ToFederate::UpstreamConnected(federate), post);
            }
            seat.senders.iter().for_each(|&sender| self.give_address(sender, federate, first, post));
        }
    }

    /// Tells a newcomer about the transients that were there before it, and about upstreams that have gone.
    fn introduce_running_transients(&self, newcomer: FederateId, post: &mut impl Post) {
        let upstream = self.seats[newcomer.index()].neighbours.iter().flat_map(|neighbours| &neighbours.upstream);
        for &(sender, _) in upstream.filter(|&&(sender, _)| sender != newcomer) {
            let seat = &self.seats[sender.index()];
            if seat.transient && matches!(seat.state, State::Running(_)) {
                self.signal(newcomer, ToFederate::UpstreamConnected(sender), post);
            } else if seat.state == State::Gone || !seat.transient && matches!(seat.state, State::Leaving { .. }) {
                self.signal(newcomer, ToFederate::UpstreamDisconnected(sender), post);
            }
        }
    }

    pub(super) fn announce_departure(&self, federate: FederateId, post: &mut impl Post) {
        let seat = &self.seats[federate.index()];
        for &receiver in seat.neighbours.iter().flat_map(|neighbours| &neighbours.downstream) {
            self.signal(receiver, ToFederate::UpstreamDisconnected(federate), post);
        }
        for &sender in &seat.senders {
            self.signal(sender, ToFederate::DownstreamDisconnected(federate), post);
        }
    }

    pub(super) fn register_sender(&mut self, link: Link, sender: FederateId, target: FederateId, post: &mut impl Post) {
        self.seats[target.index()].senders.insert(sender);
        // The transient may have started between the query and its flag.
        if self.guests[&link].unanswered == Some(target) {
            self.give_address(sender, target, Tag::at(self.start_ns), post);
        }
    }

    fn give_address(&self, sender: FederateId, federate: FederateId, start: Tag, post: &mut impl Post) {
        let guest = |id: FederateId| match self.seats[id.index()].state {
            State::Running(link) => Some(&self.guests[&link]),
            _ => None,
        };
        if let Some((listener, asker)) = guest(federate).zip(guest(sender)).filter(|(l, _)| l.port.is_some()) {
            let (port, ip) = (listener.port, listener.ip_for(asker));
            self.signal(sender, ToFederate::DownstreamConnected { federate, start, port, ip }, post);
        }
    }
}
