//! What tag federates say, whatever their wire format.

use std::collections::BTreeMap;

use crate::{Delay, FederateId, Tag};

/// Announces `length` bytes of payload for an input port, at a tag that includes the delay.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct MessageHeader {
    pub port: u16,
    pub destination: FederateId,
    pub length: u32,
    pub tag: Tag,
}

/// Says that an input port gets nothing more through `tag`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Absent {
    pub port: u16,
    pub destination: FederateId,
    pub tag: Tag,
}

/// A federate's logical connections. Each upstream has the least delay of its connections.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Neighbours {
    pub upstream: Vec<(FederateId, Delay)>,
    pub downstream: Vec<FederateId>,
}

/// How much clock synchronisation a federate was compiled to expect.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ClockSync {
    Off,
    Initial,
    Runtime { udp_port: u16 },
}

/// For an output port, the input ports that can cause a write at the same tag. An output that is
/// not listed depends on all of them. Only zero-delay cycles need this.
pub type Dependencies = BTreeMap<String, Vec<String>>;
