//! The processes that a script started under `watch.sh`, each leading a process group.

use std::collections::{HashMap, HashSet};
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{mem, thread};

use rustix::process::{Pid, Signal, test_kill_process_group};

use super::Ending;
use crate::processes::{GRACE, POLL, SIGNAL_BASE, signal_group};

/// Each look reads a file, so a large federation takes several calls.
const LOOKS_PER_CALL: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Role {
    Rti,
    Federate(usize),
    /// The script's `sleep`.
    Pause,
}

pub struct Watched {
    folder: PathBuf,
    events: BufReader<File>,
    partial_line: String,
    /// Only groups that still have a member, so that no signal goes to a reused number.
    groups: Vec<(Role, Pid)>,
    endings: HashMap<Role, Ending>,
    /// The federates that have ended since they were last taken, each with its status.
    ended_federates: Vec<(usize, i32)>,
    /// The federates that were stopped when they were last looked at.
    stopped_federates: HashSet<usize>,
    /// The index in `groups` of the next one to look at.
    next_look: usize,
    stopping: bool,
}

impl Watched {
    pub fn new(folder: &Path) -> io::Result<Self> {
        fs::write(folder.join("watch.sh"), include_str!("watch.sh"))?;
        Ok(Self {
            folder: folder.into(),
            events: BufReader::new(File::create_new(folder.join("events"))?),
            partial_line: String::new(),
            groups: Vec::new(),
            endings: HashMap::new(),
            ended_federates: Vec::new(),
            stopped_federates: HashSet::new(),
            next_look: 0,
            stopping: false,
        })
    }

    /// Catches up with what the processes have done.
    pub fn refresh(&mut self) -> io::Result<()> {
        self.read_events()?;
        let (alive, gone): (Vec<_>, _) =
            self.groups.iter().partition(|(_, group)| test_kill_process_group(*group).is_ok());
        self.groups = alive;
        // A group that has gone since the read above has written its last line by now, unless it was killed.
        self.read_events()?;
        for (role, _) in gone {
            if !self.endings.contains_key(&role) {
                self.record_ending(role, SIGNAL_BASE + Signal::KILL.as_raw());
            }
        }
        Ok(())
    }

    /// Waits until `done`, but no longer than the grace period.
    pub fn wait(&mut self, mut done: impl FnMut(&Self) -> io::Result<bool>) -> io::Result<()> {
        let deadline = Instant::now() + GRACE;
        while !done(self)? && Instant::now() < deadline {
            thread::sleep(POLL);
            self.refresh()?;
        }
        Ok(())
    }

    fn read_events(&mut self) -> io::Result<()> {
        while self.events.read_line(&mut self.partial_line)? > 0 && self.partial_line.ends_with('\n') {
            let line = mem::take(&mut self.partial_line);
            self.record(&line).ok_or_else(|| io::Error::other(format!("watch.sh wrote {line:?}")))?;
        }
        Ok(())
    }

    fn record(&mut self, line: &str) -> Option<()> {
        let mut words = line.split_whitespace();
        let (event, role, number) = (words.next()?, words.next()?, words.next()?.parse().ok()?);
        let role = match role {
            "rti" => Role::Rti,
            "pause" => Role::Pause,
            id => Role::Federate(id.parse().ok()?),
        };
        match event {
            "started" => self.groups.push((role, Pid::from_raw(number)?)),
            _ => self.record_ending(role, number),
        }
        Some(())
    }

    fn record_ending(&mut self, role: Role, status: i32) {
        self.endings.insert(role, self.classify(status));
        if let Role::Federate(federate) = role {
            self.ended_federates.push((federate, status));
        }
    }

    fn classify(&self, status: i32) -> Ending {
        let by_our_signal = [Signal::TERM, Signal::KILL].iter().any(|signal| status == SIGNAL_BASE + signal.as_raw());
        if self.stopping && by_our_signal { Ending::Stopped } else { Ending::Exited(status) }
    }

    pub fn ending(&self, role: Role) -> Ending {
        let still_there = || self.stopping && self.groups.iter().any(|&(other, _)| other == role);
        self.endings.get(&role).copied().unwrap_or_else(|| if still_there() { Ending::Stopped } else { Ending::Unseen })
    }

    /// The federates that have ended since the last call, each with its status.
    pub fn take_ended_federates(&mut self) -> Vec<(usize, i32)> {
        mem::take(&mut self.ended_federates)
    }

    /// Looks at the next few process groups, and returns the federates among them that have become stopped.
    pub fn newly_stopped_federates(&mut self) -> Vec<usize> {
        let mut newly_stopped = Vec::new();
        for _ in 0..LOOKS_PER_CALL.min(self.groups.len()) {
            self.next_look = (self.next_look + 1) % self.groups.len();
            let (Role::Federate(federate), leader) = self.groups[self.next_look] else { continue };
            if !is_stopped(leader) {
                self.stopped_federates.remove(&federate);
            } else if self.stopped_federates.insert(federate) {
                newly_stopped.push(federate);
            }
        }
        newly_stopped
    }

    pub fn any_runs(&self, wanted: impl Fn(Role) -> bool) -> bool {
        self.groups.iter().any(|&(role, _)| wanted(role) && !self.endings.contains_key(&role))
    }

    /// Lets no further process start.
    pub fn close(&mut self) -> io::Result<()> {
        File::create(self.folder.join("stopping"))?;
        self.refresh()?;
        self.stopping = true;
        Ok(())
    }

    pub fn signal(&self, signal: Signal, wanted: impl Fn(Role) -> bool) {
        for &(_, group) in self.groups.iter().filter(|&&(role, _)| wanted(role)) {
            signal_group(group, signal);
        }
    }

    /// The second line of the shell's `times` is that of its children, as in `0m1.250s 0m0.031s`.
    pub fn rti_cpu(&self) -> Option<Duration> {
        let times = fs::read_to_string(self.folder.join("times-rti")).ok()?;
        tagline_config::parse_duration(times.lines().nth(1)?).ok()
    }
}

/// Only a parent is told when a process stops, so this asks Linux's /proc. Elsewhere the answer is no.
fn is_stopped(process: Pid) -> bool {
    let status = fs::read_to_string(format!("/proc/{}/stat", process.as_raw_pid())).unwrap_or_default();
    // The state follows the program's name, which is in parentheses.
    status.rsplit_once(") ").is_some_and(|(_, rest)| rest.starts_with('T'))
}
