//! Starts the federates together, and transients one by one after that.

use std::sync::Arc;

use tagline_config::ClockSyncMode;
use tagline_protocol::{FederateId, Record, Tag};
use tracing::{debug, info};

use super::exit::Exit;
use super::slots::{Role, SlotState};
use super::{Federation, peers, start};
use crate::messages::{
    Ending, Mail, Newcomer, Participant, RosterEntry, Start, StartPlan, TagInput, ToClock, ToGraph, ToMonitor,
    ToSession,
};
use crate::topology::{CyclePlan, Topology};
use crate::{Effects, lifecycle, names};

impl Federation {
    /// Has the Graph check the federates once all have come.
    pub(super) fn gather(&mut self, effects: &mut impl Effects) {
        match self.start.try_close(&self.slots, effects.now().uptime) {
            Ok(false) => {}
            Ok(true) => {
                for federate in self.slots.ids(|slot| slot.is_missing()) {
                    self.slots.set_role(federate, Role::AssumedTransient);
                }
                effects.send(Mail::Graph(ToGraph::PlanStart(self.slots.nodes(|_| true))));
            }
            Err(failure) => self.abort(failure, effects),
        }
    }

    /// Fails a run that still waits for federates. `cause` follows the words "giving up".
    pub(super) fn abandon_start(&mut self, cause: &str, effects: &mut impl Effects) {
        if self.start.is_gathering() {
            self.abort(lifecycle::start_abandoned(cause, &start::missing(&self.settings, &self.slots)), effects);
        } else {
            debug!("a federate's process has ended after the start");
        }
    }

    pub(super) fn start_run(&mut self, plan: StartPlan, effects: &mut impl Effects) {
        let StartPlan { topology, mut cycle_plans } = plan;
        let mut starters = self.slots.ids(|slot| matches!(slot.state, SlotState::Proposed(_)));
        // A transient that proposed while the Graph was at work is not in the plan.
        starters.retain(|&federate| !self.admissions.contains(federate));
        let proposals = starters.iter().filter_map(|&id| Some((id, self.slots[id].instance()?.proposal.as_ref()?)));
        let start = Tag::at(self.start.fix_time(&Vec::from_iter(proposals), effects.now().wall_ns));
        self.lifecycle.start();

        let entries = self.slots.iter().map(|(_, slot)| RosterEntry { transient: slot.is_transient(), present: None });
        let mut roster: Vec<_> = entries.collect();
        for &federate in &starters {
            let plan = cycle_plans.remove(&federate).unwrap_or_default();
            roster[federate.index()].present = self.launch(federate, start, plan, effects);
        }
        let connections = self.directory.connections();
        effects.send(Mail::TagScheduler(TagInput::Begin { start, topology, roster, connections }));
        info!("starting {}", names::count(starters.len(), "federate"));
        for &federate in starters.iter().filter(|&&federate| self.slots[federate].is_transient()) {
            peers::announce_arrival(&self.slots, federate, start, effects);
        }
        for federate in self.slots.ids(|slot| matches!(slot.state, SlotState::ResignedBeforeStart)) {
            self.begin_leaving(federate, Exit::new(Ending::Resigned), effects);
        }
    }

    /// Starts the first in the admission queue, with the topology that the Graph has built for it.
    pub(super) fn start_transient(&mut self, newcomer: Newcomer, topology: Arc<Topology>, effects: &mut impl Effects) {
        let Some((federate, first)) = self.admissions.starting() else { return };
        self.admissions.remove(newcomer.session_id);
        info!("{} joins at {}", self.name(federate), first.since(self.start.time_ns()));
        if let Some(proposal) = self.slots[federate].instance().and_then(|instance| instance.proposal.as_ref()) {
            let wait_ns = first.time_ns().saturating_sub(effects.now().wall_ns);
            self.start.warn_if_ahead("its first tag", wait_ns, federate, proposal);
        }
        let participant = self.launch(federate, first, CyclePlan::default(), effects);
        peers::announce_arrival(&self.slots, federate, first, effects);
        let admitted = participant.map(|participant| (federate, participant));
        effects.send(Mail::TagScheduler(TagInput::TopologyChanged { topology, admitted }));
        peers::introduce_upstreams(&self.slots, federate, effects);
    }

    /// Tells a federate when to start, and returns what the scheduler must know of it.
    fn launch(
        &mut self,
        federate: FederateId,
        first: Tag,
        plan: CyclePlan,
        effects: &mut impl Effects,
    ) -> Option<Participant> {
        self.slots.start(federate);
        self.lifecycle.note_arrival(federate);
        let slot = &self.slots[federate];
        let instance = slot.running()?;
        // A recording needs the graph to tell who held up whom.
        if self.settings.record.is_some() {
            let wall_ns = effects.now().wall_ns;
            let inputs = slot.neighbours.iter().flat_map(|neighbours| &neighbours.upstream);
            let records = inputs.map(|&(from, delay)| Record { wall_ns, ..Record::connection(from, federate, delay) });
            effects.send(Mail::Monitor(ToMonitor::Records(records.collect())));
        }
        let start_ns = self.start.time_ns();
        let start =
            Start { start_ns, first: slot.is_transient().then_some(first), plan, stops_when_settled: self.iterates };
        effects.send(Mail::Session(instance.session_id, ToSession::Start(Box::new(start))));
        if self.settings.clock.sync == ClockSyncMode::On
            && let Some(address) = instance.clock_address()
        {
            effects.send(Mail::Clock(ToClock::Follow { federate, address, start_ns }));
        }
        Some(instance.participant(self.is_lf09))
    }
}
