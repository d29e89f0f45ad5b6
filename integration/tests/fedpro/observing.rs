//! The status and the recordings of executions.

use bytes::BytesMut;
use serde_json::{Value, json};
use tagline_protocol::fedpro::FrameType;

use super::federate::*;
use super::{FOM, Server, file};
use crate::harness::{Process, Status, tagline};
use crate::page::browser::Browser;
use crate::page::cell;

#[test]
fn one_status_server_explains_every_execution() {
    let mut server = Server::start("--status 0 --set stall_warning=50ms");
    let status = Status::of(&mut server);
    assert!(status.why("").contains("there is no execution"));
    let [mut a, mut slow] = server.execution("<x>", ["a", "slow"]);
    let _other = server.execution("y", ["b"]);
    a.keep_time();
    slow.keep_time();
    a.done(ADVANCE, (time(10),));
    server.await_log("(slow) is slow or silent");

    let why = status.why("");
    assert!(why.contains("execution \"<x>\":") && why.contains("execution \"y\":"), "{why}");
    assert!(why.contains("federate 0 (a) waits for time 10 on federate 1 (slow)"), "{why}");
    assert!(status.get("/").contains("<a href=\"./executions/1/\">&lt;x&gt;</a>"));
    assert!(status.get("/executions/1/").contains("page.js"));
    assert_eq!(status.json("/executions/1/why.json")["blockers"][0]["id"], 1);
    assert!(status.get("/metrics").contains("tagline_executions 2"));
    let labels = &status.json("/targets.json")[0]["labels"];
    assert_eq!(labels["execution"], "<x>");
    let metrics = status.get(labels["__metrics_path__"].as_str().unwrap());
    assert!(metrics.contains("tagline_federates{state=\"running\"} 2"), "{metrics}");
}

#[test]
fn each_execution_has_a_recording_of_its_own() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path().display();
    let mut server = Server::start(&format!("--record {folder}/run.tagline"));
    server.connect().create("first");
    let [mut a, mut b] = server.execution("second", ["a", "b"]);
    a.keep_time();
    a.send(b"private", Some(7));
    b.expect_note(RECEIVE_AT);
    a.resign();
    b.resign();
    b.done(DESTROY, ("second",));
    assert!(server.stop().log.contains("destroyed: "));

    let table = Process::spawn(tagline(&format!("trace {folder}/run-2.tagline --format csv"))).exit().log;
    assert!(!table.contains("cut short"), "{table}");
    for row in [",0,a,to_rti,MSG,7,0,,,7\n", ",1,b,from_rti,MSG,7,0,,,7\n"] {
        assert!(table.contains(row), "{table}");
    }
}

#[test]
fn float_times_are_shown_as_numbers() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path().display();
    let mut server = Server::start(&format!("--status 0 --record {folder}/run.tagline"));
    let status = Status::of(&mut server);
    let mut a = server.connect();
    a.done(CREATE, ("x", file("test.xml", FOM), "HLAfloat64Time"));
    let mut a = a.joined("x", "a");
    a.done(ADVANCE, ((2.5_f64.to_be_bytes(),),));
    a.expect::<()>(GRANT);
    let (why, metrics) = (status.why(""), status.get("/executions/1/metrics"));
    assert!(why.contains("time 2.5"), "{why}");
    assert!(metrics.contains("tagline_logical_time_ticks 2.5"), "{metrics}");
    a.resign();
    a.done(DESTROY, ("x",));
    server.await_log("destroyed: ");

    let table = Process::spawn(tagline(&format!("trace {folder}/run-1.tagline --format csv"))).exit().log;
    assert!(table.contains(",2.5,"), "{table}");
}

#[test]
fn an_execution_says_who_is_reconnecting_who_was_lost_and_how_it_ended() {
    let mut server = Server::start("--status 0 --set limits.resume_window=10min");
    let status = Status::of(&mut server);
    let why = |test: fn(&Value) -> bool| status.await_answer("/executions/1/why.json", test);
    let [mut a, mut b] = server.execution("x", ["a", "b"]);
    a.keep_time();
    b.hang_up();
    why(|why| why["blockers"][0]["cause"] == "reconnecting");
    assert!(status.why("").contains("Federate 1 (b) is reconnecting"));
    assert!(status.get("/executions/1/metrics").contains("tagline_federates{state=\"reconnecting\"} 1"));
    b.reconnect();
    b.done(ADVANCE, (time(1),));
    why(|why| why["blockers"] == json!([]));

    b.client.send(FrameType::Terminate, BytesMut::new());
    b.flush();
    why(|why| why["lost"][0]["name"] == "b");
    a.done(ADVANCE, (time(14_000_000_000),));
    a.expect_grant(14_000_000_000);
    a.resign();
    a.done(DESTROY, ("x",));
    let why = why(|why| why["end"]["verdict"] == "failed");
    assert_eq!(why["explanation"][0], "The run failed at logical time 14,000,000,000.");
    assert!(status.get("/").contains("x</a> <span>failed</span>"));
    assert!(status.get("/metrics").contains("tagline_executions 0"));
}

mod page {
    use super::*;

    #[test]
    #[ignore = "needs Chromium"]
    fn an_executions_page_shows_who_is_reconnecting_and_is_there_after_the_end() {
        let mut browser = Browser::start();
        let mut server = Server::start("--status 0 --set limits.resume_window=10min");
        let address = format!("{}/executions/1/", Status::of(&mut server).0);
        let [mut a, mut b] = server.execution("x", ["a", "b"]);
        a.keep_time();
        b.keep_time();
        a.done(ADVANCE, (time(14_000_000_000),));
        b.hang_up();
        browser.open(&address);
        browser.await_text(&cell(1, "State"), "reconnecting");
        assert_eq!(browser.text(&cell(0, "Next tag")), "14,000,000,000 ticks");
        browser.photograph("reconnecting");

        b.reconnect();
        b.resign();
        a.expect_grant(14_000_000_000);
        a.resign();
        a.done(DESTROY, ("x",));
        browser.await_text("#stage", "completed");
        browser.open(&address);
        browser.await_text("#figures", "Final time\n14,000,000,000 ticks");
    }
}
