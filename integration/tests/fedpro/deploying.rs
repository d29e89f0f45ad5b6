//! Deployments with `kind = "hla"`.

use std::fs;
use std::net::SocketAddr;

use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;

use super::federate::*;
use super::{FOM, file};
use crate::harness::{Process, tagline};

const HLA: &str = "[hla]\nmodules = [\"test.xml\"]\ntime = \"integer\"\n";
/// The test plays the federate, while this process stands for it.
const STARTED: &str = r#"
[[federate]]
name = "a"
kind = "hla"
environment = { FEDPRO_CLIENT_OVERRIDES = "asyncUpdates=true" }
command = ["sh", "-c", "trap 'exit 0' USR1; echo \"pid $$ has $FEDPRO_CLIENT_OVERRIDES\"; while :; do sleep 0.05; done"]
"#;
const AWAITED: &str = "[[federate]]\nname = \"b\"\nkind = \"hla\"\n";

fn start(command: &str, sections: &[&str]) -> (TempDir, Process) {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("test.xml"), FOM).unwrap();
    fs::write(folder.path().join("x.toml"), format!("[federation]\nname = \"x\"\n{}", sections.concat())).unwrap();
    let process = Process::spawn(tagline(&format!("{command} {}/x.toml", folder.path().display())));
    (folder, process)
}

/// The process that stands for federate `a`, and the settings that it was given.
fn started(run: &mut Process) -> (Pid, String) {
    let line = run.await_log("| pid ");
    let (pid, settings) = line.split_once(" has ").unwrap();
    (Pid::from_raw(pid.parse().unwrap()).unwrap(), settings.trim().into())
}

fn connect(address: SocketAddr, settings: &str) -> Federate {
    let mut federate = Federate::open(address);
    federate.done(CONNECT_WITH_CONFIGURATION, (("", "", settings),));
    federate
}

#[test]
fn a_run_points_its_federates_at_the_execution_and_answers_them_to_the_end() {
    let (_folder, mut run) = start("run", &[HLA, STARTED, AWAITED]);
    let address = run.await_address();
    let (pid, settings) = started(&mut run);
    assert_eq!(settings, format!("connect.hostname=127.0.0.1,connect.port={},asyncUpdates=true", address.port()));

    let mut a = connect(address, "");
    a.refused(DESTROY, ("x",), "FederatesCurrentlyJoined");
    a.refused(CREATE, ("x", file("test.xml", FOM)), "FederationExecutionAlreadyExists");
    assert!(a.refused(CREATE, ("y", file("test.xml", FOM)), "RTIinternalError").contains("only the execution \"x\""));
    let (mut a, mut b) = (a.joined("x", "a"), connect(address, "").joined("x", "b"));
    a.send(b"hello", None);
    assert_eq!(b.expect_note(RECEIVE), "hello");
    a.resign();
    b.resign();
    a.refused(DESTROY, ("x",), "FederationExecutionDoesNotExist");
    drop((a, b));
    kill_process(pid, Signal::USR1).unwrap();
    run.exit().assert_calm();
}

#[test]
fn a_process_that_dies_is_lost_without_waiting_for_a_resume() {
    let (_folder, mut run) = start("run", &["secret = \"abc\"\n[limits]\nresume_window = \"1 h\"\n", HLA, STARTED]);
    let address = run.await_address();
    let (pid, settings) = started(&mut run);
    let version = settings.split(',').find(|setting| setting.starts_with("API.version")).unwrap();
    Federate::open(address).refused(CONNECT, (), "Unauthorized");
    connect(address, version).joined("x", "a").hang_up();
    kill_process(pid, Signal::KILL).unwrap();
    run.exit().assert_reports(1, &["lost \"a\"", "its process"]);
}

#[test]
fn a_file_that_cannot_work_says_why() {
    let native = "[[federate]]\nname = \"n\"\n";
    for (command, sections, cause) in [
        ("check", &[AWAITED][..], "hla.modules"),
        ("check", &[&HLA.replace("test.xml", "gone.xml"), AWAITED], "gone.xml"),
        ("check", &[&HLA.replace("integer", "float"), AWAITED, native], "hla.time"),
        ("check", &["address = \"0.0.0.0\"\n", HLA, AWAITED], "beyond loopback"),
        ("check", &["secret = \"a,b\"\n", HLA, AWAITED], "no comma"),
        ("serve --port 0", &[HLA, AWAITED], "`tagline hla`"),
    ] {
        start(command, sections).1.exit().assert_reports(255, &[cause]);
    }
}
