//! `tagline lf`. Each test's last wait also shows that no process is left behind.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use rustix::process::{Pid, Signal, getpgid, kill_process, kill_process_group};
use tagline_protocol::Tag;
use tagline_protocol::lf::ToFederate;
use tempfile::TempDir;

use crate::harness::{Federate, ID, Process, Rti, tagline};

const PLAN: &str = "left -> right";
const SUCCEED: Signal = Signal::USR1;
const FAIL: Signal = Signal::USR2;

/// A compiled program, in a folder whose name a shell would make much of.
struct Project {
    folder: PathBuf,
    script: String,
    _root: TempDir,
}

impl Project {
    fn new() -> Self {
        let root = tempfile::tempdir().unwrap();
        let folder = root.path().join("Ann's \"work\" $(touch oops) `touch oops`");
        let generated = folder.join("fed-gen/Plant");
        fs::create_dir_all(generated.join("bin")).unwrap();
        // A child writes this file. Another test's fork could inherit our descriptor and keep it busy.
        let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("integration/tests/fixtures/federate.sh");
        assert!(Command::new("cp").arg(source).arg(generated.join("bin/federate")).status().unwrap().success());
        fs::set_permissions(generated.join("bin/federate"), Permissions::from_mode(0o755)).unwrap();
        let script =
            include_str!("fixtures/launcher.sh").replace("@FOLDER@", generated.to_str().unwrap()).replace("@ID@", ID);
        fs::write(folder.join("Plant"), &script).unwrap();
        Self { folder, script, _root: root }
    }

    fn command(&self, options: &str, arguments: &[&str]) -> Command {
        let mut command = tagline(&format!("lf --address 127.0.0.1 --set port=0 {options} Plant"));
        command.args(arguments).current_dir(&self.folder).env("TMPDIR", &self.folder);
        command
    }

    fn launch(&self, arguments: &[&str]) -> Rti {
        Rti::spawn(PLAN, self.command("", arguments))
    }

    fn assert_unchanged(&self) {
        let mut names: Vec<_> = fs::read_dir(&self.folder).unwrap().map(|entry| entry.unwrap().file_name()).collect();
        names.sort();
        assert_eq!(names, ["Plant", "fed-gen"]);
        assert_eq!(fs::read_to_string(self.folder.join("Plant")).unwrap(), self.script);
    }
}

fn pid_of(launch: &mut Process, name: &str) -> Pid {
    let pid = launch.await_log(&format!("{name} runs as ")).split(' ').next().unwrap().parse().unwrap();
    Pid::from_raw(pid).unwrap()
}

fn end(launch: &mut Process, name: &str, signal: Signal) {
    kill_process(pid_of(launch, name), signal).unwrap();
}

#[test]
fn a_script_runs_under_tagline_with_its_arguments_and_no_file_changes() {
    let project = Project::new();
    for first in ["-nt", "-l"] {
        let mut launch = project.launch(&[first, "two words", "--help"]);
        assert!(launch.await_log("left runs as ").ends_with(&format!("<{first}><two words><--help>")));
        launch.start::<2>().into_iter().for_each(Federate::resign);
        end(&mut launch, "left", SUCCEED);
        end(&mut launch, "right", SUCCEED);

        let exit = launch.exit();
        exit.assert_calm();
        assert_eq!(exit.log.contains("logged "), first == "-l");
        project.assert_unchanged();
    }
}

#[test]
fn the_command_typed_into_tmux_starts_tagline() {
    let project = Project::new();
    let mut launch = project.launch(&["-x"]);
    let federates = launch.start::<2>();
    launch.finish(federates).assert_calm();
    project.assert_unchanged();
}

#[test]
fn a_process_that_fails_is_reported_even_if_the_rti_saw_nothing_wrong() {
    let project = Project::new();
    let mut launch = project.launch(&[]);
    launch.start::<2>().into_iter().for_each(Federate::resign);
    end(&mut launch, "left", SUCCEED);
    end(&mut launch, "right", Signal::KILL);
    launch.exit().assert_reports(1, &["error: federate 1 (right) was killed by SIGKILL"]);
}

#[test]
fn a_lost_federate_has_its_name_from_the_script_and_the_others_carry_on() {
    let project = Project::new();
    let mut launch = Rti::spawn(PLAN, project.command("--log-level debug", &[]));
    let [left, mut right] = launch.start();
    left.reset();
    end(&mut launch, "left", FAIL);
    right.enter_first_tag();
    launch.await_log("process has ended after the start");
    right.round_trip();
    right.resign();
    end(&mut launch, "right", SUCCEED);

    let exit = launch.exit();
    exit.assert_reports(1, &["ERROR", "federate 0 (left)"]);
    exit.assert_reports(1, &["error: federate 0 (left) exited with status 3"]);
    exit.assert_reports(1, &["error: the RTI exited with status 1"]);
    assert!(!exit.log.lines().any(|line| line.contains("(right) ") && !line.contains("DEBUG")), "{}", exit.log);
}

