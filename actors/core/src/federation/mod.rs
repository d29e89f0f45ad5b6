//! The membership of a tag federation: who joins, the start time, addresses, the stop vote and the verdict.
//!
//! Each field of [`Federation`] owns one of these concerns. The files `joining`, `starting` and `leaving` hold only the
//! steps that involve several of them.

mod admissions;
mod directory;
mod exit;
mod instance;
mod joining;
mod leaving;
mod peers;
mod rebuilds;
mod slots;
mod start;
mod starting;
mod stop_vote;

use std::sync::Arc;
use std::time::Duration;

use admissions::Admissions;
pub use directory::Directory;
use exit::Exit;
use instance::Instance;
use rebuilds::Rebuilds;
use slots::Slots;
use start::StartGate;
use stop_vote::StopVote;
use tagline_config::{LfVersion, Pacing, Settings};
use tagline_protocol::{FederateId, Tag};
use tracing::info;

use crate::lifecycle::{Lifecycle, RunState};
use crate::messages::{CloseReason, Failure, GraphAnswer, SessionEvent, ToFederation};
use crate::sessions::{Endpoints, Expired, SessionTable};
use crate::status::{FederateStatus, Snapshot, Stage};
use crate::{Effects, Machine, SessionId, names};

/// Admits the federates of a tag federation, starts them, judges how each leaves, and ends the run.
#[derive(Clone, Debug)]
pub struct Federation {
    settings: Arc<Settings>,
    directory: Directory,
    lifecycle: Lifecycle,
    sessions: SessionTable,
    slots: Slots,
    start: StartGate,
    admissions: Admissions,
    rebuilds: Rebuilds,
    vote: StopVote,
    /// One program is compiled by one LF version, so what one federate shows holds for all.
    is_lf09: bool,
    /// Whether any federate iterates within instants.
    iterates: bool,
    /// Whether the native federates have been told of a loss.
    has_told_loss: bool,
}

impl Federation {
    /// A federation that nobody has joined. Deadlines count from an uptime of zero.
    pub fn new(settings: Arc<Settings>, directory: Directory) -> Self {
        Self {
            directory,
            lifecycle: Lifecycle::with_transients(&settings),
            sessions: SessionTable::new(settings.limits),
            slots: Slots::new(&settings),
            start: StartGate::new(settings.clone()),
            admissions: Admissions::new(settings.federates),
            rebuilds: Rebuilds::new(settings.federates),
            vote: StopVote::default(),
            iterates: false,
            has_told_loss: false,
            is_lf09: settings.lf_version == Some(LfVersion::V0_9),
            settings,
        }
    }

    fn handle_session_event(&mut self, session_id: SessionId, event: SessionEvent, effects: &mut impl Effects) {
        if let SessionEvent::Closed = event {
            return self.sessions.remove(session_id);
        }
        // A session that has been dismissed is no longer listened to.
        let Some(endpoints) = self.sessions.endpoints(session_id) else { return };
        match (event, self.sessions.federate(session_id)) {
            (SessionEvent::Claim { federate, transient }, None) => {
                self.claim_id(session_id, endpoints, federate, transient, effects);
            }
            (SessionEvent::ClaimName(name), None) => self.claim_name(session_id, endpoints, &name, effects),
            (SessionEvent::Ended { ending, got_dnet }, _) => {
                if let Some((federate, ending)) = self.sessions.end(session_id, ending, effects) {
                    self.depart(federate, session_id, Exit { got_dnet, ..Exit::new(ending) }, effects);
                }
            }
            (SessionEvent::Resume(event), federate) => {
                self.sessions.note_resume(session_id, event, federate.map(|federate| self.name(federate)));
            }
            (SessionEvent::SpeaksLf09, _) => self.is_lf09 = true,
            (SessionEvent::Iterates, _) => self.iterates = true,
            (SessionEvent::StopRequest(tag), Some(federate)) => {
                self.open_vote(Some(federate), tag, effects);
                // This is its vote, even if its request crossed the RTI's: it sends no reply.
                self.vote.cast(federate, tag, effects);
            }
            (SessionEvent::StopReply(tag), Some(federate)) => self.vote.cast(federate, tag, effects),
            (event, Some(federate)) => self.handle_join_event(federate, session_id, event, effects),
            (_, None) => {}
        }
    }

    fn handle_graph_answer(&mut self, answer: GraphAnswer, effects: &mut impl Effects) {
        match answer {
            GraphAnswer::StartPlanned(Ok(plan)) => self.start_run(plan, effects),
            GraphAnswer::StartPlanned(Err(error)) => {
                let reason = error.describe(|id| self.name(id));
                self.abort(Failure::CouldNotStart(format!("refusing to start: {reason}")), effects);
            }
            GraphAnswer::Rebuilt(Ok(topology)) => self.adopt_rebuilt(topology, effects),
            // Taking federates away cannot make the others disagree.
            GraphAnswer::Rebuilt(Err(error)) => {
                self.abort(Failure::Internal(error.describe(|id| self.name(id))), effects)
            }
            GraphAnswer::Validated(validation) => self.reserve_first_tags(validation, effects),
        }
    }

