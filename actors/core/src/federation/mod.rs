//! The Federation actor: membership, the start time, addresses, the stop vote and the verdict.

mod departure;
mod guest;
mod joining;
mod natives;
mod start;
mod status;
mod stop;
mod transients;

use crate::messages::{
    CloseReason, Conclusion, Control, Ending, Failure, Mail, Purpose, SessionEvent, TagInput, ToFederation, ToGraph,
    ToSession, Undelivered, Verdict,
};
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use guest::{Guest, Seat, State};
pub use natives::Directory;
use stop::Vote;
use tagline_config::{LfVersion, Settings};
use tagline_protocol::{FederateId, Tag};
use tracing::{error, warn};
use transients::Admission;

use crate::status::Snapshot;
use crate::topology::{Mismatch, Topology};
use crate::{Effects, Machine, SessionId, names};

/// How long a connection whose part is over may take to close its own end.
const LINGER: Duration = Duration::from_millis(500);

/// A new topology costs the scheduler time for every federate, and at the end of a run they all
/// leave. So rebuilds are this far apart for each `REBUILD_SCALE` federates. A stale one is safe.
const REBUILD_SPACING: Duration = Duration::from_millis(10);
const REBUILD_SCALE: u16 = 256;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Stage {
    Gathering,
    /// Everyone has proposed, and the Graph is checking what they declared.
    Checking,
    Running,
    /// Waiting for the sockets to close.
    Closing(Verdict),
    Over,
}

#[derive(Clone, Debug)]
pub struct Federation {
    settings: Arc<Settings>,
    directory: Directory,
    stage: Stage,
    /// Boxed, since keys that only rise leave the map's nodes half empty.
    guests: BTreeMap<SessionId, Box<Guest>>,
    /// Guests that hold no seat, oldest first.
    strangers: BTreeSet<SessionId>,
    deadlines: BTreeSet<(Duration, SessionId)>,
    seats: Vec<Seat>,
    /// Persistent federates that have proposed; after the start, those that have not left.
    persistent: usize,
    known_transients: usize,
    next_reminder: Duration,
    speaks_lf09: bool,
    /// Whether any federate iterates within instants.
    iterates: bool,
    start_ns: i64,
    /// Transients in line to start. They start one at a time, so that each sees the last one's edges.
    admissions: VecDeque<Admission>,
    /// Whether a departure has outdated the topology, and whether a new one is on its way.
    outdated: bool,
    rebuilding: bool,
    next_rebuild: Duration,
    vote: Vote,
    failure: Option<Failure>,
    undelivered: Undelivered,
}

impl Federation {
    /// Deadlines count from an uptime of zero.
    pub fn new(settings: Arc<Settings>, directory: Directory) -> Self {
        Self {
            directory,
            stage: Stage::Gathering,
            guests: BTreeMap::new(),
            strangers: BTreeSet::new(),
            deadlines: BTreeSet::new(),
            seats: vec![Seat::default(); settings.federates.into()],
            persistent: 0,
            known_transients: 0,
            next_reminder: start::REMINDER_PERIOD,
            iterates: false,
            speaks_lf09: settings.lf_version == Some(LfVersion::V0_9),
            start_ns: 0,
            admissions: VecDeque::new(),
            outdated: false,
            rebuilding: false,
            next_rebuild: Duration::ZERO,
            vote: Vote::None,
            failure: None,
            undelivered: Undelivered::default(),
            settings,
        }
    }

