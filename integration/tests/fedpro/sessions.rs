//! Heartbeats, resume, lost federates and bad frames.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::thread;

use bytes::BytesMut;
use tagline_protocol::fedpro::{FrameType, SessionToken};

use super::Server;
use super::federate::*;
use crate::harness::{PATIENCE, pattern};

#[test]
fn heartbeats_and_the_end_of_a_session_are_answered() {
    let mut server = Server::start("");
    let mut a = server.connect();
    a.client.send(FrameType::Heartbeat, BytesMut::new());
    a.wait(|client| (client.heartbeats_answered == 1).then_some(()));
    // The client panics if the answer to this resume names the heartbeat.
    a.reconnect();
    a.done(DISCONNECT, ());
    a.client.send(FrameType::Terminate, BytesMut::new());
    while a.exchange() {}
    assert!(a.client.is_terminated);
    a.hang_up();
    server.stop().assert_calm();
}

/// Sends a note and takes the other's, for each of some steps.
pub fn step_through_cuts(mut federate: Federate, seed: u64) -> usize {
    federate.cut_often(seed, 700);
    for step in 1..=100 {
        let text = [&u64::to_be_bytes(step)[..], &pattern(step as usize)].concat();
        federate.send(&text, Some(step));
        federate.done(ADVANCE, (time(step),));
        assert_eq!(federate.expect_note(RECEIVE_AT), text);
        federate.expect_grant(step);
    }
    federate.resign();
    federate.resumes
}

#[test]
fn cuts_at_any_byte_lose_and_repeat_nothing() {
    let mut server = Server::start("");
    let [mut a, mut b] = server.execution("x", ["a", "b"]);
    a.keep_time();
    b.keep_time();
    let other = thread::spawn(|| step_through_cuts(b, 2));
    assert!(step_through_cuts(a, 1) > 100);
    assert!(other.join().unwrap() > 100);
    assert!(!server.stop().log.contains("ERROR"));
}

#[test]
fn a_regulator_that_dies_is_named_and_stalls_the_others_for_the_resume_window() {
    let mut server = Server::start("--set limits.resume_window=100ms");
    let [mut a, mut dies] = server.execution("x", ["a", "dies"]);
    a.keep_time();
    dies.keep_time();
    a.done(ADVANCE, (time(10),));
    dies.send(b"last words", Some(4));
    dies.hang_up();
    assert_eq!(a.expect_note(RECEIVE_AT), "last words");
    a.expect_grant(10);
    assert!(server.await_log("lost \"dies\": ").contains("did not resume within limits.resume_window (100ms)"));

    dies.reconnect();
    while dies.exchange() {}
    assert_eq!(dies.client.refusal, Some(1));
    server.connect().joined("x", "dies");
}

#[test]
fn a_resume_needs_the_id_of_the_session() {
    let server = Server::start("");
    let mut a = server.connect();
    let mut stranger = Federate::open(server.address);
    stranger.client.token = SessionToken(a.client.token.0.wrapping_add(1));
    stranger.reconnect();
    while stranger.exchange() {}
    assert_eq!(stranger.client.refusal, Some(1));
    a.done(LIST_EXECUTIONS, ());
    assert_eq!(a.resumes, 0);
}

#[test]
fn a_frame_past_the_limit_ends_only_its_own_session() {
    let mut server = Server::start("--set limits.payload=1KiB");
    let [mut a, mut greedy] = server.execution("x", ["a", "greedy"]);
    greedy.post(&pattern(100_000), None);
    assert!(greedy.expect::<(String,)>(CONNECTION_LOST).0.contains("the limit is"));
    server.await_log("lost \"greedy\"");
    a.send(b"fine", None);
}

#[test]
fn a_stranger_is_dropped_whether_it_talks_nonsense_or_stays_silent() {
    let server = Server::start("--set limits.handshake_timeout=1s");
    let other_version = [&[0, 0, 0, 28][..], &[0; 16], &[0, 0, 0, 1, 0, 0, 0, 2]].concat();
    for (greeting, status) in [(&b"GET / HTTP/1.1\r\n\r\n"[..], None), (b"", None), (&other_version, Some(1))] {
        let mut socket = TcpStream::connect(server.address).unwrap();
        socket.set_read_timeout(Some(PATIENCE)).unwrap();
        socket.write_all(greeting).unwrap();
        let mut answer = Vec::new();
        socket.read_to_end(&mut answer).unwrap();
        assert_eq!(answer.last().copied(), status);
    }
    let mut never_connects = Federate::open(server.address);
    while never_connects.exchange() {}
}

#[test]
fn a_receiver_that_handles_nothing_slows_its_sender_and_then_gets_everything() {
    const NOTES: usize = 200;
    let mut server = Server::start("--set limits.backlog=256KiB --set stall_warning=50ms");
    let [mut sender, mut receiver] = server.execution("x", ["sender", "receiver"]);
    let sending = thread::spawn(move || (0..NOTES).for_each(|_| sender.send(&pattern(10_000), None)));
    server.await_log("(receiver)");
    assert!(!sending.is_finished());
    for _ in 0..NOTES {
        assert_eq!(receiver.expect_note(RECEIVE).len(), 10_000);
    }
    sending.join().unwrap();
}

#[test]
fn two_that_flood_each_other_before_they_evoke_do_not_hang() {
    const NOTES: usize = 200;
    let server = Server::start("--set limits.backlog=256KiB");
    let flood = |mut federate: Federate| {
        thread::spawn(move || {
            (0..NOTES).for_each(|_| federate.send(&pattern(10_000), None));
            (0..NOTES).for_each(|_| drop(federate.expect_note(RECEIVE)));
            federate
        })
    };
    let federates = server.execution("x", ["a", "b"]).map(flood).map(|flooding| flooding.join().unwrap());
    assert!(federates.iter().all(|federate| federate.resumes == 0));
}
