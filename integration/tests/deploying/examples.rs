//! The shipped examples, and the project of `init`.

use std::fs;

use super::{Project, motor_line};
use crate::harness::{Process, tagline};

/// What the federate `name` printed in a calm run of an example.
fn lines_of(name: &str, example: &str) -> Vec<String> {
    let mut command = tagline(&format!("run config/examples/{example}"));
    command.current_dir(env!("CARGO_MANIFEST_DIR"));
    let exit = Process::spawn(command).exit();
    exit.assert_calm();
    let lines = exit.log.lines().filter_map(|line| line.split_once(" | "));
    lines.filter(|(prefix, _)| prefix.trim_end() == name).map(|(_, line)| line.into()).collect()
}

#[test]
fn the_sensor_pipeline_logs_each_smoothed_reading() {
    let mut mean = 20.0;
    let expected = (0..10).map(|second| {
        mean += 0.5 * (20.0 + f64::from(second).sin() - mean);
        format!("{}: temperature = {mean:.3}", if second == 0 { "10ms".into() } else { format!("{second}.01s") })
    });
    assert_eq!(lines_of("logger", "sensors.toml"), Vec::from_iter(expected));
}

#[test]
fn the_control_loop_equals_one_that_is_not_distributed() {
    assert_eq!(lines_of("motor", "control.toml"), [motor_line(1000)]);
}

#[test]
fn the_thermostat_switches_when_the_room_leaves_its_band() {
    let (mut temperature, mut commanded, mut heating, mut expected) = (15.0, false, false, Vec::new());
    for time in (60..=14400).step_by(60) {
        temperature += (if heating { 3e-3 } else { 0.0 } - 1e-4 * (temperature - 5.0)) * 60.0;
        heating = commanded;
        if commanded && temperature > 21.0 || !commanded && temperature < 19.0 {
            commanded = !commanded;
            expected.push(format!("{time} s: heater {}", if commanded { "on" } else { "off" }));
        }
    }
    assert!(expected.len() > 4);
    assert_eq!(lines_of("thermostat", "heating.toml"), expected);
}

#[test]
fn every_member_of_the_bank_answers_every_round() {
    let sum = (1..=10).sum::<u64>() * (0..1000).sum::<u64>();
    assert_eq!(lines_of("collector", "bank.toml"), [format!("10000 results, with a sum of {sum}")]);
}

#[test]
fn a_new_project_runs_and_is_never_overwritten() {
    let project = Project::new("");
    assert!(project.output("init First").ends_with("Run it with: tagline run First/federation.toml\n"));
    let log = project.output("run First/federation.toml --set pacing=flat-out");
    assert!(log.contains("logger | 760ms: input = 20.682\n") && log.contains("first completed"), "{log}");
    assert_eq!(project.output("export compose First/federation.toml").matches("image: \"tagline\"").count(), 3);

    let file = project.write("First/federation.toml", "mine");
    project.run("init First").assert_reports(1, &["First/federation.toml is already there"]);
    assert_eq!(fs::read_to_string(file).unwrap(), "mine");
}

#[test]
fn a_new_rust_project_has_a_program_for_each_command() {
    let project = Project::new("");
    project.run("init --rust .").assert_reports(1, &["is not Tagline's source"]);
    std::os::unix::fs::symlink(env!("CARGO_MANIFEST_DIR"), project.folder().join("source")).unwrap();
    project.output("init own --rust source");
    let read = |name: &str| fs::read_to_string(project.folder().join("own").join(name)).unwrap();
    assert!(read("Cargo.toml").contains("/clients/rust\" }"));
    assert!(!read("federation.toml").contains("image"));
    for name in ["sensor", "logger"] {
        assert!(read("federation.toml").contains(&format!(r#"["cargo", "run", "--quiet", "--bin", "{name}"]"#)));
        assert!(read(&format!("src/bin/{name}.rs")).contains("fn main()"));
    }

    project.output("init remote --rust https://example.org/tagline.git");
    assert!(read("../remote/Cargo.toml").contains(r#"tagline-client = { git = "https://example.org/tagline.git" }"#));
}

#[test]
fn init_names_a_project_for_its_folder_and_prints_a_command_that_can_be_copied() {
    let project = Project::new("");
    fs::create_dir_all(project.folder().join("my plant/notes")).unwrap();
    let mut command = project.command("init");
    command.arg("my plant/notes/..");
    let log = Process::spawn(command).exit().log;
    assert!(log.ends_with("Run it with: tagline run 'my plant/notes/../federation.toml'\n"), "{log}");
    let text = fs::read_to_string(project.folder().join("my plant/federation.toml")).unwrap();
    assert!(text.contains(r#"name = "my-plant""#), "{text}");
}
