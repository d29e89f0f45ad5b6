//! Misuse is an error at the call, and the federate can go on.

use std::net::TcpListener;
use std::time::Duration;

use tagline_client::{Event, Federate, Message, Options};
use tagline_rti::{Rti, Verdict};

use super::{TICK, assert_fails, join, listen, next, options, settings, start};
use crate::harness::{START, ms};

#[test]
fn each_misuse_is_named_and_leaves_the_run_intact() {
    let mut settings = settings("a -> b", Some(20));
    settings.limits.payload = 100;
    let rti = Rti::start(settings).unwrap();
    let [mut a, b] = join(&rti, ["a", "b"]);

    let b = super::play(b, |_, _| Ok(()));
    assert_fails(a.send("b", &1), "only while an event is being handled");
    assert_fails(a.request_stop(), "only while an event is being handled");
    assert_fails(a.defer("b"), "only while an event is being handled");
    assert_fails(a.every(Duration::ZERO, "tick"), "period must be positive");
    assert_fails(a.schedule_at(ms(-1), "memo", Vec::new()), "(-1ms, 0) is not after the current tag");
    a.schedule(TICK, "memo", "text").unwrap();

    assert_eq!(next(&mut a).unwrap(), Some(Event::Start));
    assert_fails(a.send("c", &1), "\"c\" is not a connected output of this federate; those are [\"b\"]");
    assert_fails(a.send_bytes("b", &[0; 101]), "101 bytes is over the RTI's limit of 100");
    a.send("b", &1).unwrap();
    assert_fails(a.send("b", &2), "\"b\" has already been written at (0ns, 0)");
    assert_fails(a.schedule_at(START, "memo", Vec::new()), "is not after the current tag");

    let Some(Event::Scheduled(memo)) = next(&mut a).unwrap() else { panic!("the memo is next") };
    assert_fails(memo.value::<u8>(), "cannot decode the value of \"memo\"");
    assert_fails(a.external(), "must be enabled before or at the start");

    assert_eq!(next(&mut a).unwrap(), Some(Event::Shutdown));
    assert_fails(a.defer("b"), "no event follows the shutdown");
    assert_eq!([next(&mut a).unwrap(), next(&mut a).unwrap()], [None, None]);
    assert_fails(a.send("b", &3), "the federate has ended");

    assert_eq!(b.join().unwrap(), ["0.0 start", "0.0 a=1", "20.0 shutdown"]);
    assert_eq!(rti.wait().verdict, Verdict::Completed);
}

#[test]
fn a_federate_cannot_write_once_it_has_promised_not_to() {
    let rti = start("a -> b -> c", None);
    let [a, mut b, _c] = join(&rti, ["a", "b", "c"]);
    assert!(b.next_event_within(Duration::ZERO).is_pending());
    assert_fails(b.send("c", &1), "only while an event is being handled");
    a.resign().unwrap();
    assert_eq!([next(&mut b).unwrap(), next(&mut b).unwrap()], [Some(Event::Start), Some(Event::Shutdown)]);
    assert_fails(b.send("c", &1), "run has no stop tag");
}

#[test]
fn external_events_count_against_their_limit_until_they_are_handed_out() {
    let rti = start("a", None);
    let [mut a] = join(&rti, ["a"]);
    let outside = a.external().unwrap();
    let assert_full = || assert_fails(outside.send("key", &()), "65,536 external events are already waiting");
    (0..65_536).for_each(|_| outside.send("key", &()).unwrap());
    assert_full();
    assert_eq!(next(&mut a).unwrap(), Some(Event::Start));
    assert_full();
    assert!(matches!(next(&mut a).unwrap(), Some(Event::External(_))));
    outside.send("key", &()).unwrap();
    assert_full();
    a.resign().unwrap();
    assert_fails(outside.send("key", &()), "the federate has ended");
}

#[test]
fn raw_bytes_are_not_taken_for_the_value_that_they_begin_with() {
    let read = |bytes: &[u8]| {
        Message { name: "count".into(), from: None, from_port: None, bytes: bytes.into() }.value::<i32>()
    };
    assert_eq!(read(b"\xcd\x01\x2c").unwrap(), 300);
    for raw in [300, 7, 0xc007, 0xc107, 0x9107] {
        assert_fails(read(&i32::to_le_bytes(raw)), "not one MessagePack value");
    }
}

#[test]
fn nothing_is_lost_in_silence_at_the_end_of_logical_time() {
    const YEAR: Duration = Duration::from_secs(365 * 24 * 3600);
    for (time, after) in [(240 * YEAR, None), (100 * YEAR, Some(140 * YEAR))] {
        let mut settings = settings("a -> b", None);
        settings.connections[0].after = after;
        let rti = Rti::start(settings).unwrap();
        let [mut a, b] = join(&rti, ["a", "b"]);
        let b = super::play(b, |_, _| Ok(()));
        assert_fails(a.schedule(300 * YEAR, "never", &()), "over 292 years after its start");
        a.schedule(time, "late", &()).unwrap();
        while !matches!(next(&mut a).unwrap(), Some(Event::Scheduled(_))) {}
        a.send("b", &1).unwrap();
        assert_fails(a.resign(), "its message on \"b\" would arrive after the year 2262");
        assert_eq!(b.join().unwrap().len(), 2);
        assert_eq!(rti.wait().verdict, Verdict::Failed);
    }
}

#[test]
fn a_join_that_cannot_work_says_why_and_leaves_the_seat_free() {
    let rti = start("a -> b", Some(0));
    let as_a = || options(rti.address(), "a");
    assert_fails(Federate::join(options(rti.address(), "c")), "\"c\" cannot join: the federation has no federate");
    let mut elsewhere = as_a();
    elsewhere.federation = "other".into();
    assert_fails(Federate::join(elsewhere), "no federation \"other\"");
    assert_fails(Federate::join(as_a().output_depends_on("b", &["typo"])), "port \"typo\", which no connection names");
    let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
    assert_fails(runtime.block_on(async { Federate::join(as_a()) }), "inside an async runtime");
    assert_fails(as_a().parameter::<u8>("rate"), "parameter \"rate\" is not set");
    assert_fails(Federate::join(Options::new("no port", "a")), "cannot reach the RTI at no port");

    let [a, b] = join(&rti, ["a", "b"]);
    assert_fails(Federate::join(as_a()), "the federation is complete");
    assert_eq!([listen(a).len(), listen(b).len()], [2, 2]);
    assert_eq!(rti.wait().verdict, Verdict::Completed);
}

#[test]
fn a_server_that_never_answers_does_not_hold_a_federate_for_ever() {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let mut options = options(silent.local_addr().unwrap(), "a");
    options.connect_timeout = Duration::ZERO;
    assert_fails(Federate::join(options), "it took the connection, but did not answer");
}
