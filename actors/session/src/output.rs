//! The bytes that wait for a transport.

use std::io::IoSlice;
use std::mem;

use bytes::Bytes;
use tagline_core::payload::{COPY_LIMIT, Delivery, Item};
use tagline_protocol::history::{CannotReplay, History};
use tagline_protocol::native::resume::{MAX_KEPT, WriteLimit};

/// Covers any frame that comes in numbers, so that a turn's output is usually allocated once.
const FRAME_ROOM: usize = 64;

/// A session's unwritten bytes, and those that it keeps for a resume.
#[derive(Clone, Debug, Default)]
pub struct Output {
    queued: History,
    /// The scheduler gets its receipt once all bytes before this position are freed.
    receipt_position: Option<u64>,
    /// Without this, a byte is freed as soon as it is written.
    resumable: Option<Box<Resumable>>,
}

/// The state of the present connection, in a session that may have several.
#[derive(Clone, Debug)]
struct Resumable {
    /// What is left of the connection's handshake. It comes before the session's bytes, and is not counted with them.
    preface: Vec<u8>,
    limit: WriteLimit,
}

impl Output {
    /// How many bytes are unwritten.
    #[inline]
    pub fn len(&self) -> usize {
        self.preface().len() + self.queued.unwritten_len()
    }

    /// Whether all is written.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The bytes for the next write, in order.
    #[inline]
    pub fn slices(&self) -> impl Iterator<Item = IoSlice<'_>> {
        let mut room = self.resumable.as_ref().map_or(usize::MAX, |resumable| resumable.limit.bytes());
        let preface = Some(self.preface()).filter(|preface| !preface.is_empty());
        preface.into_iter().chain(self.queued.unwritten()).map_while(move |chunk| {
            let length = chunk.len().min(room);
            room -= length;
            (length > 0).then(|| IoSlice::new(&chunk[..length]))
        })
    }

    /// How many bytes are written, and kept until they are acknowledged.
    #[inline]
    pub(crate) fn kept_len(&self) -> usize {
        self.queued.kept_len()
    }

    pub(crate) fn is_resumable(&self) -> bool {
        self.resumable.is_some()
    }

    /// Ends the handshake with `last_frame`. All that follows is counted, and kept until it is acknowledged.
    pub(crate) fn begin_keeping(&mut self, last_frame: &[u8]) {
        let handshake = mem::take(&mut self.queued);
        let preface = handshake.unwritten().chain([last_frame]).flatten().copied().collect();
        self.resumable = Some(Box::new(Resumable { preface, limit: WriteLimit::NONE }));
    }

    /// There will be no other connection.
    pub(crate) fn stop_keeping(&mut self) {
        self.resumable = None;
        self.queued.acknowledge(u64::MAX);
    }

    /// The peer has this many bytes.
    pub(crate) fn acknowledge(&mut self, count: u64) -> Result<(), String> {
        if count > self.queued.written() {
            return Err(format!("it acknowledged {count} bytes, and has been sent {}", self.queued.written()));
        }
        self.queued.acknowledge(count);
        Ok(())
    }

    /// Starts a new connection's output: `preface`, and then all but the `received` bytes.
    pub(crate) fn replay(&mut self, received: u64, preface: Vec<u8>) -> Result<(), CannotReplay> {
        self.queued.rewind(received)?;
        self.resumable = Some(Box::new(Resumable { preface, limit: WriteLimit::AFTER_RESUME }));
        Ok(())
    }

    /// Starts a new connection's output, which is only `preface`.
    pub(crate) fn replace(&mut self, preface: Vec<u8>) {
        *self = Self::default();
        self.begin_keeping(&preface);
    }

    #[inline]
    fn preface(&self) -> &[u8] {
        self.resumable.as_ref().map_or(&[], |resumable| &resumable.preface)
    }

    /// Where to append one frame.
    #[inline]
    pub(crate) fn tail(&mut self) -> &mut Vec<u8> {
        self.queued.tail_with_room(FRAME_ROOM)
    }

    /// Appends bytes that other sessions may be writing too.
    pub(crate) fn share(&mut self, bytes: Bytes) {
        self.queued.share(bytes);
    }

    /// Appends a delivery's items. `write_head` puts at most `head_room` bytes before each payload.
    ///
    /// Small payloads are copied, into room that is reserved once. Large ones are shared.
    #[inline(always)]
    pub(crate) fn push_items<E>(
        &mut self,
        delivery: &Delivery,
        head_room: usize,
        mut write_head: impl FnMut(Item, &mut Vec<u8>) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut items = &delivery.items[..];
        while !items.is_empty() {
            let (count, copied_bytes) = measure_through_first_large(items);
            let (run, rest) = items.split_at(count);
            items = rest;
            let out = self.queued.tail_with_room(count * head_room + copied_bytes + FRAME_ROOM);
            let mut large = None;
            for &item in run {
                write_head(item, out)?;
                match item {
                    Item::Message { payload, .. } if payload.len as usize > COPY_LIMIT => large = Some(payload),
                    Item::Message { payload, .. } => out.extend_from_slice(delivery.bytes(payload)),
                    Item::Absent { .. } => {}
                }
            }
            if let Some(payload) = large {
                self.queued.share(delivery.shared_bytes(payload));
            }
        }
        Ok(())
    }

    pub(crate) fn owe_receipt(&mut self) {
        self.receipt_position = Some(self.queued.end());
    }

    #[inline]
    pub(crate) fn owes_receipt(&self) -> bool {
        self.receipt_position.is_some()
    }

    /// Returns whether the receipt has become due.
    #[inline]
    pub(crate) fn take_due_receipt(&mut self) -> bool {
        self.receipt_position.take_if(|position| *position <= self.queued.acknowledged()).is_some()
    }

    /// The transport has taken this many bytes.
    #[inline]
    pub(crate) fn advance(&mut self, written: usize) {
        let Some(resumable) = &mut self.resumable else {
            self.queued.wrote(written);
            return self.queued.acknowledge(u64::MAX);
        };
        resumable.limit.wrote(written);
        let of_preface = resumable.preface.drain(..written.min(resumable.preface.len())).len();
        self.queued.wrote(written - of_preface);
        self.queued.acknowledge(self.queued.written().saturating_sub(MAX_KEPT));
    }
}

/// How many items there are up to and with the first large message, and the size of their small payloads.
#[inline]
fn measure_through_first_large(items: &[Item]) -> (usize, usize) {
    let mut copied_bytes = 0;
    for (index, item) in items.iter().enumerate() {
        match item {
            Item::Message { payload, .. } if payload.len as usize > COPY_LIMIT => return (index + 1, copied_bytes),
            Item::Message { payload, .. } => copied_bytes += payload.len as usize,
            Item::Absent { .. } => {}
        }
    }
    (items.len(), copied_bytes)
}
