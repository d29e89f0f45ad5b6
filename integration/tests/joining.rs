//! The handshake and the start.

use std::net::TcpListener;

use tagline_protocol::lf::{DEFAULT_FEDERATION_ID, FromFederate, Rejection, ToFederate};
use tagline_protocol::{Delay, FederateId};

use crate::harness::{Federate, ID, Process, Rti, START, ms, tagline, wall_clock_ns};

type Mistake = fn(&mut Federate);

#[test]
fn wrong_guests_are_turned_away_and_delay_nobody() {
    let mut rti = Rti::awaiting("a -> b", "");
    let a = rti.admit("a");
    let _silent = rti.connect("b");
    let guests: [(Mistake, Rejection); 6] = [
        (|guest| guest.hello("a stranger's secret"), Rejection::WRONG_FEDERATION),
        (|guest| hello_as(guest, 0), Rejection::ID_TAKEN),
        (|guest| hello_as(guest, 2), Rejection::ID_OUT_OF_RANGE),
        (|guest| guest.net(START), Rejection::UNEXPECTED_MESSAGE),
        (|guest| guest.write(&[16, 1, 0, 0]), Rejection::WRONG_SERVER),
        (|guest| guest.say(FromFederate::Nonce { federate: guest.id, nonce: [1; 8] }), Rejection::AUTHENTICATION_OFF),
    ];
    for (knock, reason) in guests {
        let mut guest = rti.connect("b");
        knock(&mut guest);
        guest.expect_rejection(reason);
    }

    let federates = Federate::start_together([a, rti.admit("b")]);
    let exit = rti.finish(federates);
    exit.assert_reports(0, &["federation id"]);
    assert!(!exit.log.contains("stranger"));
}

fn hello_as(guest: &mut Federate, id: u16) {
    guest.id = FederateId(id);
    guest.hello(ID);
}

#[test]
fn the_federation_id_is_compared_whole() {
    let rti = Rti::awaiting("a", "");
    for wrong in ["", &ID[..1], &ID[..ID.len() - 1], &format!("{ID}0"), &format!("{ID}\0"), DEFAULT_FEDERATION_ID] {
        let mut guest = rti.connect("a");
        guest.hello(wrong);
        guest.expect_rejection(Rejection::WRONG_FEDERATION);
    }
}

#[test]
fn without_an_id_the_rti_stays_on_loopback_and_takes_the_default_id() {
    let mut rti = Rti::spawn("a", tagline("-n 1 -p 0"));
    assert!(rti.await_log("listening on ").starts_with("127.0.0.1:"));
    let mut a = rti.connect("a");
    a.hello(DEFAULT_FEDERATION_ID);
    a.expect(ToFederate::Ack);
}

#[test]
fn a_join_that_fails_after_the_ack_frees_its_id() {
    let mut rti = Rti::awaiting("a -> b", "--set limits.neighbours=1");
    let mistakes: [Mistake; 5] = [
        |b| b.net(START),
        |b| b.write(&[24, 0xff, 0xff, 0xff, 0x7f, 0, 0, 0, 0]),
        |b| b.write(&[24, 0, 0, 0, 0, 0xff, 0xff, 0xff, 0xff]),
        |b| declare_upstream(b, &[0, 1]),
        |b| declare_upstream(b, &[2]),
    ];
    for mistake in mistakes {
        let mut b = rti.connect("b");
        b.hello(ID);
        b.expect(ToFederate::Ack);
        mistake(&mut b);
        b.await_close();
    }

    let federates = rti.start::<2>();
    rti.finish(federates).assert_reports(0, &["2147483647 neighbours"]);
}

fn declare_upstream(federate: &mut Federate, ids: &[u16]) {
    federate.neighbours.upstream = ids.iter().map(|&id| (FederateId(id), Delay::NONE)).collect();
    federate.say(FromFederate::Neighbours(federate.neighbours.clone()));
}

#[test]
fn a_handshake_has_a_deadline() {
    let mut rti = Rti::awaiting("a", "--set limits.handshake_timeout=2s");
    let (mut silent, mut slow) = (rti.connect("a"), rti.connect("a"));
    slow.hello(ID);
    silent.await_close();
    slow.await_close();
    drop((silent, slow));

    let federates = rti.start::<1>();
    assert_eq!(rti.finish(federates).status, 0);
}