    fn hear(&mut self, session_id: SessionId, news: SessionEvent, effects: &mut impl Effects) {
        if let SessionEvent::Closed = news {
            self.set_deadline(session_id, None);
            self.strangers.remove(&session_id);
            self.guests.remove(&session_id);
        }
        let Some(guest) = self.guests.get_mut(&session_id).filter(|guest| !guest.dismissed) else { return };
        match (news, guest.federate) {
            (SessionEvent::Claim { federate, transient }, _) => {
                self.claim(session_id, federate, transient, ToSession::Admit(federate, Arc::default()), effects)
            }
            (SessionEvent::ClaimName(name), _) => self.claim_name(session_id, &name, effects),
            (SessionEvent::Ended { ending, got_dnet }, _) => self.depart(session_id, ending, got_dnet, effects),
            (SessionEvent::Iterates, _) => self.iterates = true,
            (SessionEvent::SpeaksLf09, _) => self.speaks_lf09 = true,
            (SessionEvent::Advertise(port), _) => guest.port = port,
            (SessionEvent::Query(target), _) => self.answer_query(session_id, target, effects),
            (SessionEvent::Declared(declaration), Some(id)) => self.declare(session_id, id, declaration, effects),
            (SessionEvent::SendsToTransient(target), Some(id)) => self.register_sender(session_id, id, target, effects),
            (SessionEvent::Propose { proposal, typescript }, Some(id)) => {
                (guest.proposal, guest.typescript) = (Some(proposal), typescript);
                guest.clock_offset_ns = proposal.time_ns().saturating_sub(effects.now().wall_ns);
                self.propose(session_id, id, effects);
            }
            (SessionEvent::ProposeNative(dependencies), Some(id)) => {
                (guest.proposal, guest.native) = (Some(Tag::at(effects.now().wall_ns)), Some(dependencies));
                self.propose(session_id, id, effects);
            }
            (SessionEvent::StopRequest(tag), Some(id)) => self.request_stop(Some(id), tag, effects),
            (SessionEvent::StopReply(tag), Some(id)) => self.cast_vote(id, Some(tag), effects),
            (SessionEvent::Closed, _) | (_, None) => {}
        }
    }

    fn adopt(&mut self, purpose: Purpose, topology: Result<Arc<Topology>, Mismatch>, effects: &mut impl Effects) {
        match (self.stage, purpose) {
            (Stage::Checking, Purpose::Start) => self.start(topology, effects),
            (Stage::Running, Purpose::Departure) => {
                self.rebuilding = false;
                let topology = topology.expect("a departure removes declarations, and cannot make them disagree");
                effects.send(Mail::TagScheduler(TagInput::TopologyChanged { topology, admitted: None }));
            }
            (Stage::Running, Purpose::Vet(session_id)) => self.reserve_transient(session_id, topology, effects),
            (Stage::Running, Purpose::Admit(session_id)) => self.start_transient(session_id, topology, effects),
            _ => {}
        }
    }

    /// Asks for the topology of those who run or are about to, and of the `newcomer`.
    fn build(&self, purpose: Purpose, newcomer: Option<FederateId>, effects: &mut impl Effects) {
        let starting = self.admissions.front().filter(|admission| admission.first.is_some()).map(|a| a.federate);
        let declarations = self.ids().zip(&self.seats).map(|(id, seat)| {
            let counted = match seat.state {
                State::Running(_) | State::Leaving { .. } => true,
                State::Proposed(_) => purpose == Purpose::Start || [newcomer, starting].contains(&Some(id)),
                _ => false,
            };
            seat.neighbours.clone().filter(|_| counted)
        });
        effects.send(Mail::Graph(ToGraph { purpose, declarations: declarations.collect() }));
    }

    fn rebuild_due(&self) -> Option<Duration> {
        (self.stage == Stage::Running && self.outdated && !self.rebuilding).then_some(self.next_rebuild)
    }

    fn ids(&self) -> impl Iterator<Item = FederateId> + Clone + use<> {
        FederateId::all(self.seats.len())
    }

    fn name(&self, federate: FederateId) -> String {
        names::name(&self.settings, federate)
    }

    /// Does nothing unless the federate is running.
    fn signal(&self, federate: FederateId, frame: Control, effects: &mut impl Effects) {
        if let State::Running(session_id) = self.seats[federate.index()].state {
            effects.send(Mail::Session(session_id, ToSession::Control(frame)));
        }
    }

    fn set_deadline(&mut self, session_id: SessionId, deadline: Option<Duration>) {
        let Some(guest) = self.guests.get_mut(&session_id) else { return };
        if let Some(old) = std::mem::replace(&mut guest.deadline, deadline) {
            self.deadlines.remove(&(old, session_id));
        }
        self.deadlines.extend(deadline.map(|deadline| (deadline, session_id)));
    }

    /// Stops listening to a guest, and gives it a moment to close.
    fn dismiss(&mut self, session_id: SessionId, last_word: Option<(CloseReason, &str)>, effects: &mut impl Effects) {
        let Some(guest) = self.guests.get_mut(&session_id).filter(|guest| !guest.dismissed) else { return };
        guest.dismissed = true;
        self.set_deadline(session_id, Some(effects.now().uptime + LINGER));
        if let Some((frame, reason)) = last_word {
            effects.send(Mail::Session(session_id, ToSession::CloseWith(frame, reason.into())));
        }
    }

