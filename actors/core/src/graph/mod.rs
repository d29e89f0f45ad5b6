//! The Graph actor: checks what the federates declared, freezes it into a [`Topology`], and does every search of it.
//!
//! It has a thread of its own and keeps no state. No grant waits for it.

mod causality;

use std::sync::Arc;

use tagline_protocol::{Delay, FederateId};

use crate::messages::{
    GraphAnswer, GraphError, Impact, Mail, Node, ReachQuery, StartPlan, SuppressionInput, Suppressor, ToFederation,
    ToGraph,
};
use crate::topology::{Edge, Topology};
use crate::{Effects, Machine};

/// Answers questions about who sends to whom.
#[derive(Clone, Debug, Default)]
pub struct Graph;

impl Machine for Graph {
    type Input = ToGraph;

    fn handle(&mut self, input: ToGraph, effects: &mut impl Effects) {
        let answer = match input {
            ToGraph::PlanStart(nodes) => GraphAnswer::StartPlanned(plan_start(&nodes)),
            ToGraph::Rebuild(nodes) => GraphAnswer::Rebuilt(build(&nodes)),
            ToGraph::Validate(newcomer, nodes) => {
                GraphAnswer::Validated(newcomer, build(&nodes).map(|topology| impact(&topology, newcomer.federate)))
            }
            ToGraph::Admit(newcomer, nodes) => GraphAnswer::Admitted(newcomer, build(&nodes)),
            ToGraph::Reach(query) => {
                let answer = SuppressionInput::Reach(reach(&query));
                return effects.send(match query.asker {
                    Suppressor::Dnet => Mail::Dnet(answer),
                    Suppressor::Ndt => Mail::Ndt(answer),
                });
            }
        };
        effects.send(Mail::Federation(ToFederation::Graph(answer)));
    }
}

fn build(nodes: &[Option<Node>]) -> Result<Arc<Topology>, GraphError> {
    let declarations: Vec<_> = nodes.iter().map(|node| Some(node.as_ref()?.neighbours.clone())).collect();
    let topology = Topology::new(&declarations).map_err(GraphError::Mismatch)?;
    for cycle in topology.zero_delay_cycles() {
        let member_that = |is_wanted: fn(&Node) -> bool| {
            cycle.iter().copied().find(|member| nodes[member.index()].as_ref().is_some_and(is_wanted))
        };
        if let Some(transient) = member_that(|node| node.transient)
            && let Some(native) = member_that(|node| node.native.is_some())
        {
            return Err(GraphError::TransientOnNativeCycle { transient, native });
        }
    }
    Ok(Arc::new(topology))
}

fn plan_start(nodes: &[Option<Node>]) -> Result<StartPlan, GraphError> {
    let topology = build(nodes)?;
    let natives =
        topology.federates().zip(nodes).filter_map(|(id, node)| Some((id, node.as_ref()?.native.as_deref()?)));
    let cycle_plans = causality::plan_cycles(&topology, natives)?;
    Ok(StartPlan { topology, cycle_plans })
}

/// `topology` already has the newcomer's edges.
fn impact(topology: &Topology, newcomer: FederateId) -> Impact {
    let reach = topology.least_delays_from(newcomer);
    let mut cycle = Vec::new();
    if let Some(closed) = topology.cycle_of(newcomer) {
        cycle.extend(&topology.zero_delay_cycles()[closed]);
    }
    for edge in topology.downstream(newcomer) {
        if edge.delay == Delay::NONE && topology.cycle_of(edge.peer).is_some() {
            cycle.push(edge.peer);
        }
    }
    // These both hear from the newcomer and send to it. If they were behind its first tag, they could make it act
    // earlier than the grants that rest on that tag allow.
    for edge in &reach {
        if topology.delay(edge.peer, newcomer).is_some() {
            cycle.push(edge.peer);
        }
    }
    Impact { reach, cycle }
}

fn reach(query: &ReachQuery) -> Vec<Vec<Edge>> {
    let mut answer = Vec::new();
    let mut edges = 0;
    for &sender in &query.senders {
        if edges >= query.max_edges {
            break;
        }
        let reach = query.topology.least_delays_from(sender);
        edges += reach.len();
        answer.push(reach);
    }
    answer
}
