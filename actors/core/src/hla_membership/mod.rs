//! The membership of an HLA federation, where federates join and resign at any time.

mod admission;
mod roster;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use admission::{Admission, Candidate};
use roster::{Member, Roster};
use tagline_config::{FailurePolicy, Settings};
use tagline_protocol::FederateId;
use tagline_protocol::hla::ieee::Exception;
use tagline_protocol::hla::ieee::ExceptionKind::{FederatesCurrentlyJoined, FederationExecutionDoesNotExist};
use tracing::{debug, error, info};

use crate::lifecycle::{self, Lifecycle, RunState, StartTimer};
use crate::messages::{
    CloseReason, DepartureReport, Ending, Execution, ExecutionMember, Failure, HlaInput, HlaJoin, HlaProtocol,
    JoinRequest, Mail, SessionEvent, ToFederation, ToIeee, ToMembership, ToMonitor, ToSession,
};
use crate::sessions::{Endpoints, Expired, SessionTable, log_reconnecting};
use crate::status::{FederateStatus, Snapshot, Stage};
use crate::{Effects, Machine, SessionId, names};

/// Admits the federates of an HLA federation, judges how each leaves, and ends the run.
#[derive(Clone, Debug)]
pub struct HlaMembership {
    settings: Arc<Settings>,
    /// Those of native federates. The session of an IEEE 1516 federate outlives its part in a run.
    sessions: SessionTable,
    roster: Roster,
    admission: Admission,
    lifecycle: Lifecycle,
    start_timer: StartTimer,
}

impl HlaMembership {
    /// For native federates that exchange messages on topics. Deadlines count from an uptime of zero.
    pub fn new(settings: Arc<Settings>) -> Self {
        Self {
            sessions: SessionTable::new(settings.limits),
            roster: Roster::new(&settings),
            admission: Admission::new(None),
            lifecycle: Lifecycle::default(),
            start_timer: StartTimer::new(&settings),
            settings,
        }
    }

    /// Whether IEEE 1516 federates can join.
    pub fn is_execution(&self) -> bool {
        self.admission.has_execution()
    }

    /// For an IEEE 1516 execution. If the settings expect no federate, it lasts until it is destroyed.
    pub fn for_execution(settings: Arc<Settings>, execution: &Execution) -> Self {
        Self { admission: Admission::new(Some(execution.clone())), ..Self::new(settings) }
    }

    /// Says that another run may follow this one. An expected federate that comes again then means the next run, and is kept out
    /// of this one, unless the federation has transients.
    pub fn expect_later_runs(&mut self) {
        if self.settings.transients == 0 {
            self.admission.forbid_returns();
        }
    }

    fn handle_session_event(&mut self, session_id: SessionId, event: SessionEvent, effects: &mut impl Effects) {
        match (event, self.sessions.endpoints(session_id)) {
            (SessionEvent::Closed, _) => self.sessions.remove(session_id),
            (SessionEvent::ClaimName(name), Some(endpoints)) => {
                self.join_native(session_id, endpoints.peer, name, effects)
            }
            (SessionEvent::Resume(event), Some(_)) => {
                let name = self.sessions.federate(session_id).map(|federate| self.name(federate));
                self.sessions.note_resume(session_id, event, name);
            }
            (SessionEvent::Ended { ending, .. }, _) => {
                if let Some((federate, ending)) = self.sessions.end(session_id, ending, effects) {
                    self.depart(federate, ending, effects);
                }
            }
            _ => {}
        }
    }

    fn handle_hla(&mut self, mail: ToMembership, effects: &mut impl Effects) {
        match mail {
            ToMembership::Join(request) => self.join_ieee(*request, effects),
            ToMembership::Ended { session_id, ending } => {
                if let Some(federate) = self.roster.id_of(session_id) {
                    self.depart(federate, ending, effects);
                }
            }
            ToMembership::Reconnecting { session_id, is_cut_off } => {
                if let Some(federate) = self.roster.id_of(session_id) {
                    log_reconnecting(&self.name(federate), is_cut_off);
                }
            }
            ToMembership::ListMembers(session_id) => {
                let members = self.roster.members().map(|(name, member)| ExecutionMember {
                    name: name.clone(),
                    federate_type: member.federate_type.clone(),
                });
                tell(session_id, ToIeee::Members(members.collect()), effects);
            }
            ToMembership::Destroy(session_id) => self.destroy(session_id, effects),
            ToMembership::Missed { sender, receiver } => {
                error!("messages from {sender:?} did not reach {receiver:?}, which was lost");
            }
        }
    }

