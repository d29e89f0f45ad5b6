//! The object instances of an execution, and who owns their attributes.

use std::collections::BTreeSet;
use std::mem;
use std::sync::{Arc, Weak};

use foldhash::HashMap;
use tagline_fom::{Delivery, ObjectModel};
use tagline_protocol::FederateId;
use tagline_protocol::hla::ieee::Attributes;
use tagline_protocol::hla::ieee::ExceptionKind::{AttributeNotOwned, ObjectInstanceNotKnown, RTIinternalError};
use tagline_protocol::hla::{AttributeHandle, FederateHandle, ObjectClassHandle, ObjectHandle};

use super::Result;
use super::limits::MAX_OBJECTS;
use super::model::Model;
use crate::hla::federate::HlaFederate;
use crate::hla::message::QueuedMessage;

/// An attribute that has an owner.
#[derive(Clone, Copy, Debug)]
pub struct Owned {
    pub attribute: AttributeHandle,
    pub owner: FederateId,
    pub delivery: Delivery,
}

#[derive(Debug)]
pub struct Object {
    pub name: Arc<str>,
    /// The class as which it was registered.
    pub class: ObjectClassHandle,
    /// Who registered it, or 0 for the RTI.
    pub producer: FederateHandle,
    /// Those who have deleted it locally, and may discover it again at its next update.
    pub forgotten_by: Vec<FederateId>,
    /// The class as which the federate that deleted it knew it.
    pub deleted_as: ObjectClassHandle,
    /// Sorted by attribute, which gives each attribute one owner at most.
    owned: Vec<Owned>,
    /// The message that deletes it. The object is kept while that is queued anywhere, or can be retracted.
    removal: Option<Weak<QueuedMessage>>,
}

impl Object {
    pub fn is_deleted(&self) -> bool {
        self.removal.is_some()
    }

    pub fn belongs_to_rti(&self) -> bool {
        self.producer == FederateHandle(0)
    }

    pub fn owned(&self) -> &[Owned] {
        &self.owned
    }

    pub fn owner(&self, attribute: AttributeHandle) -> Option<FederateId> {
        self.position(attribute).ok().map(|at| self.owned[at].owner)
    }

    pub fn delivery(&self, attribute: AttributeHandle) -> Option<Delivery> {
        self.position(attribute).ok().map(|at| self.owned[at].delivery)
    }

    pub fn owned_by(&self, federate: FederateId) -> impl Iterator<Item = AttributeHandle> {
        self.owned.iter().filter(move |owned| owned.owner == federate).map(|owned| owned.attribute)
    }

    pub fn may_be_deleted_by(&self, federate: FederateId) -> bool {
        self.owner(ObjectModel::PRIVILEGE_TO_DELETE) == Some(federate)
    }

    /// How an attribute travels, if `federate` owns it.
    pub fn check_owned(&self, federate: FederateId, attribute: AttributeHandle, model: &Model) -> Result<Delivery> {
        match self.position(attribute) {
            Ok(at) if self.owned[at].owner == federate => Ok(self.owned[at].delivery),
            _ => {
                let attribute = model.attribute_name(attribute);
                Err(AttributeNotOwned.because(format!("this federate does not own {attribute} of {:?}", self.name)))
            }
        }
    }

    /// Gives an attribute its one owner, in place of any other.
    pub fn assign(&mut self, owned: Owned) {
        match self.position(owned.attribute) {
            Ok(at) => self.owned[at] = owned,
            Err(at) => self.owned.insert(at, owned),
        }
    }

    pub fn disown(&mut self, attribute: AttributeHandle) {
        if let Ok(at) = self.position(attribute) {
            self.owned.remove(at);
        }
    }

    fn position(&self, attribute: AttributeHandle) -> std::result::Result<usize, usize> {
        self.owned.binary_search_by_key(&attribute, |owned| owned.attribute)
    }

    fn is_gone(&self) -> bool {
        self.removal.as_ref().is_some_and(|removal| removal.strong_count() == 0)
    }
}

/// All objects, by handle, name and class.
#[derive(Debug, Default)]
pub struct Objects {
    objects: HashMap<ObjectHandle, Object>,
    by_name: HashMap<Arc<str>, ObjectHandle>,
    /// Those that are not deleted.
    by_class: HashMap<ObjectClassHandle, BTreeSet<ObjectHandle>>,
    deleted: Vec<ObjectHandle>,
    /// How many deleted objects were still needed at the last sweep.
    kept_at_sweep: usize,
    last_handle: u32,
}

