//! `--record` and `tagline trace`.

use std::fs;
use std::path::Path;
use std::time::Instant;

use rustix::process::Signal;
use serde_json::Value;
use tagline_protocol::recording::{Encoder, Header};
use tagline_protocol::{Delay, FederateId, Kind, Record, Tag, TimeUnit};
use tempfile::TempDir;

use crate::harness::{Exit, Federate, ID, PATIENCE, Process, Rti, START, ms, tagline};

const VERSION_1: &[u8] = include_bytes!("fixtures/version-1.tagline");
const NAMES: [&str; 2] = ["=1+\"1\"", "<script>&"];

fn trace(folder: &TempDir, arguments: &str) -> Exit {
    let mut command = tagline(&format!("trace {arguments}"));
    command.current_dir(folder);
    Process::spawn(command).exit()
}

#[track_caller]
fn export(folder: &TempDir, arguments: &str) -> String {
    let exit = trace(folder, &format!("run {arguments}"));
    exit.assert_calm();
    exit.log
}

fn folder_with(recording: &[u8]) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("run"), recording).unwrap();
    folder
}

/// Three messages, at 0, 1 and 2 ms, between federates with awkward names.
fn recorded_pair() -> (TempDir, Rti, [Federate; 2]) {
    let folder = tempfile::tempdir().unwrap();
    let mut command = Rti::command("a -> b", &format!("-d -t --record run --set names={}", NAMES.join(",")));
    command.current_dir(&folder);
    let rti = Rti::spawn("a -> b", command);
    let [mut a, mut b] = rti.start();
    b.net(START);
    b.round_trip();
    for step in 0..3 {
        a.send(b.id, ms(step), "private payload");
        a.net(ms(step + 1));
        b.await_tag(ms(step));
        b.complete(ms(step), ms(step + 1));
        b.round_trip();
    }
    (folder, rti, [a, b])
}

/// The words of the summary's row for a federate.
fn row<'a>(summary: &'a str, name: &str) -> Vec<&'a str> {
    let rows = summary.lines().map(|line| Vec::from_iter(line.split_whitespace()));
    rows.into_iter().find(|row| row.get(1) == Some(&name)).unwrap_or_else(|| panic!("{summary}"))
}

fn cell<'a>(summary: &'a str, name: &str, title: &str) -> &'a str {
    row(summary, name)[row(summary, "Federate").iter().position(|&other| other == title).unwrap()]
}

#[test]
fn a_recording_has_every_signal_and_neither_payloads_nor_the_secret() {
    let (folder, mut rti, federates) = recorded_pair();
    rti.finish(federates).assert_calm();
    let bytes = fs::read(folder.path().join("run")).unwrap();
    let text = String::from_utf8_lossy(&bytes);
    assert!(!text.contains(ID) && !text.contains("private"));
    assert!(fs::metadata(folder.path().join("rti.lft")).unwrap().len() > 1000);

    let summary = export(&folder, "");
    assert_eq!(["NET", "MSG"].map(|signal| cell(&summary, NAMES[0], signal)), ["3", "3"]);
    assert_eq!(["NET", "LTC", "MSG"].map(|signal| cell(&summary, NAMES[1], signal)), ["4", "3", "0"]);
    assert!(summary.contains("45 bytes of payload") && summary.contains(&format!("longest: {} for", NAMES[0])));
}

