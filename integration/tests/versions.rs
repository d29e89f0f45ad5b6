//! What differs between LF 0.9, 0.13 and TypeScript federates.

use tagline_protocol::Tag;
use tagline_protocol::lf::{ClockSync, FromFederate, ToFederate};

use crate::clock_sync::synchronise;
use crate::harness::{Federate, ID, Rti, START, earn_dnet, ms, settle, wall_clock_ns};

/// Writes the whole handshake without waiting. Its clock is a double, so its time ends in zero bits.
fn join_as_typescript(rti: &Rti, name: &str) -> Federate {
    let mut federate = rti.connect(name);
    federate.hello(ID);
    federate.say(FromFederate::Neighbours(federate.neighbours.clone()));
    federate.say(FromFederate::ClockSync(ClockSync::Off));
    federate.say(FromFederate::ProposeTime(wall_clock_ns() & !255));
    federate
}

fn typescript_pair(plan: &str) -> (Rti, [Federate; 2]) {
    let rti = Rti::awaiting(plan, "");
    let mut federates = ["a", "b"].map(|name| join_as_typescript(&rti, name));
    for federate in &mut federates {
        federate.expect(ToFederate::Ack);
        federate.await_start();
    }
    (rti, federates)
}

/// An LF 0.9 federate sends no NET for a tag that it was granted, so a wider grant would silence it.
fn assert_granted_one_tag_at_a_time(mut rti: Rti, [mut a, mut b]: [Federate; 2]) {
    a.idle_until(ms(100));
    b.idle_until(ms(10));
    b.await_tag(ms(10));
    settle([&mut a, &mut b]);
    assert_eq!(b.granted, ms(10));
    assert_eq!(rti.finish([a, b]).status, 0);
}

#[test]
fn lf_0_9_is_served_when_the_setting_says_so() {
    let (rti, federates) = Rti::started("a -> b", "--lf-version 0.9");
    assert_granted_one_tag_at_a_time(rti, federates);
}

#[test]
fn lf_0_9_is_known_by_its_longer_clock_frame() {
    let rti = Rti::awaiting("a -> b", "");
    let federates = ["a", "b"].map(|name| {
        let mut federate = rti.connect(name);
        federate.introduce_with(ClockSync::Initial);
        synchronise(&mut federate, 10, &[0, 0]);
        federate
    });
    assert_granted_one_tag_at_a_time(rti, Federate::start_together(federates));
}

#[test]
fn a_federate_that_dies_of_its_first_dnet_earns_a_hint() {
    let (mut rti, [mut a, mut b]) = Rti::started("a -> b", "");
    a.idle_until(ms(1));
    b.idle_until(ms(900));
    earn_dnet(&mut a);
    a.say(FromFederate::Failed);
    drop(a);
    rti.await_log("try --lf-version 0.9");
    rti.finish([b]).assert_reports(1, &["federate 0 (a)"]);
}

#[test]
fn lf_0_13_flags_its_queries_and_proposes_a_tag() {
    let mut rti = Rti::awaiting("a -> b", "");
    let (mut a, mut b) = (rti.admit("a"), rti.admit("b"));
    b.say(FromFederate::Advertise { port: Some(40_002) });
    b.round_trip();
    for _ in 0..2 {
        a.write(&[13, 1, 0, 0]);
        assert_eq!(a.await_address().0, Some(40_002));
    }

    let time_ns = wall_clock_ns() | 1;
    a.say(FromFederate::ProposeTag(Tag::at(time_ns)));
    b.say(FromFederate::ProposeTag(Tag::at(time_ns - 2)));
    a.await_start();
    b.await_start();
    assert_eq!(a.start_ns, time_ns);
    a.idle_until(ms(10));
    b.enter_first_tag();
    rti.finish([a, b]).assert_calm();
}

#[test]
fn a_typescript_source_reports_progress_by_ltc_alone() {
    let (mut rti, [mut a, mut b]) = typescript_pair("a -> b");
    a.net(START);
    a.ltc(START);
    b.idle_until(ms(10));
    a.send(b.id, ms(10), "no NET follows");
    a.ltc(ms(10));
    b.await_tag(ms(10));
    b.expect_message(ms(10), "no NET follows");
    rti.finish([a, b]).assert_calm();
}

#[test]
fn a_typescript_federate_may_finish_the_start_tag_without_a_grant() {
    let (mut rti, [mut a, mut b]) = typescript_pair("a -> b");
    a.net(START);
    b.net(START);
    a.send(b.id, START, "settles its only port");
    b.expect_message(START, "settles its only port");
    b.complete(START, ms(1000));
    b.round_trip();

    a.ltc(ms(1000));
    b.await_tag(ms(1000));
    rti.finish([a, b]).assert_calm();
}

#[test]
fn a_typescript_federate_is_sent_nothing_until_it_has_begun() {
    for (plan, has_message) in [("a -> b -> a", false), ("a -> b -> a", true), ("a -> b", true)] {
        let (mut rti, [mut a, mut b]) = typescript_pair(plan);
        a.net(START);
        if has_message {
            a.send(b.id, START, "early");
        } else {
            a.await_ptag(START);
            a.send_absent(b.id, START);
        }
        settle([&mut a, &mut b]);
        assert_eq!((b.covered(), b.take_message_tags()), (Tag::NEVER, Vec::new()));

        b.net(START);
        if has_message {
            b.expect_message(START, "early");
        } else {
            b.await_ptag(START);
            b.expect_absent(START);
        }
        b.ltc(START);
        rti.finish([a, b]).assert_calm();
    }
}

#[test]
fn a_typescript_physical_connection_passes_through_with_no_declared_edge() {
    let (mut rti, [mut a, mut b]) = typescript_pair("a; b");
    for step in (0..300).rev() {
        a.send(b.id, ms(step), "unordered");
        b.expect_message(ms(step), "unordered");
    }
    rti.finish([a, b]).assert_calm();
}
