use crate::Tag;
use crate::hla;

/// What the times of a run's tags count, where the run is shown to people.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TimeUnit {
    Nanoseconds,
    /// HLA's, from 0. They have no microsteps, and nothing to do with the clock.
    Ticks,
}

impl TimeUnit {
    /// The upper half of HLA's range shows as FOREVER.
    pub fn tag_of_ticks(time: hla::Time) -> Tag {
        i64::try_from(time).ok().filter(|&time| time < i64::MAX).map_or(Tag::FOREVER, Tag::at)
    }

    pub const fn name(self) -> &'static str {
        match self {
            Self::Nanoseconds => "ns",
            Self::Ticks => "ticks",
        }
    }

    /// The tag must count from the start.
    pub fn show(self, tag: Tag) -> String {
        if self == Self::Ticks && tag.is_finite() { format!("time {}", tag.time_ns()) } else { tag.to_string() }
    }
}
