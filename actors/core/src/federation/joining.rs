//! From a federate's claim of an id to its proposal of a start.

use std::sync::Arc;

use tagline_config::ClockSyncMode;
use tagline_protocol::{ClockSync, FederateId, Tag};
use tracing::{debug, warn};

use super::instance::{Instance, Proposal};
use super::slots::{Role, SlotState};
use super::{Federation, peers};
use crate::messages::{CloseReason, Control, Declaration, Mail, NativeNode, Newcomer, SessionEvent, ToSession};
use crate::sessions::Endpoints;
use crate::{Effects, SessionId};

/// How many characters of an unknown name the log shows.
const SHOWN_NAME_CHARS: usize = 400;

impl Federation {
    /// A stock federate asks for an id.
    pub(super) fn claim_id(
        &mut self,
        session_id: SessionId,
        endpoints: Endpoints,
        federate: FederateId,
        transient: bool,
        effects: &mut impl Effects,
    ) {
        let role = if transient { Role::Transient } else { Role::Persistent };
        if self.claim(federate, role, Instance::new(session_id, endpoints), effects) {
            effects.send(Mail::Session(session_id, ToSession::Admit(federate, Arc::default())));
        }
    }

    /// A native federate asks for a name.
    pub(super) fn claim_name(
        &mut self,
        session_id: SessionId,
        endpoints: Endpoints,
        name: &str,
        effects: &mut impl Effects,
    ) {
        let Some(federate) = self.directory.id(name) else {
            let who = format!("{:?}", format!("{name:.SHOWN_NAME_CHARS$}"));
            let reason = "the federation has no federate of that name";
            return self.sessions.refuse(session_id, &who, CloseReason::UnknownFederate, reason, effects);
        };
        let is_transient = self.slots[federate].role == Role::NativeTransient;
        let role = if is_transient { Role::NativeTransient } else { Role::Persistent };
        if self.claim(federate, role, Instance::new(session_id, endpoints), effects) {
            effects.send(Mail::Session(session_id, ToSession::Admit(federate, self.directory.ports(federate))));
        }
    }

    /// Returns whether the instance got the id.
    fn claim(&mut self, federate: FederateId, role: Role, instance: Instance, effects: &mut impl Effects) -> bool {
        let Some((cause, reason)) = self.refusal(federate, role) else {
            self.sessions.identify(instance.session_id, federate);
            self.slots.claim(federate, role, instance);
            return true;
        };
        self.sessions.refuse(instance.session_id, &self.name(federate), cause, reason, effects);
        if role == Role::Persistent && self.slots[federate].role == Role::AssumedTransient {
            // The scheduler goes on treating the id as that of an absent transient.
            self.slots.set_role(federate, Role::Transient);
            let reason = "it is persistent, but the run had started without it, taking its id for a transient's; \
                          `transients` (-nt) is too high";
            self.lose(federate, reason.into(), effects);
        }
        false
    }

    fn refusal(&self, federate: FederateId, role: Role) -> Option<(CloseReason, &'static str)> {
        const TAKEN: (CloseReason, &str) = (CloseReason::IdTaken, "that id is taken");
        let slot = &self.slots[federate];
        if slot.role == Role::NativeTransient && role != Role::NativeTransient {
            return Some((CloseReason::IdTaken, "that id is a native federate's"));
        }
        let is_gathering = self.start.is_gathering();
        if !is_gathering && self.settings.transients == 0 && self.slots.transients() == 0 {
            return Some((CloseReason::FederationComplete, "the federation is complete"));
        }
        if self.vote.has_begun() {
            return Some((CloseReason::TooLate, "the federation is stopping"));
        }
        let may_return = role != Role::Persistent && slot.is_transient();
        match slot.state {
            SlotState::Vacant | SlotState::ResignedBeforeStart if is_gathering => None,
            SlotState::Vacant if may_return => None,
            SlotState::Running(_) | SlotState::Leaving(_) if may_return && slot.successor.is_none() => None,
            SlotState::Vacant | SlotState::ResignedBeforeStart | SlotState::Gone => {
                Some((CloseReason::TooLate, "only a transient federate can join after the start"))
            }
            _ => Some(TAKEN),
        }
    }

