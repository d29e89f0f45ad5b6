use std::sync::Arc;

use tagline_protocol::{FederateId, Tag};

use crate::topology::{Edge, Topology};

/// The most (sender, downstream) pairs to store, at about 80 bytes each. Further senders stay chatty.
const PAIR_BUDGET: usize = 1 << 18;

/// Each federate's next need, and the least delays from chatty senders to all that they reach.
#[derive(Clone, Debug, Default)]
pub struct DownstreamNeeds {
    topology: Arc<Topology>,
    needs: Vec<Option<Tag>>,
    reach: Vec<Option<Vec<Edge>>>,
    watchers: Vec<Vec<Edge>>,
    stored_pairs: usize,
}

impl DownstreamNeeds {
    /// Forgets all paths, and keeps the needs.
    pub fn rewire(&mut self, topology: Arc<Topology>) {
        let count = topology.federate_count();
        self.needs.resize(count, None);
        (self.reach, self.watchers) = (vec![None; count], vec![Vec::new(); count]);
        (self.topology, self.stored_pairs) = (topology, 0);
    }

    pub fn set_need(&mut self, federate: FederateId, need: Option<Tag>) {
        self.needs[federate.index()] = need;
    }

    /// Whether the paths from `sender` are stored already, or so few are that more do not matter.
    pub fn is_cheap(&self, sender: FederateId) -> bool {
        self.reach[sender.index()].is_some() || self.stored_pairs < PAIR_BUDGET / 64
    }

    /// Stores the paths from `sender`. Returns whether there was room.
    pub fn enrol(&mut self, sender: FederateId) -> bool {
        if self.reach[sender.index()].is_none() && self.stored_pairs < PAIR_BUDGET {
            let reach = self.topology.least_delays_from(sender);
            self.stored_pairs += reach.len();
            for edge in &reach {
                self.watchers[edge.peer.index()].push(Edge { peer: sender, delay: edge.delay });
            }
            self.reach[sender.index()] = Some(reach);
        }
        self.reach[sender.index()].is_some()
    }

    /// The enrolled senders that reach `federate`.
    pub fn watchers(&self, federate: FederateId) -> &[Edge] {
        &self.watchers[federate.index()]
    }

    pub fn reach(&self, sender: FederateId) -> &[Edge] {
        self.reach[sender.index()].as_deref().unwrap_or_default()
    }

    /// For each downstream, the tag that `sender` must pass to let it go on, if it has said.
    pub fn hurdles(&self, sender: FederateId) -> impl Iterator<Item = (FederateId, Option<Tag>)> {
        self.reach(sender).iter().map(|edge| self.hurdle(edge))
    }

    /// The same over direct connections alone, which needs no enrolment.
    pub fn direct_hurdles(&self, sender: FederateId) -> impl Iterator<Item = (FederateId, Option<Tag>)> {
        let others = self.topology.downstream(sender).iter().filter(move |edge| edge.peer != sender);
        others.map(|edge| self.hurdle(edge))
    }

    fn hurdle(&self, edge: &Edge) -> (FederateId, Option<Tag>) {
        (edge.peer, self.needs[edge.peer.index()].map(|need| need.before(edge.delay)))
    }
}
