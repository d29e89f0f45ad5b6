//! One end of two rings. Each ring has one writer and one reader, who count the bytes that they have passed.
//!
//! An end keeps its own counts in private, and checks the peer's each time that it loads them.

use std::io::IoSlice;

use tokio::io::ReadBuf;

// A ring's words. The writer's and the reader's are 128 bytes apart, since processors fetch cache lines in pairs.
const WRITTEN: usize = 0;
/// The count at which the ring's first byte lies. The writer moves it only while the ring is empty.
const ORIGIN: usize = 1;
const CLOSED: usize = 2;
const READER_SLEEPS: usize = 3;
const READ: usize = 16;
const WRITER_SLEEPS: usize = 17;
const WORDS_PER_RING: usize = 32;
pub const WORDS: usize = 2 * WORDS_PER_RING;

/// A writer that is beyond this part of an empty ring goes back to its start. Light traffic then touches few pages.
const REWIND_SHARE: usize = 32;

/// What the rings are made of. The model check puts its own in place of the real one.
pub trait Memory {
    /// A power of two.
    fn ring_size(&self) -> usize;
    /// With acquire ordering.
    fn load(&self, word: usize) -> u64;
    /// With release ordering.
    fn store(&self, word: usize, value: u64);
    /// A sequentially consistent fence.
    fn fence(&self);
    fn copy_in(&self, offset: usize, from: &[u8]);
    fn copy_out(&self, offset: usize, length: usize, into: &mut ReadBuf<'_>);
}

/// The peer has stored a count that cannot be true.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the shared memory was overwritten")]
pub struct Corrupt;

/// Which end it is.
#[derive(Clone, Copy, Debug)]
pub enum Side {
    Server,
    Client,
}

/// One of the two rings.
#[derive(Clone, Copy, Debug)]
struct Ring(usize);

impl Ring {
    fn word(self, word: usize) -> usize {
        self.0 * WORDS_PER_RING + word
    }

    /// Where `length` bytes lie that begin `distance` after the origin: a part up to the ring's end, and the rest.
    fn parts(self, size: usize, distance: u64, length: usize) -> [(usize, usize); 2] {
        let start = distance as usize & (size - 1);
        let first = length.min(size - start);
        [(self.0 * size + start, first), (self.0 * size, length - first)]
    }
}

/// What a read or a write did.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Moved {
    pub bytes: usize,
    /// The peer sleeps, and has asked to be woken for this.
    pub must_wake: bool,
}

/// The private state of one end.
#[derive(Clone, Copy, Debug)]
pub struct Channel {
    input: Ring,
    output: Ring,
    read: u64,
    written: u64,
    origin: u64,
    /// How much of the output the peer had read, when it was last looked at.
    peer_read: u64,
    /// Set by a read or a write that could do nothing.
    awaits_input: bool,
    awaits_room: bool,
}

impl Channel {
    pub fn new(side: Side) -> Self {
        let (input, output) = match side {
            Side::Server => (Ring(0), Ring(1)),
            Side::Client => (Ring(1), Ring(0)),
        };
        Self { input, output, read: 0, written: 0, origin: 0, peer_read: 0, awaits_input: false, awaits_room: false }
    }

    /// Copies out what has come. `None` if nothing has, and no bytes at the end of the stream.
    #[inline]
    pub fn read(&mut self, memory: &impl Memory, into: &mut ReadBuf<'_>) -> Result<Option<Moved>, Corrupt> {
        let (ring, size) = (self.input, memory.ring_size());
        // The peer closes after its last write, so this must be loaded first.
        let is_closed = memory.load(ring.word(CLOSED)) != 0;
        let unread = memory.load(ring.word(WRITTEN)).wrapping_sub(self.read);
        if unread > size as u64 {
            return Err(Corrupt);
        }
        self.awaits_input = unread == 0 && !is_closed;
        if unread == 0 {
            return Ok(is_closed.then_some(Moved { bytes: 0, must_wake: false }));
        }
        let bytes = into.remaining().min(unread as usize);
        let distance = self.read.wrapping_sub(memory.load(ring.word(ORIGIN)));
        for (offset, length) in ring.parts(size, distance, bytes) {
            memory.copy_out(offset, length, into);
        }
        self.read += bytes as u64;
        memory.store(ring.word(READ), self.read);
        Ok(Some(Moved { bytes, must_wake: take_wake_request(memory, ring.word(WRITER_SLEEPS)) }))
    }

