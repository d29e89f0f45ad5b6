//! Which tag each sender must pass so that those downstream can go on.

use std::sync::Arc;

use tagline_protocol::{FederateId, Tag};

use super::reach_cache::{FEW_PAIRS, ReachCache};
use crate::Effects;
use crate::messages::Suppressor;
use crate::topology::{Edge, Topology};

/// Whether the needs downstream of a sender can be followed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Watch {
    Active,
    /// Not before the Graph has answered. [`DownstreamNeeds::store_reach`] then returns the sender.
    Pending,
    /// Not in this topology, so the sender must report every tag.
    NoRoom,
}

/// A downstream, and the tag that a sender must pass to let it go on. There is none until it has said what it needs.
pub type TagToPass = (FederateId, Option<Tag>);

/// Each federate's next need, and the least delays from chatty senders to all that they reach.
#[derive(Clone, Debug)]
pub struct DownstreamNeeds {
    reach: ReachCache,
    needs: Vec<Option<Tag>>,
    is_watched: Vec<bool>,
    /// By federate id: the watched senders that reach it.
    watchers: Vec<Vec<Edge>>,
    watched_pairs: usize,
}

impl DownstreamNeeds {
    pub fn new(owner: Suppressor) -> Self {
        Self {
            reach: ReachCache::new(owner),
            needs: Vec::new(),
            is_watched: Vec::new(),
            watchers: Vec::new(),
            watched_pairs: 0,
        }
    }

    /// Forgets all paths, and keeps the needs.
    pub fn set_topology(&mut self, topology: Arc<Topology>, effects: &mut impl Effects) {
        let count = topology.federate_count();
        self.needs.resize(count, None);
        self.is_watched = vec![false; count];
        self.watchers = vec![Vec::new(); count];
        self.watched_pairs = 0;
        self.reach.set_topology(topology, effects);
    }

    pub fn set_need(&mut self, federate: FederateId, need: Option<Tag>) {
        self.needs[federate.index()] = need;
    }

    /// Takes the Graph's answer. Returns the senders for which [`Self::watch`] is worth another call.
    pub fn store_reach(&mut self, answer: Vec<Vec<Edge>>) -> Vec<FederateId> {
        self.reach.store(answer)
    }

    /// Asks the Graph for what [`Self::watch`] has lacked.
    pub fn settle(&mut self, effects: &mut impl Effects) {
        self.reach.settle(effects);
    }

    /// Whether `sender` is watched already, or so few are that one more does not matter.
    pub fn is_cheap_to_watch(&self, sender: FederateId) -> bool {
        self.is_watched[sender.index()] || self.watched_pairs < FEW_PAIRS
    }

    /// Begins to follow the needs of all that `sender` reaches.
    pub fn watch(&mut self, sender: FederateId) -> Watch {
        if self.is_watched[sender.index()] {
            return Watch::Active;
        }
        let Some(reach) = self.reach.get(sender) else {
            return if self.reach.request(sender) { Watch::Pending } else { Watch::NoRoom };
        };
        for edge in reach {
            self.watchers[edge.peer.index()].push(Edge { peer: sender, delay: edge.delay });
        }
        self.watched_pairs += reach.len();
        self.is_watched[sender.index()] = true;
        Watch::Active
    }

    /// The watched senders that reach `federate`.
    pub fn watchers(&self, federate: FederateId) -> &[Edge] {
        &self.watchers[federate.index()]
    }

    /// All that a watched sender reaches.
    pub fn reach(&self, sender: FederateId) -> &[Edge] {
        self.reach.get(sender).unwrap_or_default()
    }

    /// One for each federate that a watched sender reaches.
    pub fn tags_to_pass(&self, sender: FederateId) -> impl Iterator<Item = TagToPass> {
        self.reach(sender).iter().map(|edge| self.tag_to_pass(edge))
    }

    /// The same over direct connections alone, for any sender.
    pub fn direct_tags_to_pass(&self, sender: FederateId) -> impl Iterator<Item = TagToPass> {
        let others = self.reach.topology().downstream(sender).iter().filter(move |edge| edge.peer != sender);
        others.map(|edge| self.tag_to_pass(edge))
    }

    fn tag_to_pass(&self, edge: &Edge) -> TagToPass {
        (edge.peer, self.needs[edge.peer.index()].map(|need| need.before(edge.delay)))
    }
}
