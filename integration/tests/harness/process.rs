use std::io::{self, BufRead, BufReader};
use std::net::SocketAddr;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::Instant;
use std::{env, fs, thread};

use rustix::process::{Pid, Signal, kill_process};

use super::{ID, PATIENCE};

/// The binary under test, with the given words as arguments.
pub fn tagline(arguments: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_tagline"));
    command.args(arguments.split_whitespace());
    if !super::default_settings().shared_memory {
        command.env("TAGLINE_SHARED_MEMORY", "false");
    }
    command
}

/// A running program and what it has printed. Dropping it ends the program.
pub struct Process {
    child: Child,
    lines: Receiver<String>,
    log: String,
}

pub struct Exit {
    pub status: i32,
    pub log: String,
}

impl Process {
    pub fn spawn(command: Command) -> Self {
        Self::spawn_redirected(command, |_| {})
    }

    /// Both streams go to the log, unless `redirect` sends one elsewhere.
    pub fn spawn_redirected(mut command: Command, redirect: impl FnOnce(&mut Command)) -> Self {
        let is_given = |name: &_| command.get_envs().any(|(given, _)| given == name);
        let names = env::vars_os().map(|(name, _)| name);
        for name in
            Vec::from_iter(names.filter(|name| name.to_string_lossy().starts_with("TAGLINE_") && !is_given(name)))
        {
            command.env_remove(name);
        }
        let (output, writer) = io::pipe().unwrap();
        command.stdin(Stdio::null()).stdout(writer.try_clone().unwrap()).stderr(writer);
        redirect(&mut command);
        let child = command.spawn().unwrap();
        let (sender, lines) = mpsc::channel();
        thread::spawn(move || {
            BufReader::new(output).lines().map_while(Result::ok).try_for_each(|line| sender.send(line))
        });
        Self { child, lines, log: String::new() }
    }

    /// Waits for a line that holds `text`, and returns the rest of that line.
    #[track_caller]
    pub fn await_log(&mut self, text: &str) -> String {
        let deadline = Instant::now() + PATIENCE;
        while !self.log.contains(text) {
            assert!(self.read_line(deadline), "the program ended without printing {text:?}");
        }
        self.log.split_once(text).unwrap().1.lines().next().unwrap().into()
    }

    /// Waits for an RTI's first log line, and returns the address in it.
    #[track_caller]
    pub fn await_address(&mut self) -> SocketAddr {
        self.await_log("listening on ").split([' ', ',']).next().unwrap().parse().unwrap()
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    /// The most memory that it has held so far, where the system tells.
    pub fn peak_memory_bytes(&self) -> Option<u64> {
        Some(self.status_field("VmHWM")? << 10)
    }

    /// A number from Linux's account of the process, or `None` on another system.
    pub fn status_field(&self, name: &str) -> Option<u64> {
        cfg!(target_os = "linux").then(|| {
            let status = fs::read_to_string(format!("/proc/{}/status", self.child.id())).unwrap();
            status.split_once(&format!("{name}:")).unwrap().1.split_whitespace().next().unwrap().parse().unwrap()
        })
    }

    /// Waits for the end of the output, which also shows that no process that it started is left.
    #[track_caller]
    pub fn exit(&mut self) -> Exit {
        let deadline = Instant::now() + PATIENCE;
        while self.read_line(deadline) {}
        assert!(!self.log.contains(ID), "the log shows the federation id");
        Exit { status: self.child.wait().unwrap().code().expect("a signal ended the program"), log: self.log.clone() }
    }

    #[track_caller]
    fn read_line(&mut self, deadline: Instant) -> bool {
        let line = self.lines.recv_timeout(deadline.saturating_duration_since(Instant::now()));
        assert_ne!(line, Err(RecvTimeoutError::Timeout), "the program neither printed what was awaited nor ended");
        line.map(|line| self.log += &(line + "\n")).is_ok()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        if thread::panicking() {
            eprintln!("The program printed:\n{}{}", self.log, Vec::from_iter(self.lines.try_iter()).join("\n"));
        }
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

impl Exit {
    /// Status 0, and no line that reads as trouble. Falling behind the clock is the doing of a busy machine.
    #[track_caller]
    pub fn assert_calm(&self) {
        let mut lines = self.log.lines().filter(|line| !line.contains("falling behind the clock"));
        let alarming = lines.any(|line| ["WARN", "ERROR", "error"].iter().any(|word| line.contains(word)));
        assert!(self.status == 0 && !alarming, "status {}:\n{}", self.status, self.log);
    }

    /// The given status, and one line of trouble that holds all of `causes`.
    #[track_caller]
    pub fn assert_reports(&self, status: i32, causes: &[&str]) {
        let is_report = |line: &str| !line.contains(" INFO ") && causes.iter().all(|cause| line.contains(cause));
        let reported = self.log.lines().any(is_report);
        assert!(
            self.status == status && reported,
            "wanted {status} and {causes:?}, got {}:\n{}",
            self.status,
            self.log
        );
    }
}
