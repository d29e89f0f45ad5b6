//! Which transients fit into a running federation, and whom their arrival affects.

use std::collections::BTreeMap;
use std::sync::Arc;

use tagline_protocol::{Delay, FederateId};

use super::build_with_errors;
use crate::messages::{GraphError, Impact, Newcomer, Node, Validation};
use crate::topology::{Edge, Mismatch, Topology};

/// `nodes` has the `newcomers`, and others that are known to fit together.
pub fn validate(newcomers: Vec<Newcomer>, mut nodes: Vec<Option<Node>>) -> Validation {
    let mut candidates: BTreeMap<_, _> = newcomers.into_iter().map(|it| (it.federate, it)).collect();
    let mut refused = Vec::new();
    let topology = loop {
        let (topology, errors) = build_with_errors(&nodes);
        let mut faults: Vec<_> = errors.into_iter().map(|error| (parties(&error, &topology), error)).collect();
        // A newcomer that disagrees with a running federate goes first, which may end its disputes with other newcomers.
        faults.sort_by_cached_key(|(parties, _)| parties.iter().all(|id| candidates.contains_key(id)));
        let refused_before = refused.len();
        for (parties, error) in faults {
            if parties.iter().all(|id| nodes[id.index()].is_some())
                && let Some(newcomer) = parties.iter().find_map(|id| candidates.remove(id))
            {
                nodes[newcomer.federate.index()] = None;
                refused.push((newcomer, error));
            }
        }
        if refused.len() == refused_before {
            break topology;
        }
    };
    let cycles = Cycles::new(&topology);
    let accepted = candidates.into_values().map(|newcomer| (newcomer, cycles.impact(newcomer.federate))).collect();
    let is_transient = |id: FederateId| nodes[id.index()].as_ref().is_some_and(|node| node.transient);
    let feeds_cycle = |id: FederateId| topology.downstream(id).iter().any(|edge| cycles.is_undelayed_into_cycle(edge));
    let cycle_transients = topology.federates().filter(|&id| is_transient(id) && feeds_cycle(id)).collect();
    Validation { topology: Arc::new(topology), accepted, refused, cycle_transients }
}

/// The federates without any one of which there would be no such error.
fn parties(error: &GraphError, topology: &Topology) -> Vec<FederateId> {
    match *error {
        GraphError::Mismatch(Mismatch { from, to, .. }) => vec![from, to],
        GraphError::TransientOnNativeCycle { transient: member, .. }
        | GraphError::CausalityLoop { federate: member, .. } => {
            topology.cycle_of(member).map_or_else(Vec::new, |cycle| topology.zero_delay_cycles()[cycle].clone())
        }
    }
}

/// What one pass over a topology tells about the cycles of all newcomers.
struct Cycles<'a> {
    topology: &'a Topology,
    /// By id. Those with the same number reach each other, with whatever delay.
    groups: Vec<Option<usize>>,
    /// By id: whether it reaches a zero-delay cycle.
    reaches_cycle: Vec<bool>,
}

impl<'a> Cycles<'a> {
    fn new(topology: &'a Topology) -> Self {
        let mut groups = vec![None; topology.federate_count()];
        for (group, members) in topology.cycles_among(|_| true).into_iter().enumerate() {
            for member in members {
                groups[member.index()] = Some(group);
            }
        }
        let reaches_cycle = topology.closure(topology.zero_delay_cycles().concat(), Topology::upstream);
        Self { topology, groups, reaches_cycle }
    }

    fn is_undelayed_into_cycle(&self, output: &Edge) -> bool {
        output.delay == Delay::NONE && self.topology.cycle_of(output.peer).is_some()
    }

    fn impact(&self, newcomer: FederateId) -> Impact {
        let topology = self.topology;
        let mut cycle_members = Vec::new();
        if let Some(closed) = topology.cycle_of(newcomer) {
            cycle_members.extend(&topology.zero_delay_cycles()[closed]);
        }
        for edge in topology.downstream(newcomer) {
            if self.is_undelayed_into_cycle(edge) {
                cycle_members.push(edge.peer);
            }
        }
        // These both hear from the newcomer and send to it. If they were behind its first tag, they could make it act
        // earlier than the grants that rest on that tag allow.
        let group = self.groups[newcomer.index()];
        for edge in topology.upstream(newcomer) {
            if group.is_some() && self.groups[edge.peer.index()] == group {
                cycle_members.push(edge.peer);
            }
        }
        Impact { cycle_members, reaches_cycle: self.reaches_cycle[newcomer.index()] }
    }
}
