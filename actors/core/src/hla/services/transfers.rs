//! Attributes that are changing hands. The callers have checked that each step is legal.

use std::collections::BTreeMap;

use bytes::Bytes;
use tagline_protocol::FederateId;
use tagline_protocol::hla::ieee::{Attributes, Callback};
use tagline_protocol::hla::{AttributeHandle, ObjectHandle};

use super::objects::Owned;
use super::registry::Registry;
use crate::hla::federates::Federates;

/// One attribute of one object.
pub type Instance = (ObjectHandle, AttributeHandle);

/// A federate that wants an attribute.
#[derive(Clone, Debug)]
pub struct Acquirer {
    pub id: FederateId,
    pub tag: Bytes,
    /// Whether it wants it only while it is on offer, and does not ask the owner.
    pub if_available: bool,
}

#[derive(Debug, Default)]
struct Transfer {
    is_on_offer: bool,
    /// In the order of asking.
    acquirers: Vec<Acquirer>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Notice {
    Acquired,
    Unavailable,
    Offered,
    ConfirmDivestiture,
    ReleaseRequested,
}

/// Open offers and acquisitions, and the callbacks that the current call owes.
#[derive(Debug, Default)]
pub struct Transfers {
    open: BTreeMap<Instance, Transfer>,
    /// Gathered so that a federate gets one callback for all attributes of an object.
    notices: BTreeMap<(ObjectHandle, FederateId, Notice), (Attributes, Bytes)>,
}

impl Transfers {
    pub fn is_on_offer(&self, instance: Instance) -> bool {
        self.open.get(&instance).is_some_and(|transfer| transfer.is_on_offer)
    }

    pub fn is_wanted(&self, instance: Instance) -> bool {
        self.open.get(&instance).is_some_and(|transfer| !transfer.acquirers.is_empty())
    }

    pub fn is_wanted_by(&self, instance: Instance, id: FederateId) -> bool {
        self.open.get(&instance).is_some_and(|transfer| transfer.acquirers.iter().any(|it| it.id == id))
    }

    /// All that a federate is acquiring.
    pub fn wanted_by(&self, id: FederateId) -> Vec<Instance> {
        self.open.keys().copied().filter(|&instance| self.is_wanted_by(instance, id)).collect()
    }

    /// The attributes of an object that are on offer or wanted.
    pub fn of(&self, object: ObjectHandle) -> Vec<Instance> {
        let all = (object, AttributeHandle(0))..=(object, AttributeHandle(u32::MAX));
        self.open.range(all).map(|(&instance, _)| instance).collect()
    }

    /// Takes an attribute from its owner. The first acquirer gets it, or else it is offered to all who could own it.
    pub fn release(&mut self, instance: Instance, tag: &Bytes, registry: &mut Registry, federates: &Federates) {
        let mut acquirers = self.open.remove(&instance).unwrap_or_default().acquirers.into_iter();
        let Some(first) = acquirers.next() else {
            self.advertise(instance, tag, registry, federates);
            return registry.objects[instance.0].disown(instance.1);
        };
        self.grant(instance, first.id, tag, registry, federates);
        for acquirer in acquirers {
            self.acquire(instance, acquirer, registry, federates);
        }
    }

    /// Begins a negotiated divestiture.
    pub fn offer(
        &mut self,
        instance: Instance,
        owner: FederateId,
        tag: &Bytes,
        registry: &Registry,
        federates: &Federates,
    ) {
        let transfer = self.open.entry(instance).or_default();
        transfer.is_on_offer = true;
        match transfer.acquirers.first().map(|acquirer| acquirer.tag.clone()) {
            Some(tag) => self.notify(instance, owner, Notice::ConfirmDivestiture, &tag),
            None => self.advertise(instance, tag, registry, federates),
        }
    }

    /// Ends a negotiated divestiture. Those who wanted the attribute ask again.
    pub fn cancel_offer(&mut self, instance: Instance, registry: &mut Registry, federates: &Federates) {
        for acquirer in self.open.remove(&instance).unwrap_or_default().acquirers {
            self.acquire(instance, acquirer, registry, federates);
        }
    }

