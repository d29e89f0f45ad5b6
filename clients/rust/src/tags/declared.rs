//! The ports that a federate says it has, against which its connections are checked.

use std::collections::HashSet;

use tagline_protocol::native::{ORDERING_PORT, Welcome};

use crate::{Error, Result};

/// `None` leaves that side unchecked.
#[derive(Clone, Debug, Default)]
pub struct DeclaredPorts {
    pub inputs: Option<Vec<String>>,
    pub outputs: Option<Vec<String>>,
}

impl DeclaredPorts {
    /// Refuses a connection to or from a port that is not declared.
    pub fn check(&self, federate: &str, welcome: &Welcome) -> Result<()> {
        let inputs = welcome.inputs.iter().map(|input| input.port.as_str());
        let outputs = welcome.outputs.iter().map(String::as_str);
        check_side(federate, "input", self.inputs.as_deref(), inputs)?;
        check_side(federate, "output", self.outputs.as_deref(), outputs)
    }
}

fn check_side<'a>(
    federate: &str,
    side: &'static str,
    declared: Option<&[String]>,
    mut connected: impl Iterator<Item = &'a str>,
) -> Result<()> {
    let Some(declared) = declared else { return Ok(()) };
    let names: HashSet<_> = declared.iter().map(String::as_str).collect();
    let Some(port) = connected.find(|port| !names.contains(port) && *port != ORDERING_PORT) else { return Ok(()) };
    let distance = |name: &&String| strsim::damerau_levenshtein(&name.to_lowercase(), &port.to_lowercase());
    let nearest = declared.iter().min_by_key(distance).cloned();
    Err(Error::UndeclaredPort { federate: federate.into(), side, port: port.into(), nearest })
}
