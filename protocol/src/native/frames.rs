use serde::{Deserialize, Serialize};

use super::Route;
use super::auth::Nonce;
use super::resume::{Attached, Resume, SessionClaim};
use crate::hla;
use crate::lf::auth::Mac;
use crate::{Delay, Dependencies, Tag};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FromClient<'a> {
    Hello {
        version: u32,
        federation: &'a str,
    },
    Join(Box<Join>),
    Net(Tag),
    Ltc(Tag),
    /// An output port, the sender's current tag, and the payload. The RTI adds the delays.
    Send(&'a str, Tag, #[serde(with = "serde_bytes")] &'a [u8]),
    /// As `Send`, on one connection only: that with this place among the port's [`Welcome::connections`].
    SendTo(&'a str, u32, Tag, #[serde(with = "serde_bytes")] &'a [u8]),
    /// An output port of a zero-delay cycle stays silent at this tag, on each connection that has had no write.
    Absent(&'a str, Tag),
    StopRequest(Tag),
    StopReply(Tag),
    /// The most nanoseconds by which it has handled an event after that event's time.
    Lag(u64),
    Hla(hla::Request),
    Resign,
    Fail(&'a str),
    /// In place of `Hello`, on a connection that is for a session which has begun.
    Reconnect {
        version: u32,
        federation: &'a str,
    },
    /// In place of `Join`, after `Reconnect`.
    Resume(Box<Resume>),
    /// How many of the session's bytes it has.
    Ack(u64),
    /// It has the RTI's last frame, and will not resume.
    Goodbye,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ToClient<'a> {
    Challenge(#[serde(with = "serde_bytes")] Nonce),
    Welcome(Box<Welcome>),
    Start(Box<Start>),
    /// An index into [`Welcome::inputs`], the tag of arrival, and the payload.
    Message(u16, Tag, #[serde(with = "serde_bytes")] &'a [u8]),
    Absent(u16, Tag),
    Tag(Tag),
    Ptag(Tag),
    /// All input through `tag` has been delivered, except what the client's own output at `since`
    /// or later causes. That takes at least `round_trip` to come back.
    Lease {
        tag: Tag,
        since: Tag,
        round_trip: Delay,
    },
    Dnet(Tag),
    Ndt(Tag),
    StopRequest(Tag),
    StopGranted(Tag),
    /// Who is lost, and why. Only for the run's first loss, and only if [`Extras::wants_loss`].
    Loss(&'a str),
    Hla(hla::Callback),
    /// The RTI's last frame on this connection.
    Error(&'a str),
    /// Answers the `Join` or the `Resume` of a session that can resume.
    Attached(Box<Attached>),
    /// How many of the session's bytes it has.
    Ack(u64),
    /// Asks for an `Ack`, without which the client's senders may have to wait.
    AckRequest,
    /// It has the client's `Resign` or `Fail`. Only a session that can resume is told.
    Goodbye,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Join {
    pub name: String,
    #[serde(with = "serde_bytes")]
    pub nonce: Nonce,
    #[serde(with = "serde_bytes")]
    pub proof: Mac,
    pub role: Role,
    #[serde(default, skip_serializing_if = "Extras::is_default")]
    pub extras: Extras,
}

/// What a federate may say of itself when it joins.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Extras {
    /// The run must stop only at the last microstep of an instant.
    pub iterates: bool,
    /// It checks the names of its ports itself, and may name ports that have no connection.
    pub declares_ports: bool,
    /// It understands [`ToClient::Loss`].
    pub wants_loss: bool,
    /// How it sees this connection.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub route: Option<Route>,
    /// It knows [`Start::first`], so it can be a transient.
    pub may_start_late: bool,
    /// It can resume this session.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub session: Option<SessionClaim>,
}

impl Extras {
    fn is_default(&self) -> bool {
        *self == Self::default()
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    Tags(Dependencies),
    Hla,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Welcome {
    #[serde(with = "serde_bytes")]
    pub proof: Mac,
    /// One for each incoming connection.
    pub inputs: Vec<Input>,
    pub outputs: Vec<String>,
    pub max_payload: u32,
    /// One for each outgoing connection.
    #[serde(default)]
    pub connections: Vec<Outgoing>,
    /// How long the RTI's host may leave TCP unanswered before the client gives up.
    #[serde(default)]
    pub dead_host_timeout_ns: Option<u64>,
    /// Whether the RTI wants the writes to outputs that have no connection, for its results.
    #[serde(default)]
    pub wants_results: bool,
    /// Whether the RTI wants [`FromClient::Lag`].
    #[serde(default)]
    pub wants_lag: bool,
    /// Whether the RTI offers shared memory. The client must take it before it sends anything more, or not at all.
    #[serde(default)]
    pub shared_memory: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Input {
    pub port: String,
    /// The sending federate's name.
    pub from: String,
    /// The sender's output.
    #[serde(default)]
    pub from_port: String,
}

/// A connection from one of the client's outputs.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Outgoing {
    pub port: String,
    /// The receiving federate's name.
    pub to: String,
    /// The receiver's input.
    pub to_port: String,
    pub delay: Delay,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Start {
    /// From now until logical time 0. Negative if that has passed.
    pub starts_in_ns: i64,
    pub real_time: bool,
    pub stop: Option<Tag>,
    /// The inputs that come undelayed from the client's own zero-delay cycle, in an order in which
    /// waiting for each in turn cannot deadlock.
    pub cycle_inputs: Vec<u16>,
    /// The outputs that go undelayed into that cycle.
    pub cycle_outputs: Vec<String>,
    /// A transient's first tag. Any other federate starts at 0.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub first: Option<Tag>,
}
