//! What federates can do through the blocking and the async interface.

use std::sync::mpsc;
use std::task::Poll;
use std::thread;
use std::time::{Duration, Instant};

use tagline_client::{AsyncFederate, Event, Federate, Result};
use tagline_config::{FailurePolicy, Pacing, Settings};
use tagline_rti::{Rti, Verdict};

use super::{TICK, assert_fails, describe, join, listen, next, options, play, settings, start};
use crate::harness::{PATIENCE, on_tokio, pattern};

/// Sends the time in milliseconds to `port` at each tick.
fn tick_to(port: &'static str) -> impl FnMut(&mut Federate, &Event) -> Result<()> {
    move |federate, event| {
        let time_ms = federate.time().as_millis() as u64;
        if let Event::Timer(_) = event { federate.send(port, &time_ms) } else { Ok(()) }
    }
}

#[test]
fn the_events_of_one_tag_come_in_the_stated_order() {
    let rti = start("a -> c; b -> c after 10ms", Some(10));
    let [mut a, mut b, mut c] = join(&rti, ["a", "b", "c"]);
    a.timer(TICK, TICK, "tick").unwrap();
    b.every(TICK, "tick").unwrap();
    c.schedule(TICK, "memo", &7).unwrap();
    c.every(TICK, "first").unwrap();
    c.every(TICK, "second").unwrap();
    let senders = [play(a, tick_to("c")), play(b, tick_to("c"))];
    let c = play(c, |c, event| if let Event::Input(_) = event { c.defer("both") } else { Ok(()) });
    let at_10 = ["first", "second", "memo=7", "a=10", "b=0", "both", "shutdown"].map(|what| format!("10.0 {what}"));
    assert_eq!(
        c.join().unwrap().split_at(3),
        (&["0.0 start", "0.0 first", "0.0 second"].map(String::from)[..], &at_10[..])
    );
    assert!(senders.into_iter().all(|sender| sender.join().is_ok()));
    assert_eq!(rti.wait().verdict, Verdict::Completed);
}

#[test]
fn async_federates_share_a_thread_and_lose_nothing_to_a_dropped_wait() {
    let rti = start("a -> b after 0s; b -> a after 10ms", Some(20));
    let run = |name: &'static str, peer: &'static str| {
        let options = options(rti.address(), name);
        tokio::spawn(async move {
            let (mut federate, mut lines) = (AsyncFederate::join(options).await?, Vec::new());
            loop {
                let Ok(event) = tokio::time::timeout(Duration::ZERO, federate.next_event()).await else { continue };
                let Some(event) = event? else { return Result::<_>::Ok(lines) };
                lines.push(describe(federate.tag(), &event));
                match event {
                    Event::Start if name == "a" => federate.send(peer, &1)?,
                    Event::Input(message) => federate.send(peer, &(message.value::<u64>()? + 1))?,
                    _ => {}
                }
            }
        })
    };
    let (a, b) = on_tokio(async {
        let (a, b) = (run("a", "b"), run("b", "a"));
        (a.await.unwrap().unwrap(), b.await.unwrap().unwrap())
    });
    assert_eq!(a, ["0.0 start", "10.0 b=2", "20.0 b=4", "20.0 shutdown"]);
    assert_eq!(b, ["0.0 start", "0.1 a=1", "10.1 a=3", "20.0 shutdown"]);
    assert_eq!(rti.wait().verdict, Verdict::Completed);
}

#[test]
fn under_real_time_pacing_no_event_is_early() {
    let began = Instant::now();
    let rti = Rti::start(Settings { pacing: Pacing::RealTime, ..settings("a", Some(50)) }).unwrap();
    let [mut a] = join(&rti, ["a"]);
    a.every(TICK, "tick").unwrap();
    let check = move |a: &mut Federate, _: &Event| {
        assert!(began.elapsed() >= a.time());
        Ok(())
    };
    assert_eq!(play(a, check).join().unwrap().len(), 8);
}

