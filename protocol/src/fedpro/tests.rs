use bytes::{Bytes, BytesMut};
use proptest::prelude::*;

use super::protobuf::{Encode, MAX_REPEATED};
use super::*;
use crate::hla::ieee::{Call, Callback, Exception, ExceptionKind, ObjectCall, Owner, Reply};
use crate::hla::{AttributeHandle, FederateHandle, ObjectClassHandle, ObjectHandle, RetractionHandle, TimeType};

fn call(service: u32, arguments: impl Encode) -> RawCall {
    let mut body = BytesMut::new();
    arguments.encode(service, &mut body);
    RawCall::decode(&body.freeze()).unwrap()
}

/// The bytes of each member that `encode` emits.
fn members(encode: impl FnOnce(&mut dyn FnMut(u32, &dyn Encode))) -> Vec<Vec<u8>> {
    let mut all = Vec::new();
    encode(&mut |number, member| {
        let mut bytes = BytesMut::new();
        member.encode(number, &mut bytes);
        assert_eq!(bytes.len(), member.encoded_len(number));
        all.push(bytes.to_vec());
    });
    all
}

fn callbacks(callback: Callback, api: Api) -> Vec<Vec<u8>> {
    members(|emit| encode_callback(&callback, CallbackStyle { api, ..CallbackStyle::default() }, emit))
}

fn connect(service: u32, arguments: impl Encode) -> (Api, Option<String>) {
    let Ok(Request::Connect(connect)) = call(service, arguments).request() else { panic!("no connect") };
    (connect.api, connect.secret().unwrap())
}

#[test]
fn the_bytes_are_those_of_a_real_session() {
    let new_session = b"\0\0\0\x1c\0\0\0\0\0\0\0\0\0\0\0\0\x80\0\0\0\0\0\0\x01\0\0\0\x01";
    assert_eq!(Opening::decode(new_session), Ok(Some((Opening::NewSession(VERSION), 28))));
    assert_eq!(Opening::decode(&new_session[..27]), Ok(None));
    assert_eq!(
        ResumeStatus::Resumed.frame(SessionToken(1), Some(SequenceNumber::of(3))),
        b"\0\0\0\x20\x80\0\0\0\0\0\0\0\0\0\0\x01\0\0\0\x03\0\0\0\x0b\0\0\0\0\0\0\0\x03"
    );

    let destroy = RawCall::decode(&Bytes::from_static(b"\x62\x03\x0a\x01F")).unwrap();
    assert_eq!(destroy.request(), Ok(Request::Destroy("F".into())));
    let refusal = Response::Exception(ExceptionKind::FederationExecutionDoesNotExist.because("why"));
    let refusal = members(|emit| encode_response(12, &refusal, Api::Hla4, TimeType::Float, emit));
    assert_eq!(refusal, [b"\x0a\x26\x0a\x1fFederationExecutionDoesNotExist\x12\x03why"]);

    let reserve = RawCall::decode(&Bytes::from_static(b"\xc2\x03\x03\x0a\x01a")).unwrap();
    assert_eq!(reserve.call(TimeType::Float), Ok(Call::Object(ObjectCall::ReserveName("a".into()))));
    let done = members(|emit| encode_response(56, &Response::Reply(Reply::Done), Api::Hla4, TimeType::Float, emit));
    assert_eq!(done, [b"\xca\x03\x00"]);
    let reserved = Callback::NameReservation { name: "a".into(), succeeded: true };
    assert_eq!(callbacks(reserved, Api::Hla4), [b"\xd2\x01\x03\x0a\x01a"]);
}

#[test]
fn a_secret_is_read_in_each_of_its_forms() {
    let secret = Some("é=b".to_owned());
    let password = ("HLAplainTextPassword", Bytes::from_static(b"\0\0\0\x03\0\xe9\0=\0b"));
    assert_eq!(connect(2, (&password,)), (Api::Hla4, secret.clone()));
    assert_eq!(connect(4, (("", "", "other=1"), &password)), (Api::Hla4, secret.clone()));
    assert_eq!(connect(3, (("", "", "API.version=IEEE 1516-2010\nsecret=é=b"),)), (Api::Evolved, secret));
    let in_version = (("", "", "API.version=IEEE 1516-2010;secret:abc\nother=1"),);
    assert_eq!(connect(3, in_version), (Api::Evolved, Some("abc".into())));
    assert_eq!(connect(1, ()), (Api::Hla4, None));
}

