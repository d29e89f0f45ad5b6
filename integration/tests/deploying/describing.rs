//! The commands that only read a file: `check`, `graph` and `export`, and the help.

use std::fs;
use std::path::Path;

use super::{CONTROL, Project};
use crate::harness::{Process, tagline};

/// Has a bank, both kinds of cycle, an LF federate, an outsider, TLS and names that look like syntax.
const AWKWARD: &str = include_str!("../fixtures/awkward.toml");

#[test]
fn check_reports_cycles_and_who_can_be_kept_quiet() {
    let project = Project::new(AWKWARD);
    crate::harness::write_credentials(project.folder(), "rti");
    let expected = r#"No: $plant is valid: 6 federates, 7 connections
Awaited from outside: rti (all 2), RTI!
Cycles: 1
  "a" <b>\ & $x, rti (all 2), RTI!
Zero-delay cycles: 1
  "a" <b>\ & $x, rti[1]
Needs depends_on: "a" <b>\ & $x, rti[1]. One of them must declare an output that does not depend on the cycle's input, or a connection needs an `after`.
Can be kept quiet, by NDT: rti[0], RTI!
Can be kept quiet, by DNET: clock
LF federates bring their own connections. Only those in the file are counted here.
"#;
    assert_eq!(project.output("check plant.toml --no-programs"), expected);
    let expected = "Cycles: 1\n  motor, controller\nZero-delay cycles: 1\n  motor, controller\nNeeds depends_on: motor, controller.";
    let report = Project::new(CONTROL).output("check plant.toml");
    assert!(report.contains(expected) && report.ends_with("Can be kept quiet: none\n"), "{report}");
}

/// The expected files have passed Graphviz, Mermaid, `docker-compose config` and Kubernetes' schemas.
#[test]
fn drawings_and_manifests_keep_names_as_text_and_hold_no_secret() {
    let project = Project::new(AWKWARD);
    let fixtures = Path::new(env!("CARGO_MANIFEST_DIR")).join("integration/tests/fixtures");
    let folder = project.folder().canonicalize().unwrap();
    for (command, expected) in [
        ("graph", "awkward.dot"),
        ("graph --format Mermaid", "awkward.mmd"),
        ("export compose", "awkward.compose.yaml"),
        ("export kubernetes", "awkward.kubernetes.yaml"),
    ] {
        let output = project.output(&format!("{command} plant.toml")).replace(folder.to_str().unwrap(), "/plant");
        assert_eq!(output, fs::read_to_string(fixtures.join(expected)).unwrap(), "{command}");
        assert!(!output.contains("hunter2"));
    }
}

#[test]
fn describing_a_file_needs_no_secret() {
    let project = Project::new(&CONTROL.replace("[federation]", "[federation]\nsecret_file = 'elsewhere'"));
    for command in ["graph", "export compose", "export kubernetes", "check --no-programs"] {
        project.output(&format!("{command} plant.toml"));
    }
    for command in ["check", "run", "serve --port 0"] {
        project.run(&format!("{command} plant.toml")).assert_reports(255, &["secret_file: cannot read", "elsewhere"]);
    }
}

#[test]
fn check_warns_of_files_that_a_run_could_not_write() {
    let check =
        |keys| Project::new(&CONTROL.replace("[federation]", &format!("[federation]\n{keys}"))).run("check plant.toml");
    check("trace = 'a'\nrecord = './a'").assert_reports(0, &["warning", "key record: `trace` names the same file"]);
    check("record = 'a'\nresults = 'a'").assert_reports(0, &["warning", "key results: `record` names the same file"]);
    check("record = 'out/a'").assert_reports(0, &["warning", "key record: there is no folder"]);
    assert!(!check("trace = 'a'\nrecord = 'b'").log.contains("warning"));
}

#[test]
fn an_export_keeps_the_status_port_and_shares_it_only_if_the_file_does() {
    for (given, inside, is_shared) in [("192.0.2.1", "0.0.0.0", true), ("localhost", "127.0.0.1", false)] {
        let project = Project::new(&CONTROL.replace("[federation]", &format!("[federation]\nstatus = '{given}:9090'")));
        for (engine, published) in [("compose", "127.0.0.1:9090:9090"), ("kubernetes", " port: 9090")] {
            let manifest = project.output(&format!("export {engine} plant.toml"));
            assert!(manifest.contains(&format!("status = \"{inside}:9090\"")), "{manifest}");
            assert!(manifest.contains("- \"127.0.0.1:9090\""), "the probe: {manifest}");
            assert_eq!(manifest.contains(published), is_shared, "{manifest}");
        }
    }
}

#[test]
fn every_command_and_argument_has_help_and_a_completion() {
    let script = Process::spawn(tagline("completions bash")).exit().log;
    for command in <tagline_rti::cli::Arguments as clap::CommandFactory>::command().get_subcommands() {
        assert!(command.get_about().is_some() && script.contains(command.get_name()), "{command}");
        for argument in command.get_arguments() {
            assert!(argument.get_help().is_some(), "{command} {}", argument.get_id());
            assert!(argument.get_long().is_none_or(|long| script.contains(&format!("--{long}"))), "{command}");
        }
    }
}

#[test]
fn a_hurried_user_is_told_what_was_meant() {
    let project = Project::of_scripts("", &[("a", "play")]);
    let said = |arguments: &str| Process::spawn(project.command(arguments)).exit().log;
    project.write("typo.toml", "federation.name = 'typo'\nfederate = [{ name = 'a', command = ['mkfiof'] }]");
    for (arguments, advice) in [
        ("rnu plant.toml", "did you mean run?"),
        ("plant.toml", "did you mean `tagline run`"),
        ("hunter2", "the commands are init, check"),
        (
            "check typo.toml",
            "typo.toml:2, federate \"a\", key command: there is no program \"mkfiof\" on the PATH; did",
        ),
    ] {
        let said = said(arguments);
        assert!(said.contains(advice) && !said.contains("hunter2"), "{said}");
    }

    fs::rename(project.folder().join("plant.toml"), project.folder().join("federation.toml")).unwrap();
    assert!(said("run . --record run.tagline").contains("plant completed"));
    assert!(project.folder().join("run.tagline").exists());
}