#[test]
fn a_run_with_no_stop_tag_ends_when_its_events_do() {
    let rti = start("a -> b", None);
    let [a, b] = join(&rti, ["a", "b"]);
    let a = play(a, |a, event| if *event == Event::Shutdown { a.send("b", &9) } else { Ok(()) });
    assert_eq!(listen(b), ["0.0 start", "0.1 a=9", "0.1 shutdown"]);
    assert_eq!(a.join().unwrap(), ["0.0 start", "0.1 shutdown"]);
    assert_eq!(rti.wait().verdict, Verdict::Completed);
}

#[test]
fn a_stop_request_ends_everyone_at_one_tag_with_their_last_words() {
    let rti = start("a -> b", None);
    let [mut a, b] = join(&rti, ["a", "b"]);
    a.every(TICK, "tick").unwrap();
    let a = play(a, |a, event| match event {
        Event::Timer(_) if a.time() == 2 * TICK => a.request_stop(),
        Event::Shutdown => a.send("b", &9),
        _ => Ok(()),
    });
    assert_eq!(listen(b), ["0.0 start", "20.1 a=9", "20.1 shutdown"]);
    assert_eq!(a.join().unwrap().last().unwrap(), "20.1 shutdown");
}

#[test]
fn a_burst_of_external_events_can_be_passed_on_through_one_port() {
    let rti = start("a -> b", None);
    let [mut a, b] = join(&rti, ["a", "b"]);
    let outside = a.external().unwrap();
    (1..=3).for_each(|value| outside.send("key", &value).unwrap());
    let a = play(a, |a, event| if let Event::External(key) = event { a.send_bytes("b", &key.bytes) } else { Ok(()) });
    let handle = outside.clone();
    let b = play(b, move |b, event| match event {
        Event::Input(key) if key.value::<u8>()? == 3 => handle.send("key", &4),
        Event::Input(key) if key.value::<u8>()? == 4 => b.request_stop(),
        _ => Ok(()),
    });
    let lines = b.join().unwrap();
    let events: Vec<_> = lines.iter().map(|line| line.split_once(' ').unwrap().1).collect();
    assert_eq!(events, ["start", "a=1", "a=2", "a=3", "a=4", "shutdown"]);
    a.join().unwrap();
    assert_fails(outside.send("key", &5), "has ended");
}

#[test]
fn the_others_go_on_after_a_resignation_a_failure_or_a_drop() {
    type Leave = fn(Federate) -> Result<()>;
    let abandon = |federate| {
        drop(federate);
        Ok(())
    };
    let ways: [(Leave, _); 3] =
        [(Federate::resign, Verdict::Completed), (|a| a.fail("no fuel"), Verdict::Failed), (abandon, Verdict::Failed)];
    for (leave, verdict) in ways {
        let rti = start("a -> b", Some(30));
        let [mut a, b] = join(&rti, ["a", "b"]);
        a.every(TICK, "tick").unwrap();
        next(&mut a).unwrap();
        a.send("b", &1).unwrap();
        next(&mut a).unwrap();
        leave(a).unwrap();
        assert_eq!(listen(b), ["0.0 start", "0.0 a=1", "30.0 shutdown"]);
        assert_eq!(rti.wait().verdict, verdict);
    }
}

#[test]
fn a_failure_stops_the_others_under_that_policy() {
    let rti = Rti::start(Settings { on_failure: FailurePolicy::Stop, ..settings("a; b", None) }).unwrap();
    let [a, mut b] = join(&rti, ["a", "b"]);
    b.every(TICK, "tick").unwrap();
    a.fail("no fuel").unwrap();
    assert!(listen(b).last().unwrap().ends_with(".1 shutdown"));
    assert_eq!(rti.wait().verdict, Verdict::Failed);
}

