//! Transients that wait to start in a running federation.
//!
//! Each takes three steps: the Graph validates its edges, the scheduler reserves its first tag, and the Graph builds
//! the topology that it starts with. A step of the Graph's costs time for every federate, so all who are ready for one
//! take it together. The second step can take long, and each finishes it alone.

use std::collections::BTreeMap;
use std::time::Duration;

use tagline_config::{Pacing, Settings};
use tagline_protocol::{Delay, FederateId, Tag};

use super::rebuilds::admission_spacing;
use super::slots::{Role, Slots};
use crate::messages::{Mail, Newcomer, ToGraph};
use crate::{Effects, SessionId};

/// The time that a transient's senders get to dial it.
const DIAL_TIME: Delay = Delay::from_after_ns(1_000_000_000);

/// How far a transient has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum AdmissionState {
    Waiting,
    Validating,
    Reserving,
    Reserved { first: Tag },
}

#[derive(Clone, Debug)]
pub struct Admissions {
    newcomers: BTreeMap<FederateId, (SessionId, AdmissionState)>,
    has_waiting: bool,
    /// One validation runs at a time, so that each sees the edges of the last.
    is_validating: bool,
    spacing: Duration,
    not_before: Duration,
}

impl Admissions {
    pub fn new(federates: u16) -> Self {
        Self {
            newcomers: BTreeMap::new(),
            has_waiting: false,
            is_validating: false,
            spacing: admission_spacing(federates),
            not_before: Duration::ZERO,
        }
    }

    pub fn add(&mut self, Newcomer { federate, session_id }: Newcomer) {
        self.newcomers.insert(federate, (session_id, AdmissionState::Waiting));
        self.has_waiting = true;
    }

    pub fn contains(&self, federate: FederateId) -> bool {
        self.newcomers.contains_key(&federate)
    }

    /// The instance that waits under an id.
    pub fn get(&self, federate: FederateId) -> Option<Newcomer> {
        self.newcomers.get(&federate).map(|&(session_id, _)| Newcomer { federate, session_id })
    }

    pub fn any(&self) -> Option<Newcomer> {
        self.get(*self.newcomers.keys().next()?)
    }

    /// Whether this instance still waits, so that an answer about it matters.
    pub fn is_waiting(&self, newcomer: Newcomer) -> bool {
        self.get(newcomer.federate) == Some(newcomer)
    }

    /// The first tag of a transient that needs only a topology to start.
    pub fn first_tag(&self, federate: FederateId) -> Option<Tag> {
        match self.newcomers.get(&federate) {
            Some(&(_, AdmissionState::Reserved { first })) => Some(first),
            _ => None,
        }
    }

    /// All who have a [`first_tag`](Self::first_tag).
    pub fn reserved(&self) -> Vec<Newcomer> {
        let ids = self.newcomers.keys().filter(|&&federate| self.first_tag(federate).is_some());
        ids.filter_map(|&federate| self.get(federate)).collect()
    }

    /// Takes an instance out, if it waits. Returns whether the scheduler has heard of it.
    pub fn remove(&mut self, newcomer: Newcomer) -> bool {
        if !self.is_waiting(newcomer) {
            return false;
        }
        let removed = self.newcomers.remove(&newcomer.federate);
        matches!(removed, Some((_, AdmissionState::Reserving | AdmissionState::Reserved { .. })))
    }

    pub fn deadline(&self) -> Option<Duration> {
        (self.has_waiting && !self.is_validating).then_some(self.not_before)
    }

    /// The first step, for all who have come since the last time.
    pub fn validate_if_due(&mut self, slots: &Slots, effects: &mut impl Effects) {
        let uptime = effects.now().uptime;
        if self.deadline().is_none_or(|due| uptime < due) {
            return;
        }
        self.has_waiting = false;
        let mut newcomers = Vec::new();
        for (&federate, (session_id, state)) in &mut self.newcomers {
            if *state == AdmissionState::Waiting {
                *state = AdmissionState::Validating;
                newcomers.push(Newcomer { federate, session_id: *session_id });
            }
        }
        if !newcomers.is_empty() {
            self.is_validating = true;
            self.not_before = uptime + self.spacing;
            effects.send(Mail::Graph(ToGraph::Validate(newcomers, slots.nodes(|_| true))));
        }
    }

    pub fn end_validation(&mut self) {
        self.is_validating = false;
    }

    /// Notes that the scheduler is being asked for a first tag.
    pub fn begin_reserving(&mut self, federate: FederateId) {
        self.set_state(federate, AdmissionState::Reserving);
    }

    /// Whether the scheduler's answer about this id is awaited.
    pub fn is_reserving(&self, federate: FederateId) -> bool {
        matches!(self.newcomers.get(&federate), Some((_, AdmissionState::Reserving)))
    }

    pub fn set_first_tag(&mut self, federate: FederateId, first: Tag) {
        self.set_state(federate, AdmissionState::Reserved { first });
    }

    fn set_state(&mut self, federate: FederateId, state: AdmissionState) {
        if let Some(entry) = self.newcomers.get_mut(&federate) {
            entry.1 = state;
        }
    }
}

/// The earliest first tag that suits a newcomer itself.
pub fn earliest_first_tag(federate: FederateId, slots: &Slots, settings: &Settings, start_ns: i64) -> Tag {
    let slot = &slots[federate];
    if slot.role == Role::NativeTransient && settings.pacing == Pacing::FlatOut {
        // The clock says nothing about how far the run has come.
        return Tag::NEVER;
    }
    let proposed = slot.instance().and_then(|instance| instance.proposal.as_ref()).map(|proposal| proposal.tag);
    // A successor proposes while its predecessor still runs, and must not repeat that one's tags.
    let vacated = slot.vacated_ns.map(|time_ns| Tag::at(time_ns + 1));
    let earliest = proposed.max(vacated).unwrap_or(Tag::NEVER);
    let will_be_dialled = slot.senders.iter().any(|&sender| slots[sender].running().is_some());
    if earliest.time_ns() > start_ns && will_be_dialled { earliest.after(DIAL_TIME) } else { earliest }
}
