//! A native client's output ports. Each is written or declared absent once per tag, in tag order.
//!
//! A receiver goes on as soon as it knows a port, so a second word for the same tag would make that receiver fail.

use std::collections::BTreeMap;

use tagline_core::topology::{PortConnection, Ports};
use tagline_protocol::Tag;
use tagline_protocol::native::quotable;

/// The ports by name.
#[derive(Clone, Debug, Default)]
pub struct OutputPorts(BTreeMap<String, OutputPort>);

#[derive(Clone, Debug)]
struct OutputPort {
    written_through: Tag,
    connections: Vec<PortConnection>,
}

impl OutputPorts {
    pub fn new(ports: &Ports) -> Self {
        let port = |connections: &[_]| OutputPort { written_through: Tag::NEVER, connections: connections.to_vec() };
        Self(ports.outputs.iter().map(|(name, connections)| (name.clone(), port(connections))).collect())
    }

    /// Takes the port's one word for `tag`, and says where that goes.
    pub fn mark_written(&mut self, name: &str, tag: Tag) -> Result<&[PortConnection], String> {
        let refuse = |why: &str| Err(format!("it wrote to {:?} at {tag}, {why}", quotable(name)));
        let Some(port) = self.0.get_mut(name) else { return refuse("but has no output of that name") };
        if tag < Tag::at(0) || tag.is_forever() {
            return refuse("which is outside the run");
        }
        if tag <= port.written_through {
            return refuse(&format!("but had settled that port through {}", port.written_through));
        }
        port.written_through = tag;
        Ok(&port.connections)
    }

    /// The first connection of the port of that name, or else of any port.
    pub fn first_connection(&self, name: Option<&str>) -> Option<&PortConnection> {
        let port = name.and_then(|name| self.0.get(name)).or_else(|| self.0.values().next())?;
        port.connections.first()
    }
}
