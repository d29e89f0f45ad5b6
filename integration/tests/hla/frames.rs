//! The HLA frames are as docs/native-protocol.md tells other clients to write them.

use serde_json::json;
use tagline_protocol::hla::{Advance, Bounds, Callback, Order, Request};
use tagline_protocol::native::{self, FromClient, ToClient};

use crate::harness::encoded;

#[test]
fn requests_are_read_from_plain_maps() {
    for (written, request) in [
        (json!("listen"), Request::Listen),
        (json!({"enable_regulation": 3}), Request::EnableRegulation(3)),
        (json!({"retract": {"serial": 1, "time": 2}}), Request::Retract { serial: 1, time: 2 }),
        (
            json!({"publish": {"topic": "t", "order": "receive"}}),
            Request::Publish { topic: "t".into(), order: Order::Receive },
        ),
        (
            json!({"advance": {"kind": "next_message_available", "time": u64::MAX}}),
            Request::Advance { kind: Advance::NextMessageAvailable, time: u64::MAX },
        ),
    ] {
        let bytes = encoded(&[json!({ "hla": written })]);
        assert_eq!(native::decode(&bytes, usize::MAX).unwrap(), Some((FromClient::Hla(request), bytes.len())));
    }
}

#[test]
fn callbacks_are_written_as_plain_maps() {
    assert_eq!(encoded(&[ToClient::Hla(Callback::Grant(5))]), b"\x0D\0\0\0\x81\xA3hla\x81\xA5grant\x05");
    assert_eq!(
        encoded(&[ToClient::Hla(Callback::Bounds(Bounds { galt: None, lits: Some(7) }))]),
        encoded(&[json!({"hla": {"bounds": {"galt": null, "lits": 7}}})])
    );
}
