//! The live page in headless Chromium, which must be on PATH: `cargo test --test black_box -- --ignored page::`.
//!
//! With `SCREENSHOTS` set to a folder, the tests save a picture of each state there.

pub mod browser;
mod endings;
mod layout;
mod states;

use browser::Browser;

use crate::harness::{Federate, Rti, Status, ms};

const CELL: &str = "battery_cell_thermal_model_of_the_rear_pack";

/// The cell of a federate's row that has this title.
pub fn cell(id: usize, title: &str) -> String {
    format!("tr[data-id='{id}'] td[data-title='{title}']")
}

/// The ids of the first rows.
pub fn first_rows(browser: &mut Browser, count: usize) -> Vec<usize> {
    browser.text("td[data-title='Id']").lines().take(count).map(|id| id.parse().unwrap()).collect()
}

/// A healthy bank of 300 with a long name, which send to the federate with id 300.
fn bank() -> (Rti, Status, Vec<Federate>) {
    let names = Vec::from_iter((0..300).map(|index| format!("{CELL}[{index}]")));
    let connections = Vec::from_iter(names.iter().map(|name| format!("{name} -> pack")));
    let plan = format!("{}; {}", names.join("; "), connections.join("; "));
    let (rti, status, mut federates) = Rti::observed::<301>(&plan, "-d --on-failure continue");
    federates.iter_mut().for_each(|federate| federate.idle_until(ms(3_600_000)));
    (rti, status, federates.into())
}

/// A stall in which `lidar` holds up the four that follow it, and `camera` and `logger` have nothing due.
fn stalled_rover() -> (Rti, Status, [Federate; 7]) {
    let plan = "camera -> logger; camera -> fusion after 5ms; lidar -> fusion; fusion -> planner after 10ms; \
                planner -> brakes; planner -> steering; steering -> planner after 20ms";
    let (mut rti, status, mut federates) = Rti::observed::<7>(plan, "-d --set stall_warning=300ms");
    federates[0].idle_until(ms(3_600_000));
    federates[3].idle_until(ms(120));
    federates[1].idle_until(ms(3_600_000));
    for id in [2, 4, 5, 6] {
        federates[id].idle_until(ms(250));
    }
    rti.await_log("Federate 3 (lidar) is slow or silent: it has not moved on from (120ms, 0)");
    (rti, status, federates)
}
