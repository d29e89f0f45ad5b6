//! What a session is told. Its codec puts that into the federate's protocol.

use std::net::Ipv4Addr;
use std::sync::Arc;

use tagline_protocol::hla::Callback;
use tagline_protocol::{Delay, FederateId, Tag};

use crate::payload::Delivery;
use crate::topology::{CyclePlan, Ports};

/// Mail for one session.
#[derive(Clone, Debug)]
pub enum ToSession {
    /// The id or name that it claimed is its own. The ports are those that the settings give it.
    Admit(FederateId, Arc<Ports>),
    /// Tells a tag federate when to start.
    Start(Box<Start>),
    /// One turn's traffic for a tag federate.
    Deliver(Delivery),
    /// One turn's traffic for a native HLA federate.
    Callbacks {
        /// In order.
        callbacks: Vec<Callback>,
        /// Asks for a receipt, once these are written.
        wants_receipt: bool,
    },
    /// Anything but a pause that an IEEE 1516 federate is told.
    Ieee(super::ToIeee),
    /// Anything else that a tag federate is told.
    Control(Control),
    /// Tells a native tag federate of the run's first loss: who is lost, and why.
    Loss(Arc<str>),
    /// Leave the input unread, or read it again.
    Pause(bool),
    /// The federate's process has failed. End the session if no input has waited unread since the last such mail.
    EndIfCaughtUp,
    /// Tell the federate why it is dismissed, as far as its protocol can. Then ignore all input, and half-close.
    CloseWith(CloseReason, String),
    /// Wait for no resume: the federate is gone once its connection has ended.
    StopWaiting,
    /// Drop the transport now.
    Close,
}

/// When and how a tag federate starts.
#[derive(Clone, Debug, Default)]
pub struct Start {
    /// The federation's start time.
    pub start_ns: i64,
    /// A transient's own first tag.
    pub first: Option<Tag>,
    /// A native federate's part in its zero-delay cycle.
    pub plan: CyclePlan,
    /// Whether some federate iterates, so that native federates stop only at the last microstep of an instant.
    pub stops_when_settled: bool,
}

/// The DNET that silences all of a sink's NETs but the last, by which a Python federate's exit is recognised.
pub const SINK_THRESHOLD: Tag = Tag::at(i64::MAX - 1);

/// A signal to a tag federate that is neither a message nor a TAG or PTAG.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Control {
    /// Asks for its vote on a stop at this tag or later.
    StopRequest(Tag),
    /// Names the stop tag.
    StopGranted(Tag),
    /// Nobody needs its NETs up to this tag.
    Dnet(Tag),
    /// Somebody waits for it to pass this tag.
    Ndt(Tag),
    /// It may go on without grants.
    Lease(Lease),
    /// Asks a transient to leave, since a new instance waits for its id.
    MakeWay,
    /// Answers an address query. There is no port until the peer has named one.
    Address(PeerAddress),
    /// A transient upstream runs.
    UpstreamJoined(FederateId),
    /// An upstream has left.
    UpstreamLeft(FederateId),
    /// A transient that it dials itself runs from this tag on, at this address.
    DownstreamJoined(FederateId, Tag, PeerAddress),
    /// A transient that it dials itself has left.
    DownstreamLeft(FederateId),
}

/// Where one federate can dial another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PeerAddress {
    /// Its host.
    pub ip: Ipv4Addr,
    /// The port that it listens on.
    pub port: Option<u16>,
}

/// Lets a federate on a delayed cycle run ahead, as long as it allows for its own output coming back.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Lease {
    /// No other federate's own events can reach it through this tag.
    pub tag: Tag,
    /// The lease is void if the federate has written at this tag or later.
    pub since: Tag,
    /// The least delay with which its own output comes back.
    pub cycle_delay: Delay,
}

/// Why the RTI ends a session.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CloseReason {
    /// The federation has all its federates.
    FederationComplete,
    /// Another federate has that id or name.
    IdTaken,
    /// The federation has no such federate.
    UnknownFederate,
    /// The run has started, or is stopping.
    TooLate,
    /// Its connections disagree with those of the others.
    Mismatch,
    /// It was expelled, or the RTI has given up on the run.
    Failed,
}
