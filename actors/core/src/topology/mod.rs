//! Who sends to whom, and with what delay.

mod lists;
mod wiring;

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};
use std::sync::Arc;

use petgraph::algo::kosaraju_scc;
use petgraph::graph::DiGraph;
use tagline_protocol::{Delay, FederateId, Neighbours, Tag};

pub(crate) use lists::Lists;
pub use wiring::{CyclePlan, PortConnection, Ports, WiringError};

/// One end's view of all connections between two federates, with the least of their delays.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Edge {
    /// The other end.
    pub peer: FederateId,
    /// The least delay.
    pub delay: Delay,
}

/// A connection that only one of its ends declared.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Mismatch {
    /// The sender.
    pub from: FederateId,
    /// The receiver.
    pub to: FederateId,
    /// The one of the two that declared it.
    pub declared_by: FederateId,
}

/// An immutable snapshot of the logical connections. Its size is linear in the number of edges.
///
/// A federate that is not there keeps its outgoing edges and has no incoming ones, so no bound
/// passes through it.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Topology {
    upstream: Lists<Edge>,
    downstream: Lists<Edge>,
    has_outputs: Vec<bool>,
    cycles: Vec<Vec<FederateId>>,
    cycle_of: Vec<Option<u32>>,
}

impl Topology {
    /// Takes what each federate declared, by id, with `None` for one that is not there. Every id that they name must be
    /// below their count.
    pub fn new(declarations: &[Option<Arc<Neighbours>>]) -> Result<Self, Mismatch> {
        let topology = Self::as_receivers_declare(declarations);
        topology.mismatches(declarations).first().map_or(Ok(topology), |&mismatch| Err(mismatch))
    }

    /// As [`new`](Self::new), whatever the senders declared.
    pub(crate) fn as_receivers_declare(declarations: &[Option<Arc<Neighbours>>]) -> Self {
        let count = declarations.len();
        let mut edges = Vec::new();
        for (to, declared) in FederateId::all(count).zip(declarations) {
            let inputs = declared.iter().flat_map(|declared| &declared.upstream);
            let first = edges.len();
            edges.extend(inputs.map(|&(from, delay)| (from, to, delay)));
            edges[first..].sort_unstable();
        }
        edges.dedup_by_key(|&mut (from, to, _)| (from, to));
        let has_outputs =
            |declared: &Option<Arc<Neighbours>>| declared.as_ref().is_some_and(|d| !d.downstream.is_empty());
        let mut topology = Self {
            upstream: Lists::deal(count, edges.iter().map(|&(peer, to, delay)| (to.index(), Edge { peer, delay }))),
            downstream: Lists::deal(
                count,
                edges.iter().map(|&(from, peer, delay)| (from.index(), Edge { peer, delay })),
            ),
            has_outputs: declarations.iter().map(has_outputs).collect(),
            cycles: Vec::new(),
            cycle_of: vec![None; count],
        };
        topology.find_zero_delay_cycles();
        topology
    }

    /// How many ids there are, whether or not their federates are present.
    pub fn federate_count(&self) -> usize {
        self.has_outputs.len()
    }

    /// All ids, in order.
    pub fn federates(&self) -> impl Iterator<Item = FederateId> + Clone + use<> {
        FederateId::all(self.federate_count())
    }

    /// Those who send to it, in the order of their ids.
    pub fn upstream(&self, federate: FederateId) -> &[Edge] {
        self.upstream.get(federate.index())
    }

    /// Those present that it sends to, in the order of their ids.
    pub fn downstream(&self, federate: FederateId) -> &[Edge] {
        self.downstream.get(federate.index())
    }

    /// Whether it declared any downstream, present or not.
    pub fn has_outputs(&self, federate: FederateId) -> bool {
        self.has_outputs[federate.index()]
    }

    /// The delay of the direct connection, if there is one.
    #[inline]
    pub fn delay(&self, from: FederateId, to: FederateId) -> Option<Delay> {
        let edges = self.downstream(from);
        edges.binary_search_by_key(&to, |edge| edge.peer).ok().map(|index| edges[index].delay)
    }

    /// The groups whose members all reach each other with no delay.
    pub fn zero_delay_cycles(&self) -> &[Vec<FederateId>] {
        &self.cycles
    }

