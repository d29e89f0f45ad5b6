//! Native federates, which are known by name and whose connections come from the settings.

use std::collections::BTreeMap;
use std::sync::Arc;

use tagline_config::Settings;
use tagline_protocol::FederateId;
use tagline_protocol::lf::Rejection;
use tagline_protocol::native::quotable;

use super::Federation;
use crate::connection::ToConnection;
use crate::graph::{CausalityLoop, CyclePlan, Ports, Topology, Wire, WiringError, plan_cycles};
use crate::{Link, Post};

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
    pub fn wires(&self) -> Vec<Wire> {
        self.ports.iter().flat_map(|ports| &ports.inputs).map(|(_, wire)| wire.clone()).collect()
    }
}

impl Federation {
    pub(super) fn claim_name(&mut self, link: Link, name: &str, post: &mut impl Post) {
        match self.directory.ids.get(name) {
            Some(&federate) => {
                let admit = ToConnection::AdmitNative(federate, self.directory.ports(federate));
                self.claim(link, federate, false, admit, post);
            }
            None => {
                let who = format!("{:?}", quotable(name));
                self.refuse(
                    link,
                    &who,
                    Rejection::ID_OUT_OF_RANGE,
                    "the federation has no federate of that name",
                    post,
                );
            }
        }
    }

    /// A native federate's part in a zero-delay cycle is fixed at the start, so no transient may change that cycle.
    pub(super) fn check_cycle_of(&self, transient: FederateId, topology: &Topology) -> Result<(), String> {
        let is_native = |link| self.guests.get(&link).is_some_and(|guest| guest.native.is_some());
        let mut members =
            topology.cycle_of(transient).into_iter().flat_map(|cycle| &topology.zero_delay_cycles()[cycle]);
        match members.find(|id| self.seats[id.index()].state.link().is_some_and(is_native)) {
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
        starters: &[(FederateId, Link)],
    ) -> Result<BTreeMap<FederateId, CyclePlan>, String> {
        let is_transient = |id: &FederateId| self.seats[id.index()].transient;
        starters.iter().map(|&(id, _)| id).filter(is_transient).try_for_each(|id| self.check_cycle_of(id, topology))?;
        let natives = starters.iter().filter_map(|&(federate, link)| {
            Some((federate, &**self.directory.ports.get(federate.index())?, self.guests[&link].native.as_ref()?))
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
