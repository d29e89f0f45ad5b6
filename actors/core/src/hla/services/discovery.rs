//! How federates come to know objects, and how their owners are asked for values.

use std::collections::BTreeMap;

use bytes::Bytes;
use tagline_protocol::FederateId;
use tagline_protocol::hla::ieee::{Attributes, Callback, Switch};
use tagline_protocol::hla::{AttributeHandle, ObjectHandle};

use super::registry::Registry;
use crate::hla::federates::Federates;

/// Lets a federate discover an object, if it subscribes to one of its classes and does not know it yet.
pub fn discover(handle: ObjectHandle, id: FederateId, registry: &Registry, federates: &mut Federates) {
    let object = &registry.objects[handle];
    let Some(class) = registry.subscriptions.discovery_class(id, object.class, &registry.model) else { return };
    if federates[id].known.contains(handle) || object.is_deleted() {
        return;
    }
    federates.edit(id, |federate| federate.discover(handle, class));
    federates
        .tell(id, Callback::Discover { object: handle, class, name: object.name.clone(), producer: object.producer });
    if registry.model.switch(Switch::AutoProvide)
        && let Some(subscribed) = registry.subscriptions.attributes().get(class, id)
    {
        ask_owners(handle, &Vec::from_iter(subscribed.keys().copied()), &Bytes::new(), id, registry, federates);
    }
}

/// Lets all subscribers discover an object.
pub fn announce(handle: ObjectHandle, registry: &Registry, federates: &mut Federates) {
    for (id, ..) in registry.subscriptions.above(registry.objects[handle].class, &registry.model) {
        discover(handle, id, registry, federates);
    }
}

/// Asks each owner but the `requester` to update its own among these attributes.
pub fn ask_owners(
    handle: ObjectHandle,
    attributes: &[AttributeHandle],
    tag: &Bytes,
    requester: FederateId,
    registry: &Registry,
    federates: &mut Federates,
) {
    let object = &registry.objects[handle];
    let mut by_owner: BTreeMap<FederateId, Attributes> = BTreeMap::new();
    for &attribute in attributes.iter().filter(|_| !object.is_deleted()) {
        if let Some(owner) = object.owner(attribute).filter(|&owner| owner != requester) {
            by_owner.entry(owner).or_default().push(attribute);
        }
    }
    for (owner, attributes) in by_owner {
        federates.tell(owner, Callback::ProvideUpdate { object: handle, attributes, tag: tag.clone() });
    }
}
