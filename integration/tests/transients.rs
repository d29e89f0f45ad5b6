//! Federates that come and go while the federation runs. These tests follow the real clock.

use tagline_protocol::lf::{FromFederate, Rejection, ToFederate};
use tagline_protocol::{Delay, FederateId, Tag};

use crate::harness::{Federate, ID, Rti, START, ms, settle, wall_clock_ns};

fn arrive(rti: &Rti, name: &str) -> Federate {
    let mut federate = rti.admit(name);
    federate.propose();
    federate
}

fn join(rti: &Rti, name: &str) -> Federate {
    let mut federate = arrive(rti, name);
    federate.await_start();
    federate
}

fn later(tag: Tag, milliseconds: i64) -> Tag {
    tag.after(Delay::from_after_ns(ms(milliseconds).time_ns()))
}

/// Passes one message from `up` through `mid` to `down`.
fn relay(up: &mut Federate, mid: &mut Federate, down: &mut Federate, tag: Tag) {
    up.send(mid.id, tag, "reading");
    up.net(later(tag, 1));
    down.net(tag);
    mid.idle_until(later(tag, 1));
    mid.await_tag(tag);
    assert_eq!(mid.take_message_tags(), [tag], "nothing from before its first tag");
    mid.send(down.id, tag, "reading");
    mid.complete(tag, later(tag, 1));
    down.await_tag(tag);
    down.expect_message(tag, "reading");
    down.ltc(tag);
}

#[test]
fn a_transient_that_fails_with_no_successor_fails_the_run() {
    let (mut rti, [mut sink]) = Rti::started("sink; source? -> sink", "");
    sink.idle_until(Tag::FOREVER);
    let mut source = join(&rti, "source");
    source.say(FromFederate::Failed);
    source.await_close();
    drop(source);
    rti.finish([sink]).assert_reports(1, &["lost federate 1 (source)"]);
}

#[test]
fn a_transient_leaves_returns_and_is_swapped() {
    let mut rti = Rti::awaiting("up -> mid? -> down", "-d");
    let [mut mid, mut up, mut down] = Federate::start_together(["mid", "up", "down"].map(|name| rti.admit(name)));
    let mid_id = mid.id;
    assert_eq!(mid.first, START);
    down.expect(ToFederate::UpstreamConnected(mid_id));
    up.net(START);
    down.net(START);
    relay(&mut up, &mut mid, &mut down, ms(1));

    mid.resign();
    down.expect(ToFederate::UpstreamDisconnected(mid_id));
    let tick = later(down.relative(Tag::at(wall_clock_ns())), 200);
    down.net(tick);
    down.await_tag(tick);
    let early_ns = down.absolute(tick).time_ns() - wall_clock_ns();
    assert!(early_ns < 10_000_000, "while it is away, grants follow the clock");
    let dropped = later(tick, 60_000);
    up.send(mid_id, dropped, "to nobody");
    up.round_trip();

    let mut mid = join(&rti, "mid");
    down.expect(ToFederate::UpstreamConnected(mid_id));
    assert!(mid.first > dropped && mid.first > down.granted);
    let tag = later(mid.first, 1);
    relay(&mut up, &mut mid, &mut down, tag);

    let mut successor = arrive(&rti, "mid");
    mid.expect(ToFederate::Stop);
    settle([&mut mid, &mut successor]);
    assert!(successor.signals.is_empty(), "it must wait for the old instance to leave");
    mid.resign();
    successor.await_start();
    assert!(successor.first > down.granted);
    let tag = later(successor.first, 1);
    relay(&mut up, &mut successor, &mut down, tag);
    rti.finish([up, successor, down]).assert_calm();
}

/// Both members of a cycle meet at `tag`, and each hears from the other.
fn meet(host: &mut Federate, guest: &mut Federate, tag: Tag) {
    guest.net(tag);
    host.await_ptag(tag);
    guest.await_ptag(tag);
    guest.send(host.id, tag, "question");
    host.expect_message(tag, "question");
    host.send(guest.id, tag, "answer");
    guest.expect_message(tag, "answer");
    host.complete(tag, Tag::FOREVER);
    guest.complete(tag, later(tag, 1));
}

