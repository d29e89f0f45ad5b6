//! The binary as a shell meets it. The finer points of parsing are unit tests of the `cli` module.

use std::process::Command;
use std::{fs, io};

use crate::harness::{ID, Process, Rti, tagline};

#[test]
fn linked_as_rti_it_runs_a_launch_scripts_line() {
    let folder = tempfile::tempdir().unwrap();
    let link = folder.path().join("RTI");
    std::os::unix::fs::symlink(tagline("").get_program(), &link).unwrap();
    let mut command = Command::new(link);
    command.args(["-i", ID, "-n", "2", "-nt", "0", "-c", "init", "exchanges-per-interval", "10", " "]);
    command.envs([("TAGLINE_PORT", "0"), ("TAGLINE_ADDRESS", "127.0.0.1")]);

    let mut rti = Rti::spawn("a -> b", command);
    let federates = rti.start::<2>();
    let exit = rti.finish(federates);
    exit.assert_calm();
    assert!(
        exit.log.lines().count() <= 6 && exit.log.contains("signals: "),
        "a few lines and a summary:\n{}",
        exit.log
    );
}

#[test]
fn a_file_a_variable_and_a_flag_combine_and_the_fullest_log_hides_the_id() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("rti.toml"), "federates = 5\nnames = ['left', 'right']\naddress = '127.0.0.1'")
        .unwrap();
    let mut command = tagline("--config rti.toml -n 2 -p 0 --log-level TRACE");
    command.current_dir(&folder).env("TAGLINE_ID", ID);

    let mut rti = Rti::spawn("left -> right", command);
    let [left, right] = rti.start();
    left.reset();
    rti.finish([right]).assert_reports(1, &["federate 0 (left)"]);
}

#[test]
fn wrong_arguments_give_one_line_and_the_c_rtis_status() {
    for (arguments, cause) in [
        ("", "number of federates"),
        ("-n 0", "-n: must be"),
        ("-n 2 --bogus", "--bogus"),
        ("-n 2 -nt 2", "persistent"),
        ("-n 2000 --scheduler matrix", "at most 1024"),
        ("-n 2 -sst rti.config", "SST"),
        ("-n 2 --start-timeout 5", "no unit"),
        ("-n 2 --config missing.toml", "missing.toml"),
    ] {
        let exit = Process::spawn(tagline(&format!("-i {ID} {arguments}"))).exit();
        exit.assert_reports(255, &[cause]);
        assert_eq!(exit.log.lines().count(), 1);
    }
}

#[test]
fn the_version_and_the_help_are_printed() {
    let version = format!("tagline {}", env!("CARGO_PKG_VERSION"));
    for (flag, text) in [("-v", &*version), ("--version", &version), ("--help", "--number_of_federates")] {
        let exit = Process::spawn(tagline(flag)).exit();
        assert!(exit.status == 0 && exit.log.contains(text), "{}", exit.log);
    }
}

#[test]
fn a_descriptor_limit_is_raised_or_else_explained() {
    let under_limit = |ulimit: &str| {
        let mut command = Command::new("sh");
        command.args(["-c", &format!("ulimit {ulimit} && exec \"$0\" -n 200 -p 0")]).arg(tagline("").get_program());
        Process::spawn(command)
    };
    under_limit("-S -n 64").await_log("listening on ");
    under_limit("-n 64").exit().assert_reports(1, &["need 232 open files", "sudo prlimit --nofile=232 --pid $$"]);
}

#[test]
fn closed_streams_do_not_change_the_status() {
    let folder = tempfile::tempdir().unwrap();
    let recording = include_bytes!("fixtures/version-1.tagline");
    fs::write(folder.path().join("cut"), &recording[..recording.len() - 2]).unwrap();
    for (arguments, expected) in [("--help", 0), ("check missing.toml", 255), ("trace cut", 0)] {
        let (_, closed) = io::pipe().unwrap();
        let mut command = tagline(arguments);
        let status = command.current_dir(&folder).stdout(closed.try_clone().unwrap()).stderr(closed).status().unwrap();
        assert_eq!(status.code(), Some(expected), "{arguments}");
    }
}

#[test]
fn lf_warns_of_settings_that_the_script_overrides() {
    let folder = tempfile::tempdir().unwrap();
    let script = include_str!("fixtures/launcher.sh").replace("@FOLDER@", folder.path().to_str().unwrap());
    fs::write(folder.path().join("Plant"), script.replace("@ID@", ID)).unwrap();
    for (setting, is_overridden) in [("id=mine", true), ("clock.sync=off", true), ("on_failure=stop", false)] {
        // The trace's missing folder ends the run before any federate starts.
        let mut command = tagline(&format!("lf --address 127.0.0.1 --set port=0 --trace no/t --set {setting} Plant"));
        command.current_dir(&folder).env("PAUSE", "600");
        let log = Process::spawn(command).exit().log;
        assert_eq!(log.contains("warning: the script's id and clock"), is_overridden, "{log}");
    }
}
