//! The Graph actor: checks what the federates declared and freezes it into a [`Topology`].

mod causality;
mod lists;
mod topology;
mod wiring;

use std::sync::Arc;

pub use causality::{CausalityLoop, CyclePlan, plan_cycles};
pub(crate) use lists::Lists;
use tagline_protocol::lf::Neighbours;
pub use topology::{Edge, Mismatch, Topology};
pub use wiring::{Ports, Wire, WiringError};

use crate::federation::{Purpose, ToFederation};
use crate::{Machine, Mail, Post};

/// Asks for a snapshot. Answers come in the order of the requests.
#[derive(Clone, Debug)]
pub struct ToGraph {
    pub purpose: Purpose,
    /// By federate id. `None` stands for a federate that is not there.
    pub declarations: Vec<Option<Arc<Neighbours>>>,
}

#[derive(Clone, Debug, Default)]
pub struct Graph;

impl Machine for Graph {
    type Input = ToGraph;

    fn handle(&mut self, ToGraph { purpose, declarations }: ToGraph, post: &mut impl Post) {
        let topology = Topology::new(&declarations).map(Arc::new);
        post.send(Mail::Federation(ToFederation::Built { purpose, topology }));
    }
}
