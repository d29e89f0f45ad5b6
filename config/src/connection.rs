use std::time::Duration;

/// A logical connection with a native federate at one end or both. Stock LF federates bring their own.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Connection {
    /// The output.
    pub from: Port,
    /// The input.
    pub to: Port,
    /// Zero delays by one microstep.
    pub after: Option<Duration>,
    /// The number that LF's compiler gave the receiving port, when one end is a stock LF federate.
    pub lf_port: Option<u16>,
}

/// An input or an output of a federate.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Port {
    /// An index into the federation's names.
    pub federate: u16,
    /// What the federate calls it.
    pub name: String,
}

impl Port {
    /// The port `name` of the federate with this id.
    pub fn new(federate: u16, name: impl Into<String>) -> Self {
        Self { federate, name: name.into() }
    }
}

impl Connection {
    /// A connection with no delay.
    pub fn new(from: Port, to: Port) -> Self {
        Self { from, to, after: None, lf_port: None }
    }

    /// The same connection with a logical `delay`.
    pub fn after(self, delay: Duration) -> Self {
        Self { after: Some(delay), ..self }
    }
}
