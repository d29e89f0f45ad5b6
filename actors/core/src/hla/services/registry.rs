//! What an execution knows of classes and objects, and so who gets each message.

use std::sync::Arc;

use bytes::Bytes;
use tagline_protocol::FederateId;
use tagline_protocol::hla::ieee::Values;
use tagline_protocol::hla::{self, InteractionClassHandle, ObjectHandle, Parameter};

use super::declarations::{Publications, Subscriptions};
use super::model::Model;
use super::objects::Objects;
use crate::hla::exchange::Audience;
use crate::hla::federate::HlaFederate;
use crate::hla::federates::Federates;
use crate::hla::message::{Content, Header, Interaction, QueuedMessage, Update};
use crate::hla::start_gate::StartGate;

/// The model, the declarations and the objects, which every group of services reads.
#[derive(Debug)]
pub struct Registry {
    pub model: Model,
    pub publications: Publications,
    pub subscriptions: Subscriptions,
    pub objects: Objects,
}

impl Registry {
    pub fn new(model: Model) -> Self {
        let (publications, subscriptions, objects) = Default::default();
        Self { model, publications, subscriptions, objects }
    }

    /// The nearest class as which a federate receives an interaction.
    fn received_class(
        &self,
        id: FederateId,
        to: &HlaFederate,
        interaction: &Interaction,
    ) -> Option<InteractionClassHandle> {
        let mut classes = self.model.interactions().lineage(interaction.class);
        match interaction.target {
            None => classes.find(|&class| self.subscriptions.interactions.get(class, id).is_some()),
            Some(target) => classes.find(|&class| self.wants_directed(id, to, class, target)),
        }
    }

    fn wants_directed(
        &self,
        id: FederateId,
        to: &HlaFederate,
        class: InteractionClassHandle,
        target: ObjectHandle,
    ) -> bool {
        let Ok((object, known_class)) = self.objects.known(to, target) else { return false };
        let object_classes = self.model.objects().lineage(known_class);
        let mut subscriptions = object_classes.filter_map(|of| self.subscriptions.directed.get((of, class), id));
        subscriptions.any(|&is_universal| is_universal || object.owned_by(id).next().is_some())
    }

    /// An interaction as a native federate gets it, with names in place of handles.
    fn as_topic_message(&self, header: &Header, topic: &str, interaction: &Interaction) -> Content {
        let named = |(parameter, value): &(_, Bytes)| {
            let name = self.model.interactions().member(*parameter)?.name.to_string();
            Some(Parameter { name, value: value.to_vec() })
        };
        Content::Topic(Arc::new(hla::Message {
            sender: header.sender.name.to_string(),
            serial: header.serial,
            topic: topic.into(),
            time: header.time,
            parameters: interaction.values.iter().filter_map(named).collect(),
            payload: interaction.tag.to_vec(),
        }))
    }
}

/// The values that are `wanted`, or `None` if that is all of them.
fn cut_down<H: Copy>(values: &Values<H>, wanted: impl Fn(H) -> bool) -> Option<Values<H>> {
    if values.iter().all(|value| wanted(value.0)) {
        return None;
    }
    Some(values.iter().filter(|value| wanted(value.0)).cloned().collect())
}

impl Audience for Registry {
    fn candidates(&self, message: &QueuedMessage, federates: &Federates, found: &mut Vec<FederateId>) {
        match &message.content {
            Content::Update(update) => {
                found.extend(self.subscriptions.above(self.objects[update.object].class, &self.model).map(|it| it.0));
            }
            Content::Interaction(interaction) => {
                for class in self.model.interactions().lineage(interaction.class) {
                    let Some(target) = interaction.target else {
                        found.extend(self.subscriptions.interactions.of(class).map(|it| it.0));
                        continue;
                    };
                    for of in self.model.objects().lineage(self.objects[target].class) {
                        found.extend(self.subscriptions.directed.of((of, class)).map(|it| it.0));
                    }
                }
            }
            // A federate goes on knowing an object after it has unsubscribed.
            Content::Removal { object, .. } => {
                found.extend(federates.iter().filter(|(_, it)| it.known.contains(*object)).map(|it| it.0));
            }
            Content::Topic(_) => {}
        }
        found.sort_unstable();
        found.dedup();
    }

    fn copy_for(&self, id: FederateId, to: &HlaFederate, message: &Arc<QueuedMessage>) -> Option<Arc<QueuedMessage>> {
        let content = match &message.content {
            Content::Update(update) => {
                let subscribed = self.subscriptions.attributes().get(to.known.get(update.object)?, id)?;
                match cut_down(&update.values, |attribute| subscribed.contains_key(&attribute)) {
                    None => return Some(message.clone()),
                    Some(values) if values.is_empty() => return None,
                    Some(values) => Content::Update(Update { values, ..update.clone() }),
                }
            }
            Content::Interaction(interaction) => {
                let class = self.received_class(id, to, interaction)?;
                let topic = self.subscriptions.interactions.get(class, id).and_then(|it| it.topic.as_deref());
                if class == interaction.class && topic.is_none() {
                    return Some(message.clone());
                }
                let values = cut_down(&interaction.values, |it| self.model.interactions().has_member(class, it));
                let values = values.unwrap_or_else(|| interaction.values.clone());
                let interaction = Interaction { class, values, ..interaction.clone() };
                match topic {
                    Some(topic) => self.as_topic_message(&message.header, topic, &interaction),
                    None => Content::Interaction(interaction),
                }
            }
            Content::Removal { object, .. } if to.known.contains(*object) => return Some(message.clone()),
            Content::Removal { .. } | Content::Topic(_) => return None,
        };
        Some(message.with_content(content))
    }

    fn kept_for(&self, _id: FederateId, gate: &StartGate) -> Vec<Arc<QueuedMessage>> {
        gate.kept()
    }
}
