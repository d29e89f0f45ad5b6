//! A native client's output ports. Each is written or declared absent once per tag, in tag order.
//!
//! A receiver goes on as soon as a port is settled, so a second word would make that receiver fail.

use std::collections::BTreeMap;

use tagline_protocol::Tag;
use tagline_protocol::native::quotable;

use super::ProtocolError;
use tagline_core::topology::{PortConnection, Ports};

/// By name: the latest tag at which the port is settled, and its connections.
#[derive(Clone, Debug, Default)]
pub struct OutputPorts(BTreeMap<String, (Tag, Vec<PortConnection>)>);

impl OutputPorts {
    pub fn new(ports: &Ports) -> Self {
        Self(ports.outputs.iter().map(|(name, wires)| (name.clone(), (Tag::NEVER, wires.clone()))).collect())
    }

    /// Takes the port's one word for `tag`, and says where that goes.
    pub(super) fn settle(&mut self, port: &str, tag: Tag) -> Result<&[PortConnection], ProtocolError> {
        let refuse =
            |why: &str| Err(ProtocolError::unexpected(format!("it wrote to {:?} at {tag}, {why}", quotable(port))));
        match self.0.get_mut(port) {
            None => refuse("but has no output of that name"),
            Some(_) if tag < Tag::at(0) || tag.is_forever() => refuse("which is outside the run"),
            Some((settled, _)) if tag <= *settled => refuse(&format!("but had settled that port through {settled}")),
            Some((settled, wires)) => {
                *settled = tag;
                Ok(wires)
            }
        }
    }
}
