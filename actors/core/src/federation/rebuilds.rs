//! New topologies after departures, and the federates whose fate depends on them.

use std::mem;
use std::time::Duration;

use tagline_protocol::FederateId;

use crate::messages::{Mail, Node, ToGraph};
use crate::topology::Topology;
use crate::{Effects, SessionId};

/// A new topology costs the scheduler time for every federate, and at the end of a run they all
/// leave. So rebuilds are this far apart for each `SPACING_SCALE` federates. A stale one is safe.
const SPACING: Duration = Duration::from_millis(10);
const SPACING_SCALE: u16 = 256;

/// A federate that may wait on a port of a lost one, whose number the RTI never saw.
///
/// Off a zero-delay cycle, a TAG releases it. On one it gets only PTAGs, and the RTI cannot make up the missing ABS.
#[derive(Clone, Copy, Debug)]
pub struct BlockedPeer {
    pub federate: FederateId,
    pub session_id: SessionId,
    pub lost: FederateId,
}

#[derive(Clone, Debug)]
pub struct Rebuilds {
    spacing: Duration,
    is_outdated: bool,
    not_before: Duration,
    /// To be judged by the next topology that is asked for.
    blocked_peers: Vec<BlockedPeer>,
    /// Present while the Graph is at work, with those to be judged by its answer.
    in_progress: Option<Vec<BlockedPeer>>,
}

impl Rebuilds {
    pub fn new(federates: u16) -> Self {
        Self {
            spacing: SPACING * u32::from(federates / SPACING_SCALE),
            is_outdated: false,
            not_before: Duration::ZERO,
            blocked_peers: Vec::new(),
            in_progress: None,
        }
    }

    /// Notes that the scheduler's topology has the edges of a federate that is gone.
    pub fn outdate(&mut self) {
        self.is_outdated = true;
    }

    pub fn add_blocked_peer(&mut self, peer: BlockedPeer) {
        self.blocked_peers.push(peer);
        self.outdate();
    }

    pub fn deadline(&self) -> Option<Duration> {
        (self.is_outdated && self.in_progress.is_none()).then_some(self.not_before)
    }

    /// Asks the Graph for a new topology, if one is due.
    pub fn request_if_due(&mut self, nodes: impl FnOnce() -> Vec<Option<Node>>, effects: &mut impl Effects) {
        let uptime = effects.now().uptime;
        if self.deadline().is_some_and(|due| due <= uptime) {
            self.is_outdated = false;
            self.not_before = uptime + self.spacing;
            self.in_progress = Some(mem::take(&mut self.blocked_peers));
            effects.send(Mail::Graph(ToGraph::Rebuild(nodes())));
        }
    }

    /// Takes the Graph's answer. Returns the blocked peers that nothing can release.
    pub fn finish(&mut self, topology: &Topology) -> Vec<BlockedPeer> {
        let mut peers = self.in_progress.take().unwrap_or_default();
        peers.retain(|peer| topology.cycle_of(peer.federate).is_some());
        peers
    }
}
