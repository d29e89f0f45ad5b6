//! A federate's clock, which need not agree with the RTI's.

use fastrand::Rng;
use tagline_model::MILLISECOND;

/// The time of a run that goes flat out, when no tag lies in the future.
pub const ENDLESS_NS: i64 = i64::MAX;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Clock {
    /// How far it is ahead of the RTI's.
    pub skew_ns: i64,
    /// Every reading is a multiple of this.
    pub resolution_ns: i64,
}

impl Clock {
    pub const EXACT: Self = Self { skew_ns: 0, resolution_ns: 1 };

    /// A reading that is a multiple of 256 ns looks like TypeScript's.
    pub fn random(rng: &mut Rng) -> Self {
        let most_skew_ns = [0, 0, 50_000, 2 * MILLISECOND, 2 * MILLISECOND, 30 * MILLISECOND][rng.usize(..6)];
        let resolution_ns = [1, 1, 1, 256, 256, 1000, MILLISECOND, 4 * MILLISECOND][rng.usize(..8)];
        Self { skew_ns: rng.i64(-most_skew_ns..=most_skew_ns), resolution_ns }
    }

    /// What it shows at a true time.
    #[inline]
    pub fn read(self, true_ns: i64) -> i64 {
        if true_ns == ENDLESS_NS || self == Self::EXACT {
            return true_ns;
        }
        let skewed_ns = true_ns + self.skew_ns;
        skewed_ns - skewed_ns.rem_euclid(self.resolution_ns)
    }

    /// The true time at which it first shows `reading_ns` or more.
    pub fn reaches(self, reading_ns: i64) -> i64 {
        reading_ns.saturating_add((-reading_ns).rem_euclid(self.resolution_ns)).saturating_sub(self.skew_ns)
    }
}
