//! Starts the federates together, and transients as they come after that.

use std::sync::Arc;

use tagline_config::ClockSyncMode;
use tagline_protocol::{FederateId, Record, Tag, nanoseconds};
use tracing::{debug, info};

use super::admissions::earliest_first_tag;
use super::exit::Exit;
use super::slots::{Role, SlotState};
use super::{Federation, peers, start};
use crate::messages::{
    CloseReason, Ending, Mail, Newcomer, Participant, Reservation, Reservations, RosterEntry, Start, StartPlan,
    TagInput, ToClock, ToGraph, ToMonitor, ToSession, Validation,
};
use crate::topology::CyclePlan;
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
        for federate in self.slots.ids(|slot| slot.is_retired) {
            effects.send(Mail::TagScheduler(TagInput::Retire(federate)));
        }
        for federate in self.slots.ids(|slot| matches!(slot.state, SlotState::ResignedBeforeStart)) {
            self.begin_leaving(federate, Exit::new(Ending::Resigned), effects);
        }
    }

    /// Turns away the transients that do not fit in, and asks the scheduler for the others' first tags.
    pub(super) fn reserve_first_tags(&mut self, validation: Validation, effects: &mut impl Effects) {
        let Validation { topology, accepted, refused, cycle_transients } = validation;
        self.admissions.end_validation();
        for (newcomer, error) in refused {
            if self.admissions.is_waiting(newcomer) {
                let reason = error.describe(|id| self.name(id));
                self.remove(newcomer.federate, newcomer.session_id, CloseReason::Mismatch, reason, effects);
            }
        }
        let mut newcomers = Vec::new();
        for (newcomer @ Newcomer { federate, .. }, impact) in accepted {
            if self.admissions.is_waiting(newcomer) {
                self.admissions.begin_reserving(federate);
                let proposal = earliest_first_tag(federate, &self.slots, &self.settings, self.start.time_ns());
                newcomers.push(Reservation { federate, proposal, impact });
            }
        }
        if !newcomers.is_empty() {
            effects.send(Mail::TagScheduler(TagInput::Reserve(Reservations { topology, newcomers, cycle_transients })));
        }
    }

    /// Takes the scheduler's answer. The transient starts with the next topology, unless the run ends before `first`.
    pub(super) fn accept_first_tag(&mut self, federate: FederateId, first: Tag, effects: &mut impl Effects) {
        let Some(newcomer) = self.admissions.get(federate).filter(|_| self.admissions.is_reserving(federate)) else {
            return;
        };
        let stop_after = self.settings.stop_after.filter(|_| self.slots[federate].role == Role::NativeTransient);
        let elapsed_ns = first.since(self.start.time_ns()).time_ns();
        if first.is_forever() || stop_after.is_some_and(|stop_after| elapsed_ns > nanoseconds(stop_after)) {
            self.slots.note_too_late(federate);
            let reason = "the run ends before it could start".into();
            return self.remove(federate, newcomer.session_id, CloseReason::TooLate, reason, effects);
        }
        self.admissions.set_first_tag(federate, first);
        self.rebuilds.outdate_for_newcomer();
    }

    /// Starts a transient that has its first tag, unless it has gone. Returns what the scheduler must know of it.
    pub(super) fn start_transient(&mut self, newcomer: Newcomer, effects: &mut impl Effects) -> Option<Participant> {
        let federate = newcomer.federate;
        let first = self.admissions.first_tag(federate).filter(|_| self.admissions.is_waiting(newcomer))?;
        self.admissions.remove(newcomer);
        info!("{} joins at {}", self.name(federate), first.since(self.start.time_ns()));
        if let Some(proposal) = self.slots[federate].instance().and_then(|instance| instance.proposal.as_ref()) {
            let wait_ns = first.time_ns().saturating_sub(effects.now().wall_ns);
            self.start.warn_if_ahead("its first tag", wait_ns, federate, proposal);
        }
        let participant = self.launch(federate, first, CyclePlan::default(), effects);
        peers::announce_arrival(&self.slots, federate, first, effects);
        peers::introduce_upstreams(&self.slots, federate, effects);
        participant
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
        if !plan.inputs.is_empty() {
            let session_id = self.slots[federate].running()?.session_id;
            self.slots.instance_mut(federate, session_id)?.cycle_plan = Some(Arc::new(plan.clone()));
        }
        let slot = &self.slots[federate];
        let instance = slot.running()?;
        // A recording needs the graph to tell who held up whom.
        if self.settings.record.is_some() {
            let wall_ns = effects.now().wall_ns;
            let inputs = slot.neighbours.iter().flat_map(|neighbours| &neighbours.upstream);
            let records = inputs.map(|&(from, delay)| Record { wall_ns, ..Record::connection(from, federate, delay) });
            effects.send(Mail::Monitor(ToMonitor::Records(records.collect())));
            if let Some(native) = instance.native() {
                effects.send(Mail::Monitor(ToMonitor::Ports(native.ports.clone())));
            }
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
