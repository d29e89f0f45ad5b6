//! The bytes of every frame, as clients in other languages must write and read them.

use tagline_protocol::native::resume::{Attached, Resume, SessionClaim, Token};
use tagline_protocol::native::{self, FromClient, Input, Join, Outgoing, Role, Route, Start, ToClient, Welcome, auth};
use tagline_protocol::{Delay, Tag};

use crate::harness::framed;

const TAG: Tag = Tag::new(1000, 2);

/// `@` stands for the bytes of `TAG`, `#` for those of a nonce, and `%` for those of a proof.
fn expand(pattern: &[u8]) -> Vec<u8> {
    let part = |&byte: &u8| match byte {
        b'@' => b"\x92\xcd\x03\xe8\x02".to_vec(),
        b'#' => [&b"\xc4\x10"[..], &[0xee; 16]].concat(),
        b'%' => [&b"\xc4\x20"[..], &[0xff; 32]].concat(),
        _ => vec![byte],
    };
    framed(&pattern.iter().flat_map(part).collect::<Vec<_>>())
}

/// A macro, since a frame borrows from the bytes that it is decoded from.
macro_rules! check {
    ($($frame:expr => $pattern:expr,)*) => {$({
        let (mut encoded, bytes) = (Vec::new(), expand($pattern));
        native::encode(&$frame, &mut encoded);
        assert_eq!(encoded.escape_ascii().to_string(), bytes.escape_ascii().to_string());
        assert_eq!(native::decode(&bytes, 1000).unwrap(), Some(($frame, bytes.len())));
        assert!(native::decode::<ToClient<'_>>(&bytes[..bytes.len() - 1], 1000).unwrap().is_none());
    })*};
}

#[test]
fn a_clients_frames_have_the_documented_bytes() {
    let role = || Role::Tags([("o".into(), vec!["i".into()])].into());
    let join = || {
        Box::new(Join {
            name: "a".into(),
            nonce: [0xee; 16],
            proof: [0xff; 32],
            role: role(),
            extras: Default::default(),
        })
    };
    let session = SessionClaim { token: Token([0xee; 16]), attempt: 2 };
    let route = Some(Route::new("1.2.3.4:5".parse().unwrap(), "[::1]:6".parse().unwrap()));
    let resume = || Box::new(Resume { session, received: 9, nonce: [0xee; 16], proof: [0xff; 32], route });
    check! {
        FromClient::Hello { version: 1, federation: "f" } => b"\x81\xa5hello\x82\xa7version\x01\xaafederation\xa1f",
        FromClient::Join(join()) => b"\x81\xa4join\x84\xa4name\xa1a\xa5nonce#\xa5proof%\xa4role\x81\xa4tags\x81\xa1o\x91\xa1i",
        FromClient::Net(Tag::at(1000)) => b"\x81\xa3net\x92\xcd\x03\xe8\x00",
        FromClient::Net(Tag::FOREVER) => b"\x81\xa3net\x92\xcf\x7f\xff\xff\xff\xff\xff\xff\xff\xce\xff\xff\xff\xff",
        FromClient::Ltc(TAG) => b"\x81\xa3ltc@",
        FromClient::Send("o", TAG, b"hi") => b"\x81\xa4send\x93\xa1o@\xc4\x02hi",
        FromClient::SendTo("o", 1, TAG, b"hi") => b"\x81\xa7send_to\x94\xa1o\x01@\xc4\x02hi",
        FromClient::Lag(9) => b"\x81\xa3lag\x09",
        FromClient::Absent("o", TAG) => b"\x81\xa6absent\x92\xa1o@",
        FromClient::StopRequest(TAG) => b"\x81\xacstop_request@",
        FromClient::StopReply(TAG) => b"\x81\xaastop_reply@",
        FromClient::Reconnect { version: 1, federation: "f" } => b"\x81\xa9reconnect\x82\xa7version\x01\xaafederation\xa1f",
        FromClient::Resume(resume()) => b"\x81\xa6resume\x85\xa7session\x82\xa5token#\xa7attempt\x02\xa8received\x09\
            \xa5nonce#\xa5proof%\xa5route\x82\xa6client\xa91.2.3.4:5\xa3rti\xa7[::1]:6",
        FromClient::Ack(9) => b"\x81\xa3ack\x09",
        FromClient::Goodbye => b"\xa7goodbye",
        FromClient::Resign => b"\xa6resign",
        FromClient::Fail("why") => b"\x81\xa4fail\xa3why",
    }
}

#[test]
fn the_rtis_frames_have_the_documented_bytes() {
    let inputs = || vec![Input { port: "i".into(), from: "a".into(), from_port: "p".into() }];
    let outgoing = || Outgoing { port: "o".into(), to: "b".into(), to_port: "q".into(), delay: Delay::MICROSTEP };
    let welcome = || Welcome {
        proof: [0xff; 32],
        inputs: inputs(),
        outputs: vec!["o".into()],
        max_payload: 9,
        connections: vec![outgoing()],
        dead_host_timeout_ns: Some(7),
        wants_results: false,
        wants_lag: true,
        shared_memory: true,
    };
    let start = || Start { starts_in_ns: -1, real_time: true, cycle_inputs: vec![0], ..Start::default() };
    let attached =
        Attached { proof: [0xff; 32], received: 9, window_ns: 8, dead_host_timeout_ns: 7, direct: true, over: false };
    check! {
        ToClient::Attached(Box::new(attached.clone())) => b"\x81\xa8attached\x86\xa5proof%\xa8received\x09\
            \xa9window_ns\x08\xb4dead_host_timeout_ns\x07\xa6direct\xc3\xa4over\xc2",
        ToClient::Ack(9) => b"\x81\xa3ack\x09",
        ToClient::AckRequest => b"\xaback_request",
        ToClient::Goodbye => b"\xa7goodbye",
        ToClient::Challenge([0xee; 16]) => b"\x81\xa9challenge#",
        ToClient::Welcome(Box::new(welcome())) => b"\x81\xa7welcome\x89\xa5proof%\xa6inputs\x91\x83\xa4port\xa1i\
            \xa4from\xa1a\xa9from_port\xa1p\xa7outputs\x91\xa1o\xabmax_payload\x09\
            \xabconnections\x91\x84\xa4port\xa1o\xa2to\xa1b\xa7to_port\xa1q\xa5delay\x92\x00\x01\
            \xb4dead_host_timeout_ns\x07\xadwants_results\xc2\xa9wants_lag\xc3\xadshared_memory\xc3",
        ToClient::Start(Box::new(start())) => b"\x81\xa5start\x85\xacstarts_in_ns\xff\xa9real_time\xc3\xa4stop\xc0\
            \xaccycle_inputs\x91\x00\xadcycle_outputs\x90",
        ToClient::Message(1, TAG, b"hi") => b"\x81\xa7message\x93\x01@\xc4\x02hi",
        ToClient::Absent(1, TAG) => b"\x81\xa6absent\x92\x01@",
        ToClient::Tag(TAG) => b"\x81\xa3tag@",
        ToClient::Ptag(TAG) => b"\x81\xa4ptag@",
        ToClient::Lease { tag: TAG, since: TAG, round_trip: Delay::MICROSTEP } =>
            b"\x81\xa5lease\x83\xa3tag@\xa5since@\xaaround_trip\x92\x00\x01",
        ToClient::Dnet(TAG) => b"\x81\xa4dnet@",
        ToClient::Loss("a") => b"\x81\xa4loss\xa1a",
        ToClient::Ndt(Tag::NEVER) => b"\x81\xa3ndt\x92\xd3\x80\x00\x00\x00\x00\x00\x00\x00\x00",
        ToClient::StopRequest(TAG) => b"\x81\xacstop_request@",
        ToClient::StopGranted(TAG) => b"\x81\xacstop_granted@",
        ToClient::Error("why") => b"\x81\xa5error\xa3why",
    }
}

/// The values are those of Python's `hmac` module.
#[test]
fn the_proofs_are_the_documented_hmacs() {
    assert_eq!(auth::client_proof(b"secret", [1; 16], [2; 16], "a")[..8], 0x81428c82883a9f27_u64.to_be_bytes());
    let session = SessionClaim { token: Token([3; 16]), attempt: 4 };
    assert_eq!(auth::resume_proof(b"secret", [1; 16], [2; 16], session, 5)[..8], 0xe68e7956ebef922d_u64.to_be_bytes());
    assert_eq!(auth::server_proof(b"secret", [1; 16], [2; 16])[..8], 0x9efb10990bf8536c_u64.to_be_bytes());
}
