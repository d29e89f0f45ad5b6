//! Federates that go, and what that means for the rest.
//!
//! A departure takes two steps. The scheduler is told when the session ends, and the federate is judged when the
//! scheduler has reported what it left behind.

use std::sync::Arc;

use tagline_config::{FailurePolicy, Suppression};
use tagline_protocol::{FederateId, Tag};
use tracing::{debug, info, warn};

use super::exit::{self, Exit};
use super::rebuilds::BlockedPeer;
use super::slots::Role;
use super::{Federation, peers};
use crate::lifecycle::RunState;
use crate::messages::{
    CloseReason, Departure, DepartureReport, Ending, Failure, Mail, Newcomer, TagInput, ToClock, ToSession,
};
use crate::topology::Topology;
use crate::{Effects, SessionId};

impl Federation {
    /// Ends a federate's session, and tells it why.
    pub(super) fn remove(
        &mut self,
        federate: FederateId,
        session_id: SessionId,
        cause: CloseReason,
        reason: String,
        effects: &mut impl Effects,
    ) {
        self.sessions.dismiss(session_id, Some((cause, &reason)), effects);
        self.depart(federate, session_id, Exit::new(Ending::Error(reason)), effects);
    }

    /// Removes a federate that the scheduler has caught breaking its word.
    pub(super) fn expel(&mut self, federate: FederateId, reason: String, effects: &mut impl Effects) {
        if let Some(instance) = self.slots[federate].running() {
            self.remove(federate, instance.session_id, CloseReason::Failed, reason, effects);
        } else if let Some(exit) = self.slots.exit_mut(federate) {
            exit.ending = Ending::Error(reason);
        }
    }

    /// A session of this federate will report nothing more.
    pub(super) fn depart(
        &mut self,
        federate: FederateId,
        session_id: SessionId,
        exit: Exit,
        effects: &mut impl Effects,
    ) {
        let is_reserved = self.admissions.remove(Newcomer { federate, session_id });
        if self.slots[federate].running().is_some_and(|instance| instance.session_id == session_id) {
            self.begin_leaving(federate, exit, effects);
        } else if is_reserved {
            // The scheduler must release its first tag. It never ran, so it has failed nobody.
            self.begin_leaving(federate, Exit::new(Ending::Resigned), effects);
        } else {
            self.withdraw(federate, session_id, &exit.ending, effects);
        }
    }

    pub(super) fn begin_leaving(&mut self, federate: FederateId, exit: Exit, effects: &mut impl Effects) {
        let asked_to_leave = self.slots[federate].successor.is_some();
        let departure = exit.departure(asked_to_leave);
        // The scheduler may now grant its receivers FOREVER, and they end at once. A transient's are held back.
        if departure == Departure::Lost && !self.slots[federate].is_transient() {
            self.tell_loss(federate, exit.ending.reason(), effects);
        }
        effects.send(Mail::TagScheduler(TagInput::Leave(federate, departure)));
        effects.send(Mail::Clock(ToClock::Forget(federate)));
        self.slots.begin_leaving(federate, exit);
        self.vote.stop_waiting_for(federate, effects);
    }

    /// Frees the id of an instance that never started.
    fn withdraw(&mut self, federate: FederateId, session_id: SessionId, ending: &Ending, effects: &mut impl Effects) {
        let has_resigned = *ending == Ending::Resigned;
        self.slots.withdraw(federate, session_id, has_resigned);
        let reason = if *ending == Ending::Disconnected { "its connection ended" } else { ending.reason() };
        if !self.start.is_gathering() && !self.is_running() {
            // The Graph is already at work on a topology with its edges.
            self.rebuilds.outdate();
            if !has_resigned && !self.slots[federate].is_transient() {
                return self.lose(federate, format!("it went just before the start: {reason}"), effects);
            }
        }
        let name = self.name(federate);
        self.sessions.warn(format_args!("{name} is gone before its start, and its id is free: {reason}"), effects);
    }

    /// Judges a departure that the scheduler has confirmed.
    pub(super) fn judge_departure(
        &mut self,
        federate: FederateId,
        report: DepartureReport,
        effects: &mut impl Effects,
    ) {
        self.lifecycle.count(report.undelivered);
        self.lifecycle.count_missed(&report.missed);
        let Some(exit) = self.slots.finish_leaving(federate, effects.now().wall_ns) else { return };
        let is_transient = self.slots[federate].is_transient();
        let has_run = !is_transient || self.slots[federate].neighbours.is_some();
        match exit.loss(&report, |id| self.name(id)) {
            None if !has_run => {}
            None if is_transient => {
                info!("{} has left", self.name(federate));
                self.lifecycle.note_finished(federate);
            }
            None => debug!("{} has finished", self.name(federate)),
            Some(reason) if self.slots[federate].role == Role::NativeTransient => {
                warn!("the run goes on without {}, which is transient: {reason}", self.name(federate));
            }
            Some(reason) => {
                self.lose(federate, reason, effects);
                if exit.got_dnet && self.settings.lf_version.is_none() && self.settings.suppression != Suppression::None
                {
                    info!("it had been sent a DNET, which kills LF 0.9 federates; if it is one, try --lf-version 0.9");
                }
                for &peer in &report.blocked_peers {
                    if let Some(instance) = self.slots[peer].running() {
                        let session_id = instance.session_id;
                        self.rebuilds.add_blocked_peer(BlockedPeer { federate: peer, session_id, lost: federate });
                    }
                }
            }
        }
        if !self.is_running() {
            return;
        }
        // Bounds no longer pass through it, and a zero-delay cycle may be broken.
        if is_transient || self.slots[federate].is_relay() {
            self.rebuilds.outdate();
        }
        if is_transient {
            peers::announce_departure(&self.slots, federate, effects);
            self.accept_proposal(federate, effects);
        }
    }

