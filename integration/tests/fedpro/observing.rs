//! The status and the recordings of executions.

use super::federate::*;
use super::{FOM, Server, file};
use crate::harness::{Process, Status, tagline};

fn status(server: &mut Server) -> Status {
    Status(server.await_log("status page at http://").trim_end_matches('/').parse().unwrap())
}

#[test]
fn one_status_server_explains_every_execution() {
    let mut server = Server::start("--status 0 --set stall_warning=50ms");
    let status = status(&mut server);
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
    server.await_log("destroyed: ");

    let table = Process::spawn(tagline(&format!("trace {folder}/run-2.tagline --format csv"))).exit().log;
    for row in [",0,a,to_rti,MSG,7,0,,,7\n", ",1,b,from_rti,MSG,7,0,,,7\n"] {
        assert!(table.contains(row), "{table}");
    }
}

#[test]
fn float_times_are_shown_as_numbers() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path().display();
    let mut server = Server::start(&format!("--status 0 --record {folder}/run.tagline"));
    let status = status(&mut server);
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
