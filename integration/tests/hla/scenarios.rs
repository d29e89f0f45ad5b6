//! The rules of HLA time management, one story each. `r` regulates, `c` is constrained, `x` is both.

use tagline_protocol::hla::Advance::{Flush, NextMessage, NextMessageAvailable, TimeAvailable};
use tagline_protocol::hla::{FOREVER, Order, Request, Time};

use super::script::{Scripted, TOPIC, hla_rti};
use crate::harness::Rti;

fn join<const N: usize>() -> (Rti, [Scripted; N]) {
    let names: [String; N] = std::array::from_fn(|index| format!("F{index}"));
    let rti = hla_rti(&names.join("; "), "");
    let federates = names.map(|name| Scripted::join(&rti, &name));
    (rti, federates)
}

/// The regulators do not subscribe, so that they hear only their own grants.
fn regulator(mut federate: Scripted, lookahead: Time) -> Scripted {
    federate.ask(Request::Unsubscribe(TOPIC.into()));
    federate.regulating(lookahead)
}

fn r_and_c(lookahead: Time) -> (Rti, Scripted, Scripted) {
    let (rti, [r, c]) = join();
    (rti, regulator(r, lookahead), c.constrained())
}

fn two_r_and_c(lookahead: Time) -> (Rti, Scripted, Scripted, Scripted) {
    let (rti, [r1, r2, c]) = join();
    (rti, regulator(r1, lookahead), regulator(r2, lookahead), c.constrained())
}

fn two_x(lookahead: Time) -> (Rti, [Scripted; 2]) {
    let (rti, federates) = join();
    (rti, federates.map(|x| x.regulating(lookahead).constrained()))
}

#[test]
fn a_federate_that_nobody_holds_back_is_granted_at_once() {
    let (_rti, regulators) = join::<3>();
    let [mut r, _second, _third] = regulators.map(|r| r.regulating(5));
    r.tar(10).expect("grant 10");

    let (_rti, [c]) = join();
    c.constrained().tar(45_007).expect("grant 45007");
}

#[test]
fn a_time_advance_waits_until_lbts_is_beyond_it() {
    let (_rti, mut r1, mut r2, mut c) = two_r_and_c(50);
    c.tar(49).expect("grant 49").tar(100);
    for (time, lbts, heard) in [(49, 99, ""), (50, 100, ""), (51, 101, "grant 100")] {
        r1.tar(time);
        r2.tar(time);
        c.expect_lbts(lbts).expect(heard);
    }
}

#[test]
fn a_message_at_the_requested_time_comes_before_the_grant() {
    let (_rti, [mut x1, mut x2]) = two_x(1);
    x1.tar(1);
    x2.send(1);
    x1.expect("");
    x2.tar(1).expect("grant 1");
    x1.expect("@1, grant 1");
}

#[test]
fn a_message_waits_for_the_slowest_regulator() {
    for (time, lbts, heard) in [(100, 101, "@40, @50, grant 100"), (45, 46, "@40")] {
        let (_rti, mut r1, mut r2, mut c) = two_r_and_c(1);
        c.tar(100);
        r1.send(50);
        r2.send(40);
        r1.tar(100);
        c.expect("");
        r2.tar(time);
        c.expect_lbts(lbts).expect(heard);
    }
}

#[test]
fn timestamp_order_flows_only_during_an_advance_and_only_up_to_its_time() {
    let (_rti, mut r, mut c) = r_and_c(1);
    c.ask(Request::SetAsynchronousDelivery(true));
    r.send(10);
    r.send(12);
    r.tar(100);
    c.expect_lbts(101).expect("").tar(11).expect("@10, grant 11");
}

#[test]
fn a_next_event_request_stops_at_the_first_message() {
    let (_rti, mut r, mut c) = r_and_c(5);
    r.send(5);
    r.tar(5);
    c.ner(3).expect("grant 3").ner(10).expect("@5, grant 5").ner(10).expect_lbts(10).expect("");
}

#[test]
fn a_next_event_request_brings_all_messages_of_one_time_and_no_others() {
    let (_rti, mut r, mut c) = r_and_c(1);
    c.ner(100);
    r.send(30);
    r.send_text(Some(20), "b");
    r.send_text(Some(20), "a");
    r.tar(25);
    c.expect_lbts(26).expect("@20b, @20a, grant 20").ask(Request::QueryBounds).expect("GALT Some(26), LITS Some(26)");
    r.tar(40);
    c.ask(Request::QueryBounds).expect("GALT Some(41), LITS Some(30)");
}

