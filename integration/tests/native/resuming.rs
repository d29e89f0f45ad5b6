//! Federates behind a proxy that cuts their connections have the results of an undisturbed run.

use std::ops::RangeInclusive;
use std::path::Path;
use std::time::{Duration, Instant};

use fastrand::Rng;
use tagline_client::{Federate, Options, Result, hla};
use tagline_config::{Limits, SchedulerKind, Settings, Tls};
use tagline_model::{Kind, Program, Proxy, Variety};
use tagline_rti::{Rti, ServedFederation, Verdict};

use super::{assert_fails, join_with, listen, next, programs, settings};
use crate::harness::{PATIENCE, on_tokio, options, pattern, write_credentials};

/// Some connections end in their handshake, and the others soon after.
const CUT_AFTER: RangeInclusive<usize> = 0..=3000;
/// A TLS handshake takes about a quarter of this, and a whole record twice as much.
const CUT_TLS_AFTER: RangeInclusive<usize> = 0..=8000;

fn credentials(folder: &Path) -> Tls {
    write_credentials(folder, "rti");
    Tls { certificate: folder.join("rti.crt"), key: folder.join("rti.key") }
}

fn cutting_proxy(rti: &Rti, tls: Option<&Tls>, seed: u64) -> Proxy {
    Proxy::cutting(rti.address(), if tls.is_some() { CUT_TLS_AFTER } else { CUT_AFTER }, seed).unwrap()
}

fn trusting(mut options: Options, tls: Option<&Tls>) -> Options {
    options.ca = tls.map(|tls| tls.certificate.clone());
    options
}

/// Returns how many connections the seeds took.
fn play_random_federations(seeds: RangeInclusive<u64>, tls: Option<&Tls>) -> usize {
    let play_seed = |seed| {
        let mut rng = Rng::with_seed(seed);
        // The largest payloads are shared, not copied.
        let longest_payload = if seed % 8 == 0 && tls.is_none() { 20_000 } else { 300 };
        let mut program =
            Program::random(&mut rng, &Variety { federates: 2..=4, duration_ms: 5..=20, longest_payload });
        program.mix_in_natives(&mut rng);
        // Stock federates connect directly, and without TLS.
        let is_all_native = tls.is_some() || seed % 2 == 1;
        for member in 0..program.members.len() {
            if is_all_native && program.members[member].kind != Kind::Native {
                program.make_native(member);
            }
        }
        // With a small backlog, senders are paused until their receivers acknowledge.
        let limits = Limits { backlog: if rng.bool() { 8 << 10 } else { 16 << 20 }, ..Limits::default() };
        let rti = programs::start(&program, Settings { tls: tls.cloned(), limits, ..Settings::default() });
        let proxy = cutting_proxy(&rti, tls, seed);
        programs::play_against(rti, &program, |script| trusting(script.options(proxy.address()), tls))
            .unwrap_or_else(|error| panic!("seed {seed}: {error}"));
        proxy.connections()
    };
    seeds.map(play_seed).sum()
}

#[test]
fn tag_federations_that_are_cut_at_any_byte_have_the_events_of_a_one_thread_run() {
    // With no cut there would be at most four for each seed.
    let connections = play_random_federations(0..=23, None);
    assert!(connections > 4 * 24, "{connections}");
}

#[test]
fn so_do_those_under_tls() {
    let folder = tempfile::tempdir().unwrap();
    assert!(play_random_federations(100..=105, Some(&credentials(folder.path()))) > 20);
}

/// The time and the payload of each message.
type Received = Vec<(u64, Vec<u8>)>;

/// What each member of a ring of async HLA federates gets, and how many connections that took.
fn play_hla_ring(tls: Option<&Tls>, is_cut: bool) -> (Vec<Received>, usize) {
    const NAMES: [&str; 3] = ["a", "b", "c"];
    async fn member(options: Options, before: &str) -> Result<Received> {
        let name = options.name.clone();
        let mut federate = hla::AsyncFederate::join(options).await?;
        federate.publish(&name).await?;
        federate.subscribe(before).await?;
        federate.enable_regulation(1).await?;
        federate.enable_constraint().await?;
        federate.synchronize("ready").await?;
        let mut received = Vec::new();
        for time in 1..=30 {
            // The long one is shared, not copied, and would fill a TLS record.
            let length = if time == 20 && name == "a" { 20_000 } else { 7 * time as usize };
            federate.send_bytes(&name, time, [name.as_bytes(), &pattern(length)].concat()).await?;
            federate.send(&name, time, &time).await?;
            let step = federate.advance_to(time).await?;
            received.extend(step.messages.iter().map(|message| (step.time, message.bytes.clone())));
        }
        federate.resign().await?;
        Ok(received)
    }
    let rti = Rti::start(Settings { scheduler: SchedulerKind::Lbts, tls: tls.cloned(), ..settings("a; b; c", None) })
        .unwrap();
    let proxy = cutting_proxy(&rti, tls, 1);
    let address = if is_cut { proxy.address() } else { rti.address() };
    let received = on_tokio(async {
        let join =
            |place: usize| tokio::spawn(member(trusting(options(address, NAMES[place]), tls), NAMES[(place + 2) % 3]));
        let mut received = Vec::new();
        for member in [0, 1, 2].map(join) {
            received.push(member.await.unwrap().unwrap());
        }
        received
    });
    assert_eq!(rti.wait().verdict, Verdict::Completed);
    (received, proxy.connections())
}

