//! How logs refer to federates.

use tagline_config::Settings;
use tagline_protocol::FederateId;

/// How many federates a line names before it only counts the rest.
const LISTED: usize = 8;

/// "federate 2", or "federate 2 (planner)" when it has a name.
pub fn name(settings: &Settings, federate: FederateId) -> String {
    match settings.names.get(federate.index()) {
        Some(name) => format!("federate {federate} ({})", name.escape_debug()),
        None => format!("federate {federate}"),
    }
}

pub fn list(settings: &Settings, federates: &[FederateId]) -> String {
    let names: Vec<_> = federates.iter().take(LISTED).map(|&federate| name(settings, federate)).collect();
    match federates.len() - names.len() {
        0 => names.join(", "),
        more => format!("{} and {more} more", names.join(", ")),
    }
}
