use crate::Tag;
use crate::hla;

/// What the times of a run's tags count, where the run is shown to people.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TimeUnit {
    Nanoseconds,
    /// HLA's, from 0. They have no microsteps, and nothing to do with the clock.
    Ticks,
    /// As `Ticks`, for an execution in float time. A tag holds the bits of the number.
    Float,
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
            Self::Float => "float",
        }
    }

    /// Whether it is one of HLA's, which have nothing to do with the clock.
    pub const fn is_hla(self) -> bool {
        !matches!(self, Self::Nanoseconds)
    }

    /// The time of a tag, as a bare number.
    pub fn number(self, time: i64) -> String {
        if self == Self::Float { hla::TimeType::Float.show(time.unsigned_abs()) } else { time.to_string() }
    }

    /// The tag must count from the start.
    pub fn show(self, tag: Tag) -> String {
        if self.is_hla() && tag.is_finite() { format!("time {}", self.number(tag.time_ns())) } else { tag.to_string() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_float_time_shows_as_its_number() {
        assert_eq!(TimeUnit::Float.show(TimeUnit::tag_of_ticks(2.5_f64.to_bits())), "time 2.5");
    }
}
