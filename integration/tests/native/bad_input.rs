//! A bad frame or an illegal request gets an error that names the cause, and harms nobody else.

use std::thread;

use tagline_client::{Event, Federate};
use tagline_protocol::Tag;
use tagline_protocol::native::{Dependencies, FromClient, ToClient};
use tagline_rti::{Rti, Verdict};

use super::{TICK, join, listen, options, play, settings, start};
use crate::harness::{START, Wire, encoded, framed, ms};

/// A `hello` with an unknown field, which is skipped by descending into it.
fn deeply_nested() -> Vec<u8> {
    framed(&[&b"\x81\xa5hello\x81\xa1x"[..], &[0x91; 4000], &[0]].concat())
}

#[test]
fn strangers_are_told_what_is_wrong_and_the_federation_still_starts() {
    let rti = start("a", Some(0));
    let hello = |version| FromClient::Hello { version, federation: "default" };
    for (bytes, cause) in [
        (framed(b""), "a frame is malformed"),
        (framed(b"\xa5bogus"), "unknown variant `bogus`"),
        (framed(b"\x81\xa5hello\x80"), "missing field `version`"),
        (framed(b"\x81\xa5hello\xdf\xff\xff\xff\xff"), "a frame is malformed"),
        (4097u32.to_le_bytes().into(), "4097 bytes is over the limit of 4096"),
        ([encoded(&[hello(1)]), 65_537u32.to_le_bytes().into()].concat(), "65537 bytes is over the limit of 65536"),
        (deeply_nested(), "nested more than 16 deep"),
        (encoded(&[hello(2)]), "protocol version 2, and this RTI speaks 1"),
        (encoded(&[FromClient::Net(START)]), "its first frame was not `hello`"),
        (encoded(&[hello(1), hello(1)]), "its second frame was not `join`"),
    ] {
        let mut stranger = Wire::connect(rti.address());
        stranger.write(&bytes);
        stranger.expect_error(cause);
    }
    let [a] = join(&rti, ["a"]);
    assert_eq!(listen(a).len(), 2);
    assert_eq!(rti.wait().verdict, Verdict::Completed);
}

/// Lets `rogue` join and send `bytes`. It feeds a relay, whose own ticks must all reach the sink.
#[track_caller]
fn expect_expulsion(bytes: &[u8], cause: &str) {
    let mut settings = settings("source -> rogue -> relay -> sink", Some(20));
    settings.limits.payload = 100;
    let rti = Rti::start(settings).unwrap();
    let (mut rogue, _) = Wire::join(rti.address(), "rogue", Dependencies::new());
    let [source, mut relay, sink] = join(&rti, ["source", "relay", "sink"]);
    rogue.write(bytes);
    rogue.expect_error(cause);
    relay.every(TICK, "tick").unwrap();
    let relay = play(relay, |relay, event| if let Event::Timer(_) = event { relay.send("sink", &1) } else { Ok(()) });
    assert_eq!(listen(source).len(), 2);
    assert_eq!(listen(sink), ["0.0 start", "0.0 relay=1", "10.0 relay=1", "20.0 relay=1", "20.0 shutdown"]);
    relay.join().unwrap();
    assert_eq!(rti.wait().verdict, Verdict::Failed);
}

#[test]
fn a_running_federate_is_expelled_for_a_bad_frame() {
    expect_expulsion(&framed(b"\x81\xa3net\xa3now"), "a frame is malformed");
    expect_expulsion(&framed(b"\x81\xa3net\x92\x00\x00\xa6resign"), "more than one value");
    expect_expulsion(&u32::MAX.to_le_bytes(), "4294967295 bytes is over the limit of 65636");
    expect_expulsion(&deeply_nested(), "nested more than 16 deep");
}

#[test]
fn a_running_federate_is_expelled_for_an_illegal_request() {
    use FromClient::{Absent, Hello, Ltc, Net, Send, StopRequest};
    let send = |tag| Send("relay", tag, &[1]);
    let cases: [(&[FromClient<'_>], _); 12] = [
        (&[Send("nowhere\n", START, &[])], "\"nowhere \" at (0ns, 0), but has no output of that name"),
        (&[Absent("source", START)], "no output of that name"),
        (&[Send("relay", START, &[0; 101])], "101 bytes, and limits.payload is 100"),
        (&[send(ms(-1))], "outside the run"),
        (&[send(Tag::FOREVER)], "outside the run"),
        (&[send(ms(5)), send(ms(5))], "had settled that port through (5ms, 0)"),
        (&[Absent("relay", ms(5)), send(ms(4))], "had settled that port through (5ms, 0)"),
        (&[Ltc(ms(5)), send(ms(5))], "arrives at (5ms, 0), after it had promised none before (5ms, 1)"),
        (&[Ltc(START), Net(ms(9)), send(ms(5))], "after it had promised none before (9ms, 0)"),
        (&[Ltc(START), Net(ms(9)), Net(ms(5))], "an event at (5ms, 0), after it had promised none before (9ms, 0)"),
        (&[StopRequest(Tag::FOREVER)], "which no run can reach"),
        (&[Hello { version: 1, federation: "default" }], "it repeated its handshake"),
    ];
    cases.into_iter().for_each(|(frames, cause)| expect_expulsion(&encoded(frames), cause));
}

#[test]
fn a_write_behind_an_absent_does_not_reach_the_rest_of_a_cycle() {
    let rti = start("rogue -> b -> rogue", Some(10));
    let (mut rogue, _) = Wire::join(rti.address(), "rogue", [("b".into(), Vec::new())].into());
    let b = options(rti.address(), "b");
    let b = thread::spawn(|| listen(Federate::join(b).unwrap()));
    rogue.say(&FromClient::Net(START));
    while rogue.hear() != ToClient::Ptag(START) {}
    rogue.say(&FromClient::Absent("b", START));
    while rogue.hear() != ToClient::Absent(0, START) {}
    rogue.say(&FromClient::Send("b", START, &[1]));
    rogue.expect_error("had settled that port");
    assert_eq!(b.join().unwrap(), ["0.0 start", "10.0 shutdown"]);
}