    fn give_up(&mut self, reason: &str, effects: &mut impl Effects) {
        error!("{reason}");
        self.failure.get_or_insert_with(|| Failure::CouldNotStart(reason.into()));
        self.conclude(Verdict::Failed, reason, effects);
    }

    /// Ends the run. Whoever is still connected is told that the RTI has given up.
    fn conclude(&mut self, verdict: Verdict, reason: &str, effects: &mut impl Effects) {
        if matches!(self.stage, Stage::Closing(_) | Stage::Over) {
            return;
        }
        self.stage = Stage::Closing(verdict);
        effects.send(Mail::Closing);
        for session_id in self.guests.keys().copied().collect::<Vec<_>>() {
            self.dismiss(session_id, Some((CloseReason::Failed, reason)), effects);
        }
    }

    fn enforce_deadlines(&mut self, uptime: Duration, effects: &mut impl Effects) {
        while let Some(&(_, session_id)) = self.deadlines.first().filter(|&&(due, _)| due <= uptime) {
            if !self.guests[&session_id].dismissed {
                let limit = self.settings.limits.handshake_timeout;
                self.depart(
                    session_id,
                    Ending::Error(format!("it did not finish its handshake in {limit:?}")),
                    false,
                    effects,
                );
            }
            self.set_deadline(session_id, None);
            effects.send(Mail::Session(session_id, ToSession::Close));
        }
    }
}

impl Machine for Federation {
    type Input = ToFederation;

    fn handle(&mut self, input: ToFederation, effects: &mut impl Effects) {
        match input {
            ToFederation::Opened { session_id, peer, local } => self.open(session_id, Guest::new(peer, local), effects),
            ToFederation::Session(session_id, news) => self.hear(session_id, news, effects),
            ToFederation::Built { purpose, topology } => self.adopt(purpose, topology, effects),
            ToFederation::Abort(failure) => {
                let reason = failure.to_string();
                self.failure.get_or_insert(failure);
                self.give_up(&reason, effects);
            }
            ToFederation::StopFixed(tag) => tracing::info!("stopping at {}", tag.since(self.start_ns)),
            ToFederation::Unhandled { .. } | ToFederation::ProcessFailed { .. } => {}
            ToFederation::AbandonStart => self.abandon_start(effects),
            ToFederation::Interrupt => {
                warn!("interrupted; telling the federates");
                self.conclude(Verdict::Interrupted, "the RTI was interrupted", effects);
            }
            ToFederation::Hla(_) => {}
            _ if self.stage != Stage::Running => {}
            ToFederation::Reserved { federate, first } => self.confirm_transient(federate, first, effects),
            ToFederation::Left { federate, report } => self.account_for(federate, report, effects),
            ToFederation::Expel { federate, reason } => self.expel(federate, reason, effects),
        }
    }

    fn settle(&mut self, effects: &mut impl Effects) {
        let uptime = effects.now().uptime;
        self.enforce_deadlines(uptime, effects);
        match self.stage {
            Stage::Gathering => self.gather(uptime, effects),
            Stage::Running if self.rebuild_due().is_some_and(|due| due <= uptime) => {
                (self.outdated, self.rebuilding) = (false, true);
                self.next_rebuild = uptime + REBUILD_SPACING * u32::from(self.settings.federates / REBUILD_SCALE);
                self.build(Purpose::Departure, None, effects);
            }
            _ => {}
        }
        if let Stage::Closing(verdict) = self.stage
            && self.guests.is_empty()
        {
            self.stage = Stage::Over;
            effects.send(Mail::End(Conclusion {
                verdict,
                failure: self.failure.take(),
                undelivered: self.undelivered,
            }));
        }
    }

    fn deadline(&self) -> Option<Duration> {
        let gathering = [Some(self.next_reminder), self.settings.start_timeout].into_iter().flatten();
        let guests = self.deadlines.first().map(|&(due, _)| due);
        gathering.filter(|_| self.stage == Stage::Gathering).chain(guests).chain(self.rebuild_due()).min()
    }

    fn describe(&self, snapshot: &mut Snapshot) {
        self.describe_seats(snapshot);
    }
}
