//! Lost federates under both policies, and interrupts.

use rustix::process::Signal;
use tagline_protocol::lf::{FromFederate, ToFederate};
use tagline_protocol::{FederateId, Tag};

use crate::harness::{Federate, Rti, START, ms};

const CRASHES: [fn(Federate); 4] = [say_failed, drop, Federate::reset, close_inside_a_message];

fn say_failed(mut federate: Federate) {
    federate.say(FromFederate::Failed);
}

fn close_inside_a_message(mut federate: Federate) {
    federate.send_header(FederateId(1), 0, ms(10), 100_000);
    federate.write(&[7; 50_000]);
}

/// `b` waits for 100 ms while `a` is at 10 ms, beside an unrelated pair.
fn waiting_on_a(flags: &str) -> (Rti, [Federate; 4]) {
    let (rti, [mut a, mut b, mut x, mut y]) = Rti::started("a -> b; x -> y", flags);
    a.idle_until(ms(10));
    b.idle_until(ms(100));
    x.idle_until(ms(10));
    y.idle_until(ms(10));
    (rti, [a, b, x, y])
}

#[test]
fn a_resignation_releases_the_downstream() {
    let (mut rti, [a, mut b, x, y]) = waiting_on_a("");
    a.resign();
    b.await_tag(ms(100));
    rti.finish([b, x, y]).assert_calm();
}

#[test]
fn by_default_a_lost_federate_is_named_and_the_others_carry_on() {
    for crash in CRASHES {
        let (mut rti, [a, mut b, mut x, mut y]) = waiting_on_a("");
        crash(a);
        b.await_tag(ms(100));
        assert!(b.messages.is_empty());

        x.send(y.id, ms(10), "unaffected");
        x.net(ms(20));
        y.await_tag(ms(10));
        y.expect_message(ms(10), "unaffected");
        rti.finish([b, x, y]).assert_reports(1, &["federate 0 (a)"]);
    }
}

#[test]
fn under_the_stop_policy_a_lost_federate_stops_the_others() {
    for crash in CRASHES {
        let (mut rti, [a, b, x, y]) = waiting_on_a("--on-failure stop");
        crash(a);
        let mut others = [b, x, y];
        others.iter_mut().for_each(|federate| federate.vote(ms(20)));
        for mut federate in others {
            assert_eq!(federate.await_stop(), ms(20));
            assert!(federate.messages.is_empty());
            federate.resign();
        }
        rti.exit().assert_reports(1, &["federate 0 (a)"]);
    }
}

#[test]
fn a_stop_vote_does_not_wait_for_a_lost_federate() {
    let (mut rti, [mut a, mut b]) = Rti::started("a -> b", "");
    a.idle_until(ms(10));
    b.idle_until(ms(1));
    b.request_stop(ms(2));
    a.expect(ToFederate::StopRequest(a.absolute(ms(2))));
    a.reset();

    assert_eq!(b.await_stop(), ms(2));
    rti.finish([b]).assert_reports(1, &["federate 0 (a)"]);
}

#[test]
fn messages_for_a_lost_receiver_are_dropped_and_the_sender_goes_on() {
    let (mut rti, [mut sender, lost, mut other]) = Rti::started("sender -> lost; sender -> other", "");
    let lost_id = lost.id;
    lost.reset();
    for step in 0..50 {
        sender.send(lost_id, ms(step), vec![0; 1 << 20]);
    }
    sender.send(other.id, START, "still here");
    sender.net(Tag::FOREVER);
    other.enter_first_tag();
    other.expect_message(START, "still here");
    rti.finish([sender, other]).assert_reports(1, &["federate 1 (lost)"]);
}

#[test]
fn a_signal_tells_the_federates_and_ends_the_run() {
    for signal in [Signal::INT, Signal::TERM] {
        let (mut rti, federates) = waiting_on_a("");
        rti.signal(signal);
        for mut federate in federates {
            assert_eq!(federate.await_close(), [ToFederate::Failed]);
        }
        assert_eq!(rti.exit().status, 2);
    }
}

#[test]
fn a_signal_ends_the_run_before_the_start_and_while_nobody_reads_or_closes() {
    let mut rti = Rti::awaiting("a -> b", "");
    let _unresponsive = (rti.admit("a"), rti.connect("b"));
    rti.signal(Signal::INT);
    assert_eq!(rti.exit().status, 2);
}
