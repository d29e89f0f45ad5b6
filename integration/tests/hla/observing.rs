//! Stalls and recordings of HLA federations.

use tagline_protocol::hla::Request;

use super::script::{Scripted, hla_rti};
use crate::harness::{Process, Rti, Status, tagline};
use crate::page::browser::Browser;
use crate::page::{cell, first_rows};

#[test]
fn every_regulator_that_holds_up_a_request_is_named_even_if_unexpected() {
    let mut rti = hla_rti("A; B; C", "--status 0 --set stall_warning=50ms");
    let status = rti.status();
    let mut a = Scripted::join(&rti, "A").regulating(1).constrained();
    let mut b = Scripted::join(&rti, "B").regulating(5);
    let _far_ahead = Scripted::join(&rti, "C").regulating(100);
    let _visitor = Scripted::join(&rti, "visitor").regulating(2);
    a.tar(10);
    rti.await_log("is slow or silent: it has not moved on from time 0");
    b.tar(3).expect("grant 3");
    status.await_blockers(&[(3, "silent"), (1, "silent")]);
    b.tar(20);
    status.await_blockers(&[(3, "silent")]);
    let text = status.why("");
    assert!(text.contains("federate 0 (A) waits for time 10 on federate 3 (visitor) [lookahead 2]"), "{text}");
    assert!(status.get("/metrics").contains("\ntagline_logical_time_ticks 0"));
}

#[test]
fn a_synchronisation_point_names_who_has_not_joined_and_who_has_not_reached_it() {
    let mut rti = hla_rti("A; B", "--status 0");
    let status = rti.status();
    let mut a = Scripted::join(&rti, "A");
    a.ask(Request::Achieve("ready".into()));
    status.await_blockers(&[(1, "not_joined")]);
    let _b = Scripted::join(&rti, "B");
    status.await_blockers(&[(1, "sync_point")]);
    assert!(status.why("").contains("(B) has not reached the synchronisation point \"ready\""));
}

/// Five wait at "ready", and the sixth asks for 14 s in nanosecond ticks instead. The RTI gives up on federates that
/// wait for each other, so the first of the five keeps asking things.
fn sixth_skips_the_point(look: impl FnOnce(&Status) + Send) {
    let mut rti: Rti = hla_rti("A; B; C; D; E; sixth", "--status 0 --set stall_warning=50ms");
    let status = rti.status();
    let federates = ["A", "B", "C", "D", "E", "sixth"].map(|name| Scripted::join(&rti, name).regulating(1));
    let [mut a, b, c, d, e, sixth] = federates;
    let mut others = [b, c, d, e];
    let mut sixth = sixth.constrained();
    for federate in others.iter_mut().chain([&mut a]) {
        federate.ask(Request::Achieve("ready".into()));
    }
    sixth.tar(14_000_000_000);
    std::thread::scope(|scope| {
        let looking = scope.spawn(|| look(&status));
        while !looking.is_finished() {
            a.ask(Request::QueryBounds);
            status.get("/why.json");
        }
    });
}

#[test]
fn one_that_skips_a_synchronisation_point_is_named_and_not_those_who_wait_there() {
    sixth_skips_the_point(|status| {
        status.await_blockers(&[(5, "sync_point")]);
        let text = status.why("");
        let cause =
            "Federate 5 (sixth) has not reached the synchronisation point \"ready\", and asks for time 14s instead";
        assert!(text.lines().nth(1).unwrap().starts_with(cause) && !text.contains("slow or silent"), "{text}");
    });
}

mod page {
    use super::*;

    #[test]
    #[ignore = "needs Chromium"]
    fn one_that_skips_a_synchronisation_point_comes_first_and_its_time_reads_as_a_time() {
        let mut browser = Browser::start();
        sixth_skips_the_point(|status| {
            browser.open(status.0);
            browser.await_text(&cell(5, "State"), "not at point");
            assert_eq!((first_rows(&mut browser, 1), browser.text(&cell(5, "Next tag"))), (vec![5], "14 s".into()));
            assert_eq!(browser.text("#rows .pill").matches("held up").count(), 5);
            browser.photograph("sync-point");
        });
    }
}

#[test]
fn a_recording_has_ticks_and_the_names_that_federates_brought() {
    let recording = tempfile::NamedTempFile::new().unwrap();
    let path = recording.path().display();
    let mut rti = hla_rti("A", &format!("--record {path}"));
    let mut a = Scripted::join(&rti, "A").constrained();
    let mut visitor = Scripted::join(&rti, "visitor").regulating(1);
    a.ner(10);
    visitor.send_text(Some(7), "private");
    visitor.tar(20);
    a.expect("@7private, grant 7");
    [a, visitor].into_iter().for_each(Scripted::resign);
    rti.exit().assert_calm();

    let trace = |flags: &str| Process::spawn(tagline(&format!("trace {path} {flags}"))).exit();
    assert!(trace("").log.contains("Held others up longest: visitor for"));
    let table = trace("--format csv --from 7 --to 7").log;
    for row in [",1,visitor,to_rti,MSG,7,0,,,7\n", ",0,A,from_rti,MSG,7,0,,,7\n", ",0,A,from_rti,GRANT,7,0,,,\n"] {
        assert!(table.contains(row) && !table.contains("ADVANCE"), "{table}");
    }
    trace("--from 7ms").assert_reports(255, &["--from: an HLA run counts whole ticks"]);
}
