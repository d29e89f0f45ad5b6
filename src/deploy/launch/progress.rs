//! A line at the foot of the terminal that says how far the run has come.

use std::time::{Duration, Instant};

use tagline_core::status::{FederateState, Stage};
use tagline_protocol::TimeUnit;

use crate::console::{Stream, show_progress};
use crate::{Handle, Snapshot};

const PERIOD: Duration = Duration::from_millis(200);

pub struct Progress {
    /// `None` if there is no terminal to draw on.
    rti: Option<Handle>,
    drawn: Instant,
}

impl Progress {
    pub fn new(rti: Handle) -> Self {
        let rti = if Stream::Errors.is_terminal() { Some(rti) } else { None };
        Self { rti, drawn: Instant::now() }
    }

    pub fn show(&mut self) {
        if let Some(rti) = self.rti.as_ref().filter(|_| self.drawn.elapsed() >= PERIOD) {
            show_progress(
                &rti.status().map_or("waiting for the federates to exit".into(), |snapshot| describe(&snapshot)),
            );
            self.drawn = Instant::now();
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if self.rti.is_some() {
            show_progress("");
        }
    }
}

fn describe(snapshot: &Snapshot) -> String {
    let is_present = |state| matches!(state, FederateState::Ready | FederateState::Running);
    let present = snapshot.federates.iter().filter(|status| is_present(status.state)).count();
    let all = snapshot.federates.len();
    if snapshot.stage == Stage::Gathering {
        return format!("{present} of {all} federates have joined");
    }
    let time = match snapshot.unit() {
        TimeUnit::Ticks | TimeUnit::Float => snapshot.logical_time_text(),
        TimeUnit::Nanoseconds => snapshot.logical_time().map(|time| match snapshot.settings.stop_after {
            Some(stop) => format!("{:.3} s of {} s", time.min(stop).as_secs_f64(), stop.as_secs_f64()),
            None => format!("{:.3} s", time.as_secs_f64()),
        }),
    };
    let time = time.map(|time| format!("logical time {time}, "));
    format!("{}{present} of {all} federates running", time.unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use tagline_config::{SchedulerKind, Settings};
    use tagline_core::Now;

    use super::*;

    #[test]
    fn an_hla_federations_time_is_in_ticks() {
        let settings = Settings { federates: 1, scheduler: SchedulerKind::Lbts, ..Settings::default() };
        let mut snapshot = Snapshot::new(settings.into(), Now { wall_ns: 0, uptime: Duration::ZERO });
        (snapshot.stage, snapshot.start_ns) = (Stage::Running, Some(0));
        snapshot.federates[0].state = FederateState::Running;
        snapshot.federates[0].bound = TimeUnit::tag_of_ticks(40);
        assert_eq!(describe(&snapshot), "logical time 40, 1 of 1 federates running");
    }
}
