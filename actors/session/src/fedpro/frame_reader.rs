//! Cuts a connection's bytes into frames.

use std::borrow::Cow;
use std::mem;

use tagline_protocol::fedpro::{Frame, FrameError, HEADER_LEN};

/// Up to here, a frame gets all its memory at once. Beyond, memory follows the bytes that really come.
const TRUSTED_SIZE: usize = 4 << 20;

/// Holds the start of a frame whose rest has yet to come.
#[derive(Debug, Default)]
pub struct FrameReader {
    partial: Vec<u8>,
}

impl FrameReader {
    /// Takes the next whole frame off `input`. `None` once all of `input` is used.
    pub fn next<'a>(&mut self, input: &mut &'a [u8], limit: usize) -> Result<Option<Cow<'a, [u8]>>, FrameError> {
        if self.partial.is_empty()
            && let Some(size) = Frame::size(input, limit)?
            && let Some(whole) = input.split_off(..size)
        {
            return Ok(Some(Cow::Borrowed(whole)));
        }
        self.fill(input, HEADER_LEN);
        let Some(size) = Frame::size(&self.partial, limit)? else { return Ok(None) };
        let room = size.min(TRUSTED_SIZE.max(2 * self.partial.len()));
        if self.partial.capacity() < size.min(self.partial.len() + input.len()) {
            self.partial.reserve_exact(room - self.partial.len());
        }
        self.fill(input, size);
        if self.partial.len() < size {
            return Ok(None);
        }
        Ok(Some(Cow::Owned(mem::take(&mut self.partial))))
    }

    /// How many bytes the unfinished frame still lacks, as far as that is known.
    pub fn missing(&self) -> usize {
        Frame::size(&self.partial, usize::MAX).ok().flatten().map_or(0, |size| size - self.partial.len())
    }

    fn fill(&mut self, input: &mut &[u8], up_to: usize) {
        let (taken, rest) = input.split_at(up_to.saturating_sub(self.partial.len()).min(input.len()));
        self.partial.extend_from_slice(taken);
        *input = rest;
    }
}
