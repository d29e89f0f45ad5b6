//! As `session`, for HLA federates and the `lbts` scheduler.
#![no_main]

#[path = "session/rti.rs"]
mod rti;

use libfuzzer_sys::arbitrary::{self, Arbitrary};
use rti::{FEDERATES, Rti, Step, native_join};
use tagline_config::{FailurePolicy, SchedulerKind, Settings};
use tagline_core::hla::HlaScheduler;
use tagline_protocol::FederateId;
use tagline_protocol::hla::{self, Advance, Order, Request};
use tagline_protocol::native::{self, FromClient, Role};

const ADVANCES: [Advance; 5] =
    [Advance::Time, Advance::TimeAvailable, Advance::NextMessage, Advance::NextMessageAvailable, Advance::Flush];

#[derive(Arbitrary, Debug)]
struct Input<'a> {
    stop_on_failure: bool,
    /// Whether everyone joins before the first step.
    started: bool,
    steps: Vec<(u8, Step<'a, Frame<'a>>)>,
}

#[derive(Arbitrary, Clone, Copy, Debug)]
enum Time {
    Near(u8),
    NearForever(u8),
}

/// There are two topics and two labels, and a `bool` picks one.
#[derive(Arbitrary, Debug)]
enum Frame<'a> {
    Join,
    Resign,
    Publish(bool, Option<bool>),
    Subscribe { topic: bool, on: bool },
    Send(bool, Option<Time>, &'a [u8]),
    Retract(u8, Time),
    Regulate(Option<Time>),
    Constrain(bool),
    SetLookahead(Time),
    SetAsynchronousDelivery(bool),
    Advance(u8, Time),
    QueryBounds,
    Announce(bool),
    Achieve(bool),
    Listen,
}

impl Time {
    fn ticks(self) -> hla::Time {
        match self {
            Self::Near(ticks) => (ticks / 8).into(),
            Self::NearForever(short_by) => hla::FOREVER - hla::Time::from(short_by / 8),
        }
    }
}

fn bytes(federate: FederateId, frame: &Frame<'_>) -> Vec<u8> {
    let encoded = |frame: FromClient<'_>| {
        let mut bytes = Vec::new();
        native::encode(&frame, &mut bytes);
        bytes
    };
    encoded(FromClient::Hla(match *frame {
        Frame::Join => return native_join(federate, Role::Hla),
        Frame::Resign => return encoded(FromClient::Resign),
        Frame::Publish(topic, Some(is_ordered)) => {
            let order = if is_ordered { Order::Timestamp } else { Order::Receive };
            Request::Publish { topic: topic.to_string(), order }
        }
        Frame::Publish(topic, None) => Request::Unpublish(topic.to_string()),
        Frame::Subscribe { topic, on: true } => Request::Subscribe(topic.to_string()),
        Frame::Subscribe { topic, on: false } => Request::Unsubscribe(topic.to_string()),
        Frame::Send(topic, time, payload) => {
            Request::Send { topic: topic.to_string(), time: time.map(Time::ticks), payload: payload.into() }
        }
        Frame::Retract(serial, time) => Request::Retract { serial: (serial / 8).into(), time: time.ticks() },
        Frame::Regulate(Some(lookahead)) => Request::EnableRegulation(lookahead.ticks()),
        Frame::Regulate(None) => Request::DisableRegulation,
        Frame::Constrain(true) => Request::EnableConstraint,
        Frame::Constrain(false) => Request::DisableConstraint,
        Frame::SetLookahead(lookahead) => Request::SetLookahead(lookahead.ticks()),
        Frame::SetAsynchronousDelivery(on) => Request::SetAsynchronousDelivery(on),
        Frame::Advance(kind, time) => {
            Request::Advance { kind: ADVANCES[usize::from(kind) % ADVANCES.len()], time: time.ticks() }
        }
        Frame::QueryBounds => Request::QueryBounds,
        Frame::Announce(label) => Request::Announce(label.to_string()),
        Frame::Achieve(label) => Request::Achieve(label.to_string()),
        Frame::Listen => Request::Listen,
    }))
}

libfuzzer_sys::fuzz_target!(|input: Input<'_>| {
    let on_failure = if input.stop_on_failure { FailurePolicy::Stop } else { FailurePolicy::Continue };
    let mut rti =
        Rti::new(Settings { scheduler: SchedulerKind::Lbts, on_failure, ..Settings::default() }, HlaScheduler::new);
    (0..FEDERATES as u8).filter(|_| input.started).for_each(|id| rti.take(id, &Step::Say(Frame::Join), bytes));
    input.steps.iter().for_each(|(choice, step)| rti.take(*choice, step, bytes));
    rti.assert_interruptible();
});
