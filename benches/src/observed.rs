//! What it costs to watch and to record a run, and to summarise the recording. Only for Tagline.

use std::io::{self, Write};
use std::net::{SocketAddr, TcpStream};
use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};
use std::{fs, thread};

use tagline_model::{Plan, Shape};
use tagline_protocol::Signal;
use tempfile::NamedTempFile;

use crate::Result;
use crate::load::{STANDARD, Trial, parse_workloads};
use crate::rti::{FEDERATION, Measurement, Process, free_address, median, peak_memory_kib};

/// As the page does it.
const POLL: Duration = Duration::from_secs(1);
const POLL_PER_FEDERATE: Duration = Duration::from_micros(200);

#[derive(clap::Args)]
pub struct Arguments {
    /// Tagline's binary
    #[arg(long, value_name = "FILE")]
    rti: PathBuf,
    /// Rounds of one run each: plain, with the page, with a recording and with a trace. The median loss is shown
    #[arg(long, default_value = "7")]
    runs: NonZero<usize>,
    /// About how long each run lasts, in milliseconds
    #[arg(long, default_value_t = 2000)]
    run_ms: u32,
    /// As for `load`
    #[arg(value_name = "SHAPE N", default_values = STANDARD)]
    workloads: Vec<String>,
}

#[derive(clap::Args)]
pub struct SummaryArguments {
    /// Tagline's binary
    #[arg(long, value_name = "FILE")]
    rti: PathBuf,
    /// The least number of signals in the longest recording
    #[arg(long, default_value_t = 10_000_000)]
    signals: u64,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let (rti, workloads) = (&arguments.rti, parse_workloads(&arguments.workloads)?);
    println!("| Workload | Events/s | Lost with the page open | With a recording | With a trace |");
    println!("|---|---|---|---|---|");
    let losses = |kept: [f64; 3]| kept.map(|share| format!("{:.1}%", 100.0 * (1.0 - share))).join(" | ");
    let mut products = [1.0; 3];
    for &workload in &workloads {
        let plan = Trial::size(rti, workload, Duration::from_millis(arguments.run_ms.into()))?.plan;
        // A file that is deleted at once is never flushed to the disk in the middle of a later run.
        let to_file = |flag| writing(rti, &plan, flag, NamedTempFile::new()?.path());
        let mut rounds = Vec::new();
        for _ in 0..arguments.runs.get() {
            let runs =
                [with_page(rti, &plan)?, with_flags(rti, &plan, &[])?, to_file("--record")?, to_file("--trace")?];
            rounds.push(runs.map(|run| run.events_per_second()));
        }
        let middle = |figure: &dyn Fn(&[f64; 4]) -> f64| figure(&median(rounds.clone(), figure));
        let kept = [0, 2, 3].map(|way| middle(&|round| round[way] / round[1]));
        products.iter_mut().zip(kept).for_each(|(product, share)| *product *= share);
        println!("| {workload} | {:.0} | {} |", middle(&|round| round[1]), losses(kept));
    }
    println!("| Geometric mean | | {} |", losses(products.map(|product| product.powf(1.0 / workloads.len() as f64))));
    Ok(())
}

/// Summarises recordings of two lengths, to show that memory does not grow with them.
pub fn summary(SummaryArguments { rti, signals }: &SummaryArguments) -> Result<()> {
    let recording = NamedTempFile::new()?;
    let record = |duration_ms| -> Result<u64> {
        let run = writing(rti, &Shape::Fanin.program(64, duration_ms).compile(), "--record", recording.path())?;
        Ok(run.report.signals.control_total() + run.report.signals[Signal::Message])
    };
    let signals_per_ms = record(2000)? as f64 / 2000.0;
    println!("| Signals | Recording | Time to summarise | Peak memory |\n|---|---|---|---|");
    for goal in [signals / 10, *signals] {
        let signals = record((1.05 * goal as f64 / signals_per_ms).ceil() as i64)?;
        let began = Instant::now();
        let mut child = Command::new(rti).arg("trace").arg(recording.path()).stdout(Stdio::null()).spawn()?;
        let mut peak_kib = None;
        while child.try_wait()?.is_none() {
            peak_kib = peak_kib.max(peak_memory_kib(child.id()));
            thread::sleep(Duration::from_millis(2));
        }
        let (time, bytes) = (began.elapsed(), fs::metadata(recording.path())?.len());
        child.wait()?.success().then_some(()).ok_or("tagline trace failed")?;
        let peak_mb = peak_kib.unwrap_or(0) as f64 * 1024e-6;
        println!("| {signals} | {:.0} MB | {time:.2?} | {peak_mb:.1} MB |", bytes as f64 / 1e6);
    }
    Ok(())
}

fn with_flags(rti: &Path, plan: &Plan, flags: &[&str]) -> Result<Measurement> {
    let mut process = Process::start(Command::new(rti).args(["-i", FEDERATION, "-c", "off"]), plan.roles.len(), flags)?;
    let measurement = Measurement::of(&process, plan, false, Duration::MAX)?;
    process.await_success()?;
    Ok(measurement)
}

fn writing(rti: &Path, plan: &Plan, flag: &str, file: &Path) -> Result<Measurement> {
    with_flags(rti, plan, &[flag, &file.to_string_lossy()])
}

/// Makes the page's requests. The browser's own work is not counted, since it need not share the RTI's host.
fn with_page(rti: &Path, plan: &Plan) -> Result<Measurement> {
    let (status, (running, ended)) = (free_address()?, mpsc::channel());
    let period = POLL + POLL_PER_FEDERATE * plan.roles.len() as u32;
    let page = thread::spawn(move || poll(status, period, &ended));
    let measurement = with_flags(rti, plan, &["--status", &status.to_string()]);
    drop(running);
    match page.join().expect("polling does not panic") {
        0 => measurement.and(Err("the page was never answered".into())),
        _ => measurement,
    }
}

/// Returns how many requests were answered.
fn poll(status: SocketAddr, period: Duration, ended: &Receiver<()>) -> usize {
    let get = |path: &str| -> io::Result<String> {
        let mut socket = TcpStream::connect(status)?;
        socket.write_all(format!("GET {path} HTTP/1.0\r\n\r\n").as_bytes())?;
        io::read_to_string(socket)
    };
    let mut answered = 0;
    while ended.recv_timeout(if answered == 0 { period / 10 } else { period }) == Err(RecvTimeoutError::Timeout) {
        let path = if answered == 0 { "/graph.json" } else { "/status.json" };
        answered += usize::from(get(path).is_ok_and(|answer| answer.starts_with("HTTP/1.0 200")));
    }
    answered
}
