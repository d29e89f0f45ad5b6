//! The trace file, read as LF's own tools read it.

use std::fs;
use std::process::Command;

use rustix::process::Signal;
use tagline_protocol::Tag;
use tempfile::TempDir;

use crate::harness::{Federate, Process, Rti, START, ms};

/// Event numbers that every version of LF shares.
const SEND_TAG: i32 = 21;
const SEND_MESSAGE: i32 = 26;

#[derive(Debug)]
struct Record {
    event: i32,
    federate: i32,
    tag: Tag,
}

fn traced_pair(flags: &str) -> (TempDir, Rti, [Federate; 2]) {
    let folder = tempfile::tempdir().unwrap();
    let mut command = Rti::command("a -> b", &format!("-t -d {flags}"));
    command.current_dir(&folder);
    let rti = Rti::spawn("a -> b", command);
    let federates = rti.start();
    (folder, rti, federates)
}

fn exchange(a: &mut Federate, b: &mut Federate, messages: i64) {
    a.net(START);
    b.net(START);
    for step in 0..messages {
        a.send(b.id, ms(step), "traced");
        a.net(ms(step + 1));
        b.await_tag(ms(step));
        b.complete(ms(step), ms(5000));
    }
    b.round_trip();
}

/// Reads the whole file, with tags counted from the start time in its header.
fn read(folder: &TempDir) -> Vec<Record> {
    let bytes = fs::read(folder.path().join("rti.lft")).unwrap();
    let int = |bytes: &[u8], at: usize| i32::from_le_bytes(bytes[at..at + 4].try_into().unwrap());
    let long = |bytes: &[u8], at: usize| i64::from_le_bytes(bytes[at..at + 8].try_into().unwrap());
    let (start_ns, described_objects) = (long(&bytes, 0), int(&bytes, 8));
    assert_eq!(described_objects, 0);

    let (mut records, mut rest) = (Vec::new(), &bytes[12..]);
    while !rest.is_empty() {
        let count = int(rest, 0) as usize;
        assert!((1..=2048).contains(&count));
        for record in rest[4..][..64 * count].chunks(64) {
            assert_eq!((long(record, 8), int(record, 16), long(record, 48), long(record, 56)), (0, -1, 0, 0));
            assert!((long(record, 40) - start_ns).abs() < 600_000_000_000, "the physical time is absolute");
            let tag = Tag::new(long(record, 24).saturating_sub(start_ns), int(record, 32) as u32);
            records.push(Record { event: int(record, 0), federate: int(record, 20), tag });
        }
        rest = &rest[4 + 64 * count..];
    }
    records
}

fn tags(records: &[Record], event: i32, federate: i32) -> Vec<Tag> {
    records
        .iter()
        .filter(|record| (record.event, record.federate) == (event, federate))
        .map(|record| record.tag)
        .collect()
}

#[test]
fn a_trace_holds_every_signal_under_the_numbers_of_its_lf_version() {
    for (flags, messages, [receive_net, receive_ltc, receive_resign, receive_message]) in [
        ("", 1000, [37, 38, 46, 49]),
        ("--lf-version 0.11", 3, [36, 37, 45, 48]),
        ("--lf-version 0.9", 3, [35, 36, 44, 47]),
    ] {
        let (folder, mut rti, [mut a, mut b]) = traced_pair(flags);
        exchange(&mut a, &mut b, messages);
        let last_grant = b.granted;
        rti.finish([b, a]).assert_calm();

        let records = read(&folder);
        let steps: Vec<_> = (0..messages).map(ms).collect();
        assert_eq!(tags(&records, receive_message, 0), steps);
        assert_eq!(tags(&records, SEND_MESSAGE, 1), steps);
        assert_eq!(tags(&records, receive_ltc, 1), steps);
        assert_eq!(tags(&records, receive_net, 0), Vec::from_iter((0..=messages).map(ms)));
        assert_eq!(tags(&records, SEND_TAG, 1).last(), Some(&last_grant));
        assert_eq!([0, 1].map(|federate| tags(&records, receive_resign, federate).len()), [1, 1]);
    }
}

#[test]
fn interrupting_a_stuck_run_saves_its_trace() {
    for receiver_resets in [false, true] {
        let (folder, mut rti, [mut a, mut b]) = traced_pair("");
        exchange(&mut a, &mut b, 100);
        let mut remaining = vec![a];
        if receiver_resets {
            b.reset()
        } else {
            remaining.push(b)
        }
        rti.signal(Signal::INT);

        remaining.into_iter().for_each(|mut federate| _ = federate.await_close());
        assert_eq!(rti.exit().status, 2);
        assert_eq!(tags(&read(&folder), SEND_MESSAGE, 1).len(), 100);
    }
}

#[test]
fn a_trace_that_cannot_be_written_is_reported_before_listening() {
    let exit = Process::spawn(Rti::command("a", "--trace /no/such/folder/rti.lft")).exit();
    exit.assert_reports(1, &["/no/such/folder/rti.lft"]);
    assert_eq!(exit.log.lines().count(), 1);
}

#[test]
fn a_trace_whose_disk_fills_up_is_reported_while_the_run_goes_on() {
    let folder = tempfile::tempdir().unwrap();
    let traced = Rti::command("a -> b", "-t -d");
    let mut command = Command::new("sh");
    command.args(["-c", r#"trap '' XFSZ; ulimit -f 16; exec "$0" "$@""#]);
    command.arg(traced.get_program()).args(traced.get_args()).current_dir(&folder);
    let mut rti = Rti::spawn("a -> b", command);
    let [mut a, mut b] = rti.start();
    exchange(&mut a, &mut b, 1000);
    rti.await_log("cannot write the trace");
    b.round_trip();
    assert_eq!(rti.finish([a, b]).status, 1);
}
