//! Deployment files, and the commands that take them.

mod describing;
mod examples;
mod exporting;
mod output;
mod processes;
mod restarting;
mod running;
mod serving;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

use crate::harness::{CONTROL, Exit, Process, SENSORS, tagline};

const CONTROLLER_PARAMETERS: &str = r#"{"target": 100, "proportional": 20, "integral": 40}"#;

/// A folder of deployment files, in which commands run.
struct Project(TempDir);

impl Project {
    /// With `text` as plant.toml.
    fn new(text: &str) -> Self {
        let project = Self(tempfile::tempdir().unwrap());
        project.write("plant.toml", text);
        project
    }

    /// Unconnected federates, each a shell script in which `play` joins the run and plays its part to the end.
    fn of_scripts(settings: &str, scripts: &[(&str, &str)]) -> Self {
        let mut text = format!("[federation]\nname = 'plant'\n{settings}\n");
        let play = format!("play() {{ \"{}\" example logger; }}", env!("CARGO_BIN_EXE_tagline"));
        for (name, script) in scripts {
            text += &format!("[[federate]]\nname = '{name}'\ncommand = ['sh', '-c', '''{play}; {script} ''']\n");
        }
        Self::new(&text)
    }

    fn make_fifo(&self, name: &str) {
        assert!(Command::new("mkfifo").arg(self.folder().join(name)).status().unwrap().success());
    }

    fn folder(&self) -> &Path {
        self.0.path()
    }

    fn write(&self, name: &str, text: &str) -> PathBuf {
        let path = self.folder().join(name);
        fs::write(&path, text).unwrap();
        path
    }

    fn command(&self, arguments: &str) -> Command {
        let mut command = tagline(arguments);
        command.current_dir(self.folder()).env("TMPDIR", self.folder());
        command
    }

    fn start(&self, arguments: &str) -> Process {
        Process::spawn(self.command(arguments))
    }

    #[track_caller]
    fn run(&self, arguments: &str) -> Exit {
        self.start(arguments).exit()
    }

    /// What a command prints when it succeeds.
    #[track_caller]
    fn output(&self, arguments: &str) -> String {
        let Exit { status, log } = self.run(arguments);
        assert_eq!(status, 0, "{log}");
        log
    }
}

/// An example federate, as one would start it by hand.
fn federate(name: &str, variables: &[(&str, &str)]) -> Command {
    let mut command = tagline(&format!("example {name}"));
    let variables = [&[("NAME", name), ("PARAMETERS", CONTROLLER_PARAMETERS)], variables].concat();
    command.envs(variables.into_iter().map(|(name, value)| (format!("TAGLINE_FEDERATE_{name}"), value)));
    command
}

/// The motor's last line after `steps` ms of the control loop, worked out in one piece.
fn motor_line(steps: u32) -> String {
    let (mut speed, mut torque, mut accumulated) = (0.0, 0.0, 0.0);
    for step in 0..=steps {
        speed += (torque - 2.0 * speed) * 0.001;
        accumulated += if step == 0 { 0.0 } else { (100.0 - speed) * 0.001 };
        torque = 20.0 * (100.0 - speed) + 40.0 * accumulated;
    }
    format!("speed {speed:.3} at {:?}", std::time::Duration::from_millis(steps.into()))
}

/// The address in the first log line of an RTI.
fn address_of(rti: &mut Process) -> String {
    rti.await_address().to_string()
}
