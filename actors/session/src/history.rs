//! A session's output, kept until the peer has it, so that a new connection can go on where the last one stopped.
//!
//! Nothing here knows what the frames hold.

use std::collections::VecDeque;
use std::io::IoSlice;

use bytes::{Buf, Bytes, BytesMut};
use tagline_core::payload::COPY_LIMIT;

/// Small frames share allocations of this size.
const FIRST_CAPACITY: usize = 2 << 10;
/// The open chunk stops growing here, so that no append moves much.
const CHUNK_LIMIT: usize = 64 << 10;

/// The peer has missed a frame that is no longer kept, or claims one that was never sent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CannotReplay;

#[derive(Clone, Copy, Debug)]
struct KeptFrame {
    number: u64,
    len: usize,
    is_replayed: bool,
}

/// Bytes in order, in chunks that are moved and split without a copy.
#[derive(Debug, Default)]
struct Chunks {
    chunks: VecDeque<Bytes>,
    len: usize,
}

impl Chunks {
    fn push(&mut self, chunk: Bytes) {
        if !chunk.is_empty() {
            self.len += chunk.len();
            self.chunks.push_back(chunk);
        }
    }

    /// Moves the first `count` bytes to the end of `other`.
    fn move_to(&mut self, mut count: usize, other: &mut Self) {
        self.len -= count;
        while let Some(front) = self.chunks.front_mut().filter(|_| count > 0) {
            let moved = front.split_to(count.min(front.len()));
            if front.is_empty() {
                self.chunks.pop_front();
            }
            count -= moved.len();
            other.push(moved);
        }
    }

    fn discard(&mut self, mut count: usize) {
        self.len -= count;
        while let Some(front) = self.chunks.front_mut() {
            if front.len() > count {
                return front.advance(count);
            }
            count -= front.len();
            self.chunks.pop_front();
        }
    }
}

/// Frames numbered from 1. Build each with [`buffer`](Self::buffer) and [`share`](Self::share), and then call
/// [`end_frame`](Self::end_frame).
#[derive(Debug)]
pub struct History {
    /// Those whose bytes are in `written`, `unwritten` and `open`, in that order.
    frames: VecDeque<KeptFrame>,
    /// The sum of their lengths.
    framed_len: usize,
    written: Chunks,
    unwritten: Chunks,
    open: BytesMut,
    last_number: u64,
    /// The last frame that was dropped and would have to be replayed.
    last_dropped: u64,
    max_written: usize,
}

impl History {
    /// Beyond `max_written` bytes that the peer has not acknowledged, the oldest frames are dropped all the same.
    pub fn new(max_written: usize) -> Self {
        Self {
            frames: VecDeque::new(),
            framed_len: 0,
            written: Chunks::default(),
            unwritten: Chunks::default(),
            open: BytesMut::with_capacity(FIRST_CAPACITY),
            last_number: 0,
            last_dropped: 0,
            max_written,
        }
    }

    /// The number of the last frame that was ended, or 0.
    pub fn last_number(&self) -> u64 {
        self.last_number
    }

    /// Where to append a few bytes.
    pub fn buffer(&mut self) -> &mut BytesMut {
        &mut self.open
    }

    /// Appends bytes, without a copy if they are many.
    pub fn share(&mut self, bytes: &Bytes) {
        if bytes.len() <= COPY_LIMIT {
            self.open.extend_from_slice(bytes);
        } else {
            self.seal();
            self.unwritten.push(bytes.clone());
        }
    }

    /// Makes what was appended the next frame. One that is not replayed uses up its number too.
    pub fn end_frame(&mut self, is_replayed: bool) {
        self.last_number += 1;
        self.note_frame(self.last_number, is_replayed);
        if self.open.len() >= CHUNK_LIMIT {
            self.seal();
        }
    }

    /// How many bytes wait for the connection.
    pub fn unwritten_len(&self) -> usize {
        self.unwritten.len + self.open.len()
    }