#[test]
fn a_federate_that_dies_before_joining_ends_the_run() {
    let project = Project::new();
    let mut launch = project.launch(&[]);
    launch.await_log("left runs as ");
    end(&mut launch, "right", FAIL);

    let exit = launch.exit();
    exit.assert_reports(1, &["error: federate 1 (right) exited with status 3"]);
    exit.assert_reports(1, &["error: federate 0 (left) had to be stopped"]);
}

#[test]
fn an_rti_that_cannot_start_ends_the_run_before_any_federate() {
    let project = Project::new();
    let mut command = project.command("--trace no/such/folder.lft", &[]);
    command.env("PAUSE", "600");
    let exit = Process::spawn(command).exit();
    exit.assert_reports(1, &["error: the RTI exited with status 1"]);
    assert!(!exit.log.contains("runs as"));
}

#[test]
fn an_interrupt_reaches_the_federates_through_the_rti() {
    let project = Project::new();
    let mut launch = project.launch(&[]);
    let federates = launch.start::<2>();
    launch.await_log("right runs as ");
    launch.signal(Signal::INT);
    for mut federate in federates {
        assert_eq!(federate.await_close(), [ToFederate::Failed]);
    }
    launch.exit().assert_reports(2, &["interrupted"]);
    project.assert_unchanged();
}

#[test]
fn ctrl_c_during_the_scripts_pause_starts_no_federate() {
    let project = Project::new();
    let mut command = project.command("", &[]);
    // An exported function stands in for a `sleep` that the terminal interrupts.
    command.env("BASH_FUNC_sleep%%", "() { return 130; }");
    let exit = Process::spawn(command).exit();
    exit.assert_reports(2, &["interrupted"]);
    assert!(!exit.log.contains("runs as"));
}

#[test]
fn what_cannot_be_launched_gets_one_line() {
    let project = Project::new();
    let remote =
        format!("{}echo \"#### Launching the runtime infrastructure (RTI) on remote host lab.\"\n", project.script);
    fs::write(project.folder.join("Remote"), remote).unwrap();
    for (arguments, status, cause) in [
        ("Remote", 1, "runs its RTI on the host lab"),
        ("Missing", 1, "Missing: No such file"),
        ("fed-gen/Plant/bin/federate", 1, "not the launch script of a federation"),
        ("--scheduler fast Plant", 255, "--scheduler: must be one of"),
    ] {
        let mut command = tagline(&format!("lf {arguments}"));
        command.current_dir(&project.folder);
        let exit = Process::spawn(command).exit();
        exit.assert_reports(status, &[cause]);
        assert_eq!(exit.log.lines().count(), 1);
    }
}

#[test]
fn the_names_of_a_large_bank_reach_the_rti() {
    let project = Project::new();
    let banners = (0..900).map(|member| format!("echo '#### Launching the federate {}{member} '\n", "x".repeat(200)));
    let script = project.script.replace("-n 2", "-n 902") + &String::from_iter(banners);
    fs::write(project.folder.join("Plant"), script).unwrap();
    let mut command = project.command("--start-timeout 1ms", &[]);
    command.env("PAUSE", "600");
    Process::spawn(command).exit().assert_reports(1, &["still missing", "federate 2 (xxx", "894 more"]);
}

#[cfg(target_os = "linux")]
#[test]
fn a_stopped_federate_is_named() {
    let project = Project::new();
    let mut launch = project.launch(&[]);
    let right = pid_of(&mut launch, "right");
    // The terminal stops a whole group.
    kill_process_group(getpgid(Some(right)).unwrap(), Signal::TTIN).unwrap();
    launch.await_log("warning: federate 1 (right) is stopped");
    launch.signal(Signal::INT);
    launch.exit().assert_reports(2, &["interrupted"]);
}

#[test]
fn the_rti_is_told_of_a_killed_federate_that_seemed_to_have_finished() {
    let project = Project::new();
    let mut launch = Rti::spawn(PLAN, project.command("--on-failure stop", &[]));
    let [mut left, mut right] = launch.start();
    right.net(Tag::FOREVER);
    right.round_trip();
    end(&mut launch, "right", Signal::KILL);
    left.await_signal(|signal| matches!(signal, ToFederate::StopRequest(_)).then_some(()));
    left.resign();
    end(&mut launch, "left", SUCCEED);
    launch.exit().assert_reports(1, &["ERROR", "federate 1 (right)", "its process was killed by SIGKILL"]);
}
