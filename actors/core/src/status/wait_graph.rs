//! Who waits on whom, as a graph.

use petgraph::algo::kosaraju_scc;
use petgraph::graph::DiGraph;
use tagline_protocol::FederateId;

use super::Wait;

pub struct WaitGraph {
    /// In the order of the federates waited on.
    waits: Vec<Wait>,
    is_waiting: Vec<bool>,
}

impl WaitGraph {
    pub fn new(federates: usize, mut waits: Vec<Wait>) -> Self {
        waits.sort_by_key(|wait| wait.on);
        let mut is_waiting = vec![false; federates];
        for wait in &waits {
            is_waiting[wait.waiter.index()] = true;
        }
        Self { waits, is_waiting }
    }

    pub fn on(&self, federate: FederateId) -> &[Wait] {
        let rest = &self.waits[self.waits.partition_point(|wait| wait.on < federate)..];
        &rest[..rest.partition_point(|wait| wait.on == federate)]
    }

    pub fn is_empty(&self) -> bool {
        self.waits.is_empty()
    }

    pub fn is_waiting(&self, federate: FederateId) -> bool {
        self.is_waiting[federate.index()]
    }

    pub fn involves(&self, federate: FederateId) -> bool {
        self.is_waiting(federate) || !self.on(federate).is_empty()
    }

    /// Those waited on who wait for nobody, each alone, and the groups that wait only for each other.
    pub fn root_groups(&self) -> Vec<Vec<FederateId>> {
        let edges = self.waits.iter().map(|wait| (u32::from(wait.waiter.0), u32::from(wait.on.0)));
        let graph = DiGraph::<(), ()>::from_edges(edges);
        let mut group_of = vec![0; graph.node_count()];
        let groups = kosaraju_scc(&graph);
        for (group, members) in groups.iter().enumerate() {
            for member in members {
                group_of[member.index()] = group;
            }
        }
        let mut waits_for_others = vec![false; groups.len()];
        for wait in &self.waits {
            let group = group_of[wait.waiter.index()];
            waits_for_others[group] |= group != group_of[wait.on.index()];
        }
        let mut roots = vec![Vec::new(); groups.len()];
        for federate in FederateId::all(group_of.len()).filter(|&federate| !self.on(federate).is_empty()) {
            let group = group_of[federate.index()];
            if !waits_for_others[group] {
                roots[group].push(federate);
            }
        }
        roots.retain(|group| !group.is_empty());
        roots
    }

    /// Gives a step towards `root` to each who waits for it and has none. Returns them, nearest first.
    pub fn trace_back(&self, root: FederateId, steps: &mut [Option<Wait>]) -> Vec<FederateId> {
        let mut reached = vec![root];
        let mut next = 0;
        while let Some(&federate) = reached.get(next) {
            next += 1;
            for &wait in self.on(federate) {
                if wait.waiter != root && steps[wait.waiter.index()].is_none() {
                    steps[wait.waiter.index()] = Some(wait);
                    reached.push(wait.waiter);
                }
            }
        }
        reached.split_off(1)
    }
}
