//! The federates' processes, and whatever they start in turn.

use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, getpgid, kill_process_group, waitid};

use crate::processes::Ending;

/// Leads the process group that the federates start in. Its input ends when this process does, even
/// by SIGKILL, and lists the groups that federates would lead if they left. It then kills them all.
const KEEPER: &str = "trap '' HUP INT TERM; kill -s KILL -- $(cat) 0";

pub struct Crew {
    keeper: Child,
    /// None is reaped before the end, so that no signal can go to a reused number.
    children: Vec<Child>,
    /// Indices into `children`.
    running: Vec<usize>,
    stopping: bool,
}

impl Crew {
    pub fn new() -> io::Result<Self> {
        let mut keeper = Command::new("/bin/sh");
        keeper.args(["-c", KEEPER]).stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        Ok(Self {
            keeper: keeper.process_group(0).spawn()?,
            children: Vec::new(),
            running: Vec::new(),
            stopping: false,
        })
    }

    /// Processes are numbered from 0, in the order of these calls.
    pub fn start(&mut self, mut command: Command) -> io::Result<()> {
        let child = command.process_group(Pid::from_child(&self.keeper).as_raw_pid()).spawn()?;
        let group = format!("-{}\n", child.id());
        self.running.push(self.children.len());
        self.children.push(child);
        self.keeper.stdin.as_ref().expect("it is piped").write_all(group.as_bytes())
    }

    /// The processes that have ended since the last call.
    pub fn poll(&mut self) -> Vec<(usize, Ending)> {
        let mut ended = Vec::new();
        self.running.retain(|&index| {
            let ending = ending(&self.children[index]);
            ended.extend(ending.map(|ending| match ending {
                _ if self.stopping && ending.is_failure() => (index, Ending::Stopped),
                _ => (index, ending),
            }));
            ending.is_none()
        });
        ended
    }

    pub fn running(&self) -> usize {
        self.running.len()
    }

    pub fn signal(&mut self, signal: Signal) {
        self.stopping = true;
        let leads_a_group = |&pid: &Pid| getpgid(Some(pid)).is_ok_and(|group| group == pid);
        for group in self.children.iter().chain([&self.keeper]).map(Pid::from_child).filter(leads_a_group) {
            // The group may have just ended by itself.
            _ = kill_process_group(group, signal);
        }
    }
}

impl Drop for Crew {
    fn drop(&mut self) {
        self.signal(Signal::KILL);
        for child in [&mut self.keeper].into_iter().chain(&mut self.children) {
            _ = child.kill();
            _ = child.wait();
        }
    }
}

fn ending(child: &Child) -> Option<Ending> {
    let without_reaping = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
    let status =
        waitid(WaitId::Pid(Pid::from_child(child)), without_reaping).expect("the child is ours, and unreaped")?;
    Ending::of(status.exit_status(), status.terminating_signal())
}
