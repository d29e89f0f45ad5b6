//! Throughput, with model federates that run flat out.

use std::error::Error;
use std::fmt;
use std::path::Path;
use std::str::FromStr;
use std::time::Duration;

use tagline_model::driver::Error as DriverError;
use tagline_model::{Life, Plan, Shape, verify};
use tagline_protocol::Signal;

use crate::Result;
use crate::rti::{Contenders, Measurement, median};

pub const STANDARD: [&str; 11] = [
    "token 2",
    "zdc 4",
    "lockstep 16",
    "token 100",
    "bulk 2",
    "mesh 16",
    "chain 8",
    "web 100",
    "star 64",
    "lockstep 128",
    "fanin 64",
];
/// A run that takes this many times as long as it should is given up.
const OVERRUN: u32 = 40;
/// How far a run may be stretched to dilute a costly start.
const LONGEST_TARGET: Duration = Duration::from_secs(10);

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    contenders: Contenders,
    /// About how long each run lasts, in milliseconds
    #[arg(long, default_value_t = 1000)]
    run_ms: u32,
    /// Each a shape (token, zdc, lockstep, bulk, mesh, chain, web, star, fanin, sparse) and a number of federates
    #[arg(value_name = "SHAPE N", default_values = STANDARD)]
    workloads: Vec<String>,
}

#[derive(Clone, Copy)]
pub struct Workload {
    pub shape: Shape,
    pub federates: usize,
}

impl FromStr for Workload {
    type Err = String;

    fn from_str(text: &str) -> std::result::Result<Self, String> {
        let (name, count) = text.split_once(' ').unwrap_or((text, ""));
        let shape = Shape::ALL.into_iter().find(|shape| format!("{shape:?}").eq_ignore_ascii_case(name));
        match (shape, count.parse::<u16>()) {
            (Some(shape), Ok(count @ 2..)) => Ok(Self { shape, federates: count.into() }),
            (Some(_), _) => Err(format!("`{name}` must be followed by a number of federates from 2 to 65535")),
            (None, _) => Err(format!("there is no shape `{name}`; --help lists them")),
        }
    }
}

impl fmt::Display for Workload {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", format!("{:?}", self.shape).to_lowercase(), self.federates)
    }
}

pub fn parse_workloads(arguments: &[String]) -> std::result::Result<Vec<Workload>, String> {
    let words: Vec<_> = arguments.iter().flat_map(|argument| argument.split_whitespace()).collect();
    words.chunks(2).map(|pair| pair.join(" ").parse()).collect()
}

/// Lengthens a program until a run takes a good part of `target`, and scales its milliseconds from there.
pub fn fit_duration(target: Duration, run_time: impl Fn(i64) -> Result<Duration>) -> Result<i64> {
    let mut duration_ms = 2;
    let mut elapsed = run_time(duration_ms)?;
    // The first and last tags involve every federate, and must not outweigh the rest.
    let target = target.max((10 * elapsed).min(LONGEST_TARGET));
    loop {
        let shortfall = target.div_duration_f64(elapsed);
        duration_ms = (duration_ms as f64 * shortfall.min(10.0)).ceil().max(2.0) as i64;
        if shortfall < 3.0 {
            return Ok(duration_ms);
        }
        elapsed = run_time(duration_ms)?;
    }
}

/// A workload cut to the speed of one RTI.
pub struct Trial {
    pub plan: Plan,
    time_limit: Duration,
    /// Spares the one-thread run when a later run has the same result.
    verified: Vec<Life>,
}

impl Trial {
    pub fn size(rti: &Path, workload: Workload, target: Duration) -> Result<Self> {
        let time_limit = OVERRUN * target.max(Duration::from_secs(1));
        let trial = |duration_ms| {
            let plan = workload.shape.program(workload.federates, duration_ms).compile();
            Self { plan, time_limit, verified: Vec::new() }
        };
        fit_duration(target, |duration_ms| Ok(trial(duration_ms).run(rti)?.report.run_time)).map(trial)
    }

    fn run(&mut self, rti: &Path) -> Result<Measurement> {
        let measurement = Measurement::take(rti, &self.plan, false, self.time_limit)?;
        if measurement.report.lives != self.verified {
            verify(&self.plan, &measurement.report.lives)?;
            self.verified.clone_from(&measurement.report.lives);
        }
        Ok(measurement)
    }
}

/// The median run of each contender.
pub fn compare(contenders: &Contenders, workload: Workload, target: Duration) -> Vec<Result<Measurement>> {
    let mut trials = [None, None];
    let outcomes = contenders.take_turns(|place, rti| match &mut trials[place] {
        Some(trial) => Trial::run(trial, rti),
        empty => empty.insert(Trial::size(rti, workload, target)?).run(rti),
    });
    outcomes.into_iter().map(|runs| Ok(median(runs?, Measurement::events_per_second))).collect()
}

/// It is an error if a workload fails under the RTI, but not under the peer.
pub fn run(arguments: &Arguments) -> Result<()> {
    let workloads = parse_workloads(&arguments.workloads)?;
    let signal_names = Signal::ALL.map(Signal::name).join(" / ");
    println!(
        "| Workload | Events/s | RTI CPU per event | RTI CPU | Peak memory | Join | {signal_names} per 100 events \
         | Peer's events/s | Peer's CPU per event | Times faster |\n|{}",
        "---|".repeat(10)
    );
    let mut failures = 0;
    for workload in workloads {
        let outcomes = compare(&arguments.contenders, workload, Duration::from_millis(arguments.run_ms.into()));
        for (outcome, path) in outcomes.iter().zip(arguments.contenders.paths()) {
            if let Err(error) = outcome {
                eprintln!("{workload} under {}: {error}", path.display());
            }
        }
        failures += usize::from(outcomes[0].is_err());
        println!("| {workload} | {} |", row(&outcomes[0], outcomes.get(1)).join(" | "));
    }
    if failures == 0 { Ok(()) } else { Err(format!("{failures} workloads failed").into()) }
}

fn row(ours: &Result<Measurement>, peers: Option<&Result<Measurement>>) -> Vec<String> {
    let mut cells = speed_cells(ours);
    if let Ok(ours) = ours {
        let per_hundred = |signal| 100.0 * ours.report.signals[signal] as f64 / ours.report.events() as f64;
        cells.extend([
            format!("{:.0}%", ours.cpu_percent()),
            format!("{:.1} MB", ours.peak_memory_kib as f64 * 1024e-6),
            format!("{:.0?}", ours.report.join_time),
            Signal::ALL.map(|signal| format!("{:.0}", per_hundred(signal))).join(" / "),
        ]);
    }
    cells.resize(6, String::new());
    cells.extend(peers.map(speed_cells).unwrap_or_default());
    if let (Ok(ours), Some(Ok(peers))) = (ours, peers) {
        cells.push(format!("{:.1}", ours.events_per_second() / peers.events_per_second()));
    }
    cells.resize(9, String::new());
    cells
}

fn speed_cells(outcome: &Result<Measurement>) -> Vec<String> {
    match outcome {
        Ok(run) => vec![
            format!("{:.0}", run.events_per_second()),
            format!("{:.2?}", run.rti_cpu.div_f64(run.report.events() as f64)),
        ],
        Err(error) => vec![in_a_word(error.as_ref()).into()],
    }
}

pub fn in_a_word(error: &(dyn Error + 'static)) -> &'static str {
    match error.downcast_ref() {
        Some(DriverError::Stalled(..)) => "stalls",
        Some(DriverError::TooSlow(_)) => "does not finish",
        Some(DriverError::Fault(..)) => "breaks a promise",
        _ => "fails",
    }
}
