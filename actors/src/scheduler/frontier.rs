use std::mem;
use std::sync::Arc;

use tagline_protocol::{FederateId, Tag};

use crate::graph::Topology;

/// Works out, from each federate's own earliest event, how early anything can reach it.
///
/// This is the part in which tag schedulers differ. Grants, pacing and stopping are built on it.
pub trait Frontier {
    /// Starts with every federate's earliest event at FOREVER.
    fn new(topology: Arc<Topology>) -> Self;

    /// Records that `federate` will not act before `tag` unless a new message makes it.
    fn set_earliest(&mut self, federate: FederateId, tag: Tag);

    /// Brings the two queries up to date. Marks at least everyone whose earliest input changed.
    fn settle(&mut self, touched: &mut Touched);

    /// The earliest tag at which `federate` can act, for whatever reason.
    fn bound(&self, federate: FederateId) -> Tag;

    /// The earliest tag at which a message can reach `federate`, leaving out direct connections
    /// from its own zero-delay cycle.
    fn earliest_input(&self, federate: FederateId) -> Tag;
}

/// The federates that need another look, each listed once.
#[derive(Clone, Debug, Default)]
pub struct Touched {
    listed: Vec<FederateId>,
    marked: Vec<bool>,
}

impl Touched {
    pub fn new(federates: usize) -> Self {
        Self { listed: Vec::new(), marked: vec![false; federates] }
    }

    #[inline]
    pub fn mark(&mut self, federate: FederateId) {
        if !mem::replace(&mut self.marked[federate.index()], true) {
            self.listed.push(federate);
        }
    }

    /// The `index`th to be marked. More may be marked between calls.
    pub fn get(&self, index: usize) -> Option<FederateId> {
        self.listed.get(index).copied()
    }

    pub fn listed(&self) -> &[FederateId] {
        &self.listed
    }

    pub fn clear(&mut self) {
        for federate in self.listed.drain(..) {
            self.marked[federate.index()] = false;
        }
    }
}
