//! The services that name, register and delete objects, and what becomes of a leaving federate's objects.

use bytes::Bytes;
use tagline_fom::ObjectModel;
use tagline_protocol::FederateId;
use tagline_protocol::hla::ieee::ExceptionKind::{
    DeletePrivilegeNotHeld, FederateOwnsAttributes, MessageCanNoLongerBeRetracted, NameSetWasEmpty,
    ObjectClassNotPublished, ObjectInstanceNameInUse, OwnershipAcquisitionPending,
};
use tagline_protocol::hla::ieee::{Callback, ResignAction};
use tagline_protocol::hla::{ObjectClassHandle, ObjectHandle, Order, RetractionHandle, Time};

use super::advisories::Advisories;
use super::names::Reservations;
use super::objects::Owned;
use super::registry::Registry;
use super::transfers::Transfers;
use super::{Result, discovery, sending, time};
use crate::hla::exchange::Exchange;
use crate::hla::message::{Content, QueuedMessage};

/// One call that makes or ends objects.
pub struct Lifecycle<'a> {
    pub caller: FederateId,
    pub registry: &'a mut Registry,
    pub reservations: &'a mut Reservations,
    pub transfers: &'a mut Transfers,
    pub advisories: &'a mut Advisories,
    pub exchange: &'a mut Exchange,
}

