//! A log or a file that takes nothing more stops no federate for good, and no signal.

use std::fs;
use std::io::{self, BufRead, BufReader, PipeReader, Read, Write};
use std::process::Command;

use rustix::process::Signal;

use crate::harness::{Federate, ID, Process, Rti, START, shrink, tagline};

/// Starts an RTI whose standard error is a pipe that is full as soon as the RTI listens.
fn with_full_log(command: Command) -> (Rti, BufReader<PipeReader>) {
    let (reader, mut writer) = io::pipe().unwrap();
    shrink(&reader);
    let log = writer.try_clone().unwrap();
    let process = Process::spawn_redirected(command, |rti| _ = rti.stderr(log));
    let mut reader = BufReader::new(reader);
    let first = reader.by_ref().lines().map(Result::unwrap).find(|line| line.contains("listening on ")).unwrap();
    let address = first.split_once("listening on ").unwrap().1.split(' ').next().unwrap().parse().unwrap();
    // The RTI shares this flag, so the test also shows that it copes with a log that does not block.
    rustix::io::ioctl_fionbio(&writer, true).unwrap();
    while writer.write(b"\n").is_ok() {}
    (Rti::listening("a -> b", process, address), reader)
}

fn exchange_a_message(rti: &Rti) -> [Federate; 2] {
    let [mut a, mut b] = rti.start();
    a.net(START);
    b.net(START);
    a.send(b.id, START, "through");
    a.net(crate::harness::ms(1));
    b.await_tag(START);
    [a, b]
}

#[test]
fn a_run_completes_though_nobody_reads_its_log() {
    let (mut rti, _unread) = with_full_log(Rti::command("a -> b", "--log-level debug"));
    let federates = exchange_a_message(&rti);
    assert_eq!(rti.finish(federates).status, 0);
}

#[test]
fn serve_runs_and_ends_at_a_signal_though_nobody_reads_its_log() {
    let folder = tempfile::tempdir().unwrap();
    let federates = "federate = [{ name = 'a', kind = 'lf' }, { name = 'b', kind = 'lf' }]";
    let text = format!("federation = {{ name = 'plant', secret = '{ID}', start_delay = '0' }}\n{federates}");
    fs::write(folder.path().join("plant.toml"), text).unwrap();
    let mut command = tagline("serve plant.toml --port 0");
    command.current_dir(&folder);
    let (mut server, _unread) = with_full_log(command);
    drop(exchange_a_message(&server));
    server.signal(Signal::TERM);
    assert_eq!(server.exit().status, 0);
}

#[test]
fn a_log_that_is_read_again_has_lost_nothing() {
    let (mut rti, mut log) = with_full_log(Rti::command("a -> b", ""));
    let federates = exchange_a_message(&rti);
    let reader = std::thread::spawn(move || io::read_to_string(&mut log).unwrap());
    assert_eq!(rti.finish(federates).status, 0);
    let log = reader.join().unwrap();
    assert!(log.contains("starting 2 federates") && log.contains("signals: "), "{log}");
}
