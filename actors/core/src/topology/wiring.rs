//! Native federates' named ports, and the port numbers that the rest of the RTI works with.

use std::collections::{BTreeMap, BTreeSet};

use tagline_config::{Connection, Settings};
use tagline_protocol::{Delay, FederateId, Neighbours};

/// One connection, as either of its ends sees it.
#[derive(Clone, Debug)]
pub struct PortConnection {
    /// The sender.
    pub from: FederateId,
    /// The receiver.
    pub to: FederateId,
    /// What it adds to a message's tag.
    pub delay: Delay,
    /// Tells it from the receiver's other connections.
    pub number: u16,
    /// Its place among the connections of the settings.
    pub index: u32,
    /// Whether one end is a stock LF federate.
    pub has_stock_end: bool,
}

/// The connections that the settings give one federate.
#[derive(Clone, Debug, Default)]
pub struct Ports {
    /// Each with the name of its port, in the order of the settings.
    pub inputs: Vec<(String, PortConnection)>,
    /// From a connection's number to its place in `inputs`.
    pub input_index: BTreeMap<u16, u16>,
    /// By the name of their port.
    pub outputs: BTreeMap<String, Vec<PortConnection>>,
}

/// Why the settings' connections cannot be used.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum WiringError {
    /// A connection has an end with this id.
    #[error("a connection names federate {0}, which does not exist")]
    NoSuchFederate(u16),
    /// Two connections into one federate have the same `lf_port`.
    #[error("two connections into federate {federate} have lf_port {number}")]
    SameNumber {
        /// The receiver.
        federate: u16,
        /// The number that both were given.
        number: u16,
    },
    /// The federate with this id has more inputs than there are port numbers.
    #[error("federate {0} has more than 65,535 incoming connections")]
    TooManyInputs(u16),
    /// The members of a zero-delay cycle agree at the start on the order of their work, so none can come later.
    #[error("{0} is transient, and cannot be on a zero-delay cycle; give a connection of the cycle an `after`")]
    TransientOnCycle(String),
}

impl Ports {
    /// Every federate's ports, by id. Empty if there are no connections.
    pub fn of_all(settings: &Settings) -> Result<Vec<Self>, WiringError> {
        let connections = &settings.connections;
        let mut all = vec![Self::default(); if connections.is_empty() { 0 } else { settings.federates.into() }];
        let mut fixed = BTreeSet::new();
        for Connection { from, to, lf_port, .. } in connections {
            if let Some(unknown) = [from.federate, to.federate].into_iter().find(|&id| id >= settings.federates) {
                return Err(WiringError::NoSuchFederate(unknown));
            }
            if let Some(number) = *lf_port
                && !fixed.insert((to.federate, number))
            {
                return Err(WiringError::SameNumber { federate: to.federate, number });
            }
        }
        let mut unused = vec![0..u16::MAX; all.len()];
        for (index, Connection { from, to, after, lf_port }) in (0..).zip(connections) {
            let receiver = &mut all[usize::from(to.federate)];
            let free = || unused[usize::from(to.federate)].find(|&number| !fixed.contains(&(to.federate, number)));
            let number = lf_port.or_else(free).ok_or(WiringError::TooManyInputs(to.federate))?;
            let (from_id, to_id) = (FederateId(from.federate), FederateId(to.federate));
            let connection = PortConnection {
                from: from_id,
                to: to_id,
                delay: Delay::from_after(*after),
                number,
                index,
                has_stock_end: lf_port.is_some(),
            };
            receiver.input_index.insert(number, receiver.inputs.len() as u16);
            receiver.inputs.push((to.name.clone(), connection.clone()));
            all[from_id.index()].outputs.entry(from.name.clone()).or_default().push(connection);
        }
        Ok(all)
    }

    /// The same connections, as a federate declares them.
    pub fn neighbours(&self) -> Neighbours {
        Neighbours {
            upstream: self.inputs.iter().map(|(_, input)| (input.from, input.delay)).collect(),
            downstream: self.outputs.values().flatten().map(|output| output.to).collect(),
        }
    }
}

/// The order in which a native member of a zero-delay cycle takes its inputs and closes its outputs at one tag.
#[derive(Clone, Debug, Default)]
pub struct CyclePlan {
    /// Places in [`Ports::inputs`].
    pub inputs: Vec<u16>,
    /// Names of ports.
    pub outputs: Vec<String>,
}
