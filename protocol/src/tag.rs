use std::cmp::Ordering;
use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};

/// A point in logical time: signed nanoseconds, and a microstep within them.
///
/// All arithmetic saturates, and [`Tag::NEVER`] and [`Tag::FOREVER`] absorb it.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(from = "(i64, u32)", into = "(i64, u32)")]
pub struct Tag {
    time_ns: i64,
    microstep: u32,
}

/// The logical delay of a connection or of a path.
///
/// Delays order as their effect does: if `a <= b` then `g.after(a) <= g.after(b)` for every tag.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Delay(Tag);

impl Tag {
    pub const NEVER: Self = Self::new(i64::MIN, 0);
    pub const FOREVER: Self = Self::new(i64::MAX, u32::MAX);

    pub const fn new(time_ns: i64, microstep: u32) -> Self {
        Self { time_ns, microstep }
    }

    pub const fn at(time_ns: i64) -> Self {
        Self::new(time_ns, 0)
    }

    pub const fn time_ns(self) -> i64 {
        self.time_ns
    }

    pub const fn microstep(self) -> u32 {
        self.microstep
    }

    /// The tag's place among all tags, so that a microstep carries into the time.
    const fn rank(self) -> i128 {
        (self.time_ns as i128) << 32 | self.microstep as i128
    }

    const fn from_rank(rank: i128) -> Self {
        Self::new((rank >> 32) as i64, rank as u32)
    }

    /// Orders as the tag does, and compares in two instructions with no branch.
    #[inline(always)]
    const fn key(self) -> i128 {
        (self.time_ns as i128) << 64 | self.microstep as i128
    }

    /// Federates spell "no more events" with more than one microstep.
    pub const fn is_forever(self) -> bool {
        self.time_ns() == i64::MAX
    }

    pub const fn is_finite(self) -> bool {
        self.time_ns() != i64::MIN && !self.is_forever()
    }

    /// The latest tag before this one.
    pub const fn predecessor(self) -> Self {
        if self.key() == Self::NEVER.key() || self.key() == Self::FOREVER.key() {
            self
        } else {
            Self::from_rank(self.rank() - 1)
        }
    }

    /// The earliest tag after this one.
    pub const fn successor(self) -> Self {
        self.after(Delay::MICROSTEP)
    }

    /// The last microstep of the same time. Once that is reached, the instant has settled.
    pub const fn end_of_instant(self) -> Self {
        if self.is_finite() { Self::new(self.time_ns(), u32::MAX) } else { self }
    }

    /// The tag at which something sent at this tag arrives (⊕).
    #[inline]
    pub const fn after(self, delay: Delay) -> Self {
        if self.time_ns() == i64::MIN {
            return Self::NEVER;
        }
        let base = if delay.0.time_ns() == 0 { self } else { Self::at(self.time_ns()) };
        let sum = base.rank() + delay.0.rank();
        if sum >= Self::at(i64::MAX).rank() { Self::FOREVER } else { Self::from_rank(sum) }
    }

    /// The latest tag `x` for which `x.after(delay) <= self` (⊖).
    pub const fn before(self, delay: Delay) -> Self {
        if !self.is_finite() {
            return self;
        }
        let mut difference = self.rank() - delay.0.rank();
        if delay.0.time_ns() > 0 {
            // A delay in time forgets the microstep, so every microstep of that instant will do.
            difference |= u32::MAX as i128;
        }
        if difference < Self::at(i64::MIN + 1).rank() { Self::NEVER } else { Self::from_rank(difference) }
    }

    /// The same microstep, `offset_ns` later.
    pub const fn shifted(self, offset_ns: i64) -> Self {
        if self.is_finite() { Self::new(self.time_ns().saturating_add(offset_ns), self.microstep()) } else { self }
    }

    /// The tag as time elapsed since `start_ns`, as federates print it.
    pub fn since(self, start_ns: i64) -> Self {
        self.shifted(start_ns.saturating_neg())
    }
}

impl Delay {
    /// A connection with no `after`.
    pub const NONE: Self = Self(Tag::new(0, 0));
    /// `after 0`.
    pub const MICROSTEP: Self = Self(Tag::new(0, 1));

    /// An `after` clause, if there is one.
    pub fn from_after(after: Option<Duration>) -> Self {
        Self::from_after_ns(after.map_or(-1, nanoseconds))
    }

    /// The inverse of [`Delay::from_after`], for the delay of a single connection.
    pub fn to_after(self) -> Option<Duration> {
        self.after_ns().try_into().ok().map(Duration::from_nanos)
    }

    /// Reads an `after` clause as LF sends it: negative for none, 0 for one microstep.
    pub const fn from_after_ns(after_ns: i64) -> Self {
        match after_ns {
            ..0 => Self::NONE,
            0 => Self::MICROSTEP,
            _ => Self(Tag::at(after_ns)),
        }
    }

    /// The inverse of [`Delay::from_after_ns`], for the delay of a single connection.
    pub const fn after_ns(self) -> i64 {
        if self.0.rank() == 0 { i64::MIN } else { self.0.time_ns() }
    }

