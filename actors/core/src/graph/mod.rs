//! The Graph actor: checks what the federates declared and freezes it into a [`Topology`].

mod causality;

use std::sync::Arc;

pub use causality::{CausalityLoop, plan_cycles};

use crate::messages::{Mail, ToFederation, ToGraph};
use crate::topology::Topology;
use crate::{Effects, Machine};

#[derive(Clone, Debug, Default)]
pub struct Graph;

impl Machine for Graph {
    type Input = ToGraph;

    fn handle(&mut self, ToGraph { purpose, declarations }: ToGraph, effects: &mut impl Effects) {
        let topology = Topology::new(&declarations).map(Arc::new);
        effects.send(Mail::Federation(ToFederation::Built { purpose, topology }));
    }
}
