//! Who was lost, who is stuck and how the run ended, as `why`, the log, the metrics and recordings tell it.

use std::io::{Read, Write};

use rustix::process::Signal;
use serde_json::{Value, json};
use tagline_protocol::Tag;
use tagline_protocol::lf::FromFederate;

use crate::harness::{CONTROL, Launched, Process, Rti, SENSORS, START, Status, ms, tagline};

const HOUR: Tag = ms(3_600_000);

/// Ids and causes.
fn stalled(why: &Value) -> Vec<(u64, &str)> {
    let blockers = why["blockers"].as_array().unwrap().iter().filter(|blocker| blocker["unusual"] == true);
    blockers.map(|blocker| (blocker["id"].as_u64().unwrap(), blocker["cause"].as_str().unwrap())).collect()
}

/// Asks for the end of the run, as an open page does, and then lets `end_run` bring it about.
fn end_after(status: &Status, end_run: impl FnOnce()) -> Value {
    let (mut socket, mut response) = (status.connect(), String::new());
    socket.write_all(b"GET /end.json HTTP/1.1\r\nHost: localhost\r\n\r\n").unwrap();
    // Requests are read in the order in which they came.
    status.get("/why.json");
    end_run();
    socket.read_to_string(&mut response).unwrap();
    serde_json::from_str(response.split_once("\r\n\r\n").unwrap().1).unwrap()
}

#[test]
fn lost_federates_come_first_with_their_reasons() {
    let plan = "killed -> sink; raises -> sink; done -> sink; timer -> sink";
    let (_rti, status, [mut killed, mut sink, mut raises, done, mut timer]) = Rti::observed(plan, "-d");
    timer.idle_until(HOUR);
    killed.idle_until(ms(5));
    sink.net(START);
    done.resign();
    raises.say(FromFederate::Failed);
    status.await_json(|why| why["lost"][0]["id"] == 2);
    killed.reset();
    let why = status.await_json(|why| why["lost"][1]["id"] == 0);

    assert_eq!(why["lost"][0], json!({"id": 2, "name": "raises", "reason": "it reported a failure"}));
    let text = status.why("");
    assert!(text.starts_with("Federate 2 (raises) was lost: it reported a failure.\nFederate 0 (killed) was lost: "));
    let metrics = status.get("/metrics");
    assert!(metrics.contains("{state=\"lost\"} 2\n") && metrics.contains("{state=\"gone\"} 1\n"), "{metrics}");
}

#[test]
fn whoever_has_asked_is_told_the_verdict_and_the_final_time() {
    let (_rti, status, [mut a, mut b]) = Rti::observed("a -> b", "-d");
    a.idle_until(ms(7));
    b.idle_until(ms(7));
    let end = end_after(&status, || {
        a.resign();
        b.await_tag(ms(7));
        b.resign();
    });
    assert_eq!(end["explanation"], json!(["The run completed at logical time 7ms."]));
    assert_eq!((&end["end"]["verdict"], &end["logical_time"]), (&json!("completed"), &json!(7_000_000)));

    let rti = &mut Rti::awaiting("a; b", "--status 0");
    let end = end_after(&rti.status(), || rti.signal(Signal::INT));
    assert_eq!(end["explanation"][0], "The run was interrupted before it started.");
    assert_eq!(end["end"]["awaited"], json!([0, 1]));
}

#[test]
fn a_stopped_member_of_a_native_cycle_is_blamed_alone_wherever_it_stops() {
    let mut run = Launched::start(CONTROL, "--set stop_after=10min --set stall_warning=150ms");
    for (id, name) in [(0, "motor"), (1, "controller")].repeat(4) {
        run.signal_federate(name, Signal::STOP);
        // On a loaded machine the other may be late for a moment, but it cannot stay so.
        let why = run.status.await_json(|why| stalled(why).iter().map(|&(id, _)| id).eq([id]));
        assert_eq!(why["blockers"][0]["certain"], true, "{why}");
        run.signal_federate(name, Signal::CONT);
        run.status.await_json(|later| later["logical_time"].as_u64() > why["logical_time"].as_u64());
    }
}

