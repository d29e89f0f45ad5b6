//! The scheduler of a tag federation: it orders messages and grants.
//!
//! Reports are only recorded as they come ([`routing`]). The end of the turn then updates the bounds once, and gives
//! each federate that is marked dirty one delivery ([`serving`]): its messages, then the grant that covers them. The
//! rules for TAG and PTAG are in [`grants`].

mod back_pressure;
mod bounds;
mod cycle_clock;
mod cycle_ports;
mod cycles;
mod departures;
mod federate;
mod flush_timer;
mod grant_queue;
mod grants;
mod held;
mod large_messages;
mod lead;
mod leases;
mod min_tree;
mod outbox;
mod progress;
mod promises;
mod routing;
mod run;
mod serving;
mod status;
mod stop;
mod suppression_feed;
#[cfg(test)]
mod tests;
mod transients;
mod window;

use std::num::NonZero;
use std::sync::Arc;
use std::time::Duration;

use back_pressure::BackPressure;
pub use bounds::{BoundsSolver, Incremental, Matrix};
use cycles::Cycles;
use departures::Departures;
use flush_timer::FlushTimer;
use grant_queue::GrantQueue;
use lead::LeadLimits;
use leases::Leases;
use run::Run;
use stop::Stop;
use suppression_feed::SuppressionFeed;
use tagline_config::Settings;
use tagline_protocol::{FederateId, Tag};
use transients::Transients;

use crate::messages::{Departure, Mail, RosterEntry, TagInput, ToFederation};
use crate::status::Snapshot;
use crate::topology::{PortConnection, Topology};
use crate::{AT_ONCE, Effects, Machine};

/// The built-in scheduler of tag federations. `B` finds the bounds, and all else is built on those.
#[derive(Clone, Debug)]
pub struct TagScheduler<B> {
    run: Run<B>,
    cycles: Cycles,
    transients: Transients,
    stop: Stop,
    back_pressure: BackPressure,
    lead_limits: LeadLimits,
    leases: Leases,
    grant_queue: GrantQueue,
    flush_timer: FlushTimer,
    departures: Departures,
    suppression_feed: SuppressionFeed,
}

impl<B: BoundsSolver> TagScheduler<B> {
    /// A scheduler that waits for [`TagInput::Begin`].
    pub fn new(settings: Arc<Settings>) -> Self {
        Self {
            back_pressure: BackPressure::new(&settings),
            run: Run::new(settings),
            cycles: Cycles::default(),
            transients: Transients::default(),
            stop: Stop::default(),
            lead_limits: LeadLimits::default(),
            leases: Leases::default(),
            grant_queue: GrantQueue::default(),
            flush_timer: FlushTimer::default(),
            departures: Departures::default(),
            suppression_feed: SuppressionFeed::default(),
        }
    }

    /// Sets how many grants a turn writes, so that a simulation of a few federates meets what only thousands would.
    pub fn with_turn_size(mut self, grants: NonZero<usize>) -> Self {
        self.grant_queue.set_turn_size(grants.get());
        self
    }

    /// Sets how far ahead of its clock a zero-delay cycle is granted, so that a short simulation meets that limit.
    pub fn with_cycle_horizon(mut self, horizon: Duration) -> Self {
        self.cycles.set_horizon(horizon);
        self
    }

    fn begin(&mut self, start: Tag, roster: &[RosterEntry], connections: &[PortConnection]) {
        self.run.begin(start, roster);
        self.transients = Transients::new(&self.run, connections);
        self.back_pressure.begin(roster.len());
        self.lead_limits = LeadLimits::new(&self.run);
        self.leases = Leases::new(&self.run);
        self.grant_queue.begin(roster.len());
    }

    fn change_topology(&mut self, topology: Arc<Topology>, effects: &mut impl Effects) {
        self.run.change_topology(topology);
        self.transients.change_topology(&self.run);
        self.cycles.change_topology(&self.run, &self.transients);
        self.back_pressure.assign_budgets(&mut self.run);
        self.lead_limits.change_topology(&self.run);
        self.suppression_feed.change_topology(&self.run, effects);
    }

