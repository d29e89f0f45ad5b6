//! A federation on two hosts, each a network namespace.

use std::io::Write;
use std::net::{Ipv4Addr, SocketAddr};
use std::process::Command;
use std::sync::mpsc::{self, Sender};
use std::task::Poll;
use std::thread;
use std::time::Duration;

use rustix::thread::{UnshareFlags, gettid, unshare_unsafe};
use tagline_config::{Secret, Settings};
use tagline_protocol::lf::FromFederate;

use crate::harness::{Federate, ID, PATIENCE, Rti, ms, options, settle, tagline};

pub const NEAR: Ipv4Addr = Ipv4Addr::new(10, 77, 0, 1);
const FAR: Ipv4Addr = Ipv4Addr::new(10, 77, 0, 2);
const NEEDS: &str = "this needs `ip` and the right to make network namespaces";

/// Moves the calling thread, and whatever it starts later, to a network with no interfaces.
fn leave_this_network() -> bool {
    // SAFETY: only unsharing the descriptor table can break Rust's rules.
    unsafe { unshare_unsafe(UnshareFlags::NEWNET) }.is_ok()
}

fn ip(arguments: &str) -> bool {
    Command::new("ip").args(arguments.split(' ')).status().is_ok_and(|status| status.success())
}

/// A thread on the far host, which runs what it is sent.
pub struct FarHost(Sender<Box<dyn FnOnce() + Send>>);

impl FarHost {
    /// Wires a new host to that of the calling thread. The first has the address [`FAR`].
    fn new(number: usize) -> Self {
        let (sender, jobs) = mpsc::channel::<Box<dyn FnOnce() + Send>>();
        thread::spawn(move || jobs.into_iter().for_each(|job| job()));
        let far = Self(sender);
        assert!(far.run(leave_this_network));
        let (near, subnet) = (format!("near{number}"), format!("10.77.{number}"));
        assert!(ip(&format!("link add {near} type veth peer name far netns {}", far.run(gettid).as_raw_nonzero())));
        assert!(ip(&format!("address add {subnet}.1/24 dev {near}")) && ip(&format!("link set {near} up")));
        let (address, route) =
            (format!("address add {subnet}.2/24 dev far"), format!("route add default via {subnet}.1"));
        assert!(far.run(move || ip(&address) && ip("link set far up") && ip(&route)));
        far
    }

    pub fn run<T: Send + 'static>(&self, job: impl FnOnce() -> T + Send + 'static) -> T {
        let (sender, result) = mpsc::channel();
        self.0.send(Box::new(move || _ = sender.send(job()))).unwrap();
        result.recv().unwrap()
    }

    fn admit(&self, rti: &Rti, name: &str) -> Federate {
        let Federate { id, neighbours, .. } = rti.connect(name);
        let address = SocketAddr::from((NEAR, rti.address.port()));
        let mut federate = self.run(move || Federate::connect(address, id, neighbours, false));
        federate.introduce();
        federate
    }

    /// Its link stays up, but nothing answers any more.
    fn cut_off(&self) {
        assert!(self.run(|| ip("address flush dev far")));
    }
}

/// Runs `test` on the near host, which reaches the far ones and nothing else.
pub fn on_hosts<const N: usize>(test: impl FnOnce(&[FarHost; N]) + Send) {
    let near_host = || {
        assert!(leave_this_network() && ip("link set lo up"), "{NEEDS}");
        test(&std::array::from_fn(FarHost::new));
    };
    thread::scope(|scope| scope.spawn(near_host).join().unwrap())
}

fn with_far_host(test: impl FnOnce(&FarHost) + Send) {
    on_hosts(|[far]| test(far));
}

/// `remote` is on the far host and has been cut off, while `sink` waits for it.
fn after_the_cut(far: &FarHost, policy: &str) -> (Rti, [Federate; 3]) {
    let flags = format!("--address 0.0.0.0 --set limits.dead_host_timeout=2s --on-failure {policy}");
    let rti = Rti::awaiting("source -> remote -> sink", &flags);
    let federates = [rti.admit("source"), far.admit(&rti, "remote"), rti.admit("sink")];
    let [mut source, mut remote, mut sink] = Federate::start_together(federates);
    source.idle_until(ms(50));
    remote.idle_until(ms(10));
    sink.idle_until(ms(100));
    settle([&mut source, &mut remote, &mut sink]);
    far.cut_off();
    (rti, [source, remote, sink])
}

#[test]
#[ignore = "needs `ip` and the right to make network namespaces"]
fn an_idle_host_that_is_cut_off_is_found_and_the_others_continue() {
    with_far_host(|far| {
        let (mut rti, [source, _remote, mut sink]) = after_the_cut(far, "continue");
        sink.await_tag(ms(100));
        rti.finish([source, sink]).assert_reports(1, &["federate 1 (remote)"]);
    });
}

