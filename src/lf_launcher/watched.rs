//! The processes that a script started under `watch.sh`, each leading a process group.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::thread;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process_group, test_kill_process_group};

use super::Ending;
use crate::processes::{GRACE, POLL, SIGNAL_BASE};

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
            let killed = self.classify(SIGNAL_BASE + Signal::KILL.as_raw());
            self.endings.entry(role).or_insert(killed);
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
            let line = std::mem::take(&mut self.partial_line);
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
            _ => drop(self.endings.insert(role, self.classify(number))),
        }
        Some(())
    }

    fn classify(&self, status: i32) -> Ending {
        let by_our_signal = [Signal::TERM, Signal::KILL].iter().any(|signal| status == SIGNAL_BASE + signal.as_raw());
        if self.stopping && by_our_signal { Ending::Stopped } else { Ending::Exited(status) }
    }

    pub fn ending(&self, role: Role) -> Ending {
        let still_there = || self.stopping && self.groups.iter().any(|&(other, _)| other == role);
        self.endings.get(&role).copied().unwrap_or_else(|| if still_there() { Ending::Stopped } else { Ending::Unseen })
    }

    pub fn any_federate_ended(&self) -> bool {
        self.endings.keys().any(|role| matches!(role, Role::Federate(_)))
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
            // The group may have just ended by itself.
            _ = kill_process_group(group, signal);
        }
    }

    /// The second line of the shell's `times` is that of its children, as in `0m1.250s 0m0.031s`.
    pub fn rti_cpu(&self) -> Option<Duration> {
        let times = fs::read_to_string(self.folder.join("times-rti")).ok()?;
        tagline_config::parse_duration(times.lines().nth(1)?).ok()
    }
}
