//! Real time, counted as logical time is: in nanoseconds since the start of the run.

use std::time::{Duration, Instant};

use tagline_protocol::nanoseconds;

#[derive(Clone, Copy, Debug)]
pub struct Clock {
    reference: Instant,
    /// The reading at `reference`.
    reference_ns: i64,
}

impl Clock {
    /// A clock that reads 0 after `starts_in_ns`, which is negative if the start has passed.
    pub fn new(starts_in_ns: i64) -> Self {
        Self { reference: Instant::now(), reference_ns: starts_in_ns.saturating_neg() }
    }

    pub fn now_ns(&self) -> i64 {
        self.reference_ns.saturating_add(nanoseconds(self.reference.elapsed()))
    }

    /// The first moment at which it reads `time_ns` or more.
    pub fn instant_of(&self, time_ns: i64) -> Instant {
        self.reference + Duration::from_nanos(time_ns.saturating_sub(self.reference_ns).max(0).unsigned_abs())
    }
}