    /// Opens the stop vote for a federate, or for the RTI itself. No transient starts after that.
    fn open_vote(&mut self, requester: Option<FederateId>, tag: Tag, effects: &mut impl Effects) {
        self.vote.open(requester, tag, &self.slots, effects);
        self.turn_away_newcomers(effects);
    }

    fn turn_away_newcomers(&mut self, effects: &mut impl Effects) {
        while let Some(newcomer) = self.admissions.any() {
            let reason = "the federation is stopping".into();
            self.remove(newcomer.federate, newcomer.session_id, CloseReason::TooLate, reason, effects);
        }
    }

    /// Ends the run with a failure.
    fn abort(&mut self, failure: Failure, effects: &mut impl Effects) {
        let reason = failure.to_string();
        self.lifecycle.fail(failure);
        self.close(&reason, effects);
    }

    /// Ends the run. Whoever is still connected is told the reason.
    fn close(&mut self, reason: &str, effects: &mut impl Effects) {
        self.lifecycle.close(effects);
        self.sessions.dismiss_all(reason, effects);
    }

    fn is_running(&self) -> bool {
        self.lifecycle.state() == RunState::Running
    }

    fn name(&self, federate: FederateId) -> String {
        names::name(&self.settings, federate)
    }
}

impl Machine for Federation {
    type Input = ToFederation;

    fn handle(&mut self, input: ToFederation, effects: &mut impl Effects) {
        match input {
            ToFederation::Opened { session_id, peer, local } => {
                self.sessions.open(session_id, Endpoints { peer, local }, self.slots.len(), effects);
                if !self.lifecycle.is_open() {
                    self.sessions.turn_away(session_id, effects);
                }
            }
            ToFederation::Session(session_id, event) => self.handle_session_event(session_id, event, effects),
            _ if self.lifecycle.state() == RunState::Over => {}
            // These three can still change the conclusion of a run that is closing.
            ToFederation::Left { federate, report } => self.judge_departure(federate, report, effects),
            ToFederation::Abort(failure) => self.abort(failure, effects),
            ToFederation::ProcessFailed { federate, reason } => self.handle_failed_process(federate, reason, effects),
            _ if !self.lifecycle.is_open() => {}
            ToFederation::ProcessExited(federate) => self.handle_exited_process(federate, effects),
            ToFederation::Graph(answer) => self.handle_graph_answer(answer, effects),
            ToFederation::Reserved { federate, first } => self.accept_first_tag(federate, first, effects),
            ToFederation::Retire { federate, failure } => self.retire(federate, failure, effects),
            ToFederation::Expel { federate, reason } => self.expel(federate, reason, effects),
            ToFederation::Unhandled { from, to } => self.handle_unhandled_message(from, to, effects),
            ToFederation::StopFixed(tag) => info!("stopping at {}", tag.since(self.start.time_ns())),
            ToFederation::AbandonStart => self.abandon_start("since a federate's process has ended", effects),
            ToFederation::Hla(_) => {}
            ToFederation::Interrupt => {
                self.lifecycle.interrupt();
                self.close("the RTI was interrupted", effects);
            }
        }
    }

    fn settle(&mut self, effects: &mut impl Effects) {
        for Expired { session_id, federate, ending } in self.sessions.expire(effects) {
            self.depart(federate, session_id, Exit::new(ending), effects);
        }
        if self.lifecycle.is_open() && self.start.is_gathering() {
            self.gather(effects);
        }
        if self.is_running() && self.slots.have_all_left() {
            // The scheduler has yet to count the messages that it keeps for them.
            self.turn_away_newcomers(effects);
            if self.slots.have_all_left() {
                self.close("the run is over", effects);
            }
        }
        if self.is_running() {
            self.rebuilds.request_if_due(&self.slots, &self.admissions, effects);
            self.admissions.validate_if_due(&self.slots, effects);
        }
        if self.sessions.is_empty() {
            self.lifecycle.finish(effects);
        }
    }

    fn deadline(&self) -> Option<Duration> {
        let own = match self.lifecycle.state() {
            RunState::Gathering => self.start.deadline(),
            RunState::Running => self.rebuilds.deadline().into_iter().chain(self.admissions.deadline()).min(),
            RunState::Closing | RunState::Over => None,
        };
        own.into_iter().chain(self.sessions.deadline()).min()
    }

    fn describe(&self, snapshot: &mut Snapshot) {
        let has_started = self.lifecycle.has_started();
        snapshot.unclaimed_transients = self.settings.all_transients().saturating_sub(self.slots.transients());
        snapshot.start_ns = has_started.then(|| self.start.time_ns());
        snapshot.federates.resize(self.slots.len(), FederateStatus::default());
        for (status, (federate, slot)) in snapshot.federates.iter_mut().zip(self.slots.iter()) {
            let is_native = slot.instance().is_some_and(|instance| instance.native().is_some());
            status.state = slot.status();
            status.is_native = is_native;
            status.owes_vote = self.vote.awaits(federate);
            status.may_follow_clock = self.settings.pacing == Pacing::RealTime || !is_native;
            status.may_await_clock_round = slot.instance().is_some_and(|it| it.may_await_clock_round(&self.settings));
            if let Some(member) = slot.running().and_then(Instance::cycle_member) {
                snapshot.native_members.insert(federate, member);
            }
        }
        self.lifecycle.describe(if has_started { self.vote.stage() } else { Stage::Gathering }, snapshot);
    }
}
