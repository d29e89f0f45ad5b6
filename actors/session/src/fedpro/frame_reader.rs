//! Cuts a connection's bytes into frames.

use std::borrow::Cow;

use tagline_protocol::fedpro::{Frame, FrameError, HEADER_LEN};

use crate::codec::partial_bytes::PartialBytes;

/// Holds the start of a frame whose rest has yet to come.
#[derive(Debug, Default)]
pub struct FrameReader {
    /// Until the frame's size is known, this gathers only the header.
    partial: Option<PartialBytes>,
}

impl FrameReader {
    /// Takes the next whole frame off `input`. `None` once all of `input` is used.
    pub fn next<'a>(&mut self, input: &mut &'a [u8], limit: usize) -> Result<Option<Cow<'a, [u8]>>, FrameError> {
        if input.is_empty() {
            return Ok(None);
        }
        if self.partial.is_none()
            && let Some(size) = Frame::size(input, limit)?
            && let Some(whole) = input.split_off(..size)
        {
            return Ok(Some(Cow::Borrowed(whole)));
        }
        let partial = self.partial.get_or_insert_with(|| PartialBytes::new(HEADER_LEN));
        partial.fill(input);
        if let Some(size) = Frame::size(partial.arrived(), limit)?
            && size > partial.length()
        {
            let mut whole = PartialBytes::new(size);
            whole.fill(&mut partial.arrived());
            whole.fill(input);
            *partial = whole;
        }
        Ok(self.partial.take_if(|partial| partial.missing() == 0).map(|whole| Cow::Owned(whole.into_vec())))
    }

    /// How many bytes the unfinished frame still lacks, as far as that is known.
    pub fn missing(&self) -> usize {
        self.partial.as_ref().map_or(0, PartialBytes::missing)
    }
}
