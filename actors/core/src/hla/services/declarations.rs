//! Who publishes and subscribes to what. Each class stands alone: a declaration says nothing about its subclasses.

use std::collections::{BTreeMap, BTreeSet};

use tagline_fom::{Delivery, ObjectModel};
use tagline_protocol::FederateId;
use tagline_protocol::hla::{AttributeHandle, InteractionClassHandle, ObjectClassHandle};

use super::model::Model;
use super::table::Table;

/// An interaction class, as directed at the objects of a class.
pub type Directed = (ObjectClassHandle, InteractionClassHandle);
/// The attributes that a federate subscribes to, and whether it does so actively.
pub type AttributeSubscription = BTreeMap<AttributeHandle, bool>;

#[derive(Debug)]
pub struct InteractionSubscription {
    pub is_active: bool,
    /// The name under which a native federate subscribed.
    pub topic: Option<String>,
}

#[derive(Debug, Default)]
pub struct Publications {
    attributes: Table<ObjectClassHandle, BTreeSet<AttributeHandle>>,
    /// Where a federate has changed how the attributes that it comes to own will travel.
    defaults: Table<ObjectClassHandle, BTreeMap<AttributeHandle, Delivery>>,
    pub interactions: Table<InteractionClassHandle, Delivery>,
    pub directed: Table<Directed, ()>,
}

impl Publications {
    pub fn attributes(&self) -> &Table<ObjectClassHandle, BTreeSet<AttributeHandle>> {
        &self.attributes
    }

    /// Publishing any attribute also publishes the privilege to delete.
    pub fn add_attributes(&mut self, federate: FederateId, class: ObjectClassHandle, attributes: &[AttributeHandle]) {
        if !attributes.is_empty() {
            let published = self.attributes.get_or_default(class, federate);
            published.extend(attributes);
            published.insert(ObjectModel::PRIVILEGE_TO_DELETE);
        }
    }

    /// What would no longer be published if these attributes, or all, were taken back. The privilege to delete goes with
    /// the last other attribute.
    pub fn withdrawn(
        &self,
        federate: FederateId,
        class: ObjectClassHandle,
        asked: Option<&[AttributeHandle]>,
    ) -> BTreeSet<AttributeHandle> {
        let Some(published) = self.attributes.get(class, federate) else { return BTreeSet::new() };
        let Some(asked) = asked else { return published.clone() };
        let withdrawn: BTreeSet<_> = asked.iter().copied().filter(|attribute| published.contains(attribute)).collect();
        if !withdrawn.is_empty() && published.difference(&withdrawn).eq([&ObjectModel::PRIVILEGE_TO_DELETE]) {
            return published.clone();
        }
        withdrawn
    }

    pub fn remove_attributes(
        &mut self,
        federate: FederateId,
        class: ObjectClassHandle,
        attributes: &BTreeSet<AttributeHandle>,
    ) {
        let Some(published) = self.attributes.get_mut(class, federate) else { return };
        published.retain(|attribute| !attributes.contains(attribute));
        if published.is_empty() {
            self.attributes.remove(class, federate);
        }
    }

    /// How an attribute travels when `federate` comes to own it.
    pub fn delivery(
        &self,
        federate: FederateId,
        class: ObjectClassHandle,
        attribute: AttributeHandle,
        model: &Model,
    ) -> Delivery {
        let changed = self.defaults.get(class, federate).and_then(|defaults| defaults.get(&attribute)).copied();
        changed.unwrap_or_else(|| model.delivery_of_attribute(attribute))
    }

    pub fn set_delivery(
        &mut self,
        federate: FederateId,
        class: ObjectClassHandle,
        attribute: AttributeHandle,
        delivery: Delivery,
    ) {
        self.defaults.get_or_default(class, federate).insert(attribute, delivery);
    }

    pub fn remove_federate(&mut self, federate: FederateId) {
        self.attributes.remove_federate(federate);
        self.defaults.remove_federate(federate);
        self.interactions.remove_federate(federate);
        self.directed.remove_federate(federate);
    }
}

#[derive(Debug, Default)]
pub struct Subscriptions {
    attributes: Table<ObjectClassHandle, AttributeSubscription>,
    pub interactions: Table<InteractionClassHandle, InteractionSubscription>,
    /// Whether each is universal.
    pub directed: Table<Directed, bool>,
}

impl Subscriptions {
    pub fn attributes(&self) -> &Table<ObjectClassHandle, AttributeSubscription> {
        &self.attributes
    }

    pub fn add_attributes(
        &mut self,
        federate: FederateId,
        class: ObjectClassHandle,
        attributes: &[AttributeHandle],
        is_active: bool,
    ) {
        for &attribute in attributes {
            self.attributes.get_or_default(class, federate).insert(attribute, is_active);
        }
    }

    /// Takes back these attributes, or all.
    pub fn remove_attributes(
        &mut self,
        federate: FederateId,
        class: ObjectClassHandle,
        attributes: Option<&[AttributeHandle]>,
    ) {
        let Some(subscribed) = self.attributes.get_mut(class, federate) else { return };
        for attribute in attributes.into_iter().flatten() {
            subscribed.remove(attribute);
        }
        if attributes.is_none() || subscribed.is_empty() {
            self.attributes.remove(class, federate);
        }
    }

    /// The class as which `federate` would discover an object of `class`: the nearest that it subscribes to.
    pub fn discovery_class(
        &self,
        federate: FederateId,
        class: ObjectClassHandle,
        model: &ObjectModel,
    ) -> Option<ObjectClassHandle> {
        model.objects().lineage(class).find(|&class| self.attributes.get(class, federate).is_some())
    }

    /// Each subscription to `class` or a superclass, with its federate and class.
    pub fn above(
        &self,
        class: ObjectClassHandle,
        model: &ObjectModel,
    ) -> impl Iterator<Item = (FederateId, ObjectClassHandle, &AttributeSubscription)> {
        let classes = model.objects().lineage(class);
        classes.flat_map(|class| {
            self.attributes.of(class).map(move |(federate, subscribed)| (federate, class, subscribed))
        })
    }

    pub fn remove_federate(&mut self, federate: FederateId) {
        self.attributes.remove_federate(federate);
        self.interactions.remove_federate(federate);
        self.directed.remove_federate(federate);
    }
}
