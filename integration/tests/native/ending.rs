//! What a federate confirms, handles and reports at its end.

use std::thread;
use std::time::Duration;

use tagline_client::tags::{Core, Step};
use tagline_client::{Event, Result};
use tagline_protocol::native::FromClient::{self, Ltc, Resign};
use tagline_protocol::native::{self, Dependencies, Input, Start, ToClient, Welcome};
use tagline_rti::Verdict;

use super::{TICK, assert_fails, join, listen, next, play, start};
use crate::harness::ms;

/// What a federate says when it resigns `handled` events after its start. It has two inputs, and
/// has heard `frames`.
#[track_caller]
fn assert_last_words(start: Start, frames: &[ToClient<'_>], handled: usize, expected: &[FromClient<'_>]) {
    let input = |port: &str| Input { port: port.into(), from: "source".into(), from_port: port.into() };
    let welcome = Welcome { inputs: vec![input("x"), input("y")], ..Welcome::default() };
    let mut core = Core::new(welcome, &start, &Dependencies::new()).unwrap();
    for frame in frames {
        core.receive(frame.clone()).unwrap();
    }
    for _ in 0..=handled {
        assert!(matches!(core.poll(0), Step::Event(_)));
    }
    core.output().clear();
    core.write_resignation();
    let mut bytes = Vec::new();
    expected.iter().for_each(|frame| native::encode(frame, &mut bytes));
    assert_eq!(*core.output(), bytes);
}

#[test]
fn a_resignation_confirms_a_tag_only_if_all_of_its_inputs_were_handed_out() {
    let message = |input| ToClient::Message(input, ms(10), b"");
    let both = [message(0), message(1), ToClient::Tag(ms(10))];
    let stopping = || Start { stop: Some(ms(10)), ..Start::default() };
    assert_last_words(stopping(), &both, 0, &[Resign]);
    assert_last_words(stopping(), &both, 1, &[Resign]);
    assert_last_words(stopping(), &both, 2, &[Ltc(ms(10)), Resign]);
    // The third event is the shutdown.
    assert_last_words(stopping(), &both, 3, &[Ltc(ms(10)), Resign]);

    let on_cycle = || Start { cycle_inputs: vec![1], ..Start::default() };
    assert_last_words(on_cycle(), &[message(0), ToClient::Ptag(ms(10))], 1, &[Resign]);
    let known = [message(0), ToClient::Ptag(ms(10)), ToClient::Absent(1, ms(10))];
    assert_last_words(on_cycle(), &known, 1, &[Ltc(ms(10)), Resign]);
}

#[test]
fn an_error_from_the_shutdown_handler_fails_the_run() {
    let rti = start("a -> b", Some(0));
    let [mut a, b] = join(&rti, ["a", "b"]);
    let main = move || -> Result<()> {
        while let Some(event) = a.next_event()? {
            if event == Event::Shutdown {
                a.send("typo", &1)?;
            }
        }
        Ok(())
    };
    assert_fails(thread::spawn(main).join().unwrap(), "typo");
    listen(b);
    assert_eq!(rti.wait().verdict, Verdict::Failed);
}

/// The handler at the start lasts until the clock has passed the stop time.
#[test]
fn an_external_event_is_handled_before_the_stop_time_or_refused() {
    let rti = start("a", Some(500));
    let [mut a] = join(&rti, ["a"]);
    let outside = a.external().unwrap();
    assert_eq!(next(&mut a).unwrap(), Some(Event::Start));
    let mut accepted = 0;
    while outside.send("key", &7).is_ok() {
        accepted += 1;
        thread::sleep(TICK);
    }
    assert_fails(outside.send("key", &7), "its run is stopping");
    assert_eq!(listen(a).iter().filter(|line| line.ends_with("key=7")).count(), accepted);
}

#[test]
fn a_stop_request_leaves_each_accepted_external_event_a_tag_of_its_own() {
    let rti = start("a -> b", None);
    let [mut a, b] = join(&rti, ["a", "b"]);
    let outside = a.external().unwrap();
    let a = play(a, move |a, event| match event {
        Event::Start => {
            (1..=3).try_for_each(|value| outside.send("key", &value))?;
            a.request_stop()?;
            assert_fails(outside.send("key", &4), "its run is stopping");
            Ok(())
        }
        Event::External(key) => a.send_bytes("b", &key.bytes),
        _ => Ok(()),
    });
    let lines = listen(b);
    let events: Vec<_> = lines.iter().map(|line| line.split_once(' ').unwrap().1).collect();
    assert_eq!(events, ["start", "a=1", "a=2", "a=3", "shutdown"]);
    a.join().unwrap();
}

#[test]
fn after_a_stop_request_nobody_in_a_flat_out_run_waits_for_the_clock() {
    const HOUR: Duration = Duration::from_secs(3600);
    let rti = start("clock; panel", None);
    let [mut clock, mut panel] = join(&rti, ["clock", "panel"]);
    panel.external().unwrap();
    clock.every(HOUR, "tick").unwrap();
    while clock.time() < HOUR {
        next(&mut clock).unwrap();
    }
    next(&mut panel).unwrap();
    panel.request_stop().unwrap();
    let clock = play(clock, |_, _| Ok(()));
    assert_eq!(listen(panel).last(), clock.join().unwrap().last());
    assert_eq!(rti.wait().verdict, Verdict::Completed);
}
