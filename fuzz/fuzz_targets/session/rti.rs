//! The whole RTI with no sockets, for the targets that play sessions.

use std::collections::{BTreeMap, VecDeque};
use std::io::ErrorKind;
use std::sync::Arc;
use std::time::Duration;

use libfuzzer_sys::arbitrary::{self, Arbitrary};
use tagline_config::{Limits, Settings};
use tagline_core::dnet::Dnet;
use tagline_core::federation::Directory;
use tagline_core::graph::Graph;
use tagline_core::membership::Membership;
use tagline_core::messages::{HlaInput, Mail, TagInput, ToFederation};
use tagline_core::ndt::Ndt;
use tagline_core::{Effects, Machine, Now, SessionId};
use tagline_protocol::lf::DEFAULT_FEDERATION_ID;
use tagline_protocol::native::{self, DEFAULT_FEDERATION_NAME, FromClient, Join, Role, auth};
use tagline_protocol::{FederateId, SignalCounts};
use tagline_session::Session;

pub const FEDERATES: usize = 3;
pub const EPOCH_NS: i64 = 1_800_000_000_000_000_001;
/// Every session has this one, so that a proof can be made without reading the challenge.
const NONCE: auth::Nonce = [0; 16];

/// What one federate does. Well-formed frames take the fuzzer past the handshake.
#[derive(Arbitrary, Debug)]
pub enum Step<'a, F> {
    Connect,
    Say(F),
    Bytes(&'a [u8]),
    Read,
    Close,
    WaitMs(u16),
}

/// A native federate's whole handshake. Its id is its name.
pub fn native_join(federate: FederateId, role: Role) -> Vec<u8> {
    let (name, mut bytes) = (federate.to_string(), vec![native::MAGIC]);
    native::encode(&FromClient::Hello { version: native::VERSION, federation: DEFAULT_FEDERATION_NAME }, &mut bytes);
    let proof = auth::client_proof(DEFAULT_FEDERATION_ID.as_bytes(), NONCE, NONCE, &name);
    native::encode(
        &FromClient::Join(Box::new(Join { name, nonce: NONCE, proof, role, extras: Default::default() })),
        &mut bytes,
    );
    bytes
}

#[derive(Default)]
struct Office {
    mail: VecDeque<Mail>,
    uptime: Duration,
}

impl Effects for Office {
    fn send(&mut self, mail: Mail) {
        self.mail.push_back(mail);
    }

    fn now(&self) -> Now {
        Now { wall_ns: EPOCH_NS + self.uptime.as_nanos() as i64, uptime: self.uptime }
    }

    fn count(&mut self, _: SignalCounts) {}
}

/// The input of either kind of scheduler.
pub trait SchedulerMail {
    fn from_mail(mail: Mail) -> Self;
}

impl SchedulerMail for TagInput {
    fn from_mail(mail: Mail) -> Self {
        let Mail::TagScheduler(input) = mail else { panic!("a tag federation got HLA mail") };
        input
    }
}

impl SchedulerMail for HlaInput {
    fn from_mail(mail: Mail) -> Self {
        let Mail::HlaScheduler(input) = mail else { panic!("an HLA federation got tag mail") };
        input
    }
}

pub struct Rti<S> {
    settings: Arc<Settings>,
    effects: Office,
    sessions: BTreeMap<SessionId, Session>,
    /// Two for each id, so that one can replace the other.
    links: [Option<SessionId>; 2 * FEDERATES],
    opened: u64,
    federation: Membership,
    scheduler: S,
    dnet: Dnet,
    ndt: Ndt,
    ended: bool,
}

