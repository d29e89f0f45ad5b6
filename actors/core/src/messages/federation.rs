//! What the Federation is told, and how a run ends.

use super::{Failure, Undelivered};
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use tagline_protocol::{ClockSync, Dependencies, FederateId, Neighbours, Tag};

use crate::SessionId;
use crate::topology::{Mismatch, Topology};

#[derive(Clone, Debug)]
pub enum ToFederation {
    /// A connection was accepted from `peer`, which reached us at `local`.
    Opened {
        session_id: SessionId,
        peer: SocketAddr,
        local: IpAddr,
    },
    Session(SessionId, SessionEvent),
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
        report: DepartureReport,
    },
    /// The scheduler caught a federate breaking its word, and no longer listens to it.
    Expel {
        federate: FederateId,
        reason: String,
    },
    /// A message came for a federate that had gone without resigning. Said once for each such receiver.
    Unhandled {
        from: FederateId,
        to: FederateId,
    },
    /// The scheduler has fixed the stop tag.
    StopFixed(Tag),
    /// The run cannot go on.
    Abort(Failure),
    /// Whoever launched the federate has seen its process crash or fail.
    ProcessFailed {
        federate: FederateId,
        reason: String,
    },
    /// A federate that may not have joined yet never will.
    AbandonStart,
    /// Only for the membership of an HLA federation.
    Hla(super::ToMembership),
    Interrupt,
}

/// SuppressionInput from one connection.
#[derive(Clone, Debug)]
pub enum SessionEvent {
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
    /// It iterates within instants, so the run must stop only at the end of one. Comes before its proposal.
    Iterates,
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
    Disconnected,
    Error(String),
}

/// Why a topology was asked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    Start,
    Departure,
    /// To see whether a transient fits.
    Vet(SessionId),
    /// To start it.
    Admit(SessionId),
}

/// What a departed federate left behind.
#[derive(Clone, Debug, Default)]
pub struct DepartureReport {
    /// Whether it had events or messages that it never reported finishing.
    pub work_undone: bool,
    /// The sender of a message that it left unhandled and that lies before the stop tag, unless it resigned.
    pub unhandled_from: Option<FederateId>,
    /// Its receivers that may wait on a port of its whose number the RTI never saw. Those that are still on a
    /// zero-delay cycle without it cannot be released.
    pub blocked_peers: Vec<FederateId>,
    /// All the federation's messages that were found undeliverable since the last report.
    pub undelivered: Undelivered,
}

impl Ending {
    /// Why the federate went, as a log line says it.
    pub fn reason(&self) -> &str {
        match self {
            Self::Resigned => "it resigned",
            Self::Failed => "it reported a failure",
            Self::Disconnected => "its connection ended before its work was done",
            Self::Error(reason) => reason,
        }
    }
}
