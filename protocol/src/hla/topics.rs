//! What a native HLA federate requests, and how the RTI calls it back.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Advance, Bounds, Order, Time};

/// A federate's requests are numbered from 0 in the order sent, the refused ones included.
pub type Serial = u64;

/// What a native federate asks of the RTI. In an execution with an object model, a topic is an interaction class.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Request {
    /// It will send on a topic.
    Publish {
        /// The topic.
        topic: String,
        /// The order of its timestamped messages, while it regulates.
        order: Order,
    },
    /// It will send no more on a topic.
    Unpublish(String),
    /// It wants the messages of a topic.
    Subscribe(String),
    /// It wants no more of them.
    Unsubscribe(String),
    /// Sends a message that has a payload.
    Send {
        /// The topic.
        topic: String,
        /// The timestamp.
        time: Option<Time>,
        /// The payload.
        #[serde(with = "serde_bytes")]
        payload: Vec<u8>,
    },
    /// Withdraws a message.
    Retract {
        /// The request that sent it.
        serial: Serial,
        /// Its timestamp.
        time: Time,
    },
    /// With this lookahead. Answered by a grant.
    EnableRegulation(Time),
    /// It holds nobody back any more.
    DisableRegulation,
    /// Answered by a grant.
    EnableConstraint,
    /// Nobody holds it back any more.
    DisableConstraint,
    /// Changes its lookahead.
    SetLookahead(Time),
    /// Whether messages in receive order also come between its advances.
    SetAsynchronousDelivery(bool),
    /// Answered by a grant.
    Advance {
        /// How it asks.
        kind: Advance,
        /// The time that it asks for.
        time: Time,
    },
    /// Answered by [`Callback::Bounds`].
    QueryBounds,
    /// Opens a synchronisation point, unless it is open.
    Announce(String),
    /// Reaches a synchronisation point, and opens it if need be.
    Achieve(String),
    /// The federate will do nothing until a message comes, so no sender may be slowed for its sake.
    Listen,
    /// Sends a message that has named parameters.
    SendInteraction {
        /// The topic.
        topic: String,
        /// The timestamp.
        time: Option<Time>,
        /// The parameters.
        parameters: Vec<Parameter>,
    },
    /// Comes just before it leaves: how many messages its program has taken in all. The rest count as undelivered.
    Taken(u64),
}

impl Request {
    /// The topic and the timestamp, if it sends a message.
    pub fn message(&self) -> Option<(&str, Option<Time>)> {
        match self {
            Self::Send { topic, time, .. } | Self::SendInteraction { topic, time, .. } => Some((topic, *time)),
            _ => None,
        }
    }

    /// The bytes of the payload or parameters that it sends.
    pub fn payload_len(&self) -> usize {
        match self {
            Self::Send { payload, .. } => payload.len(),
            Self::SendInteraction { parameters, .. } => parameters.iter().map(Parameter::size).sum(),
            _ => 0,
        }
    }
}

/// What the RTI tells a native federate.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Callback {
    /// No message in timestamp order will be sent below this time.
    Lbts(Time),
    /// A message has arrived.
    Message {
        /// The order in which this federate gets it.
        order: Order,
        /// The message.
        message: Arc<Message>,
    },
    /// A message that it already has was withdrawn.
    Retracted {
        /// The message's sender.
        sender: String,
        /// The message's serial.
        serial: Serial,
    },
    /// Ends the open advance or enabling, at this time.
    Grant(Time),
    /// Answers [`Request::QueryBounds`].
    Bounds(Bounds),
    /// A synchronisation point is open.
    Announced(String),
    /// Everyone has reached a synchronisation point.
    Synchronized(String),
    /// A request had no effect.
    Refused {
        /// The request.
        serial: Serial,
        /// Why not.
        reason: String,
    },
}

/// A message, as a native federate gets it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Message {
    /// The sending federate's name.
    pub sender: String,
    /// Of the request that sent it.
    pub serial: Serial,
    /// The topic, as the receiver subscribed to it.
    pub topic: String,
    /// The timestamp.
    pub time: Option<Time>,
    /// The parameters of an interaction.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub parameters: Vec<Parameter>,
    /// The payload. IEEE 1516 federates know it as the user-supplied tag.
    #[serde(with = "serde_bytes")]
    pub payload: Vec<u8>,
}

impl Message {
    /// The bytes of its names and values.
    pub fn size(&self) -> usize {
        let parameters: usize = self.parameters.iter().map(Parameter::size).sum();
        self.sender.len() + self.topic.len() + parameters + self.payload.len()
    }
}

/// One named value of an interaction.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Parameter {
    /// Its name in the object model.
    pub name: String,
    /// Its value, encoded as the object model says.
    #[serde(with = "serde_bytes")]
    pub value: Vec<u8>,
}

impl Parameter {
    fn size(&self) -> usize {
        size_of::<Self>() + self.name.len() + self.value.len()
    }
}