    /// Takes what an admitted federate says about itself and asks about its peers.
    pub(super) fn handle_join_event(
        &mut self,
        federate: FederateId,
        session_id: SessionId,
        event: SessionEvent,
        effects: &mut impl Effects,
    ) {
        let Some(instance) = self.slots.instance_mut(federate, session_id) else { return };
        match event {
            SessionEvent::Declared(declaration) => self.declare(federate, session_id, declaration, effects),
            SessionEvent::Advertise(port) => instance.port = port,
            SessionEvent::Query(target) => self.answer_query(federate, session_id, target, effects),
            SessionEvent::SendsToTransient(target) => {
                // The transient may have started since the sender's query was answered.
                if instance.unanswered_query == Some(target) {
                    peers::give_address(&self.slots, federate, target, Tag::at(self.start.time_ns()), effects);
                }
                self.slots.add_sender(target, federate);
            }
            SessionEvent::Propose { proposal: tag, typescript } => {
                let clock_offset_ns = tag.time_ns().saturating_sub(effects.now().wall_ns);
                instance.proposal =
                    Some(Proposal { tag, clock_offset_ns, may_be_typescript: typescript, native: None });
                self.accept_proposal(federate, effects);
            }
            SessionEvent::ProposeNative(dependencies) => {
                let native = Some(Arc::new(NativeNode { ports: self.directory.ports(federate), dependencies }));
                let tag = Tag::at(effects.now().wall_ns);
                instance.proposal = Some(Proposal { tag, clock_offset_ns: 0, may_be_typescript: false, native });
                self.accept_proposal(federate, effects);
            }
            _ => {}
        }
    }

    fn declare(
        &mut self,
        federate: FederateId,
        session_id: SessionId,
        declaration: Declaration,
        effects: &mut impl Effects,
    ) {
        let name = self.name(federate);
        if declaration.clock != ClockSync::Off && self.settings.clock.sync == ClockSyncMode::Off {
            warn!("{name} expects clock synchronisation, and will hang under -c off; try -c init");
        }
        self.sessions.finish_handshake(session_id);
        if let Some(instance) = self.slots.instance_mut(federate, session_id) {
            debug!("{name} joined from {}", instance.endpoints.peer);
            instance.declaration = Some(declaration);
        }
        if self.slots[federate].is_successor(session_id) {
            self.make_way(federate, effects);
        }
    }

    /// Has the running instance of a transient leave, for its successor.
    fn make_way(&mut self, federate: FederateId, effects: &mut impl Effects) {
        let slot = &self.slots[federate];
        match slot.running() {
            // It is not waited for: it has usually crashed, in a way that has yet to show.
            Some(instance) if slot.role == Role::NativeTransient => {
                let reason = "another process has joined under its name".into();
                self.remove(federate, instance.session_id, CloseReason::Failed, reason, effects);
            }
            _ => self.slots.signal(federate, Control::MakeWay, effects),
        }
    }

    fn answer_query(
        &mut self,
        federate: FederateId,
        session_id: SessionId,
        target: FederateId,
        effects: &mut impl Effects,
    ) {
        let Some(asker) = self.slots.instance(federate, session_id) else { return };
        let address = peers::address(&self.slots, asker, target);
        effects.send(Mail::Session(session_id, ToSession::Control(Control::Address(address))));
        if let Some(asker) = self.slots.instance_mut(federate, session_id) {
            asker.unanswered_query = address.port.is_none().then_some(target);
        }
    }

    /// Lets the instance that holds an id wait for its start, if it has proposed one. A successor's proposal counts
    /// only once its predecessor has left.
    pub(super) fn accept_proposal(&mut self, federate: FederateId, effects: &mut impl Effects) {
        let session_id = match &self.slots[federate].state {
            SlotState::Joining(instance) if instance.proposal.is_some() => instance.session_id,
            _ => return,
        };
        if self.vote.has_begun() {
            let reason = "it proposed a start too late".into();
            return self.remove(federate, session_id, CloseReason::TooLate, reason, effects);
        }
        self.slots.propose(federate);
        if !self.start.is_gathering() {
            self.admissions.add(Newcomer { federate, session_id });
        }
    }
}
