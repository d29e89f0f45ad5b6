//! Callbacks that tell a federate whether anybody wants what it sends, and what is in its scope.
//!
//! Each is worked out afresh after a change, and compared with what the federate was last told.

use std::collections::BTreeSet;

use tagline_protocol::FederateId;
use tagline_protocol::hla::ieee::{Attributes, Callback, Switch};
use tagline_protocol::hla::{AttributeHandle, InteractionClassHandle, ObjectClassHandle, ObjectHandle};

use super::registry::Registry;
use super::table::Table;
use crate::hla::federates::Federates;

/// The federates that have one advisory switched on, and what each was last told.
#[derive(Debug)]
struct Advisory<K, V> {
    wanted_by: BTreeSet<FederateId>,
    told: Table<K, V>,
}

impl<K, V> Default for Advisory<K, V> {
    fn default() -> Self {
        Self { wanted_by: BTreeSet::new(), told: Table::default() }
    }
}

impl<K: Copy + std::hash::Hash + Ord> Advisory<K, ()> {
    /// Returns whether that is news.
    fn set(&mut self, key: K, id: FederateId, relevant: bool) -> bool {
        let was_relevant = self.told.remove(key, id).is_some();
        if relevant {
            self.told.insert(key, id, ());
        }
        relevant != was_relevant
    }
}

impl Advisory<ObjectHandle, Attributes> {
    /// Takes a sorted set, and returns what has joined it and what has left it, unless that is nothing.
    fn set(
        &mut self,
        object: ObjectHandle,
        id: FederateId,
        now: Attributes,
    ) -> impl Iterator<Item = (Attributes, bool)> + use<> {
        let before = self.told.remove(object, id).unwrap_or_default();
        let without = |all: &[AttributeHandle], some: &[AttributeHandle]| -> Attributes {
            all.iter().copied().filter(|attribute| some.binary_search(attribute).is_err()).collect()
        };
        let changes = [(without(&now, &before), true), (without(&before, &now), false)];
        if !now.is_empty() {
            self.told.insert(object, id, now);
        }
        changes.into_iter().filter(|(attributes, _)| !attributes.is_empty())
    }
}

/// The four advisories.
#[derive(Debug, Default)]
pub struct Advisories {
    object_classes: Advisory<ObjectClassHandle, ()>,
    interactions: Advisory<InteractionClassHandle, ()>,
    updates: Advisory<ObjectHandle, Attributes>,
    scope: Advisory<ObjectHandle, Attributes>,
}

impl Advisories {
    pub const SWITCHES: [Switch; 4] = [
        Switch::ObjectClassRelevanceAdvisory,
        Switch::InteractionRelevanceAdvisory,
        Switch::AttributeRelevanceAdvisory,
        Switch::AttributeScopeAdvisory,
    ];

    /// Follows a switch of a federate, and tells it what it has missed.
    pub fn switch(&mut self, id: FederateId, switch: Switch, on: bool, registry: &Registry, federates: &mut Federates) {
        let wanted_by = match switch {
            Switch::ObjectClassRelevanceAdvisory => &mut self.object_classes.wanted_by,
            Switch::InteractionRelevanceAdvisory => &mut self.interactions.wanted_by,
            Switch::AttributeRelevanceAdvisory => &mut self.updates.wanted_by,
            Switch::AttributeScopeAdvisory => &mut self.scope.wanted_by,
            _ => return,
        };
        if !on {
            wanted_by.remove(&id);
            return;
        }
        wanted_by.insert(id);
        for class in registry.publications.attributes().keys_of(id) {
            self.review_object_class(class, id, registry, federates);
        }
        for class in registry.publications.interactions.keys_of(id) {
            self.review_interaction_class(class, id, registry, federates);
        }
        for object in federates[id].known_objects() {
            self.review_updates(object, id, registry, federates);
            self.review_scope(object, id, registry, federates);
        }
    }

    /// A federate's subscription to `class` has changed.
    pub fn note_attribute_subscription(
        &mut self,
        class: ObjectClassHandle,
        id: FederateId,
        registry: &Registry,
        federates: &mut Federates,
    ) {
        if !self.object_classes.wanted_by.is_empty() {
            for class in registry.model.objects().subtree(class) {
                for (publisher, _) in registry.publications.attributes().of(class) {
                    self.review_object_class(class, publisher, registry, federates);
                }
            }
        }
        if !self.updates.wanted_by.is_empty() || self.scope.wanted_by.contains(&id) {
            for object in registry.objects.below(class, &registry.model) {
                self.review_owners(object, registry, federates);
                self.review_scope(object, id, registry, federates);
            }
        }
    }

    /// Somebody's subscription to `class` has changed.
    pub fn note_interaction_subscription(
        &mut self,
        class: InteractionClassHandle,
        registry: &Registry,
        federates: &mut Federates,
    ) {
        if self.interactions.wanted_by.is_empty() {
            return;
        }
        for class in registry.model.interactions().subtree(class) {
            for (publisher, _) in registry.publications.interactions.of(class) {
                self.review_interaction_class(class, publisher, registry, federates);
            }
        }
    }

