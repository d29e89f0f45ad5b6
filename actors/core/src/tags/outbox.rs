//! What goes to one federate in its next delivery.

use std::mem;

use bytes::Bytes;
use tagline_protocol::{FederateId, Tag};

use crate::payload::{Delivery, Item, Payload};

/// What a message or an ABS is charged on top of its payload, in budgets and windows. It is the size of LF's header.
pub const ITEM_COST: usize = 21;

/// A message on its way through the scheduler. Its payload is a part of `buffer`.
#[derive(Clone, Copy, Debug)]
pub struct Message<'a> {
    pub from: FederateId,
    pub port: u16,
    pub tag: Tag,
    pub buffer: &'a Bytes,
    pub start: u32,
    pub len: u32,
}

impl Message<'_> {
    #[inline]
    pub fn cost(&self) -> usize {
        ITEM_COST + self.len as usize
    }

    #[inline(always)]
    pub fn payload(&self) -> &[u8] {
        &self.buffer[self.start as usize..][..self.len as usize]
    }
}

#[derive(Clone, Debug)]
pub struct Outbox {
    delivery: Delivery,
    bytes: usize,
    /// The federate can use the items once it may enter this tag.
    useful_from: Tag,
}

impl Default for Outbox {
    fn default() -> Self {
        Self { delivery: Delivery::default(), bytes: 0, useful_from: Tag::FOREVER }
    }
}

impl Outbox {
    #[inline(always)]
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn useful_from(&self) -> Tag {
        self.useful_from
    }

    /// For adding items whose buffers the caller shares itself.
    #[inline]
    pub fn delivery_mut(&mut self) -> &mut Delivery {
        &mut self.delivery
    }

    #[inline(always)]
    pub fn push(&mut self, item: Item) {
        let (tag, len) = match item {
            Item::Message { tag, payload, .. } => (tag, payload.len),
            Item::Absent { tag, .. } => (tag, 0),
        };
        self.useful_from = self.useful_from.min(tag);
        self.bytes += ITEM_COST + len as usize;
        self.delivery.items.push(item);
    }

    #[inline(always)]
    pub fn push_message(&mut self, Message { port, tag, buffer, start, len, .. }: Message<'_>) {
        let payload = Payload { buffer: self.delivery.share(buffer), start, len };
        self.push(Item::Message { port, tag, payload });
    }

    /// Keeps the items from waiting for a grant.
    pub fn make_urgent(&mut self) {
        self.useful_from = Tag::NEVER;
    }

    pub fn take(&mut self) -> Delivery {
        mem::take(self).delivery
    }
}
