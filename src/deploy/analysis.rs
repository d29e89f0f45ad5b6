//! What a deployment's connections imply: its cycles, and who can be kept quiet.

use std::fmt;
use std::sync::Arc;

use tagline_config::{Deployment, Federate, Kind, SchedulerKind, Suppression, Wire};
use tagline_core::names::{LISTED, count, list_by};
use tagline_core::topology::Topology;
use tagline_protocol::lf::Neighbours;
use tagline_protocol::{Delay, FederateId};

pub struct DeploymentAnalysis<'a> {
    deployment: &'a Deployment,
    topology: Topology,
    connections: usize,
}

impl<'a> DeploymentAnalysis<'a> {
    pub fn new(deployment: &'a Deployment) -> Self {
        let mut neighbours = vec![Neighbours::default(); deployment.settings.federates.into()];
        let mut connections = 0;
        for wire in &deployment.wires {
            for (from, to) in wire.pairs(&deployment.federates) {
                neighbours[usize::from(to)].upstream.push((FederateId(from), Delay::from_after(wire.after)));
                neighbours[usize::from(from)].downstream.push(FederateId(to));
                connections += 1;
            }
        }
        let declarations = Vec::from_iter(neighbours.into_iter().map(Arc::new).map(Some));
        Self { deployment, topology: Topology::new(&declarations).expect("both ends were declared"), connections }
    }

    pub fn is_on_zero_delay_cycle(&self, wire: &Wire) -> bool {
        let closes = |(from, to)| self.topology.share_a_cycle(FederateId(from), FederateId(to));
        wire.after.is_none() && wire.pairs(&self.deployment.federates).any(closes)
    }

    /// By which signal, if any, the RTI may spare this federate its reports.
    fn quieted_by(&self, federate: &Federate, id: FederateId) -> Suppression {
        let (receives, sends) = (!self.topology.upstream(id).is_empty(), self.topology.has_outputs(id));
        match (federate.kind, self.deployment.settings.suppression) {
            _ if self.topology.cycle_of(id).is_some() => Suppression::None,
            (Kind::Native, suppression) if sends => suppression,
            (Kind::Lf, Suppression::Dnet | Suppression::Ndt) if sends != receives => Suppression::Dnet,
            _ => Suppression::None,
        }
    }

    /// Lists federates in the order of the file. A bank that is there in full is named once.
    fn names(&self, mut ids: Vec<FederateId>) -> String {
        let Deployment { federates, settings, .. } = self.deployment;
        ids.sort_unstable();
        let entry = |id: &FederateId| federates.partition_point(|federate| federate.ids().end <= id.0);
        let names =
            ids.chunk_by(|a, b| entry(a) == entry(b)).flat_map(|members| match &federates[entry(&members[0])] {
                Federate { name, count: Some(count), .. } if members.len() == usize::from(*count) => {
                    vec![format!("{name} (all {count})")]
                }
                _ => members.iter().map(|id| settings.names[id.index()].clone()).collect(),
            });
        list_by(&Vec::from_iter(names), String::from)
    }

    fn write_groups(&self, f: &mut fmt::Formatter<'_>, title: &str, mut groups: Vec<Vec<FederateId>>) -> fmt::Result {
        if groups.is_empty() {
            return writeln!(f, "{title}: none");
        }
        writeln!(f, "{title}: {}", groups.len())?;
        groups.sort_by_cached_key(|group| group.iter().min().copied());
        let unlisted = groups.len().saturating_sub(LISTED);
        groups.into_iter().take(LISTED).try_for_each(|group| writeln!(f, "  {}", self.names(group)))?;
        if unlisted > 0 { writeln!(f, "  and {unlisted} more") } else { Ok(()) }
    }

    /// By default each output of a native federate depends on all its inputs, and the RTI refuses such a loop.
    fn write_dependency_advice(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let is_native = |id: &FederateId| self.deployment.settings.natives.contains(&id.0);
        let cycles = self.topology.zero_delay_cycles().iter().filter(|cycle| cycle.iter().all(is_native));
        for cycle in cycles.take(LISTED) {
            writeln!(
                f,
                "Needs depends_on: {}. One of them must declare an output that does not depend on the cycle's input, \
                 or a connection needs an `after`.",
                self.names(cycle.clone())
            )?;
        }
        Ok(())
    }

    fn write_quiet(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let quieted = |signal| {
            let members = self.deployment.federates.iter().flat_map(|f| f.ids().map(move |id| (f, FederateId(id))));
            Vec::from_iter(members.filter(|&(federate, id)| self.quieted_by(federate, id) == signal).map(|(_, id)| id))
        };
        let groups = [("NDT", quieted(Suppression::Ndt)), ("DNET", quieted(Suppression::Dnet))];
        if groups.iter().all(|(_, ids)| ids.is_empty()) {
            return writeln!(f, "Can be kept quiet: none");
        }
        let mut groups = groups.into_iter().filter(|(_, ids)| !ids.is_empty());
        groups.try_for_each(|(signal, ids)| writeln!(f, "Can be kept quiet, by {signal}: {}", self.names(ids)))
    }
}

impl fmt::Display for DeploymentAnalysis<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Deployment { settings, federates, .. } = self.deployment;
        let sizes = (count(settings.federates.into(), "federate"), count(self.connections, "connection"));
        writeln!(f, "{} is valid: {}, {}", settings.federation, sizes.0, sizes.1)?;
        let awaited = federates.iter().filter(|federate| federate.command.is_empty());
        let awaited = Vec::from_iter(awaited.flat_map(Federate::ids).map(FederateId));
        if !awaited.is_empty() {
            writeln!(f, "Awaited from outside: {}", self.names(awaited))?;
        }
        if settings.scheduler == SchedulerKind::Lbts {
            return writeln!(f, "HLA federates subscribe as they run, so the file implies no cycles.");
        }
        self.write_groups(f, "Cycles", self.topology.cycles_among(|_| true))?;
        self.write_groups(f, "Zero-delay cycles", self.topology.zero_delay_cycles().to_vec())?;
        self.write_dependency_advice(f)?;
        self.write_quiet(f)?;
        if self.deployment.has_lf_federates() {
            writeln!(f, "LF federates bring their own connections. Only those in the file are counted here.")?;
        }
        Ok(())
    }
}
