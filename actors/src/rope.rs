use std::collections::VecDeque;
use std::convert::Infallible;
use std::mem;

use bytes::Bytes;
use tagline_protocol::lf::ToFederate;

/// Below this size copying bytes is cheaper than keeping them as a chunk of their own.
pub const COPY_LIMIT: usize = 16 << 10;
/// A chunk stops growing here, so that no append ever moves much.
const CHUNK_LIMIT: usize = 64 << 10;

/// A frame, or some of the payload of the message before it.
pub enum Piece<'a> {
    Frame(ToFederate),
    Payload(&'a [u8]),
    /// A part of a payload that is too large to copy.
    Shared(Bytes),
}

/// Bytes in order. Small pieces are packed together, and large ones are shared without a copy.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Rope {
    /// Few ropes have any, and there are several ropes for each federate.
    sealed: Option<Box<Sealed>>,
    tail: Vec<u8>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
struct Sealed {
    chunks: VecDeque<Bytes>,
    len: usize,
}

impl Rope {
    #[inline]
    pub fn len(&self) -> usize {
        self.sealed.as_ref().map_or(0, |sealed| sealed.len) + self.tail.len()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn chunks(&self) -> impl Iterator<Item = &[u8]> {
        let sealed = self.sealed.iter().flat_map(|sealed| &sealed.chunks);
        sealed.map(|chunk| &chunk[..]).chain([&self.tail[..]]).filter(|chunk| !chunk.is_empty())
    }

    /// All of a rope that has no more than [`COPY_LIMIT`] bytes.
    #[inline]
    pub fn tail(&self) -> &[u8] {
        &self.tail
    }

    #[inline]
    pub fn extend(&mut self, bytes: &[u8]) {
        self.tail_with_room(bytes.len()).extend_from_slice(bytes);
    }

    /// Appends a frame, with room for the `payload_len` bytes that the caller adds next.
    #[inline(always)]
    pub fn frame(&mut self, frame: &ToFederate, payload_len: usize) {
        // Covers any frame and a grant behind it, so a typical delivery allocates once.
        const FRAME_ROOM: usize = 48;
        frame.encode(self.tail_with_room(FRAME_ROOM + payload_len));
    }

    pub fn append(&mut self, other: Self) {
        if self.is_empty() {
            *self = other;
            return;
        }
        other.sealed.into_iter().flat_map(|sealed| sealed.chunks).for_each(|chunk| self.share(chunk));
        if other.tail.len() <= COPY_LIMIT {
            self.extend(&other.tail);
        } else {
            self.seal();
            self.tail = other.tail;
        }
    }

    /// Appends bytes that other ropes may hold too.
    pub fn share(&mut self, chunk: Bytes) {
        if chunk.len() <= COPY_LIMIT {
            self.extend(&chunk);
        } else {
            self.seal();
            self.push_sealed(chunk);
        }
    }

    /// Frees the whole chunks within the first `length` bytes, and says how many bytes that was.
    pub fn drop_chunks(&mut self, length: usize) -> usize {
        if length == self.len() {
            *self = Self::default();
            return length;
        }
        // A tail that is partly consumed must stop growing, or it would never be freed.
        if length > self.len() - self.tail.len() {
            self.seal();
        }
        let (Some(sealed), mut dropped) = (&mut self.sealed, 0) else { return 0 };
        while let Some(chunk) = sealed.chunks.front().filter(|chunk| dropped + chunk.len() <= length) {
            dropped += chunk.len();
            sealed.chunks.pop_front();
        }
        sealed.len -= dropped;
        dropped
    }

    /// Walks a rope that holds whole frames, each message followed by its payload.
    pub fn try_for_each_piece<E>(&self, mut visit: impl FnMut(Piece<'_>) -> Result<(), E>) -> Result<(), E> {
        let mut payload_left = 0;
        for (index, mut chunk) in self.chunks().enumerate() {
            loop {
                let (payload, rest) = chunk.split_at(payload_left.min(chunk.len()));
                payload_left -= payload.len();
                match self.sealed.as_ref().and_then(|sealed| sealed.chunks.get(index)) {
                    Some(sealed) if payload.len() > COPY_LIMIT => visit(Piece::Shared(sealed.slice_ref(payload)))?,
                    _ if payload.is_empty() => {}
                    _ => visit(Piece::Payload(payload))?,
                }
                // `frame` never splits a frame between chunks.
                let Ok(Some((frame, size))) = ToFederate::decode(rest, false) else { break };
                chunk = &rest[size..];
                if let ToFederate::Message(header) = frame {
                    payload_left = header.length as usize;
                }
                visit(Piece::Frame(frame))?;
            }
        }
        Ok(())
    }

    pub fn for_each_frame(&self, mut visit: impl FnMut(ToFederate)) {
        let Ok(()) = self.try_for_each_piece::<Infallible>(|piece| {
            if let Piece::Frame(frame) = piece {
                visit(frame);
            }
            Ok(())
        });
    }

    /// Where to append about `room` bytes.
    #[inline]
    pub fn tail_with_room(&mut self, room: usize) -> &mut Vec<u8> {
        if self.tail.capacity() - self.tail.len() < room {
            if self.tail.len() + room > CHUNK_LIMIT {
                self.seal();
            }
            self.tail.reserve(room);
        }
        &mut self.tail
    }

    fn seal(&mut self) {
        if !self.tail.is_empty() {
            let tail = mem::take(&mut self.tail);
            self.push_sealed(tail.into());
        }
    }

    fn push_sealed(&mut self, chunk: Bytes) {
        let sealed = self.sealed.get_or_insert_default();
        sealed.len += chunk.len();
        sealed.chunks.push_back(chunk);
    }
}
