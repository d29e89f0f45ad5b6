//! The membership of an HLA federation, where federates join and resign at any time.

mod admission;
mod outcome;
mod roster;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use admission::{Admission, Candidate};
use outcome::{Outcome, RunState};
use roster::{Member, Roster};
use tagline_config::{FailurePolicy, Settings};
use tagline_protocol::FederateId;
use tagline_protocol::hla::ieee::Exception;
use tagline_protocol::hla::ieee::ExceptionKind::{FederatesCurrentlyJoined, FederationExecutionDoesNotExist};
use tracing::{debug, error, info, warn};

use crate::messages::{
    CloseReason, DepartureReport, Ending, Execution, ExecutionMember, Failure, HlaInput, HlaJoin, HlaProtocol,
    JoinRequest, Mail, SessionEvent, ToFederation, ToIeee, ToMembership, ToMonitor, ToSession, Verdict,
};
use crate::sessions::SessionTable;
use crate::status::{FederateStatus, Snapshot, Stage};
use crate::{Effects, Machine, SessionId, names};

/// How often the log says who is missing.
const REMINDER_PERIOD: Duration = Duration::from_secs(10);

/// Admits the federates of an HLA federation, judges how each leaves, and ends the run.
#[derive(Clone, Debug)]
pub struct HlaMembership {
    settings: Arc<Settings>,
    /// Those of native federates. The session of an IEEE 1516 federate outlives its part in a run.
    sessions: SessionTable,
    roster: Roster,
    admission: Admission,
    outcome: Outcome,
    next_reminder: Duration,
}

