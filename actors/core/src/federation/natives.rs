//! Native federates, which are known by name and whose connections come from the settings.

use crate::messages::{CloseReason, ToSession};
use std::collections::BTreeMap;
use std::sync::Arc;

use tagline_config::Settings;
use tagline_protocol::FederateId;
use tagline_protocol::native::quotable;

use super::Federation;
use crate::graph::{CausalityLoop, plan_cycles};
use crate::topology::{CyclePlan, PortConnection, Ports, Topology, WiringError};
use crate::{Effects, SessionId};

#[derive(Clone, Debug, Default)]
pub struct Directory {
    ids: BTreeMap<String, FederateId>,
    ports: Vec<Arc<Ports>>,
}

impl Directory {
    pub fn new(settings: &Settings) -> Result<Self, WiringError> {
        let ids = settings.names.iter().cloned().zip(FederateId::all(settings.federates.into())).collect();
        Ok(Self { ids, ports: Ports::of_all(settings)?.into_iter().map(Arc::new).collect() })
    }

    pub fn ports(&self, federate: FederateId) -> Arc<Ports> {
        self.ports.get(federate.index()).cloned().unwrap_or_default()
    }

    /// The connections that the settings name.
    pub fn wires(&self) -> Vec<PortConnection> {
        self.ports.iter().flat_map(|ports| &ports.inputs).map(|(_, wire)| wire.clone()).collect()
    }
}

impl Federation {
    pub(super) fn claim_name(&mut self, session_id: SessionId, name: &str, effects: &mut impl Effects) {
        match self.directory.ids.get(name) {
            Some(&federate) => {
                let admit = ToSession::Admit(federate, self.directory.ports(federate));
                self.claim(session_id, federate, false, admit, effects);
            }
            None => {
                let who = format!("{:?}", quotable(name));
                self.refuse(
                    session_id,
                    &who,
                    CloseReason::UnknownFederate,
                    "the federation has no federate of that name",
                    effects,
                );
            }
        }
    }

    /// A native federate's part in a zero-delay cycle is fixed at the start, so no transient may change that cycle.
    pub(super) fn check_cycle_of(&self, transient: FederateId, topology: &Topology) -> Result<(), String> {
        let is_native = |session_id| self.guests.get(&session_id).is_some_and(|guest| guest.native.is_some());
        let mut members =
            topology.cycle_of(transient).into_iter().flat_map(|cycle| &topology.zero_delay_cycles()[cycle]);
        match members.find(|id| self.seats[id.index()].state.session_id().is_some_and(is_native)) {
            Some(&native) => Err(format!(
                "{} is transient, and cannot share a zero-delay cycle with {}, which is native",
                self.name(transient),
                self.name(native)
            )),
            None => Ok(()),
        }
    }

    /// The plans of the native `starters` that are on a zero-delay cycle, or why there can be none.
    pub(super) fn plan_cycles(
        &self,
        topology: &Topology,
        starters: &[(FederateId, SessionId)],
    ) -> Result<BTreeMap<FederateId, CyclePlan>, String> {
        let is_transient = |id: &FederateId| self.seats[id.index()].transient;
        starters.iter().map(|&(id, _)| id).filter(is_transient).try_for_each(|id| self.check_cycle_of(id, topology))?;
        let natives = starters.iter().filter_map(|&(federate, session_id)| {
            Some((federate, &**self.directory.ports.get(federate.index())?, self.guests[&session_id].native.as_ref()?))
        });
        plan_cycles(topology, natives).map_err(|CausalityLoop { federate, output }| {
            format!(
                "output {output:?} of {} depends on itself through a zero-delay cycle; give a connection of the \
                 cycle a delay, or declare which inputs each output depends on",
                self.name(federate)
            )
        })
    }
}
