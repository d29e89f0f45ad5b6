//! New topologies after departures and for arrivals, and the federates whose fate depends on them.

use std::mem;
use std::time::Duration;

use tagline_protocol::FederateId;

use super::admissions::Admissions;
use super::slots::Slots;
use crate::messages::{Mail, Newcomer, ToGraph};
use crate::{Effects, SessionId};

/// A new topology costs the scheduler time for every federate, and at the end of a run they all
/// leave. So rebuilds are this far apart for each `SPACING_SCALE` federates. A stale one is safe.
const SPACING: Duration = Duration::from_millis(10);
/// The same while a transient waits for one. It is several times what a topology costs.
const ADMISSION_SPACING: Duration = Duration::from_millis(1);
const SPACING_SCALE: u16 = 256;

/// The least time between two topologies that are built for transients' sake.
pub fn admission_spacing(federates: u16) -> Duration {
    ADMISSION_SPACING * u32::from(federates / SPACING_SCALE)
}

/// A federate that may wait on a port of a lost one, whose number the RTI never saw.
///
/// Off a zero-delay cycle, a TAG releases it. On one it gets only PTAGs, and the RTI cannot make up the missing ABS.
#[derive(Clone, Copy, Debug)]
pub struct BlockedPeer {
    pub federate: FederateId,
    pub session_id: SessionId,
    pub lost: FederateId,
}

/// Those who wait for the topology that the Graph is building.
#[derive(Clone, Debug, Default)]
pub struct Rebuild {
    /// They are judged by it.
    pub blocked_peers: Vec<BlockedPeer>,
    /// They start with it.
    pub newcomers: Vec<Newcomer>,
}

#[derive(Clone, Debug)]
pub struct Rebuilds {
    federates: u16,
    /// How long after the last the next one is due, if one is needed.
    spacing: Option<Duration>,
    last_requested: Option<Duration>,
    /// To be judged by the next topology that is asked for.
    blocked_peers: Vec<BlockedPeer>,
    in_progress: Option<Rebuild>,
}

impl Rebuilds {
    pub fn new(federates: u16) -> Self {
        Self { federates, spacing: None, last_requested: None, blocked_peers: Vec::new(), in_progress: None }
    }

    /// Notes that the scheduler's topology has the edges of a federate that is gone.
    pub fn outdate(&mut self) {
        self.spacing.get_or_insert(SPACING * u32::from(self.federates / SPACING_SCALE));
    }

    /// Notes that a transient needs only a topology to start.
    pub fn outdate_for_newcomer(&mut self) {
        self.spacing = Some(admission_spacing(self.federates));
    }

    pub fn add_blocked_peer(&mut self, peer: BlockedPeer) {
        self.blocked_peers.push(peer);
        self.outdate();
    }

    pub fn deadline(&self) -> Option<Duration> {
        let spacing = self.spacing.filter(|_| self.in_progress.is_none())?;
        Some(self.last_requested.map_or(Duration::ZERO, |last| last + spacing))
    }

    /// Asks the Graph for a new topology, if one is due.
    pub fn request_if_due(&mut self, slots: &Slots, admissions: &Admissions, effects: &mut impl Effects) {
        let uptime = effects.now().uptime;
        if self.deadline().is_some_and(|due| due <= uptime) {
            self.spacing = None;
            self.last_requested = Some(uptime);
            let blocked_peers = mem::take(&mut self.blocked_peers);
            self.in_progress = Some(Rebuild { blocked_peers, newcomers: admissions.reserved() });
            effects.send(Mail::Graph(ToGraph::Rebuild(slots.nodes(|id| admissions.first_tag(id).is_some()))));
        }
    }

    /// The Graph has answered.
    pub fn finish(&mut self) -> Rebuild {
        self.in_progress.take().unwrap_or_default()
    }

    /// Has a topology that cannot be used built again.
    pub fn repeat(&mut self, rebuild: Rebuild) {
        self.blocked_peers.extend(rebuild.blocked_peers);
        self.outdate_for_newcomer();
    }
}