#[test]
fn an_hla_federation_that_is_cut_at_any_byte_has_the_results_of_an_undisturbed_run() {
    let folder = tempfile::tempdir().unwrap();
    let (undisturbed, _) = play_hla_ring(None, false);
    assert!(undisturbed.iter().all(|received| received.len() == 60));
    for tls in [None, Some(&credentials(folder.path()))] {
        let (received, connections) = play_hla_ring(tls, true);
        assert!(received == undisturbed && connections > 15, "after {connections} connections");
    }
}

#[test]
fn what_a_busy_federate_has_written_arrives_without_another_call() -> Result<()> {
    let rti = Rti::start(Settings { scheduler: SchedulerKind::Lbts, ..settings("a; b", None) }).unwrap();
    let proxy = Proxy::cutting(rti.address(), 1000..=3000, 0).unwrap();
    let mut a = hla::Federate::join(options(proxy.address(), "a"))?;
    let mut b = hla::Federate::join(options(rti.address(), "b"))?;
    b.subscribe("data")?;
    b.bounds()?;
    a.publish("data")?;
    a.send_bytes("data", None, pattern(10_000))?;
    a.write()?;
    b.request(hla::Request::Listen)?;
    assert!(b.wait_within(PATIENCE)?.is_ready());
    assert_eq!(b.take_step().messages[0].bytes, pattern(10_000));
    assert!(proxy.connections() > 3);
    a.resign()?;
    b.resign()
}

/// `a -> b`, where `a` is behind a proxy and has had its first event.
fn behind_proxy(resume_window: Duration) -> (Rti, Proxy, Federate, Federate) {
    let limits = Limits { resume_window, ..Limits::default() };
    let rti = Rti::start(Settings { limits, ..settings("a -> b", Some(10)) }).unwrap();
    let proxy = Proxy::steady(rti.address()).unwrap();
    let [mut a, b] = join_with([options(proxy.address(), "a"), options(rti.address(), "b")]);
    next(&mut a).unwrap();
    (rti, proxy, a, b)
}

#[track_caller]
fn assert_loses_a(rti: Rti, b: Federate, cause: &str) {
    assert_eq!(listen(b).last().unwrap(), "10.0 shutdown");
    let failure = rti.wait().failure.unwrap().to_string();
    assert!(failure.contains(cause), "{failure}");
}

const HOUR: Duration = Duration::from_secs(3600);

#[test]
fn a_federate_is_shown_as_reconnecting_until_its_proxy_is_back() {
    let (rti, proxy, a, b) = behind_proxy(HOUR);
    let await_state = |is_reconnecting: bool| {
        let deadline = Instant::now() + PATIENCE;
        while rti.handle().status().unwrap().federates[0].session.is_reconnecting != is_reconnecting {
            assert!(Instant::now() < deadline);
        }
    };
    proxy.go_down();
    await_state(true);
    proxy.come_back();
    await_state(false);
    assert_eq!([listen(a), listen(b)], [vec!["10.0 shutdown"], vec!["0.0 start", "10.0 shutdown"]]);
    assert_eq!(rti.wait().verdict, Verdict::Completed);
}

#[test]
fn both_ends_give_up_after_the_resume_window() {
    let (rti, proxy, a, b) = behind_proxy(Duration::from_millis(50));
    proxy.go_down();
    assert_loses_a(rti, b, "did not resume within limits.resume_window (50ms)");
    assert_fails(a.resign(), "no resume succeeded within limits.resume_window (50ms)");
}

#[test]
fn a_window_of_zero_turns_resuming_off() {
    let (rti, proxy, _a, b) = behind_proxy(Duration::ZERO);
    proxy.cut();
    assert_loses_a(rti, b, "its connection ended before it resigned");
    assert_eq!(proxy.connections(), 1);
}

#[test]
fn nobody_waits_for_a_federate_that_was_dropped() {
    let (rti, _proxy, a, b) = behind_proxy(HOUR);
    drop(a);
    assert_loses_a(rti, b, "it was dropped before it resigned");
}

#[test]
fn nobody_waits_for_a_process_that_is_known_to_have_failed() {
    let (rti, proxy, _a, b) = behind_proxy(HOUR);
    proxy.go_down();
    rti.handle().report_failed_process(0, "its process was killed".into());
    assert_loses_a(rti, b, "its process was killed");
}

#[test]
fn nobody_waits_for_a_process_that_is_known_to_have_exited() {
    let (rti, proxy, _a, b) = behind_proxy(HOUR);
    proxy.go_down();
    rti.handle().report_exited_process(0);
    assert_loses_a(rti, b, "its connection ended before it resigned");
}

#[test]
fn a_server_lets_the_last_federate_of_each_run_resume_to_its_end() {
    let server = tagline_rti::serve(vec![ServedFederation::new(settings("a", Some(0))).unwrap()]).unwrap();
    // The cuts fall all over the run's few hundred bytes, and so behind the `resign` too.
    let proxy = Proxy::cutting(server.address(), 550..=800, 0).unwrap();
    for _ in 0..12 {
        let [a] = join_with([options(proxy.address(), "a")]);
        assert_eq!(listen(a), ["0.0 start", "0.0 shutdown"]);
    }
    assert!(proxy.connections() > 12);
    server.stop();
}