    /// An object's owners have changed, or who knows it.
    pub fn note_object(&mut self, object: ObjectHandle, registry: &Registry, federates: &mut Federates) {
        let former_owners = self.updates.told.of(object).map(|it| it.0);
        for id in Vec::from_iter(former_owners) {
            self.review_updates(object, id, registry, federates);
        }
        self.review_owners(object, registry, federates);
        if !self.scope.wanted_by.is_empty() {
            for (id, ..) in registry.subscriptions.above(registry.objects[object].class, &registry.model) {
                self.review_scope(object, id, registry, federates);
            }
        }
    }

    pub fn remove_object(&mut self, object: ObjectHandle) {
        self.updates.told.remove_key(object);
        self.scope.told.remove_key(object);
    }

    /// Call it before the federate's known objects are forgotten.
    pub fn remove_federate(&mut self, id: FederateId, registry: &Registry, federates: &mut Federates) {
        for switch in Self::SWITCHES {
            self.switch(id, switch, false, registry, federates);
        }
        self.object_classes.told.remove_federate(id);
        self.interactions.told.remove_federate(id);
        for object in federates[id].known.handles() {
            self.updates.told.remove(object, id);
            self.scope.told.remove(object, id);
        }
    }

    /// Tells a publisher whether another federate actively subscribes to any attribute that it publishes.
    pub fn review_object_class(
        &mut self,
        class: ObjectClassHandle,
        id: FederateId,
        registry: &Registry,
        federates: &mut Federates,
    ) {
        let Some(published) = registry.publications.attributes().get(class, id) else {
            self.object_classes.told.remove(class, id);
            return;
        };
        if !self.object_classes.wanted_by.contains(&id) {
            return;
        }
        let mut others = registry.subscriptions.above(class, &registry.model).filter(|it| it.0 != id);
        let relevant = others.any(|(.., subscribed)| published.iter().any(|it| subscribed.get(it) == Some(&true)));
        if self.object_classes.set(class, id, relevant) {
            federates.tell(id, Callback::ObjectClassRelevance { class, relevant });
        }
    }

    /// Tells a publisher whether another federate actively subscribes to the class or a superclass.
    pub fn review_interaction_class(
        &mut self,
        class: InteractionClassHandle,
        id: FederateId,
        registry: &Registry,
        federates: &mut Federates,
    ) {
        if registry.publications.interactions.get(class, id).is_none() {
            self.interactions.told.remove(class, id);
            return;
        }
        if !self.interactions.wanted_by.contains(&id) {
            return;
        }
        let classes = registry.model.interactions().lineage(class);
        let mut subscriptions = classes.flat_map(|class| registry.subscriptions.interactions.of(class));
        let relevant = subscriptions.any(|(subscriber, subscription)| subscriber != id && subscription.is_active);
        if self.interactions.set(class, id, relevant) {
            federates.tell(id, Callback::InteractionRelevance { class, relevant });
        }
    }

    fn review_owners(&mut self, object: ObjectHandle, registry: &Registry, federates: &mut Federates) {
        if !self.updates.wanted_by.is_empty() {
            for owner in BTreeSet::from_iter(registry.objects[object].owned().iter().map(|owned| owned.owner)) {
                self.review_updates(object, owner, registry, federates);
            }
        }
    }

    /// Tells an owner which of its attributes another federate would reflect.
    fn review_updates(&mut self, handle: ObjectHandle, id: FederateId, registry: &Registry, federates: &mut Federates) {
        let object = &registry.objects[handle];
        if !self.updates.wanted_by.contains(&id) || object.is_deleted() {
            return;
        }
        let is_wanted = |attribute: &AttributeHandle| {
            registry.subscriptions.above(object.class, &registry.model).any(|(other, class, subscribed)| {
                other != id
                    && subscribed.get(attribute) == Some(&true)
                    && federates[other].known.get(handle) == Some(class)
            })
        };
        let wanted = object.owned_by(id).filter(is_wanted).collect();
        for (mut attributes, relevant) in self.updates.set(handle, id, wanted) {
            attributes.retain(|&attribute| object.owner(attribute) == Some(id));
            if !attributes.is_empty() {
                federates.tell(id, Callback::AttributeRelevance { object: handle, attributes, relevant });
            }
        }
    }

    /// Tells a subscriber which of its attributes another federate owns.
    fn review_scope(&mut self, handle: ObjectHandle, id: FederateId, registry: &Registry, federates: &mut Federates) {
        let object = &registry.objects[handle];
        if !self.scope.wanted_by.contains(&id) || object.is_deleted() {
            return;
        }
        let Some(class) = federates[id].known.get(handle) else {
            self.scope.told.remove(handle, id);
            return;
        };
        let subscribed =
            registry.subscriptions.attributes().get(class, id).into_iter().flat_map(|it| it.keys().copied());
        let is_anothers =
            |attribute| object.belongs_to_rti() || object.owner(attribute).is_some_and(|owner| owner != id);
        let in_scope = subscribed.filter(|&attribute| is_anothers(attribute)).collect();
        for (attributes, in_scope) in self.scope.set(handle, id, in_scope) {
            federates.tell(id, Callback::AttributeScope { object: handle, attributes, in_scope });
        }
    }
}
