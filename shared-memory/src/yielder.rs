//! Yields the core between two polls, for as long as that is cheaper than sleeping.
//!
//! A thread that yields to one that computes waits out that one's time slice, whereas a sleeper is run when it is woken.

use std::cell::Cell;
use std::time::{Duration, Instant};
use std::{mem, thread};

/// A yield that takes this long has met a thread that computes.
const SLOW_YIELD: Duration = Duration::from_micros(800);
/// A pause lasts between these many times as long as the yield before it, and at most `LONGEST_PAUSE`.
const MIN_FACTOR: u32 = 2;
const MAX_FACTOR: u32 = 256;
const LONGEST_PAUSE: Duration = Duration::from_secs(1);
/// Pauses grow by this factor, unless the quick yields between two slow ones have taken this many times as long.
const GROWTH: u32 = 8;

thread_local! {
    /// All streams on a thread meet the same rivals for its core.
    static YIELDER: Cell<Yielder> = Cell::default();
}

/// Whether polling is worth trying at `now`, from how this thread's yields have gone.
#[inline]
pub fn may_poll(now: Instant) -> bool {
    YIELDER.get().may_poll(now)
}

/// Yields, and returns the time afterwards. `before` is a recent reading of the clock.
#[inline]
pub fn yield_core(before: Instant) -> Instant {
    thread::yield_now();
    let (after, mut yielder) = (Instant::now(), YIELDER.get());
    yielder.note_yield(before, after);
    YIELDER.set(yielder);
    after
}

#[derive(Clone, Copy, Default)]
struct Yielder {
    paused_until: Option<Instant>,
    factor: u32,
    /// Spent in yields since the last slow one.
    quick_time: Duration,
}

impl Yielder {
    #[inline]
    fn may_poll(&self, now: Instant) -> bool {
        self.paused_until.is_none_or(|until| now >= until)
    }

    #[inline]
    fn note_yield(&mut self, before: Instant, after: Instant) {
        let took = after - before;
        if took < SLOW_YIELD {
            self.quick_time += took;
            return;
        }
        let has_paid_off = mem::take(&mut self.quick_time) > GROWTH * took;
        self.factor = if has_paid_off { MIN_FACTOR } else { (GROWTH * self.factor).clamp(MIN_FACTOR, MAX_FACTOR) };
        self.paused_until = Some(after + (self.factor * took).min(LONGEST_PAUSE));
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
        for (quick_yields, pause_ms) in [(0, 6), (10, 48), (0, 384), (0, 768), (0, 768), (300, 6)] {
            for _ in 0..quick_yields {
                yielder.note_yield(now, now + MS / 10);
            }
            yielder.note_yield(now, now + 3 * MS);
            now += (3 + pause_ms) * MS;
            assert!(yielder.may_poll(now) && !yielder.may_poll(now - MS), "{pause_ms}");
        }
    }
}