#[test]
#[ignore = "needs `ip` and the right to make network namespaces"]
fn a_host_that_is_cut_off_with_messages_on_their_way_is_found_and_the_others_stop() {
    with_far_host(|far| {
        let (mut rti, [mut source, remote, mut sink]) = after_the_cut(far, "stop");
        source.send(remote.id, ms(50), "never acknowledged");
        source.vote(ms(60));
        sink.vote(ms(60));
        assert_eq!([source.await_stop(), sink.await_stop()], [ms(60); 2]);
        rti.finish([source, sink]).assert_reports(1, &["federate 1 (remote)"]);
    });
}

#[test]
#[ignore = "needs `ip` and the right to make network namespaces"]
fn a_host_that_has_stopped_reading_is_kept_until_it_is_cut_off() {
    with_far_host(|far| {
        let flags = "--address 0.0.0.0 --set limits.dead_host_timeout=2s --set limits.backlog=1MiB";
        let mut rti = Rti::awaiting("source -> remote", flags);
        let [mut source, mut remote] = Federate::start_together([rti.admit("source"), far.admit(&rti, "remote")]);
        source.idle_until(ms(1));
        remote.idle_until(ms(1_000_000));
        // A write that makes no headway for longer than the timeout shows that the full socket has been kept.
        source.socket.set_write_timeout(Some(Duration::from_millis(2500))).unwrap();
        let payload = "x".repeat(100_000);
        let is_slowed = (1..10_000).any(|step| {
            let mut bytes = source.encode_message(remote.id, ms(step), &payload);
            FromFederate::Net(source.absolute(ms(step + 1))).encode(&mut bytes);
            source.stream.write_all(&bytes).is_err()
        });
        assert!(is_slowed);
        far.cut_off();
        let line = rti.await_log("lost federate 1 (remote)");
        assert!(line.contains("its host stopped answering"), "{line}");
    });
}

#[test]
#[ignore = "needs `ip` and the right to make network namespaces"]
fn a_federate_on_the_rtis_host_is_not_advertised_to_others_as_loopback() {
    with_far_host(|far| {
        let plan = "local; remote";
        // With an id and no address the RTI listens on all interfaces, as launch scripts expect.
        let rti = Rti::spawn(plan, tagline(&format!("-i {ID} -n 2 -p 0")));
        let (mut local, mut remote) = (rti.admit("local"), far.admit(&rti, "remote"));
        local.say(FromFederate::Advertise { port: Some(40_020) });
        remote.say(FromFederate::Advertise { port: Some(40_021) });
        settle([&mut local, &mut remote]);

        assert_eq!(remote.address_of(local.id), (Some(40_020), NEAR));
        assert_eq!(local.address_of(remote.id), (Some(40_021), FAR));
    });
}

#[test]
#[ignore = "needs `ip` and the right to make network namespaces"]
fn a_native_federate_notices_that_the_rtis_host_is_gone() {
    // With a write after the cut, keepalive is suspended.
    for writes in [false, true] {
        with_far_host(|far| {
            let mut settings = Settings { id: Some(Secret::new(ID)), port: 0, federates: 1, ..Settings::default() };
            settings.address = Some(FAR.into());
            settings.names = vec!["a".into()];
            settings.start_delay = Duration::ZERO;
            settings.limits.dead_host_timeout = Duration::from_secs(2);
            settings.limits.resume_window = Duration::from_millis(100);
            let rti = far.run(|| tagline_rti::Rti::start(settings).unwrap());
            let mut federate = tagline_client::Federate::join(options(rti.address(), "a")).unwrap();
            federate.external().unwrap();
            federate.next_event().unwrap();
            far.cut_off();
            if writes {
                federate.request_stop().unwrap();
            }
            let Poll::Ready(Err(error)) = federate.next_event_within(PATIENCE) else { panic!("no error came") };
            assert!(error.to_string().contains("within dead_host_timeout"), "{error}");
            rti.handle().interrupt();
        });
    }
}

#[test]
#[ignore = "needs `ip` and the right to make network namespaces"]
fn a_native_federate_resumes_from_another_address() {
    with_far_host(|far| {
        let flags = "--scheduler lbts --address 0.0.0.0 --set limits.dead_host_timeout=2s";
        let mut rti = Rti::awaiting("roamer", flags);
        let options = options((NEAR, rti.address.port()).into(), "roamer");
        let mut roamer = far.run(|| tagline_client::hla::Federate::join(options).unwrap());
        far.cut_off();
        let roamer = thread::spawn(move || roamer.advance_to(10).and_then(|_| roamer.resign()));
        rti.await_log("has lost its connection, and may yet resume");
        assert!(far.run(|| ip("address add 10.77.0.3/24 dev far")));
        roamer.join().unwrap().unwrap();
        rti.await_log("has resumed");
        assert_eq!(rti.exit().status, 0);
    });
}