    /// The delay that takes `from` to `to`, which must be finite and no earlier.
    pub const fn between(from: Tag, to: Tag) -> Self {
        match to.time_ns().saturating_sub(from.time_ns()) {
            0 => Self(Tag::new(0, to.microstep() - from.microstep())),
            time_ns => Self(Tag::new(time_ns, to.microstep())),
        }
    }

    /// The delay of a path that takes this delay first. The order matters.
    pub const fn then(self, next: Self) -> Self {
        Self(self.0.after(next))
    }
}

/// A duration in the unit of tags. One of over 292 years counts as for ever.
pub fn nanoseconds(duration: Duration) -> i64 {
    i64::try_from(duration.as_nanos()).unwrap_or(i64::MAX)
}

// The provided methods pass tags through memory, which stalls the processor on every comparison.
impl Ord for Tag {
    #[inline(always)]
    fn cmp(&self, other: &Self) -> Ordering {
        self.key().cmp(&other.key())
    }

    #[inline(always)]
    fn min(self, other: Self) -> Self {
        let key = self.key().min(other.key());
        Self::new((key >> 64) as i64, key as u32)
    }

    #[inline(always)]
    fn max(self, other: Self) -> Self {
        let key = self.key().max(other.key());
        Self::new((key >> 64) as i64, key as u32)
    }
}

impl PartialOrd for Tag {
    #[inline(always)]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl From<(i64, u32)> for Tag {
    fn from((time_ns, microstep): (i64, u32)) -> Self {
        Self::new(time_ns, microstep)
    }
}

impl From<Tag> for (i64, u32) {
    fn from(tag: Tag) -> Self {
        (tag.time_ns(), tag.microstep())
    }
}

impl fmt::Display for Tag {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.time_ns() {
            i64::MIN => f.write_str("NEVER"),
            i64::MAX => f.write_str("FOREVER"),
            time_ns => {
                let sign = if time_ns < 0 { "-" } else { "" };
                let time = Duration::from_nanos(time_ns.unsigned_abs());
                // An instant's last microsteps are counted from its end.
                match u32::MAX - self.microstep() {
                    0 => write!(f, "({sign}{time:?}, end)"),
                    before @ 1..1000 => write!(f, "({sign}{time:?}, end - {before})"),
                    _ => write!(f, "({sign}{time:?}, {})", self.microstep()),
                }
            }
        }
    }
}

impl fmt::Debug for Tag {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const M: u32 = u32::MAX;

    fn delay(time_ns: i64, microstep: u32) -> Delay {
        Delay(Tag::new(time_ns, microstep))
    }

    #[test]
    fn a_delay_in_time_resets_the_microstep() {
        let tag = Tag::new(100, 2);
        assert_eq!(tag.after(Delay::from_after_ns(i64::MIN)), tag);
        assert_eq!(tag.after(Delay::from_after_ns(0)), Tag::new(100, 3));
        assert_eq!(tag.after(Delay::from_after_ns(10)), Tag::new(110, 0));
        assert_eq!(Delay::MICROSTEP.then(delay(10, 0)), delay(10, 0));
        assert_eq!(delay(10, 0).then(Delay::MICROSTEP), delay(10, 1));
    }

    #[test]
    fn subtraction_gives_the_latest_tag_that_still_arrives_in_time() {
        assert_eq!(Tag::new(100, 3).before(Delay::MICROSTEP), Tag::new(100, 2));
        assert_eq!(Tag::at(100).before(Delay::MICROSTEP), Tag::new(99, M));
        assert_eq!(Tag::new(100, 2).before(delay(10, 1)), Tag::new(90, M));
        assert_eq!(Tag::at(100).before(delay(10, 1)), Tag::new(89, M));
    }

    #[test]
    fn the_ends_of_time_absorb_arithmetic() {
        for end in [Tag::NEVER, Tag::FOREVER] {
            assert_eq!([end.after(delay(5, 1)), end.before(delay(5, 1)), end.predecessor(), end.successor()], [end; 4]);
        }
        assert_eq!(Tag::at(i64::MAX - 1).after(delay(i64::MAX, 0)), Tag::FOREVER);
        assert_eq!(Tag::at(i64::MIN + 1).before(delay(i64::MAX, 0)), Tag::NEVER);
    }

    fn small_tag() -> impl Strategy<Value = Tag> {
        (-20..20i64, prop_oneof![0..4u32, Just(M)]).prop_map(|(time, step)| Tag::new(time, step))
    }

    fn small_delay() -> impl Strategy<Value = Delay> {
        (0..4i64, 0..3u32).prop_map(|(time, step)| delay(time, step))
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn subtraction_meets_its_definition(tag in small_tag(), delay in small_delay()) {
            let latest = tag.before(delay);
            prop_assert!(latest.after(delay) <= tag);
            prop_assert!(latest.successor().after(delay) > tag);
        }

        #[test]
        fn a_path_delays_as_its_edges_do(time in -20..20i64, step in 0..4u32, a in small_delay(), b in small_delay()) {
            let tag = Tag::new(time, step);
            prop_assert_eq!(tag.after(a).after(b), tag.after(a.then(b)));
            prop_assert!(tag.after(a.min(b)) <= tag.after(a.max(b)));
        }
    }
}
