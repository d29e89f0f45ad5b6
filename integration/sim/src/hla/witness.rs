//! Judges an IEEE 1516 execution by the replies and callbacks alone, as its federates would see them together.

use std::collections::{BTreeMap, BTreeSet};

use tagline_core::SessionId;
use tagline_protocol::hla::ieee::{
    Call, Callback, DeclarationCall, Envelope, ObjectCall, Output, OwnershipCall, Reply, TimeCall,
};
use tagline_protocol::hla::{AttributeHandle, ObjectClassHandle, ObjectHandle, Order, RetractionHandle, Time};

/// `HLAprivilegeToDeleteObject`.
const PRIVILEGE: AttributeHandle = tagline_fom::ObjectModel::PRIVILEGE_TO_DELETE;

#[derive(Debug, Default)]
struct Federate {
    call: Option<Call>,
    time: Time,
    is_constrained: bool,
    is_waiting: bool,
    is_flushing: bool,
    /// Whether its open advance will close the granted time.
    closes: bool,
    /// No message in timestamp order may come below this.
    open_from: Time,
    published: BTreeMap<ObjectClassHandle, BTreeSet<AttributeHandle>>,
    known: BTreeMap<ObjectHandle, ObjectClassHandle>,
    subscribes_to_interactions: bool,
    /// The interactions in timestamp order that it has yet to get.
    due: BTreeSet<RetractionHandle>,
    last_sent: Option<RetractionHandle>,
}

#[derive(Debug, Default)]
pub struct Witness {
    federates: BTreeMap<SessionId, Federate>,
    /// Who has been told that it owns each attribute, and has not given it up.
    owners: BTreeMap<(ObjectHandle, AttributeHandle), SessionId>,
    /// The deletions that may yet be retracted, with their objects and the classes as which the deleters knew them.
    deletions: BTreeMap<RetractionHandle, (ObjectHandle, ObjectClassHandle)>,
    deleted: BTreeSet<ObjectHandle>,
    pub ordered_deliveries: u64,
    pub transfers: u64,
}

impl Witness {
    pub fn join(&mut self, session: SessionId) {
        self.federates.insert(session, Federate::default());
    }

    pub fn leave(&mut self, session: SessionId) {
        self.federates.remove(&session);
        self.owners.retain(|_, owner| *owner != session);
    }

    pub fn time(&self, session: SessionId) -> Time {
        self.federates[&session].time
    }

    pub fn known(&self, session: SessionId) -> Vec<ObjectHandle> {
        self.federates[&session].known.keys().copied().collect()
    }

    pub fn last_sent(&self, session: SessionId) -> Option<RetractionHandle> {
        self.federates[&session].last_sent
    }

    /// Requests for time alone can never all wait for each other.
    pub fn is_anybody_free(&self) -> bool {
        self.federates.values().any(|federate| !federate.is_waiting)
    }

    pub fn call(&mut self, session: SessionId, call: Call) {
        self.federate(session).call = Some(call);
    }

    pub fn output(&mut self, session: SessionId, output: Output) {
        match output {
            Output::Callback(callback) => self.callback(session, callback),
            Output::Reply(reply) => {
                let call = self.federate(session).call.take().expect("a reply came unasked");
                if let Ok(reply) = reply {
                    self.accepted(session, call, reply);
                }
            }
        }
    }

    pub fn end_turn(&self) {
        assert!(self.federates.values().all(|federate| federate.call.is_none()), "a call got no reply");
    }

    fn federate(&mut self, session: SessionId) -> &mut Federate {
        self.federates.get_mut(&session).expect("it is joined")
    }

    fn accepted(&mut self, session: SessionId, call: Call, reply: Reply) {
        if let Reply::Sent(Some(message)) = reply {
            self.federate(session).last_sent = Some(message);
        }
        match (call, reply) {
            (Call::Declaration(call), _) => self.declared(session, call),
            (Call::Time(call), _) => self.asked_about_time(session, call),
            (Call::Object(ObjectCall::Register { class, .. }), Reply::Object(object)) => {
                self.federate(session).known.insert(object, class);
                for attribute in self.federates[&session].published[&class].clone() {
                    self.owners.insert((object, attribute), session);
                }
            }
            (Call::Object(ObjectCall::Update { object, values, .. }), _) => {
                for (attribute, _) in values.iter() {
                    assert_eq!(self.owners.get(&(object, *attribute)), Some(&session), "a non-owner updated");
                }
            }
            (Call::Object(ObjectCall::Send { .. }), Reply::Sent(Some(message))) => {
                for (_, other) in self.federates.iter_mut().filter(|(other, _)| **other != session) {
                    assert!(!other.is_constrained || message.time >= other.open_from, "a grant was early");
                    if other.subscribes_to_interactions && other.is_constrained {
                        other.due.insert(message);
                    }
                }
            }
            (Call::Object(ObjectCall::Delete { object, .. }), Reply::Sent(message)) => {
                assert_eq!(self.owners.get(&(object, PRIVILEGE)), Some(&session), "a non-owner deleted");
                let class = self.federate(session).known.remove(&object).expect("it deleted an unknown object");
                self.deletions.extend(message.map(|message| (message, (object, class))));
                self.deleted.insert(object);
            }
            (Call::Object(ObjectCall::LocalDelete(object)), _) => drop(self.federate(session).known.remove(&object)),
            (Call::Ownership(OwnershipCall::Divest { object, attributes, .. }), _)
            | (Call::Ownership(OwnershipCall::ConfirmDivestiture { object, attributes, .. }), _)
            | (Call::Ownership(OwnershipCall::DivestIfWanted { object, .. }), Reply::Attributes(attributes)) => {
                for attribute in attributes {
                    assert_eq!(self.owners.remove(&(object, attribute)), Some(session), "a non-owner divested");
                }
            }
            (Call::Ownership(OwnershipCall::IsOwned { object, attribute }), Reply::Bool(owns)) => {
                assert_eq!(self.owners.get(&(object, attribute)) == Some(&session), owns);
            }
            _ => {}
        }
    }

