//! The recording: a stream of MessagePack values. Every later release must read what this one writes.
//!
//! docs/observing.md gives the layout. A change to it, or a new [`Kind`](crate::Kind) after a release, needs a new [`VERSION`].

mod encoder;
mod reader;
mod repeats;
#[cfg(test)]
mod tests;

pub use encoder::Encoder;
pub use reader::{ReadError, Reader};

use crate::TimeUnit;

/// Version 1 has no repeats, no names of ports and no end of the run, and is otherwise the same.
pub const VERSION: u32 = 2;
const MAGIC: &[u8] = b"\xb1tagline recording";
/// Longer names are cut, so that no header needs much memory.
const LONGEST_NAME: usize = 255;
/// The explanation of a run's end is cut to this many sentences, of this many bytes.
const MOST_SENTENCES: usize = 20;
const LONGEST_SENTENCE: usize = 1500;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Header {
    pub federates: u16,
    /// In the order of the ids. May be shorter than `federates`, and is empty where no name is known.
    pub names: Vec<String>,
    pub origin_ns: i64,
    pub unit: TimeUnit,
}

impl Header {
    /// What the times of tags are stored relative to.
    pub fn tag_origin(&self) -> i64 {
        if self.unit.is_hla() { 0 } else { self.origin_ns }
    }
}
