//! Situations that random scenarios meet too seldom, each under many random schedules.

use fastrand::Rng;
use tagline_model::Kind;

use crate::scenario::{Crash, Happening, Scenario};
use crate::simulation::Simulation;
use crate::sketch::Sketch;
use crate::verdict::Outcome;

const SCHEDULES: u64 = 1500;
const CRASH: Happening = Happening::Crash(Crash::SaysFailed);

/// No run may meet one of the stated limits.
#[track_caller]
fn shake(sketch: &Sketch) {
    try_schedules(&sketch.scenario(true), SCHEDULES, Outcome::FederateLost);
}

#[track_caller]
fn try_schedules(scenario: &Scenario, count: u64, worst: Outcome) {
    for seed in 0..count {
        let run = |is_traced| Simulation::of(scenario.clone(), Rng::with_seed(seed)).run(is_traced);
        let complaint = match run(false) {
            Ok(outcome) if outcome <= worst => continue,
            Ok(outcome) => format!("{outcome:?}"),
            Err(failure) => failure.to_string(),
        };
        drop(run(true));
        panic!("schedule {seed}: {complaint}");
    }
}

#[test]
fn last_words_arrive_in_a_cycle_that_is_stopped_from_inside_or_from_upstream() {
    let inside = Sketch::new("0>1 1>0", 9).ticking(0, 1).stopping(0, 2);
    let upstream = Sketch::new("0>1 1>2 2>1", 9).ticking(0, 1).ticking(1, 1).stopping(0, 2);
    for sketch in [inside, upstream] {
        shake(&sketch);
        try_schedules(&sketch.scenario(false), SCHEDULES, Outcome::Completed);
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
    let sketch = Sketch::new("0>1 1>2 2>0 1>0", 3).ticking(0, 1).befall(1, 0, CRASH).befall(1, 2, CRASH);
    // Where 2 crashes in its first tag and the RTI hears of that first, the rest is still a cycle.
    try_schedules(&sketch.scenario(true), SCHEDULES, Outcome::BlockedMembersExpelled);
}

#[test]
fn a_crash_between_two_ports_of_a_cycle_leaves_no_hang() {
    let sketch = Sketch::new("0>1 0>1 1>0 1>2 2>1", 2).ticking(0, 1).befall(0, 0, CRASH);
    try_schedules(&sketch.scenario(true), SCHEDULES, Outcome::BlockedMembersExpelled);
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
    let sketch = Sketch::new("0>0 0>1 1>1 2>1", 400).ticking(0, 300).ticking(2, 1);
    try_schedules(&sketch.scenario(false), 100, Outcome::Completed);
}

#[test]
fn a_cycle_may_be_undercut_while_a_transient_upstream_is_being_started() {
    let cycle = Sketch::new("0>0 1>0 1>1", 9).silent().arriving(1, &[2]);
    shake(&cycle.befall(2, 0, Happening::Resignation));
}

#[test]
fn a_native_cycle_that_has_run_out_of_events_waits_for_a_transient_that_may_be_replaced() {
    let sketch = Sketch::new("0>1 1>0 2>0 3>3+9", 0).without_timeout().stopping(3, 4).arriving(2, &[0, 2]);
    shake(&sketch.native(0).native(1));
}

#[test]
fn a_crash_in_the_first_tag_ends_no_run_whose_cycle_it_breaks() {
    shake(&Sketch::new("0>1 1>0 1>1+1", 3).ticking(0, 1).befall(0, 0, CRASH));
    shake(&Sketch::new("0>1 0>2 1>2 2>0", 3).ticking(0, 1).befall(0, 0, CRASH));
}

#[test]
fn a_newcomer_gets_an_abs_that_came_behind_a_message_for_its_first_tag() {
    shake(&Sketch::new("0>0+0 0>2 0>2 0>1 2>1 1>0", 4).muting(2).ticking(0, 1).arriving(2, &[1]));
}

#[test]
fn last_words_arrive_in_a_cycle_that_is_stopped_from_downstream_or_by_a_bystander() {
    let downstream = || Sketch::new("0>1 1>0 1>2", 9000).ticking(0, 5000).stopping(2, 0);
    let bystander = || Sketch::new("0>1 1>2 2>1 3>3+9", 9000).ticking(1, 5000).stopping(3, 1);
    for sketch in [downstream(), bystander(), bystander().with_cycle_horizon(2), bystander().native(1).native(2)] {
        try_schedules(&sketch.scenario(true), SCHEDULES, Outcome::Completed);
        try_schedules(&sketch.scenario(false), SCHEDULES / 10, Outcome::Completed);
    }
}

#[test]
fn a_sink_that_is_killed_while_it_waits_is_lost_with_the_next_message() {
    let sketch = Sketch::new("0>1", 0).without_timeout().ticking(0, 1).stopping(0, 5);
    shake(&sketch.befall(2, 1, Happening::Crash(Crash::Vanishes)));
}

#[test]
fn messages_beyond_a_shorter_timeout_are_counted() {
    for kind in [Kind::C, Kind::Python, Kind::TypeScript] {
        shake(&Sketch::new("0>1 0>1+2", 6).ticking(0, 1).timing_out(1, 2).of_kind(kind));
    }
}

#[test]
fn messages_on_their_way_to_a_swapped_transient_are_handled_or_counted() {
    let swapped = || Sketch::new("0>1+3 1>2", 8).ticking(0, 1).arriving(1, &[0, 3]);
    shake(&swapped());
    shake(&swapped().befall(3, 1, CRASH));
}

#[test]
fn a_clock_that_reads_a_multiple_of_256_ns_changes_nothing() {
    shake(&Sketch::new("0>1 1>0 1>2", 5).ticking(0, 1).stopping(2, 2).with_clock(0, 0, 256).with_clock(2, 0, 256));
}

#[test]
fn a_new_source_starts_near_the_present_although_the_old_one_promised_nothing_more() {
    let sketch = Sketch::new("1>0", 40).ticking(1, 1).arriving(1, &[0, 2]);
    try_schedules(&sketch.scenario(true), SCHEDULES / 5, Outcome::Completed);
}

#[test]
fn a_successor_repeats_no_tag_that_a_fast_clock_let_its_predecessor_run() {
    let source = Sketch::new("1>0 1>0+1", 4).ticking(1, 1).arriving(1, &[-9, 0, 1]);
    shake(&source.with_clock(1, 2, 1).with_clock(2, 2, 1));
}

#[test]
fn a_flat_out_cycle_does_not_wait_for_the_clock_after_a_departure() {
    let sketch = Sketch::new("0>0 0>0+0 1>2+5 2>0+0", 6).ticking(0, 1).timing_out(2, 1).with_cycle_horizon(1);
    try_schedules(&sketch.scenario(false), SCHEDULES, Outcome::FederateLost);
}

#[test]
fn a_cycle_whose_clock_is_ahead_does_not_wait_for_the_rtis() {
    let sketch = Sketch::new("0>0", 8).ticking(0, 3).with_cycle_horizon(1).with_clock(0, 3, 1);
    shake(&sketch.native(0));
}

#[test]
fn typescript_may_crash_in_a_stop_tag_that_it_has_confirmed() {
    shake(&Sketch::new("0>0+0", 1).stopping(0, 0).of_kind(Kind::TypeScript).befall(0, 0, CRASH));
}