#[test]
fn a_pipelines_stopped_sink_is_named_and_its_stopped_source_is_named_or_not_known() {
    let pipeline = SENSORS.replace("report_every = 1000", "report_every = 50");
    let mut run = Launched::start(&pipeline, "--set pacing=real-time --set stop_after=10min --set stall_warning=200ms");
    run.signal_federate("logger", Signal::STOP);
    run.status.await_json(|why| stalled(why) == [(2, "silent")]);
    run.await_log("Federate 2 (logger) is slow or silent");
    run.signal_federate("logger", Signal::CONT);

    run.signal_federate("sensor", Signal::STOP);
    let is_not_known = |why: &Value| why["not_known"].as_array().unwrap().contains(&json!(0));
    let why =
        run.status.await_json(|why| stalled(why) == [(0, "silent")] || stalled(why).is_empty() && is_not_known(why));
    assert!(!why["explanation"][0].as_str().unwrap().contains("real time"), "{why}");
}

#[test]
fn a_recording_tells_the_ending_the_time_reached_and_who_was_waited_for() {
    let recording = tempfile::NamedTempFile::new().unwrap();
    let path = recording.path().display();
    let summary = || Process::spawn(tagline(&format!("trace {path}"))).exit().log;
    // The sink has announced an event at one minute, and the source hangs at 5 ms.
    let hung = || {
        let flags = format!("-d --record {path} --set stall_warning=50ms");
        let (mut rti, [mut source, mut sink]) = Rti::started("source -> sink", &flags);
        source.idle_until(ms(4));
        source.net(ms(5));
        sink.idle_until(ms(60_000));
        rti.await_log("has not moved on from (5ms, 0)");
        (rti, source, sink)
    };

    let (mut rti, source, sink) = hung();
    rti.signal(Signal::INT);
    for mut federate in [source, sink] {
        federate.await_close();
    }
    rti.exit();
    let text = summary();
    assert!(text.starts_with("The run was interrupted at logical time 4ms.\n"), "{text}");
    assert!(text.contains("At the end it waited for federate 0 (source)."), "{text}");

    let (mut rti, source, sink) = hung();
    source.reset();
    rti.await_log("lost federate 0");
    sink.reset();
    rti.exit();
    let text = summary();
    assert!(text.starts_with("The run failed at logical time 4ms.\nFederate 0 (source) was lost: "), "{text}");

    let (rti, _source, _sink) = hung();
    let deadline = std::time::Instant::now() + crate::harness::PATIENCE;
    while !summary().contains("Waited for at the last record: source.") || !summary().contains("(4ms, 0)") {
        assert!(std::time::Instant::now() < deadline, "{}", summary());
    }
    rti.signal(Signal::KILL);
    let text = summary();
    let expected =
        "The recording is cut short, so how the run ended is not known.\nIt got at least as far as (4ms, 0).";
    assert!(text.starts_with(expected), "{text}");
}

#[test]
fn the_diagram_of_a_broadcast_names_both_ends_and_the_port_and_says_its_cuts_at_the_top() {
    let folder = tempfile::tempdir().unwrap();
    let bank = include_str!("../../config/examples/bank.toml").replace("count = 1000", "count = 40");
    std::fs::write(folder.path().join("bank.toml"), bank).unwrap();
    let run = |arguments: &str| {
        let mut command = tagline(arguments);
        command.current_dir(&folder);
        let exit = Process::spawn(command).exit();
        assert_eq!(exit.status, 0, "{}", exit.log);
        exit.log
    };
    run("run bank.toml --record run --set stop_after=50ms --set start_delay=0");

    let diagram = run("trace run --format svg");
    assert_eq!(diagram.matches(">to worker[0] +39, port round</text>").count(), 1, "{diagram}");
    assert_eq!(diagram.matches(">from dispatcher, port round</text>").count(), 31);
    assert_eq!(diagram.matches(">to collector, port results</text>").count(), 31);
    let diagram = run("trace run --format svg --limit 9");
    let (top, _) = diagram.split_once(r#"<path class="lifeline""#).unwrap();
    for part in ["The first 9 of ", "The first 32 of 42 federates", "The run completed at logical time 50ms", ">grant<"]
    {
        assert!(top.contains(part), "{top}");
    }
}
