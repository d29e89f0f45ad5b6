//! Why a run does not move: each kind of stall names the federate at its root.

use std::io::Write;
use std::net::Shutdown;
use std::thread;

use serde_json::json;
use tagline_protocol::Tag;

use crate::harness::{Federate, Process, Rti, START, ms, tagline};

const HOUR: Tag = ms(3_600_000);

#[test]
fn a_silent_federate_is_named_through_the_path_that_leads_to_it() {
    for scheduler in ["incremental", "matrix"] {
        let plan = "sink; relay -> sink after 2ms; source -> relay after 1ms; ahead -> sink";
        let flags = format!("-d --scheduler {scheduler} --set stall_warning=50ms");
        let (mut rti, status, [mut sink, mut relay, mut source, mut ahead]) = Rti::observed(plan, &flags);
        ahead.idle_until(ms(20));
        source.idle_until(ms(5));
        relay.idle_until(Tag::FOREVER);
        sink.idle_until(ms(10));

        rti.await_log("Federate 2 (source) is slow or silent");
        let answer = status.await_blockers(&[(2, "silent")]);
        let blocker = &answer["blockers"][0];
        assert_eq!((&blocker["holds"], &blocker["last_sent"]["tag"]), (&json!(2), &json!([5_000_000, 0])));
        let text = status.why("");
        for part in [
            "at logical time 5ms",
            "It last sent NET (5ms, 0), ",
            "federate 0 (sink) waits for (10ms, 0) on federate 1 (relay) [after 2ms], which waits for input on \
             federate 2 (source) [after 1ms].",
        ] {
            assert!(text.contains(part), "{text}");
        }
        rti.finish([sink, relay, source, ahead]).assert_reports(0, &["stalled for", "(source)"]);
    }
}

#[test]
fn every_upstream_that_stands_in_the_way_is_a_blocker() {
    let (_rti, status, [mut a, mut sink, mut b]) = Rti::observed("a -> sink; b -> sink", "-d");
    a.idle_until(ms(3));
    b.idle_until(ms(2));
    sink.idle_until(ms(4));
    status.await_blockers(&[(2, "silent"), (0, "silent")]);
    b.net(ms(5));
    status.await_blockers(&[(0, "silent")]);
}

#[test]
fn on_a_delayed_cycle_the_federate_that_owes_a_report_is_named() {
    let (_rti, status, [mut a, mut b]) = Rti::observed("a -> b -> a after 1ms", "");
    a.enter_first_tag();
    b.idle_until(ms(9));
    a.send(b.id, ms(1), "ball");
    a.net(ms(8));
    b.await_tag(ms(1));
    status.await_blockers(&[(1, "silent")]);
    // A stock federate may stop between its LTC and its NET.
    b.ltc(ms(1));
    b.round_trip();
    assert_eq!(status.await_blockers(&[(1, "silent")])["blockers"][0]["last_sent"]["signal"], "LTC");
}

#[test]
fn a_cycle_member_that_owes_an_abs_is_named() {
    let (_rti, status, mut federates) = Rti::observed::<3>("a -> b -> c -> a", "--set stall_warning=50ms");
    federates.iter_mut().for_each(Federate::enter_first_tag);
    // Until one of them speaks, the RTI cannot know which should.
    status.await_blockers(&[(0, "missing_absent"), (1, "missing_absent"), (2, "missing_absent")]);
    assert_eq!(status.await_json(|why| why["stalled"] == true)["blockers"][0]["certain"], false);
    let why = status.why("");
    assert!(why.contains("One of federate 0 (a), federate 1 (b), federate 2 (c) owes another"), "{why}");
    assert!(why.contains("Which one is not known, since"), "{why}");

    // The first tag shows the RTI all their ports.
    for (sender, receiver) in [(0, 1), (1, 2), (2, 0)] {
        let receiver = federates[receiver].id;
        federates[sender].send_absent(receiver, START);
        federates[sender].net(ms(1));
    }
    federates.iter_mut().for_each(|federate| federate.await_ptag(ms(1)));
    let [a, b, c] = &mut federates;
    a.send_absent(b.id, ms(1));
    status.await_blockers(&[(1, "missing_absent")]);
    status.await_json(|why| why["stalled"] == true);
    assert!(status.why("").contains("(b) has sent federate 2 (c) neither a message nor an ABS for (1ms, 0)"));
    b.send(c.id, ms(1), "in place of an ABS");
    status.await_blockers(&[(2, "missing_absent")]);
}

