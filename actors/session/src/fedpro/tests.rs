//! The traps of the session layer. Whole executions are played by the simulator.

use std::net::Ipv4Addr;

use tagline_core::SessionId;
use tagline_core::messages::{Joined, ToIeee, ToSession};
use tagline_protocol::FederateId;
use tagline_protocol::fedpro::{Frame, FrameType, Header};
use tagline_protocol::hla::ieee::{Output, Reply};
use tagline_protocol::hla::{FederateHandle, TimeType};

use super::*;

const TOKEN: SessionToken = SessionToken(1);
const PEER: SocketAddr = SocketAddr::new(std::net::IpAddr::V4(Ipv4Addr::LOCALHOST), 1);
const CONNECT: &[u8] = b"\x0a\x00";
/// Refused at once, since the federate has not joined.
const QUERY_TIME: &[u8] = b"\xaa\x06\x00";

fn frame(number: u64, frame_type: FrameType, body: &[u8]) -> Vec<u8> {
    let header = Header { number: Some(SequenceNumber::of(number)), session: TOKEN, last_received: None, frame_type };
    let mut bytes = Vec::new();
    header.encode(&[], body.len(), &mut bytes);
    [bytes, body.to_vec()].concat()
}

fn call(number: u64) -> Vec<u8> {
    frame(number, FrameType::Call, QUERY_TIME)
}

fn heartbeat(number: u64) -> Vec<u8> {
    frame(number, FrameType::Heartbeat, &[])
}

/// A session whose call 1, a connect, has had its response.
fn connected() -> Session {
    let mut session = Session::new(Arc::new(Settings::for_executions()), TOKEN, PEER);
    exchange(&mut session, &[frame(1, FrameType::Call, CONNECT)]);
    assert!(session.is_connected());
    session
}

/// Gives the type of each frame that comes back, and the last number in its body's fixed part.
fn exchange(session: &mut Session, frames: &[Vec<u8>]) -> Vec<(FrameType, u32)> {
    session.receive(&frames.concat());
    session.settle(Duration::ZERO);
    let output: Vec<_> = session.unwritten().flat_map(|slice| slice.to_vec()).collect();
    session.wrote(output.len());
    let mut rest = &output[..];
    let mut answers = Vec::new();
    while let Some(size) = Frame::size(rest, usize::MAX).unwrap() {
        let mut frame = Frame::decode(rest.split_off(..size).unwrap()).unwrap();
        if frame.header.frame_type == FrameType::ResumeStatus {
            frame.take_word().unwrap();
        }
        answers.push((frame.header.frame_type, frame.take_word().unwrap_or(0)));
    }
    answers
}

fn resume(session: &mut Session, last_received: u64, oldest_kept: u64) -> Result<(), ResumeStatus> {
    let [last_received, oldest_kept] = [last_received, oldest_kept].map(|count| Some(SequenceNumber::of(count)));
    session.resume(ResumeRequest { session: TOKEN, last_received, oldest_kept }, PEER)
}

#[test]
fn a_resume_names_no_heartbeat_and_replays_no_answer_to_one() {
    let mut session = connected();
    exchange(&mut session, &[call(2), heartbeat(3)]);
    resume(&mut session, 1, 1).unwrap();
    assert_eq!(exchange(&mut session, &[]), [(FrameType::ResumeStatus, 2), (FrameType::CallResponse, 2)]);
}

#[test]
fn a_resume_is_refused_if_the_client_has_dropped_the_frame_that_it_would_name() {
    let mut session = connected();
    assert_eq!(resume(&mut session, 1, 2), Err(ResumeStatus::TooLittleKept));
    assert!(session.is_finished());
}

#[test]
fn a_repeated_frame_is_dropped_and_a_skipped_one_is_asked_for_by_a_cut() {
    let mut session = connected();
    assert_eq!(exchange(&mut session, &[call(2), call(2), call(4)]), [(FrameType::CallResponse, 2)]);
    assert!(!session.is_attached());
    resume(&mut session, 2, 1).unwrap();
    let expected = [(FrameType::ResumeStatus, 2), (FrameType::CallResponse, 3), (FrameType::CallResponse, 4)];
    assert_eq!(exchange(&mut session, &[call(3), call(4)]), expected);
}

#[test]
fn a_gap_that_comes_back_was_a_heartbeat() {
    let mut session = connected();
    exchange(&mut session, &[heartbeat(3)]);
    resume(&mut session, 1, 1).unwrap();
    assert_eq!(exchange(&mut session, &[heartbeat(4)])[1..], [(FrameType::HeartbeatResponse, 4)]);
    assert_eq!(exchange(&mut session, &[call(5)]), []);
    resume(&mut session, 1, 1).unwrap();
    assert_eq!(exchange(&mut session, &[call(5)])[1..], [(FrameType::CallResponse, 5)]);
}

