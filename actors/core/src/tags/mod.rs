//! The Scheduler actor: orders payloads and grants.
//!
//! Reports are only recorded as they come. [`Machine::settle`] then repairs the bounds once, and
//! gives each federate that was touched one delivery: its messages, then the grant that covers them.

mod cork;
mod cycles;
mod flow;
mod frontier;
mod grants;
mod held;
mod inbox;
mod incremental;
mod leases;
mod leaving;
mod matrix;
mod member;
mod min_tree;
mod news;
mod outbox;
mod progress;
mod promises;
mod rota;
mod routing;
mod status;
#[cfg(test)]
mod tests;
mod transients;

use crate::messages::{DepartureReport, Mail, RosterEntry, TagInput, ToFederation};
use crate::{AT_ONCE, DirtySet, Effects, Machine};
use std::collections::BTreeMap;
use std::num::NonZero;
use std::sync::Arc;
use std::time::Duration;

use cork::Cork;
use cycles::Cycles;
use flow::Pressure;
pub use frontier::BoundsSolver;
pub use incremental::Incremental;
pub use matrix::Matrix;
use member::{Member, Presence};
use news::Subscribers;
use rota::Rota;
use tagline_config::{Settings, Suppression};
use tagline_protocol::{FederateId, Tag};
use transients::Transients;

use crate::status::Snapshot;
use crate::topology::Topology;

/// About how many grants a turn writes before the sockets are read again.
const TURN_SIZE: usize = 32;

#[derive(Clone, Debug)]
pub struct TagScheduler<F> {
    settings: Arc<Settings>,
    start: Tag,
    topology: Arc<Topology>,
    frontier: F,
    cycles: Cycles,
    /// Federates keep the stats that they were compiled with, even after their cycle is broken.
    ever_on_cycle: Vec<bool>,
    members: Vec<Member>,
    transients: Transients,
    touched: DirtySet,
    cork: Cork,
    turn_size: usize,
    rota: Rota,
    pressure: Pressure,
    /// Departures to confirm, once this turn's deliveries are on their way.
    leavers: Vec<(FederateId, DepartureReport)>,
    /// What those who were expelled left behind, until their `Leave` comes.
    expelled: BTreeMap<FederateId, DepartureReport>,
    subscribers: Subscribers,
    /// A lease cannot be taken back, so there is none while a newcomer or a stop tag may come.
    leases_allowed: bool,
    /// Absorbs the marks of a repair that is undone at once.
    probed: DirtySet,
    voting: bool,
    /// The stop tag will be this or later.
    stop_requested: Option<Tag>,
    stop: Option<Tag>,
}

impl<F: BoundsSolver> TagScheduler<F> {
    pub fn new(settings: Arc<Settings>) -> Self {
        Self {
            settings,
            start: Tag::NEVER,
            topology: Arc::default(),
            frontier: F::new(Arc::default()),
            cycles: Cycles::default(),
            ever_on_cycle: Vec::new(),
            members: Vec::new(),
            transients: Transients::new(Vec::new(), Tag::NEVER),
            touched: DirtySet::default(),
            cork: Cork::default(),
            turn_size: TURN_SIZE,
            rota: Rota::default(),
            pressure: Pressure::default(),
            leavers: Vec::new(),
            expelled: BTreeMap::new(),
            subscribers: Subscribers::default(),
            leases_allowed: false,
            probed: DirtySet::default(),
            voting: false,
            stop_requested: None,
            stop: None,
        }
    }

    /// Lets a simulation of a few federates meet what only thousands would.
    pub fn with_turn_size(self, grants: NonZero<usize>) -> Self {
        Self { turn_size: grants.get(), ..self }
    }

    fn begin(&mut self, start: Tag, roster: &[RosterEntry]) {
        self.start = start;
        self.touched = DirtySet::new(roster.len());
        self.cork = Cork::new(roster.len());
        self.rota = Rota::new(roster.len());
        self.probed = DirtySet::new(roster.len());
        self.leases_allowed =
            self.settings.suppression != Suppression::None && !roster.iter().any(|entry| entry.transient);
        self.ever_on_cycle = vec![false; roster.len()];
        let transient_ids = FederateId::all(roster.len()).filter(|id| roster[id.index()].transient);
        self.transients = Transients::new(transient_ids.collect(), start);
        self.members = roster.iter().map(|entry| Member::away(entry.transient)).collect();
        for ((federate, member), entry) in FederateId::all(roster.len()).zip(&mut self.members).zip(roster) {
            if let Some(traits) = entry.present {
                member.reserve(start);
                member.admit(traits);
                self.transients.note_presence(federate, member);
            }
        }
    }

    fn rewire(&mut self, topology: Arc<Topology>, effects: &mut impl Effects) {
        // The old one goes first, so that the two never take memory together.
        self.frontier = F::new(Arc::default());
        self.frontier = F::new(topology.clone());
        self.cycles = Cycles::new(&topology);
        for (federate, member) in topology.federates().zip(&mut self.members) {
            member.wire(federate, &topology);
            self.ever_on_cycle[federate.index()] |= topology.cycle_of(federate).is_some();
            self.touched.mark(federate);
        }
        self.announce_topology(&topology, effects);
        self.topology = topology;
        self.restore_floors();
        self.assign_budgets();
    }

