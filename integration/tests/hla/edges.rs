//! The edges of an HLA run: its start, its stalls, its memory, and what it did not deliver.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

use tagline_client::hla::{Advance, FOREVER, Federate, Order, Request};
use tagline_client::{Options, Result};
use tagline_config::{SchedulerKind, Settings};
use tagline_protocol::native::Role;
use tagline_rti::{Failure, Undelivered, Verdict};

use super::script::{Scripted, hla_rti};
use crate::harness::{Process, Wire, options, tagline};

fn embedded(names: &[&str]) -> (tagline_rti::Rti, Vec<Federate>) {
    let settings = Settings {
        scheduler: SchedulerKind::Lbts,
        federates: names.len() as u16,
        names: names.iter().map(|&name| name.into()).collect(),
        port: 0,
        ..crate::harness::default_settings()
    };
    let rti = tagline_rti::Rti::start(settings).unwrap();
    let federates = names.iter().map(|&name| Federate::join(Options::new(rti.address(), name)).unwrap()).collect();
    (rti, federates)
}

/// Sends until the RTI has read nothing for a while. Returns how many messages that took, unless it is `most` or more.
fn send_until_slowed(sender: &mut Federate, topic: &str, size: usize, is_timed: bool, most: u64) -> Option<u64> {
    let batch = (64 << 10) / size as u64;
    (1..most).find(|&count| {
        let time = is_timed.then_some(count);
        sender.request(Request::Send { topic: topic.into(), time, payload: vec![0; size] }).unwrap();
        count % batch == 0 && sender.write_within(Duration::from_millis(500)).map(Result::unwrap).is_pending()
    })
}

#[test]
fn nobody_advances_and_nothing_is_dropped_until_every_expected_federate_has_started() {
    let mut rti = hla_rti("plant; logger", "--status 0");
    let status = rti.status();
    let mut plant = Scripted::arrive(&rti, "plant").regulating(1);
    plant.send(1);
    let withdrawn = plant.send(7);
    let late = plant.send(8);
    plant.send_text(None, "hello");
    plant.ask(withdrawn).tar(1).expect("");
    status.await_blockers(&[(1, "not_joined")]);

    let mut logger = Scripted::arrive(&rti, "logger").constrained();
    plant.expect("");
    logger.tar(10).expect("~hello, @1");
    plant.expect("grant 1").ask(late);
    plant.resign();
    logger.await_lbts(FOREVER);
    logger.expect("grant 10");
}

#[test]
fn regulators_that_are_waited_for_all_start_at_zero() {
    let rti = hla_rti("A; B", "");
    let mut a = Scripted::arrive(&rti, "A").regulating(50);
    a.tar(100);
    let _b = Scripted::arrive(&rti, "B").regulating(1);
    a.expect("grant 100");
}

#[test]
fn a_transient_is_not_waited_for() {
    let rti = hla_rti("A; B", "-nt 1");
    Scripted::arrive(&rti, "A").tar(5).expect("grant 5");
}

#[test]
fn a_sender_that_is_far_ahead_of_the_start_is_slowed_and_loses_nothing() -> Result<()> {
    let mut rti = hla_rti("camera; viewer", "--set limits.backlog=256KiB");
    let mut camera = Federate::join(options(rti.address, "camera"))?;
    camera.publish("frames")?;
    let sent = send_until_slowed(&mut camera, "frames", 64 << 10, false, 2000).expect("it was never slowed");
    let leaving = thread::spawn(|| camera.resign());
    let mut viewer = Federate::join(options(rti.address, "viewer"))?;
    viewer.subscribe("frames")?;
    let mut received = 0;
    while received < sent {
        received += viewer.receive()?.messages.len() as u64;
    }
    leaving.join().unwrap().and(viewer.resign())?;
    rti.exit().assert_calm();
    Ok(())
}

#[test]
fn under_serve_a_federate_that_comes_again_is_kept_for_the_next_run() {
    let file = tempfile::Builder::new().suffix(".toml").tempfile().unwrap();
    let federates = "[[federate]]\nname = 'A'\n[[federate]]\nname = 'B'";
    std::fs::write(&file, format!("[federation]\nname = 'default'\nscheduler = 'lbts'\n{federates}")).unwrap();
    let mut server = Process::spawn(tagline(&format!("serve --port 0 {}", file.path().display())));
    let address = server.await_address();
    let join = |name| Federate::join(Options::new(address, name));
    let (a, b) = (join("A").unwrap(), join("B").unwrap());
    a.resign().unwrap();
    // The RTI closes A's connection before it has heard from the scheduler.
    let refusal =
        (0..).map(|_| join("A").err().expect("it joined the old run").to_string()).find(|it| !it.contains("present"));
    assert!(refusal.unwrap().contains("has already left this run"));
    b.resign().unwrap();
    server.await_log("run 1 completed");
    join("A").unwrap();
}

#[test]
fn barriers_with_different_labels_fail_the_run_and_are_named() {
    let mut rti = hla_rti("A; B; C", "");
    let (mut a, mut b) = (Scripted::join(&rti, "A"), Scripted::join(&rti, "B"));
    let _busy = Scripted::join(&rti, "C");
    a.ask(Request::Achieve("ready".into()));
    b.ask(Request::Achieve("Ready".into()));
    let waits =
        ["\"A\" waits at the synchronisation point \"ready\"", "\"B\" waits at the synchronisation point \"Ready\""];
    assert!(a.await_dismissal().0.contains(waits[1]));
    rti.exit().assert_reports(1, &waits);
}

