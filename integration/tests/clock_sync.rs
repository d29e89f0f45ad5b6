//! Clock synchronisation: at joining over TCP, and during the run over UDP.

use std::net::UdpSocket;

use tagline_protocol::lf::{ClockSync, FromFederate, ToFederate};

use crate::harness::{Federate, PATIENCE, Rti, uninterrupted, wall_clock_ns};

/// Plays the rounds at joining. `padding` follows each T3.
pub fn synchronise(federate: &mut Federate, rounds: usize, padding: &[u8]) {
    for _ in 0..rounds {
        let t1 = federate.await_signal(|signal| if let ToFederate::ClockT1(time) = signal { Some(time) } else { None });
        let t3 = wall_clock_ns();
        federate.say(FromFederate::ClockT3(federate.id));
        federate.write(padding);
        let t4 = federate.await_signal(|signal| if let ToFederate::ClockT4(time) = signal { Some(time) } else { None });
        assert!(t1 <= t3 && t3 <= t4 && t4 <= wall_clock_ns(), "both ends read the same clock");
    }
}

fn join_with_udp(rti: &Rti, name: &str) -> (Federate, UdpSocket) {
    let socket = UdpSocket::bind("127.0.0.1:0").unwrap();
    socket.set_read_timeout(Some(PATIENCE)).unwrap();
    let mut federate = rti.connect(name);
    federate.introduce_with(ClockSync::Runtime { udp_port: socket.local_addr().unwrap().port() });
    synchronise(&mut federate, 2, &[]);
    (federate, socket)
}

/// Answers T1s until one round is complete. Like a federate, it stays with the first source.
fn play_udp_round(federate: &Federate, socket: &UdpSocket, padding: &[u8]) {
    let receive = || {
        let mut datagram = [0; 64];
        let (length, source) = uninterrupted(|| socket.recv_from(&mut datagram)).unwrap();
        socket.connect(source).unwrap();
        let (frame, size) = ToFederate::decode(&datagram[..length], false).unwrap().unwrap();
        assert_eq!(size, length);
        frame
    };
    let mut t3 = Vec::new();
    FromFederate::ClockT3(federate.id).encode(&mut t3);
    t3.extend(padding);
    let t4 = loop {
        match receive() {
            ToFederate::ClockT1(_) => _ = socket.send(&t3).unwrap(),
            ToFederate::ClockT4(time) => break time,
            other => panic!("{other:?} came before T4"),
        }
    };
    assert!(matches!(receive(), ToFederate::ClockProbe(time) if t4 <= time && time <= wall_clock_ns()));
}

#[test]
fn joining_takes_as_many_rounds_as_were_asked_for_and_a_slow_federate_holds_up_no_other() {
    for (flags, rounds) in [("", 10), ("-c init exchanges-per-interval 3", 3)] {
        let mut rti = Rti::awaiting("slow; quick", flags);
        let [mut slow, mut quick] = ["slow", "quick"].map(|name| rti.connect(name));
        slow.introduce_with(ClockSync::Initial);
        quick.introduce_with(ClockSync::Initial);
        synchronise(&mut quick, rounds, &[]);
        synchronise(&mut slow, rounds, &[]);

        let federates = Federate::start_together([slow, quick]);
        assert!(federates.iter().all(|federate| federate.signals.is_empty()));
        rti.finish(federates).assert_calm();
    }
}

#[test]
fn runtime_sync_goes_on_beside_federates_that_are_silent_absent_or_want_none() {
    let flags = "-c on period 5000000 exchanges-per-interval 2";
    let mut rti = Rti::awaiting("silent; unsynchronised; old; new; away?", flags);
    let (silent, _never_read) = join_with_udp(&rti, "silent");
    let (old, old_socket) = join_with_udp(&rti, "old");
    let (new, new_socket) = join_with_udp(&rti, "new");
    let [silent, unsynchronised, old, new] = Federate::start_together([silent, rti.admit("unsynchronised"), old, new]);

    for _ in 0..5 {
        play_udp_round(&old, &old_socket, &[0, 0]);
        play_udp_round(&new, &new_socket, &[]);
        new_socket.send(b"\x14\xff\xff noise").unwrap();
    }
    assert_eq!(rti.finish([silent, unsynchronised, old, new]).status, 0);
}
