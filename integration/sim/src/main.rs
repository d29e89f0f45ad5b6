//! Runs the state machines that Tagline ships against model federates, with no sockets and no clock.

#[cfg(test)]
mod exploration;
mod office;
mod peer;
mod promptness;
mod scenario;
mod simulation;
mod trace;
mod verdict;
mod world;

use std::collections::BTreeMap;
use std::panic;
use std::process::ExitCode;

use clap::Parser;

use crate::simulation::Simulation;

#[derive(Parser)]
#[command(about)]
enum Command {
    /// Simulates a range of seeds, and prints those that fail
    Run {
        /// How many seeds to simulate
        seeds: u64,
        /// The first seed
        #[arg(long, default_value_t = 0)]
        from: u64,
        /// Gives up after this many failures
        #[arg(long, default_value_t = 10)]
        max_failures: usize,
    },
    /// Simulates one seed, and prints its program and everything that happens
    Replay { seed: u64 },
}

fn main() -> ExitCode {
    let passed = match Command::parse() {
        Command::Run { seeds, from, max_failures } => run(from..from.saturating_add(seeds), max_failures),
        Command::Replay { seed } => {
            let result = Simulation::new(seed, true).run();
            println!("{}", result.as_ref().map_or_else(ToString::to_string, |outcome| format!("{outcome:?}")));
            result.is_ok()
        }
    };
    if passed { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

fn run(seeds: std::ops::Range<u64>, max_failures: usize) -> bool {
    simulation::name_seed_on_panic(panic::take_hook());
    let (mut outcomes, mut failures) = (BTreeMap::new(), 0);
    for seed in seeds {
        match Simulation::new(seed, false).run() {
            Ok(outcome) => *outcomes.entry(outcome).or_insert(0u64) += 1,
            Err(failure) => {
                println!("seed {seed}: {failure}");
                failures += 1;
            }
        }
        if failures >= max_failures.max(1) {
            break;
        }
    }
    println!("{} passed, {failures} failed; {outcomes:?}", outcomes.values().sum::<u64>());
    failures == 0
}
