//! The processes of transient federates. The run goes on when one ends, and one that fails may be started again.

use std::collections::{BTreeMap, VecDeque};
use std::time::{Duration, Instant};

use tagline_config::Federate;
use tracing::warn;

use crate::Handle;
use crate::processes::Ending;

/// Keeps a program that fails at once from using up its limit while the cause passes.
const RESTART_DELAY: Duration = Duration::from_millis(100);

/// How a transient's processes have failed.
#[derive(Clone, Copy, Debug)]
pub struct Failures {
    pub count: u32,
    pub last: Ending,
}

#[derive(Default)]
pub struct TransientProcesses {
    /// By federate id.
    pub failures: BTreeMap<u16, Failures>,
    /// In the order in which they are due.
    restarts: VecDeque<(Instant, u16)>,
    is_run_over: bool,
}

impl TransientProcesses {
    /// Plans a restart, or tells the RTI that there will be none.
    pub fn note_ending(&mut self, id: u16, name: &str, federate: &Federate, ending: Ending, rti: &Handle) {
        if !ending.is_failure() || ending == Ending::Stopped {
            return rti.retire_transient(id, None);
        }
        let count = self.failures.get(&id).map_or(0, |failures| failures.count) + 1;
        self.failures.insert(id, Failures { count, last: ending });
        match federate.restart_limit() {
            _ if self.is_run_over => {}
            Some(limit) if count <= limit.into() => {
                warn!("{name} {ending}; starting it again ({count} of at most {limit} times)");
                self.restarts.push_back((Instant::now() + RESTART_DELAY, id));
            }
            Some(limit) => {
                rti.retire_transient(id, Some(format!("its process {ending}, and restart_limit ({limit}) is used up")));
            }
            None => {
                warn!("{name} {ending}; it is transient, so the others go on");
                rti.retire_transient(id, None);
            }
        }
    }

    /// The next that is to be started again now.
    pub fn take_due_restart(&mut self) -> Option<u16> {
        self.restarts.front().filter(|&&(due, _)| due <= Instant::now())?;
        self.restarts.pop_front().map(|(_, id)| id)
    }

    pub fn end_restarts(&mut self) {
        self.is_run_over = true;
        self.restarts.clear();
    }
}
