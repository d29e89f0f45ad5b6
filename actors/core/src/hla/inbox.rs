//! The messages that wait in the RTI for one federate.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use tagline_protocol::hla::Time;

use super::message::{OrderKey, QueuedMessage};

/// A queue in timestamp order, and one in receive order.
#[derive(Debug, Default)]
pub struct Inbox {
    ordered: BTreeMap<OrderKey, Arc<QueuedMessage>>,
    unordered: VecDeque<Arc<QueuedMessage>>,
    bytes: usize,
}

impl Inbox {
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn ordered_len(&self) -> usize {
        self.ordered.len()
    }

    pub fn unordered_len(&self) -> usize {
        self.unordered.len()
    }

    /// The earliest timestamp in the ordered queue.
    pub fn head(&self) -> Option<Time> {
        self.ordered.first_key_value().map(|(key, _)| key.time)
    }

    /// One of the messages that would be delivered next.
    pub fn first(&self) -> Option<&QueuedMessage> {
        self.unordered.front().or(self.ordered.values().next()).map(Arc::as_ref)
    }

    /// Queues a message at its place in timestamp order, or with no `key` in receive order.
    pub fn push(&mut self, message: Arc<QueuedMessage>, key: Option<OrderKey>) {
        self.bytes += message.held_bytes();
        match key {
            Some(key) => drop(self.ordered.insert(key, message)),
            None => self.unordered.push_back(message),
        }
    }

    pub fn pop_ordered(&mut self) -> Option<Arc<QueuedMessage>> {
        let (_, message) = self.ordered.pop_first()?;
        self.bytes -= message.held_bytes();
        Some(message)
    }

    pub fn pop_unordered(&mut self) -> Option<Arc<QueuedMessage>> {
        let message = self.unordered.pop_front()?;
        self.bytes -= message.held_bytes();
        Some(message)
    }

    /// Takes a message out of the ordered queue. Returns whether it was there.
    pub fn withdraw(&mut self, key: &OrderKey) -> bool {
        let Some(message) = self.ordered.remove(key) else { return false };
        self.bytes -= message.held_bytes();
        true
    }
}
