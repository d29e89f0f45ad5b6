//! The calls that create and join an execution.

use bytes::Bytes;

use super::RawCall;
use crate::hla::TimeType;
use crate::hla::ieee::{Exception, ExceptionKind};
use crate::native::quotable;

/// `FomModule`: one of a named file, a zip archive and a URL.
type ModuleField = (Option<(String, Bytes)>, Option<Bytes>, Option<String>);
/// `FomModuleSet`.
type ModulesField = (Vec<ModuleField>,);

/// The Java client compresses every larger module.
const LARGEST_FILE_FROM_JAVA: usize = 1024;

/// A FOM module as a call brings it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum FomModule {
    /// The file's name, and its bytes.
    File(String, Bytes),
    /// A zip archive with the file in it.
    Compressed(Bytes),
    /// What the federate gave as the module's place, when its client could not read that.
    Url(String),
}

impl FomModule {
    /// Whether only the C++ client sends a module so.
    pub fn is_from_cpp(&self) -> bool {
        matches!(self, Self::File(_, content) if content.len() > LARGEST_FILE_FROM_JAVA)
    }
}

/// The arguments of a create.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Create {
    /// The execution's name.
    pub execution: String,
    /// In no particular order.
    pub modules: Vec<FomModule>,
    /// Takes the place of the standard MIM.
    pub mim: Option<FomModule>,
    /// The execution's time.
    pub time_type: TimeType,
}

/// The arguments of a join.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Join {
    /// The execution's name.
    pub execution: String,
    /// Without one, the RTI makes a name up.
    pub name: Option<String>,
    /// The federate's own word for what it is.
    pub federate_type: String,
    /// To add to the execution's.
    pub modules: Vec<FomModule>,
}

fn module(field: ModuleField) -> Result<FomModule, Exception> {
    match field {
        (Some((name, content)), _, _) => Ok(FomModule::File(name, content)),
        (_, Some(archive), _) => Ok(FomModule::Compressed(archive)),
        (_, _, Some(url)) => Ok(FomModule::Url(url)),
        _ => Err(ExceptionKind::CouldNotOpenFOM.because("a module is neither a file, an archive nor a URL")),
    }
}

fn modules((fields,): ModulesField) -> Result<Vec<FomModule>, Exception> {
    fields.into_iter().map(module).collect()
}

impl RawCall {
    /// The overloads without a time type end before its field.
    pub(super) fn create(&self) -> Result<Create, Exception> {
        let (execution, listed, mim, time): (String, ModulesField, Option<ModuleField>, String) = match self.service {
            6 | 7 => {
                let (execution, only, time) = self.arguments()?;
                (execution, (vec![only],), None, time)
            }
            8 | 9 => {
                let (execution, listed, time) = self.arguments()?;
                (execution, listed, None, time)
            }
            _ => self.arguments()?,
        };
        let Some(time_type) = TimeType::from_name(&time) else {
            let reason = format!("the time {:?} is neither HLAfloat64Time nor HLAinteger64Time", quotable(&time));
            return Err(ExceptionKind::CouldNotCreateLogicalTimeFactory.because(reason));
        };
        Ok(Create { execution, modules: modules(listed)?, mim: mim.map(module).transpose()?, time_type })
    }

    pub(super) fn join(&self) -> Result<Join, Exception> {
        if matches!(self.service, 15 | 16) {
            let (federate_type, execution, listed) = self.arguments()?;
            return Ok(Join { execution, name: None, federate_type, modules: modules(listed)? });
        }
        let (name, federate_type, execution, listed) = self.arguments()?;
        Ok(Join { execution, name: Some(name), federate_type, modules: modules(listed)? })
    }
}
