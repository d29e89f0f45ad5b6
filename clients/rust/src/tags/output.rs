//! One output port. Each of its connections takes one write per tag.

use std::collections::BTreeMap;

use tagline_protocol::native::Outgoing;
use tagline_protocol::{Delay, Tag};

use crate::{Error, Result};

#[derive(Clone, Debug)]
pub struct Output {
    is_connected: bool,
    /// Whether any of its connections has a delay of one microstep.
    has_microstep_delay: bool,
    /// The latest tag with a write to all connections, with a write to just one, and with an ABS.
    written: Tag,
    partly_written: Tag,
    absent: Tag,
    /// In the RTI's order, each with the latest tag of a write to it alone.
    connections: Vec<(Outgoing, Tag)>,
    /// From `federate` and `federate.input` to a place in `connections`, or to `None` if several fit.
    /// Filled at the first write to one connection.
    places: BTreeMap<String, Option<u32>>,
}

impl Output {
    pub fn new(is_connected: bool) -> Self {
        Self {
            is_connected,
            has_microstep_delay: false,
            written: Tag::NEVER,
            partly_written: Tag::NEVER,
            absent: Tag::NEVER,
            connections: Vec::new(),
            places: BTreeMap::new(),
        }
    }

    pub fn add_connection(&mut self, connection: Outgoing) {
        self.has_microstep_delay |= connection.delay == Delay::MICROSTEP;
        self.connections.push((connection, Tag::NEVER));
    }

    pub fn is_connected(&self) -> bool {
        self.is_connected
    }

    /// Takes the write that all connections allow at `tag`. `port` is its name, for the errors.
    ///
    /// `has_settled` says that no microstep follows `tag`, and that the run goes on.
    pub fn claim_all(&mut self, port: &str, tag: Tag, has_settled: bool) -> Result<()> {
        self.check_open(port, tag, self.partly_written)?;
        if has_settled && self.has_microstep_delay {
            return Err(Error::Settled { name: port.into(), tag });
        }
        self.written = tag;
        Ok(())
    }

    /// As [`claim_all`](Self::claim_all), for the one connection that leads `to`. Returns its place.
    pub fn claim_one(&mut self, port: &str, to: &str, tag: Tag, has_settled: bool) -> Result<u32> {
        let place = self.find(port, to)?;
        let (connection, written) = &self.connections[place as usize];
        self.check_open(port, tag, *written)?;
        if has_settled && connection.delay == Delay::MICROSTEP {
            return Err(Error::Settled { name: port.into(), tag });
        }
        self.connections[place as usize].1 = tag;
        self.partly_written = tag;
        Ok(place)
    }

    /// Allows no more writes at `tag`. Returns whether a connection may have had none, and so needs an ABS.
    pub fn close(&mut self, tag: Tag) -> bool {
        self.absent = tag;
        self.written != tag
    }

    fn check_open(&self, port: &str, tag: Tag, last_single_write: Tag) -> Result<()> {
        if self.written == tag || last_single_write == tag {
            Err(Error::AlreadyWritten { port: port.into(), tag })
        } else if self.absent == tag {
            Err(Error::AlreadyAbsent { port: port.into(), tag })
        } else {
            Ok(())
        }
    }

    fn find(&mut self, port: &str, to: &str) -> Result<u32> {
        if self.places.is_empty() {
            for (place, (connection, _)) in (0..).zip(&self.connections) {
                for name in [connection.to.clone(), full_name(connection)] {
                    self.places.entry(name).and_modify(|known| *known = None).or_insert(Some(place));
                }
            }
        }
        self.places.get(to).copied().flatten().ok_or_else(|| {
            const LISTED: usize = 10;
            let known = self.connections.iter().take(LISTED).map(|(connection, _)| full_name(connection));
            Error::UnknownReceiver { port: port.into(), to: to.into(), known: known.collect() }
        })
    }
}

fn full_name(connection: &Outgoing) -> String {
    format!("{}.{}", connection.to, connection.to_port)
}
