//! Simulates seeds for the command line.

use std::collections::BTreeMap;
use std::panic;
use std::sync::atomic::Ordering;

use fastrand::Rng;
use tagline_config::Suppression;
use tagline_protocol::SignalCounts;

use crate::scenario::Scenario;
use crate::simulation::Simulation;
use crate::verdict::{Failure, Outcome};
use crate::{SEED, native};

/// Simulates one seed. With `native` it has native federates, and is played in each mode of suppression.
pub fn simulate(seed: u64, native: bool, is_traced: bool) -> Result<Outcome, Failure> {
    if native {
        native::simulate(seed, is_traced, &mut SignalCounts::default())
    } else {
        Simulation::new(seed).run(is_traced)
    }
}

/// Whether the program that a seed names has a transient federate.
pub fn has_transients(seed: u64, native: bool) -> bool {
    let mut rng = Rng::with_seed(seed);
    let scenario =
        if native { native::random_scenario(&mut rng, Suppression::None) } else { Scenario::random(&mut rng) };
    scenario.program.members.iter().any(|member| member.transient)
}

/// Release builds abort on a panic, so the seed has to be named from the hook.
pub fn name_seed_on_panic() {
    let report = panic::take_hook();
    panic::set_hook(Box::new(move |info| {
        println!("seed {}: panic", SEED.load(Ordering::Relaxed));
        report(info);
    }));
}

/// Simulates `seeds`, and prints those that fail and a summary. Returns whether all passed.
pub fn run(seeds: impl Iterator<Item = u64>, max_failures: usize, native: bool) -> bool {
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
