//! How each process of a launch ended.

use std::fmt;
use std::time::Duration;

/// Shells report death by a signal as this plus the signal's number.
pub(crate) const SIGNAL_BASE: i32 = 128;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Ending {
    /// It was never started, or ran in a tmux pane.
    #[default]
    Unseen,
    /// Its status as a shell gives it.
    Exited(i32),
    /// The launcher ended it, because the run was over.
    Stopped,
}

#[derive(Debug)]
pub struct Report {
    pub script: Ending,
    pub rti: Ending,
    /// User and system time together.
    pub rti_cpu: Option<Duration>,
    /// By name, in the order of their ids.
    pub federates: Vec<(String, Ending)>,
    pub interrupted: bool,
    pub timed_out: bool,
}

impl Ending {
    pub(crate) fn is_failure(self) -> bool {
        !matches!(self, Self::Unseen | Self::Exited(0))
    }
}

impl fmt::Display for Ending {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Unseen => f.write_str("did not run"),
            Self::Stopped => f.write_str("had to be stopped"),
            Self::Exited(status) => match signal_hook::low_level::signal_name(status.saturating_sub(SIGNAL_BASE)) {
                Some(signal) => write!(f, "was killed by {signal}"),
                None => write!(f, "exited with status {status}"),
            },
        }
    }
}

impl Report {
    /// A line for each thing that went wrong. The script is named only if nothing else explains its status.
    pub fn failures(&self) -> Vec<String> {
        if self.interrupted {
            return vec!["the run was interrupted".into()];
        }
        let mut failures = Vec::from_iter(self.timed_out.then(|| "the time limit passed".to_owned()));
        for (id, (name, ending)) in self.federates.iter().enumerate() {
            failures.extend(ending.is_failure().then(|| format!("federate {id} ({name}) {ending}")));
        }
        failures.extend(self.rti.is_failure().then(|| format!("the RTI {}", self.rti)));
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