#[test]
fn idle_federates_do_not_creep() {
    let (_rti, [mut x1, mut x2]) = two_x(1);
    x1.ner(100).expect_lbts(1);
    x2.ner(200).expect_lbts(101).expect("");
    x1.expect("grant 100").send(101);
    x1.ner(300).expect_lbts(102).expect("");
    x2.expect("@101, grant 101");
}

#[test]
fn the_available_forms_leave_the_granted_time_open() {
    let (_rti, mut r, mut c) = r_and_c(5);
    c.advance(TimeAvailable, 5).expect("grant 5");
    r.send(5);
    c.advance(TimeAvailable, 5).expect("@5, grant 5").tar(5).expect("");
    r.tar(1);
    c.expect_lbts(6).expect("grant 5");
}

#[test]
fn zero_lookahead_allows_sending_at_the_granted_time_until_it_is_closed() {
    let (_rti, [mut x1, mut x2]) = two_x(0);
    x1.advance(TimeAvailable, 10).expect("");
    x2.advance(TimeAvailable, 10).expect("grant 10");
    x1.expect("grant 10").send(10);
    x2.advance(NextMessageAvailable, 20).expect("@10, grant 10");
    x1.tar(10).expect("");
    x2.tar(10).expect("grant 10");
    x1.expect("grant 10").send(10);
    x1.expect_refusal("nothing before 11");
}

#[test]
fn more_lookahead_counts_at_once_and_less_takes_back_no_promise() {
    let (_rti, mut r, mut c) = r_and_c(5);
    r.send(4);
    r.expect_refusal("cannot send at 4");
    c.tar(7).expect("");
    r.ask(Request::SetLookahead(10));
    c.expect_lbts(10).expect("grant 7");
    r.ask(Request::SetLookahead(2)).expect_lbts(10).tar(5).expect_lbts(10).tar(9).expect_lbts(11);
}

#[test]
fn a_flush_brings_the_whole_queue_and_retractions_catch_up() {
    let (_rti, mut r, mut c) = r_and_c(5);
    r.tar(10);
    c.tar(10).expect("grant 10");
    let (early, late) = (r.send(20), r.send(100));
    c.advance(Flush, 200).expect("@20, @100, grant 15");
    let Request::Retract { serial, .. } = late else { unreachable!() };
    r.ask(late.clone());
    let unseen = r.send(50);
    r.ask(unseen).tar(15).expect("grant 10, grant 15").ask(early).expect_refusal("cannot retract a message at 20");
    r.ask(late).expect_refusal("retracted before");
    c.expect(&format!("retracted F0 {serial}")).advance(Flush, 200).expect("grant 20");
}

#[test]
fn receive_order_waits_for_an_advance_or_for_asynchronous_delivery() {
    let advance = Request::Advance { kind: TimeAvailable, time: 1 };
    for (step, heard) in [(advance, "~a, ~7, grant 1"), (Request::SetAsynchronousDelivery(true), "~a, ~7")] {
        let (_rti, [mut sender, c]) = join();
        let mut c = c.constrained();
        sender.send_text(None, "a");
        sender.send(7);
        sender.ask(Request::Announce("pause".into()));
        c.expect("announced pause").ask(step).expect(heard);
    }
}

#[test]
fn a_waiting_federate_is_freed_when_the_rule_that_holds_it_ends() {
    let waiting = || {
        let (rti, mut r, mut c) = r_and_c(5);
        r.send(50);
        r.send(51);
        c.tar(50).expect("");
        (rti, r, c)
    };
    let (_rti, r, mut c) = waiting();
    r.resign();
    c.await_lbts(FOREVER);
    c.expect("@50, grant 50");

    let (_rti, mut r, mut c) = waiting();
    r.ask(Request::DisableRegulation);
    c.expect_lbts(FOREVER).expect("@50, grant 50");

    let (_rti, _r, mut c) = waiting();
    c.ask(Request::DisableConstraint).expect("~50, ~51, grant 50");
}

#[test]
fn a_late_starter_begins_where_it_breaks_no_promise() {
    let (rti, [r]) = join();
    let mut r = r.regulating(5);
    r.tar(100);
    Scripted::join(&rti, "late").ask(Request::EnableRegulation(10)).expect("grant 95").expect_lbts(105);

    let (rti, [c]) = join();
    let mut c = c.constrained();
    c.tar(100);
    Scripted::join(&rti, "late").ask(Request::EnableRegulation(5)).expect("grant 96");

    let (_rti, [r, mut late]) = join();
    let mut r = r.regulating(5);
    late.tar(100).expect("grant 100").ask(Request::EnableConstraint);
    r.tar(94);
    late.expect("");
    r.tar(95);
    late.expect("grant 100");
}

