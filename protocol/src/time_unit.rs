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

    /// The same for people, as in "14,000,000".
    pub fn grouped(self, time: i64) -> String {
        let mut text = self.number(time);
        if self != Self::Float && time >= 10_000 {
            for place in (1..text.len()).rev().skip(2).step_by(3) {
                text.insert(place, ',');
            }
        }
        text
    }

    /// The tag must count from the start.
    pub fn show(self, tag: Tag) -> String {
        if !tag.is_finite() {
            tag.to_string()
        } else if self.is_hla() {
            format!("time {}", self.grouped(tag.time_ns()))
        } else if tag.microstep() == u32::MAX && tag.time_ns() % 10 == 9 {
            // A grant of everything before an instant ends a nanosecond short of it.
            format!("< {}", Tag::at(tag.time_ns() + 1))
        } else {
            tag.to_string()
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn large_numbers_are_grouped_and_the_last_microstep_has_a_name() {
        let ticks = [9_999, 10_000, 999_999, 14_000_000_000].map(|time| TimeUnit::Ticks.show(Tag::at(time)));
        assert_eq!(ticks, ["time 9999", "time 10,000", "time 999,999", "time 14,000,000,000"]);
        let instant = Tag::at(5_000_000);
        let tags = [instant.predecessor(), instant.end_of_instant(), instant.end_of_instant().predecessor()];
        assert_eq!(tags.map(|tag| TimeUnit::Nanoseconds.show(tag)), ["< (5ms, 0)", "(5ms, end)", "(5ms, end - 1)"]);
    }

    #[test]
    fn a_float_time_shows_as_its_number() {
        assert_eq!(TimeUnit::Float.show(TimeUnit::tag_of_ticks(2.5_f64.to_bits())), "time 2.5");
    }
}
