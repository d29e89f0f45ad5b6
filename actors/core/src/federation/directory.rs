//! Native federates, which are known by name and whose connections come from the settings.

use std::collections::BTreeMap;
use std::sync::Arc;

use tagline_config::Settings;
use tagline_protocol::FederateId;

use crate::topology::{PortConnection, Ports, WiringError};

/// The names and ports that the settings give to federates.
#[derive(Clone, Debug, Default)]
pub struct Directory {
    ids: BTreeMap<String, FederateId>,
    ports: Vec<Arc<Ports>>,
}

impl Directory {
    /// Fails if the settings' connections cannot all be given port numbers.
    pub fn new(settings: &Settings) -> Result<Self, WiringError> {
        let ids = settings.names.iter().cloned().zip(FederateId::all(settings.federates.into())).collect();
        Ok(Self { ids, ports: Ports::of_all(settings)?.into_iter().map(Arc::new).collect() })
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
