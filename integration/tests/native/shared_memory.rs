//! Who moves to shared memory, and who stays on TCP.

use std::io::{self, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::thread;

use tagline_client::{Event, Federate, hla};
use tagline_config::{SchedulerKind, Settings};
use tagline_rti::{Rti, Verdict};

use super::{join_with, listen, play, settings};
use crate::harness::options;

/// Passes one connection on.
fn proxy(to: SocketAddr) -> SocketAddr {
    fn copy(mut from: impl Read, mut to: &TcpStream) {
        _ = io::copy(&mut from, &mut to).and_then(|_| to.flush());
        _ = to.shutdown(Shutdown::Write);
    }
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    thread::spawn(move || {
        let (client, server) = (listener.accept().unwrap().0, TcpStream::connect(to).unwrap());
        thread::scope(|scope| {
            scope.spawn(|| copy(&client, &server));
            copy(&server, &client);
        });
    });
    address
}

/// Passes a message from the first to the second, and returns whether each used shared memory.
fn pass_a_message(rti: Rti, federates: [Federate; 2]) -> [bool; 2] {
    let transports = federates.each_ref().map(Federate::uses_shared_memory);
    let [a, b] = federates;
    let a = play(a, |a, event| if *event == Event::Start { a.send("b", &7) } else { Ok(()) });
    assert_eq!(listen(b), ["0.0 start", "0.0 a=7", "0.0 shutdown"]);
    a.join().unwrap();
    assert_eq!(rti.wait().verdict, Verdict::Completed);
    transports
}

#[test]
fn a_federate_on_this_host_moves_unless_the_setting_forbids_it() {
    for shared_memory in [true, false] {
        let rti = Rti::start(Settings { shared_memory, ..settings("a -> b", Some(0)) }).unwrap();
        let federates = join_with(["a", "b"].map(|name| options(rti.address(), name)));
        assert_eq!(pass_a_message(rti, federates), [shared_memory; 2]);
    }
}

#[test]
fn a_federate_behind_a_proxy_stays_on_tcp() {
    let rti = Rti::start(Settings { shared_memory: true, ..settings("a -> b", Some(0)) }).unwrap();
    let federates = join_with([options(proxy(rti.address()), "a"), options(rti.address(), "b")]);
    assert_eq!(pass_a_message(rti, federates), [false, true]);
}

#[test]
fn an_hla_federate_moves_too() {
    let hla = Settings { scheduler: SchedulerKind::Lbts, shared_memory: true, ..settings("a", None) };
    let rti = Rti::start(hla).unwrap();
    let mut federate = hla::Federate::join(options(rti.address(), "a")).unwrap();
    assert!(federate.uses_shared_memory());
    federate.enable_constraint().unwrap();
    assert_eq!(federate.advance_to(5).unwrap().time, 5);
    federate.resign().unwrap();
    assert_eq!(rti.wait().verdict, Verdict::Completed);
}
