//! The bytes that wait for a transport.

use std::io::IoSlice;
use std::mem;

use bytes::Bytes;
use tagline_core::payload::{COPY_LIMIT, Delivery, Item};

use crate::ChunkBuffer;

/// Covers any frame that comes in numbers, so that a turn's output is usually allocated once.
const FRAME_ROOM: usize = 64;

/// A session's unwritten bytes.
#[derive(Clone, Debug, Default)]
pub struct Output {
    queued: ChunkBuffer,
    /// How much of the first chunk is written already.
    offset: usize,
    /// How many more bytes must be written before the scheduler gets its receipt.
    until_receipt: Option<usize>,
}

impl Output {
    /// How many bytes are unwritten.
    pub fn len(&self) -> usize {
        self.queued.len() - self.offset
    }

    /// Whether all is written.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The unwritten bytes, in order.
    pub fn slices(&self) -> impl Iterator<Item = IoSlice<'_>> {
        let mut offset = self.offset;
        self.queued.chunks().map(move |chunk| IoSlice::new(&chunk[mem::take(&mut offset)..]))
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
        self.until_receipt = Some(self.len());
    }

    /// Returns whether the receipt is now due.
    pub(crate) fn advance(&mut self, written: usize) -> bool {
        self.offset += written;
        self.offset -= self.queued.drop_chunks(self.offset);
        self.until_receipt = self.until_receipt.map(|left| left.saturating_sub(written));
        self.until_receipt.take_if(|left| *left == 0).is_some()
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