#[test]
fn a_receiver_that_does_not_read_is_named_and_not_its_sender() {
    let plan = "sender -> deaf; sender -> other";
    let (_rti, status, [sender, mut deaf, mut other]) = Rti::observed(plan, "-d --set limits.backlog=64KiB");
    deaf.net(START);
    other.net(START);
    let message = sender.encode_message(deaf.id, START, &"x".repeat(1 << 20));
    let mut socket = sender.socket.try_clone().unwrap();
    let flood = thread::spawn(move || while socket.write_all(&message).is_ok() {});

    let answer = status.await_blockers(&[(1, "not_reading")]);
    let path = answer["blockers"][0]["path"].as_array().unwrap();
    assert_eq!(path.last(), Some(&json!({"id": 0, "on": 1, "reason": "backlog"})));
    status.await_json(|why| why["blockers"][0]["unusual"] == true);
    assert!(status.why("").contains("(deaf) is not reading its messages"));
    sender.socket.shutdown(Shutdown::Both).unwrap();
    flood.join().unwrap();
}

#[test]
fn a_federate_that_has_not_joined_is_named() {
    let mut rti = Rti::awaiting("a -> b -> c; later?", "--status 0 --set stall_warning=50ms");
    let status = rti.status();
    let (mut a, _b, mut later) = (rti.admit("a"), rti.admit("b"), rti.admit("later"));
    a.propose();
    later.propose();
    status.await_blockers(&[(1, "not_joined"), (2, "not_joined")]);
    rti.await_log("Federate 1 (b) has connected, but has not proposed a start");
    assert!(status.why("").contains("also waits for federate 2 (c)"));
}

#[test]
fn a_federate_that_does_not_answer_a_stop_request_is_named() {
    let (mut rti, status, [mut a, mut b, mut c]) = Rti::observed("a -> b -> c", "--set stall_warning=500ms");
    a.request_stop(ms(1));
    b.vote(START);
    status.await_blockers(&[(2, "stop_vote")]);
    rti.await_log("Federate 2 (c) has not answered the stop request");
    c.vote(START);
    assert_eq!(a.await_stop(), ms(1));
    assert_eq!(status.json("/why.json")["stage"], "stopping");
}

#[test]
fn a_stall_is_logged_once_and_a_wait_for_real_time_never() {
    let plan = "timer -> sink; alone";
    let (mut rti, status, mut federates) = Rti::observed::<3>(plan, "--set stall_warning=200ms");
    let [timer, sink, _alone] = &mut federates;
    timer.idle_until(HOUR);
    sink.idle_until(HOUR);
    let let_time_pass = || {
        let until = status.json("/status.json")["uptime_ms"].as_u64().unwrap() + 500;
        status.await_status(|status| status["uptime_ms"].as_u64() >= Some(until));
    };
    let_time_pass();
    assert_eq!(status.await_blockers(&[(0, "real_time")])["stalled"], false);
    // A federate with no connections never has to report.
    let text = status.why("");
    assert!(text.starts_with("No federate is known to be late"), "{text}");
    assert!(text.contains("Whether federate 2 (alone) keeps up is not known"), "{text}");

    // One that runs a tag an hour early does not wait for the clock.
    timer.net(HOUR.successor());
    sink.net(ms(7_200_000));
    let stall = "Federate 0 (timer) is slow or silent: it has not moved on from (3600s, 1)";
    rti.await_log(stall);
    let_time_pass();
    // On a slow machine a federate may rightly be named before all that, too.
    let log = rti.finish(federates).log;
    assert!(log.matches(stall).count() == 1 && !log.contains("before the clock reaches"), "{log}");
}

#[test]
fn why_says_when_no_status_server_answers() {
    let rti = Rti::awaiting("a", "");
    for address in [rti.address.to_string(), "nonsense".into()] {
        Process::spawn(tagline(&format!("why {address}"))).exit().assert_reports(1, &[&address, "--status"]);
    }
}
