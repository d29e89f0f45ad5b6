//! Whom each sender reaches, as far as the Graph has been asked. A table of all pairs would be quadratic.

use std::mem;
use std::sync::Arc;

use tagline_protocol::FederateId;

use crate::Effects;
use crate::messages::{Mail, ReachQuery, Suppressor, ToGraph};
use crate::topology::{Edge, Topology};

/// The most (sender, downstream) pairs to store, at about 80 bytes each. Further senders stay chatty.
const MAX_PAIRS: usize = 1 << 18;
/// So few pairs that they are fetched before anyone is known to need them.
pub const FEW_PAIRS: usize = MAX_PAIRS / 64;

#[derive(Clone, Debug, Default)]
enum Reach {
    #[default]
    Unknown,
    Requested,
    Known(Vec<Edge>),
}

/// A query that the Graph has yet to answer.
#[derive(Clone, Debug)]
struct OpenQuery {
    senders: Vec<FederateId>,
    /// Whether the topology has changed since it was sent.
    is_stale: bool,
}

/// One query is open at a time, so that each can say how much room is left.
#[derive(Clone, Debug)]
pub struct ReachCache {
    asker: Suppressor,
    topology: Arc<Topology>,
    by_sender: Vec<Reach>,
    stored_pairs: usize,
    /// The senders for the next query.
    wanted: Vec<FederateId>,
    open_query: Option<OpenQuery>,
}

impl ReachCache {
    pub fn new(asker: Suppressor) -> Self {
        Self {
            asker,
            topology: Arc::default(),
            by_sender: Vec::new(),
            stored_pairs: 0,
            wanted: Vec::new(),
            open_query: None,
        }
    }

    pub fn topology(&self) -> &Topology {
        &self.topology
    }

    /// Forgets all that it knew. With the first topology it asks ahead, so that in a federation of usual size the
    /// answer is there before any sender turns out to be chatty.
    pub fn set_topology(&mut self, topology: Arc<Topology>, effects: &mut impl Effects) {
        let is_first = self.by_sender.is_empty();
        self.by_sender = vec![Reach::Unknown; topology.federate_count()];
        self.stored_pairs = 0;
        self.topology = topology;
        if let Some(query) = &mut self.open_query {
            query.is_stale = true;
        }
        if is_first {
            // The members of a zero-delay cycle are never kept quiet.
            let is_candidate = |&id: &FederateId| self.topology.has_outputs(id) && self.topology.cycle_of(id).is_none();
            self.wanted = self.topology.federates().filter(is_candidate).take(FEW_PAIRS).collect();
            self.ask(FEW_PAIRS, effects);
        } else {
            for sender in &self.wanted {
                self.by_sender[sender.index()] = Reach::Requested;
            }
        }
    }

    pub fn get(&self, sender: FederateId) -> Option<&[Edge]> {
        match &self.by_sender[sender.index()] {
            Reach::Known(edges) => Some(edges),
            _ => None,
        }
    }

    /// Puts a sender whose reach is not known into the next query. Returns whether there is room for it.
    pub fn request(&mut self, sender: FederateId) -> bool {
        if self.stored_pairs >= MAX_PAIRS {
            return false;
        }
        if let Reach::Unknown = self.by_sender[sender.index()] {
            self.by_sender[sender.index()] = Reach::Requested;
            self.wanted.push(sender);
        }
        true
    }

    /// Sends the next query, if one is due.
    pub fn settle(&mut self, effects: &mut impl Effects) {
        self.ask(MAX_PAIRS.saturating_sub(self.stored_pairs), effects);
    }

    /// Stores the Graph's answer. Returns all senders of the query, since those left unanswered may want to ask again.
    pub fn store(&mut self, answer: Vec<Vec<Edge>>) -> Vec<FederateId> {
        let Some(OpenQuery { senders, is_stale }) = self.open_query.take() else { return Vec::new() };
        if !is_stale {
            let mut answer = answer.into_iter();
            for sender in &senders {
                self.by_sender[sender.index()] = match answer.next() {
                    Some(edges) => {
                        self.stored_pairs += edges.len();
                        Reach::Known(edges)
                    }
                    None => Reach::Unknown,
                };
            }
        }
        senders
    }

    fn ask(&mut self, max_edges: usize, effects: &mut impl Effects) {
        if self.wanted.is_empty() || self.open_query.is_some() {
            return;
        }
        let senders = mem::take(&mut self.wanted);
        for sender in &senders {
            self.by_sender[sender.index()] = Reach::Requested;
        }
        self.open_query = Some(OpenQuery { senders: senders.clone(), is_stale: false });
        let query = ReachQuery { asker: self.asker, topology: self.topology.clone(), senders, max_edges };
        effects.send(Mail::Graph(ToGraph::Reach(query)));
    }
}
