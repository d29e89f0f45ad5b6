//! The federates' processes under `tagline run`, and the signals that they and the launcher get.

use std::os::unix::process::CommandExt;
use std::process::Command;

use rustix::fs::{Mode, OFlags};
use rustix::process::{Pid, Signal, ioctl_tiocsctty, kill_process, setsid};
use rustix::pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt};

use super::Project;
use crate::harness::Process;

const BRIEF: &str = "stop_after = '0'";

fn pid_after(run: &mut Process, text: &str) -> Pid {
    Pid::from_raw(run.await_log(text).parse().unwrap()).unwrap()
}

#[test]
fn a_wrapper_that_signals_its_own_group_harms_no_other() {
    // Opening the FIFO makes each wait for the other, and `slow` then reads until `tidy` has gone.
    let tidy = r#"play; exec 3>cue; trap "" TERM; kill 0"#;
    let project = Project::of_scripts(BRIEF, &[("tidy", tidy), ("slow", "play; cat cue")]);
    project.make_fifo("cue");
    let mut run = project.start("run plant.toml");
    run.exit().assert_calm();
}

#[test]
fn a_status_is_seen_though_the_launcher_was_started_with_sigchld_ignored() {
    let project = Project::of_scripts(BRIEF, &[("late", "play; exit 3")]);
    let mut command = project.command("run plant.toml");
    let ignore_children = || {
        // SAFETY: no handler is set.
        unsafe { libc::signal(libc::SIGCHLD, libc::SIG_IGN) };
        Ok(())
    };
    // SAFETY: it makes one plain system call.
    unsafe { command.pre_exec(ignore_children) };
    Process::spawn(command).exit().assert_reports(1, &["error: late exited with status 3"]);
}

#[test]
fn a_federate_that_asks_for_the_terminal_is_named_and_stops_no_other() {
    let scripts = [("asker", "play; read password </dev/tty"), ("other", "play; cat cue")];
    let project = Project::of_scripts("stop_after = '0'\non_failure = 'continue'", &scripts);
    project.make_fifo("cue");
    let master = openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY).unwrap();
    grantpt(&master).and_then(|()| unlockpt(&master)).unwrap();
    let name = ptsname(&master, Vec::new()).unwrap();
    let terminal = rustix::fs::open(name, OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC, Mode::empty()).unwrap();
    let mut command = project.command("run plant.toml");
    // SAFETY: both are plain system calls.
    unsafe { command.pre_exec(move || Ok(setsid().and_then(|_| ioctl_tiocsctty(&terminal))?)) };

    let mut run = Process::spawn(command);
    run.await_log("asker asked for the terminal, as for a password");
    project.write("cue", "went on\n");
    let exit = run.exit();
    exit.assert_reports(1, &["error: asker asked for the terminal and was killed"]);
    assert!(exit.log.contains("other | went on"), "{}", exit.log);
}

#[test]
fn a_stopped_federate_is_named_and_may_go_on() {
    let project = Project::of_scripts(BRIEF, &[("model", "echo $$; kill -s STOP $$; play")]);
    let mut run = project.start("run plant.toml");
    let model = pid_after(&mut run, "model | ");
    run.await_log("model has been stopped by a signal");
    kill_process(model, Signal::CONT).unwrap();
    assert_eq!(run.exit().log.matches("has been stopped").count(), 1);
    assert_eq!(run.exit().status, 0);
}

#[test]
fn a_hangup_interrupts_a_run_unless_nohup_ignores_it() {
    let project = Project::of_scripts(BRIEF, &[("model", "echo waiting; cat cue; play")]);
    project.make_fifo("cue");
    let mut run = project.start("run plant.toml");
    run.await_log("model | waiting");
    run.signal(Signal::HUP);
    run.exit().assert_reports(2, &["plant was interrupted"]);

    let mut nohup = Command::new("nohup");
    nohup.args([env!("CARGO_BIN_EXE_tagline"), "run", "plant.toml"]).current_dir(project.folder());
    let mut run = Process::spawn(nohup);
    run.await_log("model | waiting");
    run.signal(Signal::HUP);
    project.write("cue", "");
    run.exit().assert_calm();
}
