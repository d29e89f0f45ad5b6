//! The Federation actor: membership, the start time, addresses, the stop vote and the verdict.

mod departure;
mod guest;
mod joining;
mod messages;
mod natives;
mod roll;
mod start;
mod status;
mod stop;
mod transients;

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use guest::{Guest, Seat, State};
pub use messages::{Declaration, Ending, FromGuest, Purpose, Remains, ToFederation, Verdict};
pub use natives::Directory;
use roll::Roll;
use stop::Vote;
use tagline_config::{LfVersion, Settings};
use tagline_protocol::lf::ToFederate;
use tagline_protocol::{FederateId, Tag};
use tracing::{error, warn};
use transients::Admission;

use crate::connection::ToConnection;
use crate::graph::{Mismatch, ToGraph, Topology};
use crate::scheduler::ToScheduler;
use crate::status::Snapshot;
use crate::{Link, Machine, Mail, Post, names};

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
    roll: Roll,
    stage: Stage,
    /// Boxed, since keys that only rise leave the map's nodes half empty.
    guests: BTreeMap<Link, Box<Guest>>,
    /// Guests that hold no seat, oldest first.
    strangers: BTreeSet<Link>,
    deadlines: BTreeSet<(Duration, Link)>,
    seats: Vec<Seat>,
    /// Persistent federates that have proposed; after the start, those that have not left.
    persistent: usize,
    known_transients: usize,
    next_reminder: Duration,
    speaks_lf09: bool,
    start_ns: i64,
    /// Transients in line to start. They start one at a time, so that each sees the last one's edges.
    admissions: VecDeque<Admission>,
    /// Whether a departure has outdated the topology, and whether a new one is on its way.
    outdated: bool,
    rebuilding: bool,
    next_rebuild: Duration,
    vote: Vote,
    lost_anyone: bool,
}

impl Federation {
    /// Deadlines count from an uptime of zero.
    pub fn new(settings: Arc<Settings>, directory: Directory) -> Self {
        Self {
            directory,
            roll: Roll::new(&settings),
            stage: Stage::Gathering,
            guests: BTreeMap::new(),
            strangers: BTreeSet::new(),
            deadlines: BTreeSet::new(),
            seats: vec![Seat::default(); settings.federates.into()],
            persistent: 0,
            known_transients: 0,
            next_reminder: start::REMINDER_PERIOD,
            speaks_lf09: settings.lf_version == Some(LfVersion::V0_9),
            start_ns: 0,
            admissions: VecDeque::new(),
            outdated: false,
            rebuilding: false,
            next_rebuild: Duration::ZERO,
            vote: Vote::None,
            lost_anyone: false,
            settings,
        }
    }

    fn hear(&mut self, link: Link, news: FromGuest, post: &mut impl Post) {
        if let FromGuest::Closed = news {
            self.set_deadline(link, None);
            self.strangers.remove(&link);
            self.guests.remove(&link);
        }
        let hla = self.is_hla();
        let Some(guest) = self.guests.get_mut(&link).filter(|guest| !guest.dismissed) else { return };
        match (news, guest.federate) {
            (FromGuest::Claim { federate, transient }, _) => {
                self.claim(link, federate, transient, ToConnection::Admit, post)
            }
            (FromGuest::ClaimName(name), _) if hla => self.enrol(link, &name, post),
            (FromGuest::ClaimName(name), _) => self.claim_name(link, &name, post),
            (FromGuest::Ended { ending, got_dnet }, _) => self.depart(link, ending, got_dnet, post),
            (FromGuest::SpeaksLf09, _) => self.speaks_lf09 = true,
            (FromGuest::Advertise(port), _) => guest.port = port,
            (FromGuest::Query(target), _) => self.answer_query(link, target, post),
            (FromGuest::Declared(declaration), Some(id)) => self.declare(link, id, declaration, post),
            (FromGuest::SendsToTransient(target), Some(id)) => self.register_sender(link, id, target, post),
            (FromGuest::Propose { proposal, typescript }, Some(id)) => {
                (guest.proposal, guest.typescript) = (Some(proposal), typescript);
                self.propose(link, id, post);
            }
            (FromGuest::ProposeNative(dependencies), Some(id)) => {
                (guest.proposal, guest.native) = (Some(Tag::at(post.now().wall_ns)), Some(dependencies));
                self.propose(link, id, post);
            }
            (FromGuest::StopRequest(tag), Some(id)) => self.request_stop(Some(id), tag, post),
            (FromGuest::StopReply(tag), Some(id)) => self.cast_vote(id, Some(tag), post),
            (FromGuest::Closed, _) | (_, None) => {}
        }
    }

    fn adopt(&mut self, purpose: Purpose, topology: Result<Arc<Topology>, Mismatch>, post: &mut impl Post) {
        match (self.stage, purpose) {
            (Stage::Checking, Purpose::Start) => self.start(topology, post),
            (Stage::Running, Purpose::Departure) => {
                self.rebuilding = false;
                let topology = topology.expect("a departure removes declarations, and cannot make them disagree");
                post.send(Mail::Scheduler(ToScheduler::Rewire { topology, admitted: None }));
            }
            (Stage::Running, Purpose::Vet(link)) => self.reserve_transient(link, topology, post),
            (Stage::Running, Purpose::Admit(link)) => self.start_transient(link, topology, post),
            _ => {}
        }
    }

