//! Native federates that join late, leave, crash and return.

use std::sync::mpsc;

use tagline_client::{Event, Federate, Result};
use tagline_config::{Pacing, Settings};
use tagline_protocol::Tag;
use tagline_rti::{Rti, TransientSummary, Verdict};

use super::{TICK, assert_fails, join, listen, next, play, settings};
use crate::harness::{Layout, PATIENCE};

/// Those marked with `?` are native transients.
fn with_transients(plan: &str, stop_after_ms: Option<u64>) -> Settings {
    let native_transients = Layout::parse(plan).transients.iter().map(|id| id.0).collect();
    Settings { native_transients, ..settings(plan, stop_after_ms) }
}

#[track_caller]
fn next_input(federate: &mut Federate) -> u64 {
    loop {
        if let Event::Input(message) = next(federate).unwrap().expect("an input comes") {
            return message.value().unwrap();
        }
    }
}

#[test]
fn a_display_that_crashes_ten_times_gets_all_from_each_first_tag_on_and_the_rest_is_counted() {
    let plan = "sensor -> display?; sensor -> logger";
    let rti = Rti::start(Settings { pacing: Pacing::RealTime, ..with_transients(plan, None) }).unwrap();
    let [mut sensor, logger] = join(&rti, ["sensor", "logger"]);
    sensor.every(TICK, "tick").unwrap();
    let sensor = play(sensor, |sensor, event| {
        if let Event::Timer(_) = event {
            let tick = sensor.time().div_duration_f64(TICK).round() as u64;
            sensor.send("display", &tick)?;
            sensor.send("logger", &tick)?;
        }
        Ok(())
    });
    let logger = play(logger, |_, _| Ok(()));

    let mut seen = 0;
    let mut last_seen = Tag::NEVER;
    let mut visit = || {
        let [mut display] = join(&rti, ["display"]);
        let first = display.first_tag();
        assert!(first > last_seen && first.microstep() == 0);
        assert_eq!((next(&mut display).unwrap(), display.tag()), (Some(Event::Start), first));
        let first_tick = first.time_ns().unsigned_abs().div_ceil(TICK.as_nanos() as u64);
        assert_eq!([next_input(&mut display), next_input(&mut display)], [first_tick, first_tick + 1]);
        last_seen = display.tag();
        seen += 2;
        display
    };
    for _ in 0..10 {
        visit().fail("it crashed").unwrap();
    }
    let mut display = visit();
    display.request_stop().unwrap();
    seen += listen(display).iter().filter(|line| line.contains("sensor=")).count() as u64;

    let sent = sensor.join().unwrap().iter().filter(|line| line.ends_with("tick")).count();
    assert_eq!(logger.join().unwrap().iter().filter(|line| line.contains("sensor=")).count(), sent);
    let outcome = rti.wait();
    assert_eq!(outcome.verdict, Verdict::Completed);
    let [TransientSummary { name, joins, missed, .. }] = &outcome.transients[..] else { panic!("one transient") };
    assert_eq!((&**name, *joins, *missed), ("display", 11, outcome.undelivered.receiver_absent));
    // What an instance has not confirmed when it crashes counts as missed.
    let unseen = sent as u64 - seen;
    assert!((unseen..=unseen + 20).contains(missed), "{missed} missed, {unseen} unseen");
}

#[test]
fn a_new_instance_replaces_the_old_and_writes_only_later_tags() {
    let rti = Rti::start(with_transients("sensor? -> logger", None)).unwrap();
    let [logger] = join(&rti, ["logger"]);
    let (log, logged) = mpsc::channel();
    let logger = play(logger, move |logger, event| {
        if let Event::Input(message) = event {
            log.send((message.value::<u64>()?, logger.tag())).unwrap();
        }
        Ok(())
    });
    let [mut old] = join(&rti, ["sensor"]);
    old.schedule(TICK, "sample", &()).unwrap();
    while !matches!(next(&mut old).unwrap(), Some(Event::Scheduled(_))) {}
    old.send("logger", &1).unwrap();
    let written = old.tag();
    old.schedule(TICK, "sample", &()).unwrap();
    next(&mut old).unwrap();
    assert_eq!(logged.recv_timeout(PATIENCE), Ok((1, written)));

    let [mut new] = join(&rti, ["sensor"]);
    assert!(new.first_tag() > written);
    let mut go_on = || -> Result<()> {
        loop {
            old.schedule(TICK, "sample", &())?;
            next(&mut old)?;
        }
    };
    assert_fails(go_on(), "another process has joined under its name");
    assert_eq!(next(&mut new).unwrap(), Some(Event::Start));
    new.send("logger", &2).unwrap();
    let first = new.first_tag();
    listen(new);
    assert_eq!(logged.recv_timeout(PATIENCE), Ok((2, first)));

    // With no stop time, the logger waits for a third instance until it is told that none will come.
    rti.handle().retire_transient(0, None);
    logger.join().unwrap();
    assert_eq!(rti.wait().verdict, Verdict::Completed);
}

#[test]
fn in_a_flat_out_run_a_successor_repeats_no_tag_that_was_run_in_silence() {
    let rti = Rti::start(with_transients("plant -> display?", Some(1000))).unwrap();
    let [mut plant] = join(&rti, ["plant"]);
    let [mut old] = join(&rti, ["display"]);
    plant.schedule(10 * TICK, "step", &()).unwrap();
    while !matches!(next(&mut plant).unwrap(), Some(Event::Scheduled(_))) {}
    old.schedule(TICK, "redraw", &()).unwrap();
    while !matches!(next(&mut old).unwrap(), Some(Event::Scheduled(_))) {}
    let reached = old.tag();
    old.fail("it crashed").unwrap();

    let [new] = join(&rti, ["display"]);
    assert!(new.first_tag() > reached);
    listen(plant);
    listen(new);
    assert_eq!(rti.wait().verdict, Verdict::Completed);
}

#[test]
fn a_flat_out_run_does_not_wait_for_a_transient_that_never_comes() {
    let rti = Rti::start(with_transients("operator? -> plant", Some(36_000_000))).unwrap();
    let [mut plant] = join(&rti, ["plant"]);
    plant.every(TICK * 360_000, "hour").unwrap();
    assert_eq!(listen(plant).iter().filter(|line| line.ends_with("hour")).count(), 11);
    let outcome = rti.wait();
    assert_eq!((outcome.verdict, outcome.transients[0].joins), (Verdict::Completed, 0));
}

#[test]
fn a_run_with_a_transient_receiver_ends_when_it_runs_out_of_events() {
    let rti = Rti::start(with_transients("sensor -> display?; sensor -> logger", None)).unwrap();
    let [sensor, logger] = join(&rti, ["sensor", "logger"]);
    let [display] = join(&rti, ["display"]);
    for federate in [sensor, logger, display] {
        assert!(listen(federate).last().unwrap().ends_with("shutdown"));
    }
    assert_eq!(rti.wait().verdict, Verdict::Completed);
}

#[test]
fn a_transient_on_a_zero_delay_cycle_is_refused_before_the_run() {
    let settings = with_transients("plant -> operator? -> plant", None);
    let error = Rti::start(settings).err().unwrap().to_string();
    assert!(error.contains("(operator) is transient, and cannot be on a zero-delay cycle"), "{error}");
}
