//! Who may join an HLA federation, what they wait for, and how it ends.

use tagline_core::hla::MAX_OPEN_POINTS;
use tagline_protocol::Tag;
use tagline_protocol::hla::{FOREVER, Request};
use tagline_protocol::lf::Rejection;
use tagline_protocol::native::{Dependencies, FromClient, Role};

use super::script::{Scripted, TOPIC, hla_rti};
use crate::harness::{ID, Rti, Wire};

fn refusal(rti: &Rti, name: &str, role: Role) -> String {
    Wire::try_join(rti.address, name, role).err().expect("it was welcomed")
}

#[test]
fn the_run_ends_when_all_expected_have_come_and_everyone_has_left() {
    let mut rti = hla_rti("A; B", "");
    Scripted::join(&rti, "A").resign();
    Scripted::join(&rti, "A").resign();
    let visitor = Scripted::join(&rti, "visitor");
    Scripted::join(&rti, "B").resign();
    Scripted::join(&rti, "B").resign();
    visitor.resign();
    rti.exit().assert_calm();
}

#[test]
fn a_synchronisation_point_waits_for_the_expected_and_the_present() {
    let rti = hla_rti("A; B", "");
    let ready = || Request::Achieve("ready".into());
    let mut a = Scripted::join(&rti, "A");
    a.ask(ready()).expect("announced ready").ask(ready()).expect_refusal("already achieved");
    let mut visitor = Scripted::join(&rti, "visitor");
    visitor.ask(Request::EnableRegulation(1)).expect("announced ready, grant 0");
    let mut b = Scripted::join(&rti, "B");
    b.ask(ready()).expect("announced ready");
    visitor.resign();
    b.await_lbts(FOREVER);
    b.expect("synchronized ready");
    a.expect("synchronized ready").ask(ready()).expect("announced ready");
}

#[test]
fn only_so_many_synchronisation_points_can_be_open() {
    let rti = hla_rti("A; B", "");
    let mut a = Scripted::join(&rti, "A");
    for point in 0..MAX_OPEN_POINTS {
        a.ask(Request::Announce(point.to_string())).expect(&format!("announced {point}"));
    }
    a.ask(Request::Achieve("one more".into())).expect_refusal("are open already");
}

#[test]
fn a_name_must_be_free_and_strangers_are_limited() {
    let rti = hla_rti("A; B", "--set limits.extra_federates=1");
    let (_a, visitor) = (Scripted::join(&rti, "A"), Scripted::join(&rti, "visitor"));
    assert!(refusal(&rti, "A", Role::Hla).contains("a federate of that name is present"));
    assert!(refusal(&rti, "two\nlines", Role::Hla).contains("no control character"));
    assert!(refusal(&rti, "another", Role::Hla).contains("limits.extra_federates (1)"));
    visitor.resign();
    Scripted::join(&rti, "another").expect("");
}

#[test]
fn a_start_timeout_names_who_is_missing() {
    hla_rti("A", "--start-timeout 1ms").exit().assert_reports(1, &["start_timeout", "(A)"]);
}

#[test]
fn the_two_time_models_do_not_mix() {
    let mut rti = hla_rti("A", "");
    assert!(refusal(&rti, "A", Role::Tags(Dependencies::new())).contains("serves only HLA federates"));
    let mut lf = rti.connect("A");
    lf.hello(ID);
    lf.expect_rejection(Rejection::UNEXPECTED_MESSAGE);
    rti.await_log("serves only HLA federates");
    let mut a = Scripted::join(&rti, "A");
    a.write(&FromClient::Net(Tag::FOREVER));
    assert!(a.await_dismissal().0.contains("may send only `hla`"));

    assert!(refusal(&Rti::awaiting("A", ""), "A", Role::Hla).contains("without scheduler = lbts"));
}

fn crash_while_another_waits(flags: &str) -> (Rti, Scripted) {
    let rti = hla_rti("R; C", flags);
    let (mut r, mut c) = (Scripted::join(&rti, "R").regulating(1), Scripted::join(&rti, "C").constrained());
    r.send(5);
    c.tar(10).expect_lbts(1);
    (rti, c)
}

#[test]
fn a_lost_federate_is_reported_and_its_messages_still_arrive() {
    let (mut rti, mut c) = crash_while_another_waits("");
    c.await_lbts(FOREVER);
    c.expect("@5, grant 10");
    c.resign();
    rti.exit().assert_reports(1, &["lost \"R\""]);
}

#[test]
fn under_the_stop_policy_nobody_advances_past_a_lost_federate() {
    let (mut rti, mut c) = crash_while_another_waits("--on-failure stop");
    let (reason, heard) = c.await_dismissal();
    assert!(reason.contains("\"R\" was lost"), "{reason}");
    assert_eq!(heard, "");
    rti.exit().assert_reports(1, &["lost \"R\""]);
}

#[test]
fn a_sender_that_overfills_the_rti_fails_alone() {
    let rti = hla_rti("R; C", "--set limits.backlog=4KiB");
    let (mut r, mut c) = (Scripted::join(&rti, "R").regulating(1), Scripted::join(&rti, "C").constrained());
    // It waits for the sender, which therefore cannot be slowed.
    c.ner(2);
    for _ in 0..6 {
        r.write(&FromClient::Hla(Request::Send { topic: TOPIC.into(), time: Some(5), payload: vec![0; 64 << 10] }));
    }
    assert!(r.await_dismissal().0.contains("64 times limits.backlog"));
    c.await_lbts(FOREVER);
    c.expect("grant 2");
}
