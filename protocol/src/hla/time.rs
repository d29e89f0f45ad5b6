//! Logical time, and the ways to ask for it.

use serde::{Deserialize, Serialize};

/// Logical time, or a span of it, in whole ticks. In an execution with float time it is a key: see [`TimeType`].
pub type Time = u64;

/// Later than every timestamp. Sums saturate here.
pub const FOREVER: Time = Time::MAX;

/// The order in which a message travels.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Order {
    /// Sorted by timestamp, and never in the receiver's past.
    Timestamp,
    /// As it reached the RTI.
    Receive,
}

impl Order {
    /// The standard's name for it.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Timestamp => "TimeStamp",
            Self::Receive => "Receive",
        }
    }

    /// The order of that name, in any letter case.
    pub fn from_name(name: &str) -> Option<Self> {
        [Self::Timestamp, Self::Receive].into_iter().find(|order| order.name().eq_ignore_ascii_case(name))
    }
}

/// The five ways to ask for a time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Advance {
    /// TAR: that time, with every message through it.
    Time,
    /// TARA: that time, at which more messages may follow.
    TimeAvailable,
    /// NER: that time or the next message's, with every message at it.
    NextMessage,
    /// NERA: that time or the next message's, at which more messages may follow.
    NextMessageAvailable,
    /// Every queued message at once, and as much of that time as is safe.
    Flush,
}

impl Advance {
    /// Whether the granted time is over, for sending and for receiving.
    pub const fn closes(self) -> bool {
        matches!(self, Self::Time | Self::NextMessage)
    }

    /// Whether a message brings the grant forward to its own time.
    pub const fn stops_at_messages(self) -> bool {
        matches!(self, Self::NextMessage | Self::NextMessageAvailable)
    }
}

/// How early a message can still come.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Bounds {
    /// The least timestamp that the others can still send, unless none of them regulates.
    pub galt: Option<Time>,
    /// The least timestamp that can still be received: GALT, or that of a message queued below it.
    pub lits: Option<Time>,
}

/// How an execution's [`Time`] values are read.
///
/// An integer time is its own key. A float time's key is its bits, which for numbers that are not negative sort as
/// the numbers do. In both, the key plus one is the next time that exists.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum TimeType {
    /// `HLAinteger64Time`, and the ticks of native federates.
    #[default]
    Integer,
    /// `HLAfloat64Time`.
    Float,
}

impl TimeType {
    /// The standard's name for it.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Integer => "HLAinteger64Time",
            Self::Float => "HLAfloat64Time",
        }
    }

    /// The type of that name. The standard reads an empty name as float time.
    pub fn from_name(name: &str) -> Option<Self> {
        match name {
            "HLAinteger64Time" => Some(Self::Integer),
            "HLAfloat64Time" | "" => Some(Self::Float),
            _ => None,
        }
    }

    /// The latest time that an IEEE 1516 federate can express.
    pub const fn last(self) -> Time {
        match self {
            Self::Integer => i64::MAX as Time,
            Self::Float => f64::MAX.to_bits(),
        }
    }

    /// Reads a time or an interval in the standard's encoding. `None` if it is negative, not finite or not 8 bytes.
    pub fn decode(self, bytes: &[u8]) -> Option<Time> {
        let key = Time::from_be_bytes(bytes.try_into().ok()?);
        if self == Self::Float && key == (-0.0_f64).to_bits() {
            return Some(0);
        }
        (key <= self.last()).then_some(key)
    }

    /// Writes a time or an interval in the standard's encoding. Anything later than [`Self::last`] becomes that.
    pub fn encode(self, time: Time) -> [u8; 8] {
        time.min(self.last()).to_be_bytes()
    }

    /// `time` plus `interval`, as a federate would compute it. A sum that overflows lies beyond [`last`](Self::last).
    #[inline]
    pub fn add(self, time: Time, interval: Time) -> Time {
        match self {
            Self::Integer => time.saturating_add(interval),
            Self::Float if time.max(interval) > self.last() => FOREVER,
            Self::Float => (f64::from_bits(time) + f64::from_bits(interval)).to_bits(),
        }
    }

    /// `sum` less `part`, or 0. It is rounded so that adding `part` again reaches `sum`.
    pub fn difference(self, sum: Time, part: Time) -> Time {
        if sum <= part {
            return 0;
        }
        match self {
            Self::Integer => sum - part,
            Self::Float if sum > self.last() => sum,
            Self::Float => {
                let rounded = (f64::from_bits(sum) - f64::from_bits(part)).to_bits();
                if self.add(rounded, part) < sum { rounded + 1 } else { rounded }
            }
        }
    }

    /// A time as a message to users shows it.
    pub fn show(self, time: Time) -> String {
        match self {
            Self::Integer => time.to_string(),
            Self::Float => format!("{:?}", f64::from_bits(time.min(f64::INFINITY.to_bits()))),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn negative_and_malformed_times_are_refused() {
        for bad in [-1.0, f64::NAN, f64::INFINITY] {
            assert_eq!(TimeType::Float.decode(&bad.to_be_bytes()), None);
        }
        assert_eq!(TimeType::Float.decode(&(-0.0_f64).to_be_bytes()), Some(0));
        assert_eq!(TimeType::Integer.decode(&(-1_i64).to_be_bytes()), None);
        assert_eq!(TimeType::Integer.decode(&[0; 12]), None);
        assert_eq!(TimeType::Float.encode(FOREVER), f64::MAX.to_be_bytes());
    }

    proptest! {
        #[test]
        fn float_keys_sort_and_add_as_the_numbers_do(a in 0.0..1e18_f64, b in 0.0..1e3_f64) {
            let (key_a, key_b) = (a.to_bits(), b.to_bits());
            prop_assert_eq!(key_a < key_b, a < b);
            prop_assert_eq!(TimeType::Float.add(key_a, key_b), (a + b).to_bits());
            prop_assert!(TimeType::Float.add(TimeType::Float.difference(key_a, key_b), key_b) >= key_a);
        }
    }
}
