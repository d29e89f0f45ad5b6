//! Keeps whoever can open connections from deciding how long the log gets.

use std::fmt;
use std::time::Duration;

use tracing::warn;

use crate::names;

const PERIOD: Duration = Duration::from_secs(10);
const LINES_PER_PERIOD: u32 = 32;

/// Logs a few warnings of one kind in each period, and sums up the rest in one line.
#[derive(Clone, Debug, Default)]
pub struct LogLimiter {
    period_end: Duration,
    logged: u32,
    left_out: usize,
    last_left_out: String,
}

impl Drop for LogLimiter {
    fn drop(&mut self) {
        self.flush();
    }
}

impl LogLimiter {
    /// Logs a warning, or counts it if this period has had its share.
    pub fn warn(&mut self, uptime: Duration, line: fmt::Arguments<'_>) {
        if uptime >= self.period_end {
            self.flush();
            self.period_end = uptime + PERIOD;
            self.logged = 0;
        }
        if self.logged < LINES_PER_PERIOD {
            self.logged += 1;
            warn!("{line}");
        } else {
            self.left_out += 1;
            self.last_left_out = line.to_string();
        }
    }

    /// The uptime at which [`Self::settle`] has a summary to log.
    pub fn deadline(&self) -> Option<Duration> {
        (self.left_out > 0).then_some(self.period_end)
    }

    /// Logs the summary of a period that has ended.
    pub fn settle(&mut self, uptime: Duration) {
        if uptime >= self.period_end {
            self.flush();
        }
    }

    /// Logs the summary now, if any warning was left out.
    pub fn flush(&mut self) {
        if self.left_out > 0 {
            warn!("left out {} like this one: {}", names::count(self.left_out, "warning"), self.last_left_out);
            self.left_out = 0;
        }
    }
}
