//! Model federates play whole programs over sockets, and must have the events of a one-thread run.

use std::time::Duration;

use fastrand::Rng;
use tagline_config::{LfVersion, SchedulerKind, Settings, Suppression};
use tagline_model::driver::{self, Options};
use tagline_model::{Kind, Program, Shape, Variety, verify};
use tagline_protocol::{Signal, SignalCounts};
use tagline_rti::{Rti, StartError, Verdict};

use crate::harness::PATIENCE;

const SEEDS: u64 = 1000;

fn play(program: &Program, settings: Settings) -> Result<SignalCounts, Box<dyn std::error::Error>> {
    play_on(program, settings, Rti::start)
}

pub fn play_on(
    program: &Program,
    settings: Settings,
    start: impl FnOnce(Settings) -> Result<Rti, StartError>,
) -> Result<SignalCounts, Box<dyn std::error::Error>> {
    let rti = start(Settings {
        federates: program.members.len().try_into()?,
        port: 0,
        start_delay: Duration::ZERO,
        lf_version: program.has(Kind::Lf09).then_some(LfVersion::V0_9),
        ..settings
    })?;
    let plan = program.compile();
    let options = Options { false_start: true, stall_limit: PATIENCE, ..Options::default() };
    let report = driver::run(&plan, rti.address(), &options)?;
    verify(&plan, &report.lives)?;
    let outcome = rti.wait();
    assert_eq!(outcome.verdict, Verdict::Completed);
    assert_eq!(outcome.signals[Signal::Message], report.signals[Signal::Message]);
    Ok(report.signals)
}

fn play_random_programs(suppression: Suppression) -> SignalCounts {
    let variety =
        Variety { federates: 2..=12, duration_ms: 1..=40, longest_payload: 100_000, last_words_in_cycles: false };
    let mut total = SignalCounts::default();
    for seed in 0..SEEDS {
        let program = Program::random(&mut Rng::with_seed(seed), &variety);
        let scheduler = if seed % 4 == 0 { SchedulerKind::Matrix } else { SchedulerKind::Incremental };
        total += play(&program, Settings { suppression, scheduler, ..Settings::default() })
            .unwrap_or_else(|error| panic!("seed {seed}: {error}"));
    }
    assert!(total[Signal::Ptag] > 0 && total[Signal::Absent] > 0, "no program had a zero-delay cycle");
    total
}

#[test]
fn random_federations_have_the_events_of_a_one_thread_run() {
    assert!(play_random_programs(Suppression::Dnet)[Signal::Dnet] > 0);
}

#[test]
fn random_federations_have_the_same_events_without_dnet() {
    assert_eq!(play_random_programs(Suppression::None)[Signal::Dnet], 0);
}

#[test]
fn every_benchmark_shape_has_the_events_of_a_one_thread_run() {
    for shape in Shape::ALL {
        let duration_ms = if shape == Shape::Bulk { 10 } else { 1000 };
        play(&shape.program(5, duration_ms), Settings::default()).unwrap_or_else(|error| panic!("{shape:?}: {error}"));
    }
}

#[test]
fn a_ring_of_three_thousand_keeps_in_step() {
    play(&Shape::Lockstep.program(3000, 5), Settings::default()).unwrap();
}
