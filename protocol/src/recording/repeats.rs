//! A busy run is mostly periodic, so a record that goes on as the last two of its kind did is stored as one byte.

use crate::{Kind, Record, Tag};

/// What a repeat of each kind stands for. The encoder and the reader keep this alike.
pub struct Repeats(Box<[Option<Series>; 128]>);

#[derive(Clone, Copy)]
struct Series {
    last: Record,
    /// From the time of the tag before the last to that of the last, or 0 unless both are finite.
    stride_ns: i64,
}

impl Series {
    #[inline(always)]
    fn next_tag(&self) -> Tag {
        Tag::new(self.last.tag.time_ns().wrapping_add(self.stride_ns), self.last.tag.microstep())
    }
}

impl Repeats {
    pub fn new() -> Self {
        Self(Box::new([None; _]))
    }

    /// The number that stands for a repeat. It is never 0, which is what a crash can fill a file's end with.
    pub fn code(kind: Kind) -> u8 {
        kind as u8 + 1
    }

    /// Counts `record` as a repeat if it is one, whatever its time on the clock.
    #[inline(always)]
    pub fn try_repeat(&mut self, record: &Record) -> bool {
        let Some(series) = &mut self.0[record.kind as usize] else { return false };
        let is_repeat = *record == Record { tag: series.next_tag(), wall_ns: record.wall_ns, ..series.last };
        if is_repeat {
            series.last.tag = record.tag;
        }
        is_repeat
    }

    /// Counts the repeat with this `code`, and returns its record. `None` if no record of that kind came before.
    #[inline]
    pub fn repeat(&mut self, code: u8, wall_ns: i64) -> Option<Record> {
        let series = self.0.get_mut(usize::from(code.checked_sub(1)?))?.as_mut()?;
        series.last.tag = series.next_tag();
        Some(Record { wall_ns, ..series.last })
    }

    /// Counts a record that is stored in full.
    #[inline(always)]
    pub fn note(&mut self, record: &Record) {
        let series = &mut self.0[record.kind as usize];
        let last = series.map(|series| series.last.tag).filter(|last| last.is_finite() && record.tag.is_finite());
        let stride_ns = last.map_or(0, |last| record.tag.time_ns().wrapping_sub(last.time_ns()));
        *series = Some(Series { last: *record, stride_ns });
    }
}