impl<S: Machine<Input: SchedulerMail>> Rti<S> {
    /// Its limits are low, so that short inputs meet them.
    pub fn new(settings: Settings, scheduler: impl FnOnce(Arc<Settings>) -> S) -> Self {
        let settings = Arc::new(Settings {
            federates: FEDERATES as u16,
            names: (0..FEDERATES).map(|id| id.to_string()).collect(),
            trace: Some("unwritten.lft".into()),
            start_delay: Duration::ZERO,
            limits: Limits { backlog: 4 << 10, pending_handshakes: 1, ..Limits::default() },
            ..settings
        });
        Self {
            effects: Office::default(),
            sessions: BTreeMap::new(),
            links: [None; 2 * FEDERATES],
            opened: 0,
            federation: Membership::new(settings.clone(), Directory::new(&settings).unwrap()),
            scheduler: scheduler(settings.clone()),
            dnet: Dnet::default(),
            ndt: Ndt::default(),
            ended: false,
            settings,
        }
    }

    /// `choice` picks the connection, and the size of the pieces in which its bytes arrive.
    pub fn take<F>(&mut self, choice: u8, step: &Step<'_, F>, encode: impl FnOnce(FederateId, &F) -> Vec<u8>) {
        let (place, piece_len) = (usize::from(choice) % self.links.len(), usize::from(choice / 8).pow(2) + 1);
        let link = self.links[place].filter(|_| !matches!(step, Step::Connect)).unwrap_or_else(|| self.connect());
        self.links[place] = Some(link);
        match (step, self.sessions.get_mut(&link)) {
            (Step::Say(frame), _) => self.feed(link, &encode(FederateId((place % FEDERATES) as u16), frame), piece_len),
            (Step::Bytes(raw), _) => self.feed(link, raw, piece_len),
            (Step::Read, Some(session)) => session.wrote(session.output().len(), &mut self.effects),
            (Step::Close, Some(session)) if session.wants_input() => {
                session.end_input(ErrorKind::UnexpectedEof, &mut self.effects)
            }
            (&Step::WaitMs(milliseconds), _) => self.effects.uptime += Duration::from_millis(milliseconds.into()),
            _ => {}
        }
        self.settle();
    }

    pub fn assert_interruptible(mut self) {
        self.effects.send(Mail::Federation(ToFederation::Interrupt));
        self.settle();
        self.effects.uptime += Duration::from_secs(5);
        self.settle();
        assert!(self.ended);
    }

    fn feed(&mut self, link: SessionId, bytes: &[u8], piece_len: usize) {
        for piece in bytes.chunks(piece_len) {
            if let Some(session) = self.sessions.get_mut(&link).filter(|session| session.wants_input()) {
                session.receive(piece, false, &mut self.effects);
            }
            self.settle();
        }
    }

    fn connect(&mut self) -> SessionId {
        self.opened += 1;
        let (link, local) = (SessionId(self.opened), [127, 0, 0, 1].into());
        self.sessions.insert(link, Session::new(self.settings.clone(), link, NONCE));
        self.effects.send(Mail::Federation(ToFederation::Opened { session_id: link, peer: (local, 1).into(), local }));
        link
    }

    fn settle(&mut self) {
        let effects = &mut self.effects;
        loop {
            self.sessions.retain(|_, session| {
                session.settle(effects);
                let finished = session.is_finished();
                if finished {
                    session.close(effects);
                }
                !finished
            });
            self.federation.settle(effects);
            self.scheduler.settle(effects);
            self.dnet.settle(effects);
            self.ndt.settle(effects);
            match effects.mail.pop_front() {
                None => return,
                Some(Mail::Session(link, input)) => _ = self.sessions.get_mut(&link).map(|s| s.handle(input, effects)),
                Some(Mail::Federation(input)) => self.federation.handle(input, effects),
                Some(Mail::Graph(input)) => Graph.handle(input, effects),
                Some(mail @ (Mail::TagScheduler(_) | Mail::HlaScheduler(_))) => {
                    self.scheduler.handle(SchedulerMail::from_mail(mail), effects)
                }
                Some(Mail::Dnet(input)) => self.dnet.handle(input, effects),
                Some(Mail::Ndt(input)) => self.ndt.handle(input, effects),
                Some(Mail::Closing | Mail::Clock(_) | Mail::Monitor(_)) => {}
                Some(Mail::End(_)) => self.ended = true,
            }
        }
    }
}
