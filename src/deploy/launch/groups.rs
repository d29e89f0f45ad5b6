//! The federates' processes. Each leads a process group, with whatever it starts in turn.
//!
//! A signal to one's own group, from `kill 0` or from the terminal, thus reaches no other federate.

use std::collections::HashMap;
use std::io::{self, Write};
use std::mem;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, waitid};

use crate::processes::{Ending, signal_group};

/// Its input lists the groups, and ends when this process does, even by SIGKILL. It then kills them all.
const CLEAN_UP_SCRIPT: &str = "trap '' HUP INT TERM; kill -s KILL -- $(cat)";

/// What has become of a process.
pub enum Change {
    Ended(Ending),
    /// A signal has stopped it, and SIGCONT would let it go on.
    Paused,
}

pub struct ProcessGroups {
    cleaner: Child,
    /// None is reaped before the end, so that no signal can go to a reused number.
    leaders: Vec<Child>,
    /// By federate id.
    latest_leaders: HashMap<usize, Pid>,
    running: Vec<Running>,
    stopping: bool,
}

struct Running {
    federate: usize,
    leader: Pid,
    is_paused: bool,
}

impl ProcessGroups {
    pub fn new() -> io::Result<Self> {
        let mut cleaner = Command::new("/bin/sh");
        cleaner.args(["-c", CLEAN_UP_SCRIPT]).stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        let cleaner = cleaner.process_group(0).spawn()?;
        Ok(Self { cleaner, leaders: Vec::new(), latest_leaders: HashMap::new(), running: Vec::new(), stopping: false })
    }

    pub fn start(&mut self, federate: usize, mut command: Command) -> io::Result<()> {
        let leader = command.process_group(0).spawn()?;
        let group = format!("-{}\n", leader.id());
        self.running.push(Running { federate, leader: Pid::from_child(&leader), is_paused: false });
        self.latest_leaders.insert(federate, Pid::from_child(&leader));
        self.leaders.push(leader);
        self.cleaner.stdin.as_ref().expect("it is piped").write_all(group.as_bytes())
    }

    /// The federates whose processes have changed since the last call.
    pub fn poll(&mut self) -> Vec<(usize, Change)> {
        let mut changes = Vec::new();
        self.running.retain_mut(|process| {
            let Some(mut change) = process.poll() else { return true };
            if let Change::Ended(ending) = &mut change
                && self.stopping
                && ending.is_failure()
            {
                *ending = Ending::Stopped;
            }
            let still_runs = matches!(change, Change::Paused);
            changes.push((process.federate, change));
            still_runs
        });
        changes
    }

    pub fn have_all_ended(&self) -> bool {
        self.running.is_empty()
    }

    /// The federates whose processes have not ended.
    pub fn running(&self) -> impl Iterator<Item = usize> {
        self.running.iter().map(|process| process.federate)
    }

    /// Kills what a federate's ended processes have left behind, which might hold its connection open.
    pub fn kill_remains(&self, federate: usize) {
        if let Some(&leader) = self.latest_leaders.get(&federate) {
            signal_group(leader, Signal::KILL);
        }
    }

    /// Sends a signal that is meant to end them. A process that fails from now on counts as stopped by us.
    pub fn end_with(&mut self, signal: Signal) {
        self.stopping = true;
        for leader in &self.leaders {
            signal_group(Pid::from_child(leader), signal);
        }
    }
}

impl Drop for ProcessGroups {
    fn drop(&mut self) {
        self.end_with(Signal::KILL);
        for child in [&mut self.cleaner].into_iter().chain(&mut self.leaders) {
            _ = child.kill();
            _ = child.wait();
        }
    }
}

impl Running {
    fn poll(&mut self) -> Option<Change> {
        let options = WaitIdOptions::EXITED | WaitIdOptions::STOPPED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
        let status = waitid(WaitId::Pid(self.leader), options).expect("the child is ours, and unreaped");
        let was_paused = mem::replace(&mut self.is_paused, status.as_ref().is_some_and(|status| status.stopped()));
        let status = status?;
        match status.stopping_signal() {
            None => Ending::of(status.exit_status(), status.terminating_signal()).map(Change::Ended),
            // It would stop again whenever it was woken, and the others would wait for it forever.
            Some(libc::SIGTTIN | libc::SIGTTOU) => {
                signal_group(self.leader, Signal::KILL);
                Some(Change::Ended(Ending::NeededTerminal))
            }
            Some(_) if was_paused => None,
            Some(_) => Some(Change::Paused),
        }
    }
}
