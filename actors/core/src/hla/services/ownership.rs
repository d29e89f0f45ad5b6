//! The services of ownership management.

use std::collections::BTreeMap;

use bytes::Bytes;
use tagline_protocol::FederateId;
use tagline_protocol::hla::ieee::ExceptionKind::{
    self, AttributeAcquisitionWasNotRequested, AttributeAlreadyBeingAcquired, AttributeAlreadyBeingDivested,
    AttributeAlreadyOwned, AttributeDivestitureWasNotRequested, AttributeNotOwned, AttributeNotPublished,
    FederateOwnsAttributes, NoAcquisitionPending, ObjectClassNotPublished,
};
use tagline_protocol::hla::ieee::{Attributes, Callback, Owner, OwnershipCall, Reply};
use tagline_protocol::hla::{AttributeHandle, ObjectHandle};

use super::Result;
use super::limits::check_kept_tag;
use super::registry::Registry;
use super::transfers::{Acquirer, Instance, Transfers};
use crate::hla::federates::Federates;

/// One ownership call, about some attributes of an object that the caller knows.
pub struct Ownership<'a> {
    caller: FederateId,
    object: ObjectHandle,
    attributes: Attributes,
    registry: &'a mut Registry,
    transfers: &'a mut Transfers,
    federates: &'a mut Federates,
}

impl<'a> Ownership<'a> {
    /// Serves a call. Returns its reply, and the object whose owners may have changed.
    pub fn serve(
        caller: FederateId,
        call: OwnershipCall,
        registry: &'a mut Registry,
        transfers: &'a mut Transfers,
        federates: &'a mut Federates,
    ) -> Result<(Reply, ObjectHandle)> {
        let (object, attributes, tag) = arguments(&call);
        check_kept_tag(&tag)?;
        let attributes = registry.objects.known_attributes(&federates[caller], object, attributes, &registry.model)?;
        let mut this = Self { caller, object, attributes, registry, transfers, federates };
        let reply = this.carry_out(&call, &tag)?;
        this.transfers.call_back(this.federates);
        Ok((reply, object))
    }

    fn carry_out(&mut self, call: &OwnershipCall, tag: &Bytes) -> Result<Reply> {
        match call {
            OwnershipCall::Divest { .. } => {
                self.check_owned()?;
                self.release(tag);
            }
            OwnershipCall::Offer { .. } => {
                self.check_owned()?;
                self.check(AttributeAlreadyBeingDivested, "is on offer already", |it| !self.transfers.is_on_offer(it))?;
                for instance in self.instances() {
                    self.transfers.offer(instance, self.caller, tag, self.registry, self.federates);
                }
            }
            OwnershipCall::ConfirmDivestiture { .. } => {
                self.check_on_offer()?;
                self.check(NoAcquisitionPending, "is wanted by nobody", |it| self.transfers.is_wanted(it))?;
                self.release(tag);
            }
            OwnershipCall::DivestIfWanted { .. } => {
                self.check_owned()?;
                self.attributes.retain(|&attribute| self.transfers.is_wanted((self.object, attribute)));
                self.release(tag);
                return Ok(Reply::Attributes(self.attributes.clone()));
            }
            OwnershipCall::CancelOffer { .. } => {
                self.check_on_offer()?;
                for instance in self.instances() {
                    self.transfers.cancel_offer(instance, self.registry, self.federates);
                }
            }
            OwnershipCall::Acquire { .. } => self.acquire(tag, false)?,
            OwnershipCall::AcquireIfAvailable { .. } => self.acquire(tag, true)?,
            OwnershipCall::DenyRelease { .. } => {
                self.check_owned()?;
                for instance in self.instances() {
                    self.transfers.deny(instance, tag);
                }
            }
            OwnershipCall::CancelAcquisition { .. } => self.cancel_acquisition()?,
            OwnershipCall::Query { .. } => self.report_owners(),
            &OwnershipCall::IsOwned { object, attribute } => return Ok(Reply::Bool(self.owns((object, attribute)))),
        }
        Ok(Reply::Done)
    }

    fn release(&mut self, tag: &Bytes) {
        for instance in self.instances() {
            self.transfers.release(instance, tag, self.registry, self.federates);
        }
    }

