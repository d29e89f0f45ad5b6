//! Model federates play whole programs over sockets, and must have the events of a one-thread run.

use std::time::Duration;

use fastrand::Rng;
use tagline_config::{LfVersion, SchedulerKind, Settings, Suppression};
use tagline_model::driver::{self, Options, Report};
use tagline_model::{Cause, Kind, MILLISECOND, Member, Program, Shape, Timer, Triggers, Variety, verify};
use tagline_protocol::{Delay, Signal, SignalCounts};
use tagline_rti::{Rti, StartError, Verdict};

use crate::harness::{PATIENCE, ms};

const SEEDS: u64 = 1000;

fn play(program: &Program, settings: Settings) -> Result<Report, Box<dyn std::error::Error>> {
    play_on(program, settings, Rti::start)
}

pub fn play_on(
    program: &Program,
    settings: Settings,
    start: impl FnOnce(Settings) -> Result<Rti, StartError>,
) -> Result<Report, Box<dyn std::error::Error>> {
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
    Ok(report)
}

fn play_random_programs(suppression: Suppression) -> SignalCounts {
    let variety = Variety { federates: 2..=12, duration_ms: 1..=40, longest_payload: 100_000 };
    let mut total = SignalCounts::default();
    for seed in 0..SEEDS {
        let program = Program::random(&mut Rng::with_seed(seed), &variety);
        let scheduler = if seed % 4 == 0 { SchedulerKind::Matrix } else { SchedulerKind::Incremental };
        total += play(&program, Settings { suppression, scheduler, ..Settings::default() })
            .unwrap_or_else(|error| panic!("seed {seed}: {error}"))
            .signals;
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

#[test]
fn two_nodes_reach_each_other_through_two_switches() {
    let (node, switch) = (Member::with_timer(Timer::every(20 * MILLISECOND)), Member::default());
    let (members, timeout_ns) = (vec![node, node, switch, switch], Some(100 * MILLISECOND));
    let mut program = Program { members, timeout_ns, logged: true, ..Program::default() };
    for (node, switch) in [(0, 2), (0, 3), (1, 2), (1, 3)] {
        let when = |fires, triggers: Triggers| if fires { triggers } else { Triggers::NONE }.always();
        let is_own_switch = switch == node + 2;
        program.connect(node, switch, Delay::from_after_ns(MILLISECOND), when(is_own_switch, Triggers::TIMER));
        program.connect(switch, node, Delay::from_after_ns(MILLISECOND), when(!is_own_switch, Triggers::INPUT));
    }
    for _ in 0..10 {
        for node in &play(&program, Settings::default()).unwrap().lives[..2] {
            let inputs = node.history.log.iter().filter(|event| matches!(event.cause, Cause::Input { .. }));
            assert_eq!(Vec::from_iter(inputs.map(|event| event.tag)), [2, 22, 42, 62, 82].map(ms));
        }
    }
}

#[test]
fn grants_only_rise_when_everyone_runs_flat_out_from_the_start() {
    for _ in 0..10 {
        play(&Shape::Mesh.program(8, 20), Settings::default()).unwrap();
    }
}

#[test]
fn no_last_message_is_lost_when_a_large_ring_ends_at_full_speed() {
    play(&Shape::Lockstep.program(64, 200), Settings::default()).unwrap();
}
