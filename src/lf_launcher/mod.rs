//! Runs a launch script that LF's compiler generated, with another RTI, and reports on every process.
//!
//! The script itself stays as it is. A copy in a temporary folder starts each of its processes under
//! `watch.sh`, which says when they start and how they end; the script alone would tell neither the
//! RTI's status nor which federate failed.

mod channel;
mod launch;
mod report;
mod script;
mod watched;

pub(crate) use channel::RtiChannel;
pub use launch::Launch;
pub use report::Report;
pub use script::{ReadError, Script, ScriptError};

pub use crate::processes::Ending;
pub use crate::signals::interrupt_flag;
