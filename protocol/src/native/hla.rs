//! HLA time management: what a federate requests, and how the RTI calls it back.

mod standing;

use std::sync::Arc;

use serde::{Deserialize, Serialize};
pub use standing::{MAX_NAME_LEN, MAX_TOPICS, Pending, Refusal, Service, Standing};

/// Logical time, or a span of it, in whole ticks. The federation chooses what a tick stands for.
pub type Time = u64;

/// Later than every timestamp. Sums saturate here.
pub const FOREVER: Time = Time::MAX;

/// A federate's requests are numbered from 0 in the order sent, the refused ones included.
pub type Serial = u64;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Request {
    Publish {
        topic: String,
        order: Order,
    },
    Unpublish(String),
    Subscribe(String),
    Unsubscribe(String),
    Send {
        topic: String,
        time: Option<Time>,
        #[serde(with = "serde_bytes")]
        payload: Vec<u8>,
    },
    /// Withdraws the message of an earlier `Send`.
    Retract {
        serial: Serial,
        time: Time,
    },
    /// With this lookahead. Answered by a grant.
    EnableRegulation(Time),
    DisableRegulation,
    /// Answered by a grant.
    EnableConstraint,
    DisableConstraint,
    SetLookahead(Time),
    SetAsynchronousDelivery(bool),
    /// Answered by a grant.
    Advance {
        kind: Advance,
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
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Callback {
    /// No message in timestamp order will be sent below this time.
    Lbts(Time),
    Message {
        order: Order,
        message: Arc<Message>,
    },
    Retracted {
        sender: String,
        serial: Serial,
    },
    /// Ends the open advance or enabling, at this time.
    Grant(Time),
    Bounds(Bounds),
    Announced(String),
    Synchronized(String),
    /// The request had no effect.
    Refused {
        serial: Serial,
        reason: String,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Message {
    pub sender: String,
    /// Of the request that sent it.
    pub serial: Serial,
    pub topic: String,
    pub time: Option<Time>,
    #[serde(with = "serde_bytes")]
    pub payload: Vec<u8>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Order {
    /// Sorted by timestamp, and never in the receiver's past.
    Timestamp,
    /// As it reached the RTI.
    Receive,
}

/// The five ways to ask for a time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Advance {
    /// TAR: that time, with every message through it.
    Time,
    /// TARA: that time, at which more messages may follow.
    TimeAvailable,
    /// NER: that time or the next message's, with every message at it.
    NextMessage,
    /// NERA: that time or the next message's, at which more messages may follow.
    NextMessageAvailable,
    /// Every queued message at once, and as much of that time as is safe.
    Flush,
}

impl Advance {
    /// Whether the granted time is over, for sending and for receiving.
    pub const fn closes(self) -> bool {
        matches!(self, Self::Time | Self::NextMessage)
    }

    pub const fn stops_at_messages(self) -> bool {
        matches!(self, Self::NextMessage | Self::NextMessageAvailable)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Bounds {
    /// The least timestamp that the others can still send, unless none of them regulates.
    pub galt: Option<Time>,
    /// The least timestamp that can still be received: GALT, or that of a message queued below it.
    pub lits: Option<Time>,
}