    /// Copies in what fits. `None` if the ring is full.
    #[inline]
    pub fn write(&mut self, memory: &impl Memory, from: &[IoSlice<'_>]) -> Result<Option<Moved>, Corrupt> {
        let (ring, size) = (self.output, memory.ring_size());
        let wanted = from.iter().map(|slice| slice.len()).sum();
        let is_far = (self.written - self.origin) as usize & (size - 1) > size / REWIND_SHARE;
        // The peer's count is in the other core's cache, so it is loaded only when it matters.
        if is_far || self.room(size) < wanted {
            self.load_peer_read(memory)?;
        }
        if is_far && self.peer_read == self.written {
            self.origin = self.written;
            memory.store(ring.word(ORIGIN), self.origin);
        }
        let bytes = self.room(size).min(wanted);
        self.awaits_room = bytes == 0 && wanted > 0;
        if self.awaits_room {
            return Ok(None);
        }
        let mut left = bytes;
        for slice in from {
            let mut slice = &slice[..left.min(slice.len())];
            left -= slice.len();
            for (offset, length) in ring.parts(size, self.written - self.origin, slice.len()) {
                memory.copy_in(offset, &slice[..length]);
                slice = &slice[length..];
                self.written += length as u64;
            }
        }
        memory.store(ring.word(WRITTEN), self.written);
        Ok(Some(Moved { bytes, must_wake: take_wake_request(memory, ring.word(READER_SLEEPS)) }))
    }

    /// Ends the output. Returns whether the peer must be woken.
    pub fn close(&mut self, memory: &impl Memory) -> bool {
        memory.store(self.output.word(CLOSED), 1);
        take_wake_request(memory, self.output.word(READER_SLEEPS))
    }

    /// Whether a read would do something. If not, it counts as one that found nothing.
    pub fn check_input(&mut self, memory: &impl Memory) -> bool {
        self.awaits_input = !self.has_input(memory);
        !self.awaits_input
    }

    /// Whether a read or a write that could do nothing can do something now.
    #[inline]
    pub fn can_go_on(&self, memory: &impl Memory) -> bool {
        self.awaits_input && self.has_input(memory)
            || self.awaits_room && memory.load(self.output.word(READ)) != self.peer_read
    }

    /// Asks the peer for a wake-up when it [can go on](Self::can_go_on). Returns whether it may sleep until then.
    pub fn request_wake(&self, memory: &impl Memory) -> bool {
        if self.awaits_input {
            memory.store(self.input.word(READER_SLEEPS), 1);
        }
        if self.awaits_room {
            memory.store(self.output.word(WRITER_SLEEPS), 1);
        }
        // With the peer's fence: either it sees the request, or this end sees what it has done.
        memory.fence();
        !self.can_go_on(memory)
    }

    /// Spares the peer a wake-up for input, which this end will look for by itself.
    #[inline]
    pub fn withdraw_wake_request(&self, memory: &impl Memory) {
        if memory.load(self.input.word(READER_SLEEPS)) != 0 {
            memory.store(self.input.word(READER_SLEEPS), 0);
        }
    }

    /// Awaits nothing until a read or a write has been tried again.
    pub fn stop_waiting(&mut self) {
        self.awaits_input = false;
        self.awaits_room = false;
    }

    #[inline]
    fn has_input(&self, memory: &impl Memory) -> bool {
        memory.load(self.input.word(WRITTEN)) != self.read || memory.load(self.input.word(CLOSED)) != 0
    }

    fn room(&self, size: usize) -> usize {
        size - (self.written - self.peer_read) as usize
    }

    fn load_peer_read(&mut self, memory: &impl Memory) -> Result<(), Corrupt> {
        let peer_read = memory.load(self.output.word(READ));
        if !(self.peer_read..=self.written).contains(&peer_read) {
            return Err(Corrupt);
        }
        self.peer_read = peer_read;
        Ok(())
    }
}

/// Call it after storing what the peer may be waiting for.
#[inline]
fn take_wake_request(memory: &impl Memory, word: usize) -> bool {
    memory.fence();
    let is_requested = memory.load(word) != 0;
    if is_requested {
        // This may erase a newer request. The peer makes that again after the wake-up that follows.
        memory.store(word, 0);
    }
    is_requested
}
