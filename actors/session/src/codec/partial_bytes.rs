//! A buffer for something large that arrives over several reads.

use std::cell::RefCell;
use std::mem;

use bytes::Bytes;
use tagline_core::payload::COPY_LIMIT;

/// How much memory a thread keeps in buffers that it has finished with, and in how many.
const MAX_SPARE_BYTES: usize = 6 << 20;
const MAX_SPARE_BUFFERS: usize = 16;

thread_local! {
    /// The allocator gives large buffers back to the system, and the page faults of a new one cost more than filling it.
    static SPARE_BUFFERS: RefCell<Vec<Vec<u8>>> = const { RefCell::new(Vec::new()) };
}

/// Bytes of a known length, gathered in one allocation that is handed on without a copy.
#[derive(Clone, Debug)]
pub struct PartialBytes {
    arrived: Vec<u8>,
    length: usize,
}

/// A buffer that becomes a spare when it is dropped.
struct Reusable(Vec<u8>);

impl AsRef<[u8]> for Reusable {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

impl Drop for Reusable {
    fn drop(&mut self) {
        let mut buffer = mem::take(&mut self.0);
        if buffer.capacity() > MAX_SPARE_BYTES {
            return;
        }
        buffer.clear();
        // This fails only while the thread is ending.
        _ = SPARE_BUFFERS.try_with(|spares| {
            let mut spares = spares.borrow_mut();
            spares.push(buffer);
            while spares.len() > MAX_SPARE_BUFFERS || spares.iter().map(Vec::capacity).sum::<usize>() > MAX_SPARE_BYTES
            {
                spares.remove(0);
            }
        });
    }
}

/// Shares a buffer from [`PartialBytes::into_vec`], and has it used again once nobody holds it.
pub fn share(buffer: Vec<u8>) -> Bytes {
    if buffer.capacity() > COPY_LIMIT { Bytes::from_owner(Reusable(buffer)) } else { buffer.into() }
}

impl PartialBytes {
    /// The system gives a new buffer memory only as it fills.
    pub fn new(length: usize) -> Self {
        // A backlog counts a payload's length, so its buffer must not be much larger.
        let fits = |spare: &Vec<u8>| (length..=length + length / 8).contains(&spare.capacity());
        let spare =
            SPARE_BUFFERS.with_borrow_mut(|spares| spares.iter().rposition(fits).map(|place| spares.remove(place)));
        let mut arrived = spare.unwrap_or_default();
        // A peer can claim more than the system will reserve. The buffer then grows with what really comes.
        _ = arrived.try_reserve_exact(length);
        Self { arrived, length }
    }

    /// Takes what it lacks from the front of `bytes`.
    pub fn fill(&mut self, bytes: &mut &[u8]) {
        let (taken, rest) = bytes.split_at(self.missing().min(bytes.len()));
        self.arrived.extend_from_slice(taken);
        *bytes = rest;
    }

    /// The buffer, for a transport to append at most [`missing`](Self::missing) bytes to.
    pub fn buffer(&mut self) -> &mut Vec<u8> {
        &mut self.arrived
    }

    pub fn length(&self) -> usize {
        self.length
    }

    pub fn missing(&self) -> usize {
        self.length - self.arrived.len()
    }

    pub fn arrived(&self) -> &[u8] {
        &self.arrived
    }

    pub fn into_vec(self) -> Vec<u8> {
        self.arrived
    }
}
