//! How each process of a launch ended.

use std::time::Duration;

use super::Ending;

/// How each process of a launch ended.
#[derive(Debug)]
pub struct Report {
    /// The shell that ran the script.
    pub script: Ending,
    /// The RTI's process.
    pub rti: Ending,
    /// User and system time together.
    pub rti_cpu: Option<Duration>,
    /// By name, in the order of their ids.
    pub federates: Vec<(String, Ending)>,
    /// Whether a signal or Ctrl-C ended the run.
    pub interrupted: bool,
    /// Whether the time limit ended the run.
    pub timed_out: bool,
}

impl Report {
    /// A line for each thing that went wrong. The script is named only if nothing else explains its status.
    pub fn failures(&self) -> Vec<String> {
        if self.interrupted {
            return vec!["the run was interrupted".into()];
        }
        let mut failures = Vec::new();
        if self.timed_out {
            failures.push("the time limit passed".to_owned());
        }
        for (id, (name, ending)) in self.federates.iter().enumerate() {
            if ending.is_failure() {
                failures.push(format!("federate {id} ({name}) {ending}"));
            }
        }
        if self.rti.is_failure() {
            failures.push(format!("the RTI {}", self.rti));
        }
        if failures.is_empty() && self.script.is_failure() {
            failures.push(format!("the script {}", self.script));
        }
        failures
    }

    /// 0, or as the RTI's own: 1 for a failure and 2 for an interrupt.
    pub fn exit_code(&self) -> u8 {
        if self.interrupted { 2 } else { u8::from(!self.failures().is_empty()) }
    }
}
