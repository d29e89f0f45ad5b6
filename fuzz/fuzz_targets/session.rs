//! Connections say anything, in pieces of any size, to sessions with the whole RTI behind them.
//! Nothing may panic, and an interrupt must still end the run.
#![no_main]

#[path = "session/native.rs"]
mod native;
#[path = "session/rti.rs"]
mod rti;

use libfuzzer_sys::arbitrary::{self, Arbitrary};
use rti::{EPOCH_NS, FEDERATES, Rti, Step};
use tagline_config::{FailurePolicy, Settings, Suppression};
use tagline_core::tags::{Incremental, TagScheduler};
use tagline_protocol::lf::auth::federate_mac;
use tagline_protocol::lf::{Absent, ClockSync, DEFAULT_FEDERATION_ID, FromFederate, MessageHeader, Neighbours};
use tagline_protocol::{Delay, FederateId, Tag};

#[derive(Arbitrary, Debug)]
struct Input<'a> {
    auth: bool,
    last_is_transient: bool,
    stop_on_failure: bool,
    ndt: bool,
    native: [bool; FEDERATES],
    /// Whether a native federate declares that its outputs depend on no input.
    independent: [bool; FEDERATES],
    /// By sender and receiver.
    after_ns: [[Option<Time>; FEDERATES]; FEDERATES],
    /// Whether everyone joins before the first step.
    started: bool,
    steps: Vec<(u8, Step<'a, Frame<'a>>)>,
}

#[derive(Arbitrary, Clone, Copy, Debug)]
enum Time {
    Near(i8),
    Any(i64),
}

#[derive(Arbitrary, Debug)]
enum Frame<'a> {
    Join(Time),
    Net(Time, u8),
    Ltc(Time, u8),
    Message(u8, Time, &'a [u8]),
    Absent(u8, Time),
    StopRequest(Time),
    StopReply(Time),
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

    fn bytes(&self, federate: FederateId, frame: &Frame<'_>) -> Vec<u8> {
        if self.native[federate.index()] {
            return self.native_bytes(federate, frame);
        }
        // The largest microstep is the interesting one.
        let tag = |time: Time, microstep: u8| Tag::new(time.after(EPOCH_NS), (i32::from(microstep % 4) - 1) as u32);
        let id = |byte: u8| FederateId((byte % 4).into());
        let (mut bytes, mut tail) = (Vec::new(), &[][..]);
        let mut say = |frame: FromFederate<'_>| frame.encode(&mut bytes);
        match *frame {
            Frame::Join(time) => {
                let transient = self.last_is_transient && federate.index() == FEDERATES - 1;
                if self.auth {
                    say(FromFederate::Nonce { federate, nonce: [0; 8] });
                    say(FromFederate::Proof(federate_mac(DEFAULT_FEDERATION_ID.as_bytes(), [0; 8])));
                }
                say(FromFederate::Hello { federate, federation: DEFAULT_FEDERATION_ID.as_bytes(), transient });
                say(FromFederate::Neighbours(self.neighbours(federate)));
                say(FromFederate::ClockSync(ClockSync::Off));
                say(FromFederate::ProposeTime(time.after(EPOCH_NS)));
            }
            Frame::Net(time, microstep) => say(FromFederate::Net(tag(time, microstep))),
            Frame::Ltc(time, microstep) => say(FromFederate::Ltc(tag(time, microstep))),
            Frame::Message(to, time, payload) => {
                let (destination, length) = (id(to), payload.len() as u32);
                say(FromFederate::Message(MessageHeader { port: 0, destination, length, tag: tag(time, to / 4) }));
                tail = payload;
            }
            Frame::Absent(to, time) => {
                say(FromFederate::Absent(Absent { port: 0, destination: id(to), tag: tag(time, to / 4) }))
            }
            Frame::StopRequest(time) => say(FromFederate::StopRequest(tag(time, 1))),
            Frame::StopReply(time) => say(FromFederate::StopReply(tag(time, 1))),
        }
        [&bytes, tail].concat()
    }
}

libfuzzer_sys::fuzz_target!(|input: Input<'_>| {
    let settings = Settings {
        transients: input.last_is_transient.into(),
        connections: input.native_connections(),
        suppression: if input.ndt { Suppression::Ndt } else { Suppression::Dnet },
        auth: input.auth,
        on_failure: if input.stop_on_failure { FailurePolicy::Stop } else { FailurePolicy::Continue },
        ..Settings::default()
    };
    let mut rti = Rti::new(settings, TagScheduler::<Incremental>::new);
    let join = |id| (id, Step::Say(Frame::Join(Time::Near(0))));
    let joins = Vec::from_iter((0..FEDERATES as u8).filter(|_| input.started).map(join));
    for (choice, step) in joins.iter().chain(&input.steps) {
        rti.take(*choice, step, |federate, frame| input.bytes(federate, frame));
    }
    rti.assert_interruptible();
});
