use std::sync::Arc;

use tagline_protocol::{Delay, FederateId, Tag};

use super::BoundsSolver;
use crate::DirtySet;
use crate::topology::Topology;

/// The bounds by their definition, over a table of least delays. The oracle for [`Incremental`].
///
/// [`Incremental`]: super::Incremental
#[derive(Clone, Debug)]
pub struct Matrix {
    topology: Arc<Topology>,
    /// `least[from][to]`, over paths of at least one edge.
    least: Vec<Vec<Option<Delay>>>,
    earliest: Vec<Tag>,
    bounds: Vec<Tag>,
}

impl Matrix {
    /// Building the table takes cubic time, and every batch of reports quadratic time.
    pub const MAX_FEDERATES: u16 = 1024;

    fn undelayed(&self, from: FederateId, to: FederateId) -> bool {
        self.least[from.index()][to.index()] == Some(Delay::NONE)
    }
}

impl BoundsSolver for Matrix {
    fn new(topology: Arc<Topology>) -> Self {
        let count = topology.federate_count();
        let direct = |from| topology.federates().map(|to| topology.delay(from, to)).collect();
        let mut least: Vec<Vec<_>> = topology.federates().map(direct).collect();
        for via in 0..count {
            let onward = least[via].clone();
            for row in &mut least {
                let Some(first) = row[via] else { continue };
                for (known, second) in row.iter_mut().zip(&onward) {
                    *known = known.iter().copied().chain(second.map(|second| first.then(second))).min();
                }
            }
        }
        Self { topology, least, earliest: vec![Tag::FOREVER; count], bounds: vec![Tag::FOREVER; count] }
    }

    fn set_earliest(&mut self, federate: FederateId, tag: Tag) {
        self.earliest[federate.index()] = tag;
    }

    fn settle(&mut self, dirty: &mut DirtySet) {
        for to in self.topology.federates() {
            let sources = self.earliest.iter().zip(&self.least);
            let arrivals = sources.filter_map(|(tag, delays)| Some(tag.after(delays[to.index()]?)));
            self.bounds[to.index()] = arrivals.fold(self.earliest[to.index()], Tag::min);
            dirty.mark(to);
        }
    }

    fn bound(&self, federate: FederateId) -> Tag {
        self.bounds[federate.index()]
    }

    fn earliest_input(&self, federate: FederateId) -> Tag {
        let edges = self.topology.upstream(federate).iter();
        edges
            .filter(|edge| !(self.undelayed(edge.peer, federate) && self.undelayed(federate, edge.peer)))
            .map(|edge| self.bound(edge.peer).after(edge.delay))
            .fold(Tag::FOREVER, Tag::min)
    }
}