    fn fix_stop(&mut self, latest_vote: Tag, effects: &mut impl Effects) {
        let stop = latest_vote.max(self.cycles.earliest_stop(&self.run));
        self.departures.undelivered.beyond_stop += self.stop.fix(stop, &mut self.run);
        effects.send(Mail::Federation(ToFederation::StopFixed(stop)));
    }

    fn leave(&mut self, federate: FederateId, departure: Departure, effects: &impl Effects) {
        self.departures.leave(federate, departure, &mut self.run, self.stop.tag(), effects);
        self.back_pressure.forget(federate);
    }

    /// The earliest tag at which `federate` can act without further input.
    fn earliest(&self, federate: FederateId) -> Tag {
        let own = self.stop.earliest(federate, &self.run);
        if self.run.has_transients && self.stop.tag().is_none() {
            own.min(self.transients.earliest_return(federate))
        } else {
            own
        }
    }

    /// Gives the solver the dirty federates' earliest events, and marks everyone whom that affects.
    fn update_bounds(&mut self, effects: &impl Effects) {
        for index in 0..self.run.dirty.listed().len() {
            let federate = self.run.dirty.listed()[index];
            self.transients.note_change(federate, &self.run);
            self.run.solver.set_earliest(federate, self.earliest(federate));
            self.cycles.note_change(federate, &self.run, self.stop.tag());
        }
        self.run.solver.settle(&mut self.run.dirty);
        self.cycles.advance(&mut self.run, &self.stop, effects);
    }
}

impl<B: BoundsSolver> Machine for TagScheduler<B> {
    type Input = TagInput;

    fn handle(&mut self, input: TagInput, effects: &mut impl Effects) {
        match input {
            TagInput::Reports(batch) => self.record(batch, effects),
            TagInput::Receipt { federate, session_id } => {
                if self.run[federate].session_id() == Some(session_id) {
                    self.run[federate].receipts.note_receipt();
                    self.run.dirty.mark(federate);
                }
            }
            TagInput::Begin { start, topology, roster, connections } => {
                self.begin(start, &roster, &connections);
                self.change_topology(topology, effects);
                self.run.learn_ports(&connections);
            }
            TagInput::TopologyChanged { topology, admitted } => {
                for (federate, participant) in admitted {
                    self.run[federate].admit(participant);
                    self.lead_limits.admit(federate, &self.run);
                }
                self.change_topology(topology, effects);
            }
            TagInput::Leave(federate, departure) => self.leave(federate, departure, effects),
            TagInput::Reserve(reservations) => self.transients.reserve(reservations, &mut self.run),
            TagInput::Retire(federate) => self.transients.retire(federate, &mut self.run),
            TagInput::VoteOpened => {
                self.stop.open_vote();
                self.leases.end();
                self.back_pressure.recheck();
            }
            TagInput::Stop(latest_vote) => self.fix_stop(latest_vote, effects),
        }
    }

    fn settle(&mut self, effects: &mut impl Effects) {
        self.transients.follow_clock(&mut self.run, effects);
        self.cycles.follow_clock(&mut self.run, effects);
        self.update_bounds(effects);
        self.regulate_senders(effects);
        self.lead_limits.wake_senders(&mut self.run);
        self.serve_turn(effects);
        self.flush_timer.flush_if_due(&mut self.run, &self.grant_queue, effects);
        self.suppression_feed.report(&mut self.run, &self.cycles, self.stop.tag(), effects);
        if self.transients.end_turn(&self.run, self.stop.tag(), effects) {
            self.cycles.restore_reached_tags(&self.run, &self.transients);
        }
        self.departures.confirm(&self.run, effects);
        self.run.dirty.clear();
    }

    fn deadline(&self) -> Option<Duration> {
        if !self.grant_queue.is_empty() || self.back_pressure.has_unchecked() {
            return Some(AT_ONCE);
        }
        [self.transients.deadline(), self.flush_timer.deadline(), self.cycles.deadline(), self.back_pressure.deadline()]
            .into_iter()
            .flatten()
            .min()
    }

    fn describe(&self, snapshot: &mut Snapshot) {
        self.describe_federates(snapshot);
    }
}
