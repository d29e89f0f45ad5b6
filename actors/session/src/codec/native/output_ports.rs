//! A native client's output ports. Each connection is written or declared absent once per tag, in tag order.
//!
//! A receiver goes on as soon as it knows its input, so a second word would make that receiver fail.

use std::collections::BTreeMap;

use tagline_core::topology::{PortConnection, Ports};
use tagline_protocol::Tag;
use tagline_protocol::native::quotable;

/// The ports by name.
#[derive(Clone, Debug, Default)]
pub struct OutputPorts {
    ports: BTreeMap<String, OutputPort>,
    /// Whether the client may write to ports that have no connection.
    allows_unconnected: bool,
}

#[derive(Clone, Debug)]
struct OutputPort {
    connections: Vec<PortConnection>,
    /// The latest tag with a word for all connections.
    written: Tag,
    /// The latest tag with a message for single connections, and for each connection its own latest.
    partly_written: Tag,
    singly_written: Vec<Tag>,
}

impl OutputPorts {
    pub fn new(ports: &Ports, allows_unconnected: bool) -> Self {
        let port = |connections: &Vec<_>| OutputPort {
            connections: connections.clone(),
            written: Tag::NEVER,
            partly_written: Tag::NEVER,
            singly_written: Vec::new(),
        };
        let ports = ports.outputs.iter().map(|(name, connections)| (name.clone(), port(connections))).collect();
        Self { ports, allows_unconnected }
    }

    /// Takes a message for all of the port's connections, or for the one at `place`, and says where it goes.
    pub fn send(&mut self, name: &str, place: Option<u32>, tag: Tag) -> Result<&[PortConnection], String> {
        if self.allows_unconnected && place.is_none() && !self.ports.contains_key(name) {
            check_tag(name, tag, Tag::NEVER)?;
            return Ok(&[]);
        }
        let port = self.find(name, tag)?;
        let Some(place) = place.map(|place| place as usize) else {
            check_tag(name, tag, port.partly_written)?;
            port.written = tag;
            return Ok(&port.connections);
        };
        port.singly_written.resize(port.connections.len(), Tag::NEVER);
        let written = port.singly_written.get_mut(place).ok_or_else(|| refusal(name, tag, "on no connection of it"))?;
        check_tag(name, tag, (*written).max(port.partly_written.predecessor()))?;
        *written = tag;
        port.partly_written = tag;
        Ok(&port.connections[place..=place])
    }

    /// Takes an ABS, and gives the port's connections that have had no message at `tag`.
    pub fn absent(&mut self, name: &str, tag: Tag) -> Result<impl Iterator<Item = &PortConnection>, String> {
        let port = self.find(name, tag)?;
        check_tag(name, tag, port.partly_written.predecessor())?;
        port.written = tag;
        let OutputPort { connections, singly_written, .. } = &*port;
        let silent = connections.iter().enumerate().filter(move |&(place, _)| singly_written.get(place) != Some(&tag));
        Ok(silent.map(|(_, connection)| connection))
    }

    /// The first connection of the port of that name, or else of any port. A write that goes nowhere has none.
    pub fn first_connection(&self, name: Option<&str>) -> Option<&PortConnection> {
        let port = match name.and_then(|name| self.ports.get(name)) {
            Some(port) => port,
            None if self.allows_unconnected && name.is_some() => return None,
            None => self.ports.values().next()?,
        };
        port.connections.first()
    }

    fn find(&mut self, name: &str, tag: Tag) -> Result<&mut OutputPort, String> {
        let port = self.ports.get_mut(name).ok_or_else(|| refusal(name, tag, "but has no output of that name"))?;
        check_tag(name, tag, port.written)?;
        Ok(port)
    }
}

fn check_tag(name: &str, tag: Tag, written: Tag) -> Result<(), String> {
    if tag < Tag::at(0) || tag.is_forever() {
        Err(refusal(name, tag, "which is outside the run"))
    } else if tag <= written {
        Err(refusal(name, tag, &format!("but had settled that port through {written}")))
    } else {
        Ok(())
    }
}

fn refusal(name: &str, tag: Tag, why: &str) -> String {
    format!("it wrote to {:?} at {tag}, {why}", quotable(name))
}
