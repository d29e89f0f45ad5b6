//! Who holds each federate id.

use std::collections::BTreeSet;
use std::mem;
use std::ops::Index;
use std::sync::Arc;

use tagline_config::Settings;
use tagline_protocol::{FederateId, Neighbours};

use super::exit::Exit;
use super::instance::Instance;
use crate::messages::{Control, Mail, Node, ToSession};
use crate::status::FederateState;
use crate::{Effects, SessionId};

/// Whether an id's federate may come and go.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Role {
    /// It may not, or nobody has claimed the id yet.
    #[default]
    Persistent,
    /// A stock federate that has said that it is transient.
    Transient,
    /// The settings say that it is. It may fail without failing the run, and its peers are not told of it.
    NativeTransient,
    /// Nobody had claimed the id when the run started, and `transients` allowed for that.
    AssumedTransient,
}

#[derive(Clone, Debug, Default)]
pub enum SlotState {
    #[default]
    Vacant,
    Joining(Box<Instance>),
    /// It waits for its start time.
    Proposed(Box<Instance>),
    /// It proposed, and then resigned. The run can start without it, and until then it may return.
    ResignedBeforeStart,
    Running(Box<Instance>),
    /// The scheduler has yet to confirm that it is gone.
    Leaving(Exit),
    Gone,
}

/// One federate id.
#[derive(Clone, Debug, Default)]
pub struct FederateSlot {
    pub state: SlotState,
    pub role: Role,
    /// What its last instance declared.
    pub neighbours: Option<Arc<Neighbours>>,
    /// A transient that takes over when the present instance has left.
    pub successor: Option<Box<Instance>>,
    /// When its last instance left, by the wall clock.
    pub vacated_ns: Option<i64>,
    /// Whether an instance was turned away since the run would end before its first tag.
    pub came_too_late: bool,
    /// Whether its launcher has said that it will not start it again, and no instance has started since.
    pub is_retired: bool,
    /// Federates that dial this transient themselves.
    pub senders: BTreeSet<FederateId>,
}

impl FederateSlot {
    pub fn is_transient(&self) -> bool {
        self.role != Role::Persistent
    }

    /// Whether stock federates are told when it comes and goes. They take a native federate for a persistent one.
    pub fn is_stock_transient(&self) -> bool {
        matches!(self.role, Role::Transient | Role::AssumedTransient)
    }

    pub fn instance(&self) -> Option<&Instance> {
        match &self.state {
            SlotState::Joining(instance) | SlotState::Proposed(instance) | SlotState::Running(instance) => {
                Some(instance)
            }
            _ => None,
        }
    }

    pub fn running(&self) -> Option<&Instance> {
        match &self.state {
            SlotState::Running(instance) => Some(instance),
            _ => None,
        }
    }

    pub fn is_successor(&self, session_id: SessionId) -> bool {
        self.successor.as_ref().is_some_and(|successor| successor.session_id == session_id)
    }

    /// Whether the scheduler counts it as present.
    pub fn is_active(&self) -> bool {
        matches!(self.state, SlotState::Running(_) | SlotState::Leaving(_))
    }

    /// Whether the start may be waiting for it.
    pub fn is_missing(&self) -> bool {
        !self.is_transient() && matches!(self.state, SlotState::Vacant | SlotState::Joining(_))
    }

    /// Whether its bounds pass on those of others.
    pub fn is_relay(&self) -> bool {
        self.neighbours.as_ref().is_some_and(|it| !it.upstream.is_empty() && !it.downstream.is_empty())
    }

    pub fn status(&self) -> FederateState {
        match self.state {
            SlotState::Vacant | SlotState::Joining(_) if self.is_transient() => FederateState::Away,
            SlotState::Vacant => FederateState::Missing,
            SlotState::Joining(_) => FederateState::Joining,
            SlotState::Proposed(_) => FederateState::Ready,
            SlotState::Running(_) => FederateState::Running,
            SlotState::ResignedBeforeStart | SlotState::Leaving(_) | SlotState::Gone => FederateState::Gone,
        }
    }

    /// Whether it is a persistent federate that is ready for the start, or has started and not left.
    fn is_present_persistent(&self) -> bool {
        !self.is_transient() && !matches!(self.state, SlotState::Vacant | SlotState::Joining(_) | SlotState::Gone)
    }
}

/// All federate ids. Slots change only through these methods, which keep the counts true.
#[derive(Clone, Debug)]
pub struct Slots {
    slots: Vec<FederateSlot>,
    present_persistent: usize,
    transients: usize,
    active: usize,
}

impl Index<FederateId> for Slots {
    type Output = FederateSlot;

    fn index(&self, federate: FederateId) -> &FederateSlot {
        &self.slots[federate.index()]
    }
}

impl Slots {
    pub fn new(settings: &Settings) -> Self {
        let slots = vec![FederateSlot::default(); settings.federates.into()];
        let mut slots = Self { slots, present_persistent: 0, transients: 0, active: 0 };
        for &id in settings.native_transients.range(..settings.federates) {
            slots.set_role(FederateId(id), Role::NativeTransient);
        }
        slots
    }

    pub fn len(&self) -> usize {
        self.slots.len()
    }

    pub fn iter(&self) -> impl Iterator<Item = (FederateId, &FederateSlot)> {
        FederateId::all(self.len()).zip(&self.slots)
    }

    /// The ids whose slots pass a test.
    pub fn ids(&self, test: impl Fn(&FederateSlot) -> bool) -> Vec<FederateId> {
        self.iter().filter(|(_, slot)| test(slot)).map(|(id, _)| id).collect()
    }

    /// How many persistent federates are ready for the start, or have started and not left.
    pub fn present_persistent(&self) -> usize {
        self.present_persistent
    }

