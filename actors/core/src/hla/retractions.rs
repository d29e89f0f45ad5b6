//! The messages that one sender can still withdraw.

use std::collections::BTreeMap;
use std::sync::Arc;

use tagline_protocol::FederateId;
use tagline_protocol::hla::{Serial, Time};

use super::message::{Content, QueuedMessage, Sender};

/// The bytes of one record in a half-full tree, with the allocation for its receivers.
const RECORD_BYTES: usize = 160;

/// What it takes to withdraw one message.
#[derive(Debug)]
pub struct Retractable {
    pub sequence: u64,
    pub receivers: Vec<FederateId>,
    /// The message itself if it deletes an object, which is kept for as long as that can be undone.
    pub removal: Option<Arc<QueuedMessage>>,
}

impl Retractable {
    fn bytes(&self) -> usize {
        RECORD_BYTES + size_of_val(self.receivers.as_slice())
    }
}

/// One sender's records, by timestamp and serial. The sender is charged for them.
#[derive(Debug)]
pub struct Retractions {
    sender: Arc<Sender>,
    records: BTreeMap<(Time, Serial), Retractable>,
}

impl Retractions {
    pub fn new(sender: Arc<Sender>) -> Self {
        Self { sender, records: BTreeMap::new() }
    }

    pub fn add(&mut self, time: Time, message: &Arc<QueuedMessage>, receivers: &[FederateId]) {
        let removal = matches!(message.content, Content::Removal { .. }).then(|| message.clone());
        let record = Retractable { sequence: message.header.sequence, receivers: receivers.to_vec(), removal };
        self.sender.charge(record.bytes());
        self.records.insert((time, message.header.serial), record);
    }

    /// Notes that one more federate has got a message, if that can still be withdrawn.
    pub fn add_receiver(&mut self, time: Time, message: &QueuedMessage, receiver: FederateId) {
        if let Some(record) = self.records.get_mut(&(time, message.header.serial)) {
            record.receivers.push(receiver);
            self.sender.charge(size_of_val(&receiver));
        }
    }

    pub fn take(&mut self, time: Time, serial: Serial) -> Option<Retractable> {
        let record = self.records.remove(&(time, serial))?;
        self.sender.refund(record.bytes());
        Some(record)
    }

    /// Forgets the messages up to the sender's `promise`, or all if it no longer regulates.
    pub fn forget_through(&mut self, promise: Option<Time>) {
        while let Some(oldest) = self.records.first_entry()
            && promise.is_none_or(|promise| oldest.key().0 <= promise)
        {
            self.sender.refund(oldest.remove().bytes());
        }
    }
}

impl Drop for Retractions {
    fn drop(&mut self) {
        self.forget_through(None);
    }
}
