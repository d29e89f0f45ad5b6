//! What all parts of the scheduler work on: the federates, their connections and their bounds.

use std::ops::{Index, IndexMut};
use std::sync::Arc;

use tagline_config::Settings;
use tagline_protocol::{Delay, FederateId, Tag};

use super::BoundsSolver;
use super::federate::TagFederate;
use crate::DirtySet;
use crate::messages::RosterEntry;
use crate::topology::{PortConnection, Topology};

/// Indexing it by id gives a federate.
#[derive(Clone, Debug)]
pub struct Run<B> {
    pub settings: Arc<Settings>,
    pub start: Tag,
    pub topology: Arc<Topology>,
    pub solver: B,
    pub federates: Vec<TagFederate>,
    pub has_transients: bool,
    /// Whether any transient is a stock federate, which shows that all stock federates are of LF 0.13 or later.
    pub has_stock_transients: bool,
    /// The federates to look at when this turn ends.
    pub dirty: DirtySet,
}

impl<B: BoundsSolver> Run<B> {
    pub fn new(settings: Arc<Settings>) -> Self {
        Self {
            settings,
            start: Tag::NEVER,
            topology: Arc::default(),
            solver: B::new(Arc::default()),
            federates: Vec::new(),
            has_transients: false,
            has_stock_transients: false,
            dirty: DirtySet::default(),
        }
    }

    pub fn begin(&mut self, start: Tag, roster: &[RosterEntry]) {
        self.start = start;
        self.dirty = DirtySet::new(roster.len());
        self.has_transients = roster.iter().any(|entry| entry.transient);
        let mut entries = FederateId::all(roster.len()).zip(roster);
        self.has_stock_transients = entries.any(|(id, entry)| entry.transient && !self.is_native_transient(id));
        self.federates = roster.iter().map(|entry| TagFederate::new(entry.transient)).collect();
        for (federate, entry) in self.federates.iter_mut().zip(roster) {
            if let Some(participant) = entry.present {
                federate.reserve(start);
                federate.admit(participant);
            }
        }
    }

    pub fn change_topology(&mut self, topology: Arc<Topology>) {
        // The old solver goes first, so that the two never take memory together.
        self.solver = B::new(Arc::default());
        self.solver = B::new(topology.clone());
        for (id, federate) in topology.federates().zip(&mut self.federates) {
            federate.connect(id, &topology);
            self.dirty.mark(id);
        }
        self.topology = topology;
    }
}

impl<B> Run<B> {
    /// Notes the port numbers that the settings give, which would otherwise be learnt from traffic.
    pub fn learn_ports(&mut self, connections: &[PortConnection]) {
        for &PortConnection { from, to, delay, number, .. } in connections {
            if self.may_block_on(from, to, Some(delay)) {
                self[to].ports.note(number, from, Tag::NEVER);
            }
        }
    }

    /// Whether `to` may wait under a PTAG for a message or an ABS from `from`, whose connection has this `delay`.
    #[inline]
    pub fn may_block_on(&self, from: FederateId, to: FederateId, delay: Option<Delay>) -> bool {
        // The topology has no connection into a transient that is away, and any transient may yet close a cycle.
        let undelayed = delay.map_or(self[to].transient, |delay| delay == Delay::NONE);
        undelayed && (self.has_stock_transients || self[from].ever_on_cycle && self[to].ever_on_cycle)
    }

    /// Whether `federate` stops waiting on an upstream's ports when told that it has left. Only a federation with
    /// stock transients can be told so, since older federates die of that signal.
    pub fn hears_of_departures(&self, federate: FederateId) -> bool {
        self.has_stock_transients && self[federate].has(|habits| habits.hears_of_departures)
    }

    /// Whether the settings make this id a transient's. That is known while it is away, unlike its habits.
    pub fn is_native_transient(&self, federate: FederateId) -> bool {
        self.settings.native_transients.contains(&federate.0)
    }

    /// `tag` as users count it, from the start.
    pub fn elapsed(&self, tag: Tag) -> Tag {
        tag.since(self.start.time_ns())
    }
}

impl<B> Index<FederateId> for Run<B> {
    type Output = TagFederate;

    #[inline]
    fn index(&self, federate: FederateId) -> &TagFederate {
        &self.federates[federate.index()]
    }
}

impl<B> IndexMut<FederateId> for Run<B> {
    #[inline]
    fn index_mut(&mut self, federate: FederateId) -> &mut TagFederate {
        &mut self.federates[federate.index()]
    }
}
