//! What a scheduler is told, and what it hands to connections.

use std::sync::Arc;
use std::time::Duration;

use tagline_protocol::lf::{Absent, MessageHeader};
use tagline_protocol::{FederateId, Tag};

use crate::graph::{Topology, Wire};
use crate::lbts::ToLbts;
use crate::{Link, Rope};

#[derive(Clone, Debug)]
pub enum ToScheduler {
    /// Comes once, before anything else.
    Begin {
        start: Tag,
        topology: Arc<Topology>,
        roster: Vec<Entry>,
        wires: Vec<Wire>,
    },
    Reports(Batch),
    /// The delivery that asked for a receipt has been written.
    Receipt {
        federate: FederateId,
        link: Link,
    },
    /// Follows the federate's last batch. Answered by `Left`.
    Leave(FederateId),
    /// A transient wants to start, at `proposal` or later. Answered by `Reserved` once `cycle`, the
    /// federates on cycles that it closes or on zero-delay ones that it feeds, have finished all earlier tags.
    Reserve {
        federate: FederateId,
        proposal: Tag,
        cycle: Vec<FederateId>,
    },
    /// The membership has changed. A transient that starts with this topology has been told so.
    Rewire {
        topology: Arc<Topology>,
        admitted: Option<(FederateId, Traits)>,
    },
    VoteOpened,
    Stop(Tag),
    /// An HLA federation has this, `Receipt` and `Leave`, and none of the rest.
    Hla(ToLbts),
}

/// A federate id's part in the run, as it stands at the start.
#[derive(Clone, Copy, Debug)]
pub struct Entry {
    pub transient: bool,
    pub present: Option<Traits>,
}

/// What the handshake showed about a federate.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Traits {
    pub link: Link,
    pub dialect: Dialect,
    pub round_trip: Duration,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Dialect {
    /// The C runtime, Python included, from LF 0.10 on.
    C,
    /// Dies of a DNET, and reports nothing for a tag that it was already granted.
    Lf09,
    /// Misreads a frame that is split between reads, and sends physical connections through the RTI.
    TypeScript,
    /// Tagline's own protocol.
    Native,
}

/// All that one read brought from one federate, in order.
#[derive(Clone, Debug)]
pub struct Batch {
    pub from: FederateId,
    pub link: Link,
    pub reports: Vec<Report>,
    /// The payloads of the [`Report::Message`]s, end to end.
    pub payloads: Vec<u8>,
}

#[derive(Clone, Debug)]
pub enum Report {
    Net(Tag),
    Ltc(Tag),
    Message(MessageHeader),
    /// A message that took more than one read.
    Bulk(Box<(MessageHeader, Rope)>),
    Absent(Absent),
    /// Goes to the Federation too, but must not be overtaken here by the NET that follows it.
    StopRequest(Tag),
}

/// One turn's traffic for one federate. The grant is written after the parcels that it covers.
#[derive(Clone, Debug)]
pub struct Delivery {
    /// Messages and ABS, packed as LF frames.
    pub parcels: Rope,
    pub grant: Option<Grant>,
    pub wants_receipt: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Grant {
    /// TAG: all input through this tag has been delivered.
    Final(Tag),
    /// PTAG: only the federate's own zero-delay cycle can still send at this tag.
    Provisional(Tag),
}
