//! The simulator's command line.

use std::process::ExitCode;

use clap::Parser;
use tagline_sim::seeds::{has_transients, name_seed_on_panic, run, simulate};
use tagline_sim::{freezing, hla, print_signal_counts};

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
        /// With native federates, whose sessions are cut and resumed, and each seed in all three modes of suppression
        #[arg(long)]
        native: bool,
        /// Skips the seeds that have no transient federate
        #[arg(long)]
        transients: bool,
        /// Freezes one federate of each seed at a random moment, and checks whom `tagline why` would blame
        #[arg(long, conflicts_with_all = ["native", "transients"])]
        freeze: bool,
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
        Command::Run { seeds, from, max_failures, freeze: true, .. } => {
            name_seed_on_panic();
            freezing::run(from..from.saturating_add(seeds), max_failures)
        }
        Command::Run { seeds, from, max_failures, native, transients, .. } => {
            let seeds = from..from.saturating_add(seeds);
            run(seeds.filter(|&seed| !transients || has_transients(seed, native)), max_failures, native)
        }
        Command::Signals => match print_signal_counts() {
            Ok(()) => true,
            Err(failure) => {
                println!("{failure}");
                false
            }
        },
        Command::Replay { seed, native } => {
            let result = simulate(seed, native, true);
            println!("{}", result.as_ref().map_or_else(ToString::to_string, |outcome| format!("{outcome:?}")));
            result.is_ok()
        }
    };
    if passed { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