#[test]
fn the_oldest_unidentified_connection_makes_way_for_a_federate() {
    let mut rti = Rti::awaiting("a", "--set limits.pending_handshakes=2");
    let mut silent: Vec<_> = (0..10).map(|_| rti.connect("a")).collect();
    silent[0].await_close();

    let federates = rti.start::<1>();
    drop(silent);
    assert_eq!(rti.finish(federates).status, 0);
}

#[test]
fn a_guest_after_the_start_is_rejected_and_the_run_goes_on() {
    let (mut rti, [mut a, mut b]) = Rti::started("a -> b", "");
    let mut twin = rti.connect("a");
    twin.hello(ID);
    assert!(matches!(twin.await_close()[..], [ToFederate::Reject(_)]));
    drop(twin);

    a.idle_until(ms(10));
    b.enter_first_tag();
    assert_eq!(rti.finish([a, b]).status, 0);
}

#[test]
fn the_start_is_a_second_after_the_latest_proposal_and_rounded_up_if_asked() {
    let second = 1_000_000_000;
    let base_ns = wall_clock_ns() / second * second;
    for (flags, start_ns) in [("", base_ns + second + 7), ("-m 500 msec", base_ns + second + second / 2)] {
        let mut rti = Rti::spawn("a; b", tagline(&format!("-i {ID} -n 2 -p 0 --address 127.0.0.1 {flags}")));
        let (mut a, mut b) = (rti.admit("a"), rti.admit("b"));
        a.say(FromFederate::ProposeTime(base_ns + 7));
        b.say(FromFederate::ProposeTime(base_ns + 3));
        a.await_start();
        b.await_start();
        assert_eq!((a.start_ns, b.start_ns), (start_ns, start_ns));
        rti.finish([a, b]).assert_calm();
    }
}

#[test]
fn a_busy_port_ends_the_rti_with_one_line() {
    let occupant = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = occupant.local_addr().unwrap().port().to_string();
    let exit = Process::spawn(Rti::command("a", &format!("-p {port}"))).exit();
    exit.assert_reports(1, &[&port, "in use"]);
    assert_eq!(exit.log.lines().count(), 1);
}

#[test]
fn runs_can_follow_each_other_on_one_port() {
    // Bound but not listening, this keeps other tests from being given the port between two runs.
    let keeper = socket2::Socket::new(socket2::Domain::IPV4, socket2::Type::STREAM, None).unwrap();
    keeper.set_reuse_address(true).unwrap();
    keeper.bind(&std::net::SocketAddr::from(([127, 0, 0, 1], 0)).into()).unwrap();
    let port = keeper.local_addr().unwrap().as_socket().unwrap().port();
    if !cfg!(target_os = "linux") {
        drop(keeper);
    }
    for _ in 0..20 {
        let (mut rti, federates) = Rti::started::<2>("a -> b", &format!("-p {port}"));
        assert_eq!(rti.address.port(), port);
        rti.finish(federates).assert_calm();
    }
}

#[test]
fn the_start_timeout_names_who_is_missing() {
    let mut rti = Rti::awaiting("a -> b", "--start-timeout 3s");
    let mut a = rti.admit("a");
    a.propose();
    assert!(!a.await_close().iter().any(|signal| matches!(signal, ToFederate::Start { .. })));
    drop(a);
    rti.exit().assert_reports(1, &["federate 1 (b)"]);
}

#[test]
fn a_connection_that_only_one_end_declares_prevents_the_start() {
    for forgetful in 0..2 {
        let mut rti = Rti::awaiting("a -> b", "");
        let mut federates = [rti.connect("a"), rti.connect("b")];
        federates[forgetful].neighbours = Default::default();
        for federate in &mut federates {
            federate.introduce();
            federate.propose();
        }
        for mut federate in federates {
            assert!(!federate.await_close().iter().any(|signal| matches!(signal, ToFederate::Start { .. })));
        }
        rti.exit().assert_reports(1, &["federate 0 (a)", "federate 1 (b)"]);
    }
}

#[test]
fn peers_learn_each_others_addresses_before_the_start() {
    let mut rti = Rti::awaiting("sender; receiver", "");
    let mut sender = rti.admit("sender");
    let mut receiver = rti.connect("receiver");
    assert_eq!(sender.address_of(receiver.id).0, None);

    receiver.introduce();
    receiver.say(FromFederate::Advertise { port: Some(40_001) });
    receiver.round_trip();
    assert_eq!(sender.address_of(receiver.id), (Some(40_001), [127, 0, 0, 1].into()));
    rti.finish(Federate::start_together([sender, receiver])).assert_calm();
}
