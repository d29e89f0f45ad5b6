//! The services of declaration management.

use bytes::Bytes;
use tagline_protocol::FederateId;
use tagline_protocol::hla::ieee::ExceptionKind::OwnershipAcquisitionPending;
use tagline_protocol::hla::ieee::{Attributes, DeclarationCall};
use tagline_protocol::hla::{InteractionClassHandle, ObjectClassHandle};

use super::advisories::Advisories;
use super::declarations::{Directed, InteractionSubscription};
use super::registry::Registry;
use super::table::Table;
use super::transfers::Transfers;
use super::{Result, discovery, support};
use crate::hla::federates::Federates;

/// One call that changes what a federate publishes or subscribes to.
pub struct Declaring<'a> {
    pub caller: FederateId,
    pub registry: &'a mut Registry,
    pub transfers: &'a mut Transfers,
    pub advisories: &'a mut Advisories,
    pub federates: &'a mut Federates,
}

impl Declaring<'_> {
    pub fn serve(mut self, call: DeclarationCall) -> Result<()> {
        let caller = self.caller;
        let Registry { model, publications, subscriptions, .. } = &mut *self.registry;
        match call {
            DeclarationCall::PublishAttributes { class, attributes } => {
                publications.add_attributes(caller, class, &model.attribute_set(class, attributes)?);
                self.advisories.review_object_class(class, caller, self.registry, self.federates);
            }
            DeclarationCall::UnpublishAttributes { class, attributes } => self.unpublish(class, attributes)?,
            DeclarationCall::SubscribeAttributes { class, attributes, passive, rate } => {
                let attributes = model.attribute_set(class, attributes)?;
                if let Some(rate) = rate {
                    support::update_rate(&rate, model)?;
                }
                subscriptions.add_attributes(caller, class, &attributes, !passive);
                for object in self.registry.objects.below(class, &self.registry.model) {
                    discovery::discover(object, caller, self.registry, self.federates);
                }
                self.advisories.note_attribute_subscription(class, caller, self.registry, self.federates);
            }
            DeclarationCall::UnsubscribeAttributes { class, attributes } => {
                let attributes = self.optional_set(class, attributes)?;
                self.registry.subscriptions.remove_attributes(caller, class, attributes.as_deref());
                self.advisories.note_attribute_subscription(class, caller, self.registry, self.federates);
            }
            DeclarationCall::PublishInteraction(class) => {
                model.check_interaction_class(class)?;
                if publications.interactions.get(class, caller).is_none() {
                    publications.interactions.insert(class, caller, model.delivery_of_interaction(class));
                }
                self.advisories.review_interaction_class(class, caller, self.registry, self.federates);
            }
            DeclarationCall::UnpublishInteraction(class) => {
                model.check_interaction_class(class)?;
                publications.interactions.remove(class, caller);
                self.advisories.review_interaction_class(class, caller, self.registry, self.federates);
            }
            DeclarationCall::SubscribeInteraction { class, passive } => {
                model.check_interaction_class(class)?;
                self.subscribe_interaction(class, InteractionSubscription { is_active: !passive, topic: None });
            }
            DeclarationCall::UnsubscribeInteraction(class) => {
                model.check_interaction_class(class)?;
                subscriptions.interactions.remove(class, caller);
                self.advisories.note_interaction_subscription(class, self.registry, self.federates);
            }
            DeclarationCall::PublishDirected { class, interactions } => {
                model.check_directed(class, &interactions)?;
                for interaction in interactions {
                    publications.directed.insert((class, interaction), caller, ());
                }
            }
            DeclarationCall::SubscribeDirected { class, interactions, universally } => {
                model.check_directed(class, &interactions)?;
                for interaction in interactions {
                    subscriptions.directed.insert((class, interaction), caller, universally);
                }
            }
            DeclarationCall::UnpublishDirected { class, interactions } => {
                model.check_directed(class, interactions.as_deref().unwrap_or_default())?;
                remove_directed(&mut publications.directed, caller, class, interactions);
            }
            DeclarationCall::UnsubscribeDirected { class, interactions } => {
                model.check_directed(class, interactions.as_deref().unwrap_or_default())?;
                remove_directed(&mut subscriptions.directed, caller, class, interactions);
            }
        }
        Ok(())
    }

    pub fn subscribe_interaction(&mut self, class: InteractionClassHandle, subscription: InteractionSubscription) {
        self.registry.subscriptions.interactions.insert(class, self.caller, subscription);
        self.advisories.note_interaction_subscription(class, self.registry, self.federates);
    }

    /// A federate owns only what it publishes, so it is divested of the rest.
    fn unpublish(&mut self, class: ObjectClassHandle, attributes: Option<Attributes>) -> Result<()> {
        let attributes = self.optional_set(class, attributes)?;
        let withdrawn = self.registry.publications.withdrawn(self.caller, class, attributes.as_deref());
        let caller = &self.federates[self.caller];
        let mut wanted = self.transfers.wanted_by(self.caller).into_iter();
        if wanted.any(|(object, attribute)| caller.known.get(object) == Some(class) && withdrawn.contains(&attribute)) {
            return Err(OwnershipAcquisitionPending.because("this federate is acquiring one of these attributes"));
        }
        self.registry.publications.remove_attributes(self.caller, class, &withdrawn);
        let mut objects = caller.known_objects();
        objects.retain(|object| caller.known.get(*object) == Some(class));
        for object in objects {
            let owned = self.registry.objects[object].owned_by(self.caller).filter(|it| withdrawn.contains(it));
            for attribute in Vec::from_iter(owned) {
                self.transfers.release((object, attribute), &Bytes::new(), self.registry, self.federates);
            }
            self.transfers.call_back(self.federates);
            self.advisories.note_object(object, self.registry, self.federates);
        }
        self.advisories.review_object_class(class, self.caller, self.registry, self.federates);
        Ok(())
    }

    fn optional_set(&self, class: ObjectClassHandle, attributes: Option<Attributes>) -> Result<Option<Attributes>> {
        self.registry.model.check_object_class(class)?;
        attributes.map(|attributes| self.registry.model.attribute_set(class, attributes)).transpose()
    }
}

fn remove_directed<V>(
    table: &mut Table<Directed, V>,
    federate: FederateId,
    class: ObjectClassHandle,
    interactions: Option<Vec<InteractionClassHandle>>,
) {
    for key in table.keys_of(federate) {
        if key.0 == class && interactions.as_ref().is_none_or(|interactions| interactions.contains(&key.1)) {
            table.remove(key, federate);
        }
    }
}