#[test]
fn every_service_is_read_or_refused_by_name() {
    let not_offered = |service| (23..=34).contains(&service) || matches!(service, 109..=123 | 148..=150);
    for service in 19..=178 {
        let refusal = call(service, ()).call(TimeType::Float).err();
        let internal = refusal.filter(|refusal| refusal.kind == ExceptionKind::RTIinternalError);
        assert_eq!(internal.is_some(), not_offered(service), "call {service}");
        assert!(internal.is_none_or(|refusal| refusal.message.contains(" is not offered: Tagline has no ")));
    }
}

#[test]
fn a_bad_argument_gets_the_exception_for_its_kind() {
    let kind = |call: RawCall| call.call(TimeType::Float).map_err(|Exception { kind, .. }| kind);
    let negative = ((-1.0_f64).to_be_bytes(),);
    assert_eq!(kind(call(93, (negative,))), Err(ExceptionKind::LogicalTimeAlreadyPassed));
    assert_eq!(kind(call(89, (negative,))), Err(ExceptionKind::InvalidLookahead));
    assert_eq!(kind(call(63, (ObjectHandle(1),))), Err(ExceptionKind::InvalidLogicalTime));
    assert_eq!(kind(call(19, (6_u32,))), Err(ExceptionKind::InvalidResignAction));
    assert_eq!(kind(call(142, (ObjectHandle(3),))), Err(ExceptionKind::InvalidTransportationTypeHandle));
    assert_eq!(kind(call(70, (("odd",),))), Ok(Call::Object(ObjectCall::LocalDelete(ObjectHandle(0)))));
    let too_many = (ObjectClassHandle(1), (vec![AttributeHandle(1); MAX_REPEATED + 1],));
    assert_eq!(kind(call(35, too_many)), Err(ExceptionKind::RTIinternalError));
}

#[test]
fn an_evolved_federate_gets_only_callbacks_that_its_client_can_take() {
    let flushed = || Callback::FlushGrant { time: 1, optimistic: 2 };
    assert_eq!(callbacks(flushed(), Api::Evolved), callbacks(Callback::Grant(1), Api::Hla4));
    assert_ne!(callbacks(flushed(), Api::Hla4), callbacks(Callback::Grant(1), Api::Hla4));

    let attributes = vec![AttributeHandle(1), AttributeHandle(2)];
    let report = Callback::Ownership { object: ObjectHandle(1), attributes, owner: Owner::Nobody };
    assert_eq!(callbacks(report.clone(), Api::Evolved).len(), 2);
    assert_eq!(callbacks(report, Api::Hla4).len(), 1);

    let (object, class) = (ObjectHandle(1), ObjectClassHandle(1));
    let discovery =
        |producer| Callback::Discover { object, class, name: "a".into(), producer: FederateHandle(producer) };
    assert_eq!(callbacks(discovery(7), Api::Evolved), callbacks(discovery(0), Api::Hla4));
    assert_ne!(callbacks(discovery(7), Api::Hla4), callbacks(discovery(0), Api::Hla4));
}

#[test]
fn retraction_handles_differ_in_the_bytes_that_java_compares() {
    let bytes = callbacks(Callback::Retracted(RetractionHandle { sequence: 0x0102_0304, time: 9 }), Api::Hla4);
    assert_eq!(bytes[0].last_chunk::<16>().unwrap()[4..8], [1, 2, 3, 4]);
}

proptest! {
    #[test]
    fn a_sequence_number_gives_its_count_back(known in 0..1_u64 << 34, distance in -(1_i64 << 29)..1 << 29) {
        if let Some(count) = known.checked_add_signed(distance) {
            prop_assert_eq!(SequenceNumber::of(count).count_near(known), Some(count));
        }
    }

    #[test]
    fn an_update_is_read_as_it_was_written(values: Vec<(u32, Vec<u8>)>, tag: Vec<u8>, time in 0..i64::MAX as u64) {
        let values: Vec<_> = values.into_iter().map(|(handle, value)| (AttributeHandle(handle), Bytes::from(value))).collect();
        let (object, tag) = (ObjectHandle(5), Bytes::from(tag));
        let read = call(63, (object, (&values,), &tag, EncodedTime::new(time, TimeType::Integer)));
        let expected = ObjectCall::Update { object, values: values.into(), tag, time: Some(time) };
        prop_assert_eq!(read.call(TimeType::Integer), Ok(Call::Object(expected)));
    }
}
