//! The order in which the native members of a zero-delay cycle take their inputs at one tag.
//!
//! Each member waits for its inputs one by one, which makes its events deterministic. That cannot
//! deadlock if all members follow one order in which every port comes after those it depends on.

use std::collections::BTreeMap;

use petgraph::algo::{kosaraju_scc, toposort};
use petgraph::graph::DiGraph;
use tagline_protocol::native::Dependencies;
use tagline_protocol::{Delay, FederateId};

use super::{Ports, Topology, Wire};

/// A native federate, with what it declared.
pub type Native<'a> = (FederateId, &'a Ports, &'a Dependencies);

#[derive(Clone, Debug, Default)]
pub struct CyclePlan {
    pub inputs: Vec<u16>,
    pub outputs: Vec<String>,
}

/// An output that depends on itself at one tag.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CausalityLoop {
    pub federate: FederateId,
    pub output: String,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Node<'a> {
    /// A receiver, and the number of one of its wires.
    Wire(FederateId, u16),
    Output(FederateId, &'a str),
}

/// Plans for those of `natives` that are on a zero-delay cycle.
pub fn plan_cycles<'a>(
    topology: &Topology,
    natives: impl Iterator<Item = Native<'a>>,
) -> Result<BTreeMap<FederateId, CyclePlan>, CausalityLoop> {
    let on_cycle = |wire: &&Wire| wire.delay == Delay::NONE && topology.share_a_cycle(wire.from, wire.to);
    let members: BTreeMap<_, _> =
        natives.filter(|(id, ..)| topology.cycle_of(*id).is_some()).map(|m| (m.0, m)).collect();
    let mut graph = DiGraph::new();
    let mut indices = BTreeMap::new();
    let mut link = |from: Node<'a>, to: Option<Node<'a>>| {
        let mut index = |node| *indices.entry(node).or_insert_with(|| graph.add_node(node));
        let (from, to) = (index(from), to.map(index));
        to.map(|to| graph.add_edge(from, to, ()));
    };
    for &(federate, ports, dependencies) in members.values() {
        let inputs = || ports.inputs.iter().filter(|(_, wire)| on_cycle(&wire));
        inputs().for_each(|(_, wire)| link(Node::Wire(federate, wire.number), None));
        for (name, wires) in ports.outputs.iter().filter(|(_, wires)| wires.iter().any(|wire| on_cycle(&wire))) {
            let output = Node::Output(federate, name);
            let causes = inputs().filter(|(port, _)| dependencies.get(name).is_none_or(|ports| ports.contains(port)));
            causes.for_each(|(_, wire)| link(Node::Wire(federate, wire.number), Some(output)));
            wires.iter().filter(on_cycle).for_each(|wire| link(output, Some(Node::Wire(wire.to, wire.number))));
        }
    }
    let order = toposort(&graph, None).map_err(|_| {
        let looped = kosaraju_scc(&graph).into_iter().filter(|component| component.len() > 1).flatten();
        let outputs = looped.filter_map(|index| match graph[index] {
            Node::Output(federate, output) => Some((federate, output)),
            Node::Wire(..) => None,
        });
        let (federate, output) = outputs.min().expect("wires lead only to outputs");
        CausalityLoop { federate, output: output.into() }
    })?;
    let mut plans = BTreeMap::<_, CyclePlan>::new();
    for index in order {
        match graph[index] {
            Node::Output(federate, name) => plans.entry(federate).or_default().outputs.push(name.into()),
            Node::Wire(federate, number) => {
                if let Some((_, ports, _)) = members.get(&federate) {
                    plans.entry(federate).or_default().inputs.push(ports.input_index[&number]);
                }
            }
        }
    }
    Ok(plans)
}
