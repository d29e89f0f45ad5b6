//! Grants and messages where no cycle is free of delay.

use std::thread;
use std::time::Duration;

use tagline_protocol::Tag;
use tagline_protocol::lf::FromFederate;

use crate::harness::{Rti, START, ms, settle};

#[test]
fn a_relay_that_hides_a_delay_holds_its_receiver_back() {
    let (mut rti, [mut count, mut relay, mut sink]) = Rti::started("count -> relay -> sink", "-d");
    let half_past = |step| Tag::at(ms(step).time_ns() + 500_000);
    for step in 0..=3 {
        count.net(ms(step));
        count.send(relay.id, ms(step), "tick");
    }
    count.resign();
    relay.enter_first_tag();
    sink.net(START);

    for step in 0..3 {
        relay.await_tag(ms(step));
        relay.complete(ms(step), half_past(step));
        relay.await_tag(half_past(step));
        settle([&mut relay, &mut sink]);
        assert!(sink.covered() < half_past(step));

        relay.send(sink.id, half_past(step), "tock");
        relay.net(ms(3)); // Its next input, which it has yet to confirm, will undercut this.
        sink.await_tag(half_past(step));
        sink.complete(half_past(step), ms(3));
        settle([&mut relay, &mut sink]);
        assert!(sink.covered() < ms(step + 1));
    }
    relay.complete(ms(3), Tag::FOREVER);
    sink.await_tag(ms(3));
    assert_eq!(sink.take_message_tags(), [0, 1, 2].map(half_past));
    rti.finish([relay, sink]).assert_calm();
}

#[test]
fn a_microstep_after_a_delay_survives_it() {
    let (mut rti, [mut a, mut b, mut c]) = Rti::started("a -> b after 1s; b -> c after 0", "-d");
    a.net(START);
    b.idle_until(Tag::FOREVER);
    c.idle_until(ms(1000));

    c.await_tag(ms(1000));
    settle([&mut a, &mut b, &mut c]);
    assert_eq!(c.granted, ms(1000));
    rti.finish([a, b, c]).assert_calm();
}

#[test]
fn a_microstep_before_a_delay_is_lost_in_it() {
    let (mut rti, [mut a, mut b, mut c]) = Rti::started("a -> b after 0; b -> c after 1s", "-d");
    a.net(START);
    b.idle_until(Tag::FOREVER);
    c.idle_until(ms(1000));
    settle([&mut a, &mut b, &mut c]);
    assert!(c.covered() < ms(1000));

    a.net(ms(1));
    c.await_tag(ms(1000));
    rti.finish([a, b, c]).assert_calm();
}

#[test]
fn a_paused_federate_holds_its_downstreams_and_is_not_evicted() {
    let timeouts = "-d --set limits.handshake_timeout=1s --set limits.dead_host_timeout=1s";
    let (mut rti, [mut a, mut b, mut c]) = Rti::started("a -> b -> c", timeouts);
    a.idle_until(ms(10));
    b.idle_until(ms(100));
    c.idle_until(ms(100));

    thread::sleep(Duration::from_millis(2500)); // The pause itself, longer than every timeout.
    settle([&mut b, &mut c]);
    assert!(b.covered() < ms(10) && c.covered() < ms(10));

    a.send(b.id, ms(10), "late");
    a.net(ms(200));
    b.await_tag(ms(10));
    b.send(c.id, ms(10), "late");
    b.complete(ms(10), ms(200));
    c.await_tag(ms(10));
    c.expect_message(ms(10), "late");
    rti.finish([a, b, c]).assert_calm();
}

#[test]
fn a_message_written_in_pieces_needs_no_later_traffic_to_arrive() {
    let (mut rti, [mut source, mut sink]) = Rti::started("source -> sink", "-d");
    source.idle_until(ms(50));
    sink.idle_until(Tag::FOREVER);
    for step in 1..=100u32 {
        let (tag, next) = (ms(50 * i64::from(step)), ms(50 * i64::from(step + 1)));
        source.send(sink.id, tag, step.to_le_bytes());
        source.net(next);
        sink.await_tag(tag);
        sink.expect_message(tag, step.to_le_bytes());
        sink.complete(tag, Tag::FOREVER);
    }
    rti.finish([source, sink]).assert_calm();
}

#[test]
fn frames_may_be_cut_at_every_byte() {
    let (mut rti, [mut source, mut sink]) = Rti::started("source -> sink", "-d");
    source.idle_until(ms(1));
    sink.idle_until(ms(1));
    let mut bytes = source.encode_message(sink.id, ms(1), "abc");
    FromFederate::Net(source.absolute(ms(2))).encode(&mut bytes);

    for byte in bytes {
        assert!(sink.covered() < ms(1));
        source.write(&[byte]);
        sink.round_trip();
    }
    sink.await_tag(ms(1));
    sink.expect_message(ms(1), "abc");
    rti.finish([source, sink]).assert_calm();
}

#[test]
fn a_stale_net_behind_a_newer_one_does_not_stall_a_ring() {
    let (mut rti, [mut a, mut b]) = Rti::started("a -> b -> a after 1ms", "");
    a.enter_first_tag();
    b.enter_first_tag();
    a.send(b.id, ms(1), "ball");
    b.send(a.id, ms(1), "ball");
    a.net(ms(1));
    b.net(ms(1));
    let (a_id, b_id) = (a.id, b.id);
    for step in 1..=3 {
        for (federate, other) in [(&mut a, b_id), (&mut b, a_id)] {
            federate.await_tag(ms(step));
            federate.send(other, ms(step + 1), "ball");
            federate.complete(ms(step), ms(step + 1));
        }
    }
    b.net(ms(3));

    a.await_tag(ms(4));
    b.await_tag(ms(4));
    a.complete(ms(4), ms(10));
    b.complete(ms(4), ms(10));
    a.await_tag(ms(10));
    rti.finish([a, b]).assert_calm();
}
