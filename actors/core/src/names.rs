//! How logs refer to federates.

use tagline_config::Settings;
use tagline_protocol::FederateId;

/// How many federates a line names before it only counts the rest.
pub const LISTED: usize = 8;

/// "federate 2", or "federate 2 (planner)" when it has a name.
pub fn name(settings: &Settings, federate: FederateId) -> String {
    with_name(federate, settings.names.get(federate.index()).map(String::as_str))
}

/// The same, for a name that does not come from the settings.
pub fn with_name(federate: FederateId, name: Option<&str>) -> String {
    match name {
        Some(name) => format!("federate {federate} ({})", name.escape_debug()),
        None => format!("federate {federate}"),
    }
}

/// Names the first few federates, and counts the rest.
pub fn list(settings: &Settings, federates: &[FederateId]) -> String {
    list_by(federates, |federate| name(settings, federate))
}

/// "a, b, c", or "a, b and 990 more".
pub fn list_by<T: Clone>(federates: &[T], name: impl Fn(T) -> String) -> String {
    let names: Vec<_> = federates.iter().take(LISTED).cloned().map(name).collect();
    match federates.len() - names.len() {
        0 => names.join(", "),
        more => format!("{} and {more} more", names.join(", ")),
    }
}

/// "1 federate" or "2 federates".
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// What follows the name of a federate that has said nothing since its last round of clock synchronisation.
pub fn clock_rounds_hint(settings: &Settings) -> String {
    format!(
        "proposed no start after {} of clock synchronisation, and may be waiting for more \
         (exchanges-per-interval must equal the number compiled into it)",
        count(settings.clock.exchanges as usize, "round")
    )
}
