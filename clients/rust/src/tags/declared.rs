//! The ports that a federate says it has, against which its connections are checked.

use std::collections::HashSet;

use tagline_protocol::native::{Dependencies, ORDERING_PORT, Welcome};

use crate::{Error, Result};

/// `None` leaves that side unchecked.
#[derive(Clone, Debug, Default)]
pub struct DeclaredPorts {
    pub inputs: Option<Vec<String>>,
    pub outputs: Option<Vec<String>>,
}

impl DeclaredPorts {
    pub fn is_any(&self) -> bool {
        self.inputs.is_some() || self.outputs.is_some()
    }

    /// Refuses a connection to or from a port that is not declared, and a dependency on no port.
    pub fn check(&self, federate: &str, welcome: &Welcome, dependencies: &Dependencies) -> Result<()> {
        if !self.is_any() {
            return Ok(());
        }
        let inputs = welcome.inputs.iter().map(|input| input.port.as_str());
        let outputs = welcome.outputs.iter().map(String::as_str);
        check_side(federate, "input", self.inputs.as_deref(), inputs.clone())?;
        check_side(federate, "output", self.outputs.as_deref(), outputs.clone())?;

        let inputs: HashSet<_> = names(self.inputs.as_deref(), inputs).into_iter().collect();
        let outputs: HashSet<_> = names(self.outputs.as_deref(), outputs).into_iter().collect();
        let unknown_output = dependencies.keys().find(|port| !outputs.contains(port.as_str()));
        let unknown_input = dependencies.values().flatten().find(|port| !inputs.contains(port.as_str()));
        match unknown_output.or(unknown_input) {
            Some(port) => Err(Error::UnknownDependency(port.clone())),
            None => Ok(()),
        }
    }
}

/// The declared ports, or else the connected ones, each once.
pub fn names<'a>(declared: Option<&'a [String]>, connected: impl Iterator<Item = &'a str>) -> Vec<&'a str> {
    let mut seen = HashSet::from([ORDERING_PORT]);
    match declared {
        Some(declared) => declared.iter().map(String::as_str).collect(),
        None => connected.filter(|&port| seen.insert(port)).collect(),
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
