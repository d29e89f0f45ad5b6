use std::time::Duration;

/// A logical connection with a native federate at one end or both. Stock LF federates bring their own.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Connection {
    pub from: Port,
    pub to: Port,
    /// Zero delays by one microstep.
    pub after: Option<Duration>,
    /// The number that LF's compiler gave the receiving port, when one end is a stock LF federate.
    pub lf_port: Option<u16>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Port {
    /// An index into the federation's names.
    pub federate: u16,
    pub name: String,
}

impl Port {
    pub fn new(federate: u16, name: impl Into<String>) -> Self {
        Self { federate, name: name.into() }
    }
}

impl Connection {
    pub fn new(from: Port, to: Port) -> Self {
        Self { from, to, after: None, lf_port: None }
    }

    pub fn after(self, delay: Duration) -> Self {
        Self { after: Some(delay), ..self }
    }
}