#[test]
fn exports_keep_to_their_window_and_names_stay_text() {
    let (folder, mut rti, federates) = recorded_pair();
    rti.finish(federates).assert_calm();

    let table = export(&folder, "--format csv --from 1ms --to 1ms --federates 0");
    let rows = Vec::from_iter(table.lines().skip(1).map(|line| line.split_once(',').unwrap().1));
    assert_eq!(rows, [r#"0,"'=1+""1""",to_rti,NET,1000000,0,,,"#, r#"0,"'=1+""1""",to_rti,MSG,1000000,0,1,0,15"#]);

    for file in ["out.svg", "out.HTML"] {
        export(&folder, &format!("--from 2ms --to 2ms --federates {},0 -o {file}", NAMES[1]));
        let diagram = fs::read_to_string(folder.path().join(file)).unwrap();
        assert!(diagram.contains("&lt;script&gt;&amp;") && !diagram.contains("<script"));
        assert_eq!(
            ["MSG (2ms, 0)", "MSG (1ms, 0)", "TAG &lt; (3ms, 0)"].map(|text| diagram.matches(text).count()),
            [2, 0, 1]
        );
    }
    assert!(export(&folder, "--format svg --limit 4").contains("The first 4 of "));

    let timeline: Value = serde_json::from_str(&export(&folder, "--format perfetto")).unwrap();
    let events = timeline["traceEvents"].as_array().unwrap();
    let count = |name: &str| events.iter().filter(|event| event["name"] == name).count();
    assert_eq!((count("MSG"), count("LTC")), (6, 3));
    assert!(count(&format!("waits for {}", NAMES[0])) > 0);
    assert!(events.iter().any(|event| event["args"]["name"] == NAMES[1]));
    assert!(events.iter().filter_map(|event| event["ts"].as_f64()).all(|time| time >= 0.0));
}

#[test]
fn the_recording_of_a_killed_rti_is_read_to_its_last_whole_record() {
    let (folder, rti, _federates) = recorded_pair();
    let deadline = Instant::now() + PATIENCE;
    while cell(&trace(&folder, "run").log, NAMES[1], "LTC") != "3" {
        assert!(Instant::now() < deadline, "a quiet run's signals never reached the file");
    }
    rti.signal(Signal::KILL);
    let exit = trace(&folder, "run");
    exit.assert_reports(0, &["run is cut short after"]);
    assert_eq!(cell(&exit.log, NAMES[0], "MSG"), "3");
}

#[test]
fn a_recording_of_version_1_still_opens() {
    let summary = export(&folder_with(VERSION_1), "");
    assert_eq!(["NET", "MSG"].map(|signal| cell(&summary, "sender", signal)), ["10", "3"]);
    assert!(
        summary.starts_with("The recording does not say how the run ended.\nIt got at least as far as "),
        "{summary}"
    );
    let table = export(&folder_with(VERSION_1), "--format csv");
    assert!(table.contains(",1,receiver,from_rti,MSG,2000000000,0,1,0,5\n"), "{table}");
}

#[test]
fn a_file_or_a_request_that_cannot_be_served_gets_a_clear_message() {
    let with_byte = |place: usize, byte| [&VERSION_1[..place], &[byte], &VERSION_1[place + 1..]].concat();
    let last = VERSION_1.len() - 1;
    for (recording, arguments, status, cause) in [
        (&[][..], "run", 1, "cannot read run: it is empty"),
        (b"time,signal\n1,NET\n2,TAG\n3,LTC\n", "run", 1, "not a Tagline recording"),
        (&VERSION_1[..25], "run", 1, "cut short inside its header"),
        (&with_byte(18, 3), "run", 1, "format version 3, and this release reads up to 2"),
        (&with_byte(last, 0xc1), "run", 1, &format!("damaged at byte {last}")),
        (&VERSION_1[..last - 1], "run", 0, "is cut short after"),
        (VERSION_1, "missing", 1, "cannot read missing"),
        (VERSION_1, "run --federates sender,7", 255, "no federate \"7\""),
        (VERSION_1, "/dev/stdin", 1, "must be a file, not a pipe"),
        (VERSION_1, "run --format csv --limit 2", 255, "--limit is for summaries and diagrams"),
        (VERSION_1, "run --from 10", 255, "has no unit"),
        (VERSION_1, "run --from 2s --to 1s", 255, "--from is later than --to"),
        (VERSION_1, "run -o run.png", 255, "must end in"),
        (VERSION_1, "run --format csv -o ./run", 1, "the recording itself"),
    ] {
        let folder = folder_with(recording);
        trace(&folder, arguments).assert_reports(status, &[cause]);
        assert_eq!(fs::read(folder.path().join("run")).unwrap(), recording);
    }
    let unwritable = Path::new("no-such-folder/run").display();
    let exit = Process::spawn(Rti::command("a", &format!("--record {unwritable}"))).exit();
    exit.assert_reports(1, &[&format!("cannot write the recording to {unwritable}")]);
}

#[test]
fn a_run_that_cannot_write_both_its_files_keeps_the_earlier_recording() {
    for (trace, cause) in [("./run", "the trace goes there too"), ("no-such-folder/run", "cannot write the trace")] {
        let folder = folder_with(VERSION_1);
        let mut command = Rti::command("a", &format!("--record run --trace {trace}"));
        command.current_dir(&folder);
        Process::spawn(command).exit().assert_reports(1, &[cause]);
        assert_eq!(fs::read(folder.path().join("run")).unwrap(), VERSION_1);
    }
}

#[test]
fn a_reader_that_has_gone_is_no_error_in_any_format() {
    let mut encoder =
        Encoder::new(&Header { federates: 1, names: Vec::new(), origin_ns: 0, unit: TimeUnit::Nanoseconds });
    // More than the buffers on the way hold.
    encoder.extend(&[Record::new(Kind::Net, Some(FederateId(0)), START); 2000]);
    encoder.end();
    let folder = folder_with(encoder.bytes());
    for format in ["summary", "html", "svg", "perfetto", "csv"] {
        let mut command = tagline(&format!("trace run --format {format}"));
        command.current_dir(&folder);
        let (_, unread) = std::io::pipe().unwrap();
        Process::spawn_redirected(command, |command| _ = command.stdout(unread)).exit().assert_calm();
    }
}

/// The summary of a chain from `source` through `relay` to `sink`, given (clock in ms, federate, kind, tag).
/// An ABS goes to the next federate, and from `sink` back to `source`.
fn summary_of_chain(signals: &[(i64, u16, Kind, Tag)]) -> String {
    let names = ["source", "relay", "sink"].map(String::from).into();
    let mut encoder = Encoder::new(&Header { federates: 3, names, origin_ns: 0, unit: TimeUnit::Nanoseconds });
    for from in 0..2 {
        encoder.extend(&[Record::connection(FederateId(from), FederateId(from + 1), Delay::NONE)]);
    }
    for &(clock_ms, federate, kind, tag) in signals {
        let peer = (kind == Kind::AbsentIn).then_some(FederateId((federate + 1) % 3));
        encoder.extend(&[Record {
            wall_ns: ms(clock_ms).time_ns(),
            peer,
            ..Record::new(kind, Some(FederateId(federate)), tag)
        }]);
    }
    encoder.end();
    export(&folder_with(encoder.bytes()), "")
}

/// How long it waited, and how long it held others.
fn times<'a>(summary: &'a str, name: &str) -> [&'a str; 2] {
    *row(summary, name).last_chunk().unwrap()
}

#[test]
fn a_wait_inside_a_zero_delay_cycle_is_put_down_to_the_member_that_was_late() {
    let ptags = [0, 1, 2].map(|federate| (0, federate, Kind::Ptag, START));
    let absents = [(70, 0), (71, 1), (73, 2)].map(|(clock_ms, federate)| (clock_ms, federate, Kind::AbsentIn, START));
    let summary = summary_of_chain(&[ptags, absents].concat());
    assert_eq!(times(&summary, "source"), ["3.0ms", "140.0ms"]);
    assert_eq!(times(&summary, "relay"), ["70.0ms", "1.0ms"]);
}

#[test]
fn a_wait_is_put_down_to_its_root_and_only_from_when_its_tag_was_due() {
    let summary = summary_of_chain(&[
        (0, 1, Kind::Net, ms(10)),
        (0, 2, Kind::Net, ms(10)),
        (100, 0, Kind::Net, ms(500)),
        (100, 1, Kind::Tag, ms(10)),
        (105, 1, Kind::Net, ms(400)),
        (105, 2, Kind::Tag, ms(10)),
        // Granted before the clock reaches it, so nobody was held up.
        (300, 0, Kind::Net, ms(600)),
        (300, 1, Kind::Tag, ms(400)),
    ]);
    assert_eq!(times(&summary, "source"), ["0", "180.0ms"]);
    assert_eq!(times(&summary, "relay"), ["90.0ms", "5.0ms"]);
    assert_eq!(times(&summary, "sink"), ["95.0ms", "0"]);
}
