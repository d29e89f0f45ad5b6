//! A federate that breaks the protocol counts as failed, and harms nobody else.

use tagline_protocol::FederateId;
use tagline_protocol::lf::FromFederate;

use crate::harness::{Federate, Rti, ms};

const RECEIVER: FederateId = FederateId(1);
const NOBODY: FederateId = FederateId(2);

#[track_caller]
fn check(flags: &str, violate: impl FnOnce(&mut Federate), cause: &str) {
    let (mut rti, [mut rogue, mut receiver]) = Rti::started("rogue -> receiver", flags);
    rogue.idle_until(ms(10));
    receiver.idle_until(ms(100));

    violate(&mut rogue);
    rogue.await_close();
    drop(rogue);
    receiver.await_tag(ms(100));
    assert!(receiver.messages.is_empty());
    rti.finish([receiver]).assert_reports(1, &["federate 0 (rogue)", cause]);
}

#[test]
fn the_bytes_after_an_unknown_code_are_not_read_as_frames() {
    const RESIGN: u8 = 4;
    check("", |rogue| rogue.write(&[77, RESIGN]), "77");
}

#[test]
fn an_id_outside_the_federation_is_refused_wherever_it_stands() {
    check("", |rogue| rogue.send(NOBODY, ms(10), ""), "federate 2");
    check("", |rogue| rogue.send_absent(NOBODY, ms(10)), "federate 2");
    check("", |rogue| rogue.say(FromFederate::AddressQuery(NOBODY)), "federate 2");
}

#[test]
fn a_payload_past_the_limit_is_refused_from_its_header() {
    check("", |rogue| rogue.send_header(RECEIVER, 0, ms(10), (1 << 30) + 1), "limits.payload");
    check("--set limits.payload=1kB", |rogue| rogue.send_header(RECEIVER, 0, ms(10), 1001), "limits.payload");
}

#[test]
fn a_message_behind_its_receivers_grant_is_not_forwarded() {
    check("", |rogue| rogue.send(RECEIVER, ms(0), "too late"), "federate 1 (receiver)");
}

#[test]
fn a_handshake_frame_is_refused_in_a_running_federation() {
    check("", |rogue| rogue.hello(crate::harness::ID), "FED_IDS");
}
