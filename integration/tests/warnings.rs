//! The log names the cause of a wait that would otherwise look like a hang, and strangers cannot fill it.

use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::time::Instant;

use tagline_protocol::Tag;
use tagline_protocol::lf::{ClockSync, FromFederate, Rejection, ToFederate};

use crate::harness::{ID, PATIENCE, Rti, START, ms, wall_clock_ns};

const DAY_NS: i64 = 86_400 * 1_000_000_000;

/// Sends a byte that begins no handshake, and waits until the RTI hangs up.
pub fn knock(address: SocketAddr) {
    let mut stranger = TcpStream::connect(address).unwrap();
    stranger.set_read_timeout(Some(PATIENCE)).unwrap();
    stranger.write_all(b"G").unwrap();
    stranger.read_to_end(&mut Vec::new()).unwrap();
}

#[test]
fn lines_about_strangers_are_summed_up_and_do_not_hide_a_refusal() {
    let (mut rti, federates) = Rti::started::<2>("a -> b", "");
    for _ in 0..300 {
        knock(rti.address);
    }
    let mut twin = rti.connect("a");
    twin.hello(ID);
    twin.expect_rejection(Rejection::WRONG_FEDERATION);

    let exit = rti.finish(federates);
    exit.assert_reports(0, &["refused federate 0 (a)"]);
    let lines = || exit.log.lines().filter(|line| line.contains("dropped the connection"));
    let count = |line: &str| match line.split_once("left out ") {
        Some((_, rest)) => rest.split(' ').next().unwrap().parse().unwrap(),
        None => 1,
    };
    assert!(lines().count() < 150, "{}", exit.log);
    assert_eq!(lines().map(count).sum::<usize>(), 300);
}

#[test]
fn a_clock_that_puts_the_start_far_off_is_named_at_once() {
    for (offset_ns, words) in [(DAY_NS, "ahead of the RTI's"), (-DAY_NS, "behind the RTI's")] {
        let mut rti = Rti::awaiting("a -> b", "");
        let (mut a, mut b) = (rti.admit("a"), rti.admit("b"));
        a.propose();
        b.say(FromFederate::ProposeTime((wall_clock_ns() + offset_ns) | 1));
        a.await_start();
        b.await_start();
        rti.finish([a, b]).assert_reports(0, &["the start is 86", "federate 1 (b)", words]);
    }
}

#[test]
fn a_federate_that_wants_more_clock_rounds_is_pointed_to_the_setting() {
    let mut rti = Rti::awaiting("a -> b", "--set stall_warning=50ms --set clock.exchanges=2");
    let (mut a, mut b) = (rti.admit("a"), rti.connect("b"));
    a.propose();
    b.introduce_with(ClockSync::Initial);
    for _ in 0..2 {
        b.await_signal(|signal| matches!(signal, ToFederate::ClockT1(_)).then_some(()));
        b.say(FromFederate::ClockT3(b.id));
    }
    let hint = rti.await_log("Federate 1 (b) proposed no start after 2 rounds");
    assert!(hint.contains("exchanges-per-interval"), "{hint}");
}

#[test]
fn an_endless_iteration_is_logged_once_and_a_member_of_its_cycle_is_named() {
    let plan = "plot; ping -> pong -> ping; pong -> plot";
    let (mut rti, status, [mut plot, mut ping, mut pong]) = Rti::observed(plan, "--set stall_warning=400ms");
    plot.net(START);
    pong.net(START);
    let deadline = Instant::now() + PATIENCE;
    let mut times_named = 0;
    for round in 0.. {
        let tag = Tag::new(0, round);
        ping.net(tag);
        ping.await_ptag(tag);
        ping.send(pong.id, tag, "guess");
        pong.await_ptag(tag);
        pong.expect_message(tag, "guess");
        pong.send(ping.id, tag, "correction");
        pong.complete(tag, Tag::FOREVER);
        ping.expect_message(tag, "correction");
        ping.ltc(tag);
        if round == 1 {
            plot.idle_until(ms(10));
        }
        let answer = status.json("/why.json");
        let mut blockers = answer["blockers"].as_array().unwrap().iter();
        if let Some(blocker) = blockers.find(|blocker| blocker["cause"] == "endless_iteration") {
            assert_eq!(blocker["name"], "ping");
            times_named += 1;
        }
        // Long enough for the log to have had several looks.
        if times_named == 25 {
            break;
        }
        assert!(Instant::now() < deadline, "{answer}");
    }
    rti.await_log("Federate 1 (ping) is in an iteration that does not end");
    let exit = rti.finish([plot, ping, pong]);
    assert_eq!(exit.log.matches("iteration that does not end").count(), 1, "{}", exit.log);
}
