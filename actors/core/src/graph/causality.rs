//! The order in which the native members of a zero-delay cycle take their inputs at one tag.
//!
//! Each member waits for its inputs one by one, which makes its events deterministic. That cannot
//! deadlock if all members follow one order in which every port comes after those it depends on.
//!
//! What a stock member's outputs depend on is not known here. So an input is put off until an output
//! needs it, and the outputs that need least come first.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, BinaryHeap};

use petgraph::Direction::Incoming;
use petgraph::algo::kosaraju_scc;
use petgraph::graph::{DiGraph, NodeIndex};
use tagline_protocol::{Delay, FederateId};

use crate::messages::{GraphError, NativeNode};
use crate::topology::{CyclePlan, PortConnection, Ports, Topology};

/// An output into a zero-delay cycle.
struct Output<'a> {
    federate: FederateId,
    name: &'a str,
    /// The cycle inputs that it depends on, in the order of the connections.
    causes: Vec<u16>,
}

/// The edges lead from each output to the outputs that it can cause.
type Causality<'a> = DiGraph<Output<'a>, ()>;

/// Plans for those of `natives` that are on a zero-delay cycle.
pub fn plan_cycles<'a>(
    topology: &Topology,
    natives: impl Iterator<Item = (FederateId, &'a NativeNode)>,
) -> Result<BTreeMap<FederateId, CyclePlan>, GraphError> {
    let members: BTreeMap<_, _> = natives.filter(|&(id, _)| topology.cycle_of(id).is_some()).collect();
    let graph = causality(topology, &members);
    check_for_loops(&graph)?;
    let mut plans = BTreeMap::<_, CyclePlan>::new();
    let mut planned = BTreeSet::new();
    for output in least_needy_first(&graph) {
        let Output { federate, name, ref causes } = graph[output];
        let plan = plans.entry(federate).or_default();
        for &input in causes {
            if planned.insert((federate, input)) {
                plan.inputs.push(input);
            }
        }
        plan.outputs.push(name.into());
    }
    for (&federate, member) in &members {
        let inputs = cycle_inputs(topology, &member.ports).map(|(input, _)| input);
        let unneeded = inputs.filter(|&input| !planned.contains(&(federate, input)));
        plans.entry(federate).or_default().inputs.extend(unneeded);
    }
    Ok(plans)
}

fn is_on_cycle(topology: &Topology, connection: &PortConnection) -> bool {
    connection.delay == Delay::NONE && topology.share_a_cycle(connection.from, connection.to)
}

/// The inputs that come from the federate's own zero-delay cycle: the place of each, and the name of its port.
fn cycle_inputs<'a>(topology: &'a Topology, ports: &'a Ports) -> impl Iterator<Item = (u16, &'a String)> {
    let inputs = (0..=u16::MAX).zip(&ports.inputs);
    inputs.filter(|(_, (_, connection))| is_on_cycle(topology, connection)).map(|(input, (port, _))| (input, port))
}

fn causality<'a>(topology: &Topology, members: &BTreeMap<FederateId, &'a NativeNode>) -> Causality<'a> {
    let mut graph = Causality::new();
    let mut writers = BTreeMap::new();
    for (&federate, &NativeNode { ports, dependencies }) in members {
        for (name, connections) in &ports.outputs {
            if !connections.iter().any(|connection| is_on_cycle(topology, connection)) {
                continue;
            }
            let is_cause = |port| dependencies.get(name).is_none_or(|ports| ports.contains(port));
            let causes = cycle_inputs(topology, ports).filter(|&(_, port)| is_cause(port)).map(|(input, _)| input);
            let output = graph.add_node(Output { federate, name, causes: causes.collect() });
            writers.extend(connections.iter().map(|connection| ((connection.to, connection.number), output)));
        }
    }
    for output in graph.node_indices() {
        let inputs = &members[&graph[output].federate].ports.inputs;
        for input in graph[output].causes.clone() {
            let (_, connection) = &inputs[usize::from(input)];
            if let Some(&writer) = writers.get(&(connection.to, connection.number)) {
                graph.add_edge(writer, output, ());
            }
        }
    }
    graph
}

fn check_for_loops(graph: &Causality<'_>) -> Result<(), GraphError> {
    let is_loop = |group: &Vec<NodeIndex>| group.len() > 1 || graph.contains_edge(group[0], group[0]);
    match kosaraju_scc(graph).into_iter().filter(is_loop).flatten().min().map(|output| &graph[output]) {
        Some(&Output { federate, name, .. }) => Err(GraphError::CausalityLoop { federate, output: name.into() }),
        None => Ok(()),
    }
}

/// A topological order. The graph library's own takes no preference.
fn least_needy_first(graph: &Causality<'_>) -> Vec<NodeIndex> {
    let entry = |output: NodeIndex| Reverse((graph[output].causes.last(), graph[output].causes.len(), output));
    let mut unmet: Vec<_> = graph.node_indices().map(|n| graph.neighbors_directed(n, Incoming).count()).collect();
    let mut ready: BinaryHeap<_> = graph.externals(Incoming).map(entry).collect();
    let mut order = Vec::new();
    while let Some(Reverse((.., output))) = ready.pop() {
        order.push(output);
        for effect in graph.neighbors(output) {
            unmet[effect.index()] -= 1;
            if unmet[effect.index()] == 0 {
                ready.push(entry(effect));
            }
        }
    }
    order
}
