//! Who subscribes to each topic, in a federation that has no object model.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use foldhash::HashMap;
use tagline_protocol::FederateId;

use super::exchange::Audience;
use super::federate::HlaFederate;
use super::federates::Federates;
use super::message::{Content, QueuedMessage};
use super::start_gate::StartGate;

/// The subscriptions. Those of a federate that has left stay until its id has a new holder, so that the messages that it
/// misses are counted.
#[derive(Debug, Default)]
pub struct Topics {
    subscribers: HashMap<String, BTreeSet<FederateId>>,
    subscriptions: BTreeMap<FederateId, BTreeSet<String>>,
}

impl Topics {
    pub fn subscribe(&mut self, topic: String, id: FederateId) {
        self.subscriptions.entry(id).or_default().insert(topic.clone());
        self.subscribers.entry(topic).or_default().insert(id);
    }

    pub fn unsubscribe(&mut self, topic: &str, id: FederateId) {
        if let Some(topics) = self.subscriptions.get_mut(&id) {
            topics.remove(topic);
        }
        let Some(subscribers) = self.subscribers.get_mut(topic) else { return };
        subscribers.remove(&id);
        if subscribers.is_empty() {
            self.subscribers.remove(topic);
        }
    }

    pub fn unsubscribe_all(&mut self, id: FederateId) {
        for topic in self.subscriptions.remove(&id).into_iter().flatten() {
            self.unsubscribe(&topic, id);
        }
    }
}

impl Audience for Topics {
    fn candidates(&self, message: &QueuedMessage, _federates: &Federates, found: &mut Vec<FederateId>) {
        if let Content::Topic(message) = &message.content {
            found.extend(self.subscribers.get(&message.topic).into_iter().flatten());
        }
    }

    fn copy_for(&self, _id: FederateId, _to: &HlaFederate, message: &Arc<QueuedMessage>) -> Option<Arc<QueuedMessage>> {
        Some(message.clone())
    }

    fn kept_for(&self, id: FederateId, gate: &StartGate) -> Vec<Arc<QueuedMessage>> {
        gate.kept_on(self.subscriptions.get(&id).into_iter().flatten().map(String::as_str))
    }
}