    fn acquire(&mut self, tag: &Bytes, if_available: bool) -> Result<()> {
        let class = self.federates[self.caller].known.get(self.object).expect("the federate knows the object");
        let Some(published) = self.registry.publications.attributes().get(class, self.caller) else {
            let class = self.registry.model.object_class_name(class);
            return Err(ObjectClassNotPublished.because(format!("this federate does not publish {class}")));
        };
        self.check(AttributeNotPublished, "is not published by this federate", |it| published.contains(&it.1))?;
        self.check(FederateOwnsAttributes, "is owned by this federate", |it| !self.owns(it))?;
        if if_available {
            self.check(AttributeAlreadyBeingAcquired, "has been asked for already", |it| !self.wants(it))?;
        }
        for instance in self.instances() {
            let acquirer = Acquirer { id: self.caller, tag: tag.clone(), if_available };
            self.transfers.acquire(instance, acquirer, self.registry, self.federates);
        }
        Ok(())
    }

    fn cancel_acquisition(&mut self) -> Result<()> {
        self.check(AttributeAlreadyOwned, "is owned by this federate", |it| !self.owns(it))?;
        self.check(AttributeAcquisitionWasNotRequested, "has not been asked for", |it| self.wants(it))?;
        for instance in self.instances() {
            self.transfers.cancel_acquisition(instance, self.caller);
        }
        let callback = Callback::AcquisitionCancelled { object: self.object, attributes: self.attributes.clone() };
        self.federates.tell(self.caller, callback);
        Ok(())
    }

    fn report_owners(&mut self) {
        let object = &self.registry.objects[self.object];
        let mut by_owner: BTreeMap<Owner, Attributes> = BTreeMap::new();
        for &attribute in &self.attributes {
            // The owners of a deleted object are listed until its last removal has been delivered.
            let federate = object.owner(attribute).and_then(|id| self.federates.get(id));
            let owner = match federate.filter(|federate| federate.known.contains(self.object)) {
                Some(federate) => Owner::Federate(federate.sender.handle),
                None if object.belongs_to_rti() => Owner::Rti,
                None => Owner::Nobody,
            };
            by_owner.entry(owner).or_default().push(attribute);
        }
        for (owner, attributes) in by_owner {
            self.federates.tell(self.caller, Callback::Ownership { object: self.object, attributes, owner });
        }
    }

    fn instances(&self) -> Vec<Instance> {
        self.attributes.iter().map(|&attribute| (self.object, attribute)).collect()
    }

    fn owns(&self, (object, attribute): Instance) -> bool {
        self.registry.objects[object].owner(attribute) == Some(self.caller)
    }

    fn wants(&self, instance: Instance) -> bool {
        self.transfers.is_wanted_by(instance, self.caller)
    }

    fn check_owned(&self) -> Result<()> {
        self.check(AttributeNotOwned, "is not owned by this federate", |it| self.owns(it))
    }

    fn check_on_offer(&self) -> Result<()> {
        self.check_owned()?;
        self.check(AttributeDivestitureWasNotRequested, "is not on offer", |it| self.transfers.is_on_offer(it))
    }

    /// Raises `kind` for the first attribute that is not `legal`, and says that it has this `fault`.
    fn check(&self, kind: ExceptionKind, fault: &str, legal: impl Fn(Instance) -> bool) -> Result<()> {
        let is_illegal = |attribute: &&AttributeHandle| !legal((self.object, **attribute));
        let Some(&attribute) = self.attributes.iter().find(is_illegal) else { return Ok(()) };
        let attribute = self.registry.model.attribute_name(attribute);
        Err(kind.because(format!("{attribute} of {:?} {fault}", self.registry.objects[self.object].name)))
    }
}

/// The object, the attributes and the tag of a call.
fn arguments(call: &OwnershipCall) -> (ObjectHandle, Attributes, Bytes) {
    match call {
        OwnershipCall::Divest { object, attributes, tag }
        | OwnershipCall::Offer { object, attributes, tag }
        | OwnershipCall::ConfirmDivestiture { object, attributes, tag }
        | OwnershipCall::DivestIfWanted { object, attributes, tag }
        | OwnershipCall::Acquire { object, attributes, tag }
        | OwnershipCall::AcquireIfAvailable { object, attributes, tag }
        | OwnershipCall::DenyRelease { object, attributes, tag } => (*object, attributes.clone(), tag.clone()),
        OwnershipCall::CancelOffer { object, attributes }
        | OwnershipCall::CancelAcquisition { object, attributes }
        | OwnershipCall::Query { object, attributes } => (*object, attributes.clone(), Bytes::new()),
        OwnershipCall::IsOwned { object, attribute } => (*object, vec![*attribute], Bytes::new()),
    }
}