#[test]
fn messages_of_two_senders_come_in_timestamp_order() {
    let (_rti, mut r1, mut r2, mut c) = two_r_and_c(1);
    c.tar(10);
    r1.send(8);
    r1.tar(20);
    c.expect("");
    r2.send(3);
    r2.tar(20);
    c.expect("@3, @8, grant 10");
}

#[test]
fn an_event_driven_federate_with_zero_lookahead_answers_at_the_same_time() {
    for kind in [NextMessageAvailable, NextMessage] {
        let (_rti, [a, b]) = join();
        let (mut a, mut b) = (a.regulating(0).constrained(), b.regulating(1));
        a.advance(kind, FOREVER).expect("");
        b.send(5);
        b.tar(10);
        a.expect("@5, grant 5").send(5);
        if kind == NextMessage {
            a.expect_refusal("cannot send at 5");
        } else {
            a.advance(kind, FOREVER).expect("");
            b.expect("grant 10, ~5");
        }
    }
}

#[test]
fn time_services_that_are_enabled_late_wait_for_the_regulator() {
    let (_rti, [r, mut f]) = join();
    let mut r = r.regulating(1);
    f.tar(10).expect("grant 10").ask(Request::EnableConstraint).expect("");
    r.tar(20);
    f.expect("grant 10");

    for joins_first in [true, false] {
        let rti = hla_rti("R; F", "");
        let (r, early) = (Scripted::join(&rti, "R"), joins_first.then(|| Scripted::join(&rti, "F")));
        let mut r = r.regulating(1);
        let mut f = early.unwrap_or_else(|| Scripted::join(&rti, "F")).constrained();
        f.tar(3).expect_lbts(1).expect("");
        r.tar(20);
        f.expect("grant 3");
    }
}

#[test]
fn equal_timestamps_go_by_the_senders_names() {
    let rti = hla_rti("C", "");
    let [mut b, mut a] = ["B", "A"].map(|name| Scripted::join(&rti, name).regulating(1));
    let mut c = Scripted::join(&rti, "C").constrained();
    b.send_text(Some(5), "b");
    a.send_text(Some(5), "a");
    c.advance(Flush, 0).expect("@5a, @5b, grant 0");
}

#[test]
fn galt_counts_the_answer_that_ones_own_message_could_draw() {
    let (_rti, [mut x1, mut x2]) = two_x(2);
    x2.ner(100);
    x1.ask(Request::QueryBounds).expect("GALT Some(4), LITS Some(4)");
}

#[test]
fn a_new_regulator_keeps_to_the_galt_that_others_were_told() {
    let (rti, [x, r]) = join();
    let (mut x, mut r) = (x.regulating(1).constrained(), r.regulating(1));
    r.tar(99);
    x.ask(Request::QueryBounds).expect_lbts(1).expect("GALT Some(100), LITS Some(100)");
    Scripted::join(&rti, "late").ask(Request::EnableRegulation(10)).expect("grant 90");
}

#[test]
fn a_topic_in_receive_order_ignores_its_timestamps() {
    let (_rti, mut r, mut c) = r_and_c(5);
    c.tar(10);
    r.ask(Request::Publish { topic: TOPIC.into(), order: Order::Receive }).send(1);
    c.expect("~1");
}

#[test]
fn a_federate_that_says_nothing_is_told_lbts_too() {
    let (_rti, mut r, mut c) = r_and_c(1);
    for time in 1..=50 {
        r.tar(time);
    }
    c.await_lbts(51);
}

#[test]
fn an_illegal_request_is_refused_by_its_cause_and_changes_nothing() {
    let (_rti, [mut x1, mut x2]) = two_x(1);
    x2.tar(5);
    x1.tar(5).expect("grant 5").tar(4).expect_refusal("already at 5").tar(6);
    for (request, cause) in [
        (Request::Advance { kind: Flush, time: 9 }, "open advance"),
        (Request::SetLookahead(3), "open advance"),
        (Request::EnableRegulation(3), "open advance"),
        (Request::Send { topic: "other".into(), time: None, payload: vec![] }, "does not publish \"other\""),
        (Request::Send { topic: TOPIC.into(), time: Some(6), payload: vec![] }, "nothing before 7"),
        (Request::Send { topic: TOPIC.into(), time: Some(FOREVER), payload: vec![] }, "FOREVER"),
        (Request::Retract { serial: 99, time: 50 }, "sent no message"),
        (Request::Subscribe("x".repeat(256)), "not 256"),
        (Request::Achieve(String::new()), "not 0"),
    ] {
        x1.ask(request).expect_refusal(cause);
    }
    x2.tar(6).expect("grant 5, grant 6");
    x1.expect("grant 6").ask(Request::EnableConstraint).expect_refusal("already constrained");
    x1.ask(Request::Listen).expect_refusal("asynchronous delivery");
}
