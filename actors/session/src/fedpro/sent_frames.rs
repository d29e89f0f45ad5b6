//! Finds frames in a session's [`History`]. The Federate Protocol resumes at a frame's number, and not at a byte.

use std::collections::VecDeque;
use std::io::IoSlice;
use std::mem;

use bytes::{Bytes, BytesMut};
use tagline_protocol::COPY_LIMIT;
use tagline_protocol::history::{CannotReplay, History};

#[derive(Clone, Copy, Debug)]
struct KeptFrame {
    number: u64,
    len: usize,
    is_replayed: bool,
}

/// Frames numbered from 1. Build each with [`buffer`](Self::buffer) and [`share`](Self::share), and then call
/// [`end_frame`](Self::end_frame).
#[derive(Debug)]
pub struct SentFrames {
    history: History,
    /// Those whose bytes are not acknowledged, in order.
    frames: VecDeque<KeptFrame>,
    /// The position at which the last of them ends.
    framed_end: u64,
    /// What has been encoded since the last frame or large value.
    open: BytesMut,
    last_number: u64,
    /// The last frame that was dropped and would have to be replayed.
    last_dropped: u64,
    max_written: usize,
}

impl SentFrames {
    /// Beyond `max_written` bytes that the peer has not acknowledged, the oldest frames are dropped all the same.
    pub fn new(max_written: usize) -> Self {
        Self {
            history: History::default(),
            frames: VecDeque::new(),
            framed_end: 0,
            open: BytesMut::new(),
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
            self.close_buffer();
            self.history.share(bytes.clone());
        }
    }

    /// Makes what was appended the next frame. One that is not replayed uses up its number too.
    pub fn end_frame(&mut self, is_replayed: bool) {
        self.close_buffer();
        self.last_number += 1;
        self.note_frame(self.last_number, is_replayed);
    }

    /// How many bytes wait for the connection.
    pub fn unwritten_len(&self) -> usize {
        self.history.unwritten_len()
    }

    /// Those bytes, in order.
    pub fn unwritten(&self) -> impl Iterator<Item = IoSlice<'_>> {
        self.history.unwritten().map(IoSlice::new)
    }

    /// The connection has taken this many of them.
    pub fn wrote(&mut self, count: usize) {
        self.history.wrote(count);
        self.drop_written(|sent, frame| sent.history.kept_len() - frame.len > sent.max_written);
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
        let mut old = mem::take(&mut self.history);
        let frames = mem::take(&mut self.frames);
        self.framed_end = 0;
        self.history.extend(preface);
        self.note_frame(received, false);
        for frame in frames {
            if frame.is_replayed && frame.number > received {
                old.move_to(frame.len, &mut self.history);
                self.note_frame(frame.number, true);
            } else {
                old.discard(frame.len);
                self.note_dropped(frame);
            }
        }
        Ok(())
    }

    fn note_frame(&mut self, number: u64, is_replayed: bool) {
        let start = mem::replace(&mut self.framed_end, self.history.end());
        self.frames.push_back(KeptFrame { number, len: (self.framed_end - start) as usize, is_replayed });
    }

    fn note_dropped(&mut self, frame: KeptFrame) {
        if frame.is_replayed {
            self.last_dropped = frame.number;
        }
    }

    /// Drops the oldest frames, as long as they are written and `should_drop` holds.
    fn drop_written(&mut self, should_drop: impl Fn(&Self, KeptFrame) -> bool) {
        while let Some(&frame) = self.frames.front()
            && frame.len <= self.history.kept_len()
            && should_drop(self, frame)
        {
            self.frames.pop_front();
            self.history.discard(frame.len);
            self.note_dropped(frame);
        }
    }

    fn close_buffer(&mut self) {
        if self.open.len() > COPY_LIMIT {
            self.history.share(mem::take(&mut self.open).freeze());
        } else {
            self.history.extend(&self.open);
            self.open.clear();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn push(history: &mut SentFrames, bytes: &[u8], is_replayed: bool) {
        history.share(&Bytes::copy_from_slice(bytes));
        history.end_frame(is_replayed);
    }

    fn unwritten(history: &SentFrames) -> Vec<u8> {
        history.unwritten().flat_map(|slice| slice.to_vec()).collect()
    }

    #[test]
    fn a_replay_starts_at_a_frame_wherever_the_connection_stopped() {
        let large = vec![b'L'; COPY_LIMIT + 1];
        for written in [0, 1, 3, 5, 6, 9, 100, large.len() + 11] {
            let mut history = SentFrames::new(usize::MAX);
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
        let mut history = SentFrames::new(0);
        history.share(&large);
        history.end_frame(true);
        assert_eq!(history.unwritten().next().unwrap().as_ptr(), large.as_ptr());
    }

    #[test]
    fn a_peer_that_acknowledges_nothing_loses_the_oldest_frames() {
        let mut history = SentFrames::new(4);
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
