//! What coupled models need: declared ports, complex numbers, iteration and an exact stop.

use std::thread;
use std::time::Duration;

use tagline_client::{Complex, Event, Federate};
use tagline_config::{Connection, Pacing, Port, Settings};
use tagline_protocol::native::{Dependencies, FromClient};
use tagline_rti::{Rti, Verdict};

use super::{TICK, assert_fails, join, join_with, listen, next, options, play, settings, start};
use crate::harness::{START, Wire};

#[test]
fn a_connection_to_an_undeclared_port_is_refused_with_the_nearest_name() {
    let rti = start("volts -> b", Some(0));
    let declared = options(rti.address(), "b").inputs(["amps", "Volts"]);
    assert_fails(Federate::join(declared), r#"input "volts" of b, which declares no such port; did you mean "Volts"?"#);
    rti.handle().interrupt();
}

#[test]
fn a_declared_input_keeps_its_latest_value() {
    let rti = start("a -> b", Some(10));
    let a = options(rti.address(), "a").outputs(["b", "spare"]);
    let [mut a, mut b] = join_with([a, options(rti.address(), "b").inputs(["a", "idle"])]);
    assert_eq!([a.outputs(), b.inputs()], [["b", "spare"], ["a", "idle"]]);
    let phasors = [Complex { re: 1.5, im: -0.1 }, Complex { re: f64::MAX, im: 0.0 }];
    next(&mut a).unwrap();
    a.send("b", &phasors).unwrap();
    a.send("spare", &1).unwrap();
    listen(a);

    assert_eq!(next(&mut b).unwrap(), Some(Event::Start));
    assert_eq!(b.latest::<[Complex; 2]>("a").unwrap(), None);
    while next(&mut b).unwrap().is_some() {
        assert_eq!(b.latest("a").unwrap(), Some(phasors));
    }
    assert_eq!(b.latest_bytes("idle").unwrap(), None);
    assert_fails(b.latest::<f64>("typo"), "only a declared input keeps its latest value");
    assert_eq!(rti.wait().verdict, Verdict::Completed);
}

/// At each tick the two count down from 3. The logger does not iterate.
#[test]
fn each_instant_settles_after_its_last_round_at_the_start_and_the_stop_too() {
    let rti = start("a -> b after 0s; b -> a after 0s; b -> log", Some(10));
    let [a, b] = ["a", "b"].map(|name| options(rti.address(), name).iterates());
    let [mut a, b, log] = join_with([a, b, options(rti.address(), "log")]);
    a.every(TICK, "tick").unwrap();
    let count_down = |peer: &'static str| {
        move |federate: &mut Federate, event: &Event| match event {
            Event::Timer(_) => federate.send(peer, &3),
            Event::Input(message) if message.value::<u8>()? > 0 => federate.send(peer, &(message.value::<u8>()? - 1)),
            Event::Settled if peer == "a" => federate.send("log", &7),
            _ => Ok(()),
        }
    };
    let [a, b] = [play(a, count_down("b")), play(b, count_down("a"))];
    let last = u32::MAX;
    let instant =
        |ms| [format!("{ms}.0 tick"), format!("{ms}.2 b=2"), format!("{ms}.4 b=0"), format!("{ms}.{last} settled")];
    let shutdown = format!("10.{last} shutdown");
    assert_eq!(listen(log)[1..], [format!("0.{last} b=7"), format!("10.{last} b=7"), shutdown.clone()]);
    assert_eq!(a.join().unwrap()[1..], [&instant(0)[..], &instant(10), &[shutdown]].concat());
    b.join().unwrap();
    let outcome = rti.wait();
    assert_eq!((outcome.verdict, outcome.undelivered.total()), (Verdict::Completed, 0));
}

/// `hub` has one input and one output for both peers, with no delay.
fn hub_settings() -> Settings {
    let pair = |peer| {
        [
            Connection::new(Port::new(peer, "ask"), Port::new(0, "in")),
            Connection::new(Port::new(0, "out"), Port::new(peer, "answer")),
        ]
    };
    Settings { connections: [pair(1), pair(2)].concat(), ..settings("hub; a; b", Some(10)) }
}

#[test]
fn in_a_zero_delay_cycle_an_answer_to_one_peer_releases_the_other() {
    let rti = Rti::start(hub_settings()).unwrap();
    let [a, b] = ["a", "b"].map(|name| options(rti.address(), name).output_depends_on("ask", &[]));
    let [hub, mut a, mut b] = join_with([options(rti.address(), "hub"), a, b]);
    a.schedule(Duration::ZERO, "ask", &1).unwrap();
    b.schedule(TICK, "ask", &2).unwrap();
    let ask = |peer: &mut Federate, event: &Event| match event {
        Event::Scheduled(message) => peer.send_bytes("ask", &message.bytes),
        _ => Ok(()),
    };
    let [a, b] = [play(a, ask), play(b, ask)];
    let hub = play(hub, |hub, event| {
        let Event::Input(message) = event else { return Ok(()) };
        let sender = message.from.as_deref().unwrap();
        assert_eq!(message.from_port.as_deref(), Some("ask"));
        assert_fails(hub.send_to("out", "c", &0), r#"among those are ["a.answer", "b.answer"]"#);
        hub.send_to("out", sender, &(10 * message.value::<u8>()?))?;
        assert_fails(hub.send_to("out", sender, &0), "has already been written");
        Ok(())
    });
    assert_eq!(a.join().unwrap(), ["0.0 start", "0.0 ask=1", "0.0 answer=10", "10.0 shutdown"]);
    assert_eq!(b.join().unwrap(), ["0.0 start", "10.0 ask=2", "10.0 answer=20", "10.0 shutdown"]);
    hub.join().unwrap();
    assert_eq!(rti.wait().verdict, Verdict::Completed);
}

#[test]
fn the_rti_refuses_a_second_word_on_a_connection() {
    let one = |place| FromClient::SendTo("b", place, START, b"");
    let all = || FromClient::Send("b", START, b"");
    for (frames, cause) in [
        ([one(0), one(0)], "had settled that port"),
        ([one(0), all()], "had settled that port"),
        ([all(), one(0)], "had settled that port"),
        ([one(0), one(1)], "on no connection of it"),
    ] {
        let rti = start("a -> b", Some(10));
        let [(mut a, _), _b] = ["a", "b"].map(|name| Wire::join(rti.address(), name, Dependencies::new()));
        a.await_start();
        frames.iter().for_each(|frame| a.say(frame));
        a.expect_error(cause);
        rti.handle().interrupt();
    }
}

#[test]
fn the_outcome_gives_the_worst_lag_of_a_run_in_real_time() {
    for pacing in [Pacing::RealTime, Pacing::FlatOut] {
        let rti = Rti::start(Settings { pacing, ..settings("slow", Some(10)) }).unwrap();
        let [mut slow] = join(&rti, ["slow"]);
        slow.schedule(TICK, "late", &0).unwrap();
        next(&mut slow).unwrap();
        thread::sleep(6 * TICK);
        listen(slow);
        let remarks = rti.wait().remarks;
        let lag = remarks.worst_lag().map(|(lag, federate)| (lag >= 4 * TICK, federate));
        assert_eq!(lag, (pacing == Pacing::RealTime).then_some((true, "slow")));
    }
}
