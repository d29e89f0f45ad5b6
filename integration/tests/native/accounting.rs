//! The ends of native runs: what is counted, how far a source runs ahead, and last messages in a cycle.

use std::task::Poll;
use std::time::Duration;

use tagline_client::Event;
use tagline_config::{Pacing, Settings};
use tagline_rti::{Rti, Undelivered, Verdict};

use super::{TICK, join, join_with, next, options, play, settings, start};

#[test]
fn messages_for_a_federate_that_leaves_its_loop_are_counted() {
    let rti = start("sensor -> logger", Some(7860));
    let [mut sensor, mut logger] = join(&rti, ["sensor", "logger"]);
    sensor.every(TICK, "tick").unwrap();
    let sensor = play(sensor, |sensor, event| match event {
        Event::Timer(_) => sensor.send("logger", &1),
        _ => Ok(()),
    });
    let mut readings = 0;
    while readings < 50 {
        readings += usize::from(matches!(next(&mut logger).unwrap(), Some(Event::Input(_))));
    }
    logger.resign().unwrap();
    sensor.join().unwrap();
    let outcome = rti.wait();
    assert_eq!(outcome.verdict, Verdict::Completed);
    assert_eq!(outcome.undelivered, Undelivered { receiver_resigned: 737, ..Undelivered::default() });
}

#[test]
fn messages_that_would_arrive_after_the_stop_time_are_counted() {
    let rti = start("sensor -> logger after 25ms", Some(100));
    let [mut sensor, logger] = join(&rti, ["sensor", "logger"]);
    sensor.every(TICK, "tick").unwrap();
    let logger = play(logger, |_, _| Ok(()));
    let sensor = play(sensor, |sensor, event| match event {
        Event::Timer(_) => sensor.send("logger", &1),
        _ => Ok(()),
    });
    sensor.join().unwrap();
    assert_eq!(logger.join().unwrap().iter().filter(|line| line.contains("sensor")).count(), 8);
    assert_eq!(rti.wait().undelivered, Undelivered { beyond_stop: 3, ..Undelivered::default() });
}

#[test]
fn the_total_of_a_sender_that_has_left_is_counted_if_its_receiver_stops_earlier() {
    let rti = start("sensor -> logger after 1000ms", None);
    let [sensor, logger] = join(&rti, ["sensor", "logger"]);
    let reading_and_total = play(sensor, |sensor, _| sensor.send("logger", &1));
    assert_eq!(reading_and_total.join().unwrap(), ["0.0 start", "0.1 shutdown"]);
    let logger = play(logger, |logger, event| match event {
        Event::Start => logger.request_stop(),
        _ => Ok(()),
    });
    assert_eq!(logger.join().unwrap(), ["0.0 start", "0.1 shutdown"]);
    let outcome = rti.wait();
    assert_eq!(outcome.verdict, Verdict::Completed);
    assert_eq!(outcome.undelivered, Undelivered { beyond_stop: 2, ..Undelivered::default() });
}

#[test]
fn a_source_stays_near_a_slow_solver_even_through_a_relay() {
    let rti = start("source -> relay -> solver", None);
    let [mut source, relay, mut solver] = join(&rti, ["source", "relay", "solver"]);
    source.every(TICK, "tick").unwrap();
    let relay = play(relay, |relay, event| match event {
        Event::Input(_) => relay.send("solver", &1),
        _ => Ok(()),
    });
    // The solver does nothing for as long as the source can go on.
    let mut ticks = 0;
    while let Poll::Ready(event) = source.next_event_within(Duration::from_millis(300)) {
        if let Some(Event::Timer(_)) = event.unwrap() {
            source.send("relay", &1).unwrap();
            ticks += 1;
            assert!(ticks < 10_000, "it runs on while the solver has done nothing");
        }
    }

    assert_eq!(next(&mut solver).unwrap(), Some(Event::Start));
    solver.request_stop().unwrap();
    let source = play(source, |_, _| Ok(()));
    let steps = play(solver, |_, _| Ok(())).join().unwrap();
    assert_eq!(steps.iter().filter(|line| line.contains("relay")).count(), ticks);
    source.join().unwrap();
    relay.join().unwrap();
    assert_eq!(rti.wait().verdict, Verdict::Completed);
}

#[test]
fn a_last_message_passes_through_a_cycle_that_waits_for_a_distant_tick() {
    let plan = "meter -> first -> second -> first; operator";
    let rti = Rti::start(Settings { pacing: Pacing::RealTime, ..settings(plan, None) }).unwrap();
    let [meter, first, second, operator] =
        ["meter", "first", "second", "operator"].map(|name| options(rti.address(), name));
    let [mut meter, mut first, second, mut operator] =
        join_with([meter, first.output_depends_on("second", &["meter"]), second, operator]);
    meter.every(Duration::from_secs(7200), "tick").unwrap();
    first.every(Duration::from_secs(3600), "tick").unwrap();
    operator.schedule(10 * TICK, "stop", &0).unwrap();
    let others = [
        play(meter, |meter, event| match event {
            Event::Shutdown => meter.send("first", &786),
            _ => Ok(()),
        }),
        play(first, |first, event| match event {
            Event::Input(report) => first.send("second", &report.value::<u64>()?),
            _ => Ok(()),
        }),
        play(operator, |operator, event| match event {
            Event::Scheduled(_) => operator.request_stop(),
            _ => Ok(()),
        }),
    ];
    let events = play(second, |_, _| Ok(())).join().unwrap();
    assert!(matches!(&events[..], [_, report, _] if report.ends_with("first=786")), "{events:?}");
    for other in others {
        other.join().unwrap();
    }
    let outcome = rti.wait();
    assert_eq!((outcome.verdict, outcome.undelivered.total()), (Verdict::Completed, 0));
}