#[test]
fn an_advance_that_waits_for_a_regulator_at_a_barrier_is_a_deadlock() -> Result<()> {
    let (rti, mut federates) = embedded(&["R", "C"]);
    federates[0].enable_regulation(1)?;
    federates[1].enable_constraint()?;
    federates[0].request(Request::Achieve("end".into()))?;
    federates[0].write()?;
    assert!(federates[1].advance_to(5).is_err());
    drop(federates);
    let Some(Failure::Deadlock(text)) = rti.wait().failure else { panic!("the run did not fail of a deadlock") };
    assert!(text.contains("\"C\" waits for time 5") && text.contains("\"R\" waits at"), "{text}");
    Ok(())
}

#[test]
fn a_listener_that_nobody_is_left_to_answer_is_named_and_a_newcomer_may_still_send() {
    let mut rti = hla_rti("plant; logger", "--set stall_warning=1ms");
    let mut logger = Scripted::join(&rti, "logger");
    Scripted::join(&rti, "plant").resign();
    logger.listen();
    rti.await_log(
        "WARN no federate that is present can go on, and no other is expected: \"logger\" waits for a message",
    );
    Scripted::join(&rti, "visitor").send_text(None, "hello");
    logger.expect("~hello");
    assert!(Wire::try_join(rti.address, "plant", Role::Hla).is_ok());
}

#[test]
fn messages_that_a_federate_left_queued_or_untaken_or_missed_by_leaving_are_counted() -> Result<()> {
    let (rti, federates) = embedded(&["plant", "logger"]);
    let [mut plant, mut logger] = federates.try_into().ok().unwrap();
    plant.publish("level")?;
    plant.enable_regulation(1)?;
    logger.subscribe("level")?;
    logger.enable_constraint()?;
    for time in 1..=10 {
        plant.send("level", time, &time)?;
    }
    plant.advance_to(9)?;
    assert_eq!(logger.advance_to(2)?.messages.len(), 2);
    logger.request(Request::Advance { kind: Advance::Time, time: 5 })?;
    logger.resign()?;
    plant.send("level", 11, &11)?;
    plant.resign()?;
    let outcome = rti.wait();
    assert_eq!(outcome.verdict, Verdict::Completed);
    assert_eq!(outcome.undelivered, Undelivered { receiver_resigned: 9, ..Undelivered::default() });
    Ok(())
}

#[test]
fn a_message_for_a_lost_federate_is_named_with_its_sender() {
    for is_queued in [true, false] {
        let mut rti = hla_rti("plant; logger", "");
        let mut plant = Scripted::join(&rti, "plant").regulating(1);
        let logger = Scripted::join(&rti, "logger").constrained();
        if is_queued {
            plant.send(5);
        }
        drop(logger);
        rti.await_log("lost \"logger\"");
        if !is_queued {
            plant.send(5);
        }
        plant.resign();
        rti.exit().assert_reports(1, &["messages from \"plant\" did not reach \"logger\""]);
    }
}

#[test]
fn a_relay_that_is_slowed_slows_its_own_sender() -> Result<()> {
    let rti = hla_rti("camera; relay; viewer", "--set limits.backlog=1MiB");
    let [mut camera, mut relay, mut viewer] =
        ["camera", "relay", "viewer"].map(|name| Federate::join(options(rti.address, name)).unwrap());
    camera.publish_in("raw", Order::Receive)?;
    relay.subscribe("raw")?;
    relay.publish("clean")?;
    viewer.subscribe("clean")?;
    for federate in [&mut camera, &mut relay, &mut viewer] {
        federate.bounds()?;
    }
    let is_over = Arc::new(AtomicBool::new(false));
    let relaying = thread::spawn({
        let is_over = is_over.clone();
        move || -> Result<()> {
            while !is_over.load(Ordering::Relaxed) {
                for message in relay.receive()?.messages {
                    relay.send_bytes("clean", None, message.bytes)?;
                }
            }
            Ok(())
        }
    });
    assert!(send_until_slowed(&mut camera, "raw", 64 << 10, false, 2000).is_some(), "128 MB went into the relay");
    is_over.store(true, Ordering::Relaxed);
    drop(rti);
    assert!(relaying.join().unwrap().is_err(), "the relay was not waiting");
    Ok(())
}

#[test]
fn small_messages_keep_to_the_backlog_limit() -> Result<()> {
    const LIMIT: u64 = 8 << 20;
    let rti = hla_rti("plant; logger", &format!("--set limits.backlog={LIMIT}"));
    let _logger = Scripted::join(&rti, "logger").constrained();
    let mut plant = Federate::join(options(rti.address, "plant"))?;
    plant.publish(super::script::TOPIC)?;
    plant.enable_regulation(1)?;
    let idle = rti.peak_memory_bytes();
    send_until_slowed(&mut plant, super::script::TOPIC, 8, true, 2_000_000).expect("it was never slowed");
    if let Some((idle, peak)) = idle.zip(rti.peak_memory_bytes()) {
        assert!(peak - idle < 2 * LIMIT, "the RTI grew by {} bytes", peak - idle);
    }
    Ok(())
}

#[test]
fn interactions_carry_named_values_without_an_object_model_too() -> Result<()> {
    let (_rti, mut federates) = embedded(&["A", "B"]);
    federates[0].publish("chat")?;
    federates[0].send_interaction("chat", None, [("Text", b"hi")])?;
    federates[1].subscribe("chat")?;
    assert_eq!(federates[1].receive()?.messages[0].parameter("Text"), Some(&b"hi"[..]));
    Ok(())
}
