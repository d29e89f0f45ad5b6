//! What federates write as they shut down, where a receiver could run ahead of it or wait for it in vain.

use tagline_protocol::Tag;

use crate::harness::{Federate, Rti, START, ms, settle, wall_clock_ns};

const HOUR: Tag = ms(3_600_000);

/// Both members run the first tag with no output, and have their next event an hour on. Returns their next PTAG.
fn idle_for_an_hour(left: &mut Federate, right: &mut Federate) -> Tag {
    left.net(START);
    right.net(START);
    for member in [&mut *left, &mut *right] {
        member.await_ptag(START);
    }
    left.send_absent(right.id, START);
    right.send_absent(left.id, START);
    left.net(HOUR);
    right.net(HOUR);
    while left.provisional == START {
        left.await_grant(left.covered().successor());
    }
    left.provisional
}

#[test]
fn a_cycle_whose_next_event_is_far_off_gets_its_last_messages_within_a_second() {
    let (mut rti, [mut left, mut right, mut monitor]) = Rti::started("left -> right -> left; left -> monitor", "");
    monitor.net(START);
    idle_for_an_hour(&mut left, &mut right);
    monitor.await_tag(START);
    monitor.request_stop(START.successor());
    left.vote(START.successor());
    right.vote(START.successor());

    let stop = left.await_stop();
    assert_eq!([right.await_stop(), left.provisional, right.provisional], [stop; 3]);
    assert!(left.absolute(stop).time_ns() < wall_clock_ns() + 1_000_000_000, "the stop is at {stop}");
    left.send(right.id, stop, "from the left");
    right.send(left.id, stop, "from the right");
    left.expect_message(stop, "from the right");
    right.expect_message(stop, "from the left");
    for mut member in [left, right] {
        member.ltc(stop);
        member.resign();
    }
    assert_eq!(monitor.await_stop(), stop);
    rti.finish([monitor]).assert_calm();
}

#[test]
fn a_cycle_that_runs_flat_out_does_not_wait_for_the_clock() {
    let (mut rti, [mut left, mut right]) = Rti::started("left -> right -> left", "");
    let mut tag = idle_for_an_hour(&mut left, &mut right);
    while tag < HOUR {
        left.send_absent(right.id, tag);
        right.send_absent(left.id, tag);
        left.await_grant(tag.successor());
        tag = left.provisional;
    }
    right.await_ptag(HOUR);
    rti.finish([left, right]).assert_calm();
}

#[test]
fn a_source_that_has_shut_down_holds_nobody_up_although_it_stays_connected() {
    let (mut rti, [mut source, mut sink]) = Rti::started("source -> sink", "");
    source.net(START);
    sink.net(START);
    source.request_stop(START.successor());
    source.net(Tag::FOREVER);
    sink.vote(START.successor());
    let stop = source.await_stop();
    settle([&mut source, &mut sink]);
    assert!(sink.signals.is_empty() || sink.granted < stop, "the first NET(FOREVER) came before the shutdown");

    // A message for the stop tag may follow a wider grant, which the harness would refuse.
    sink.granted = sink.granted.min(START);
    source.net(stop);
    source.send(sink.id, stop, "total");
    source.net(Tag::FOREVER);
    sink.expect_message(stop, "total");
    assert_eq!(sink.await_stop(), stop);
    sink.ltc(stop);
    rti.finish([sink, source]).assert_calm();
}
