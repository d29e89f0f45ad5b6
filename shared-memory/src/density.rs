//! Tells dense traffic, through which polling pays, from the bursts of a federation that keeps to real time.

use std::time::{Duration, Instant};

/// Traffic is dense while it is never silent for longer than this. So this is also how long to poll for more.
pub const LONGEST_GAP: Duration = Duration::from_micros(300);
/// A longer silence cancels this many times as much dense time. Bursts then never add up, and a flat-out run that is
/// preempted goes on polling.
const SILENCE_WEIGHT: u32 = 2;
/// Polling needs this much dense time, and no more than the second amount is remembered.
const LEAST_DENSE_TIME: Duration = Duration::from_millis(2);
const MOST_DENSE_TIME: Duration = Duration::from_millis(12);

/// How closely some traffic has lately come.
#[derive(Clone, Copy)]
pub struct Density {
    dense_time: Duration,
    last: Instant,
}

impl Density {
    /// With no traffic since `start`.
    pub fn new(start: Instant) -> Self {
        Self { dense_time: Duration::ZERO, last: start }
    }

    /// When there was last any.
    pub fn last(&self) -> Instant {
        self.last
    }

    /// Counts some at `now`, and says whether more is likely to follow within [`LONGEST_GAP`].
    #[inline]
    pub fn note(&mut self, now: Instant) -> bool {
        let silence = now - self.last;
        self.last = now;
        self.dense_time = if silence > LONGEST_GAP {
            self.dense_time.saturating_sub(SILENCE_WEIGHT * silence)
        } else {
            (self.dense_time + silence).min(MOST_DENSE_TIME)
        };
        self.dense_time > LEAST_DENSE_TIME
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Whether traffic is dense after these silences, in microseconds.
    fn ends_dense(silences: impl IntoIterator<Item = u64>) -> bool {
        let mut density = Density::new(Instant::now());
        let mut is_dense = false;
        for silence in silences {
            is_dense = density.note(density.last() + Duration::from_micros(silence));
        }
        is_dense
    }

    #[test]
    fn a_flat_out_run_stays_dense_through_a_short_stall_and_a_real_time_one_is_never_dense() {
        let flat_out = || std::iter::repeat_n(10, 100_000);
        assert!(ends_dense(flat_out().chain([3_000])));
        assert!(!ends_dense(flat_out().chain([6_000, 10])));
        assert!(!ends_dense([500, 100, 100, 100, 100, 100].repeat(1000)));
    }
}