impl Lifecycle<'_> {
    pub fn reserve_name(&mut self, name: String) -> Result<()> {
        let succeeded = self.reserve(std::slice::from_ref(&name))?;
        self.exchange.federates.tell(self.caller, Callback::NameReservation { name, succeeded });
        Ok(())
    }

    pub fn reserve_names(&mut self, names: Vec<String>) -> Result<()> {
        if names.is_empty() {
            return Err(NameSetWasEmpty.because("there is no name to reserve"));
        }
        let succeeded = self.reserve(&names)?;
        self.exchange.federates.tell(self.caller, Callback::NamesReservation { names, succeeded });
        Ok(())
    }

    /// Makes an object, of which the caller owns the attributes that it publishes.
    pub fn register(&mut self, class: ObjectClassHandle, name: Option<&str>) -> Result<ObjectHandle> {
        let Registry { model, publications, objects, .. } = &mut *self.registry;
        model.check_object_class(class)?;
        let Some(published) = publications.attributes().get(class, self.caller) else {
            let class = model.object_class_name(class);
            return Err(ObjectClassNotPublished.because(format!("this federate does not publish {class}")));
        };
        if let Some(name) = name {
            if objects.find(name).is_some() {
                return Err(ObjectInstanceNameInUse.because(format!("there is an object called {name:?}")));
            }
            self.reservations.check_held(self.caller, name)?;
        }
        let federates = &mut self.exchange.federates;
        let handle = objects.add(class, name, federates[self.caller].sender.handle)?;
        let object = &mut objects[handle];
        for &attribute in published {
            let delivery = publications.delivery(self.caller, class, attribute, model);
            object.assign(Owned { attribute, owner: self.caller, delivery });
        }
        federates.edit(self.caller, |federate| federate.known.insert(handle, class));
        discovery::announce(handle, self.registry, federates);
        self.advisories.note_object(handle, self.registry, federates);
        Ok(handle)
    }

    pub fn delete(&mut self, handle: ObjectHandle, tag: Bytes, time: Option<Time>) -> Result<Option<RetractionHandle>> {
        let (object, _) = self.registry.objects.known(&self.exchange.federates[self.caller], handle)?;
        let privilege =
            object.delivery(ObjectModel::PRIVILEGE_TO_DELETE).filter(|_| object.may_be_deleted_by(self.caller));
        let Some(delivery) = privilege else {
            return Err(DeletePrivilegeNotHeld.because(format!("this federate may not delete {:?}", object.name)));
        };
        let order = sending::order(self.caller, delivery.order, time, self.exchange)?;
        Ok(self.remove(Some(self.caller), handle, tag, time, order))
    }

    /// Deletes an object of the RTI's own.
    pub fn delete_for_rti(&mut self, handle: ObjectHandle) {
        self.remove(None, handle, Bytes::new(), None, Order::Receive);
    }

    pub fn delete_locally(&mut self, handle: ObjectHandle) -> Result<()> {
        let federates = &mut self.exchange.federates;
        let (object, _) = self.registry.objects.known(&federates[self.caller], handle)?;
        if object.owned_by(self.caller).next().is_some() {
            return Err(FederateOwnsAttributes.because(format!("this federate owns attributes of {:?}", object.name)));
        }
        if self.transfers.of(handle).into_iter().any(|instance| self.transfers.is_wanted_by(instance, self.caller)) {
            let reason = format!("this federate is acquiring attributes of {:?}", object.name);
            return Err(OwnershipAcquisitionPending.because(reason));
        }
        federates.edit(self.caller, |federate| federate.known.remove(handle));
        let forgotten_by = &mut self.registry.objects[handle].forgotten_by;
        if !forgotten_by.contains(&self.caller) {
            forgotten_by.push(self.caller);
        }
        self.advisories.note_object(handle, self.registry, federates);
        Ok(())
    }

    /// Withdraws a message. If that deleted an object, the object is back.
    pub fn retract(&mut self, RetractionHandle { sequence, time }: RetractionHandle) -> Result<()> {
        let time_type = self.exchange.time.time_type();
        let caller = &self.exchange.federates[self.caller];
        caller.state.check_retraction(time).map_err(|refusal| time::exception(refusal, time_type))?;
        let Some(record) = self.exchange.retract(self.caller, time, sequence) else {
            return Err(
                MessageCanNoLongerBeRetracted.because("this federate has retracted that message, or never sent it")
            );
        };
        let Some(handle) = record.removal.and_then(|removal| removal.content.object()) else { return Ok(()) };
        let federates = &mut self.exchange.federates;
        let class = self.registry.objects[handle].deleted_as;
        federates.edit(self.caller, |federate| federate.known.insert(handle, class));
        // An owner that has been told of the removal has lost its attributes.
        self.registry.objects.restore(handle, |id| federates.get(id).is_some_and(|it| it.known.contains(handle)));
        let published = self.registry.publications.attributes().get(class, self.caller);
        let object = &mut self.registry.objects[handle];
        for attribute in Vec::from_iter(object.owned_by(self.caller)) {
            if !published.is_some_and(|published| published.contains(&attribute)) {
                object.disown(attribute);
            }
        }
        self.transfers.drop_offers(handle, |attribute| object.owner(attribute).is_some());
        discovery::announce(handle, self.registry, federates);
        self.advisories.note_object(handle, self.registry, federates);
        Ok(())
    }

    /// Whether the caller may resign with `action`, which must leave nothing owned or pending.
    pub fn check_resignation(&self, action: ResignAction) -> Result<()> {
        if !action.cancels_acquisitions() && !self.transfers.wanted_by(self.caller).is_empty() {
            let reason = "this federate is acquiring attributes, and its resign action does not cancel that";
            return Err(OwnershipAcquisitionPending.because(reason));
        }
        for handle in self.exchange.federates[self.caller].known_objects() {
            let object = &self.registry.objects[handle];
            let goes = object.is_deleted() || action.deletes_objects() && object.may_be_deleted_by(self.caller);
            if !goes && !action.divests() && object.owned_by(self.caller).next().is_some() {
                let name = &object.name;
                let reason = format!("this federate owns attributes of {name:?}, and its resign action leaves them so");
                return Err(FederateOwnsAttributes.because(reason));
            }
        }
        Ok(())
    }

    /// Carries out a resign action. Whatever that is, the caller is left with nothing.
    pub fn abandon(&mut self, action: ResignAction) {
        for instance in self.transfers.wanted_by(self.caller) {
            self.transfers.cancel_acquisition(instance, self.caller);
        }
        for handle in self.exchange.federates[self.caller].known_objects() {
            let object = &self.registry.objects[handle];
            if action.deletes_objects() && object.may_be_deleted_by(self.caller) && !object.is_deleted() {
                self.remove(Some(self.caller), handle, Bytes::new(), None, Order::Receive);
                continue;
            }
            let federates = &mut self.exchange.federates;
            let owned = Vec::from_iter(object.owned_by(self.caller));
            for &attribute in &owned {
                self.transfers.release((handle, attribute), &Bytes::new(), self.registry, federates);
            }
            self.transfers.call_back(federates);
            if !owned.is_empty() {
                self.advisories.note_object(handle, self.registry, federates);
            }
        }
        self.exchange.federates.edit(self.caller, |federate| federate.known.clear());
        self.reservations.remove_federate(self.caller);
    }

    /// Reserves all of these names, or none.
    fn reserve(&mut self, names: &[String]) -> Result<bool> {
        self.reservations.check_new(names)?;
        if names.iter().any(|name| self.reservations.is_reserved(name) || self.registry.objects.find(name).is_some()) {
            return Ok(false);
        }
        for name in names {
            self.reservations.reserve(self.caller, name);
        }
        Ok(true)
    }

    fn remove(
        &mut self,
        by: Option<FederateId>,
        object: ObjectHandle,
        tag: Bytes,
        time: Option<Time>,
        order: Order,
    ) -> Option<RetractionHandle> {
        let header = self.exchange.header(by, None, time, order);
        let removal = QueuedMessage::new(header, Content::Removal { object, tag });
        for gone in self.registry.objects.sweep() {
            self.transfers.drop_offers(gone, |_| false);
        }
        self.registry.objects.delete(object, &removal);
        self.advisories.remove_object(object);
        if let Some(by) = by {
            if let Some(class) = self.exchange.federates.edit(by, |federate| federate.known.remove(object)) {
                self.registry.objects[object].deleted_as = class;
            }
            self.exchange.send(by, &removal, self.registry);
        } else {
            self.exchange.send_from_rti(&removal, self.registry);
        }
        self.transfers.end_acquisitions(object, &mut self.exchange.federates);
        removal.header.retraction()
    }
}
