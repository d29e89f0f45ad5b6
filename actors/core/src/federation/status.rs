//! The Federation's part of a snapshot and of a recording.

use tagline_config::Pacing;
use tagline_protocol::{FederateId, Record};

use super::guest::State;
use super::stop::Vote;
use super::{Federation, Stage};
use crate::messages::{Mail, ToMonitor};
use crate::status::{FederateState, FederateStatus, Snapshot};
use crate::{Effects, status};

impl Federation {
    pub(super) fn describe_seats(&self, snapshot: &mut Snapshot) {
        snapshot.stage = match (self.stage, self.vote) {
            (Stage::Gathering | Stage::Checking, _) => status::Stage::Gathering,
            (Stage::Running, Vote::None) => status::Stage::Running,
            (Stage::Running, Vote::Open { since, .. }) => status::Stage::Voting(since),
            (Stage::Running, Vote::Decided) => status::Stage::Stopping,
            (Stage::Closing(_) | Stage::Over, _) => status::Stage::Closing,
        };
        snapshot.start_ns = (self.stage == Stage::Running).then_some(self.start_ns);
        snapshot.federates.resize(self.seats.len(), FederateStatus::default());
        for (standing, seat) in snapshot.federates.iter_mut().zip(&self.seats) {
            let is_native = || {
                seat.state
                    .session_id()
                    .and_then(|session_id| self.guests.get(&session_id))
                    .is_some_and(|guest| guest.native.is_some())
            };
            standing.may_follow_clock = self.settings.pacing == Pacing::RealTime || !is_native();
            standing.owes_vote = seat.owes_vote;
            standing.state = match seat.state {
                State::Vacant | State::Joining(_) if seat.transient => FederateState::Away,
                State::Vacant if self.stage == Stage::Running => FederateState::Away,
                State::Vacant => FederateState::Missing,
                State::Joining(_) => FederateState::Joining,
                State::Proposed(_) => FederateState::Ready,
                State::Running(_) => FederateState::Running,
                State::Deserted { .. } | State::Leaving { .. } | State::Gone => FederateState::Gone,
            };
        }
    }

    /// A recording needs the graph to tell who held up whom.
    pub(super) fn record_connections(&self, federate: FederateId, effects: &mut impl Effects) {
        if self.settings.record.is_some()
            && let Some(neighbours) = &self.seats[federate.index()].neighbours
        {
            let wall_ns = effects.now().wall_ns;
            let inputs = neighbours.upstream.iter();
            let records = inputs.map(|&(from, delay)| Record { wall_ns, ..Record::connection(from, federate, delay) });
            effects.send(Mail::Monitor(ToMonitor::Records(records.collect())));
        }
    }
}
