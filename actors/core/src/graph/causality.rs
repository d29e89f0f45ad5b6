//! The order in which the native members of a zero-delay cycle take their inputs at one tag.
//!
//! Each member waits for its inputs one by one, which makes its events deterministic. That cannot
//! deadlock if all members follow one order in which every port comes after those it depends on.
//!
//! What a stock member's outputs depend on is not known here. So an input is put off until an output
//! needs it, and the outputs that need least come first.

use crate::topology::{CyclePlan, PortConnection, Ports, Topology};
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, BinaryHeap};

use petgraph::Direction::Incoming;
use petgraph::algo::kosaraju_scc;
use petgraph::graph::{DiGraph, NodeIndex};
use tagline_protocol::{Delay, Dependencies, FederateId};

/// A native federate, with what it declared.
pub type Native<'a> = (FederateId, &'a Ports, &'a Dependencies);

/// An output that depends on itself at one tag.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CausalityLoop {
    pub federate: FederateId,
    pub output: String,
}

/// An output into a zero-delay cycle. The edges lead to the outputs that it can cause.
struct Output<'a> {
    federate: FederateId,
    name: &'a str,
    /// The cycle inputs that it depends on, in the order of the connections.
    causes: Vec<u16>,
}

/// Plans for those of `natives` that are on a zero-delay cycle.
pub fn plan_cycles<'a>(
    topology: &Topology,
    natives: impl Iterator<Item = Native<'a>>,
) -> Result<BTreeMap<FederateId, CyclePlan>, CausalityLoop> {
    let on_cycle = |wire: &PortConnection| wire.delay == Delay::NONE && topology.share_a_cycle(wire.from, wire.to);
    let cycle_inputs = |ports: &'a Ports| (0..=u16::MAX).zip(&ports.inputs).filter(|(_, (_, wire))| on_cycle(wire));
    let members: BTreeMap<_, _> =
        natives.filter(|(id, ..)| topology.cycle_of(*id).is_some()).map(|(id, ports, of)| (id, (ports, of))).collect();
    let (mut graph, mut writers) = (DiGraph::new(), BTreeMap::new());
    for (&federate, &(ports, dependencies)) in &members {
        for (name, wires) in ports.outputs.iter().filter(|(_, wires)| wires.iter().any(on_cycle)) {
            let is_cause = |port| dependencies.get(name).is_none_or(|ports| ports.contains(port));
            let causes = cycle_inputs(ports).filter(|(_, (port, _))| is_cause(port)).map(|(input, _)| input).collect();
            let output = graph.add_node(Output { federate, name, causes });
            writers.extend(wires.iter().map(|wire| ((wire.to, wire.number), output)));
        }
    }
    for output in graph.node_indices() {
        let Output { federate, causes, .. } = &graph[output];
        let wires = causes.iter().map(|&input| &members[federate].0.inputs[usize::from(input)].1);
        let edges: Vec<_> = wires.filter_map(|wire| Some((*writers.get(&(wire.to, wire.number))?, output))).collect();
        edges.into_iter().for_each(|(cause, output)| _ = graph.add_edge(cause, output, ()));
    }
    let (mut plans, mut planned) = (BTreeMap::<_, CyclePlan>::new(), BTreeSet::new());
    for output in least_needy_first(&graph)? {
        let Output { federate, name, ref causes } = graph[output];
        let plan = plans.entry(federate).or_default();
        plan.inputs.extend(causes.iter().filter(|&&input| planned.insert((federate, input))));
        plan.outputs.push(name.into());
    }
    for (&federate, &(ports, _)) in &members {
        let unneeded = cycle_inputs(ports).map(|(input, _)| input).filter(|&i| !planned.contains(&(federate, i)));
        plans.entry(federate).or_default().inputs.extend(unneeded);
    }
    Ok(plans)
}

/// A topological order. The graph library's own takes no preference.
fn least_needy_first(graph: &DiGraph<Output<'_>, ()>) -> Result<Vec<NodeIndex>, CausalityLoop> {
    let entry = |output: NodeIndex| Reverse((graph[output].causes.last(), graph[output].causes.len(), output));
    let mut unmet: Vec<_> = graph.node_indices().map(|n| graph.neighbors_directed(n, Incoming).count()).collect();
    let mut ready: BinaryHeap<_> = graph.externals(Incoming).map(entry).collect();
    let mut order = Vec::new();
    while let Some(Reverse((.., output))) = ready.pop() {
        order.push(output);
        for effect in graph.neighbors(output) {
            unmet[effect.index()] -= 1;
            ready.extend((unmet[effect.index()] == 0).then(|| entry(effect)));
        }
    }
    let is_loop = |group: &Vec<NodeIndex>| group.len() > 1 || graph.contains_edge(group[0], group[0]);
    match kosaraju_scc(graph).into_iter().filter(is_loop).flatten().min().map(|output| &graph[output]) {
        Some(&Output { federate, name, .. }) => Err(CausalityLoop { federate, output: name.into() }),
        None => Ok(order),
    }
}
