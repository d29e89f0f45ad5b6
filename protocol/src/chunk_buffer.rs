use std::collections::VecDeque;
use std::mem;

use bytes::Bytes;

use crate::COPY_LIMIT;

/// A chunk stops growing here, so that no append ever moves much.
const CHUNK_LIMIT: usize = 64 << 10;

/// Bytes in order. Small pieces are packed together, and large ones are shared without a copy.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct ChunkBuffer {
    /// Few buffers have any, and there is a buffer for each federate.
    sealed: Option<Box<Sealed>>,
    tail: Vec<u8>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
struct Sealed {
    chunks: VecDeque<Bytes>,
    len: usize,
}

impl ChunkBuffer {
    /// How many bytes it holds.
    #[inline]
    pub fn len(&self) -> usize {
        self.sealed.as_ref().map_or(0, |sealed| sealed.len) + self.tail.len()
    }

    /// The bytes from `offset` on, in order.
    #[inline]
    pub fn chunks_from(&self, offset: usize) -> impl Iterator<Item = &[u8]> {
        let sealed_len = self.len() - self.tail.len();
        let sealed = self.sealed.iter().filter(move |_| offset < sealed_len).flat_map(|sealed| &sealed.chunks);
        let mut to_skip = offset;
        let sealed = sealed.map(move |chunk| {
            let skipped = to_skip.min(chunk.len());
            to_skip -= skipped;
            &chunk[skipped..]
        });
        sealed.chain([&self.tail[offset.saturating_sub(sealed_len)..]]).filter(|chunk| !chunk.is_empty())
    }

    /// Has `other` share the `length` bytes from `offset` on.
    pub fn share_with(&mut self, mut offset: usize, mut length: usize, other: &mut Self) {
        self.seal();
        for chunk in self.sealed.iter().flat_map(|sealed| &sealed.chunks) {
            let start = offset.min(chunk.len());
            let end = (start + length).min(chunk.len());
            other.share(chunk.slice(start..end));
            offset -= start;
            length -= end - start;
            if length == 0 {
                return;
            }
        }
    }

    /// Appends a copy of `bytes`.
    #[inline]
    pub fn extend(&mut self, bytes: &[u8]) {
        self.tail_with_room(bytes.len()).extend_from_slice(bytes);
    }

    /// Appends bytes that other buffers may hold too.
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
