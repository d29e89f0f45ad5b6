//! The names and numbers that the settings and the wire formats agree on.

/// The port that federates dial unless their program names another.
pub const DEFAULT_PORT: u16 = 15045;

/// The Federate Protocol's standard port for TCP.
pub const HLA_PORT: u16 = 15164;

/// The Federate Protocol's standard port for TLS.
pub const HLA_TLS_PORT: u16 = 15165;

/// The federation id of federates that were started without one.
pub const DEFAULT_FEDERATION_ID: &str = "Unidentified Federation";

/// The name of a federation that was given none.
pub const DEFAULT_FEDERATION_NAME: &str = "default";

/// The port at both ends of a connection that carries nothing, and only keeps its receiver behind its sender.
pub const ORDERING_PORT: &str = "";

/// A peer's text, made short and harmless enough for a log line.
pub fn quotable(text: &str) -> String {
    text.chars().take(400).map(|c| if c.is_control() { ' ' } else { c }).collect()
}
