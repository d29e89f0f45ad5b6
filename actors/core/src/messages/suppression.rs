//! What the scheduler tells the Dnet and Ndt actors.

use std::sync::Arc;

use tagline_protocol::{FederateId, Tag};

use super::SessionId;
use crate::topology::Topology;

#[derive(Clone, Debug)]
pub enum SuppressionInput {
    TopologyChanged(Arc<Topology>),
    /// Reports come before needs, so that no need is held against a NET that has already met it.
    Activity(Vec<Activity>),
}

#[derive(Clone, Debug)]
pub enum Activity {
    /// A federate that could be kept quiet has reported or written.
    Sender(Sender),
    /// A stock federate with no downstream keeps announcing tags that it was already granted.
    ChattySink { federate: FederateId, session_id: SessionId },
    /// The earliest event that the federate needs a grant for, or `None` if it has yet to say.
    Need { federate: FederateId, need: Option<Tag> },
}

#[derive(Clone, Copy, Debug)]
pub struct Sender {
    pub federate: FederateId,
    pub session_id: SessionId,
    pub native: bool,
    /// Its promise.
    pub net: Tag,
    pub stats: ReportStats,
}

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
