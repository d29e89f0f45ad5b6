//! What the page says when a run ends, or its RTI goes silent.

use std::fs::File;
use std::io::Write;
use std::os::unix::process::CommandExt;

use rustix::fs::{Mode, OFlags};
use rustix::process::{Signal, ioctl_tiocsctty, setsid};
use rustix::pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt};

use super::browser::Browser;
use super::{cell, first_rows, stalled_rover};
use crate::harness::{CONTROL, Launched, Rti, ms, tagline};

#[test]
#[ignore = "needs Chromium"]
fn a_killed_controller_is_named_with_the_reason_though_the_rti_has_exited() {
    let mut browser = Browser::start();
    let mut run = Launched::start(CONTROL, "--set stop_after=10min");
    browser.open(run.status.0);
    run.signal_federate("controller", Signal::KILL);
    assert_eq!(run.exit().status, 1);

    browser.await_text("#verdict", "The run failed at logical time ");
    assert!(browser.text("#reasons").starts_with("Federate 1 (controller) was lost: its "));
    assert_eq!((first_rows(&mut browser, 2), browser.text(&cell(1, "State"))), (vec![1, 0], "lost".into()));
    assert!(browser.text("#figures").contains("Lost\n1 of 2"));
    browser.photograph("failed");
}

#[test]
#[ignore = "needs Chromium"]
fn a_completed_an_interrupted_and_a_killed_run_each_say_so() {
    let mut browser = Browser::start();
    let (mut rti, status, [mut a, mut b]) = Rti::observed("a -> b", "-d");
    a.idle_until(ms(7));
    b.idle_until(ms(7));
    browser.open(status.0);
    a.resign();
    b.await_tag(ms(7));
    rti.finish([b]);
    browser.await_text("#verdict", "The run completed at logical time 7ms.");
    assert!(browser.text("#figures").starts_with("Final time\n7 ms"));
    browser.photograph("completed");

    let (rti, status, federates) = stalled_rover();
    browser.open(status.0);
    browser.await_text("#stage", "stalled");
    rti.signal(Signal::INT);
    for mut federate in federates {
        federate.await_close();
    }
    browser.await_text("#verdict", "The run was interrupted at logical time ");
    assert_eq!(browser.text(&cell(3, "State")), "was waited for");
    browser.photograph("interrupted");

    let (rti, status, _federates) = stalled_rover();
    browser.open(status.0);
    browser.await_text("#stage", "stalled");
    rti.signal(Signal::KILL);
    browser.expects_silence = true;
    browser.await_text("#verdict", "No answer");
    assert!(browser.text("#reasons").contains("how it ended, is not known"));
}

#[test]
#[ignore = "needs Chromium"]
fn a_hidden_page_takes_an_older_run_on_the_same_port_for_another_one() {
    let mut browser = Browser::start();
    let (first, status, _federates) = Rti::observed::<2>("a -> b", "");
    browser.open(status.0);
    browser.expects_silence = true;
    browser.evaluate("Object.defineProperty(document, 'hidden', { value: true, configurable: true })");
    let last_seen = status.json("/status.json");
    drop(first);

    let (_second, _federates) = Rti::started::<3>("x -> y; y -> z", &format!("--status {}", status.0));
    let second = status.await_status(|second| second["uptime_ms"].as_u64() > last_seen["uptime_ms"].as_u64());
    assert_ne!(second["run_id"], last_seen["run_id"]);
    browser.evaluate(
        "const forward = fetch;
        window.asked = [];
        window.fetch = (path, options) => (asked.push(path), forward(path, options));
        delete document.hidden",
    );
    browser.await_text("#figures", "Running\n3 of 3");
    browser.await_true("asked.includes('graph.json')");
}

#[test]
#[ignore = "needs Chromium"]
fn a_stopped_rti_shows_as_no_answer_with_the_age_of_the_data() {
    let mut browser = Browser::start();
    let run = Launched::start(CONTROL, "--set stop_after=10min");
    browser.open(run.status.0);
    browser.await_text("#stage", "running");
    browser.expects_silence = true;
    // This counts fifths of a second since the last answer, and misses them when a loaded browser does.
    browser.evaluate(
        "window.ticks = 0;
        setInterval(() => stage.textContent !== 'no answer' && ticks++, 200);
        new MutationObserver(() => stage.textContent !== 'no answer' && (ticks = 0))
            .observe(figures, { subtree: true, childList: true })",
    );
    run.signal(Signal::STOP);
    browser.await_true("/Age of data\\n([4-9]|\\d\\d) s/.test(figures.innerText)");
    assert!(browser.evaluate("ticks").as_u64().unwrap() <= 15);
    assert_eq!(browser.text("#stage, #rows .pill"), "no answer\nnot known\nnot known");
    assert!(!browser.text("td[data-title='Last sent']").contains("ms ago"));
    browser.photograph("no-answer");
    run.signal(Signal::CONT);
    browser.await_text("#figures", "Running\n2 of 2");
}

#[test]
#[ignore = "needs Chromium"]
fn the_address_that_a_short_run_prints_at_a_prompt_answers_after_the_run() {
    let mut browser = Browser::start();
    let master = openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC).unwrap();
    grantpt(&master).and_then(|()| unlockpt(&master)).unwrap();
    let name = ptsname(&master, Vec::new()).unwrap();
    let terminal =
        File::from(rustix::fs::open(name, OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC, Mode::empty()).unwrap());
    let mut command = tagline("run config/examples/control.toml --set stop_after=20ms");
    let end = || terminal.try_clone().unwrap();
    command.stdin(end()).stdout(end()).stderr(end());
    // SAFETY: both are plain system calls.
    unsafe { command.pre_exec(move || Ok(setsid().and_then(|_| ioctl_tiocsctty(&terminal))?)) };
    let mut run = command.spawn().unwrap();
    drop(command);

    let mut master = File::from(master);
    let mut lines = std::io::BufRead::lines(std::io::BufReader::new(&master)).map(Result::unwrap);
    let notice = lines.find(|line| line.contains("stays up for")).unwrap();
    browser.open(notice.split("http://").nth(1).unwrap().split(' ').next().unwrap());
    assert_eq!(browser.text("#verdict"), "The run completed at logical time 20ms.");
    master.write_all(b"\n").unwrap();
    assert!(run.wait().unwrap().success());
}
