//! Who may resume a session, and clients that cannot resume.

use std::io::{self, Write};
use std::net::{Ipv4Addr, Shutdown, SocketAddr, TcpListener};
use std::thread;
use std::time::Duration;

use tagline_client::{AsyncFederate, Error};
use tagline_config::{Limits, Settings};
use tagline_model::Proxy;
use tagline_protocol::Tag;
use tagline_protocol::native::resume::{Attached, Resume, SessionClaim, Token};
use tagline_protocol::native::{self, Extras, FromClient, Join, Role, Route, ToClient, auth};
use tagline_rti::snapshot::Stage;
use tagline_rti::{Rti, Verdict};

use super::settings;
use crate::harness::{ID, Wire, encoded, framed, on_tokio, options};

const TOKEN: Token = Token(*b"0123456789abcdef");
const NONCE: [u8; 16] = [7; 16];

/// An RTI for the one federate `a`, which would wait an hour for a resume.
fn patient_rti() -> Rti {
    let limits = Limits { resume_window: Duration::from_secs(3600), ..Limits::default() };
    Rti::start(Settings { limits, ..settings("a", None) }).unwrap()
}

fn challenge(rti: SocketAddr, hello: &FromClient<'_>) -> (Wire, auth::Nonce) {
    let mut wire = Wire::connect(rti);
    wire.say(hello);
    let ToClient::Challenge(nonce) = wire.hear() else { panic!("no challenge came") };
    (wire, nonce)
}

fn await_attached(mut wire: Wire) -> Result<(Wire, Attached), String> {
    let ToClient::Attached(attached) = wire.try_hear()? else { panic!("the session was not attached") };
    let attached = *attached;
    Ok((wire, attached))
}

/// With `is_direct`, it says how it sees its connection.
fn send_join(rti: SocketAddr, attempt: u64, is_direct: bool) -> Wire {
    let (mut wire, theirs) = challenge(rti, &FromClient::Hello { version: 1, federation: "default" });
    let route = is_direct.then(|| Route::new(wire.local_address(), rti));
    let extras = Extras { session: Some(SessionClaim { token: TOKEN, attempt }), route, ..Extras::default() };
    let proof = auth::client_proof(ID.as_bytes(), theirs, NONCE, "a");
    let role = Role::Tags(Default::default());
    wire.say(&FromClient::Join(Box::new(Join { name: "a".into(), nonce: NONCE, proof, role, extras })));
    wire
}

/// Joins, and reads as far as the start. Returns how many of the session's bytes that was.
fn start(rti: SocketAddr, attempt: u64) -> (Wire, u64) {
    let (mut wire, _) = await_attached(send_join(rti, attempt, false)).unwrap();
    let received = (0..2).map(|_| encoded(&[wire.hear()]).len() as u64).sum();
    (wire, received)
}

/// Has `prepare` make the frame from the challenge.
fn resume_with(
    rti: SocketAddr,
    prepare: impl FnOnce(&Wire, auth::Nonce) -> Resume,
) -> Result<(Wire, Attached), String> {
    let (mut wire, theirs) = challenge(rti, &FromClient::Reconnect { version: 1, federation: "default" });
    let resume = prepare(&wire, theirs);
    wire.say(&FromClient::Resume(Box::new(resume)));
    await_attached(wire)
}

fn request(secret: &str, theirs: auth::Nonce, token: Token, attempt: u64, received: u64) -> Resume {
    let session = SessionClaim { token, attempt };
    let proof = auth::resume_proof(secret.as_bytes(), theirs, NONCE, session, received);
    Resume { session, received, nonce: NONCE, proof, route: None }
}

fn resume(rti: SocketAddr, attempt: u64, received: u64) -> Result<(Wire, Attached), String> {
    resume_with(rti, |_, theirs| request(ID, theirs, TOKEN, attempt, received))
}

fn resign(mut wire: Wire) {
    wire.say(&FromClient::Resign);
    while wire.hear() != ToClient::Goodbye {}
    wire.say(&FromClient::Goodbye);
    assert_eq!(wire.await_close(), b"");
}

#[test]
fn a_resume_needs_the_token_the_secret_and_a_fresh_challenge() {
    let rti = patient_rti();
    let (address, (_first, received)) = (rti.address(), start(rti.address(), 1));
    let mut recorded = None;
    let record = |_: &Wire, theirs| recorded.insert(request(ID, theirs, TOKEN, 5, received)).clone();
    let (wire, _) = resume_with(address, record).unwrap();

    let refusal =
        |prepare: &dyn Fn(auth::Nonce) -> Resume| resume_with(address, |_, theirs| prepare(theirs)).err().unwrap();
    assert!(refusal(&|_| recorded.clone().unwrap()).contains("its proof is wrong"));
    assert!(refusal(&|theirs| request("a guess", theirs, TOKEN, 6, received)).contains("its proof is wrong"));
    assert!(refusal(&|theirs| request(ID, theirs, Token([1; 16]), 6, received)).contains("its session has ended"));
    assert!(refusal(&|theirs| request(ID, theirs, TOKEN, 4, received)).contains("has a later connection"));
    for wrong in [0, u64::MAX] {
        assert!(refusal(&|theirs| request(ID, theirs, TOKEN, 6, wrong)).contains("it cannot resume"));
    }
    // None of that has disturbed the holder.
    resign(wire);
    assert_eq!(rti.wait().verdict, Verdict::Completed);
}

