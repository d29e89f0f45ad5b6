//! Every message that is not delivered is counted, or fails the run.

use std::ops::Range;

use tagline_protocol::Tag;
use tagline_protocol::lf::{FromFederate, ToFederate};

use crate::harness::{Exit, Federate, Rti, START, ms, settle, wall_clock_ns};

/// Sends a message at each of these milliseconds, and promises none before the next.
fn send_all(source: &mut Federate, sink: &Federate, steps: Range<i64>) {
    for step in steps.clone() {
        source.send(sink.id, ms(step), "reading");
    }
    source.net(ms(steps.end));
}

/// The sink handles the source's first three messages, and then has no events.
fn handle_three(source: &mut Federate, sink: &mut Federate) {
    sink.net(START);
    send_all(source, sink, 0..3);
    sink.await_tag(ms(2));
    sink.complete(ms(2), Tag::FOREVER);
    settle([source, sink]);
}

#[track_caller]
fn assert_counts(exit: &Exit, text: &str) {
    exit.assert_calm();
    assert!(exit.log.contains(text), "wanted {text:?} in:\n{}", exit.log);
}

#[test]
fn an_idle_receiver_that_is_killed_is_lost_at_its_next_message() {
    let (mut rti, [mut source, mut sink]) = Rti::started("source -> sink", "--set log_level=debug");
    handle_three(&mut source, &mut sink);
    let sink_id = sink.id;
    drop(sink);
    rti.await_log("(sink) has finished");
    source.send(sink_id, ms(3), "reading");
    rti.finish([source]).assert_reports(1, &["lost federate 1 (sink)", "federate 0 (source)"]);
}

#[test]
fn a_receiver_that_goes_silently_with_all_its_messages_handled_has_finished() {
    let (mut rti, [mut source, mut sink]) = Rti::started("source -> sink", "");
    handle_three(&mut source, &mut sink);
    drop(sink);
    rti.finish([source]).assert_calm();
}

#[test]
fn a_net_that_crosses_messages_does_not_confirm_them() {
    let (mut rti, [mut source, mut sink]) = Rti::started("source -> sink", "");
    handle_three(&mut source, &mut sink);
    send_all(&mut source, &sink, 3..740);
    settle([&mut source]);
    sink.net(Tag::FOREVER);
    settle([&mut sink]);
    drop(sink);
    let exit = rti.finish([source]);
    exit.assert_reports(1, &["lost federate 1 (sink)", "federate 0 (source)"]);
    assert!(exit.log.contains("737 messages for a lost federate"), "{}", exit.log);
}

#[test]
fn messages_for_a_receiver_that_resigns_are_counted_whether_forwarded_held_or_yet_to_come() {
    let (mut rti, [mut source, mut sink]) = Rti::started("source -> sink", "");
    handle_three(&mut source, &mut sink);
    send_all(&mut source, &sink, 3..503);
    settle([&mut source]);
    let sink_id = sink.id;
    sink.resign();
    for step in 503..740 {
        source.send(sink_id, ms(step), "reading");
    }
    assert_counts(&rti.finish([source]), "737 messages for a federate that had resigned");
}

#[test]
fn messages_beyond_the_stop_tag_are_counted() {
    let (mut rti, [mut source, mut sink]) = Rti::started("source -> sink", "");
    handle_three(&mut source, &mut sink);
    send_all(&mut source, &sink, 3..740);
    source.resign();
    sink.request_stop(ms(2).successor());
    assert_eq!(sink.await_stop(), ms(2).successor());
    assert_counts(&rti.finish([sink]), "737 messages beyond the stop tag");
}

#[test]
fn messages_for_a_transient_that_is_swapped_out_are_counted() {
    let mut rti = Rti::awaiting("source -> sink? after 1h", "");
    let [mut old, mut source] = Federate::start_together(["sink", "source"].map(|name| rti.admit(name)));
    old.idle_until(Tag::FOREVER);
    for step in 0..737 {
        source.send(old.id, ms(3_600_000 + step), "reading");
    }
    settle([&mut source]);
    let mut new = rti.admit("sink");
    new.propose();
    old.expect(ToFederate::Stop);
    old.resign();
    new.await_start();
    assert_counts(&rti.finish([source, new]), "737 messages for a transient that was away");
}

#[test]
fn a_transient_source_on_its_way_out_does_not_get_its_sink_granted_the_future() {
    let hour = ms(3_600_000);
    let mut rti = Rti::awaiting("source? -> sink", "");
    let [mut old, mut sink] = Federate::start_together(["source", "sink"].map(|name| rti.admit(name)));
    old.idle_until(ms(2000));
    sink.idle_until(hour);
    let mut new = rti.admit("source");
    new.propose();
    old.expect(ToFederate::Stop);
    old.net(Tag::FOREVER);
    settle([&mut old, &mut sink]);
    old.resign();

    new.await_start();
    assert!(new.first < hour && sink.granted < new.first, "it starts at {}", new.first);
    new.send(sink.id, new.first, "reading");
    new.net(hour);
    sink.expect_message(new.first, "reading");
    sink.ltc(new.first);
    rti.finish([new, sink]).assert_calm();
}

/// Starts both with the proposals of TypeScript federates, or of C federates whose clocks read so by chance.
fn start_with_round_clocks(rti: &Rti) -> [Federate; 2] {
    let mut federates = ["source", "sink"].map(|name| rti.admit(name));
    for federate in &mut federates {
        federate.say(FromFederate::ProposeTime(wall_clock_ns() / 256 * 256));
    }
    federates.iter_mut().for_each(Federate::await_start);
    federates
}

#[test]
fn a_round_clock_does_not_excuse_a_message_behind_the_senders_own_net() {
    for plan in ["source -> sink", "source -> sink after 10ms"] {
        let mut rti = Rti::awaiting(plan, "");
        let [mut source, mut sink] = start_with_round_clocks(&rti);
        source.idle_until(ms(200));
        sink.idle_until(ms(100));
        sink.await_tag(ms(100));
        source.send(sink.id, ms(50), "late");
        assert_eq!(source.await_close(), [ToFederate::Failed]);
        drop(source);
        rti.finish([sink]).assert_reports(1, &["lost federate 0 (source)", "(50ms, 0)"]);
    }
}

#[test]
fn a_physical_message_of_typescript_passes_under_every_lf_version() {
    for flags in ["", "--lf-version 0.9"] {
        let mut rti = Rti::awaiting("source -> sink after 100ms", flags);
        let [mut source, mut sink] = start_with_round_clocks(&rti);
        source.ltc(START);
        sink.enter_first_tag();
        sink.complete(START, ms(50));
        sink.await_tag(ms(50));
        source.send(sink.id, ms(40), "physical");
        // The harness would refuse a message that its grant covers.
        sink.granted = START;
        sink.expect_message(ms(40), "physical");
        rti.finish([source, sink]).assert_calm();
    }
}

#[test]
fn a_federate_that_leaves_its_own_message_unhandled_is_expelled() {
    let (mut rti, [mut echo]) = Rti::started("echo -> echo", "");
    echo.enter_first_tag();
    echo.send(echo.id, START, "hello");
    echo.net(ms(10));
    assert_eq!(echo.await_close(), [ToFederate::Failed]);
    drop(echo);
    rti.exit().assert_reports(1, &["lost federate 0 (echo)", "connection to itself"]);
}