#[test]
fn survivors_know_of_a_loss_by_their_shutdown() {
    for (on_failure, plan) in
        [(FailurePolicy::Stop, "a; b"), (FailurePolicy::Stop, "a -> b"), (FailurePolicy::Continue, "a -> b")]
    {
        let rti = Rti::start(Settings { on_failure, ..settings(plan, None) }).unwrap();
        let [a, mut b] = join(&rti, ["a", "b"]);
        if b.inputs().is_empty() {
            b.every(TICK, "tick").unwrap();
        }
        assert_eq!(b.loss(), None);
        a.fail("no fuel").unwrap();
        while next(&mut b).unwrap() != Some(Event::Shutdown) {}
        let loss = b.loss().map(String::from);
        b.resign().unwrap();
        assert_eq!(loss, rti.wait().failure.map(|failure| failure.to_string()));
        assert!(loss.is_some_and(|loss| loss.contains("(a)") && loss.contains("no fuel")));
    }
}

#[test]
fn resigning_at_the_shutdown_delivers_the_last_words() {
    let rti = start("a -> c; b -> c", Some(0));
    let b = options(rti.address(), "b");
    let b = thread::spawn(|| {
        on_tokio(async {
            let mut b = AsyncFederate::join(b).await?;
            while b.next_event().await? != Some(Event::Shutdown) {}
            b.send("c", &2)?;
            b.resign().await
        })
    });
    let [mut a, c] = join(&rti, ["a", "c"]);
    while next(&mut a).unwrap() != Some(Event::Shutdown) {}
    a.send("c", &1).unwrap();
    a.resign().unwrap();
    b.join().unwrap().unwrap();
    assert_eq!(listen(c), ["0.0 start", "0.0 a=1", "0.0 b=2", "0.0 shutdown"]);
    assert_eq!(rti.wait().verdict, Verdict::Completed);
}

#[test]
fn a_waiting_federate_is_told_why_the_rti_gave_up() {
    let rti = start("a -> b", None);
    let [_a, mut b] = join(&rti, ["a", "b"]);
    assert!(matches!(b.next_event_within(Duration::ZERO), Poll::Pending));
    rti.handle().interrupt();
    assert_fails(next(&mut b), "the RTI was interrupted");
}

#[test]
fn payloads_larger_than_the_backlog_cross_each_other_intact() {
    let mut settings = settings("a -> b after 10ms; b -> a after 10ms", Some(30));
    settings.limits.backlog = 1 << 20;
    let rti = Rti::start(settings).unwrap();
    let payload = |time: Duration| pattern(6_000_000).split_off(time.as_millis() as usize);
    let [a, b] = join(&rti, ["a", "b"]);
    let players = [(a, "b"), (b, "a")].map(|(federate, peer)| {
        play(federate, move |federate, event| {
            let bytes = payload(federate.time());
            match event {
                Event::Input(message) => assert!(message.bytes == payload(federate.time() - TICK)),
                Event::Start => {}
                _ => return Ok(()),
            }
            federate.send_bytes(peer, &bytes)
        })
    });
    assert_eq!(players.map(|player| player.join().unwrap().len()), [5, 5]);
}

#[test]
fn a_busy_federates_output_arrives_while_its_next_event_waits_for_that() {
    let rti = start("a -> b", Some(10_000));
    wait_for_own_output(join(&rti, ["a", "b"]));
}

/// In a run of 10 s from `a` to `b`.
pub(super) fn wait_for_own_output([mut a, b]: [Federate; 2]) {
    a.every(TICK, "tick").unwrap();
    let (heard, hearing) = mpsc::channel();
    let mut tick = tick_to("b");
    let a = play(a, move |a, event| {
        let time = a.time();
        if time.as_millis() % 1000 == 10 {
            while hearing.recv_timeout(PATIENCE).unwrap() < time - TICK {}
        }
        tick(a, event)
    });
    let b = play(b, move |b, event| {
        _ = matches!(event, Event::Input(_)).then(|| heard.send(b.time()));
        Ok(())
    });
    assert_eq!([a.join().unwrap().len(), b.join().unwrap().len()], [1003, 1003]);
}
