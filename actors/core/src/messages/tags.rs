//! What the scheduler of a tag federation is told.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use tagline_protocol::{Absent, FederateId, MessageHeader, Tag};

use super::{Impact, SessionId};
use crate::habits::Habits;
use crate::topology::{PortConnection, Topology};

/// Mail for a tag scheduler.
#[derive(Clone, Debug)]
pub enum TagInput {
    /// Comes once, before anything else.
    Begin {
        /// The first tag.
        start: Tag,
        /// Who sends to whom.
        topology: Arc<Topology>,
        /// By federate id.
        roster: Vec<RosterEntry>,
        /// The connections that the settings name.
        connections: Vec<PortConnection>,
    },
    /// What a federate has said.
    Reports(Batch),
    /// The delivery that asked for a receipt has been written.
    Receipt {
        /// Its receiver.
        federate: FederateId,
        /// Tells a transient's instances apart.
        session_id: SessionId,
    },
    /// Follows the federate's last batch. Answered by `Left`.
    Leave(FederateId, Departure),
    /// Transients want to start. Each is answered by `Reserved`, in any order.
    Reserve(Reservations),
    /// This transient is not expected back, so nobody need wait for it once it is away.
    Retire(FederateId),
    /// The membership has changed.
    TopologyChanged {
        /// The new topology.
        topology: Arc<Topology>,
        /// The transients that start with this topology, and have been told so.
        admitted: Vec<(FederateId, Participant)>,
    },
    /// The federates have been asked for their votes on a stop tag.
    VoteOpened,
    /// All have voted, and this is the latest vote. Answered by `StopFixed`, with this tag or a later one.
    Stop(Tag),
}

/// A federate id's part in the run, as it stands at the start.
#[derive(Clone, Copy, Debug)]
pub struct RosterEntry {
    /// Whether it may come and go.
    pub transient: bool,
    /// The federate that starts under this id.
    pub present: Option<Participant>,
}

/// What the handshake showed about a federate.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Participant {
    /// Where its mail goes.
    pub session_id: SessionId,
    /// How it behaves.
    pub habits: Habits,
    /// The network's round-trip time to it.
    pub rtt: Duration,
    /// How far its clock is ahead of the RTI's, judged by its start proposal.
    pub clock_offset_ns: i64,
}

/// How a federate went.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Departure {
    /// It said that it had finished.
    Resigned,
    /// Its stream ended between frames. That is how a Python federate finishes, and also how a killed one goes.
    Silent {
        /// Whether it is a transient that had been asked to make way.
        asked_to_leave: bool,
    },
    /// It failed or was expelled.
    Lost,
}

/// Asks for the first tags of transients that have come together.
#[derive(Clone, Debug)]
pub struct Reservations {
    /// Who will send to whom once they, and all that were asked for earlier, have started.
    pub topology: Arc<Topology>,
    /// One for each.
    pub newcomers: Vec<Reservation>,
    /// All transients, new or not, that send with no delay to a member of a zero-delay cycle.
    pub cycle_transients: Vec<FederateId>,
}

/// Asks for a transient's first tag.
#[derive(Clone, Debug)]
pub struct Reservation {
    /// The transient.
    pub federate: FederateId,
    /// The first tag is this or later.
    pub proposal: Tag,
    /// Whom its arrival affects.
    pub impact: Impact,
}

/// All that one read brought from one federate, in order.
#[derive(Clone, Debug)]
pub struct Batch {
    /// The federate.
    pub from: FederateId,
    /// Tells a transient's instances apart.
    pub session_id: SessionId,
    /// What it said.
    pub reports: Vec<Report>,
    /// The payloads of the [`Report::Message`]s, end to end.
    pub payloads: Vec<u8>,
}

/// One thing that a federate said.
#[derive(Clone, Debug)]
pub enum Report {
    /// NET: its next event is at this tag.
    Net(Tag),
    /// LTC: it has finished this tag.
    Ltc(Tag),
    /// A message whose payload is next in the batch's `payloads`.
    Message(MessageHeader),
    /// A message whose payload is a buffer of its own.
    LargeMessage(Box<(MessageHeader, Bytes)>),
    /// A large message has begun to arrive, and will take many reads. A scheduler that has no room for it can pause
    /// the sender. The next report is the `LargeMessage`, or `BeyondStop`.
    Incoming {
        /// Its receiver, or the first of them.
        to: FederateId,
        /// The size of its payload.
        length: u32,
    },
    /// A message that would arrive after `stop_after`, and was left out.
    BeyondStop,
    /// ABS: an output stays silent at a tag.
    Absent(Absent),
    /// Goes to the Federation too, but must not be overtaken here by the NET that follows it.
    StopRequest(Tag),
}
