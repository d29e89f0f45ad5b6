//! Connections say anything, in pieces of any size, to sessions with the whole RTI behind them.
//! Nothing may panic, and an interrupt must still end the run.
#![no_main]

#[path = "session/native.rs"]
mod native;

use std::collections::{BTreeMap, VecDeque};
use std::io::ErrorKind;
use std::sync::Arc;
use std::time::Duration;

use libfuzzer_sys::arbitrary::{self, Arbitrary};
use tagline_actors::connection::Session;
use tagline_actors::dnet::Dnet;
use tagline_actors::federation::{Directory, Federation, ToFederation};
use tagline_actors::graph::Graph;
use tagline_actors::ndt::Ndt;
use tagline_actors::scheduler::{Incremental, Scheduler};
use tagline_actors::{Link, Machine, Mail, Now, Post};
use tagline_config::{FailurePolicy, Limits, Settings, Suppression};
use tagline_protocol::lf::{Absent, ClockSync, DEFAULT_FEDERATION_ID, FromFederate, MessageHeader, Neighbours};
use tagline_protocol::{Delay, FederateId, SignalCounts, Tag};

const FEDERATES: usize = 3;
const EPOCH_NS: i64 = 1_800_000_000_000_000_001;

#[derive(Arbitrary, Debug)]
struct Input<'a> {
    auth: bool,
    last_is_transient: bool,
    stop_on_failure: bool,
    ndt: bool,
    native: [bool; FEDERATES],
    /// By sender and receiver.
    after_ns: [[Option<Time>; FEDERATES]; FEDERATES],
    /// Whether everyone joins before the first step.
    started: bool,
    steps: Vec<(u8, Step<'a>)>,
}

#[derive(Arbitrary, Clone, Copy, Debug)]
enum Time {
    Near(i8),
    Any(i64),
}

/// What one federate does. Well-formed frames take the fuzzer past the handshake.
#[derive(Arbitrary, Debug)]
enum Step<'a> {
    Connect,
    Join(Time),
    Net(Time, u8),
    Ltc(Time, u8),
    Message(u8, Time, &'a [u8]),
    Absent(u8, Time),
    StopRequest(Time),
    StopReply(Time),
    Bytes(&'a [u8]),
    Read,
    Close,
    WaitMs(u16),
}

#[derive(Default)]
struct Office {
    mail: VecDeque<Mail>,
    uptime: Duration,
}

impl Post for Office {
    fn send(&mut self, mail: Mail) {
        self.mail.push_back(mail);
    }

    fn now(&self) -> Now {
        Now { wall_ns: EPOCH_NS + self.uptime.as_nanos() as i64, uptime: self.uptime }
    }

    fn count(&mut self, _: SignalCounts) {}
}

struct Rti {
    settings: Arc<Settings>,
    post: Office,
    sessions: BTreeMap<Link, Session>,
    opened: u64,
    federation: Federation,
    scheduler: Scheduler<Incremental>,
    dnet: Dnet,
    ndt: Ndt,
    ended: bool,
}

impl Rti {
    fn connect(&mut self) -> Link {
        self.opened += 1;
        let (link, local) = (Link(self.opened), [127, 0, 0, 1].into());
        self.sessions.insert(link, Session::new(self.settings.clone(), link, [0; 16]));
        self.post.send(Mail::Federation(ToFederation::Opened { link, peer: (local, 1).into(), local }));
        link
    }

    fn settle(&mut self) {
        let post = &mut self.post;
        loop {
            self.sessions.retain(|_, session| {
                session.settle(post);
                let finished = session.is_finished();
                if finished {
                    session.close(post);
                }
                !finished
            });
            self.federation.settle(post);
            self.scheduler.settle(post);
            self.dnet.settle(post);
            self.ndt.settle(post);
            match post.mail.pop_front() {
                None => return,
                Some(Mail::Connection(link, input)) => _ = self.sessions.get_mut(&link).map(|s| s.handle(input, post)),
                Some(Mail::Federation(input)) => self.federation.handle(input, post),
                Some(Mail::Graph(input)) => Graph.handle(input, post),
                Some(Mail::Scheduler(input)) => self.scheduler.handle(input, post),
                Some(Mail::Dnet(input)) => self.dnet.handle(input, post),
                Some(Mail::Ndt(input)) => self.ndt.handle(input, post),
                Some(Mail::Closing | Mail::Clock(_) | Mail::Monitor(_)) => {}
                Some(Mail::End(_)) => self.ended = true,
            }
        }
    }
}

impl Time {
    fn after(self, base_ns: i64) -> i64 {
        match self {
            Self::Near(milliseconds) => base_ns + i64::from(milliseconds / 8) * 1_000_000,
            Self::Any(time_ns) => time_ns,
        }
    }
}

impl Input<'_> {
    fn neighbours(&self, federate: FederateId) -> Neighbours {
        let after = |from: FederateId, to: FederateId| self.after_ns[from.index()][to.index()];
        let input = |from| Some((from, Delay::from_after_ns(after(from, federate)?.after(0))));
        let ids = FederateId::all(FEDERATES);
        Neighbours {
            upstream: ids.clone().filter_map(input).collect(),
            downstream: ids.filter(|&to| after(federate, to).is_some()).collect(),
        }
    }

    fn bytes(&self, federate: FederateId, step: &Step<'_>) -> Vec<u8> {
        if self.native[federate.index()] {
            return self.native_bytes(federate, step);
        }
        // The largest microstep is the interesting one.
        let tag = |time: Time, microstep: u8| Tag::new(time.after(EPOCH_NS), (i32::from(microstep % 4) - 1) as u32);
        let id = |byte: u8| FederateId((byte % 4).into());
        let (mut bytes, mut tail) = (Vec::new(), &[][..]);
        let mut say = |frame: FromFederate<'_>| frame.encode(&mut bytes);
        match *step {
            Step::Join(time) => {
                let transient = self.last_is_transient && federate.index() == FEDERATES - 1;
                say(FromFederate::Hello { federate, federation: DEFAULT_FEDERATION_ID.as_bytes(), transient });
                say(FromFederate::Neighbours(self.neighbours(federate)));
                say(FromFederate::ClockSync(ClockSync::Off));
                say(FromFederate::ProposeTime(time.after(EPOCH_NS)));
            }
            Step::Net(time, microstep) => say(FromFederate::Net(tag(time, microstep))),
            Step::Ltc(time, microstep) => say(FromFederate::Ltc(tag(time, microstep))),
            Step::Message(to, time, payload) => {
                let (destination, length) = (id(to), payload.len() as u32);
                say(FromFederate::Message(MessageHeader { port: 0, destination, length, tag: tag(time, to / 4) }));
                tail = payload;
            }
            Step::Absent(to, time) => {
                say(FromFederate::Absent(Absent { port: 0, destination: id(to), tag: tag(time, to / 4) }))
            }
            Step::StopRequest(time) => say(FromFederate::StopRequest(tag(time, 1))),
            Step::StopReply(time) => say(FromFederate::StopReply(tag(time, 1))),
            Step::Bytes(raw) => tail = raw,
            Step::Connect | Step::Read | Step::Close | Step::WaitMs(_) => {}
        }
        [&bytes, tail].concat()
    }
}

