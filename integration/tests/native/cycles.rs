//! Native members of zero-delay cycles.

use std::thread;
use std::time::Instant;

use tagline_client::{Event, Federate};
use tagline_config::Settings;
use tagline_protocol::lf::Rejection;
use tagline_protocol::{FederateId, Signal};
use tagline_rti::{Rti, Verdict};

use super::{TICK, assert_fails, join, join_with, options, play, settings, start};
use crate::harness::{self, Layout};

fn add_one_for(port: &'static str) -> impl FnMut(&mut Federate, &Event) -> tagline_client::Result<()> {
    move |federate, event| match event {
        Event::Input(message) => federate.send(port, &(message.value::<u64>()? + 1)),
        _ => Ok(()),
    }
}

#[test]
fn a_causality_loop_is_refused_by_name() {
    let rti = start("a -> b -> a", Some(10));
    let joining = ["a", "b"].map(|name| options(rti.address(), name)).map(|o| thread::spawn(|| Federate::join(o)));
    for federate in joining {
        assert_fails(federate.join().unwrap(), "output \"b\" of federate 0 (a) depends on itself");
    }
    assert_eq!(rti.wait().verdict, Verdict::Failed);
}

#[test]
fn one_deferred_write_answers_inputs_that_may_be_absent() {
    let rti = start("a -> b -> d -> a; a -> c -> d", Some(20));
    let [a, b, c, d] = ["a", "b", "c", "d"].map(|name| options(rti.address(), name));
    let [mut a, b, c, d] = join_with([a.output_depends_on("b", &[]).output_depends_on("c", &[]), b, c, d]);
    a.every(TICK, "tick").unwrap();
    let a = play(a, |a, event| match (event, a.time().as_millis()) {
        (Event::Timer(_), 0) => a.send("b", &10).and_then(|()| a.send("c", &20)),
        (Event::Timer(_), 10) => a.send("b", &30),
        (Event::Input(_), 10) => {
            assert_fails(a.send("c", &0), "\"c\" has been declared absent at (10ms, 0)");
            Ok(())
        }
        _ => Ok(()),
    });
    let mut sum = 0;
    let d = play(d, move |d, event| match event {
        Event::Input(message) => {
            sum += message.value::<u64>()?;
            d.defer("a")
        }
        Event::Deferred(port) => d.send(port, &std::mem::take(&mut sum)),
        _ => Ok(()),
    });
    let others = [play(b, add_one_for("d")), play(c, add_one_for("d")), d];
    let expected = ["0.0 start", "0.0 tick", "0.0 d=32", "10.0 tick", "10.0 d=31", "20.0 tick", "20.0 shutdown"];
    assert_eq!(a.join().unwrap(), expected);
    assert!(others.into_iter().all(|other| other.join().is_ok()));
}

#[test]
fn a_cycle_that_is_open_to_external_events_meets_once_a_millisecond_at_most() {
    let (began, rti) = (Instant::now(), start("a -> b -> a", None));
    let [mut a, b] = join_with([options(rti.address(), "a").output_depends_on("b", &[]), options(rti.address(), "b")]);
    a.external().unwrap().send("key", &1).unwrap();
    let b = play(b, add_one_for("a"));
    let a = play(a, |a, event| match event {
        Event::External(key) => a.send_bytes("b", &key.bytes),
        // The cycle idles meanwhile.
        Event::Input(_) => a.schedule(4 * TICK, "enough", &0),
        Event::Scheduled(_) => a.request_stop(),
        _ => Ok(()),
    });
    let (lines, _) = (a.join().unwrap(), b.join().unwrap());
    let events = Vec::from_iter(lines.iter().map(|line| line.split_once(' ').unwrap().1));
    assert_eq!(events, ["start", "key=1", "b=2", "enough=0", "shutdown"]);
    // Beside those on the millisecond, each of the four tags above may be a meeting.
    assert!(u128::from(rti.wait().signals[Signal::Ptag]) <= 2 * (began.elapsed().as_millis() + 5));
}

#[test]
fn a_transient_that_would_close_a_cycle_through_a_native_federate_is_turned_away() {
    let rti = Rti::start(Settings { transients: 1, ..settings("a -> b? -> a", None) }).unwrap();
    let [a] = join(&rti, ["a"]);
    let neighbours = Layout::parse("a -> b? -> a").neighbours.remove(1);
    let mut b = harness::Federate::connect(rti.address(), FederateId(1), neighbours, true);
    b.introduce();
    b.propose();
    b.expect_rejection(Rejection::UNEXPECTED_MESSAGE);
    a.resign().unwrap();
    assert_eq!(rti.wait().verdict, Verdict::Completed);
}

#[test]
fn the_rest_of_a_cycle_goes_on_when_a_member_is_lost_before_its_first_tag() {
    let rti = start("a -> b -> a; b -> c -> b", Some(10));
    let [a, b, c] = ["a", "b", "c"].map(|name| options(rti.address(), name));
    let [a, mut b, c] = join_with([a, b.output_depends_on("a", &[]).output_depends_on("c", &[]), c]);
    drop(a);
    b.every(TICK, "tick").unwrap();
    let c = play(c, add_one_for("b"));
    let b = play(b, |b, event| if let Event::Timer(_) = event { b.send("c", &1) } else { Ok(()) });
    assert_eq!(b.join().unwrap(), ["0.0 start", "0.0 tick", "0.0 c=2", "10.0 tick", "10.0 c=2", "10.0 shutdown"]);
    c.join().unwrap();
    assert_eq!(rti.wait().verdict, Verdict::Failed);
}
