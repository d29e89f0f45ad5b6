//! Federates that go, and what that means for the rest.

use std::mem;

use tagline_config::{FailurePolicy, Suppression};
use tagline_protocol::lf::ToFederate;
use tagline_protocol::{FederateId, Tag};
use tracing::{debug, error, info, warn};

use super::guest::State;
use super::{Ending, Federation, Remains, Stage, Verdict};
use crate::clock::ToClock;
use crate::scheduler::ToScheduler;
use crate::{Link, Mail, Post};

impl Ending {
    pub(super) fn reason(&self) -> &str {
        match self {
            Self::Resigned => "it resigned",
            Self::Failed => "it reported a failure",
            Self::Vanished => "its connection ended before its work was done",
            Self::Broke(reason) => reason,
        }
    }
}

impl Federation {
    /// A guest will report nothing more.
    pub(super) fn depart(&mut self, link: Link, ending: Ending, got_dnet: bool, post: &mut impl Post) {
        self.dismiss(link, None, post);
        let guest = &self.guests[&link];
        let Some(federate) = guest.federate else {
            return warn!("dropped the connection from {}: {}", guest.peer, ending.reason());
        };
        let reserved = self.cancel_admission(link, post);
        let seat = &mut self.seats[federate.index()];
        let running = seat.state == State::Running(link);
        if running || reserved {
            // One that never ran has failed nobody.
            let ending = if running { ending } else { Ending::Resigned };
            // Nor may its edges get into a topology: they could close a cycle that nobody is ready for.
            seat.neighbours.take_if(|_| !running);
            seat.state = State::Leaving { ending, got_dnet };
            post.send(Mail::Scheduler(ToScheduler::Leave(federate)));
            post.send(Mail::Clock(ToClock::Forget(federate)));
            return self.cast_vote(federate, None, post);
        }
        if seat.successor == Some(link) {
            seat.successor = None;
        } else if seat.state == State::Proposed(link) && !seat.transient {
            seat.state = State::Deserted { failed: ending != Ending::Resigned };
        } else {
            // The topology that is being checked may have its edges.
            self.outdated |= self.stage == Stage::Checking;
            seat.state = State::Vacant;
        }
        warn!("{} is gone before its start, and its id is free: {}", self.name(federate), ending.reason());
        self.conclude_if_all_have_left(post);
    }

    pub(super) fn expel(&mut self, federate: FederateId, reason: String, post: &mut impl Post) {
        match &mut self.seats[federate.index()].state {
            &mut State::Running(link) => {
                self.dismiss(link, Some((ToFederate::Failed, &reason)), post);
                self.depart(link, Ending::Broke(reason), false, post);
            }
            State::Leaving { ending, .. } => *ending = Ending::Broke(reason),
            _ => {}
        }
    }

    /// Judges a departure that the scheduler has confirmed.
    pub(super) fn account_for(&mut self, federate: FederateId, remains: Remains, post: &mut impl Post) {
        let seat = &mut self.seats[federate.index()];
        let after = if seat.transient { State::Vacant } else { State::Gone };
        let State::Leaving { ending, got_dnet } = mem::replace(&mut seat.state, after) else { return };
        seat.vacated_ns = Some(post.now().wall_ns);
        let (transient, successor) = (seat.transient, seat.successor.take());
        // Bounds no longer pass through it, and a zero-delay cycle may be broken.
        let relayed = seat.neighbours.as_ref().is_some_and(|n| !n.upstream.is_empty() && !n.downstream.is_empty());
        self.outdated |= relayed || transient;
        self.persistent -= usize::from(!transient);
        let name = self.name(federate);
        if ending == Ending::Resigned || ending == Ending::Vanished && !remains.work_undone {
            if transient { info!("{name} has left") } else { debug!("{name} has finished") }
        } else if successor.is_some() {
            warn!("{name} ended badly while it was being replaced: {}", ending.reason());
        } else {
            error!("lost {name}: {}", ending.reason());
            if got_dnet && self.settings.lf_version.is_none() && self.settings.suppression != Suppression::None {
                info!("it had been sent a DNET, which kills LF 0.9 federates; if it is one, try --lf-version 0.9");
            }
            self.apply_failure_policy(remains.strands, post);
        }
        if transient {
            self.announce_departure(federate, post);
        }
        if let Some(link) = successor {
            self.seats[federate.index()].state = State::Joining(link);
            if self.guests[&link].proposal.is_some() {
                self.propose(link, federate, post);
            }
        }
        self.conclude_if_all_have_left(post);
    }

    /// Federates that proposed and did not stay for the start are treated as leaving at it.
    pub(super) fn account_for_deserters(&mut self, post: &mut impl Post) {
        for (federate, seat) in self.ids().zip(&mut self.seats) {
            if let State::Deserted { failed } = seat.state {
                let ending = if failed { Ending::Broke("it went before the start".into()) } else { Ending::Resigned };
                seat.state = State::Leaving { ending, got_dnet: false };
                post.send(Mail::Scheduler(ToScheduler::Leave(federate)));
            }
        }
    }

    fn apply_failure_policy(&mut self, stranded: Option<FederateId>, post: &mut impl Post) {
        self.lost_anyone = true;
        if let Some(stranded) = stranded {
            let name = self.name(stranded);
            let wait = "would wait inside a zero-delay cycle on a port that the lost federate never used";
            self.give_up(&format!("ending the run: {name} {wait}"), post);
        } else if self.settings.on_failure == FailurePolicy::Stop {
            // Each federate answers with its own next microstep, so the vote finds the earliest stop.
            self.request_stop(None, Tag::at(self.start_ns).successor(), post);
        }
    }

    fn conclude_if_all_have_left(&mut self, post: &mut impl Post) {
        let is_active = |state: &State| matches!(state, State::Running(_) | State::Leaving { .. });
        if self.stage == Stage::Running && self.persistent == 0 && !self.seats.iter().any(|s| is_active(&s.state)) {
            self.conclude(if self.lost_anyone { Verdict::Failed } else { Verdict::Completed }, "the run is over", post);
        }
    }
}
