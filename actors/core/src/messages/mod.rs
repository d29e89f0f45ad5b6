//! All the mail that actors exchange.
//!
//! Every actor has one mailbox, which it reads in the order in which mail was posted. A handler runs to its end before
//! any of the mail that it posted is read. Nothing else is ordered.

mod federation;
mod graph;
mod hla;
mod outcome;
mod session;
mod suppression;
mod tags;

use std::net::SocketAddr;
use std::sync::Arc;

pub use federation::*;
pub use graph::*;
pub use hla::*;
pub use outcome::*;
pub use session::*;
pub use suppression::*;
use tagline_protocol::{FederateId, Record, RecordedEnd};
pub use tags::*;

use crate::topology::Ports;

/// Names one session. Never used twice, and later sessions get larger numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SessionId(pub u64);

/// A message, and the actor that it is for.
#[derive(Clone, Debug)]
pub enum Mail {
    /// For one federate's session.
    Session(SessionId, ToSession),
    /// For the actor that keeps the membership.
    Federation(ToFederation),
    /// For the Graph.
    Graph(ToGraph),
    /// For the scheduler of a tag federation.
    TagScheduler(TagInput),
    /// For the scheduler of an HLA federation.
    HlaScheduler(HlaInput),
    /// For the DNET calculator.
    Dnet(SuppressionInput),
    /// For the NDT calculator.
    Ndt(SuppressionInput),
    /// For runtime clock synchronisation.
    Clock(ToClock),
    /// For the recording and the trace.
    Monitor(ToMonitor),
    /// For the runtime: the run is ending, and nobody else can join.
    Closing,
    /// For the runtime: the run is over and every session is closed.
    End(Conclusion),
}

/// What the Clock is told.
#[derive(Clone, Copy, Debug)]
pub enum ToClock {
    /// Keeps a federate in step from the start time on.
    Follow {
        /// The federate.
        federate: FederateId,
        /// Where it listens for readings.
        address: SocketAddr,
        /// The start time.
        start_ns: i64,
    },
    /// The federate has left.
    Forget(FederateId),
}

/// What the Monitor is told.
#[derive(Clone, Debug)]
pub enum ToMonitor {
    /// The signals of one turn.
    Records(Vec<Record>),
    /// A federate has joined under a name of its own.
    Name(FederateId, Arc<str>),
    /// A native federate has started, with these ports.
    Ports(Arc<Ports>),
    /// The values that a federate sent in one turn, encoded for the results.
    Rows(Vec<u8>),
    /// What the session of the federate with this name has seen in one turn.
    Observed(Arc<str>, Vec<Observation>),
    /// The run is over, and ended so if that is known: hand on what is left, and hang up.
    Finish(Option<Box<RecordedEnd>>),
}

/// Something that a run's summary may remark on.
#[derive(Clone, Debug)]
pub enum Observation {
    /// The federate has handled an event this long after its time.
    Lag(std::time::Duration),
    /// It will send on this HLA topic.
    Published(String),
    /// It has asked for this HLA topic.
    Subscribed(String),
}
