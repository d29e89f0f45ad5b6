//! What an HLA federate receives.

use serde::Deserialize;
use tagline_protocol::hla::{self, Order, Parameter, Serial, Time};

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
    /// The payload. From an IEEE 1516 federate, its user-supplied tag.
    pub bytes: Vec<u8>,
    /// The named values of an interaction.
    pub parameters: Vec<Parameter>,
}

impl Message {
    pub(super) fn new(message: hla::Message, order: Order) -> Self {
        let hla::Message { sender, serial, topic, time, parameters, payload } = message;
        Self { id: MessageId { sender, serial }, topic, time, order, bytes: payload, parameters }
    }

    /// The value of the parameter of that name, if the sender gave one.
    pub fn parameter(&self, name: &str) -> Option<&[u8]> {
        self.parameters.iter().find(|parameter| parameter.name == name).map(|parameter| parameter.value.as_slice())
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
