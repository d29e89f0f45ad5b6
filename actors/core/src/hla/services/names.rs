//! Reservations of object names.

use foldhash::{HashMap, HashSet};
use tagline_protocol::FederateId;
use tagline_protocol::hla::ieee::ExceptionKind::{IllegalName, ObjectInstanceNameNotReserved, RTIinternalError};

use super::Result;
use super::limits::{MAX_OBJECTS, MAX_TEXT_LEN};

/// Who holds each reserved name. A reservation lasts until it is released, or its holder leaves.
#[derive(Debug, Default)]
pub struct Reservations {
    holders: HashMap<String, FederateId>,
    held: HashMap<FederateId, HashSet<String>>,
}

impl Reservations {
    /// Whether these names could be reserved if they were free.
    pub fn check_new(&self, names: &[String]) -> Result<()> {
        for name in names {
            if name.is_empty() || name.len() > MAX_TEXT_LEN {
                return Err(IllegalName.because(format!("an object's name must have 1 to {MAX_TEXT_LEN} bytes")));
            }
            if name.starts_with("HLA") {
                return Err(IllegalName.because(format!("{name:?} begins with HLA, as only the RTI's names may")));
            }
        }
        if self.holders.len() + names.len() > MAX_OBJECTS {
            return Err(RTIinternalError.because(format!("an execution can have {MAX_OBJECTS} reserved names")));
        }
        Ok(())
    }

    pub fn is_reserved(&self, name: &str) -> bool {
        self.holders.contains_key(name)
    }

    pub fn check_held(&self, federate: FederateId, name: &str) -> Result<()> {
        if self.holders.get(name) == Some(&federate) {
            return Ok(());
        }
        let reason = format!("this federate has not reserved the name \"{name:.MAX_TEXT_LEN$}\"");
        Err(ObjectInstanceNameNotReserved.because(reason))
    }

    pub fn reserve(&mut self, federate: FederateId, name: &str) {
        self.holders.insert(name.into(), federate);
        self.held.entry(federate).or_default().insert(name.into());
    }

    /// Releases all of these names, or none.
    pub fn release(&mut self, federate: FederateId, names: &[String]) -> Result<()> {
        for name in names {
            self.check_held(federate, name)?;
        }
        for name in names {
            self.holders.remove(name);
            self.held.entry(federate).or_default().remove(name);
        }
        Ok(())
    }

    pub fn remove_federate(&mut self, federate: FederateId) {
        for name in self.held.remove(&federate).into_iter().flatten() {
            self.holders.remove(&name);
        }
    }
}