    fn join_native(&mut self, session_id: SessionId, peer: SocketAddr, name: String, effects: &mut impl Effects) {
        let who = format!("{:?}", format!("{name:.400}"));
        let request =
            JoinRequest { session_id, peer, name: Some(name), federate_type: "Tagline".into(), modules: Vec::new() };
        match self.admit(request, HlaProtocol::Native, effects) {
            Ok(join) => {
                self.sessions.identify(session_id, join.federate);
                self.sessions.finish_handshake(session_id);
                effects.send(Mail::Session(session_id, ToSession::Admit(join.federate, Arc::default())));
                self.announce(join, effects);
            }
            Err(refusal) => self.sessions.refuse(session_id, &who, CloseReason::IdTaken, &refusal.message, effects),
        }
    }

    fn join_ieee(&mut self, request: JoinRequest, effects: &mut impl Effects) {
        let session_id = request.session_id;
        match self.admit(request, HlaProtocol::Ieee, effects) {
            Ok(join) => {
                tell(session_id, ToIeee::Joined(Ok(self.admission.joined(&join))), effects);
                self.announce(join, effects);
            }
            Err(refusal) => tell(session_id, ToIeee::Joined(Err(refusal)), effects),
        }
    }

    fn admit(
        &mut self,
        request: JoinRequest,
        protocol: HlaProtocol,
        effects: &mut impl Effects,
    ) -> Result<HlaJoin, Exception> {
        if !self.lifecycle.is_open() {
            return Err(FederationExecutionDoesNotExist.because("the run is over"));
        }
        self.start_if_complete(effects);
        let is_gathering = self.lifecycle.state() == RunState::Gathering;
        self.admission.admit(Candidate { request, protocol, is_gathering }, &mut self.roster)
    }

    /// Tells the log, the recording and the scheduler of a new federate.
    fn announce(&mut self, join: HlaJoin, effects: &mut impl Effects) {
        if self.roster.is_expected(join.federate) {
            debug!("{:?} joined from {}", join.name, join.host);
        } else if self.settings.federates == 0 {
            info!("{:?} joined from {}", join.name, join.host);
        } else {
            info!("{:?} joined from {}, unexpected", join.name, join.host);
        }
        if self.settings.record.is_some() {
            effects.send(Mail::Monitor(ToMonitor::Name(join.federate, join.name.clone())));
        }
        self.lifecycle.note_arrival(join.federate);
        effects.send(Mail::HlaScheduler(HlaInput::Join(Box::new(join))));
        self.start_if_complete(effects);
    }

    fn start_if_complete(&mut self, effects: &mut impl Effects) {
        let awaited = self.settings.federates.saturating_sub(self.settings.transients);
        if self.lifecycle.state() == RunState::Gathering && self.roster.arrivals() >= awaited.into() {
            if awaited > 0 {
                info!("all {awaited} expected federates have joined");
            }
            self.lifecycle.start();
            effects.send(Mail::HlaScheduler(HlaInput::Complete));
        }
    }

    /// A federate will ask nothing more. It holds time back until the scheduler has answered and it has been judged.
    fn depart(&mut self, federate: FederateId, ending: Ending, effects: &mut impl Effects) {
        let Some(member) = self.roster.member_mut(federate).filter(|_| self.lifecycle.is_open()) else { return };
        match member.ending {
            None => {
                effects.send(Mail::HlaScheduler(HlaInput::Leave { federate, resigned: ending == Ending::Resigned }))
            }
            // The scheduler may have expelled it before it read its resignation.
            Some(Ending::Resigned) => {}
            Some(_) => return,
        }
        member.ending = Some(ending);
    }

