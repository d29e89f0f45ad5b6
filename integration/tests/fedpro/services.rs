//! The services, through the codec and an execution.

use std::thread;

use bytes::Bytes;
use tagline_client::hla;
use tagline_protocol::fedpro::EncodedTime;
use tagline_protocol::hla::{AttributeHandle, FederateHandle, ObjectClassHandle, ObjectHandle, TimeType};

use super::federate::*;
use super::{FOM, Server, file};
use crate::harness::pattern;

type Handle = (Bytes,);

#[test]
fn messages_come_in_timestamp_order_and_before_their_grant() {
    let server = Server::start("");
    let [mut a, mut b] = server.execution("x", ["a", "b"]);
    a.keep_time();
    b.keep_time();
    let large = pattern(3_000_000);
    b.done(ADVANCE, (time(10),));
    a.send(&large, Some(7));
    a.send(b"first", Some(3));
    a.refused(ADVANCE, (((-1_i64).to_be_bytes(),),), "LogicalTimeAlreadyPassed");
    a.done(ADVANCE, (time(10),));
    assert_eq!(b.expect_note(RECEIVE_AT), "first");
    assert!(b.expect_note(RECEIVE_AT) == large);
    b.expect_grant(10);
    a.expect_grant(10);
    assert_eq!(a.get::<(bool, EncodedTime)>(100, ()), (true, time(11)));
    assert_eq!(a.get::<EncodedTime>(101, ()), time(10));
}

#[test]
fn float_time_is_the_default_and_the_join_says_so() {
    let server = Server::start("");
    let mut a = server.connect();
    a.done(6, ("x", file("test.xml", FOM)));
    let (_, time_type): (FederateHandle, String) = a.get(15, ("test", "x"));
    assert_eq!(time_type, "HLAfloat64Time");
    a.refused(ADVANCE, (((-1.0_f64).to_be_bytes(),),), "LogicalTimeAlreadyPassed");
    a.refused(ADVANCE, (((-f64::NAN).to_be_bytes(),),), "InvalidLogicalTime");
    a.done(ADVANCE, ((2.5_f64.to_be_bytes(),),));
    assert_eq!(a.expect::<(EncodedTime,)>(GRANT).0.get(TimeType::Float), Some(2.5_f64.to_bits()));
}

#[test]
fn a_message_is_retracted_by_the_handle_that_its_send_gave() {
    let server = Server::start("");
    let [mut a, mut b] = server.execution("x", ["a", "b"]);
    a.keep_time();
    let call = a.post(b"early", Some(5));
    let ((is_valid, handle),): ((bool, Handle),) = a.response(call, SEND_AT).unwrap().fields();
    assert!(is_valid);
    assert_eq!(b.expect_note(RECEIVE_AT), "early");
    a.done(105, (&handle,));
    assert_eq!(b.expect::<(Handle,)>(62), (handle,));
}

#[test]
fn retraction_handles_can_be_kept_from_evolved_federates() {
    type Skipped = Option<Bytes>;
    type Received = (Skipped, Skipped, Skipped, Skipped, Skipped, Skipped, EncodedTime, u32, u32, Option<Handle>);
    for (flags, evolved_gets_handle) in [("", true), ("--set hla.retraction_handles=false", false)] {
        let server = Server::start(flags);
        let [mut sender, mut hla4] = server.execution("x", ["sender", "hla4"]);
        let mut evolved = Federate::open(server.address);
        evolved.done(CONNECT_WITH_CONFIGURATION, (("", "", EVOLVED),));
        let mut evolved = evolved.joined("x", "evolved");
        sender.keep_time();
        sender.send(b"", Some(5));
        assert!(hla4.expect::<Received>(RECEIVE_AT).9.is_some());
        let (.., at, _, _, handle): Received = evolved.expect(RECEIVE_AT);
        assert_eq!((at, handle.is_some()), (time(5), evolved_gets_handle));
    }
}

#[test]
fn an_object_with_an_empty_name_is_named_by_the_rti() {
    let server = Server::start("");
    let [mut a] = server.execution("x", ["a"]);
    let tank: ObjectClassHandle = a.get(126, ("Tank",));
    let level: AttributeHandle = a.get(131, (tank, "Level"));
    a.done(35, (tank, (vec![level],)));
    let object: ObjectHandle = a.get(61, (tank, ""));
    assert!(a.get::<String>(130, (object,)).starts_with("HLA"));
}

