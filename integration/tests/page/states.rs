//! What the page says of a run and of each federate while the run goes on.

use rustix::process::Signal;
use tagline_protocol::Tag;
use tagline_protocol::lf::FromFederate;

use super::browser::Browser;
use super::{CELL, bank, cell, first_rows, stalled_rover};
use crate::harness::{CONTROL, Federate, Launched, Rti, SENSORS, ms};

#[test]
#[ignore = "needs Chromium"]
fn the_page_shows_a_stall_and_names_stay_text() {
    let mut browser = Browser::start();
    let flags = "-d --set stall_warning=50ms --set names=<img/src=x>,planner,motor";
    let (mut rti, status, [mut sensor, mut planner, mut motor]) = Rti::observed("a -> b after 2ms; b -> c -> b", flags);
    sensor.idle_until(ms(5));
    [&mut planner, &mut motor].into_iter().for_each(Federate::enter_first_tag);
    planner.net(ms(20));
    motor.net(Tag::FOREVER);
    rti.await_log("is slow or silent");

    browser.open(status.0);
    browser.await_text(&cell(1, "Why"), "waits on <img/src=x>, to reach 20 ms");
    browser
        .await_true("document.title === 'Tagline: stalled' && !document.images.length && graph.dataset.drawn === '3'");
    assert!(browser.text("#reasons").contains("Federate 0 (<img/src=x>) is slow or silent"));
    assert!(browser.text("tr[data-id='0']").contains("<img/src=x>\tslow or silent\t5 ms"));
}

#[test]
#[ignore = "needs Chromium"]
fn the_page_draws_ten_thousand_federates_and_lists_a_hundred() {
    let mut browser = Browser::start();
    let mut rti = Rti::awaiting("a", "-n 10000 --status 0");
    browser.open(rti.status().0);
    assert_eq!(browser.text("#verdict, #count"), "The run has not started.\n100 of 10,000");
    assert_eq!(browser.evaluate("[graph.dataset.drawn, rows.rows.length].join()"), "10000,100");
}

#[test]
#[ignore = "needs Chromium"]
fn lost_members_of_a_bank_come_first_with_their_reasons_and_whole_names() {
    let mut browser = Browser::start();
    let (_rti, status, mut federates) = bank();
    federates[217].say(FromFederate::Failed);
    status.await_json(|why| why["lost"][0]["id"] == 217);
    federates.remove(150).reset();
    federates.remove(1).resign();
    browser.open(status.0);

    browser.await_text("#stage", "running, 2 lost");
    browser.await_text(&cell(1, "State"), "finished");
    assert_eq!(first_rows(&mut browser, 3), [217, 150, 0]);
    assert_eq!(browser.text("#verdict"), format!("Federate 217 ({CELL}[217]) was lost: it reported a failure."));
    assert_eq!(browser.text(&cell(217, "Why")), "it reported a failure");
    assert_eq!(browser.text(&cell(150, "Name")), format!("{CELL}[150]"));
    browser.photograph("lost");
}

#[test]
#[ignore = "needs Chromium"]
fn a_healthy_control_loop_is_calm_and_its_stopped_motor_is_blamed_alone() {
    let mut browser = Browser::start();
    let mut run = Launched::start(CONTROL, "--set stop_after=10min --set stall_warning=2s");
    browser.open(run.status.0);
    let mut calm = 0;
    // A loaded machine can hold a federate up for a second, which the page rightly shows.
    for _ in 0..20 {
        browser.await_refresh();
        calm += usize::from(browser.text("#stage.running, #rows .pill.running") == "running\nrunning\nrunning");
        if calm == 3 {
            break;
        }
    }
    assert_eq!(calm, 3);
    browser.photograph("healthy");

    run.signal_federate("motor", Signal::STOP);
    browser.await_text("#stage", "stalled");
    assert_eq!(browser.text("tr:has(.stalled, .holding) td[data-title='Name']"), "motor");
    browser.photograph("motor-stopped");
}

#[test]
#[ignore = "needs Chromium"]
fn a_pipelines_stopped_sink_is_named_and_a_quiet_source_is_not_known() {
    let mut browser = Browser::start();
    let pipeline = SENSORS.replace("report_every = 1000", "report_every = 50");
    let mut run = Launched::start(&pipeline, "--set pacing=real-time --set stop_after=10min");
    browser.open(run.status.0);
    run.signal_federate("logger", Signal::STOP);
    browser.await_text(&cell(2, "State"), "slow or silent");
    assert_eq!(first_rows(&mut browser, 1), [2]);
    browser.photograph("sink-stopped");
    drop(run);

    // After its first reading, the sensor is told to keep quiet.
    let sparse = SENSORS.replace("report_every = 1000", "report_every = 1000000");
    let mut run = Launched::start(&sparse, "--set pacing=real-time --set stop_after=10min");
    browser.open(run.status.0);
    browser.await_text(&cell(0, "State"), "not known");
    run.signal_federate("sensor", Signal::STOP);
    browser.await_refresh();
    assert_eq!(browser.text(&cell(0, "State")), "not known");
    assert_eq!(browser.text("#stage.unknown"), "running, 1 not known");
    assert!(browser.text("#verdict").starts_with("No federate is known to be late"));
    browser.photograph("not-known");
}

#[test]
#[ignore = "needs Chromium"]
fn those_who_are_held_up_come_before_healthy_rows() {
    let mut browser = Browser::start();
    let (_rti, status, _federates) = stalled_rover();
    browser.open(status.0);
    browser.await_text("#stage", "stalled");
    assert_eq!(first_rows(&mut browser, 7), [3, 2, 4, 5, 6, 0, 1]);
    // Their grants end at the last microstep before an instant.
    assert_eq!(browser.text(&cell(1, "Granted")), "< 3600 s");
    browser.photograph("stalled");
}
