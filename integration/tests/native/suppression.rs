//! DNET's worked example, and the demo.

use serde_json::Value;
use tagline_client::Event;
use tagline_client::tags::{Core, Step};
use tagline_protocol::native::FromClient::{self, Ltc, Net, Send};
use tagline_protocol::native::{self, Dependencies, ToClient};

use tagline_config::{Pacing, Settings};
use tagline_rti::Rti;

use super::{TICK, settings};
use crate::harness::{Process, START, Wire, ms, tagline};

/// The client's state machine on a clock that the test sets.
struct Stepped {
    core: Core,
    wire: Wire,
}

impl Stepped {
    /// Handles the events through `time_ms`, writing only at 150 ms, and checks all that it has sent since the last call.
    #[track_caller]
    fn run_through(&mut self, time_ms: i64, expected: &[FromClient<'_>]) {
        while let Step::Event(event) = self.core.poll(ms(time_ms).time_ns()) {
            if matches!(event, Event::Timer(_)) && self.core.tag() == ms(150) {
                self.core.send_bytes("b", b"news").unwrap();
            }
        }
        let (output, mut sent, mut offset) = (std::mem::take(self.core.output()), Vec::new(), 0);
        while let Some((frame, size)) = native::decode::<FromClient<'_>>(&output[offset..], usize::MAX).unwrap() {
            sent.push(frame);
            offset += size;
        }
        assert_eq!(sent, expected);
        self.wire.write(&output);
    }

    #[track_caller]
    fn hears(&mut self, expected: ToClient<'_>) {
        assert_eq!(self.wire.hear(), expected);
        self.core.receive(expected).unwrap();
    }
}

/// A ticks every 10 ms and feeds B, whose own events are at 100 and 200 ms.
#[test]
fn a_sender_reports_only_what_its_receiver_can_use() {
    let rti = Rti::start(Settings { pacing: Pacing::RealTime, ..settings("a -> b", None) }).unwrap();
    let [mut a, mut b] =
        ["a", "b"].map(|name| Wire::join(rti.address(), name, Dependencies::new())).map(|(mut wire, welcome)| {
            let start = wire.await_start();
            Stepped { core: Core::new(welcome, &start, &Dependencies::new()).unwrap(), wire }
        });
    a.core.every(TICK, "tick").unwrap();
    b.core.timer(10 * TICK, 10 * TICK, "own").unwrap();
    a.run_through(0, &[Net(START), Net(ms(10))]);
    b.run_through(0, &[Net(START)]);
    b.hears(ToClient::Tag(ms(10).predecessor()));

    // A's fourth NET shows that it is chatty.
    b.run_through(0, &[Net(ms(100))]);
    a.run_through(20, &[Net(ms(20)), Net(ms(30))]);
    a.hears(ToClient::Dnet(ms(100)));
    a.run_through(90, &[]);
    a.run_through(100, &[Net(ms(110))]);
    b.hears(ToClient::Tag(ms(110).predecessor()));
    b.run_through(100, &[Net(ms(200))]);
    a.hears(ToClient::Dnet(ms(200)));
    a.run_through(140, &[]);

    // The NET comes with the message, so no DNET for 150 ms is needed to draw it out.
    a.run_through(150, &[Send("b", ms(150), b"news"), Net(ms(160))]);
    b.hears(ToClient::Message(0, ms(150), b"news"));
    b.hears(ToClient::Tag(ms(160).predecessor()));
    b.run_through(150, &[Ltc(ms(150)), Net(ms(200))]);
    a.hears(ToClient::Dnet(ms(200)));
    a.run_through(190, &[]);
    rti.handle().interrupt();
}

#[test]
fn the_demo_needs_under_a_tenth_of_the_signals_with_ndt_or_dnet() {
    let exit = Process::spawn(tagline("demo --json")).exit();
    exit.assert_calm();
    let report: Value = serde_json::from_str(&exit.log).unwrap();
    let total = |mode: &str| report[mode]["total"].as_u64().unwrap();
    assert!(total("ndt").max(total("dnet")) * 10 < total("none"), "{report}");
    assert!(["ndt", "dnet"].iter().all(|&mode| report[mode][mode].as_u64().unwrap() > 0), "{report}");
}
