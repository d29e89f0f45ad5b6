//! Every LF frame, byte for byte. Both ends of the other tests share this codec, so only these tests
//! would notice it drifting from the wire.

use tagline_protocol::lf::auth::{federate_mac, rti_mac};
use tagline_protocol::lf::{
    Absent, ClockSync, DecodeError, FromFederate, MessageHeader, Neighbours, Rejection, ToFederate,
};
use tagline_protocol::{Delay, FederateId, Tag};

const ID: FederateId = FederateId(0x0102);
const TIME_NS: i64 = 0x1122_3344_5566_7788;
const TAG: Tag = Tag::new(TIME_NS, 0x0a0b_0c0d);
const MESSAGE: MessageHeader = MessageHeader { port: 7, destination: ID, length: 0x0001_0000, tag: TAG };
const ABSENT: Absent = Absent { port: 7, destination: ID, tag: TAG };

/// Hexadecimal, in which `ID`, `TIME` and `TAG` stand for the constants above.
fn bytes(text: &str) -> Vec<u8> {
    let text = text.replace("TAG", "TIME 0d0c0b0a").replace("TIME", "8877665544332211").replace("ID", "0201");
    let digits = text.replace(' ', "");
    (0..digits.len()).step_by(2).map(|at| u8::from_str_radix(&digits[at..at + 2], 16).unwrap()).collect()
}

/// The frame encodes as `$text`, decodes from it whatever follows, and is incomplete in every prefix.
macro_rules! check {
    ($frame:expr, $text:expr, $decode:path, $context:expr) => {{
        let (expected, mut encoded) = (bytes($text), Vec::new());
        $frame.encode(&mut encoded);
        assert_eq!(encoded, expected, "{:?}", $frame);
        encoded.push(0xee);
        assert_eq!($decode(&encoded, $context), Ok(Some(($frame, expected.len()))));
        for cut in 0..expected.len() {
            assert_eq!($decode(&expected[..cut], $context), Ok(None));
        }
    }};
}

#[test]
fn frames_from_a_federate() {
    use FromFederate as F;
    let delays = [Delay::NONE, Delay::MICROSTEP, Delay::from_after_ns(TIME_NS)];
    let neighbours = Neighbours { upstream: delays.map(|delay| (ID, delay)).into(), downstream: vec![ID] };
    for (frame, text) in [
        (F::Reject(Rejection::BAD_MAC), "00 06"),
        (F::Hello { federate: ID, federation: b"abc", transient: false }, "01 ID 03 616263"),
        (F::ProposeTime(TIME_NS), "02 TIME"),
        (F::Resign, "04"),
        (F::Message(MESSAGE), "05 0700 ID 00000100 TAG"),
        (F::Net(TAG), "06 TAG"),
        (F::Net(Tag::FOREVER), "06 ffffffffffffff7f ffffffff"),
        (F::Net(Tag::NEVER), "06 0000000000000080 00000000"),
        (F::Ltc(TAG), "09 TAG"),
        (F::StopRequest(TAG), "0a TAG"),
        (F::StopReply(TAG), "0b TAG"),
        (F::AddressQuery(ID), "0d ID"),
        (F::Advertise { port: Some(0xabcd) }, "0f cdab0000"),
        (F::ClockT3(ID), "14 ID"),
        (F::Absent(ABSENT), "17 0700 ID TAG"),
        (F::Neighbours(neighbours), "18 03000000 01000000 ID 0000000000000080 ID 0000000000000000 ID TIME ID"),
        (F::Failed, "19"),
        (F::ProposeTag(TAG), "20 TAG"),
        (F::Nonce { federate: ID, nonce: *b"01234567" }, "64 ID 3031323334353637"),
        (F::Proof([0xab; 32]), &format!("66 {}", "ab".repeat(32))),
        (F::Hello { federate: ID, federation: b"", transient: true }, "67 ID 00"),
        (F::ClockSync(ClockSync::Off), "fe ffff"),
        (F::ClockSync(ClockSync::Initial), "fe 0000"),
        (F::ClockSync(ClockSync::Runtime { udp_port: 0xabcd }), "fe cdab"),
    ] {
        check!(frame, text, FromFederate::decode, 3);
    }
}

#[test]
fn frames_to_a_federate() {
    use ToFederate as T;
    let ip = [10, 0, 0, 2].into();
    for (frame, text) in [
        (T::Reject(Rejection::TOO_LATE), "00 08"),
        (T::Start { time_ns: TIME_NS, effective: None }, "02 TIME"),
        (T::Message(MESSAGE), "05 0700 ID 00000100 TAG"),
        (T::Tag(TAG), "07 TAG"),
        (T::Ptag(TAG), "08 TAG"),
        (T::StopRequest(TAG), "0a TAG"),
        (T::StopGranted(TAG), "0c TAG"),
        (T::Address { port: Some(0xabcd), ip }, "0e cdab0000 0a000002"),
        (T::Address { port: None, ip }, "0e ffffffff 0a000002"),
        (T::ClockT1(TIME_NS), "13 TIME"),
        (T::ClockT4(TIME_NS), "15 TIME"),
        (T::ClockProbe(TIME_NS), "16 TIME"),
        (T::Absent(ABSENT), "17 0700 ID TAG"),
        (T::Failed, "19"),
        (T::Dnet(TAG), "1a TAG"),
        (T::UpstreamConnected(ID), "1b ID"),
        (T::UpstreamDisconnected(ID), "1c ID"),
        (T::Stop, "1d"),
        (T::DownstreamConnected { federate: ID, start: TAG, port: Some(0xabcd), ip }, "1e ID TAG cdab0000 0a000002"),
        (T::DownstreamDisconnected(ID), "1f ID"),
        (T::Challenge { nonce: *b"01234567", mac: [0xab; 32] }, &format!("65 3031323334353637 {}", "ab".repeat(32))),
        (T::Ack, "ff"),
    ] {
        check!(frame, text, ToFederate::decode, false);
    }
    let transients_start = T::Start { time_ns: TIME_NS, effective: Some(TAG) };
    check!(transients_start, "02 TIME TAG", ToFederate::decode, true);
}

#[test]
fn what_an_rti_cannot_take_is_refused_from_its_first_bytes() {
    for (text, error) in [
        ("03", DecodeError::UnknownCode(3)),
        ("07", DecodeError::UnknownCode(7)),
        ("10", DecodeError::PeerToPeer(16)),
        ("12", DecodeError::PeerToPeer(18)),
        ("18 04000000", DecodeError::NeighbourCount { count: 4, limit: 3 }),
        ("18 00000000 ffffffff", DecodeError::NeighbourCount { count: -1, limit: 3 }),
    ] {
        assert_eq!(FromFederate::decode(&bytes(text), 3), Err(error));
    }
}

#[test]
fn the_macs_equal_those_of_pythons_hmac_module() {
    let of_rti = bytes("6bffd47f5e0eeb1e9abbc502dee9e2d032f534de314ec3e7b789fe79c9bf1419");
    let of_federate = bytes("6782c636a1c2f8c7f32e2d57e01bfddd5e2e33aa2967afa860ae0357c2da7652");
    assert_eq!(rti_mac(b"plant", ID, *b"federate")[..], of_rti);
    assert_eq!(federate_mac(b"plant", *b"from rti")[..], of_federate);
}
