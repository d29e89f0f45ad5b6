//! A loss fails the run and is named, harms nobody else, and is told from a federate that had finished.

use std::time::Duration;

use tagline_config::{FailurePolicy, Secret, Settings};
use tagline_protocol::lf::{FromFederate, Rejection, ToFederate};
use tagline_protocol::{FederateId, Tag};
use tagline_rti::{Failure, Outcome, Verdict};

use crate::harness::{Federate, ID, Layout, Rti, START, ms, settle};

const KILLED: &str = "its process was killed";

#[test]
fn a_transient_that_fails_while_it_is_replaced_fails_the_run() {
    let (mut rti, [mut sink]) = Rti::started("sink; source? -> sink", "");
    sink.idle_until(Tag::FOREVER);
    let [mut old] = Federate::start_together([rti.admit("source")]);
    let mut new = rti.admit("source");
    new.propose();
    old.expect(ToFederate::Stop);
    old.say(FromFederate::Failed);
    drop(old);

    new.await_start();
    rti.finish([new, sink]).assert_reports(1, &["lost federate 1 (source)", "it reported a failure"]);
}

#[test]
fn a_persistent_federate_whose_id_was_taken_for_a_transients_fails_the_run() {
    let (mut rti, federates) = Rti::started::<2>("a -> b; late?", "");
    let mut late = rti.connect("late");
    late.transient = false;
    late.hello(ID);
    late.expect_rejection(Rejection::TOO_LATE);
    rti.finish(federates).assert_reports(1, &["lost federate 2 (late)", "-nt"]);
}

#[test]
fn the_start_waits_for_a_federate_that_has_said_that_it_is_persistent() {
    let mut rti = Rti::awaiting("a -> b; slow?", "");
    let mut slow = rti.connect("slow");
    slow.transient = false;
    slow.introduce();
    let federates = Federate::start_together([rti.admit("a"), rti.admit("b"), slow]);
    rti.finish(federates).assert_calm();
}

#[test]
fn a_federate_that_died_before_the_start_is_waited_for_again() {
    let mut rti = Rti::awaiting("sensor -> logger", "");
    let mut dead = rti.admit("sensor");
    dead.propose();
    dead.round_trip();
    drop(dead);
    rti.await_log("its id is free");

    let [mut logger, mut sensor] = Federate::start_together([rti.admit("logger"), rti.admit("sensor")]);
    sensor.send(logger.id, START, "reading");
    sensor.net(Tag::FOREVER);
    logger.enter_first_tag();
    logger.expect_message(START, "reading");
    assert_eq!(rti.finish([sensor, logger]).status, 0);
}

#[test]
fn a_crash_inside_a_cycle_ends_only_those_who_would_wait_on_its_unknown_ports() {
    let (mut rti, [mut a, mut b, mut c, mut x, mut y]) = Rti::started("a -> b -> c -> a -> c -> b -> a; x -> y", "");
    for member in [&mut a, &mut b, &mut c] {
        member.net(START);
    }
    a.await_ptag(START);
    drop(a);
    for mut member in [b, c] {
        assert_eq!(member.await_close().last(), Some(&ToFederate::Failed));
    }

    x.send(y.id, START, "unaffected");
    x.net(ms(1));
    y.enter_first_tag();
    y.expect_message(START, "unaffected");
    let exit = rti.finish([x, y]);
    exit.assert_reports(1, &["lost federate 1 (b)", "zero-delay cycle", "federate 0 (a)"]);
    assert!(!exit.log.contains("(x)") && !exit.log.contains("(y)"), "{}", exit.log);
}

#[test]
fn a_crash_that_breaks_the_cycle_ends_nobody_else() {
    let (mut rti, [mut a, mut b, mut u]) = Rti::started("a -> b -> a; u -> b", "");
    u.net(ms(10));
    a.net(START);
    b.enter_first_tag();
    drop(a);
    b.await_tag(START);
    let exit = rti.finish([b, u]);
    exit.assert_reports(1, &["lost federate 0 (a)"]);
    assert!(!exit.log.contains("(b)"), "{}", exit.log);
}

#[test]
fn a_message_for_a_lost_federate_is_counted_and_its_sender_is_named() {
    let (mut rti, [mut source, mut sink]) = Rti::started("source -> sink", "");
    let sink_id = sink.id;
    sink.say(FromFederate::Failed);
    rti.await_log("lost federate 1 (sink)");
    source.send(sink_id, START, "to nobody");
    let exit = rti.finish([source]);
    exit.assert_reports(1, &["federate 1 (sink)", "a message from federate 0 (source)"]);
    assert_eq!(exit.log.matches("1 message for a lost federate").count(), 1, "{}", exit.log);
}

/// An RTI in this process, which can be told of failed processes, and the two federates of `a -> b`.
fn embedded(on_failure: FailurePolicy) -> (tagline_rti::Rti, [Federate; 2]) {
    let Layout { names, neighbours, .. } = Layout::parse("a -> b");
    let settings = Settings {
        id: Some(Secret::new(ID)),
        address: Some([127, 0, 0, 1].into()),
        port: 0,
        federates: 2,
        names,
        start_delay: Duration::ZERO,
        on_failure,
        ..Settings::default()
    };
    let rti = tagline_rti::Rti::start(settings).unwrap();
    let address = rti.address();
    let federates = [0, 1].map(|id| {
        let mut federate = Federate::connect(address, FederateId(id), neighbours[usize::from(id)].clone(), false);
        federate.introduce();
        federate
    });
    (rti, federates)
}

#[track_caller]
fn assert_a_was_killed(outcome: Outcome) {
    let lost = Failure::FederateLost { federate: FederateId(0), name: "federate 0 (a)".into(), reason: KILLED.into() };
    assert_eq!((outcome.verdict, outcome.failure), (Verdict::Failed, Some(lost)));
}

#[test]
fn a_failed_process_is_lost_though_its_socket_stays_open_and_its_messages_arrive() {
    let (rti, federates) = embedded(FailurePolicy::Continue);
    let [mut a, mut b] = Federate::start_together(federates);
    rti.handle().report_failed_process(0, KILLED.into());
    a.send(b.id, START, "last words");
    b.enter_first_tag();
    b.expect_message(START, "last words");
    b.complete(START, ms(10));
    b.await_tag(ms(10));
    b.resign();
    assert_a_was_killed(rti.wait());
}

#[test]
fn a_failed_process_is_lost_even_after_it_resigned_and_the_policy_applies() {
    let (rti, federates) = embedded(FailurePolicy::Stop);
    let [a, mut b] = Federate::start_together(federates);
    a.resign();
    b.idle_until(ms(10));
    settle([&mut b]);
    rti.handle().report_failed_process(0, KILLED.into());
    b.vote(ms(10));
    assert_eq!(b.await_stop(), ms(10));
    b.resign();
    assert_a_was_killed(rti.wait());
}

#[test]
fn a_process_that_fails_before_the_start_ends_the_wait() {
    let (rti, [_a, mut b]) = embedded(FailurePolicy::Continue);
    b.propose();
    rti.handle().report_failed_process(0, KILLED.into());
    assert_eq!(b.await_close(), [ToFederate::Failed]);
    let Some(Failure::CouldNotStart(reason)) = rti.wait().failure else { panic!("the start did not fail") };
    assert!(reason.contains("federate 0 (a)") && reason.contains(KILLED), "{reason}");
}