impl HlaMembership {
    /// For native federates that exchange messages on topics. Deadlines count from an uptime of zero.
    pub fn new(settings: Arc<Settings>) -> Self {
        Self {
            sessions: SessionTable::default(),
            roster: Roster::new(&settings),
            admission: Admission::new(None),
            outcome: Outcome::default(),
            next_reminder: REMINDER_PERIOD,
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
        match (event, self.sessions.peer(session_id)) {
            (SessionEvent::Closed, _) => self.sessions.remove(session_id),
            (SessionEvent::ClaimName(name), Some(peer)) => self.join_native(session_id, peer, name, effects),
            (SessionEvent::Ended { ending, .. }, Some(peer)) => {
                self.sessions.dismiss(session_id, None, effects);
                match self.sessions.federate(session_id) {
                    Some(federate) => self.depart(federate, ending, effects),
                    None => warn!("dropped the connection from {peer}: {}", ending.reason()),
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
            ToMembership::Reconnecting { session_id, is_cut_off } => match self.roster.id_of(session_id) {
                Some(id) if is_cut_off => info!("{} has lost its connection, and may yet resume", self.name(id)),
                Some(id) => info!("{} has resumed", self.name(id)),
                None => {}
            },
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
                effects.send(Mail::Session(session_id, ToSession::Admit(join.federate, Arc::default())));
                self.announce(join, effects);
            }
            Err(refusal) => {
                warn!("refused {who} from {peer}: {}", refusal.message);
                let text = format!("{who} cannot join: {}", refusal.message);
                self.sessions.dismiss(session_id, Some((CloseReason::IdTaken, &text)), effects);
            }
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
        if !self.outcome.is_open() {
            return Err(FederationExecutionDoesNotExist.because("the run is over"));
        }
        self.start_if_complete(effects);
        let is_gathering = self.outcome.state() == RunState::Gathering;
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
        effects.send(Mail::HlaScheduler(HlaInput::Join(Box::new(join))));
        self.start_if_complete(effects);
    }

    fn start_if_complete(&mut self, effects: &mut impl Effects) {
        let awaited = self.settings.federates.saturating_sub(self.settings.transients);
        if self.outcome.state() == RunState::Gathering && self.roster.arrivals() >= awaited.into() {
            if awaited > 0 {
                info!("all {awaited} expected federates have joined");
            }
            self.outcome.start();
            effects.send(Mail::HlaScheduler(HlaInput::Complete));
        }
    }

    /// A federate will ask nothing more. It holds time back until the scheduler has answered and it has been judged.
    fn depart(&mut self, federate: FederateId, ending: Ending, effects: &mut impl Effects) {
        let Some(member) = self.roster.member_mut(federate).filter(|_| self.outcome.is_open()) else { return };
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
        self.outcome.count(report.undelivered);
        if ending == Ending::Resigned {
            debug!("{name} has resigned");
            if protocol == HlaProtocol::Ieee {
                tell(session_id, ToIeee::Resigned, effects);
            }
        } else {
            self.outcome.fail(Failure::FederateLost { federate, name: name.clone(), reason: ending.reason().into() });
            if self.settings.on_failure == FailurePolicy::Stop {
                let reason = format!("ending the run, since {name} was lost and on_failure is stop");
                error!("{reason}");
                return self.conclude(Verdict::Failed, &reason, effects);
            }
        }
        effects.send(Mail::HlaScheduler(HlaInput::Remove(federate)));
        let lasts_until_destroyed = self.admission.has_execution() && self.settings.federates == 0;
        if self.outcome.state() == RunState::Running && self.roster.present() == 0 && !lasts_until_destroyed {
            self.conclude(self.outcome.verdict(), "the run is over", effects);
        }
    }

    fn destroy(&mut self, session_id: SessionId, effects: &mut impl Effects) {
        let answer = if !self.outcome.is_open() {
            Err(FederationExecutionDoesNotExist.because("the run is over"))
        } else if self.roster.present() > 0 {
            let joined = Vec::from_iter(self.roster.members().map(|(name, _)| name));
            let joined = names::list_by(&joined, |name| format!("{name:?}"));
            Err(FederatesCurrentlyJoined.because(format!("these federates are joined: {joined}")))
        } else if self.settings.federates > 0 {
            Err(FederatesCurrentlyJoined.because(format!("its deployment still expects {}", self.missing())))
        } else {
            self.conclude(self.outcome.verdict(), "the execution was destroyed", effects);
            Ok(())
        };
        tell(session_id, ToIeee::Destroyed(answer), effects);
    }

    fn remind(&mut self, uptime: Duration, effects: &mut impl Effects) {
        if let Some(timeout) = self.settings.start_timeout.filter(|&timeout| timeout <= uptime) {
            self.give_up_start(&format!("giving up after start_timeout ({timeout:?})"), effects);
        } else if self.next_reminder <= uptime {
            info!("still waiting for {}", self.missing());
            self.next_reminder = uptime + REMINDER_PERIOD;
        }
    }

    fn give_up_start(&mut self, reason: &str, effects: &mut impl Effects) {
        if self.is_gathering() {
            self.abort(Failure::CouldNotStart(format!("{reason}; still missing: {}", self.missing())), effects);
        }
    }

    fn abort(&mut self, failure: Failure, effects: &mut impl Effects) {
        let reason = failure.to_string();
        self.outcome.fail(failure);
        self.conclude(Verdict::Failed, &reason, effects);
    }

    /// Ends the run. Whoever is still connected is told why.
    fn conclude(&mut self, verdict: Verdict, reason: &str, effects: &mut impl Effects) {
        if !self.outcome.is_open() {
            return;
        }
        self.outcome.close(verdict, effects);
        self.sessions.dismiss_all(reason, effects);
        for (_, member) in self.roster.members().filter(|(_, member)| member.protocol == HlaProtocol::Ieee) {
            tell(member.session_id, ToIeee::Evicted(reason.into()), effects);
        }
    }

    fn is_gathering(&self) -> bool {
        self.outcome.state() == RunState::Gathering && self.settings.federates > 0
    }

    fn name(&self, federate: FederateId) -> String {
        self.roster.names().get(federate.index()).map_or_else(|| federate.to_string(), |name| format!("{name:?}"))
    }

    fn missing(&self) -> String {
        let missing = names::list(&self.settings, &self.roster.missing());
        match self.settings.transients {
            0 => missing,
            transients => format!("{missing}, of which {transients} may be transient"),
        }
    }
}

fn tell(session_id: SessionId, mail: ToIeee, effects: &mut impl Effects) {
    effects.send(Mail::Session(session_id, ToSession::Ieee(mail)));
}

impl Machine for HlaMembership {
    type Input = ToFederation;

    fn handle(&mut self, input: ToFederation, effects: &mut impl Effects) {
        match input {
            ToFederation::Opened { session_id, peer, .. } => {
                let absent = usize::from(self.settings.federates).saturating_sub(self.roster.present());
                self.sessions.open(session_id, peer, absent, &self.settings.limits, effects);
                if !self.outcome.is_open() {
                    effects.send(Mail::Session(session_id, ToSession::Close));
                }
            }
            ToFederation::Session(session_id, event) => self.handle_session_event(session_id, event, effects),
            ToFederation::Hla(mail) => self.handle_hla(mail, effects),
            _ if !self.outcome.is_open() => {}
            ToFederation::Left { federate, report } => self.judge_departure(federate, report, effects),
            ToFederation::Expel { federate, reason } => self.expel(federate, reason, effects),
            ToFederation::ProcessFailed { federate, reason } if self.roster.missing().contains(&federate) => {
                self.give_up_start(&format!("giving up, since {} has ended: {reason}", self.name(federate)), effects);
            }
            ToFederation::ProcessFailed { federate, reason } => self.expel(federate, reason, effects),
            ToFederation::AbandonStart => {
                self.give_up_start("giving up, since a federate's process has ended", effects)
            }
            ToFederation::Abort(failure) => self.abort(failure, effects),
            ToFederation::Interrupt => {
                warn!("interrupted; telling the federates");
                self.conclude(Verdict::Interrupted, "the RTI was interrupted", effects);
            }
            // The rest comes only from the Graph and the scheduler of a tag federation.
            _ => {}
        }
    }

    fn settle(&mut self, effects: &mut impl Effects) {
        self.sessions.expire(&self.settings.limits, effects);
        if self.is_gathering() {
            self.remind(effects.now().uptime, effects);
        }
        if self.sessions.is_empty() {
            self.outcome.finish(effects);
        }
    }

    fn deadline(&self) -> Option<Duration> {
        let gathering = [Some(self.next_reminder), self.settings.start_timeout].into_iter().flatten();
        gathering.filter(|_| self.is_gathering()).chain(self.sessions.deadline()).min()
    }

    fn describe(&self, snapshot: &mut Snapshot) {
        snapshot.stage = match self.outcome.state() {
            RunState::Closing(_) | RunState::Over => Stage::Closing,
            // Those who are present can already declare and send.
            _ if self.is_gathering() && self.roster.present() == 0 => Stage::Gathering,
            _ => Stage::Running,
        };
        snapshot.start_ns = Some(0);
        snapshot.roll = self.roster.names().to_vec();
        snapshot.federates.resize(snapshot.federates.len().max(snapshot.roll.len()), FederateStatus::default());
        for (status, state) in snapshot.federates.iter_mut().zip(self.roster.states(!self.is_gathering())) {
            status.state = state;
            status.may_follow_clock = false;
        }
    }
}
