//! Times the compiled programs of `benches/lf`, whose federates are real ones.

use std::path::Path;
use std::time::Duration;

use tagline_runner::{Program, Selection, Suite, Verdict};

use crate::Result;
use crate::rti::{Contenders, median};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    contenders: Contenders,
}

struct Sample {
    /// The lag if the program reports one, and else the time from the first start to the last end.
    time: Duration,
    is_lag: bool,
    rti_cpu: Duration,
}

/// Prints medians of the runs that passed. It is an error if one fails under the RTI, but not under the peer.
pub fn run(Arguments { selection, contenders }: &Arguments) -> Result<()> {
    let suite = Suite::select(selection)?;
    let runs = contenders.runs.get();
    let mut failed_runs = 0;
    println!("| Program | Time | RTI CPU | Passed | Peer's time | Peer's CPU | Peer passed | Times faster |");
    println!("|---|---|---|---|---|---|---|---|");
    for program in &suite.programs {
        let mut passed: [Vec<Sample>; 2] = Default::default();
        for (passed, samples) in passed.iter_mut().zip(contenders.take_turns(|_, rti| sample(&suite, program, rti))) {
            passed.extend(samples?.into_iter().flatten());
        }
        let [ours, peers] = &passed;
        let times = middle(ours, |sample| sample.time).zip(middle(peers, |sample| sample.time));
        let ratio = times.map(|(ours, peers)| format!("{:.2}", peers.div_duration_f64(ours))).unwrap_or_default();
        let peer_cells = if contenders.peer.is_some() { cells(peers, runs) } else { " | | ".into() };
        let lag = if ours.iter().any(|sample| sample.is_lag) { " (lag)" } else { "" };
        println!("| {}{lag} | {} | {peer_cells} | {ratio} |", program.name, cells(ours, runs));
        failed_runs += runs - ours.len();
    }
    if failed_runs == 0 { Ok(()) } else { Err(format!("{failed_runs} runs failed").into()) }
}

/// `None` for a run that failed.
fn sample(suite: &Suite, program: &Program, rti: &Path) -> Result<Option<Sample>> {
    match suite.run(program, rti)? {
        Verdict::Passed { output, rti_cpu } => {
            let missing = || format!("{} printed no started_ns and ended_ns", program.name);
            Ok(Some(Sample::read(&output, rti_cpu).ok_or_else(missing)?))
        }
        Verdict::Failed { reason, folder } => {
            eprintln!("{} under {}: {reason} (see {})", program.name, rti.display(), folder.display());
            Ok(None)
        }
    }
}

fn middle(samples: &[Sample], figure: fn(&Sample) -> Duration) -> Option<Duration> {
    (!samples.is_empty()).then(|| median(samples.iter().map(figure).collect(), Duration::as_secs_f64))
}

fn cells(samples: &[Sample], runs: usize) -> String {
    let cell = |figure| middle(samples, figure).map(|median| format!("{median:.2?}")).unwrap_or_default();
    format!("{} | {} | {} of {runs}", cell(|sample| sample.time), cell(|sample| sample.rti_cpu), samples.len())
}

impl Sample {
    fn read(output: &str, rti_cpu: Duration) -> Option<Self> {
        let number = |text: &str| text.split_whitespace().next()?.parse::<u64>().ok();
        let values = |label| output.split(label).skip(1).filter_map(number);
        let span_ns = values("ended_ns ").max()?.checked_sub(values("started_ns ").min()?)?;
        let lag_ns = values("lag_ns ").max();
        Some(Self { time: Duration::from_nanos(lag_ns.unwrap_or(span_ns)), is_lag: lag_ns.is_some(), rti_cpu })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_run_lasts_from_the_first_start_to_the_last_end_unless_it_reports_a_lag() {
        let output = "started_ns 120\nstarted_ns 100\nended_ns 900\nended_ns 700\n";
        let time = |output: &str| Sample::read(output, Duration::ZERO).map(|sample| sample.time.as_nanos());
        assert_eq!(time(output), Some(800));
        assert_eq!(time(&format!("{output}lag_ns 35\n")), Some(35));
        assert_eq!(time("started_ns 100\n"), None);
    }
}
