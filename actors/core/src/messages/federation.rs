//! What a run's membership is told.

use std::collections::BTreeMap;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use tagline_protocol::{ClockSync, Dependencies, FederateId, Neighbours, Tag};

use super::{Failure, GraphAnswer, SessionId, ToMembership, Undelivered};

/// Mail for the actor that keeps the membership.
#[derive(Clone, Debug)]
pub enum ToFederation {
    /// A connection was accepted.
    Opened {
        /// Its session.
        session_id: SessionId,
        /// Where it comes from.
        peer: SocketAddr,
        /// The address at which it reached the RTI.
        local: IpAddr,
    },
    /// Something happened in a session.
    Session(SessionId, SessionEvent),
    /// The Graph has answered.
    Graph(GraphAnswer),
    /// The scheduler has fixed a transient's first tag.
    Reserved {
        /// The transient.
        federate: FederateId,
        /// Its first tag, or FOREVER if a federate that it reaches has been granted all of time.
        first: Tag,
    },
    /// The scheduler has delivered all that it will of a departed federate's messages.
    Left {
        /// The federate.
        federate: FederateId,
        /// What it left behind.
        report: DepartureReport,
    },
    /// The scheduler caught a federate breaking its word, and no longer listens to it.
    Expel {
        /// The federate.
        federate: FederateId,
        /// What it did.
        reason: String,
    },
    /// A message came for a federate that had gone without resigning. Said once for each such receiver.
    Unhandled {
        /// The sender.
        from: FederateId,
        /// The receiver.
        to: FederateId,
    },
    /// The scheduler has fixed the stop tag.
    StopFixed(Tag),
    /// The run cannot go on.
    Abort(Failure),
    /// Whoever launched the federate has seen its process crash or fail.
    ProcessFailed {
        /// The federate.
        federate: FederateId,
        /// How the process ended.
        reason: String,
    },
    /// Whoever launched a native transient will not start it again.
    Retire {
        /// The transient.
        federate: FederateId,
        /// Why that fails the run, if it does.
        failure: Option<String>,
    },
    /// Whoever launched the federate has seen its process end without failing.
    ProcessExited(FederateId),
    /// A federate that may not have joined yet never will.
    AbandonStart,
    /// Only for the membership of an HLA federation.
    Hla(ToMembership),
    /// The run is to end now, though nothing has failed.
    Interrupt,
}

/// What a session tells the membership.
#[derive(Clone, Debug)]
pub enum SessionEvent {
    /// A stock federate that knows the federation id asks for a federate id.
    Claim {
        /// The id.
        federate: FederateId,
        /// Whether it may come and go.
        transient: bool,
    },
    /// A native federate that knows the federation id asks for a name.
    ClaimName(String),
    /// It has finished its handshake.
    Declared(Declaration),
    /// It has shown that the federation was compiled with LF 0.9.
    SpeaksLf09,
    /// It iterates within instants, so the run must stop only at the end of one. Comes before its proposal.
    Iterates,
    /// It listens for its peers on this port.
    Advertise(Option<u16>),
    /// It asks where it can dial this peer.
    Query(FederateId),
    /// It wants to hear whenever this transient comes and goes.
    SendsToTransient(FederateId),
    /// A stock federate is ready to start.
    Propose {
        /// The earliest start that suits it, by its own clock.
        proposal: Tag,
        /// Whether it may be a TypeScript federate.
        typescript: bool,
    },
    /// A native federate is ready to start, by the RTI's clock.
    ProposeNative(Dependencies),
    /// It asks for a stop at this tag or later.
    StopRequest(Tag),
    /// It can stop at this tag or later.
    StopReply(Tag),
    /// Its session may outlive its connection.
    Resume(ResumeEvent),
    /// It will report nothing more.
    Ended {
        /// How it went.
        ending: Ending,
        /// Whether it is a stock federate that had been sent a DNET.
        got_dnet: bool,
    },
    /// Its transport is closed. Nothing follows.
    Closed,
}

/// What happens to a session that can resume.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ResumeEvent {
    /// It has become such a session.
    Enabled,
    /// It has lost its connection.
    CutOff,
    /// It has a new one.
    Resumed,
}

/// What a tag federate said of itself in its handshake.
#[derive(Clone, Debug)]
pub struct Declaration {
    /// Its logical connections.
    pub neighbours: Arc<Neighbours>,
    /// The clock synchronisation that it expects.
    pub clock: ClockSync,
    /// The shortest round trip over the network that the handshake took.
    pub round_trip: Duration,
}

/// How a federate's session ended.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Ending {
    /// It said that it had finished.
    Resigned,
    /// It said that it had failed.
    Failed,
    /// Its stream ended between frames. That is a crash, or how a Python federate always leaves.
    Disconnected,
    /// Anything else, with the reason.
    Error(String),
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
    /// By receiver, how many of those were for a transient that was away.
    pub missed: BTreeMap<FederateId, u64>,
}
