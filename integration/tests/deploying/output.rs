//! What federates print under `tagline run`.

use std::io::{self, Read};

use rustix::process::Signal;

use super::Project;
use crate::harness::{Process, shrink};

const BRIEF: &str = "stop_after = '0'";

#[cfg(target_os = "linux")]
#[test]
fn results_that_cannot_be_written_fail_the_run() {
    let project = Project::of_scripts(BRIEF, &[("model", "play; echo result")]);
    let full = std::fs::File::create("/dev/full").unwrap();
    let exit = Process::spawn_redirected(project.command("run plant.toml"), |run| _ = run.stdout(full)).exit();
    exit.assert_reports(1, &["error: cannot write the federates' output: No space left"]);
    assert!(!exit.log.contains("completed"), "{}", exit.log);
}

#[test]
fn a_reader_that_has_had_enough_fails_nothing() {
    let project = Project::of_scripts(BRIEF, &[("model", "play; echo result")]);
    let (_, closed) = io::pipe().unwrap();
    Process::spawn_redirected(project.command("run plant.toml"), |run| _ = run.stdout(closed)).exit().assert_calm();
}

#[test]
fn long_lines_of_two_federates_stay_whole_and_apart() {
    let print = |letter| format!(r#"play; perl -e 'print "{letter}" x 700_000, "\r\t\n"; warn "done\n"'"#);
    let project = Project::of_scripts(BRIEF, &[("a", &print('x')), ("b", &print('y'))]);
    let output = project.command("run plant.toml").output().unwrap();
    let mut lines = Vec::from_iter(str::from_utf8(&output.stdout).unwrap().split_inclusive('\n'));
    lines.sort_unstable();
    let expected = [("a", "x"), ("b", "y")].map(|(name, letter)| format!("{name} | {}\r\t\n", letter.repeat(700_000)));
    assert!(output.status.success() && lines == expected, "{} lines", lines.len());
}

/// Perl, like C, holds back what it prints to a pipe.
#[test]
fn lines_come_as_they_are_printed_and_survive_a_crash() {
    let script = r#"exec perl -e 'print "first\n"; open CUE, "cue"; print "last\n"; kill "KILL", $$'"#;
    let project = Project::of_scripts(BRIEF, &[("model", script)]);
    project.make_fifo("cue");
    let mut run = project.start("run plant.toml");
    run.await_log("model | first");
    project.write("cue", "");
    assert!(run.exit().log.contains("model | last\n"));
}

#[test]
fn a_federate_is_asked_for_no_colours_when_the_output_is_no_terminal() {
    let project = Project::of_scripts(BRIEF, &[("model", "play; echo $TERM $NO_COLOR")]);
    assert_eq!(project.start("run plant.toml").await_log("model | "), "dumb 1");
}

#[test]
fn a_signal_ends_a_run_whose_output_nobody_reads() {
    let project = Project::of_scripts("", &[("model", "exec yes")]);
    let (mut unread, writer) = io::pipe().unwrap();
    shrink(&unread);
    let mut run = Process::spawn_redirected(project.command("run plant.toml"), |run| _ = run.stdout(writer));
    unread.read_exact(&mut [0; 100_000]).unwrap();
    run.signal(Signal::TERM);
    let exit = run.exit();
    exit.assert_reports(2, &["plant was interrupted"]);
    exit.assert_reports(2, &["output was dropped, because nobody read it"]);
}