impl Objects {
    pub fn get(&self, handle: ObjectHandle) -> Option<&Object> {
        self.objects.get(&handle)
    }

    pub fn find(&self, name: &str) -> Option<ObjectHandle> {
        self.by_name.get(name).copied().filter(|&handle| !self[handle].is_gone())
    }

    /// An object that `federate` knows, and the class as which it does.
    pub fn known(&self, federate: &HlaFederate, handle: ObjectHandle) -> Result<(&Object, ObjectClassHandle)> {
        let known = self.objects.get(&handle).zip(federate.known.get(handle));
        known.ok_or_else(|| {
            ObjectInstanceNotKnown.because(format!("this federate knows no object with the handle {handle}"))
        })
    }

    /// As a set, attributes of the class as which `federate` knows an object.
    pub fn known_attributes(
        &self,
        federate: &HlaFederate,
        handle: ObjectHandle,
        attributes: Attributes,
        model: &Model,
    ) -> Result<Attributes> {
        model.attribute_set(self.known(federate, handle)?.1, attributes)
    }

    /// The objects of a class and its subclasses, but for deleted ones.
    pub fn below(&self, class: ObjectClassHandle, model: &ObjectModel) -> Vec<ObjectHandle> {
        model.objects().subtree(class).filter_map(|class| self.by_class.get(&class)).flatten().copied().collect()
    }

    /// Adds an object whose attributes have no owner. With no `name`, which must be free, it gets one of the RTI's.
    pub fn add(
        &mut self,
        class: ObjectClassHandle,
        name: Option<&str>,
        producer: FederateHandle,
    ) -> Result<ObjectHandle> {
        if self.objects.len() - self.deleted.len() >= MAX_OBJECTS {
            return Err(RTIinternalError.because(format!("an execution can have {MAX_OBJECTS} objects at once")));
        }
        let next = self.last_handle.checked_add(1);
        self.last_handle =
            next.ok_or_else(|| RTIinternalError.because("this execution has used up its object handles"))?;
        let handle = ObjectHandle(self.last_handle);
        let name: Arc<str> = name.map_or_else(|| format!("HLAobject{handle}").into(), Into::into);
        self.by_name.insert(name.clone(), handle);
        self.by_class.entry(class).or_default().insert(handle);
        let object = Object {
            name,
            class,
            producer,
            forgotten_by: Vec::new(),
            deleted_as: class,
            owned: Vec::new(),
            removal: None,
        };
        self.objects.insert(handle, object);
        Ok(handle)
    }

    /// Marks an object as deleted by the message `removal`.
    pub fn delete(&mut self, handle: ObjectHandle, removal: &Arc<QueuedMessage>) {
        self[handle].removal = Some(Arc::downgrade(removal));
        self.by_class.entry(self[handle].class).or_default().remove(&handle);
        self.deleted.push(handle);
    }

    /// Undoes a deletion. The attributes stay with those of their owners that are `still_joined`.
    pub fn restore(&mut self, handle: ObjectHandle, still_joined: impl Fn(FederateId) -> bool) {
        self[handle].removal = None;
        self[handle].owned.retain(|owned| still_joined(owned.owner));
        self.by_class.entry(self[handle].class).or_default().insert(handle);
        if let Some(at) = self.deleted.iter().rposition(|&deleted| deleted == handle) {
            self.deleted.swap_remove(at);
        }
    }

    /// Drops and returns the deleted objects that nobody can refer to any more, if enough have gathered.
    pub fn sweep(&mut self) -> Vec<ObjectHandle> {
        if self.deleted.len() <= 2 * self.kept_at_sweep {
            return Vec::new();
        }
        let (gone, kept) = mem::take(&mut self.deleted).into_iter().partition(|&handle| self[handle].is_gone());
        self.deleted = kept;
        self.kept_at_sweep = self.deleted.len();
        for handle in &gone {
            if let Some(object) = self.objects.remove(handle)
                && self.by_name.get(&object.name) == Some(handle)
            {
                self.by_name.remove(&object.name);
            }
        }
        gone
    }
}

impl std::ops::Index<ObjectHandle> for Objects {
    type Output = Object;

    fn index(&self, handle: ObjectHandle) -> &Object {
        &self.objects[&handle]
    }
}

impl std::ops::IndexMut<ObjectHandle> for Objects {
    fn index_mut(&mut self, handle: ObjectHandle) -> &mut Object {
        self.objects.get_mut(&handle).expect("the handle was checked")
    }
}