    fn note_stop_request(&mut self, tag: Tag) {
        if self.stop_requested.is_none() {
            self.stop_requested = Some(tag);
            self.topology.zero_delay_cycles().iter().flatten().for_each(|&member| self.touched.mark(member));
        }
    }

    fn fix_stop(&mut self, stop: Tag) {
        (self.stop, self.voting) = (Some(stop), false);
        for (federate, member) in self.topology.federates().zip(&mut self.members) {
            member.inbox.discard_after(stop);
            member.owed_stop = true;
            self.touched.mark(federate);
        }
    }

    /// The earliest tag at which `federate` can act without further input.
    fn earliest(&self, federate: FederateId) -> Tag {
        let member = &self.members[federate.index()];
        match (member.presence, self.stop, self.stop_requested) {
            (Presence::Away, None, _) if member.transient => self.transients.present(),
            (Presence::Away, ..) => Tag::FOREVER,
            // A native federate confirms the stop tag only once its shutdown is over.
            (_, Some(stop), _) if member.has(|h| h.keeps_promises) && member.progress.completed >= stop => {
                member.earliest()
            }
            // Shutdown reactions may write whatever the NETs said, and only leaving ends them.
            (_, Some(stop), _) => member.earliest().min(stop),
            // A cycle that got ahead of the vote could not be held back for its own last messages.
            (_, None, Some(requested)) if self.topology.cycle_of(federate).is_some() => {
                member.earliest().min(requested)
            }
            _ => member.earliest(),
        }
    }

    fn repair_bounds(&mut self) {
        for &federate in self.touched.listed() {
            self.frontier.set_earliest(federate, self.earliest(federate));
            if let Some(cycle) = self.topology.cycle_of(federate) {
                let member = &self.members[federate.index()];
                self.cycles.set_event(cycle, federate, member.traits().and_then(|_| member.wanted(self.stop)));
            }
        }
        self.frontier.settle(&mut self.touched);
        let mut next = 0;
        while let Some(federate) = self.touched.get(next) {
            next += 1;
            if let Some(cycle) = self.topology.cycle_of(federate)
                && self.cycles.advance(cycle, self.frontier.bound(federate))
            {
                self.topology.zero_delay_cycles()[cycle].iter().for_each(|&member| self.touched.mark(member));
            }
        }
    }
}

impl<F: BoundsSolver> Machine for TagScheduler<F> {
    type Input = TagInput;

    fn handle(&mut self, input: TagInput, effects: &mut impl Effects) {
        match input {
            TagInput::Reports(batch) => self.record(batch, effects),
            TagInput::Receipt { federate, session_id } => {
                let member = &mut self.members[federate.index()];
                if member.traits().is_some_and(|traits| traits.session_id == session_id) {
                    member.flow.note_receipt();
                    self.touched.mark(federate);
                }
            }
            TagInput::Begin { start, topology, roster, connections: wires } => {
                self.begin(start, &roster);
                self.rewire(topology, effects);
                self.learn_ports(&wires);
            }
            TagInput::TopologyChanged { topology, admitted } => {
                if let Some((federate, traits)) = admitted {
                    self.members[federate.index()].admit(traits);
                    self.transients.note_presence(federate, &self.members[federate.index()]);
                }
                self.rewire(topology, effects);
            }
            TagInput::Leave(federate, _) => self.leave(federate),
            TagInput::Reserve(crate::messages::Reservation { federate, proposal, cycle, .. }) => {
                self.reserve(federate, proposal, cycle)
            }
            TagInput::VoteOpened => {
                (self.voting, self.leases_allowed) = (true, false);
                self.pressure.recheck();
            }
            TagInput::Stop(tag) => {
                self.fix_stop(tag);
                effects.send(Mail::Federation(ToFederation::StopFixed(tag)))
            }
        }
    }

    fn settle(&mut self, effects: &mut impl Effects) {
        let clock = self.follow_clock(effects);
        self.repair_bounds();
        self.regulate_senders(effects);
        self.serve_turn(effects);
        self.pull_cork(effects);
        self.report_activity(effects);
        if let Some(now) = clock {
            self.announce_departures(effects);
            self.await_clock(now);
            self.confirm_reservation(effects);
        }
        for (federate, report) in self.leavers.drain(..) {
            effects.send(Mail::Federation(ToFederation::Left { federate, report }));
        }
        self.touched.clear();
    }

    fn deadline(&self) -> Option<Duration> {
        if !self.rota.is_empty() || self.pressure.has_unchecked() {
            return Some(AT_ONCE);
        }
        self.transients.wake().into_iter().chain(self.cork.due).min()
    }

    fn describe(&self, snapshot: &mut Snapshot) {
        self.describe_members(snapshot);
    }
}
