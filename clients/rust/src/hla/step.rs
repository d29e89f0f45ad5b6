//! What an HLA federate receives.

use serde::Deserialize;
use tagline_protocol::native::hla::{self, Order, Serial, Time};

use crate::{Result, message};

/// A federate's time, and all that has arrived since its last step.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Step {
    pub time: Time,
    /// In the order of delivery.
    pub messages: Vec<Message>,
    /// Messages of this step or an earlier one that their senders have withdrawn. Only one that
    /// came by a flush or in receive order can be withdrawn after it has arrived.
    pub retracted: Vec<MessageId>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct MessageId {
    pub sender: String,
    pub serial: Serial,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Message {
    pub id: MessageId,
    pub topic: String,
    pub time: Option<Time>,
    /// How it was delivered. In receive order its timestamp may lie in the past.
    pub order: Order,
    pub bytes: Vec<u8>,
}

impl Message {
    pub(super) fn new(hla::Message { sender, serial, topic, time, payload }: hla::Message, order: Order) -> Self {
        Self { id: MessageId { sender, serial }, topic, time, order, bytes: payload }
    }

    /// Reads the payload as MessagePack, which is how values are sent.
    pub fn value<'a, T: Deserialize<'a>>(&'a self) -> Result<T> {
        message::decode(&self.topic, &self.bytes)
    }
}

/// The sender's handle for retracting a message.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sent {
    pub serial: Serial,
    pub time: Option<Time>,
}
