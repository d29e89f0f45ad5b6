//! How far a federate has fallen behind the clock, for the RTI's log and summary.

use tagline_protocol::native::{self, FromClient};

/// Timers are no more exact than this.
const LEAST_REPORTED_NS: i64 = 1_000_000;

/// Reports the worst lag whenever that has grown by a hundredth, which is some hundreds of times at most.
#[derive(Debug)]
pub struct LagReporter {
    next_reported_ns: i64,
}

impl LagReporter {
    pub fn new(is_wanted: bool) -> Self {
        Self { next_reported_ns: if is_wanted { LEAST_REPORTED_NS } else { i64::MAX } }
    }

    /// An event is handed out `lag_ns` after its time.
    pub fn note(&mut self, lag_ns: i64, out: &mut Vec<u8>) {
        if lag_ns > self.next_reported_ns {
            native::encode(&FromClient::Lag(lag_ns.unsigned_abs()), out);
            self.next_reported_ns = lag_ns.saturating_add(lag_ns / 100);
        }
    }
}
