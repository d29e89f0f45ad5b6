//! The bytes that have come from the RTI, until they are handed out as frames.

use bytes::BufMut;
use bytes::buf::Limit;
use tagline_protocol::Tag;
use tagline_protocol::native::{self, FrameError, ToClient};

const FIRST_READ_SIZE: usize = 4 << 10;
const LARGEST_READ_SIZE: usize = 64 << 10;
/// A longer message gets a buffer of its own while it arrives.
const LARGE_FRAME: usize = 32 << 10;
/// A buffer that one large frame has grown beyond this is freed with that frame.
pub const KEPT_CAPACITY: usize = 2 << 20;

pub struct ReadBuffer {
    bytes: Vec<u8>,
    /// How much of `bytes` has been handed out.
    consumed: usize,
    read_size: usize,
    frame_limit: usize,
    /// It comes before all that is in `bytes`.
    large: Option<LargeMessage>,
    /// The payload of a large message that was handed out as a frame.
    lent: Vec<u8>,
}

struct LargeMessage {
    input: u16,
    tag: Tag,
    /// As far as it has come.
    payload: Vec<u8>,
    length: usize,
}

impl LargeMessage {
    fn missing(&self) -> usize {
        self.length - self.payload.len()
    }
}

impl ReadBuffer {
    pub fn new() -> Self {
        Self {
            bytes: Vec::new(),
            consumed: 0,
            read_size: FIRST_READ_SIZE,
            large: None,
            lent: Vec::new(),
            frame_limit: native::MAX_ENVELOPE,
        }
    }

    /// Allows frames that are longer than a challenge or a refusal can be.
    pub fn set_frame_limit(&mut self, limit: usize) {
        self.frame_limit = limit;
    }

    /// What has not been handed out, from the start of the next frame. Empty while that has a buffer of its own.
    #[inline]
    pub fn unread(&self) -> &[u8] {
        if self.large.is_some() { &[] } else { &self.bytes[self.consumed..] }
    }

    /// The next frame, if all of it has come.
    pub fn next_frame(&mut self) -> Result<Option<ToClient<'_>>, FrameError> {
        if self.large.is_some() {
            let Some((input, tag, payload)) = self.take_large_message() else { return Ok(None) };
            self.lent = payload;
            return Ok(Some(ToClient::Message(input, tag, &self.lent)));
        }
        self.free_excess();
        let Some((frame, size)) = native::decode(&self.bytes[self.consumed..], self.frame_limit)? else {
            return Ok(None);
        };
        self.consumed += size;
        Ok(Some(frame))
    }

    /// If the next frame is a large message that has come whole: its input, its tag and its payload.
    ///
    /// If such a message has only begun, the rest of its payload is read straight into the buffer that is handed out.
    #[inline]
    pub fn take_large_message(&mut self) -> Option<(u16, Tag, Vec<u8>)> {
        let unread = &self.bytes[self.consumed..];
        if self.large.is_none() && native::frame_size(unread)? > unread.len().max(LARGE_FRAME) {
            let (input, tag, place) = native::peek_message(unread)?;
            let mut payload = Vec::with_capacity(place.len());
            payload.extend_from_slice(&unread[place.start..]);
            self.consumed = self.bytes.len();
            self.large = Some(LargeMessage { input, tag, payload, length: place.len() });
        }
        let large = self.large.take_if(|large| large.missing() == 0)?;
        Some((large.input, large.tag, large.payload))
    }

    /// What the next read appends to.
    pub fn for_read(&mut self) -> Limit<&mut Vec<u8>> {
        if let Some(large) = self.large.as_mut().filter(|large| large.missing() > 0) {
            let missing = large.missing();
            return (&mut large.payload).limit(missing);
        }
        self.bytes.drain(..self.consumed);
        self.consumed = 0;
        self.bytes.reserve(self.read_size);
        // The next frame may be a large message, of which little should come through here.
        let rest_of_frame = native::frame_size(&self.bytes).map_or(0, |size| size.saturating_sub(self.bytes.len()));
        (&mut self.bytes).limit(self.read_size.max(rest_of_frame))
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