    pub fn transients(&self) -> usize {
        self.transients
    }

    /// After the start: whether nobody runs, and only transients could yet.
    pub fn have_all_left(&self) -> bool {
        self.present_persistent == 0 && self.active == 0
    }

    /// The instance that a session belongs to, which may be a successor.
    pub fn instance(&self, federate: FederateId, session_id: SessionId) -> Option<&Instance> {
        let slot = &self[federate];
        [slot.instance(), slot.successor.as_deref()].into_iter().flatten().find(|it| it.session_id == session_id)
    }

    pub fn instance_mut(&mut self, federate: FederateId, session_id: SessionId) -> Option<&mut Instance> {
        let slot = &mut self.slots[federate.index()];
        match &mut slot.state {
            SlotState::Joining(instance) | SlotState::Proposed(instance) | SlotState::Running(instance)
                if instance.session_id == session_id =>
            {
                Some(instance)
            }
            _ => slot.successor.as_deref_mut().filter(|successor| successor.session_id == session_id),
        }
    }

    pub fn exit_mut(&mut self, federate: FederateId) -> Option<&mut Exit> {
        match &mut self.slots[federate.index()].state {
            SlotState::Leaving(exit) => Some(exit),
            _ => None,
        }
    }

    /// What the Graph is to know of the active federates, and of those that wait to start and are `included`.
    pub fn nodes(&self, is_included: impl Fn(FederateId) -> bool) -> Vec<Option<Node>> {
        let node = |(id, slot): (FederateId, &FederateSlot)| {
            let is_counted = slot.is_active() || matches!(slot.state, SlotState::Proposed(_)) && is_included(id);
            let neighbours = slot.neighbours.clone().filter(|_| is_counted)?;
            let native = slot.instance().and_then(Instance::native).cloned();
            Some(Node { neighbours, transient: slot.is_transient(), native })
        };
        self.iter().map(node).collect()
    }

    /// Sends a signal to a federate, if it runs.
    pub fn signal(&self, federate: FederateId, control: Control, effects: &mut impl Effects) {
        if let Some(instance) = self[federate].running() {
            effects.send(Mail::Session(instance.session_id, ToSession::Control(control)));
        }
    }

    /// Gives an id to an instance. If another is active, the new one becomes its successor.
    pub fn claim(&mut self, federate: FederateId, role: Role, instance: Instance) {
        self.update(federate, |slot| {
            slot.role = role;
            if slot.is_active() {
                slot.successor = Some(Box::new(instance));
            } else {
                slot.state = SlotState::Joining(Box::new(instance));
            }
        });
    }

    pub fn set_role(&mut self, federate: FederateId, role: Role) {
        self.update(federate, |slot| slot.role = role);
    }

    pub fn note_too_late(&mut self, federate: FederateId) {
        self.slots[federate.index()].came_too_late = true;
    }

    pub fn retire(&mut self, federate: FederateId) {
        self.slots[federate.index()].is_retired = true;
    }

    pub fn add_sender(&mut self, transient: FederateId, sender: FederateId) {
        self.slots[transient.index()].senders.insert(sender);
    }

    /// Moves a joining instance on to waiting for its start.
    pub fn propose(&mut self, federate: FederateId) {
        self.update(federate, |slot| {
            slot.state = match mem::take(&mut slot.state) {
                SlotState::Joining(instance) => {
                    slot.neighbours = instance.declaration.as_ref().map(|declared| declared.neighbours.clone());
                    SlotState::Proposed(instance)
                }
                other => other,
            }
        });
    }

    /// Moves an instance that waits for its start on to running.
    pub fn start(&mut self, federate: FederateId) {
        self.update(federate, |slot| {
            slot.is_retired = false;
            slot.state = match mem::take(&mut slot.state) {
                SlotState::Proposed(instance) => SlotState::Running(instance),
                other => other,
            }
        });
    }

    /// Takes out an instance that the scheduler has not heard of.
    pub fn withdraw(&mut self, federate: FederateId, session_id: SessionId, has_resigned: bool) {
        self.update(federate, |slot| match slot.state {
            _ if slot.is_successor(session_id) => slot.successor = None,
            SlotState::Proposed(_) if has_resigned && !slot.is_transient() => {
                slot.state = SlotState::ResignedBeforeStart
            }
            _ => slot.state = SlotState::Vacant,
        });
    }

    /// Keeps the id taken until the scheduler confirms the departure.
    pub fn begin_leaving(&mut self, federate: FederateId, exit: Exit) {
        self.update(federate, |slot| {
            // The edges of one that never ran must not get into a topology: they could close a cycle.
            if slot.running().is_none() {
                slot.neighbours = None;
            }
            slot.state = SlotState::Leaving(exit);
        });
    }

    /// Ends a departure, and gives the id to the successor if there is one.
    pub fn finish_leaving(&mut self, federate: FederateId, wall_ns: i64) -> Option<Exit> {
        let exit = self.exit_mut(federate)?.clone();
        self.update(federate, |slot| {
            slot.vacated_ns = Some(wall_ns);
            slot.state = match slot.successor.take() {
                Some(successor) => SlotState::Joining(successor),
                None if slot.is_transient() => SlotState::Vacant,
                None => SlotState::Gone,
            };
        });
        Some(exit)
    }

    fn update(&mut self, federate: FederateId, change: impl FnOnce(&mut FederateSlot)) {
        let slot = &mut self.slots[federate.index()];
        self.present_persistent -= usize::from(slot.is_present_persistent());
        self.transients -= usize::from(slot.is_transient());
        self.active -= usize::from(slot.is_active());
        change(slot);
        self.present_persistent += usize::from(slot.is_present_persistent());
        self.transients += usize::from(slot.is_transient());
        self.active += usize::from(slot.is_active());
    }
}
