//! Situations that random scenarios meet too seldom, each under many random schedules.

use fastrand::Rng;
use tagline_model::Kind;

use crate::scenario::{Crash, Happening, Scenario};
use crate::simulation::Simulation;
use crate::sketch::Sketch;

const SCHEDULES: u64 = 1500;
const CRASH: Happening = Happening::Crash(Crash::SaysFailed);

#[track_caller]
fn shake(sketch: &Sketch) {
    try_schedules(&sketch.scenario(true), SCHEDULES);
}

#[track_caller]
fn try_schedules(scenario: &Scenario, count: u64) {
    for seed in 0..count {
        let run = |is_traced| Simulation::of(scenario.clone(), Rng::with_seed(seed)).run(is_traced);
        if let Err(failure) = run(false) {
            drop(run(true));
            panic!("{failure}");
        }
    }
}

#[test]
fn a_relay_is_not_woken_by_the_stop_tag_before_its_first_grant() {
    shake(&Sketch::new("0>1 1>2 3>3+1", 5).ticking(1, 1).stopping(3, 0));
}

#[test]
fn a_physical_action_may_undercut_the_ptag_of_another_member() {
    let cycle = Sketch::new("0>1 1>0 2>1", 4).ticking(0, 4).ticking(2, 4).silent();
    shake(&cycle.befall(1, 1, Sketch::PHYSICAL_ACTION));
}

#[test]
fn an_undercut_that_crosses_a_ptag_does_not_hold_its_cycle_back() {
    let cycle = Sketch::new("0>1 1>0 2>1", 4).ticking(0, 1).ticking(2, 1).silent().of_kind(Kind::Lf09);
    shake(&(0..3).fold(cycle, |cycle, time| cycle.befall(time, 0, Sketch::PHYSICAL_ACTION)));
}

#[test]
fn lf_0_9_gets_no_wide_grant_when_its_cycle_is_broken() {
    shake(&Sketch::new("0>1 1>2 2>0", 6).ticking(0, 1).of_kind(Kind::Lf09).befall(1, 2, CRASH));
}

#[test]
fn a_crash_strands_no_member_that_has_gone_too() {
    shake(&Sketch::new("0>1 1>2 2>0 1>0", 3).ticking(0, 1).befall(1, 0, CRASH).befall(1, 2, CRASH));
}

#[test]
fn a_crash_between_two_ports_of_a_cycle_leaves_no_hang() {
    shake(&Sketch::new("0>1 0>1 1>0 1>2 2>1", 2).ticking(0, 1).befall(0, 0, CRASH));
}

#[test]
fn a_transient_gets_what_was_sent_for_its_first_tag_while_it_joined() {
    shake(&Sketch::new("0>1 1>0 0>1+1", 4).ticking(0, 1).arriving(1, &[0]));
    shake(&Sketch::new("0>1 1>0 1>2 2>3 3>1 0>3", 3).ticking(0, 1).ticking(2, 1).arriving(3, &[1, 2]));
}

#[test]
fn a_transient_on_a_cycle_waits_for_no_idle_cycle_upstream() {
    shake(&Sketch::new("0>0 0>1 1>1", 9).arriving(1, &[2]));
}

#[test]
fn a_cycle_waits_for_no_transient_upstream_that_has_yet_to_start_or_has_crashed() {
    shake(&Sketch::new("0>0 1>0 1>1", 4).ticking(0, 1).arriving(1, &[0, 2]).befall(1, 1, CRASH).befall(2, 1, CRASH));
}

#[test]
fn a_transient_on_a_cycle_waits_for_no_upstream_that_has_crashed() {
    shake(&Sketch::new("0>0 0>1 1>1 2>2+1", 4).arriving(1, &[2]).befall(0, 0, CRASH));
}

#[test]
fn two_transients_can_close_a_cycle() {
    shake(&Sketch::new("1>2 2>1 0>1+1", 4).ticking(1, 1).ticking(2, 1).arriving(2, &[1]).arriving(1, &[1]));
}

#[test]
fn a_successor_repeats_no_tag_of_its_predecessor() {
    shake(&Sketch::new("1>0 2>0", 2).arriving(1, &[0, 1]));
}

#[test]
fn a_message_that_pacing_holds_does_not_count_as_news_of_its_port() {
    try_schedules(&Sketch::new("0>0 0>1 1>1 2>1", 400).ticking(0, 300).ticking(2, 1).scenario(false), 100);
}

#[test]
fn a_cycle_may_be_undercut_while_a_transient_upstream_is_being_started() {
    let cycle = Sketch::new("0>0 1>0 1>1", 9).silent().arriving(1, &[2]);
    shake(&cycle.befall(2, 0, Happening::Resignation));
}
