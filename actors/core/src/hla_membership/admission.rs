//! Who may join an HLA federation, and what a join does to an execution's object model.

use std::sync::Arc;

use tagline_protocol::hla::ieee::ExceptionKind::{
    CouldNotCreateLogicalTimeFactory, FederateNameAlreadyInUse, RTIinternalError,
};
use tagline_protocol::hla::ieee::{Exception, Switch};
use tagline_protocol::hla::{FederateHandle, MAX_NAME_LEN, TimeType};

use super::roster::{Member, Refusal, Roster};
use crate::messages::{Execution, HlaJoin, HlaProtocol, JoinRequest, Joined};

/// A federate that wants to join.
pub struct Candidate {
    pub request: JoinRequest,
    pub protocol: HlaProtocol,
    /// Whether the run still waits for some of its expected federates.
    pub is_gathering: bool,
}

/// The rules for joining, and what they have given out.
#[derive(Clone, Debug)]
pub struct Admission {
    /// With the object model as the last join left it.
    execution: Option<Execution>,
    may_return: bool,
    last_handle: u32,
}

impl Admission {
    pub fn new(execution: Option<Execution>) -> Self {
        Self { execution, may_return: true, last_handle: 0 }
    }

    pub fn has_execution(&self) -> bool {
        self.execution.is_some()
    }

    /// Keeps out expected federates that have left, once the run has all that it waits for.
    pub fn forbid_returns(&mut self) {
        self.may_return = false;
    }

    /// Puts a federate on the roster. A refusal changes nothing.
    pub fn admit(&mut self, candidate: Candidate, roster: &mut Roster) -> Result<HlaJoin, Exception> {
        let Candidate { request, protocol, is_gathering } = candidate;
        self.check(&request, protocol)?;
        let next = self.last_handle.checked_add(1).map(FederateHandle);
        let handle = next.ok_or_else(|| RTIinternalError.because("this federation has used up its handles"))?;
        let name: Arc<str> = request.name.unwrap_or_else(|| unused_name(handle, roster)).into();
        let federate = roster.id_for(&name, self.may_return || is_gathering).map_err(|refusal| match refusal {
            Refusal::Present | Refusal::HasLeft => FederateNameAlreadyInUse.because(refusal.to_string()),
            Refusal::BadName | Refusal::Full(_) => RTIinternalError.because(refusal.to_string()),
        })?;
        let mut model = None;
        if let Some(execution) = self.execution.as_mut().filter(|_| !request.modules.is_empty()) {
            execution.model = Arc::new(execution.model.merged(&request.modules)?);
            model = Some(execution.model.clone());
        }
        self.last_handle = handle.0;
        let session_id = request.session_id;
        let federate_type: Arc<str> = request.federate_type.into();
        let member = Member { session_id, protocol, federate_type: federate_type.clone(), ending: None };
        let was_missing = roster.join(federate, name.clone(), member);
        Ok(HlaJoin {
            federate,
            session_id,
            handle,
            name,
            protocol,
            awaited: was_missing && is_gathering,
            federate_type,
            host: request.peer.ip().to_canonical(),
            module_names: request.modules.iter().map(|module| module.name().into()).collect(),
            model,
        })
    }

    /// What the session of an admitted IEEE 1516 federate is told.
    pub fn joined(&self, join: &HlaJoin) -> Joined {
        let execution = self.execution.as_ref();
        Joined {
            federate: join.federate,
            handle: join.handle,
            time_type: execution.map(|execution| execution.time_type).unwrap_or_default(),
            convey_producer: execution.is_some_and(|it| it.model.switch(Switch::ConveyProducingFederate)),
        }
    }

    fn check(&self, request: &JoinRequest, protocol: HlaProtocol) -> Result<(), Exception> {
        if request.federate_type.len() > MAX_NAME_LEN {
            return Err(RTIinternalError.because(format!("a federate's type may have {MAX_NAME_LEN} bytes")));
        }
        match (protocol, self.execution.as_ref().map(|execution| execution.time_type)) {
            (HlaProtocol::Ieee, None) => Err(RTIinternalError.because("this federation has no object model")),
            (HlaProtocol::Native, Some(TimeType::Float)) => Err(CouldNotCreateLogicalTimeFactory
                .because("it counts time in whole ticks, so the execution must be created with HLAinteger64Time")),
            _ => Ok(()),
        }
    }
}

/// A name for a federate that gave none.
fn unused_name(handle: FederateHandle, roster: &Roster) -> String {
    let mut name = format!("federate{handle}");
    while roster.has_name(&name) {
        name.push('_');
    }
    name
}
