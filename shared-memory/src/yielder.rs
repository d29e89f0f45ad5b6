//! Yields the core between two polls, for as long as that is cheaper than sleeping.
//!
//! A thread that yields to one that computes waits out that one's time slice, whereas a sleeper is run when it is woken.

use std::thread;
use std::time::{Duration, Instant};

/// A yield that takes this long has met a thread that computes.
const SLOW_YIELD: Duration = Duration::from_micros(800);
/// A pause lasts at most this many times as long as the yield before it, and at most `LONGEST_PAUSE`.
const MAX_FACTOR: u32 = 256;
const LONGEST_PAUSE: Duration = Duration::from_secs(1);
/// The next pause is longer if its yield comes within this many of its own lengths.
const SOON: u32 = 4;

/// Tells a thread when to poll, from how its yields have gone.
#[derive(Clone, Copy, Default)]
pub struct Yielder {
    paused_until: Option<Instant>,
    factor: u32,
}

impl Yielder {
    /// Whether polling is worth trying at `now`.
    #[inline]
    pub fn may_poll(&self, now: Instant) -> bool {
        self.paused_until.is_none_or(|until| now >= until)
    }

    /// Yields, and returns the time afterwards. `before` is a recent reading of the clock.
    #[inline]
    pub fn yield_core(&mut self, before: Instant) -> Instant {
        thread::yield_now();
        let after = Instant::now();
        self.note_yield(before, after);
        after
    }

    #[inline]
    fn note_yield(&mut self, before: Instant, after: Instant) {
        let took = after - before;
        if took > SLOW_YIELD {
            let is_repeat = self.paused_until.is_some_and(|until| before < until + SOON * took);
            self.factor = if is_repeat { (4 * self.factor).min(MAX_FACTOR) } else { 1 };
            self.paused_until = Some(after + (self.factor * took).min(LONGEST_PAUSE));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MS: Duration = Duration::from_millis(1);

    #[test]
    fn slow_yields_in_a_row_lengthen_the_pause_and_a_lone_one_does_not() {
        let (mut yielder, mut now) = (Yielder::default(), Instant::now());
        yielder.note_yield(now, now + MS / 10);
        assert!(yielder.may_poll(now));
        for (quiet_ms, pause_ms) in [(0, 3), (0, 12), (0, 48), (0, 192), (0, 768), (0, 768), (100, 3)] {
            now += quiet_ms * MS;
            yielder.note_yield(now, now + 3 * MS);
            now += (3 + pause_ms) * MS;
            assert!(yielder.may_poll(now) && !yielder.may_poll(now - MS), "{pause_ms}");
        }
    }
}