#[test]
fn an_object_is_discovered_updated_handed_over_and_removed() {
    let server = Server::start("");
    let [mut a, mut b] = server.execution("x", ["a", "b"]);
    let tank: ObjectClassHandle = a.get(126, ("Tank",));
    let level: AttributeHandle = a.get(131, (tank, "Level"));
    let attributes = (vec![level],);
    a.done(35, (tank, &attributes));
    b.done(43, (tank, &attributes));
    a.done(56, ("one",));
    assert_eq!(a.expect::<(String,)>(26).0, "one");
    let object: ObjectHandle = a.get(61, (tank, "one"));
    let producer: FederateHandle = b.get(124, ("a",));
    assert_eq!(b.expect::<(_, _, String, _)>(30), (object, tank, "one".into(), producer));

    let values = (vec![(level, Bytes::from("full"))],);
    a.done(62, (object, &values, "tag"));
    assert_eq!(b.expect::<(_, _, String)>(31), (object, values.clone(), "tag".into()));

    b.done(35, (tank, &attributes));
    b.done(81, (object, &attributes));
    assert_eq!(a.expect::<(_, _)>(53), (object, attributes.clone()));
    assert_eq!(a.get::<(Vec<AttributeHandle>,)>(84, (object, &attributes)), attributes);
    assert_eq!(b.expect::<(_, _)>(51), (object, attributes));
    a.refused(62, (object, &values), "AttributeNotOwned");

    a.done(68, (object,));
    assert_eq!(b.expect::<(ObjectHandle,)>(37), (object,));
}

#[test]
fn calls_that_do_not_wait_are_answered_in_order_whoever_refuses_them() {
    let server = Server::start("");
    server.connect().create("x");
    let mut a = Federate::open(server.address);
    let calls = [
        (a.client.call(CONNECT, ()), CONNECT, None),
        (a.client.call(101, ()), 101, Some("FederateNotExecutionMember")),
        (a.client.call(JOIN, ("a", "test", "x")), JOIN, None),
        (a.client.call(135, ("Nothing",)), 135, Some("NameNotFound")),
        (a.client.call(109, ()), 109, Some("RTIinternalError")),
        (a.client.call(DISCONNECT, ()), DISCONNECT, Some("FederateIsExecutionMember")),
        (a.client.call(101, ()), 101, None),
        (a.client.call(RESIGN, ()), RESIGN, None),
        (a.client.call(DESTROY, ("x",)), DESTROY, None),
        (a.client.call(DISCONNECT, ()), DISCONNECT, None),
        (a.client.call(LIST_EXECUTIONS, ()), LIST_EXECUTIONS, Some("NotConnected")),
    ];
    for (call, service, exception) in calls {
        assert_eq!(a.response(call, service).err().map(|(name, _)| name).as_deref(), exception, "call {service}");
    }
}

#[test]
fn a_service_that_is_not_offered_is_named() {
    let server = Server::start("");
    let [mut a] = server.execution("x", ["a"]);
    assert!(a.refused(23, ("label",), "RTIinternalError").starts_with("requestFederationSave is not offered"));
    assert!(a.refused(109, (), "RTIinternalError").contains("no data distribution"));
}

#[test]
fn a_native_federate_runs_in_lock_step_with_an_ieee_one() {
    let server = Server::start("");
    let [mut ieee] = server.execution("x", ["ieee"]);
    ieee.keep_time();
    let mut options = tagline_client::Options::new(server.address, "native");
    options.federation = "x".into();
    let mut native = hla::Federate::join(options.clone()).unwrap();
    native.enable_regulation(1).unwrap();
    native.enable_constraint().unwrap();
    let native = thread::spawn(move || {
        for step in 1..=5 {
            native.advance_to(step).unwrap();
        }
        native.resign().unwrap();
    });
    for step in 1..=5 {
        ieee.done(ADVANCE, (time(step),));
        ieee.expect_grant(step);
    }
    native.join().unwrap();

    options.federation = "y".into();
    let refusal = hla::Federate::join(options).err().unwrap().to_string();
    assert!(refusal.contains("no execution \"y\""), "{refusal}");
}
