//! The Graph actor: checks what the federates declared, freezes it into a [`Topology`], and does every search of it.
//!
//! It has a thread of its own and keeps no state. No grant waits for it.

mod arrivals;
mod causality;

use std::sync::Arc;

use crate::messages::{
    GraphAnswer, GraphError, Mail, Node, ReachQuery, StartPlan, SuppressionInput, Suppressor, ToFederation, ToGraph,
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
            ToGraph::Validate(newcomers, nodes) => GraphAnswer::Validated(arrivals::validate(newcomers, nodes)),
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
    let (topology, errors) = build_with_errors(nodes);
    errors.into_iter().next().map_or_else(|| Ok(Arc::new(topology)), Err)
}

/// The topology is of use only if there is no error.
fn build_with_errors(nodes: &[Option<Node>]) -> (Topology, Vec<GraphError>) {
    let declarations: Vec<_> = nodes.iter().map(|node| Some(node.as_ref()?.neighbours.clone())).collect();
    let topology = Topology::as_receivers_declare(&declarations);
    let mut errors: Vec<_> = topology.mismatches(&declarations).into_iter().map(GraphError::Mismatch).collect();
    if !errors.is_empty() {
        return (topology, errors);
    }
    for cycle in topology.zero_delay_cycles() {
        let member_that = |is_wanted: fn(&Node) -> bool| {
            cycle.iter().copied().find(|member| nodes[member.index()].as_ref().is_some_and(is_wanted))
        };
        if let Some(transient) = member_that(|node| node.transient)
            && let Some(native) = member_that(|node| node.native.is_some())
        {
            errors.push(GraphError::TransientOnNativeCycle { transient, native });
        }
    }
    (topology, errors)
}

fn plan_start(nodes: &[Option<Node>]) -> Result<StartPlan, GraphError> {
    let topology = build(nodes)?;
    let natives =
        topology.federates().zip(nodes).filter_map(|(id, node)| Some((id, node.as_ref()?.native.as_deref()?)));
    let cycle_plans = causality::plan_cycles(&topology, natives)?;
    Ok(StartPlan { topology, cycle_plans })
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
