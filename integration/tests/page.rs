//! The live page in headless Chromium, which must be on PATH: `cargo test --test black_box -- --ignored page::`.

use std::net::SocketAddr;
use std::process::Command;

use tagline_protocol::Tag;

use crate::harness::{Federate, ID, Rti, ms};

/// The document once its scripts have run. Chromium can reach no other host meanwhile.
fn open(status: SocketAddr) -> String {
    let profile = tempfile::tempdir().unwrap();
    let mut chromium = Command::new("chromium");
    chromium.args(["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"]);
    chromium.args(["--disable-background-networking", "--disable-component-update", "--enable-logging=stderr"]);
    chromium.args(["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--window-size=1280,800"]);
    chromium.args(rustix::process::geteuid().is_root().then_some("--no-sandbox"));
    chromium.arg(format!("--user-data-dir={}", profile.path().display()));
    chromium.args(["--virtual-time-budget=900", "--dump-dom", &format!("http://{status}/")]);
    let output = chromium.output().expect("chromium is on PATH");
    let (page, log) = (String::from_utf8(output.stdout).unwrap(), String::from_utf8_lossy(&output.stderr));
    assert!(output.status.success() && !log.contains(":CONSOLE") && !page.contains(ID), "{log}");
    page
}

#[track_caller]
fn assert_shows(page: &str, parts: &[&str]) {
    for part in parts {
        assert!(page.contains(part), "no {part:?} in:\n{page}");
    }
}

#[test]
#[ignore = "needs Chromium"]
fn the_page_shows_a_stall_and_names_stay_text() {
    let flags = "-d --set stall_warning=50ms --set names=<img/src=x>,planner,motor";
    let (mut rti, status, [mut sensor, mut planner, mut motor]) = Rti::observed("a -> b after 2ms; b -> c -> b", flags);
    sensor.idle_until(ms(5));
    [&mut planner, &mut motor].into_iter().for_each(Federate::enter_first_tag);
    planner.net(ms(20));
    motor.net(Tag::FOREVER);
    rti.await_log("is slow or silent");

    let page = open(status.0);
    assert!(!page.contains("<img"));
    assert_shows(
        &page,
        &[
            "<title>Tagline: stalled</title>",
            "Federate 0 (&lt;img/src=x&gt;) is slow or silent",
            r#"<td>&lt;img/src=x&gt;</td><td><span class="pill stalled">slow or silent</span></td><td>5 ms</td>"#,
            "<td>&lt;img/src=x&gt;, to reach 20 ms</td>",
            r#"data-drawn="3""#,
        ],
    );
}

#[test]
#[ignore = "needs Chromium"]
fn the_page_draws_ten_thousand_federates_and_lists_a_hundred() {
    let mut rti = Rti::awaiting("a", "-n 10000 --status 0");
    let page = open(rti.status().0);
    assert_shows(&page, &[r#"data-drawn="10000""#, "100 of 10,000", "The run has not started."]);
    assert_eq!(page.matches("<tr").count(), 101);
}
