//! Bounds: how early each federate can act, and how early anything can reach it.

mod incremental;
mod matrix;

pub use incremental::Incremental;
pub use matrix::Matrix;

use std::sync::Arc;

use tagline_protocol::{FederateId, Tag};

use crate::DirtySet;
use crate::topology::Topology;

/// Works out, from each federate's own earliest event, how early anything can reach it.
///
/// This is the part in which tag schedulers differ. Grants, back-pressure and stopping are built on it.
pub trait BoundsSolver {
    /// Starts with every federate's earliest event at FOREVER.
    fn new(topology: Arc<Topology>) -> Self;

    /// Records that `federate` will not act before `tag` unless a new message makes it.
    fn set_earliest(&mut self, federate: FederateId, tag: Tag);

    /// Brings the two queries up to date. Marks at least everyone whose earliest input changed.
    fn settle(&mut self, dirty: &mut DirtySet);

    /// The earliest tag at which `federate` can act, for whatever reason.
    fn bound(&self, federate: FederateId) -> Tag;

    /// The earliest tag at which a message can reach `federate`, leaving out direct connections
    /// from its own zero-delay cycle.
    fn earliest_input(&self, federate: FederateId) -> Tag;
}
