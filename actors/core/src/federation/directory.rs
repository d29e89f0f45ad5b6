//! Native federates, which are known by name and whose connections come from the settings.

use std::collections::BTreeMap;
use std::sync::Arc;

use tagline_config::Settings;
use tagline_protocol::FederateId;

use crate::names::name;
use crate::topology::{PortConnection, Ports, Topology, WiringError};

/// The names and ports that the settings give to federates.
#[derive(Clone, Debug, Default)]
pub struct Directory {
    ids: BTreeMap<String, FederateId>,
    ports: Vec<Arc<Ports>>,
}

impl Directory {
    /// Fails if the settings' connections cannot all be given port numbers, or put a transient on a zero-delay cycle.
    pub fn new(settings: &Settings) -> Result<Self, WiringError> {
        let ids = settings.names.iter().cloned().zip(FederateId::all(settings.federates.into())).collect();
        let ports = Ports::of_all(settings)?;
        check_transients(settings, &ports)?;
        Ok(Self { ids, ports: ports.into_iter().map(Arc::new).collect() })
    }

    pub(super) fn id(&self, name: &str) -> Option<FederateId> {
        self.ids.get(name).copied()
    }

    pub(super) fn ports(&self, federate: FederateId) -> Arc<Ports> {
        self.ports.get(federate.index()).cloned().unwrap_or_default()
    }

    pub(super) fn connections(&self) -> Vec<PortConnection> {
        self.ports.iter().flat_map(|ports| &ports.inputs).map(|(_, connection)| connection.clone()).collect()
    }
}

fn check_transients(settings: &Settings, ports: &[Ports]) -> Result<(), WiringError> {
    if settings.native_transients.is_empty() {
        return Ok(());
    }
    let declarations: Vec<_> = ports.iter().map(|ports| Some(Arc::new(ports.neighbours()))).collect();
    let topology = Topology::as_receivers_declare(&declarations);
    let members = topology.zero_delay_cycles().iter().flatten();
    match members.filter(|member| settings.native_transients.contains(&member.0)).min() {
        Some(&transient) => Err(WiringError::TransientOnCycle(name(settings, transient))),
        None => Ok(()),
    }
}
