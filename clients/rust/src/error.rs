use std::io;

use tagline_protocol::Tag;
use tagline_protocol::hla::Refusal;
use tagline_protocol::native::{FrameError, quotable};

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    #[error("{variable} {problem}")]
    Environment { variable: &'static str, problem: String },
    #[error("parameter {name:?} {problem}")]
    Parameter { name: String, problem: String },
    #[error("cannot set up the federate: {0}")]
    System(io::Error),
    #[error("cannot reach the RTI at {address}: {source}")]
    Connect { address: String, source: io::Error },
    #[error("cannot secure the connection to the RTI: {0}")]
    Tls(String),
    #[error("the RTI does not know the federation's secret")]
    Impostor,
    /// The RTI turned this federate away, or gave up on the run.
    #[error("the RTI ended the connection: {0}")]
    Dismissed(String),
    #[error("lost the connection to the RTI: {0}")]
    Disconnected(#[from] io::Error),
    #[error("the RTI broke the protocol: {0}")]
    Protocol(String),
    #[error("cannot encode the value: {0}")]
    Encode(#[from] rmp_serde::encode::Error),
    #[error("cannot decode the value of {name:?}: {source}")]
    Decode { name: String, source: rmp_serde::decode::Error },
    #[error("{port:?} is not a connected output of this federate; those are {known:?}")]
    UnknownPort { port: String, known: Vec<String> },
    /// A connection names a port that is not among those of `Options::inputs` or `Options::outputs`.
    #[error("a connection names the {side} {port:?} of {federate}, which declares {}", hint(nearest.as_deref()))]
    UndeclaredPort { federate: String, side: &'static str, port: String, nearest: Option<String> },
    #[error("only a declared input keeps its latest value, and {port:?} is not among {declared:?}")]
    NotKept { port: String, declared: Vec<String> },
    #[error("a payload of {length} bytes is over the RTI's limit of {limit}")]
    TooLarge { length: usize, limit: u32 },
    #[error("{port:?} has already been written at {tag}")]
    AlreadyWritten { port: String, tag: Tag },
    #[error("{port:?} has been declared absent at {tag}, since all inputs that it depends on are known")]
    AlreadyAbsent { port: String, tag: Tag },
    /// `known` are the first of the port's connections.
    #[error("{to:?} does not name exactly one connection from {port:?}; among those are {known:?}")]
    UnknownReceiver { port: String, to: String, known: Vec<String> },
    /// A write to a connection with `after = "0"`, or an event with no delay, at the last microstep.
    #[error("{name:?} needs another microstep, but its instant has settled at {tag}")]
    Settled { name: String, tag: Tag },
    #[error("the dependencies name {0:?}, which is not a port of this federate")]
    UnknownDependency(String),
    #[error("{wanted} is not after the current tag, {current}")]
    InThePast { wanted: Tag, current: Tag },
    /// A request that HLA's rules forbid. It has had no effect.
    #[error(transparent)]
    Illegal(#[from] Refusal),
    /// An earlier HLA request has had no effect. The federate can go on.
    #[error("the RTI refused a request: {0}")]
    Refused(String),
    /// A call that makes no sense at this point.
    #[error("{0}")]
    Misuse(&'static str),
}

impl Error {
    /// The RTI has sent its `error` frame.
    pub(crate) fn dismissed(reason: &str) -> Self {
        Self::Dismissed(quotable(reason))
    }

    /// Whether nothing listens at the RTI's address.
    pub(crate) fn is_refused_connection(&self) -> bool {
        matches!(self, Self::Connect { source, .. } if source.kind() == io::ErrorKind::ConnectionRefused)
    }

    pub(crate) fn out_of_turn() -> Self {
        Self::Protocol("it sent a frame out of turn".into())
    }
}

fn hint(nearest: Option<&str>) -> String {
    nearest.map_or("none".into(), |nearest| format!("no such port; did you mean {nearest:?}?"))
}

impl From<FrameError> for Error {
    fn from(error: FrameError) -> Self {
        Self::Protocol(error.to_string())
    }
}