    fn expel(&mut self, federate: FederateId, reason: String, effects: &mut impl Effects) {
        let Some(member) = self.roster.member_mut(federate) else { return };
        match member.protocol {
            HlaProtocol::Native => {
                self.sessions.dismiss(member.session_id, Some((CloseReason::Failed, &reason)), effects)
            }
            HlaProtocol::Ieee => tell(member.session_id, ToIeee::Evicted(reason.clone()), effects),
        }
        self.depart(federate, Ending::Error(reason), effects);
    }

    fn judge_departure(&mut self, federate: FederateId, report: DepartureReport, effects: &mut impl Effects) {
        let name = self.name(federate);
        let Some(Member { session_id, protocol, ending: Some(ending), .. }) = self.roster.remove(federate) else {
            return;
        };
        self.lifecycle.count(report.undelivered);
        if ending == Ending::Resigned {
            debug!("{name} has resigned");
            if protocol == HlaProtocol::Ieee {
                tell(session_id, ToIeee::Resigned, effects);
            }
        } else {
            self.lose(federate, name, ending.reason().into(), effects);
            if !self.lifecycle.is_open() {
                return;
            }
        }
        effects.send(Mail::HlaScheduler(HlaInput::Remove(federate)));
        let lasts_until_destroyed = self.admission.has_execution() && self.settings.federates == 0;
        if self.lifecycle.state() == RunState::Running && self.roster.present() == 0 && !lasts_until_destroyed {
            self.conclude("the run is over", effects);
        }
    }

    fn destroy(&mut self, session_id: SessionId, effects: &mut impl Effects) {
        let answer = if !self.lifecycle.is_open() {
            Err(FederationExecutionDoesNotExist.because("the run is over"))
        } else if self.roster.present() > 0 {
            let joined = Vec::from_iter(self.roster.members().map(|(name, _)| name));
            let joined = names::list_by(&joined, |name| format!("{name:?}"));
            Err(FederatesCurrentlyJoined.because(format!("these federates are joined: {joined}")))
        } else if self.settings.federates > 0 {
            Err(FederatesCurrentlyJoined
                .because(format!("its deployment still expects {}", missing(&self.settings, &self.roster))))
        } else {
            self.conclude("the execution was destroyed", effects);
            Ok(())
        };
        tell(session_id, ToIeee::Destroyed(answer), effects);
    }

    /// Fails the run for a federate's loss, and applies the failure policy.
    fn lose(&mut self, federate: FederateId, name: String, reason: String, effects: &mut impl Effects) {
        self.lifecycle.lose(federate, name.clone(), reason);
        if self.settings.on_failure == FailurePolicy::Stop && self.lifecycle.is_open() {
            let reason = format!("ending the run, since {name} was lost and on_failure is stop");
            error!("{reason}");
            self.conclude(&reason, effects);
        }
    }

    fn handle_failed_process(&mut self, federate: FederateId, reason: String, effects: &mut impl Effects) {
        let name = self.name(federate);
        if self.is_gathering() && self.roster.missing().contains(&federate) {
            return self.abandon_start(&format!("since {name} has ended: {reason}"), effects);
        }
        match self.roster.member_mut(federate) {
            Some(Member { protocol: HlaProtocol::Native, ending: None, session_id, .. }) => {
                self.sessions.note_process_failure(*session_id, &reason, effects);
            }
            Some(_) => self.expel(federate, reason, effects),
            None => self.lose(federate, name, reason, effects),
        }
    }

    /// Fails a run that still waits for federates. `cause` follows the words "giving up".
    fn abandon_start(&mut self, cause: &str, effects: &mut impl Effects) {
        if self.is_gathering() {
            self.abort(lifecycle::start_abandoned(cause, &missing(&self.settings, &self.roster)), effects);
        }
    }

    fn abort(&mut self, failure: Failure, effects: &mut impl Effects) {
        let reason = failure.to_string();
        self.lifecycle.fail(failure);
        self.conclude(&reason, effects);
    }

