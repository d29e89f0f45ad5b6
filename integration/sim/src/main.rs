//! Runs the state machines that Tagline ships against model federates, with no sockets and no clock.

#[cfg(test)]
mod corners;
#[cfg(test)]
mod exploration;
#[cfg(test)]
mod fedpro;
mod hla;
mod native;
mod office;
mod peer;
mod player;
mod promptness;
mod scenario;
mod simulation;
#[cfg(test)]
mod sketch;
mod trace;
mod verdict;
mod world;

use std::collections::BTreeMap;
use std::ops::Range;
use std::panic;
use std::process::ExitCode;
use std::sync::atomic::{AtomicU64, Ordering};

use clap::Parser;
use tagline_protocol::SignalCounts;

use crate::simulation::Simulation;
use crate::verdict::{Failure, Outcome};

static SEED: AtomicU64 = AtomicU64::new(0);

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
        /// With native federates, and each seed in all three modes of suppression
        #[arg(long)]
        native: bool,
    },
    /// Simulates one seed, and prints its program and everything that happens
    Replay {
        seed: u64,
        /// As `run --native` does
        #[arg(long)]
        native: bool,
    },
    /// Counts the signals of three published workloads, in each mode of suppression
    Signals,
    /// Simulates HLA federations, and stops at the first seed that fails
    Hla {
        /// How many seeds to simulate
        seeds: u64,
        /// The first seed
        #[arg(long, default_value_t = 0)]
        from: u64,
    },
}

fn main() -> ExitCode {
    let passed = match Command::parse() {
        Command::Hla { seeds, from } => {
            name_seed_on_panic();
            println!("{seeds} passed; {:?}", hla::run(from..from.saturating_add(seeds)));
            true
        }
        Command::Run { seeds, from, max_failures, native } => {
            run(from..from.saturating_add(seeds), max_failures, native)
        }
        Command::Signals => native::published::print_table().inspect_err(|failure| println!("{failure}")).is_ok(),
        Command::Replay { seed, native } => {
            let result = simulate(seed, native, true);
            println!("{}", result.as_ref().map_or_else(ToString::to_string, |outcome| format!("{outcome:?}")));
            result.is_ok()
        }
    };
    if passed { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

fn simulate(seed: u64, native: bool, is_traced: bool) -> Result<Outcome, Failure> {
    if native {
        native::simulate(seed, is_traced, &mut SignalCounts::default())
    } else {
        Simulation::new(seed).run(is_traced)
    }
}

/// Release builds abort on a panic, so the seed has to be named from the hook.
fn name_seed_on_panic() {
    let report = panic::take_hook();
    panic::set_hook(Box::new(move |info| {
        println!("seed {}: panic", SEED.load(Ordering::Relaxed));
        report(info);
    }));
}

fn run(seeds: Range<u64>, max_failures: usize, native: bool) -> bool {
    name_seed_on_panic();
    let (mut outcomes, mut failures) = (BTreeMap::new(), 0);
    for seed in seeds {
        SEED.store(seed, Ordering::Relaxed);
        match simulate(seed, native, false) {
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