    /// Asks for the topology of those who run or are about to, and of the `newcomer`.
    fn build(&self, purpose: Purpose, newcomer: Option<FederateId>, post: &mut impl Post) {
        let starting = self.admissions.front().filter(|admission| admission.first.is_some()).map(|a| a.federate);
        let declarations = self.ids().zip(&self.seats).map(|(id, seat)| {
            let counted = match seat.state {
                State::Running(_) | State::Leaving { .. } => true,
                State::Proposed(_) => purpose == Purpose::Start || [newcomer, starting].contains(&Some(id)),
                _ => false,
            };
            seat.neighbours.clone().filter(|_| counted)
        });
        post.send(Mail::Graph(ToGraph { purpose, declarations: declarations.collect() }));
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
    fn signal(&self, federate: FederateId, frame: ToFederate, post: &mut impl Post) {
        if let State::Running(link) = self.seats[federate.index()].state {
            post.send(Mail::Connection(link, ToConnection::Signal(frame)));
        }
    }

    fn set_deadline(&mut self, link: Link, deadline: Option<Duration>) {
        let Some(guest) = self.guests.get_mut(&link) else { return };
        if let Some(old) = std::mem::replace(&mut guest.deadline, deadline) {
            self.deadlines.remove(&(old, link));
        }
        self.deadlines.extend(deadline.map(|deadline| (deadline, link)));
    }

    /// Stops listening to a guest, and gives it a moment to close.
    fn dismiss(&mut self, link: Link, last_word: Option<(ToFederate, &str)>, post: &mut impl Post) {
        let Some(guest) = self.guests.get_mut(&link).filter(|guest| !guest.dismissed) else { return };
        guest.dismissed = true;
        self.set_deadline(link, Some(post.now().uptime + LINGER));
        if let Some((frame, reason)) = last_word {
            post.send(Mail::Connection(link, ToConnection::Dismiss(frame, reason.into())));
        }
    }

    fn give_up(&mut self, reason: &str, post: &mut impl Post) {
        error!("{reason}");
        self.conclude(Verdict::Failed, reason, post);
    }

    /// Ends the run. Whoever is still connected is told that the RTI has given up.
    fn conclude(&mut self, verdict: Verdict, reason: &str, post: &mut impl Post) {
        if matches!(self.stage, Stage::Closing(_) | Stage::Over) {
            return;
        }
        self.stage = Stage::Closing(verdict);
        post.send(Mail::Closing);
        for link in self.guests.keys().copied().collect::<Vec<_>>() {
            self.dismiss(link, Some((ToFederate::Failed, reason)), post);
        }
    }

    fn enforce_deadlines(&mut self, uptime: Duration, post: &mut impl Post) {
        while let Some(&(_, link)) = self.deadlines.first().filter(|&&(due, _)| due <= uptime) {
            if !self.guests[&link].dismissed {
                let limit = self.settings.limits.handshake_timeout;
                self.depart(link, Ending::Broke(format!("it did not finish its handshake in {limit:?}")), false, post);
            }
            self.set_deadline(link, None);
            post.send(Mail::Connection(link, ToConnection::Close));
        }
    }
}

impl Machine for Federation {
    type Input = ToFederation;

    fn handle(&mut self, input: ToFederation, post: &mut impl Post) {
        match input {
            ToFederation::Opened { link, peer, local } => self.open(link, Guest::new(peer, local), post),
            ToFederation::Guest(link, news) => self.hear(link, news, post),
            ToFederation::Built { purpose, topology } => self.adopt(purpose, topology, post),
            ToFederation::AbandonStart => self.abandon_start(post),
            ToFederation::Interrupt => {
                warn!("interrupted; telling the federates");
                self.conclude(Verdict::Interrupted, "the RTI was interrupted", post);
            }
            // HLA federates do not wait for each other to start.
            _ if self.stage != Stage::Running && !(self.stage == Stage::Gathering && self.is_hla()) => {}
            ToFederation::Left { federate, .. } if self.is_hla() => self.strike_off(federate, post),
            ToFederation::Reserved { federate, first } => self.confirm_transient(federate, first, post),
            ToFederation::Left { federate, remains } => self.account_for(federate, remains, post),
            ToFederation::Expel { federate, reason } => self.expel(federate, reason, post),
        }
    }

    fn settle(&mut self, post: &mut impl Post) {
        let uptime = post.now().uptime;
        self.enforce_deadlines(uptime, post);
        match self.stage {
            Stage::Gathering => self.gather(uptime, post),
            Stage::Running if self.rebuild_due().is_some_and(|due| due <= uptime) => {
                (self.outdated, self.rebuilding) = (false, true);
                self.next_rebuild = uptime + REBUILD_SPACING * u32::from(self.settings.federates / REBUILD_SCALE);
                self.build(Purpose::Departure, None, post);
            }
            _ => {}
        }
        if let Stage::Closing(verdict) = self.stage
            && self.guests.is_empty()
        {
            self.stage = Stage::Over;
            post.send(Mail::End(verdict));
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