    /// Those bytes, in order.
    pub fn unwritten(&self) -> impl Iterator<Item = IoSlice<'_>> {
        let chunks = self.unwritten.chunks.iter().map(|chunk| &chunk[..]);
        chunks.chain([&self.open[..]]).filter(|chunk| !chunk.is_empty()).map(IoSlice::new)
    }

    /// The connection has taken this many of them.
    pub fn wrote(&mut self, count: usize) {
        if count > self.unwritten.len {
            self.seal();
        }
        self.unwritten.move_to(count, &mut self.written);
        self.drop_written(|history, frame| history.written.len - frame.len > history.max_written);
    }

    /// The peer has every frame up to this number.
    pub fn acknowledge(&mut self, number: u64) {
        self.drop_written(|_, frame| frame.number <= number);
    }

    /// Starts a new connection's output: `preface`, and then each frame after `received` that is replayed.
    pub fn replay(&mut self, received: u64, preface: &[u8]) -> Result<(), CannotReplay> {
        if received < self.last_dropped || received > self.last_number {
            return Err(CannotReplay);
        }
        self.seal();
        let mut all = std::mem::take(&mut self.written);
        self.unwritten.move_to(self.unwritten.len, &mut all);
        let frames = std::mem::take(&mut self.frames);
        self.framed_len = 0;
        self.unwritten.push(Bytes::copy_from_slice(preface));
        self.note_frame(received, false);
        for frame in frames {
            if frame.is_replayed && frame.number > received {
                all.move_to(frame.len, &mut self.unwritten);
                self.note_frame(frame.number, true);
            } else {
                all.discard(frame.len);
                self.note_dropped(frame);
            }
        }
        Ok(())
    }

    fn note_frame(&mut self, number: u64, is_replayed: bool) {
        let len = self.written.len + self.unwritten_len() - self.framed_len;
        self.framed_len += len;
        self.frames.push_back(KeptFrame { number, len, is_replayed });
    }

    fn note_dropped(&mut self, frame: KeptFrame) {
        if frame.is_replayed {
            self.last_dropped = frame.number;
        }
    }

    /// Drops the oldest frames, as long as they are written and `should_drop` holds.
    fn drop_written(&mut self, should_drop: impl Fn(&Self, KeptFrame) -> bool) {
        while let Some(&frame) = self.frames.front()
            && frame.len <= self.written.len
            && should_drop(self, frame)
        {
            self.frames.pop_front();
            self.framed_len -= frame.len;
            self.written.discard(frame.len);
            self.note_dropped(frame);
        }
    }

    fn seal(&mut self) {
        if !self.open.is_empty() {
            self.unwritten.push(self.open.split().freeze());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn push(history: &mut History, bytes: &[u8], is_replayed: bool) {
        history.share(&Bytes::copy_from_slice(bytes));
        history.end_frame(is_replayed);
    }

    fn unwritten(history: &History) -> Vec<u8> {
        history.unwritten().flat_map(|slice| slice.to_vec()).collect()
    }

    #[test]
    fn a_replay_starts_at_a_frame_wherever_the_connection_stopped() {
        let large = vec![b'L'; COPY_LIMIT + 1];
        for written in [0, 1, 3, 5, 6, 9, 100, large.len() + 11] {
            let mut history = History::new(usize::MAX);
            push(&mut history, b"one", true);
            push(&mut history, b"beat", false);
            push(&mut history, &large, true);
            push(&mut history, b"four", true);
            history.wrote(written);
            history.acknowledge(1);
            history.replay(1, b">").unwrap();
            assert_eq!(unwritten(&history), [b">", &large[..], b"four"].concat());
            history.wrote(history.unwritten_len());
            history.replay(3, b">").unwrap();
            assert_eq!(unwritten(&history), b">four");
        }
    }

    #[test]
    fn a_large_value_is_not_copied() {
        let large = Bytes::from(vec![0; COPY_LIMIT + 1]);
        let mut history = History::new(0);
        history.share(&large);
        history.end_frame(true);
        assert_eq!(history.unwritten().next().unwrap().as_ptr(), large.as_ptr());
    }

    #[test]
    fn a_peer_that_acknowledges_nothing_loses_the_oldest_frames() {
        let mut history = History::new(4);
        for frame in [b"111", b"222", b"333"] {
            push(&mut history, frame, true);
        }
        history.wrote(9);
        assert_eq!(history.replay(0, b""), Err(CannotReplay));
        assert_eq!(history.replay(4, b""), Err(CannotReplay));
        history.replay(1, b"").unwrap();
        assert_eq!(unwritten(&history), b"222333");
    }
}
