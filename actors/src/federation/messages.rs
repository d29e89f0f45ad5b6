//! What the Federation is told, and how a run ends.

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use tagline_protocol::lf::{ClockSync, Neighbours};
use tagline_protocol::native::Dependencies;
use tagline_protocol::{FederateId, Tag};

use crate::Link;
use crate::graph::{Mismatch, Topology};

#[derive(Clone, Debug)]
pub enum ToFederation {
    /// A connection was accepted from `peer`, which reached us at `local`.
    Opened {
        link: Link,
        peer: SocketAddr,
        local: IpAddr,
    },
    Guest(Link, FromGuest),
    Built {
        purpose: Purpose,
        topology: Result<Arc<Topology>, Mismatch>,
    },
    /// The scheduler has fixed a transient's first tag.
    Reserved {
        federate: FederateId,
        first: Tag,
    },
    /// The scheduler has delivered all that it will of a departed federate's messages.
    Left {
        federate: FederateId,
        remains: Remains,
    },
    /// The scheduler caught a federate breaking its word, and no longer listens to it.
    Expel {
        federate: FederateId,
        reason: String,
    },
    /// A federate that may not have joined yet never will.
    AbandonStart,
    Interrupt,
}

/// News from one connection.
#[derive(Clone, Debug)]
pub enum FromGuest {
    Claim {
        federate: FederateId,
        transient: bool,
    },
    ClaimName(String),
    Declared(Declaration),
    SpeaksLf09,
    Advertise(Option<u16>),
    Query(FederateId),
    /// It wants to hear whenever this transient comes and goes.
    SendsToTransient(FederateId),
    Propose {
        proposal: Tag,
        typescript: bool,
    },
    /// A native federate starts by the RTI's clock.
    ProposeNative(Dependencies),
    StopRequest(Tag),
    StopReply(Tag),
    /// It will report nothing more.
    Ended {
        ending: Ending,
        got_dnet: bool,
    },
    /// Its socket is closed.
    Closed,
}

#[derive(Clone, Debug)]
pub struct Declaration {
    pub neighbours: Arc<Neighbours>,
    pub clock: ClockSync,
    /// The shortest one seen in the handshake.
    pub round_trip: Duration,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Ending {
    Resigned,
    /// It said that it had failed.
    Failed,
    /// Its stream ended between frames. That is a crash, or how a Python federate always leaves.
    Vanished,
    Broke(String),
}

/// What a departed federate left behind.
#[derive(Clone, Copy, Debug, Default)]
pub struct Remains {
    pub work_undone: bool,
    /// A member of a zero-delay cycle that may wait on a port whose number we never saw.
    pub strands: Option<FederateId>,
}

/// Why a topology was asked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    Start,
    Departure,
    /// To see whether a transient fits.
    Vet(Link),
    /// To start it.
    Admit(Link),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Verdict {
    /// Every federate ran to its end.
    Completed,
    /// A federate was lost, or the run could not start.
    Failed,
    Interrupted,
}