libfuzzer_sys::fuzz_target!(|input: Input<'_>| {
    let settings = Arc::new(Settings {
        federates: FEDERATES as u16,
        transients: input.last_is_transient.into(),
        names: (0..FEDERATES).map(|id| id.to_string()).collect(),
        connections: input.native_connections(),
        suppression: if input.ndt { Suppression::Ndt } else { Suppression::Dnet },
        auth: input.auth,
        on_failure: if input.stop_on_failure { FailurePolicy::Stop } else { FailurePolicy::Continue },
        trace: Some("unwritten.lft".into()),
        start_delay: Duration::ZERO,
        limits: Limits { backlog: 4 << 10, pending_handshakes: 1, ..Limits::default() },
        ..Settings::default()
    });
    let mut rti = Rti {
        post: Office::default(),
        sessions: BTreeMap::new(),
        opened: 0,
        federation: Federation::new(settings.clone(), Directory::new(&settings).unwrap()),
        scheduler: Scheduler::new(settings.clone()),
        dnet: Dnet::default(),
        ndt: Ndt::default(),
        ended: false,
        settings,
    };
    // Two connections for each id, so that one can replace the other.
    let mut links = [None; 2 * FEDERATES];
    let joins =
        Vec::from_iter((0..FEDERATES as u8).filter(|_| input.started).map(|id| (id, Step::Join(Time::Near(0)))));
    for (choice, step) in joins.iter().chain(&input.steps) {
        let (place, piece_len) = (usize::from(*choice) % links.len(), usize::from(*choice / 8).pow(2) + 1);
        let link = match (step, links[place]) {
            (Step::Connect, _) | (_, None) => *links[place].insert(rti.connect()),
            (_, Some(link)) => link,
        };
        for piece in input.bytes(FederateId((place % FEDERATES) as u16), step).chunks(piece_len) {
            if let Some(session) = rti.sessions.get_mut(&link).filter(|session| session.wants_input()) {
                session.receive(piece, false, &mut rti.post);
            }
            rti.settle();
        }
        match (step, rti.sessions.get_mut(&link)) {
            (Step::Read, Some(session)) => session.wrote(session.output().len(), &mut rti.post),
            (Step::Close, Some(session)) if session.wants_input() => {
                session.end_input(ErrorKind::UnexpectedEof, &mut rti.post)
            }
            (&Step::WaitMs(milliseconds), _) => rti.post.uptime += Duration::from_millis(milliseconds.into()),
            _ => {}
        }
        rti.settle();
    }
    rti.post.send(Mail::Federation(ToFederation::Interrupt));
    rti.settle();
    rti.post.uptime += Duration::from_secs(5);
    rti.settle();
    assert!(rti.ended);
});
