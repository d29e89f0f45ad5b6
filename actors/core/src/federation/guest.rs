use std::collections::BTreeSet;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use tagline_protocol::{Dependencies, FederateId, Neighbours, Tag};

use crate::SessionId;
use crate::messages::{Declaration, Ending};

/// One open connection.
#[derive(Clone, Debug)]
pub struct Guest {
    pub peer: SocketAddr,
    pub local: IpAddr,
    /// The seat that it holds or is next in line for.
    pub federate: Option<FederateId>,
    pub declaration: Option<Declaration>,
    pub proposal: Option<Tag>,
    /// How far its proposal was ahead of our clock.
    pub clock_offset_ns: i64,
    pub typescript: bool,
    pub native: Option<Dependencies>,
    /// Where its peers can dial it.
    pub port: Option<u16>,
    /// The target of its last address query, if the answer was "not known".
    pub unanswered: Option<FederateId>,
    /// When its handshake, or its time to close, runs out.
    pub deadline: Option<Duration>,
    pub dismissed: bool,
}

impl Guest {
    pub fn new(peer: SocketAddr, local: IpAddr) -> Self {
        Self {
            peer,
            local,
            federate: None,
            declaration: None,
            proposal: None,
            clock_offset_ns: 0,
            typescript: false,
            native: None,
            port: None,
            unanswered: None,
            deadline: None,
            dismissed: false,
        }
    }

    /// Its address as `asker` can dial it. One that came over loopback is on the RTI's own host.
    pub fn ip_for(&self, asker: &Self) -> Ipv4Addr {
        let remote_asker = self.is_local() && !asker.is_local();
        match if remote_asker { asker.local } else { self.peer.ip() }.to_canonical() {
            IpAddr::V4(ip) => ip,
            IpAddr::V6(ip) if ip.is_loopback() => Ipv4Addr::LOCALHOST,
            IpAddr::V6(_) => Ipv4Addr::UNSPECIFIED,
        }
    }

    pub fn is_local(&self) -> bool {
        self.peer.ip().to_canonical().is_loopback()
    }
}

/// One federate id.
#[derive(Clone, Debug, Default)]
pub struct Seat {
    pub state: State,
    pub transient: bool,
    /// What its last occupant declared.
    pub neighbours: Option<Arc<Neighbours>>,
    /// A transient that takes over when the occupant has left.
    pub successor: Option<SessionId>,
    /// When its last occupant left, by the wall clock.
    pub vacated_ns: Option<i64>,
    /// Federates that dial this transient themselves.
    pub senders: BTreeSet<FederateId>,
    /// Whether the stop vote still needs its answer.
    pub owes_vote: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum State {
    #[default]
    Vacant,
    Joining(SessionId),
    /// It waits for its start time.
    Proposed(SessionId),
    /// It proposed and then went before the start. The run can start without it, and it may return.
    Deserted {
        failed: bool,
    },
    Running(SessionId),
    /// The scheduler has yet to confirm that it is gone.
    Leaving {
        ending: Ending,
        got_dnet: bool,
    },
    Gone,
}

impl State {
    pub fn session_id(&self) -> Option<SessionId> {
        match *self {
            Self::Joining(session_id) | Self::Proposed(session_id) | Self::Running(session_id) => Some(session_id),
            Self::Vacant | Self::Deserted { .. } | Self::Leaving { .. } | Self::Gone => None,
        }
    }
}
