//! The bytes that have come from the RTI, until they are handed out as frames.

use std::mem;

use tagline_protocol::Tag;
use tagline_protocol::native::{self, FrameError, ToClient};

const FIRST_READ_SIZE: usize = 4 << 10;
const LARGEST_READ_SIZE: usize = 256 << 10;
/// A buffer that one large frame has grown beyond this is freed with that frame.
pub const KEPT_CAPACITY: usize = 4 * LARGEST_READ_SIZE;

pub struct ReadBuffer {
    bytes: Vec<u8>,
    /// How much of `bytes` has been handed out.
    consumed: usize,
    read_size: usize,
    frame_limit: usize,
}

impl ReadBuffer {
    pub fn new() -> Self {
        Self { bytes: Vec::new(), consumed: 0, read_size: FIRST_READ_SIZE, frame_limit: native::MAX_ENVELOPE }
    }

    /// Allows frames that are longer than a challenge or a refusal can be.
    pub fn set_frame_limit(&mut self, limit: usize) {
        self.frame_limit = limit;
    }

    /// What has not been handed out.
    #[inline]
    pub fn unread(&self) -> &[u8] {
        &self.bytes[self.consumed..]
    }

    /// The next frame, if all of it has come.
    pub fn next_frame(&mut self) -> Result<Option<ToClient<'_>>, FrameError> {
        self.free_excess();
        let Some((frame, size)) = native::decode(&self.bytes[self.consumed..], self.frame_limit)? else {
            return Ok(None);
        };
        self.consumed += size;
        Ok(Some(frame))
    }

    /// If the next frame is a large message: its input, its tag, and the buffer itself as its payload.
    pub fn take_large_message(&mut self) -> Option<(u16, Tag, Vec<u8>)> {
        let unread = &self.bytes[self.consumed..];
        if unread.len() <= KEPT_CAPACITY {
            return None;
        }
        let Ok(Some((ToClient::Message(input, tag, payload), size))) = native::decode(unread, self.frame_limit) else {
            return None;
        };
        if payload.len() <= KEPT_CAPACITY {
            return None;
        }
        // A message's frame ends with its payload.
        let end = self.consumed + size;
        let start = end - payload.len();
        let rest = self.bytes.split_off(end);
        let mut payload = mem::replace(&mut self.bytes, rest);
        self.consumed = 0;
        payload.drain(..start);
        payload.shrink_to_fit();
        Some((input, tag, payload))
    }

    /// What the next read appends to.
    pub fn for_read(&mut self) -> &mut Vec<u8> {
        self.bytes.drain(..self.consumed);
        self.consumed = 0;
        self.bytes.reserve(self.read_size);
        &mut self.bytes
    }

    /// Reads grow while they fill the room that they are given.
    pub fn note_read(&mut self, length: usize) {
        self.read_size = self.read_size.max(2 * length).min(LARGEST_READ_SIZE);
    }

    /// Copies no more than has been handed out, so the cost stays in proportion to the input.
    fn free_excess(&mut self) {
        if self.bytes.capacity() > KEPT_CAPACITY && self.consumed > self.bytes.len() / 2 {
            self.bytes = self.bytes[self.consumed..].to_vec();
            self.consumed = 0;
        }
    }
}