#[test]
fn a_join_whose_answer_was_lost_can_be_repeated() {
    let rti = patient_rti();
    drop(await_attached(send_join(rti.address(), 1, false)));
    resign(start(rti.address(), 2).0);
    assert_eq!(rti.wait().verdict, Verdict::Completed);
}

#[test]
fn a_frame_goes_on_at_the_byte_where_it_was_cut() {
    let rti = patient_rti();
    let (mut wire, received) = start(rti.address(), 1);
    let frames = encoded(&[FromClient::Net(Tag::FOREVER), FromClient::Resign]);
    wire.write(&frames[..7]);
    drop(wire);
    let (mut wire, attached) = resume(rti.address(), 2, received).unwrap();
    assert!(attached.received <= 7 && !attached.over);
    wire.write(&frames[attached.received as usize..]);
    while wire.hear() != ToClient::Goodbye {}
    // A client that has missed the `goodbye` learns of it, although the run is over.
    let (mut wire, attached) = resume(rti.address(), 3, received).unwrap();
    assert!(attached.over);
    wire.say(&FromClient::Goodbye);
    assert_eq!(rti.wait().verdict, Verdict::Completed);
}

#[test]
fn the_end_of_the_run_does_not_refuse_a_resume_that_is_under_way() {
    let rti = patient_rti();
    let (mut first, received) = start(rti.address(), 1);
    let after_the_end = |_: &Wire, theirs| {
        first.say(&FromClient::Resign);
        while rti.handle().status().unwrap().stage != Stage::Closing {}
        request(ID, theirs, TOKEN, 2, received)
    };
    let (mut wire, attached) = resume_with(rti.address(), after_the_end).unwrap();
    assert!(attached.over);
    wire.say(&FromClient::Goodbye);
    assert_eq!(rti.wait().verdict, Verdict::Completed);
}

#[test]
fn a_direct_connection_that_its_federate_closes_is_not_waited_for() {
    let rti = patient_rti();
    let (_first, received) = start(rti.address(), 1);
    let directly = |wire: &Wire, theirs| {
        let route = Some(Route::new(wire.local_address(), rti.address()));
        Resume { route, ..request(ID, theirs, TOKEN, 2, received) }
    };
    let (wire, attached) = resume_with(rti.address(), directly).unwrap();
    assert!(attached.direct);
    wire.close_output();
    assert!(rti.wait().failure.unwrap().to_string().ends_with("its connection ended before it resigned"));
}

#[test]
fn a_direct_connection_on_one_host_gets_no_resume() {
    let rti = patient_rti();
    assert!(matches!(send_join(rti.address(), 1, true).hear(), ToClient::Welcome(_)));
    assert_eq!(rti.wait().verdict, Verdict::Failed);
}

#[test]
fn an_ack_for_what_was_never_sent_ends_the_session() {
    let rti = patient_rti();
    let (mut wire, _) = start(rti.address(), 1);
    wire.say(&FromClient::Ack(1 << 40));
    let reason = std::iter::repeat_with(|| wire.try_hear().err()).flatten().next().unwrap();
    assert!(reason.contains("it acknowledged 1099511627776 bytes"), "{reason}");
    wire.say(&FromClient::Goodbye);
    assert_eq!(rti.wait().verdict, Verdict::Failed);
}

/// The frames are written out as version 0.1.0 had them.
#[test]
fn a_client_that_cannot_resume_is_sent_nothing_of_it_and_is_lost_with_its_connection() {
    for resigns in [true, false] {
        let rti = patient_rti();
        let proxy = Proxy::steady(rti.address()).unwrap();
        let mut wire = Wire::connect(proxy.address());
        wire.write(&framed(b"\x81\xa5hello\x82\xa7version\x01\xaafederation\xa7default"));
        let ToClient::Challenge(theirs) = wire.hear() else { panic!("no challenge came") };
        let proof = auth::client_proof(ID.as_bytes(), theirs, NONCE, "a");
        let join: [&[u8]; _] = [
            b"\x81\xa4join\x84\xa4name\xa1a\xa5nonce\xc4\x10",
            &NONCE,
            b"\xa5proof\xc4\x20",
            &proof,
            b"\xa4role\x81\xa4tags\x80",
        ];
        wire.write(&framed(&join.concat()));
        assert!(matches!(wire.hear(), ToClient::Welcome(_)));
        wire.await_start();
        // A session that can resume would acknowledge this many bytes.
        wire.write(&framed(b"\x81\xa3net\x92\xcd\x03\xe8\x00").repeat(20_000));
        if resigns {
            wire.write(&framed(b"\xa6resign"));
            let rest = String::from_utf8_lossy(&wire.await_close()).into_owned();
            assert!(!rest.contains("ack") && !rest.contains("goodbye"), "{rest}");
        } else {
            proxy.cut();
        }
        assert_eq!(rti.wait().verdict, if resigns { Verdict::Completed } else { Verdict::Failed });
    }
}

#[test]
fn a_join_ends_at_once_if_the_rti_ends_during_it() {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
    let options = options(listener.local_addr().unwrap(), "A");
    let rti = thread::spawn(move || {
        let (mut socket, _) = listener.accept().unwrap();
        drop(listener);
        let mut challenge = Vec::new();
        native::encode(&ToClient::Challenge([0; 16]), &mut challenge);
        socket.write_all(&challenge).unwrap();
        socket.shutdown(Shutdown::Write).unwrap();
        io::copy(&mut socket, &mut io::sink()).unwrap();
    });
    assert!(matches!(on_tokio(AsyncFederate::join(options)), Err(Error::Connect { .. })));
    rti.join().unwrap();
}
