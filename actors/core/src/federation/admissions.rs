//! Transients that wait to start in a running federation.
//!
//! Each takes three steps: the Graph validates its edges, the scheduler reserves its first tag, and the Graph builds
//! the topology that it starts with. They go one at a time, so that each sees the edges of the last.

use std::collections::VecDeque;

use tagline_protocol::{Delay, FederateId, Tag};

use super::slots::Slots;
use crate::messages::{Impact, Mail, Newcomer, Reservation, TagInput, ToGraph};
use crate::{Effects, SessionId};

/// The time that a transient's senders get to dial it.
const DIAL_TIME: Delay = Delay::from_after_ns(1_000_000_000);

/// How far the first in the queue has come.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum AdmissionState {
    #[default]
    Waiting,
    Validating,
    Reserving,
    Building {
        first: Tag,
    },
}

#[derive(Clone, Debug, Default)]
pub struct AdmissionQueue {
    queue: VecDeque<Newcomer>,
    state: AdmissionState,
}

impl AdmissionQueue {
    pub fn push(&mut self, newcomer: Newcomer) {
        self.queue.push_back(newcomer);
    }

    pub fn contains(&self, federate: FederateId) -> bool {
        self.queue.iter().any(|newcomer| newcomer.federate == federate)
    }

    pub fn last(&self) -> Option<Newcomer> {
        self.queue.back().copied()
    }

    /// Whether an answer from the Graph about this newcomer still matters.
    pub fn is_first(&self, newcomer: Newcomer) -> bool {
        self.queue.front() == Some(&newcomer)
    }

    /// The transient that has its first tag and is about to start, and that tag. Every new topology must include it.
    pub fn starting(&self) -> Option<(FederateId, Tag)> {
        let AdmissionState::Building { first } = self.state else { return None };
        Some((self.queue.front()?.federate, first))
    }

    /// Takes a session out of the queue, if it is there. Returns whether the scheduler has heard of it.
    pub fn remove(&mut self, session_id: SessionId) -> bool {
        let Some(place) = self.queue.iter().position(|newcomer| newcomer.session_id == session_id) else {
            return false;
        };
        self.queue.remove(place);
        if place > 0 {
            return false;
        }
        let is_reserved = matches!(self.state, AdmissionState::Reserving | AdmissionState::Building { .. });
        self.state = AdmissionState::Waiting;
        is_reserved
    }

    /// The first step, for whoever is next, unless an admission is under way.
    pub fn validate_next(&mut self, slots: &Slots, effects: &mut impl Effects) {
        if self.state == AdmissionState::Waiting
            && let Some(&newcomer) = self.queue.front()
        {
            self.state = AdmissionState::Validating;
            effects.send(Mail::Graph(ToGraph::Validate(newcomer, slots.nodes(|id| id == newcomer.federate))));
        }
    }

    /// The second step, once the Graph has found that the first in the queue fits.
    pub fn reserve(&mut self, impact: Impact, slots: &Slots, start_ns: i64, effects: &mut impl Effects) {
        let Some(&Newcomer { federate, .. }) = self.queue.front() else { return };
        let slot = &slots[federate];
        let proposed = slot.instance().and_then(|instance| instance.proposal.as_ref()).map(|proposal| proposal.tag);
        // A successor proposes while its predecessor still runs, and must not repeat that one's tags.
        let vacated = slot.vacated_ns.map(|time_ns| Tag::at(time_ns + 1));
        let mut proposal = proposed.max(vacated).unwrap_or(Tag::NEVER);
        if proposal.time_ns() > start_ns && slot.senders.iter().any(|&sender| slots[sender].running().is_some()) {
            proposal = proposal.after(DIAL_TIME);
        }
        self.state = AdmissionState::Reserving;
        let Impact { reach, cycle } = impact;
        effects.send(Mail::TagScheduler(TagInput::Reserve(Reservation { federate, proposal, reach, cycle })));
    }

    /// The third step, once the scheduler has fixed the first tag.
    pub fn build(&mut self, federate: FederateId, first: Tag, slots: &Slots, effects: &mut impl Effects) {
        if self.state == AdmissionState::Reserving
            && let Some(&newcomer) = self.queue.front().filter(|newcomer| newcomer.federate == federate)
        {
            self.state = AdmissionState::Building { first };
            effects.send(Mail::Graph(ToGraph::Admit(newcomer, slots.nodes(|id| id == federate))));
        }
    }
}
