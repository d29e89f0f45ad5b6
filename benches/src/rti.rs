//! Starts an RTI binary, plays a federation against it, and measures what that cost it.

use std::cell::RefCell;
use std::collections::HashSet;
use std::fs;
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use tagline_model::Plan;
use tagline_model::driver::{Options, Report, Session};

use crate::Result;

pub const FEDERATION: &str = "benchmark";
/// How long an RTI may do nothing before it counts as hung.
pub const PATIENCE: Duration = Duration::from_secs(10);
/// Real federates wait a second for their start time. Without some pause, LF's C RTI repeats grants.
pub const START_DELAY: Duration = Duration::from_millis(50);
const MEMORY_SAMPLE_PERIOD: Duration = Duration::from_millis(20);

#[derive(clap::Args)]
pub struct Contenders {
    /// The RTI's binary
    #[arg(long, value_name = "FILE")]
    pub rti: PathBuf,
    /// Another RTI to compare with
    #[arg(long, value_name = "FILE")]
    pub peer: Option<PathBuf>,
    /// Runs under each RTI, of which the median is shown
    #[arg(long, default_value = "3")]
    pub runs: NonZero<usize>,
}

impl Contenders {
    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        [&self.rti].into_iter().chain(&self.peer).map(PathBuf::as_path)
    }

    /// Measures each contender in turn, so that a change in the machine's load meets both.
    ///
    /// `measure` is given the contender's place and path. A contender's first failure ends its runs.
    pub fn take_turns<T>(&self, mut measure: impl FnMut(usize, &Path) -> Result<T>) -> Vec<Result<Vec<T>>> {
        let mut outcomes: Vec<Result<Vec<T>>> = self.paths().map(|_| Ok(Vec::new())).collect();
        for _ in 0..self.runs.get() {
            for (place, (outcome, path)) in outcomes.iter_mut().zip(self.paths()).enumerate() {
                if let Ok(samples) = outcome {
                    match measure(place, path) {
                        Ok(sample) => samples.push(sample),
                        Err(error) => *outcome = Err(error),
                    }
                }
            }
        }
        outcomes
    }
}

/// The sample of middle rank. There must be at least one.
pub fn median<T>(mut samples: Vec<T>, figure: impl Fn(&T) -> f64) -> T {
    samples.sort_by(|a, b| figure(a).total_cmp(&figure(b)));
    samples.swap_remove(samples.len() / 2)
}

pub fn driver_options(federation: &str, real_time: bool, time_limit: Duration) -> Options {
    Options { federation: federation.into(), real_time, false_start: false, stall_limit: PATIENCE, time_limit }
}

/// Never the same one twice, since a process that was given it may not be listening yet.
pub fn free_address() -> Result<SocketAddr> {
    thread_local!(static GIVEN: RefCell<HashSet<SocketAddr>> = RefCell::default());
    loop {
        let address = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?;
        if GIVEN.with_borrow_mut(|given| given.insert(address)) {
            return Ok(address);
        }
    }
}

/// Linux forgets this when the process exits.
pub fn peak_memory_kib(process_id: u32) -> Option<u64> {
    let status = fs::read_to_string(format!("/proc/{process_id}/status")).ok()?;
    status.split_once("VmHWM:")?.1.split_whitespace().next()?.parse().ok()
}

/// A server on a free loopback port, which is killed when dropped.
pub struct Process {
    child: Child,
    pub address: SocketAddr,
}

impl Process {
    pub fn rti(path: &Path, federates: usize) -> Result<Self> {
        Self::start(Command::new(path).args(["-i", FEDERATION]), federates, &["-c", "off"])
    }

    pub fn start(command: &mut Command, federates: usize, last_arguments: &[&str]) -> Result<Self> {
        Self::spawn(|port| command.args(["-n", &federates.to_string(), "-p", port]).args(last_arguments))
    }

    pub fn spawn<'a>(command: impl FnOnce(&str) -> &'a mut Command) -> Result<Self> {
        let address = free_address()?;
        let command = command(&address.port().to_string());
        let child = command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn();
        let child = child.map_err(|error| format!("cannot start {}: {error}", command.get_program().display()))?;
        Ok(Self { child, address })
    }

    /// Of all its threads. This can still be read after it has exited.
    #[cfg(target_os = "linux")]
    pub fn cpu_time(&self) -> Result<Duration> {
        let process = nix::unistd::Pid::from_raw(self.child.id().try_into()?);
        Ok(nix::time::ClockId::pid_cpu_clock_id(process)?.now()?.into())
    }

    /// Fails, since there is no clock of another process to read.
    #[cfg(not(target_os = "linux"))]
    pub fn cpu_time(&self) -> Result<Duration> {
        Err("the benchmarks need Linux, to read an RTI's CPU time".into())
    }

    pub fn await_success(&mut self) -> Result<()> {
        let status = self.child.wait()?;
        if status.success() { Ok(()) } else { Err(format!("the RTI ended with {status}").into()) }
    }

    /// Does `work`, and returns the process's peak memory as last seen meanwhile.
    fn watch_memory<T>(&self, work: impl FnOnce() -> T) -> (T, u64) {
        let (working, ended) = mpsc::channel::<()>();
        thread::scope(|scope| {
            let watcher = scope.spawn(move || {
                let mut peak_kib = peak_memory_kib(self.child.id());
                while ended.recv_timeout(MEMORY_SAMPLE_PERIOD) == Err(RecvTimeoutError::Timeout) {
                    peak_kib = peak_kib.max(peak_memory_kib(self.child.id()));
                }
                peak_kib.unwrap_or(0)
            });
            let result = work();
            drop(working);
            (result, watcher.join().expect("the watcher does not panic"))
        })
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // Both fail only if it is gone already.
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

pub struct Measurement {
    pub report: Report,
    /// From the start time on.
    pub rti_cpu: Duration,
    pub peak_memory_kib: u64,
}

impl Measurement {
    pub fn take(rti: &Path, plan: &Plan, real_time: bool, time_limit: Duration) -> Result<Self> {
        Self::of(&Process::rti(rti, plan.roles.len())?, plan, real_time, time_limit)
    }

    pub fn of(process: &Process, plan: &Plan, real_time: bool, time_limit: Duration) -> Result<Self> {
        let options = driver_options(FEDERATION, real_time, time_limit);
        let session = Session::join(plan, process.address, &options)?;
        thread::sleep(START_DELAY);
        let cpu_at_start = process.cpu_time()?;
        let (report, peak_memory_kib) = process.watch_memory(|| session.run());
        Ok(Self { report: report?, rti_cpu: process.cpu_time()? - cpu_at_start, peak_memory_kib })
    }

    pub fn events_per_second(&self) -> f64 {
        self.report.events() as f64 / self.report.run_time.as_secs_f64()
    }

    /// The share of one core that the RTI used.
    pub fn cpu_percent(&self) -> f64 {
        100.0 * self.rti_cpu.div_duration_f64(self.report.run_time)
    }
}
