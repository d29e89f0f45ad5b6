//! One process that holds a federate id, and what it has said of itself.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use tagline_config::{ClockSyncMode, Settings};
use tagline_protocol::{ClockSync, FederateId, Tag};

use crate::SessionId;
use crate::habits::Habits;
use crate::messages::{Declaration, NativeNode, Participant, PeerAddress};
use crate::sessions::Endpoints;
use crate::status::NativeMember;
use crate::topology::CyclePlan;

/// A federate's word that it is ready to start.
#[derive(Clone, Debug)]
pub struct Proposal {
    /// The earliest start that suits it.
    pub tag: Tag,
    /// How far that was ahead of the RTI's clock when it came.
    pub clock_offset_ns: i64,
    pub may_be_typescript: bool,
    /// Present for a native federate.
    pub native: Option<Arc<NativeNode>>,
}

/// One instance of a federate. A persistent federate has one, and a transient any number in turn.
#[derive(Clone, Debug)]
pub struct Instance {
    pub session_id: SessionId,
    pub endpoints: Endpoints,
    pub declaration: Option<Declaration>,
    pub proposal: Option<Proposal>,
    /// The port on which its peers can dial it.
    pub port: Option<u16>,
    /// The target of its last address query, if the answer was "not known".
    pub unanswered_query: Option<FederateId>,
    /// What a native member of a zero-delay cycle was told at its start.
    pub cycle_plan: Option<Arc<CyclePlan>>,
}

impl Instance {
    pub fn new(session_id: SessionId, endpoints: Endpoints) -> Self {
        Self {
            session_id,
            endpoints,
            declaration: None,
            proposal: None,
            port: None,
            unanswered_query: None,
            cycle_plan: None,
        }
    }

    pub fn native(&self) -> Option<&Arc<NativeNode>> {
        self.proposal.as_ref()?.native.as_ref()
    }

    /// How it goes through a tag, if it is a native member of a zero-delay cycle.
    pub fn cycle_member(&self) -> Option<NativeMember> {
        Some(NativeMember { plan: self.cycle_plan.clone()?, node: self.native()?.clone() })
    }

    /// Its address as `asker` can dial it. One that came over loopback is on the RTI's own host.
    pub fn address_for(&self, asker: &Self) -> PeerAddress {
        let ip = if self.is_local() && !asker.is_local() { asker.endpoints.local } else { self.endpoints.peer.ip() };
        let ip = match ip.to_canonical() {
            IpAddr::V4(ip) => ip,
            IpAddr::V6(ip) if ip.is_loopback() => Ipv4Addr::LOCALHOST,
            IpAddr::V6(_) => Ipv4Addr::UNSPECIFIED,
        };
        PeerAddress { ip, port: self.port }
    }

    /// Where it listens for clock readings during the run, if it does.
    pub fn clock_address(&self) -> Option<SocketAddr> {
        match self.declaration.as_ref()?.clock {
            ClockSync::Runtime { udp_port } => Some(SocketAddr::new(self.endpoints.peer.ip(), udp_port)),
            _ => None,
        }
    }

    /// Whether it has said nothing since the RTI's last round of clock synchronisation.
    pub fn may_await_clock_round(&self, settings: &Settings) -> bool {
        let synchronises = self.declaration.as_ref().is_some_and(|declared| declared.clock != ClockSync::Off);
        let has_gone_on = self.proposal.is_some() || self.port.is_some() || self.unanswered_query.is_some();
        synchronises && settings.clock.sync != ClockSyncMode::Off && !has_gone_on
    }

    /// What the scheduler needs to know of it.
    pub fn participant(&self, is_lf09: bool) -> Participant {
        let proposal = self.proposal.as_ref();
        let habits = match self.native() {
            Some(_) => Habits::NATIVE,
            None => Habits::stock(proposal.is_some_and(|proposal| proposal.may_be_typescript), is_lf09),
        };
        // On one host the handshake measures how busy it is, not how far away.
        let measured = self.declaration.as_ref().filter(|_| !self.is_local());
        Participant {
            session_id: self.session_id,
            habits,
            rtt: measured.map_or(Duration::ZERO, |declared| declared.round_trip),
            clock_offset_ns: proposal.map_or(0, |proposal| proposal.clock_offset_ns),
        }
    }

    fn is_local(&self) -> bool {
        self.endpoints.peer.ip().to_canonical().is_loopback()
    }
}
