//! LBTS, GALT, and who waits for them.

use tagline_protocol::FederateId;
use tagline_protocol::hla::{FOREVER, Time, TimeType};

use super::federate::HlaFederate;
use super::ranking::Ranking;

/// The federates, sorted in each way that time management asks about.
#[derive(Debug, Default)]
pub struct TimeIndex {
    /// Until the run has started, LBTS is 0 and no advance is due.
    started: bool,
    /// Regulators, by their share in LBTS.
    contributions: Ranking,
    /// Regulators that a message can wake, by how soon after it they could send.
    wakeable: Ranking,
    /// Open requests, by the LBTS that they wait for.
    thresholds: Ranking,
    /// Constrained federates, by the least timestamp that they can still be sent.
    assured_times: Ranking,
}

impl TimeIndex {
    /// Lets time move. Every federate must then be updated.
    pub fn start(&mut self) {
        self.started = true;
    }

    pub fn has_started(&self) -> bool {
        self.started
    }

    /// Call it after any change to a federate, with `None` once it has left.
    pub fn update(&mut self, id: FederateId, federate: Option<&HlaFederate>) {
        let may_be_due = federate.filter(|federate| self.started || !federate.is_advancing());
        let wakeable = federate.filter(|federate| federate.is_wakeable());
        self.contributions.set(id, federate.and_then(HlaFederate::contribution));
        self.wakeable.set(id, wakeable.and_then(|federate| federate.state.reaction_time()));
        self.thresholds.set(id, may_be_due.and_then(HlaFederate::threshold));
        self.assured_times.set(id, federate.and_then(HlaFederate::assured_time));
    }

    pub fn lbts(&self) -> Time {
        if self.started { self.contributions.first().map_or(FOREVER, |(time, _)| time) } else { 0 }
    }

    /// A regulator that has to move before LBTS can.
    pub fn slowest(&self) -> Option<FederateId> {
        self.contributions.first().map(|(_, federate)| federate)
    }

    /// A federate whose request `lbts` can serve.
    pub fn next_due(&self, lbts: Time) -> Option<FederateId> {
        self.thresholds.first().filter(|&(threshold, _)| threshold <= lbts).map(|(_, federate)| federate)
    }

    /// Above LBTS only for the slowest regulator, whose own messages may still wake another.
    pub fn galt(&self, federate: FederateId, time_type: TimeType) -> Option<Time> {
        if !self.started {
            return Some(0);
        }
        let echo = self.wakeable.least_without(federate).map_or(FOREVER, |delay| time_type.add(self.lbts(), delay));
        Some(self.contributions.least_without(federate)?.min(echo))
    }

    /// The least timestamp that breaks no assurance given to a constrained federate.
    pub fn highest_assurance(&self) -> Time {
        self.assured_times.greatest().unwrap_or(0)
    }
}
