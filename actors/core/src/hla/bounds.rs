//! LBTS, GALT, and who waits for them.

use tagline_protocol::FederateId;
use tagline_protocol::native::hla::{FOREVER, Time};

use super::member::Member;
use super::ranking::Ranking;

#[derive(Debug, Default)]
pub struct Index {
    /// Regulators, by their share in LBTS.
    contributions: Ranking,
    /// Regulators that a message can wake, by how soon after it they could send.
    sleepers: Ranking,
    /// Open requests, by the LBTS that they wait for.
    thresholds: Ranking,
    /// Constrained federates, by the least timestamp that they can still be sent.
    floors: Ranking,
}

impl Index {
    /// Call it after any change to a federate, with `None` once it has left.
    pub fn file(&mut self, federate: FederateId, member: Option<&Member>) {
        self.contributions.set(federate, member.and_then(Member::contribution));
        self.sleepers.set(federate, member.filter(|m| m.can_be_woken()).and_then(|m| m.standing.reaction_time()));
        self.thresholds.set(federate, member.and_then(Member::threshold));
        self.floors.set(federate, member.filter(|m| m.standing.is_constrained()).map(|m| m.floor));
    }

    pub fn lbts(&self) -> Time {
        self.contributions.first().map_or(FOREVER, |(time, _)| time)
    }

    /// A regulator that has to move before LBTS can.
    pub fn slowest(&self) -> Option<FederateId> {
        self.contributions.first().map(|(_, federate)| federate)
    }

    /// A federate whose request `lbts` can serve.
    pub fn next_due(&self, lbts: Time) -> Option<FederateId> {
        self.thresholds.first().filter(|&(threshold, _)| threshold <= lbts).map(|(_, federate)| federate)
    }

    /// Above LBTS only for the slowest regulator, whose own messages may still wake a sleeper.
    pub fn galt(&self, federate: FederateId) -> Option<Time> {
        let echo = self.sleepers.least_without(federate).map_or(FOREVER, |delay| self.lbts().saturating_add(delay));
        Some(self.contributions.least_without(federate)?.min(echo))
    }

    /// The least timestamp that breaks no assurance given to a constrained federate.
    pub fn highest_floor(&self) -> Time {
        self.floors.greatest().unwrap_or(0)
    }
}
