//! Federates that go, and what that means for the rest.

use crate::messages::{CloseReason, Departure, DepartureReport, Ending, Failure, Mail, TagInput, ToClock, Verdict};
use std::mem;

use tagline_config::{FailurePolicy, Suppression};
use tagline_protocol::{FederateId, Tag};
use tracing::{debug, error, info, warn};

use super::guest::State;
use super::{Federation, Stage};
use crate::{Effects, SessionId};

impl Federation {
    /// A guest will report nothing more.
    pub(super) fn depart(&mut self, session_id: SessionId, ending: Ending, got_dnet: bool, effects: &mut impl Effects) {
        self.dismiss(session_id, None, effects);
        let guest = &self.guests[&session_id];
        let Some(federate) = guest.federate else {
            return warn!("dropped the connection from {}: {}", guest.peer, ending.reason());
        };
        let reserved = self.cancel_admission(session_id, effects);
        let seat = &mut self.seats[federate.index()];
        let running = seat.state == State::Running(session_id);
        if running || reserved {
            // One that never ran has failed nobody.
            let ending = if running { ending } else { Ending::Resigned };
            // Nor may its edges get into a topology: they could close a cycle that nobody is ready for.
            seat.neighbours.take_if(|_| !running);
            let departure = match ending {
                Ending::Resigned => Departure::Resigned,
                Ending::Disconnected => Departure::Silent { asked_to_leave: seat.successor.is_some() },
                Ending::Failed | Ending::Error(_) => Departure::Lost,
            };
            seat.state = State::Leaving { ending, got_dnet };
            effects.send(Mail::TagScheduler(TagInput::Leave(federate, departure)));
            effects.send(Mail::Clock(ToClock::Forget(federate)));
            return self.cast_vote(federate, None, effects);
        }
        if seat.successor == Some(session_id) {
            seat.successor = None;
        } else if seat.state == State::Proposed(session_id) && !seat.transient {
            seat.state = State::Deserted { failed: ending != Ending::Resigned };
        } else {
            // The topology that is being checked may have its edges.
            self.outdated |= self.stage == Stage::Checking;
            seat.state = State::Vacant;
        }
        warn!("{} is gone before its start, and its id is free: {}", self.name(federate), ending.reason());
        self.conclude_if_all_have_left(effects);
    }

    pub(super) fn expel(&mut self, federate: FederateId, reason: String, effects: &mut impl Effects) {
        match &mut self.seats[federate.index()].state {
            &mut State::Running(session_id) => {
                self.dismiss(session_id, Some((CloseReason::Failed, &reason)), effects);
                self.depart(session_id, Ending::Error(reason), false, effects);
            }
            State::Leaving { ending, .. } => *ending = Ending::Error(reason),
            _ => {}
        }
    }

    /// Judges a departure that the scheduler has confirmed.
    pub(super) fn account_for(&mut self, federate: FederateId, report: DepartureReport, effects: &mut impl Effects) {
        self.undelivered += report.undelivered;
        let seat = &mut self.seats[federate.index()];
        let after = if seat.transient { State::Vacant } else { State::Gone };
        let State::Leaving { ending, got_dnet } = mem::replace(&mut seat.state, after) else { return };
        seat.vacated_ns = Some(effects.now().wall_ns);
        let (transient, successor) = (seat.transient, seat.successor.take());
        // Bounds no longer pass through it, and a zero-delay cycle may be broken.
        let relayed = seat.neighbours.as_ref().is_some_and(|n| !n.upstream.is_empty() && !n.downstream.is_empty());
        self.outdated |= relayed || transient;
        self.persistent -= usize::from(!transient);
        let name = self.name(federate);
        if ending == Ending::Resigned || ending == Ending::Disconnected && !report.work_undone {
            if transient { info!("{name} has left") } else { debug!("{name} has finished") }
        } else if successor.is_some() {
            warn!("{name} ended badly while it was being replaced: {}", ending.reason());
        } else {
            error!("lost {name}: {}", ending.reason());
            if got_dnet && self.settings.lf_version.is_none() && self.settings.suppression != Suppression::None {
                info!("it had been sent a DNET, which kills LF 0.9 federates; if it is one, try --lf-version 0.9");
            }
            self.failure.get_or_insert(Failure::FederateLost { federate, name, reason: ending.reason().into() });
            self.apply_failure_policy(report.blocked_peers.first().copied(), effects);
        }
        if transient {
            self.announce_departure(federate, effects);
        }
        if let Some(session_id) = successor {
            self.seats[federate.index()].state = State::Joining(session_id);
            if self.guests[&session_id].proposal.is_some() {
                self.propose(session_id, federate, effects);
            }
        }
        self.conclude_if_all_have_left(effects);
    }

    /// Federates that proposed and did not stay for the start are treated as leaving at it.
    pub(super) fn account_for_deserters(&mut self, effects: &mut impl Effects) {
        for (federate, seat) in self.ids().zip(&mut self.seats) {
            if let State::Deserted { failed } = seat.state {
                let ending = if failed { Ending::Error("it went before the start".into()) } else { Ending::Resigned };
                seat.state = State::Leaving { ending, got_dnet: false };
                effects.send(Mail::TagScheduler(TagInput::Leave(
                    federate,
                    if failed { Departure::Lost } else { Departure::Resigned },
                )));
            }
        }
    }

    fn apply_failure_policy(&mut self, stranded: Option<FederateId>, effects: &mut impl Effects) {
        if let Some(stranded) = stranded {
            let name = self.name(stranded);
            let wait = "would wait inside a zero-delay cycle on a port that the lost federate never used";
            self.give_up(&format!("ending the run: {name} {wait}"), effects);
        } else if self.settings.on_failure == FailurePolicy::Stop {
            // Each federate answers with its own next microstep, so the vote finds the earliest stop.
            self.request_stop(None, Tag::at(self.start_ns).successor(), effects);
        }
    }

    fn conclude_if_all_have_left(&mut self, effects: &mut impl Effects) {
        let is_active = |state: &State| matches!(state, State::Running(_) | State::Leaving { .. });
        if self.stage == Stage::Running && self.persistent == 0 && !self.seats.iter().any(|s| is_active(&s.state)) {
            self.conclude(
                if self.failure.is_some() { Verdict::Failed } else { Verdict::Completed },
                "the run is over",
                effects,
            );
        }
    }
}