    /// Gives an unowned attribute to `acquirer`, or else asks the owner for it.
    pub fn acquire(&mut self, instance: Instance, acquirer: Acquirer, registry: &mut Registry, federates: &Federates) {
        let object = &registry.objects[instance.0];
        let is_on_offer = self.is_on_offer(instance);
        match object.owner(instance.1) {
            _ if object.belongs_to_rti() || object.is_deleted() => {
                self.notify(instance, acquirer.id, Notice::Unavailable, &acquirer.tag);
            }
            None => self.grant(instance, acquirer.id, &acquirer.tag, registry, federates),
            Some(_) if acquirer.if_available && !is_on_offer => {
                self.notify(instance, acquirer.id, Notice::Unavailable, &acquirer.tag);
            }
            Some(owner) => {
                if !is_on_offer {
                    self.notify(instance, owner, Notice::ReleaseRequested, &acquirer.tag);
                } else if !self.is_wanted(instance) {
                    self.notify(instance, owner, Notice::ConfirmDivestiture, &acquirer.tag);
                }
                let acquirers = &mut self.open.entry(instance).or_default().acquirers;
                match acquirers.iter_mut().find(|earlier| earlier.id == acquirer.id) {
                    Some(earlier) => *earlier = acquirer,
                    None => acquirers.push(acquirer),
                }
            }
        }
    }

    /// Turns down all who want an attribute.
    pub fn deny(&mut self, instance: Instance, tag: &Bytes) {
        let acquirers = self.open.get(&instance).map(|transfer| transfer.acquirers.clone());
        for acquirer in acquirers.into_iter().flatten() {
            self.notify(instance, acquirer.id, Notice::Unavailable, tag);
            self.cancel_acquisition(instance, acquirer.id);
        }
    }

    pub fn cancel_acquisition(&mut self, instance: Instance, id: FederateId) {
        let Some(transfer) = self.open.get_mut(&instance) else { return };
        transfer.acquirers.retain(|acquirer| acquirer.id != id);
        if transfer.acquirers.is_empty() && !transfer.is_on_offer {
            self.open.remove(&instance);
        }
    }

    /// Ends the acquisitions of a deleted object. An acquirer that has not been told of the deletion is turned down: it
    /// may wait for an answer before it advances, and the deletion may be retracted.
    ///
    /// Offers stay, since an owner that has not been told may yet cancel its own.
    pub fn end_acquisitions(&mut self, object: ObjectHandle, federates: &mut Federates) {
        for instance in self.of(object) {
            for acquirer in self.open[&instance].acquirers.clone() {
                if federates[acquirer.id].known.contains(object) {
                    self.notify(instance, acquirer.id, Notice::Unavailable, &acquirer.tag);
                }
                self.cancel_acquisition(instance, acquirer.id);
            }
        }
        self.call_back(federates);
    }

    /// Drops the offers of a deleted object's attributes, unless they are still `owned`.
    pub fn drop_offers(&mut self, object: ObjectHandle, owned: impl Fn(AttributeHandle) -> bool) {
        for instance in self.of(object).into_iter().filter(|&(_, attribute)| !owned(attribute)) {
            self.open.remove(&instance);
        }
    }

    /// Makes the callbacks that are owed.
    pub fn call_back(&mut self, federates: &mut Federates) {
        while let Some(((object, id, notice), (attributes, tag))) = self.notices.pop_first() {
            let callback = match notice {
                Notice::Acquired => Callback::OwnershipAcquired { object, attributes, tag },
                Notice::Unavailable => Callback::OwnershipUnavailable { object, attributes, tag },
                Notice::Offered => Callback::OwnershipOffered { object, attributes, tag },
                Notice::ConfirmDivestiture => Callback::ConfirmDivestiture { object, attributes, tag },
                Notice::ReleaseRequested => Callback::ReleaseRequested { object, attributes, tag },
            };
            federates.tell(id, callback);
        }
    }

    fn grant(
        &mut self,
        instance: Instance,
        id: FederateId,
        tag: &Bytes,
        registry: &mut Registry,
        federates: &Federates,
    ) {
        let (object, attribute) = instance;
        let class = federates[id].known.get(object).expect("the federate knows the object");
        let delivery = registry.publications.delivery(id, class, attribute, &registry.model);
        registry.objects[object].assign(Owned { attribute, owner: id, delivery });
        self.notify(instance, id, Notice::Acquired, tag);
    }

    /// Offers an attribute to all but its owner who know the object and publish the attribute.
    fn advertise(&mut self, instance: Instance, tag: &Bytes, registry: &Registry, federates: &Federates) {
        let (handle, attribute) = instance;
        let object = &registry.objects[handle];
        for class in registry.model.objects().lineage(object.class).filter(|_| !object.is_deleted()) {
            for (id, published) in registry.publications.attributes().of(class) {
                let could_own = published.contains(&attribute) && federates[id].known.get(handle) == Some(class);
                if could_own && object.owner(attribute) != Some(id) {
                    self.notify(instance, id, Notice::Offered, tag);
                }
            }
        }
    }

    fn notify(&mut self, (object, attribute): Instance, id: FederateId, notice: Notice, tag: &Bytes) {
        let (attributes, _) = self.notices.entry((object, id, notice)).or_insert_with(|| (Vec::new(), tag.clone()));
        if attributes.last() != Some(&attribute) {
            attributes.push(attribute);
        }
    }
}