    /// Ends the run. Whoever is still connected is told why.
    fn conclude(&mut self, reason: &str, effects: &mut impl Effects) {
        if !self.lifecycle.is_open() {
            return;
        }
        self.lifecycle.close(effects);
        self.sessions.dismiss_all(reason, effects);
        for (_, member) in self.roster.members().filter(|(_, member)| member.protocol == HlaProtocol::Ieee) {
            tell(member.session_id, ToIeee::Evicted(reason.into()), effects);
        }
    }

    fn is_gathering(&self) -> bool {
        self.lifecycle.state() == RunState::Gathering && self.settings.federates > 0
    }

    fn name(&self, federate: FederateId) -> String {
        self.roster.names().get(federate.index()).map_or_else(|| federate.to_string(), |name| format!("{name:?}"))
    }
}

/// Lists the expected federates that have never joined.
fn missing(settings: &Settings, roster: &Roster) -> String {
    let missing = names::list(settings, &roster.missing());
    match settings.transients {
        0 => missing,
        transients => format!("{missing}, of which {transients} may be transient"),
    }
}

fn tell(session_id: SessionId, mail: ToIeee, effects: &mut impl Effects) {
    effects.send(Mail::Session(session_id, ToSession::Ieee(mail)));
}

impl Machine for HlaMembership {
    type Input = ToFederation;

    fn handle(&mut self, input: ToFederation, effects: &mut impl Effects) {
        match input {
            ToFederation::Opened { session_id, peer, local } => {
                self.sessions.open(session_id, Endpoints { peer, local }, self.settings.federates.into(), effects);
                if !self.lifecycle.is_open() {
                    self.sessions.turn_away(session_id, effects);
                }
            }
            ToFederation::Session(session_id, event) => self.handle_session_event(session_id, event, effects),
            ToFederation::Hla(mail) => self.handle_hla(mail, effects),
            _ if !self.lifecycle.is_open() => {}
            ToFederation::Left { federate, report } => self.judge_departure(federate, report, effects),
            ToFederation::Expel { federate, reason } => self.expel(federate, reason, effects),
            ToFederation::ProcessFailed { federate, reason } => self.handle_failed_process(federate, reason, effects),
            ToFederation::ProcessExited(federate) => {
                if let Some(member) = self.roster.member_mut(federate) {
                    self.sessions.note_process_exit(member.session_id, effects);
                }
            }
            ToFederation::AbandonStart => self.abandon_start("since a federate's process has ended", effects),
            ToFederation::Abort(failure) => self.abort(failure, effects),
            ToFederation::Interrupt => {
                self.lifecycle.interrupt();
                self.conclude("the RTI was interrupted", effects);
            }
            // The rest comes only from the Graph and the scheduler of a tag federation.
            _ => {}
        }
    }

    fn settle(&mut self, effects: &mut impl Effects) {
        for Expired { federate, ending, .. } in self.sessions.expire(effects) {
            self.depart(federate, ending, effects);
        }
        if self.is_gathering()
            && let Err(failure) = self.start_timer.check(effects.now().uptime, || missing(&self.settings, &self.roster))
        {
            self.abort(failure, effects);
        }
        if self.sessions.is_empty() {
            self.lifecycle.finish(effects);
        }
    }

    fn deadline(&self) -> Option<Duration> {
        let start = self.is_gathering().then(|| self.start_timer.deadline());
        start.into_iter().chain(self.sessions.deadline()).min()
    }

    fn describe(&self, snapshot: &mut Snapshot) {
        snapshot.is_execution = self.is_execution();
        let awaits_some = !self.lifecycle.has_started() && self.settings.federates > 0;
        snapshot.unclaimed_transients = self.settings.transients.into();
        snapshot.start_ns = Some(0);
        snapshot.joined_names = self.roster.names().to_vec();
        snapshot.federates.resize(snapshot.federates.len().max(snapshot.joined_names.len()), FederateStatus::default());
        for (status, state) in snapshot.federates.iter_mut().zip(self.roster.states(!awaits_some)) {
            status.state = state;
            status.may_follow_clock = false;
        }
        // Those who are present can already declare and send.
        let is_empty = awaits_some && self.roster.present() == 0;
        self.lifecycle.describe(if is_empty { Stage::Gathering } else { Stage::Running }, snapshot);
    }
}
