//! A session's output, kept until the peer has it, so that a new connection can go on where the last one stopped.
//!
//! It serves every protocol and both ends. Nothing here knows what the bytes hold.

use bytes::Bytes;

use crate::chunk_buffer::ChunkBuffer;

/// The peer has missed something that is no longer kept, or claims something that was never sent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("it claims bytes that were never sent, or lacks some that are no longer kept")]
pub struct CannotReplay;

/// A stream of bytes, each known by its position. They are first unwritten, then written, and then acknowledged.
#[derive(Clone, Debug, Default)]
pub struct History {
    /// It may begin with acknowledged bytes, since only whole chunks are freed.
    chunks: ChunkBuffer,
    /// The position of the first byte in `chunks`.
    start: u64,
    acknowledged: u64,
    written: u64,
}

impl History {
    /// The position of the next byte that is appended.
    #[inline]
    pub fn end(&self) -> u64 {
        self.start + self.chunks.len() as u64
    }

    /// The position of the first unwritten byte.
    #[inline]
    pub fn written(&self) -> u64 {
        self.written
    }

    /// The position of the first byte that the peer may still lack.
    #[inline]
    pub fn acknowledged(&self) -> u64 {
        self.acknowledged
    }

    /// How many bytes wait for the connection.
    #[inline]
    pub fn unwritten_len(&self) -> usize {
        (self.end() - self.written) as usize
    }

    /// Those bytes, in order.
    #[inline]
    pub fn unwritten(&self) -> impl Iterator<Item = &[u8]> {
        self.chunks.chunks_from((self.written - self.start) as usize)
    }

    /// How many bytes are written and not acknowledged.
    #[inline]
    pub fn kept_len(&self) -> usize {
        (self.written - self.acknowledged) as usize
    }

    /// Where to append about `room` bytes.
    #[inline]
    pub fn tail_with_room(&mut self, room: usize) -> &mut Vec<u8> {
        self.chunks.tail_with_room(room)
    }

    /// Appends a copy of `bytes`.
    #[inline]
    pub fn extend(&mut self, bytes: &[u8]) {
        self.chunks.extend(bytes);
    }

    /// Appends bytes, without a copy if they are many.
    pub fn share(&mut self, bytes: Bytes) {
        self.chunks.share(bytes);
    }

    /// The connection has taken this many of the unwritten bytes.
    #[inline]
    pub fn wrote(&mut self, count: usize) {
        debug_assert!(count <= self.unwritten_len());
        self.written += count as u64;
    }

    /// The peer has all bytes before `position`, as far as they are written.
    #[inline]
    pub fn acknowledge(&mut self, position: u64) {
        let position = position.min(self.written);
        if position > self.acknowledged {
            self.acknowledged = position;
            self.start += self.chunks.drop_chunks((position - self.start) as usize) as u64;
        }
    }

    /// Goes on over a new connection, to a peer that has all bytes before `position`.
    pub fn rewind(&mut self, position: u64) -> Result<(), CannotReplay> {
        if !(self.acknowledged..=self.written).contains(&position) {
            return Err(CannotReplay);
        }
        self.acknowledge(position);
        self.written = position;
        Ok(())
    }

    /// Drops the first `count` bytes that are not acknowledged, whether or not they are written.
    pub fn discard(&mut self, count: usize) {
        let position = self.acknowledged + count as u64;
        self.written = self.written.max(position);
        self.acknowledge(position);
    }

    /// As [`discard`](Self::discard), but appends those bytes to `other`.
    pub fn move_to(&mut self, count: usize, other: &mut Self) {
        self.chunks.share_with((self.acknowledged - self.start) as usize, count, &mut other.chunks);
        self.discard(count);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::COPY_LIMIT;

    fn unwritten(history: &History) -> Vec<u8> {
        history.unwritten().flatten().copied().collect()
    }

    /// Small and large pieces, and all their bytes.
    fn mixed() -> (History, Vec<u8>) {
        let all: Vec<u8> = (0..2 * COPY_LIMIT + 20).map(|place| (place % 251) as u8).collect();
        let mut history = History::default();
        history.extend(&all[..5]);
        history.share(Bytes::copy_from_slice(&all[5..COPY_LIMIT + 10]));
        history.share(Bytes::copy_from_slice(&all[COPY_LIMIT + 10..2 * COPY_LIMIT + 15]));
        history.extend(&all[2 * COPY_LIMIT + 15..]);
        (history, all)
    }

    #[test]
    fn a_new_connection_goes_on_at_any_byte() {
        let places = [0, 1, 5, 6, COPY_LIMIT + 9, COPY_LIMIT + 10, 2 * COPY_LIMIT + 15, 2 * COPY_LIMIT + 20];
        for acknowledged in places {
            for received in places.into_iter().filter(|&received| received >= acknowledged) {
                let (mut history, all) = mixed();
                history.wrote(all.len());
                history.acknowledge(acknowledged as u64);
                assert_eq!(history.kept_len(), all.len() - acknowledged);
                history.rewind(received as u64).unwrap();
                assert_eq!(unwritten(&history), all[received..]);
            }
        }
    }

    #[test]
    fn it_cannot_go_on_before_what_is_kept_or_beyond_what_is_written() {
        let (mut history, all) = mixed();
        history.wrote(10);
        history.acknowledge(3);
        assert_eq!([history.rewind(2), history.rewind(11)], [Err(CannotReplay); 2]);
        assert_eq!(unwritten(&history), all[10..]);
    }
}
