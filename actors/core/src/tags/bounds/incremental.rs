use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::sync::Arc;

use tagline_protocol::{Delay, FederateId, Tag};

use super::BoundsSolver;
use crate::DirtySet;
use crate::tags::min_tree::MinTree;
use crate::topology::{Lists, Topology};

/// Repairs the bounds as a dynamic shortest-path problem, so a batch costs what it changed.
///
/// Each zero-delay cycle is one node, which leaves only cycles with a positive delay.
#[derive(Clone, Debug)]
pub struct Incremental {
    members: Vec<FederateBounds>,
    nodes: Vec<Node>,
    /// By node.
    outlets: Lists<Outlet>,
    /// Nodes whose bound is not what their members imply, by the lesser of the two.
    inconsistent: BinaryHeap<Reverse<(Tag, u32)>>,
}

#[derive(Clone, Debug)]
struct FederateBounds {
    earliest: Tag,
    /// One slot for each edge that comes from another node, or from a delayed loop.
    inputs: MinTree,
    node: u32,
    slot: u32,
}

#[derive(Clone, Debug)]
struct Node {
    bound: Tag,
    /// For each member, the lesser of its earliest event and its earliest input.
    implied: MinTree,
    first_member: FederateId,
}

#[derive(Clone, Copy, Debug)]
struct Outlet {
    delay: Delay,
    receiver: FederateId,
    slot: u32,
}

impl Incremental {
    fn reconsider(&mut self, federate: FederateId) {
        let member = &self.members[federate.index()];
        let node = &mut self.nodes[member.node as usize];
        let changed = node.implied.set(member.slot as usize, member.earliest.min(member.inputs.min()));
        if changed && node.implied.min() != node.bound {
            self.inconsistent.push(Reverse((node.implied.min().min(node.bound), member.node)));
        }
    }

    fn publish(&mut self, node: usize, bound: Tag, dirty: &mut DirtySet) {
        self.nodes[node].bound = bound;
        for index in 0..self.outlets.get(node).len() {
            let Outlet { delay, receiver, slot } = self.outlets.get(node)[index];
            if self.members[receiver.index()].inputs.set(slot as usize, bound.after(delay)) {
                dirty.mark(receiver);
                self.reconsider(receiver);
            }
        }
    }
}

impl BoundsSolver for Incremental {
    fn new(topology: Arc<Topology>) -> Self {
        let loners: Vec<_> = topology.federates().filter(|&f| topology.cycle_of(f).is_none()).collect();
        let groups = topology.zero_delay_cycles().iter().map(Vec::as_slice).chain(loners.chunks(1));
        let blank = FederateBounds { earliest: Tag::FOREVER, inputs: MinTree::new(0), node: 0, slot: 0 };
        let mut members = vec![blank; topology.federate_count()];
        let mut nodes = Vec::new();
        for (node, group) in (0..).zip(groups) {
            for (slot, federate) in (0..).zip(group) {
                (members[federate.index()].node, members[federate.index()].slot) = (node, slot);
            }
            let implied = MinTree::new(group.len());
            nodes.push(Node { bound: Tag::FOREVER, implied, first_member: group[0] });
        }
        let topology = &*topology;
        let inputs = |to| topology.upstream(to).iter().filter(move |edge| !topology.share_a_cycle(edge.peer, to));
        for receiver in topology.federates() {
            members[receiver.index()].inputs = MinTree::new(inputs(receiver).count());
        }
        let node_of = |federate: FederateId| members[federate.index()].node as usize;
        let outlets = topology.federates().flat_map(|receiver| {
            (0..)
                .zip(inputs(receiver))
                .map(move |(slot, e)| (node_of(e.peer), Outlet { delay: e.delay, receiver, slot }))
        });
        Self { outlets: Lists::deal(nodes.len(), outlets), members, nodes, inconsistent: BinaryHeap::new() }
    }

    #[inline]
    fn set_earliest(&mut self, federate: FederateId, tag: Tag) {
        self.members[federate.index()].earliest = tag;
        self.reconsider(federate);
    }

    fn settle(&mut self, dirty: &mut DirtySet) {
        while let Some(Reverse((key, index))) = self.inconsistent.pop() {
            let node = &self.nodes[index as usize];
            let implied = node.implied.min();
            if implied == node.bound || key != implied.min(node.bound) {
                continue;
            }
            let own_event = implied == self.members[node.first_member.index()].earliest;
            if implied < node.bound || own_event || self.outlets.get(index as usize).is_empty() {
                self.publish(index as usize, implied, dirty);
            } else {
                // The input that implies the new bound may be the old bound, come back around a
                // cycle. Withdraw it everywhere first, and see what is left.
                self.publish(index as usize, Tag::FOREVER, dirty);
                self.inconsistent.push(Reverse((self.nodes[index as usize].implied.min(), index)));
            }
        }
    }

    #[inline]
    fn bound(&self, federate: FederateId) -> Tag {
        self.nodes[self.members[federate.index()].node as usize].bound
    }

    #[inline]
    fn earliest_input(&self, federate: FederateId) -> Tag {
        self.members[federate.index()].inputs.min()
    }
}