    /// Gives the scheduler a topology without those who have left, and with those who are ready to start. Expels
    /// whoever would still wait for one who has left.
    pub(super) fn adopt_rebuilt(&mut self, topology: Arc<Topology>, effects: &mut impl Effects) {
        let rebuild = self.rebuilds.finish();
        let is_on_cycle = |federate| topology.cycle_of(federate).is_some();
        // A cycle would wait for a member that never runs.
        if rebuild.newcomers.iter().any(|&it| !self.admissions.is_waiting(it) && is_on_cycle(it.federate)) {
            return self.rebuilds.repeat(rebuild);
        }
        for BlockedPeer { federate, session_id, lost } in rebuild.blocked_peers {
            let still_runs = self.slots[federate].running().is_some_and(|instance| instance.session_id == session_id);
            if still_runs && is_on_cycle(federate) {
                let lost = self.name(lost);
                let reason =
                    format!("it would wait inside a zero-delay cycle on a port that the lost {lost} never used");
                self.remove(federate, session_id, CloseReason::Failed, reason, effects);
            }
        }
        let mut admitted = Vec::new();
        for newcomer in rebuild.newcomers {
            admitted
                .extend(self.start_transient(newcomer, effects).map(|participant| (newcomer.federate, participant)));
        }
        effects.send(Mail::TagScheduler(TagInput::TopologyChanged { topology, admitted }));
    }

    pub(super) fn handle_unhandled_message(&mut self, from: FederateId, to: FederateId, effects: &mut impl Effects) {
        match self.slots.exit_mut(to) {
            Some(exit) => exit.unhandled_from = Some(from),
            None => {
                let reason = format!("it went without resigning, and {}", exit::unhandled(&self.name(from)));
                self.lose(to, reason, effects);
            }
        }
    }

    pub(super) fn handle_exited_process(&self, federate: FederateId, effects: &mut impl Effects) {
        if federate.index() < self.slots.len()
            && let Some(instance) = self.slots[federate].instance()
        {
            self.sessions.note_process_exit(instance.session_id, effects);
        }
    }

    pub(super) fn handle_failed_process(&mut self, federate: FederateId, reason: String, effects: &mut impl Effects) {
        if federate.index() >= self.slots.len() {
            return;
        }
        // The run neither waits for such a federate, nor fails with it.
        let is_needed = self.slots[federate].role != Role::NativeTransient;
        if is_needed && self.lifecycle.is_open() && self.start.is_gathering() {
            self.abandon_start(&format!("since {} has ended: {reason}", self.name(federate)), effects);
        } else if let Some(instance) = self.slots[federate].running() {
            // Once the run is closing, a federate that still ran fails because it was told to.
            if self.is_running() {
                self.sessions.note_process_failure(instance.session_id, &reason, effects);
            }
        } else if let Some(exit) = self.slots.exit_mut(federate) {
            exit.ending = Ending::Error(reason);
        } else if is_needed && (self.lifecycle.is_open() || self.slots[federate].vacated_ns.is_some()) {
            self.lose(federate, reason, effects);
        }
    }

    /// Notes that a native transient will not be started again, and fails the run if that is a `failure`.
    pub(super) fn retire(&mut self, federate: FederateId, failure: Option<String>, effects: &mut impl Effects) {
        if federate.index() >= self.slots.len() || self.slots[federate].role != Role::NativeTransient {
            return;
        }
        self.slots.retire(federate);
        if self.is_running() {
            effects.send(Mail::TagScheduler(TagInput::Retire(federate)));
        }
        // At the end of a run it fails because it is turned away.
        let was_turned_away = self.vote.has_begun() || self.slots[federate].came_too_late;
        if let Some(reason) = failure.filter(|_| !was_turned_away) {
            self.lose(federate, reason, effects);
        }
    }

    /// Tells the other native federates of the run's first loss, so that they can tell its end from an orderly one.
    fn tell_loss(&mut self, federate: FederateId, reason: &str, effects: &mut impl Effects) {
        if self.has_told_loss || !self.is_running() {
            return;
        }
        self.has_told_loss = true;
        let loss = Failure::FederateLost { federate, name: self.name(federate), reason: reason.into() };
        let text = Arc::<str>::from(loss.to_string());
        let others = self.slots.iter().filter(|&(id, _)| id != federate).filter_map(|(_, slot)| slot.running());
        for instance in others.filter(|instance| instance.native().is_some()) {
            effects.send(Mail::Session(instance.session_id, ToSession::Loss(text.clone())));
        }
    }

    /// Fails the run for a federate's loss, and applies the failure policy.
    pub(super) fn lose(&mut self, federate: FederateId, reason: String, effects: &mut impl Effects) {
        let name = self.name(federate);
        if self.lifecycle.state() == RunState::Gathering {
            return self.abort(Failure::FederateLost { federate, name, reason }, effects);
        }
        self.tell_loss(federate, &reason, effects);
        let is_news = self.lifecycle.lose(federate, name, reason);
        if is_news && self.is_running() && self.settings.on_failure == FailurePolicy::Stop {
            // Each federate answers with its own next microstep, so the vote finds the earliest stop.
            self.open_vote(None, Tag::at(self.start.time_ns()).successor(), effects);
        }
    }
}
