//! Federate Protocol sessions in one execution: any frames, any calls, and resumes at any point.

#![no_main]

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use libfuzzer_sys::arbitrary::{self, Arbitrary};
use libfuzzer_sys::fuzz_target;
use tagline_config::Settings;
use tagline_core::hla::HlaScheduler;
use tagline_core::hla_membership::HlaMembership;
use tagline_core::messages::{Execution, Mail};
use tagline_core::{Effects, Machine, Now, SessionId};
use tagline_fom::{Module, ObjectModel};
use tagline_protocol::SignalCounts;
use tagline_protocol::fedpro::protobuf::{Encode, Sink};
use tagline_protocol::fedpro::{Frame, FrameType, Header, Opening, ResumeRequest, SequenceNumber, SessionToken};
use tagline_protocol::hla::{ObjectHandle, Order, TimeType};
use tagline_session::fedpro::{DirectoryRequest, Session};

const TOKEN: SessionToken = SessionToken(1);

#[derive(Arbitrary, Debug)]
enum Step {
    Bytes(Vec<u8>),
    Call(u8, [Option<Field>; 5]),
    Resume(u8, u8),
    Wait(u8),
}

/// The shapes that the calls' arguments have.
#[derive(Arbitrary, Debug)]
enum Field {
    Number(u8),
    Text(String),
    Handle(u8),
    Handles(Vec<u8>),
    Values(Vec<(u8, String)>),
    Time([u8; 8]),
}

impl Field {
    fn as_encode(&self) -> Box<dyn Encode + '_> {
        let handle = |number: &u8| ObjectHandle((*number).into());
        match self {
            Self::Number(number) => Box::new(u32::from(*number)),
            Self::Text(text) => Box::new(text),
            Self::Handle(number) => Box::new(handle(number)),
            Self::Handles(numbers) => Box::new((Vec::from_iter(numbers.iter().map(handle)),)),
            Self::Values(values) => Box::new((Vec::from_iter(values.iter().map(|(key, value)| (handle(key), value))),)),
            Self::Time(bytes) => Box::new((bytes,)),
        }
    }
}

impl Encode for Field {
    fn encoded_len(&self, number: u32) -> usize {
        self.as_encode().encoded_len(number)
    }

    fn encode(&self, number: u32, out: &mut dyn Sink) {
        self.as_encode().encode(number, out);
    }
}

#[derive(Default)]
struct Mailbox(VecDeque<Mail>, Duration);

impl Effects for Mailbox {
    fn send(&mut self, mail: Mail) {
        self.0.push_back(mail);
    }

    fn now(&self) -> Now {
        Now { wall_ns: 0, uptime: self.1 }
    }

    fn count(&mut self, _: SignalCounts) {}
}

struct Peer {
    session: Session,
    last_sent: u64,
    /// What the execution knows it as, since its last join.
    id: Option<SessionId>,
}

impl Peer {
    fn call(&mut self, service: u32, arguments: impl Encode) {
        self.last_sent += 1;
        let number = Some(SequenceNumber::of(self.last_sent));
        let mut frame = bytes::BytesMut::new();
        let header = Header { number, session: TOKEN, last_received: None, frame_type: FrameType::Call };
        header.encode(&[], arguments.encoded_len(service), &mut frame);
        arguments.encode(service, &mut frame);
        self.session.receive(&frame);
    }

    fn take_turn(&mut self, joins: &mut u64, mailbox: &mut Mailbox) {
        self.session.settle(mailbox.1);
        match self.session.take_request() {
            Some(DirectoryRequest::Join(join)) => {
                *joins += 1;
                self.id = Some(SessionId(*joins));
                self.session.enter(SessionId(*joins), join, Vec::new());
            }
            Some(_) => self.session.answer(Ok(None)),
            None => {}
        }
        // Whatever came in, what goes out is whole frames.
        let output: Vec<_> = self.session.unwritten().flat_map(|slice| slice.to_vec()).collect();
        let mut rest = &output[..];
        while !rest.is_empty() {
            let size = Frame::size(rest, usize::MAX).unwrap().unwrap();
            Frame::decode(rest.split_off(..size).unwrap()).unwrap();
        }
        self.session.wrote(output.len());
        self.session.flush(mailbox);
    }
}

fuzz_target!(|input: (bool, Vec<(bool, Step)>)| {
    let (is_float, steps) = input;
    let settings = Arc::new(Settings::for_executions());
    let module = Module::new("m").with_interaction_class("I", Order::Timestamp, &["p"]);
    let model = ObjectModel::standard().merged(&[module.with_object_class("O", Order::Timestamp, &["a"])]).unwrap();
    let time_type = if is_float { TimeType::Float } else { TimeType::Integer };
    let execution = Execution { name: "x".into(), time_type, model: Arc::new(model) };
    let mut membership = HlaMembership::for_execution(settings.clone(), &execution);
    let mut scheduler = HlaScheduler::for_execution(settings.clone(), &execution);
    let address = ([127, 0, 0, 1], 1).into();
    let mut peers = ["a", "b"].map(|name| {
        let mut peer = Peer { session: Session::new(settings.clone(), TOKEN, address), last_sent: 0, id: None };
        peer.call(1, ());
        peer.call(17, (name, "fuzz", "x"));
        peer
    });

    let mut mailbox = Mailbox::default();
    let mut joins = 0;
    for (second, step) in steps {
        let peer = &mut peers[usize::from(second)];
        match step {
            Step::Bytes(bytes) => {
                _ = Opening::decode(&bytes);
                peer.session.receive(&bytes);
            }
            Step::Call(service, [a, b, c, d, e]) => peer.call(u32::from(service).max(1), (a, b, c, d, e)),
            Step::Resume(received, oldest) => {
                let [last_received, oldest_kept] =
                    [received, oldest].map(|count| Some(SequenceNumber::of(count.into())));
                peer.session.detach("cut");
                _ = peer.session.resume(ResumeRequest { session: TOKEN, last_received, oldest_kept }, address);
            }
            Step::Wait(seconds) => mailbox.1 += Duration::from_secs(seconds.into()),
        }
        loop {
            for peer in &mut peers {
                peer.take_turn(&mut joins, &mut mailbox);
            }
            membership.settle(&mut mailbox);
            scheduler.settle(&mut mailbox);
            match mailbox.0.pop_front() {
                Some(Mail::Federation(input)) => membership.handle(input, &mut mailbox),
                Some(Mail::HlaScheduler(input)) => scheduler.handle(input, &mut mailbox),
                Some(Mail::Session(id, input)) => {
                    if let Some(peer) = peers.iter_mut().find(|peer| peer.id == Some(id)) {
                        peer.session.handle(input);
                    }
                }
                Some(_) => {}
                None => break,
            }
        }
    }
});
