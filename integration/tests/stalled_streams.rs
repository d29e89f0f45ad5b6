//! A log or a file that takes nothing more stops no federate for good, and no signal.

use std::fs;
use std::io::{self, BufRead, BufReader, PipeReader, Read, Write};
use std::process::Command;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use rustix::process::Signal;
use tagline_protocol::lf::FromFederate;

use crate::harness::{Federate, ID, Process, Rti, START, ms, shrink, tagline};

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
    a.net(ms(1));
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
    let reader = thread::spawn(move || io::read_to_string(&mut log).unwrap());
    assert_eq!(rti.finish(federates).status, 0);
    let log = reader.join().unwrap();
    assert!(log.contains("starting 2 federates") && log.contains("signals: "), "{log}");
}

/// A federate whose every NET is recorded, in a FIFO that nobody reads yet.
struct Recorded {
    rti: Rti,
    federate: Federate,
    fifo: fs::File,
    folder: tempfile::TempDir,
}

impl Recorded {
    /// Their records are several times what may wait for the disk.
    const NETS: i64 = 1_000_000;

    /// Returns once the RTI has found the recording stalled. The thread ends when the RTI has taken all the NETs.
    fn stalled() -> (Self, JoinHandle<io::Result<()>>) {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("fifo");
        assert!(Command::new("mkfifo").arg(&path).status().unwrap().success());
        let fifo = thread::spawn(|| fs::File::open(path).unwrap());
        let mut command = Rti::command("a", "-d --record fifo --set stall_warning=200ms");
        command.current_dir(&folder);
        let mut rti = Rti::spawn("a", command);
        let [federate] = rti.start();

        let mut nets = Vec::new();
        // The steps are uneven, since a periodic signal takes next to no room.
        let mut rng = fastrand::Rng::with_seed(0);
        for step in 1..=Self::NETS {
            FromFederate::Net(federate.absolute(ms(1000 * step + rng.i64(0..1000)))).encode(&mut nets);
        }
        let mut socket = federate.socket.try_clone().unwrap();
        socket2::SockRef::from(&socket).set_send_buffer_size(16 << 10).unwrap();
        // The RTI holds the run back once a write makes no headway, well after the FIFO has filled.
        socket.set_write_timeout(Some(Duration::from_millis(500))).unwrap();
        let mut sent = 0;
        loop {
            assert!(sent < nets.len(), "the RTI read on, though it could record nothing");
            match socket.write(&nets[sent..nets.len().min(sent + 4096)]) {
                Ok(written) => sent += written,
                Err(error) if error.kind() == io::ErrorKind::WouldBlock && sent > 1 << 20 => break,
                Err(error) => assert!(matches!(error.kind(), io::ErrorKind::WouldBlock | io::ErrorKind::Interrupted)),
            }
        }
        socket.set_write_timeout(None).unwrap();
        let sender = thread::spawn(move || socket.write_all(&nets[sent..]));
        rti.await_log("writing the recording to fifo has stalled");
        (Self { rti, federate, fifo: fifo.join().unwrap(), folder }, sender)
    }
}

#[test]
fn a_stalled_recording_holds_the_run_back_and_loses_no_record() {
    let (Recorded { mut rti, federate, mut fifo, folder }, sender) = Recorded::stalled();
    let mut copy = fs::File::create(folder.path().join("run")).unwrap();
    let reader = thread::spawn(move || io::copy(&mut fifo, &mut copy));
    sender.join().unwrap().unwrap();
    assert_eq!(rti.finish([federate]).status, 0);
    reader.join().unwrap().unwrap();
    let mut summary = tagline("trace run");
    summary.current_dir(&folder);
    let summary = Process::spawn(summary).exit();
    summary.assert_calm();
    assert!(summary.log.contains(&Recorded::NETS.to_string()), "{}", summary.log);
}

#[test]
fn a_signal_ends_a_run_whose_recording_has_stalled() {
    let (mut recorded, _sender) = Recorded::stalled();
    recorded.rti.signal(Signal::TERM);
    recorded.rti.exit().assert_reports(1, &["gave up writing the recording to fifo"]);
}

#[test]
fn a_recording_that_cannot_be_written_is_reported_at_once_and_fails_the_run_at_its_end() {
    let (Recorded { mut rti, mut federate, fifo, folder: _folder }, sender) = Recorded::stalled();
    drop(fifo);
    rti.await_log("cannot write the recording to fifo: Broken pipe");
    sender.join().unwrap().unwrap();
    federate.round_trip();
    assert_eq!(rti.finish([federate]).status, 1);
}
