use std::fs;
use std::ops::{Deref, DerefMut};

use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;

use super::{Process, Status, tagline};

pub const CONTROL: &str = include_str!("../../../config/examples/control.toml");
pub const SENSORS: &str = include_str!("../../../config/examples/sensors.toml");

/// `tagline run` with the example federates, whose processes a test can signal.
pub struct Launched {
    process: Process,
    pub status: Status,
    _folder: TempDir,
}

impl Launched {
    /// Returns once the run has started.
    pub fn start(deployment: &str, flags: &str) -> Self {
        let script = r#"echo "pid of $TAGLINE_FEDERATE_NAME is $$"; exec "$0" "$@""#;
        let wrapped = format!("['sh', '-c', '{script}', '{}', ", env!("CARGO_BIN_EXE_tagline"));
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("plant.toml"), deployment.replace("[\"tagline\", ", &wrapped)).unwrap();
        let mut command = tagline(&format!("run plant.toml {flags}"));
        command.current_dir(&folder);
        let mut process = Process::spawn(command);
        let status = Status::of(&mut process);
        status.await_json(|why| why["logical_time"].as_u64() > Some(0));
        Self { process, status, _folder: folder }
    }

    pub fn signal_federate(&mut self, name: &str, signal: Signal) {
        let pid = self.await_log(&format!("pid of {name} is ")).trim().parse().unwrap();
        kill_process(Pid::from_raw(pid).unwrap(), signal).unwrap();
    }
}

impl Deref for Launched {
    type Target = Process;

    fn deref(&self) -> &Process {
        &self.process
    }
}

impl DerefMut for Launched {
    fn deref_mut(&mut self) -> &mut Process {
        &mut self.process
    }
}