    fn declared(&mut self, session: SessionId, call: DeclarationCall) {
        let federate = self.federates.get_mut(&session).expect("it is joined");
        match call {
            DeclarationCall::PublishAttributes { class, attributes } => {
                federate.published.entry(class).or_default().extend(attributes.into_iter().chain([PRIVILEGE]));
            }
            DeclarationCall::UnpublishAttributes { class, attributes: Some(attributes) } => {
                let published = federate.published.entry(class).or_default();
                let before = published.len();
                published.retain(|attribute| !attributes.contains(attribute));
                if published.len() < before && published.iter().eq([&PRIVILEGE]) {
                    published.clear();
                }
                self.owners.retain(|(object, attribute), owner| {
                    *owner != session || federate.known.get(object) != Some(&class) || published.contains(attribute)
                });
            }
            DeclarationCall::SubscribeInteraction { .. } => federate.subscribes_to_interactions = true,
            _ => {}
        }
    }

    fn asked_about_time(&mut self, session: SessionId, call: TimeCall) {
        let federate = self.federate(session);
        match call {
            TimeCall::EnableRegulation(_) | TimeCall::EnableConstraint => federate.is_waiting = true,
            TimeCall::Advance { kind, .. } => {
                federate.is_waiting = true;
                federate.is_flushing = kind == tagline_protocol::hla::Advance::Flush;
                federate.closes = kind.closes();
            }
            TimeCall::Retract(message) => {
                for other in self.federates.values_mut() {
                    other.due.remove(&message);
                }
                if let Some((object, class)) = self.deletions.remove(&message) {
                    self.deleted.remove(&object);
                    let published = self.federates[&session].published.get(&class).cloned().unwrap_or_default();
                    self.federate(session).known.insert(object, class);
                    self.owners.retain(|it, owner| it.0 != object || *owner != session || published.contains(&it.1));
                }
            }
            _ => {}
        }
    }

    fn callback(&mut self, session: SessionId, callback: Callback) {
        let federate = self.federates.get_mut(&session).expect("it is joined");
        match callback {
            Callback::Discover { object, class, .. } => {
                assert!(!self.deleted.contains(&object), "a deleted object was discovered");
                assert_eq!(federate.known.insert(object, class), None, "an object was discovered twice");
            }
            Callback::Reflect { object, envelope, .. } => {
                assert!(federate.known.contains_key(&object), "an unknown object was reflected");
                self.ordered_deliveries += federate.receive(&envelope);
            }
            Callback::Receive { envelope, .. } => self.ordered_deliveries += federate.receive(&envelope),
            Callback::Remove { object, envelope } => {
                assert!(federate.known.remove(&object).is_some(), "an unknown object was removed");
                self.owners.retain(|it, owner| it.0 != object || *owner != session);
                self.ordered_deliveries += federate.receive(&envelope);
            }
            Callback::OwnershipAcquired { object, attributes, .. } => {
                for attribute in attributes {
                    assert_eq!(self.owners.insert((object, attribute), session), None, "an attribute has two owners");
                    self.transfers += 1;
                }
            }
            Callback::ProvideUpdate { object, attributes, .. }
            | Callback::ReleaseRequested { object, attributes, .. }
            | Callback::ConfirmDivestiture { object, attributes, .. } => {
                let owns = |attribute| self.owners.get(&(object, attribute)) == Some(&session);
                assert!(attributes.into_iter().all(owns), "a non-owner was asked");
            }
            Callback::ConstraintEnabled(time) => {
                federate.is_constrained = true;
                federate.open_from = 0;
                federate.grant(time);
            }
            Callback::RegulationEnabled(time) | Callback::Grant(time) | Callback::FlushGrant { time, .. } => {
                federate.grant(time);
            }
            _ => {}
        }
    }
}

impl Federate {
    /// Returns 1 for a message in timestamp order.
    fn receive(&mut self, envelope: &Envelope) -> u64 {
        let Some(stamp) = envelope.stamp.filter(|stamp| stamp.received == Order::Timestamp) else { return 0 };
        assert!(self.is_waiting, "timestamp order flowed between advances");
        assert!(stamp.time >= self.open_from, "a message at {} came after {}", stamp.time, self.open_from);
        if !self.is_flushing {
            self.open_from = stamp.time;
        }
        self.due.remove(&stamp.retraction.expect("it was sent in timestamp order"));
        1
    }

    fn grant(&mut self, time: Time) {
        assert!(self.is_waiting && time >= self.time, "a grant of {time} came unasked, or after one of {}", self.time);
        self.is_waiting = false;
        self.time = time;
        self.open_from = self.open_from.max(time + Time::from(self.closes));
        assert!(self.due.iter().all(|message| message.time >= self.open_from), "a grant overtook a message");
    }
}