#[test]
fn a_transient_joins_rejoins_and_is_swapped_inside_a_zero_delay_cycle() {
    let (mut rti, [mut host]) = Rti::started("host -> guest? -> host", "");
    host.idle_until(Tag::FOREVER);

    let mut guest = join(&rti, "guest");
    for swap in [false, true, true] {
        host.expect(ToFederate::UpstreamConnected(guest.id));
        let first = guest.first;
        meet(&mut host, &mut guest, first);

        let successor = swap.then(|| arrive(&rti, "guest"));
        if swap {
            guest.expect(ToFederate::Stop);
        }
        let guest_id = guest.id;
        guest.resign();
        host.expect(ToFederate::UpstreamDisconnected(guest_id));
        guest = successor.unwrap_or_else(|| arrive(&rti, "guest"));
        guest.await_start();
        assert!(guest.first > first);
    }
    rti.finish([guest, host]).assert_calm();
}

#[test]
fn a_registered_sender_is_told_where_a_decentralized_transient_listens() {
    let mut rti = Rti::awaiting("sender; display?", "");
    let display_id = FederateId(1);
    let mut sender = rti.admit("sender");
    sender.write(&[13, 1, 0, 1]);
    assert_eq!(sender.await_address().0, None);
    let [mut sender] = Federate::start_together([sender]);

    for port in [40_010, 40_011] {
        let mut display = rti.admit("display");
        display.say(FromFederate::Advertise { port: Some(port) });
        let proposal_ns = wall_clock_ns() | 1;
        display.say(FromFederate::ProposeTime(proposal_ns));
        display.await_start();
        let start = Tag::at(proposal_ns + 1_000_000_000);
        assert_eq!(display.absolute(display.first), start, "its sender needs time to connect");

        let ip = [127, 0, 0, 1].into();
        sender.expect(ToFederate::DownstreamConnected { federate: display_id, start, port: Some(port), ip });
        display.resign();
        sender.expect(ToFederate::DownstreamDisconnected(display_id));
    }
    rti.finish([sender]).assert_calm();
}

#[test]
fn a_return_with_a_connection_that_the_other_end_denies_is_refused_and_the_run_goes_on() {
    let (mut rti, [mut sink]) = Rti::started("sink; source? -> sink", "");
    sink.idle_until(Tag::FOREVER);
    join(&rti, "source").resign();

    let mut changed = rti.connect("source");
    changed.neighbours.upstream.push((sink.id, Delay::NONE));
    changed.introduce();
    changed.propose();
    changed.expect_rejection(Rejection::UNEXPECTED_MESSAGE);

    let source = join(&rti, "source");
    rti.finish([source, sink]).assert_reports(0, &["federate 1 (source)", "federate 0 (sink)"]);
}

#[test]
fn a_stop_does_not_wait_for_an_absent_transient_which_then_is_too_late() {
    let (mut rti, [mut sink]) = Rti::started("sink; source? -> sink", "");
    sink.idle_until(ms(60_000));
    sink.request_stop(ms(60_000));
    assert_eq!(sink.await_stop(), ms(60_000));
    sink.await_tag(ms(60_000));

    let mut late = rti.connect("source");
    late.hello(ID);
    late.expect_rejection(Rejection::TOO_LATE);
    assert_eq!(rti.finish([sink]).status, 0);
}

#[test]
fn a_transient_on_a_cycle_is_not_started_ahead_of_a_member_that_may_yet_stop() {
    let (mut rti, [mut host]) = Rti::started("host -> guest?; guest -> host after 1ms", "");
    host.enter_first_tag();
    let mut guest = arrive(&rti, "guest");
    settle([&mut guest, &mut host]);
    host.request_stop(START.successor());

    guest.expect_rejection(Rejection::TOO_LATE);
    assert_eq!(host.await_stop(), START.successor());
    assert_eq!(rti.finish([host]).status, 0);
}