#[test]
fn a_heartbeat_is_answered_while_calls_wait() {
    let mut session = connected();
    let list_executions = frame(2, FrameType::Call, b"\x6a\x00");
    assert_eq!(exchange(&mut session, &[list_executions, call(3), heartbeat(4)]), [(FrameType::HeartbeatResponse, 4)]);
    assert_eq!(session.take_request(), Some(DirectoryRequest::ListExecutions));
    session.answer(Ok(None));
    assert_eq!(exchange(&mut session, &[]), [(FrameType::CallResponse, 2), (FrameType::CallResponse, 3)]);
}

#[test]
fn input_that_gets_no_answer_is_acknowledged_once() {
    let mut session = connected();
    exchange(&mut session, &[call(2)]);
    assert!(!session.take_unanswered_input());
    session.receive(&frame(3, FrameType::CallbackResponse, &[0, 0, 0, 1]));
    assert!(session.take_unanswered_input());
    assert!(!session.take_unanswered_input());
}

#[test]
fn an_evicted_federate_is_called_back_and_cannot_resume() {
    let mut session = connected();
    session.evict("why");
    let types: Vec<_> = exchange(&mut session, &[call(2)]).into_iter().map(|(frame_type, _)| frame_type).collect();
    assert_eq!(types, [FrameType::Callback]);
    assert_eq!(resume(&mut session, 1, 1), Err(ResumeStatus::UnknownSession));
}

#[test]
fn the_resume_window_counts_from_each_cut() {
    let mut session = connected();
    let window = session.settings.limits.resume_window;
    for cut in [window, 3 * window] {
        resume(&mut session, 1, 1).unwrap();
        session.settle(cut);
        assert_eq!(session.deadline(), None);
        session.detach("cut");
        session.settle(cut);
        assert_eq!(session.deadline(), Some(cut + window));
    }
    session.settle(4 * window);
    assert!(session.is_finished());
}

#[test]
fn a_stranger_gets_only_so_many_answers() {
    for frame in [heartbeat, call] {
        let mut session = Session::new(Arc::new(Settings::for_executions()), TOKEN, PEER);
        exchange(&mut session, &Vec::from_iter((1..=MAX_ANSWERS_BEFORE_CONNECT).map(frame)));
        assert!(!session.wants_half_close());
        exchange(&mut session, &[frame(MAX_ANSWERS_BEFORE_CONNECT + 1)]);
        assert!(session.wants_half_close());
        assert!(session.take_warning().unwrap().contains("over 256 frames without connecting"));
    }
}

#[test]
fn a_federate_that_has_made_many_calls_can_disconnect_and_end_its_session() {
    let mut session = connected();
    let last = 2 * MAX_ANSWERS_BEFORE_CONNECT;
    exchange(&mut session, &Vec::from_iter((2..last).map(call)));
    exchange(&mut session, &[frame(last, FrameType::Call, b"\x2a\x00")]);
    assert!(!session.is_connected());
    assert_eq!(exchange(&mut session, &[frame(last + 1, FrameType::Terminate, &[])]), [(FrameType::Terminated, 0)]);
}

#[test]
fn heartbeats_are_left_unread_while_their_answers_are() {
    let mut settings = Settings::for_executions();
    settings.limits.backlog = 1;
    let mut session = Session::new(Arc::new(settings), TOKEN, PEER);
    exchange(&mut session, &[frame(1, FrameType::Call, CONNECT)]);
    let mut numbers = 2..MAX_HELD_BYTES as u64 / 16;
    while session.wants_input() {
        session.receive(&heartbeat(numbers.next().expect("the output has no limit")));
    }
    session.wrote(session.unwritten_len());
    assert!(session.wants_input());
}

#[test]
fn a_pause_takes_effect_behind_a_call_that_concerns_every_object() {
    let (subscribe, request_class_update) = (b"\xda\x02\x00", b"\xc2\x04\x00");
    for body in [subscribe, request_class_update] {
        let mut session = connected();
        exchange(&mut session, &[frame(2, FrameType::Call, b"\x7a\x00")]);
        let Some(DirectoryRequest::Join(join)) = session.take_request() else { panic!("it has not asked to join") };
        session.enter(SessionId(0), join, Vec::new());
        let (federate, handle, time_type) = (FederateId(0), FederateHandle(1), TimeType::Integer);
        let joined = Joined { federate, handle, time_type, convey_producer: false };
        session.handle(ToSession::Ieee(ToIeee::Joined(Ok(joined))));
        exchange(&mut session, &[frame(3, FrameType::Call, body), frame(4, FrameType::Call, body)]);

        let outputs = vec![Output::Reply(Ok(Reply::Done))];
        session.handle(ToSession::Ieee(ToIeee::Outputs { outputs, wants_receipt: false }));
        session.handle(ToSession::Pause(true));
        assert_eq!(exchange(&mut session, &[]), [(FrameType::CallResponse, 3)]);
        session.handle(ToSession::Pause(false));
        assert!(session.has_work());
    }
}
