//! The mail of an HLA federation: for its scheduler, its membership, and the sessions of IEEE 1516 federates.

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use tagline_fom::{Module, ObjectModel};
use tagline_protocol::FederateId;
use tagline_protocol::hla::ieee::{Call, Exception, Output};
use tagline_protocol::hla::{FederateHandle, Request, TimeType};

use super::{Ending, SessionId};

/// What makes an HLA run an IEEE 1516 federation execution.
#[derive(Clone, Debug)]
pub struct Execution {
    /// The name by which federates join it.
    pub name: Arc<str>,
    /// Its kind of logical time.
    pub time_type: TimeType,
    /// The object model that it was created with.
    pub model: Arc<ObjectModel>,
}

/// Mail for the scheduler of an HLA federation.
#[derive(Clone, Debug)]
pub enum HlaInput {
    /// A federate has joined. Its id is free: the last holder's `Remove` came before.
    Join(Box<HlaJoin>),
    /// Follows the federate's last requests. Answered by `Left`.
    Leave {
        /// The federate.
        federate: FederateId,
        /// Whether it resigned. Otherwise it was lost.
        resigned: bool,
    },
    /// Follows `Left`, unless the failure policy has ended the run. Until then the federate holds time back.
    Remove(FederateId),
    /// Every federate that is waited for has joined by now.
    Complete,
    /// All that one read brought from a native federate.
    Requests {
        /// The federate.
        from: FederateId,
        /// Tells the holders of an id apart.
        session_id: SessionId,
        /// In order.
        requests: Vec<Request>,
    },
    /// All that one read brought from an IEEE 1516 federate.
    Calls {
        /// The federate.
        from: FederateId,
        /// Tells the holders of an id apart.
        session_id: SessionId,
        /// In order.
        calls: Vec<Call>,
    },
    /// The delivery that asked for a receipt has been taken in.
    Receipt {
        /// Its receiver.
        federate: FederateId,
        /// Tells the holders of an id apart.
        session_id: SessionId,
    },
}

/// How a federate talks to the RTI.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HlaProtocol {
    /// With requests, as Tagline's own clients do.
    Native,
    /// With the calls of IEEE 1516.
    Ieee,
}

/// A federate that the membership has admitted.
#[derive(Clone, Debug)]
pub struct HlaJoin {
    /// Its id.
    pub federate: FederateId,
    /// Where its mail goes.
    pub session_id: SessionId,
    /// Its handle, which is higher than all before.
    pub handle: FederateHandle,
    /// Its name.
    pub name: Arc<str>,
    /// How it talks.
    pub protocol: HlaProtocol,
    /// Whether the run does not start without it.
    pub awaited: bool,
    /// The type that it gave.
    pub federate_type: Arc<str>,
    /// Where it connected from.
    pub host: IpAddr,
    /// The names of the FOM modules that it brought.
    pub module_names: Vec<String>,
    /// The execution's object model with those modules, if it brought any.
    pub model: Option<Arc<ObjectModel>>,
}

/// Mail that only the membership of an HLA federation takes.
#[derive(Clone, Debug)]
pub enum ToMembership {
    /// An IEEE 1516 federate wants to join. Answered by `Joined`.
    Join(Box<JoinRequest>),
    /// A joined IEEE 1516 federate will call no more. One that has resigned is answered by `Resigned`.
    Ended {
        /// Its session.
        session_id: SessionId,
        /// How it went.
        ending: Ending,
    },
    /// A joined IEEE 1516 federate has lost its connection and may yet resume, or has resumed.
    Reconnecting {
        /// Its session.
        session_id: SessionId,
        /// Whether it is without a connection now.
        is_cut_off: bool,
    },
    /// Answered by `Members`.
    ListMembers(SessionId),
    /// Ends the execution, unless a federate is joined. Answered by `Destroyed`.
    Destroy(SessionId),
    /// A message was due to a lost federate. Said once for each such receiver.
    Missed {
        /// The message's sender.
        sender: Arc<str>,
        /// The lost federate.
        receiver: Arc<str>,
    },
}

/// What an IEEE 1516 federate says when it joins.
#[derive(Clone, Debug)]
pub struct JoinRequest {
    /// Its session.
    pub session_id: SessionId,
    /// Where it connected from.
    pub peer: SocketAddr,
    /// Its name. Without one it is given a name.
    pub name: Option<String>,
    /// Its type, which is for people.
    pub federate_type: String,
    /// FOM modules to merge into the object model.
    pub modules: Vec<Arc<Module>>,
}

/// Mail that only the session of an IEEE 1516 federate takes.
#[derive(Clone, Debug)]
pub enum ToIeee {
    /// Answers `Join`.
    Joined(Result<Joined, Exception>),
    /// One turn's replies and callbacks.
    Outputs {
        /// In order.
        outputs: Vec<Output>,
        /// Asks for a receipt, once the federate has taken these in.
        wants_receipt: bool,
    },
    /// Answers a call to resign that was accepted. The federate's name is free, and nothing follows.
    Resigned,
    /// The federate was expelled or the run was ended, for this reason. Its open calls get no reply.
    Evicted(String),
    /// Answers `ListMembers`.
    Members(Vec<ExecutionMember>),
    /// Answers `Destroy`.
    Destroyed(Result<(), Exception>),
}

/// What a session needs to know of its joined federate.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Joined {
    /// Its id, for mail to the scheduler.
    pub federate: FederateId,
    /// Its handle.
    pub handle: FederateHandle,
    /// The execution's kind of logical time.
    pub time_type: TimeType,
    /// Whether the object model asks for HLA Evolved callbacks to name the producing federate.
    pub convey_producer: bool,
}

/// A joined federate, as others may list it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ExecutionMember {
    /// Its name.
    pub name: Arc<str>,
    /// The type that it gave.
    pub federate_type: Arc<str>,
}
