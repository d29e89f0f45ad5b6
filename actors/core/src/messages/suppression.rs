//! What the Dnet and Ndt actors are told.

use std::sync::Arc;

use tagline_protocol::{FederateId, Tag};

use super::SessionId;
use crate::topology::{Edge, Topology};

/// Mail for the Dnet or the Ndt actor.
#[derive(Clone, Debug)]
pub enum SuppressionInput {
    /// From the scheduler: at the start, and whenever the membership has changed.
    TopologyChanged(Arc<Topology>),
    /// From the scheduler. Reports come before needs, so that no need is held against a NET that has already met it.
    Activity(Vec<Activity>),
    /// From the Graph: for the senders of a `ReachQuery`, in order and as far as there was room, all whom each
    /// reaches, with the least delay of any path.
    Reach(Vec<Vec<Edge>>),
}

/// One change that the scheduler has seen in a turn.
#[derive(Clone, Debug)]
pub enum Activity {
    /// A federate that could be kept quiet has reported or written.
    Sender(Sender),
    /// A stock federate with no downstream keeps announcing tags that it was already granted.
    ChattySink {
        /// The federate.
        federate: FederateId,
        /// Where its mail goes.
        session_id: SessionId,
    },
    /// A federate's next need has changed.
    Need {
        /// The federate.
        federate: FederateId,
        /// The earliest event that it needs a grant for, or `None` if it has yet to say.
        need: Option<Tag>,
    },
}

/// The state of a federate that could be kept quiet.
#[derive(Clone, Copy, Debug)]
pub struct Sender {
    /// The federate.
    pub federate: FederateId,
    /// Where its mail goes.
    pub session_id: SessionId,
    /// Whether it loses no NET and no DNET in a race, as a stock federate can.
    pub native: bool,
    /// Its promise.
    pub net: Tag,
    /// How it has reported so far.
    pub stats: ReportStats,
}

/// How often a federate reports, and how often it writes.
#[derive(Clone, Copy, Debug, Default)]
pub struct ReportStats {
    /// All NETs that it might have skipped.
    pub nets: u32,
    /// Those of them that came since the last message.
    pub silent_nets: u32,
    /// The logical time between the last two NETs.
    pub last_step_ns: i64,
    /// The logical time between the last two tags with a message.
    pub output_gap_ns: i64,
    /// The earliest message since the last report. It lowers the sender's threshold.
    pub output: Option<Tag>,
}