    /// The groups whose members all reach each other by the edges to `keep`.
    pub fn cycles_among(&self, keep: impl Fn(&Edge) -> bool) -> Vec<Vec<FederateId>> {
        let mut graph = DiGraph::<(), ()>::new();
        for to in self.federates() {
            let edges = self.upstream(to).iter().filter(|edge| keep(edge));
            graph.extend_with_edges(edges.map(|edge| (u32::from(edge.peer.0), u32::from(to.0))));
        }
        // Kosaraju's algorithm, because the library's Tarjan recurses as deep as the longest chain.
        let groups = kosaraju_scc(&graph).into_iter();
        let cycles = groups.filter(|group| group.len() > 1 || graph.contains_edge(group[0], group[0]));
        cycles.map(|group| group.iter().map(|node| FederateId(node.index() as u16)).collect()).collect()
    }

    /// An index into [`Topology::zero_delay_cycles`].
    #[inline]
    pub fn cycle_of(&self, federate: FederateId) -> Option<usize> {
        self.cycle_of[federate.index()].map(|cycle| cycle as usize)
    }

    /// Whether both are on the same zero-delay cycle.
    pub fn share_a_cycle(&self, a: FederateId, b: FederateId) -> bool {
        self.cycle_of(a).is_some() && self.cycle_of(a) == self.cycle_of(b)
    }

    /// Everyone else that `source` reaches, with the least delay of any path.
    pub fn least_delays_from(&self, source: FederateId) -> Vec<Edge> {
        // Adding delays is not commutative, which the graph library's Dijkstra assumes of weights.
        let mut least = BTreeMap::new();
        let mut frontier = BinaryHeap::from([Reverse((Delay::NONE, source))]);
        while let Some(Reverse((delay, federate))) = frontier.pop() {
            if least.contains_key(&federate) {
                continue;
            }
            least.insert(federate, delay);
            let onward = self.downstream(federate).iter().filter(|edge| !least.contains_key(&edge.peer));
            frontier.extend(onward.map(|edge| Reverse((delay.then(edge.delay), edge.peer))));
        }
        least.into_iter().filter(|&(peer, _)| peer != source).map(|(peer, delay)| Edge { peer, delay }).collect()
    }

    /// For each federate, the latest tag at which it could cause an event that one of these `grants` covers: its own
    /// grant, or that of anyone whom it reaches, less the delays on the way. Both lists are by id.
    pub(crate) fn latest_covered(&self, mut grants: Vec<Tag>) -> Vec<Tag> {
        let mut frontier: BinaryHeap<_> = grants.iter().copied().zip(self.federates()).collect();
        while let Some((tag, federate)) = frontier.pop() {
            if tag < grants[federate.index()] {
                continue;
            }
            for edge in self.upstream(federate) {
                let covered = tag.before(edge.delay);
                if covered > grants[edge.peer.index()] {
                    grants[edge.peer.index()] = covered;
                    frontier.push((covered, edge.peer));
                }
            }
        }
        grants
    }

    /// By id, whether a federate is among `roots` or can be come to from one by `edges`, which is
    /// [`upstream`](Self::upstream) or [`downstream`](Self::downstream).
    pub(crate) fn closure(&self, mut roots: Vec<FederateId>, edges: fn(&Self, FederateId) -> &[Edge]) -> Vec<bool> {
        let mut is_found = vec![false; self.federate_count()];
        while let Some(federate) = roots.pop() {
            if !is_found[federate.index()] {
                is_found[federate.index()] = true;
                roots.extend(edges(self, federate).iter().map(|edge| edge.peer));
            }
        }
        is_found
    }

    /// The connections that only one end has declared, in the order of their senders.
    pub(crate) fn mismatches(&self, declarations: &[Option<Arc<Neighbours>>]) -> Vec<Mismatch> {
        let mut mismatches = Vec::new();
        for (from, declared) in self.federates().zip(declarations) {
            let Some(declared) = declared else { continue };
            let mut receivers = declared.downstream.clone();
            receivers.sort_unstable();
            for &to in &receivers {
                if declarations[to.index()].is_some() && self.delay(from, to).is_none() {
                    mismatches.push(Mismatch { from, to, declared_by: from });
                }
            }
            for edge in self.downstream(from) {
                if receivers.binary_search(&edge.peer).is_err() {
                    mismatches.push(Mismatch { from, to: edge.peer, declared_by: edge.peer });
                }
            }
        }
        mismatches
    }

    fn find_zero_delay_cycles(&mut self) {
        self.cycles = self.cycles_among(|edge| edge.delay == Delay::NONE);
        for (cycle, members) in (0..).zip(&self.cycles) {
            for member in members {
                self.cycle_of[member.index()] = Some(cycle);
            }
        }
    }
}
