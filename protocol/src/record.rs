//! One signal as the RTI saw it, for recordings and for LF's traces. It has no room for a payload or a secret.

use crate::hla::ieee::{self, Call, ObjectCall, SynchronizationCall, TimeCall, Values};
use crate::hla::{Callback, Request, Time};
use crate::{Absent, Delay, FederateId, MessageHeader, Signal, Tag, TimeUnit};

macro_rules! kinds {
    ($($(#[$doc:meta])* $code:literal $kind:ident $name:literal,)+) => {
        /// What a record is of. The numbers are stored in recordings, so none may change or be used again.
        ///
        /// The RTI receives the kinds below 32, and sends those from 32 to 95.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Kind {
            $($(#[$doc])* $kind = $code,)+
        }

        impl Kind {
            pub const fn from_code(code: u8) -> Option<Self> {
                match code {
                    $($code => Some(Self::$kind),)+
                    _ => None,
                }
            }

            pub const fn name(self) -> &'static str {
                match self {
                    $(Self::$kind => $name,)+
                }
            }
        }
    };
}

kinds! {
    0 Net "NET",
    1 Ltc "LTC",
    2 MessageIn "MSG",
    3 AbsentIn "ABS",
    4 Hello "HELLO",
    5 Proposal "PROPOSAL",
    6 StopRequestIn "STOP_REQUEST",
    7 StopReply "STOP_REPLY",
    8 Resign "RESIGN",
    9 FailedIn "FAILED",
    10 Advertise "ADVERTISE",
    11 AddressQuery "ADDRESS_QUERY",
    12 Advance "ADVANCE",
    13 Achieve "ACHIEVE",
    /// Any other HLA request.
    14 Request "REQUEST",
    32 Tag "TAG",
    33 Ptag "PTAG",
    34 MessageOut "MSG",
    35 AbsentOut "ABS",
    36 Dnet "DNET",
    37 Ack "ACK",
    38 Reject "REJECT",
    /// Its tag is the federate's first.
    39 Start "START",
    40 StopRequestOut "STOP_REQUEST",
    41 StopGranted "STOP",
    42 FailedOut "FAILED",
    43 Address "ADDRESS",
    44 UpstreamConnected "UPSTREAM_CONNECTED",
    45 UpstreamDisconnected "UPSTREAM_DISCONNECTED",
    46 DownstreamConnected "DOWNSTREAM_CONNECTED",
    47 DownstreamDisconnected "DOWNSTREAM_DISCONNECTED",
    48 MakeWay "MAKE_WAY",
    49 Ndt "NDT",
    50 Lease "LEASE",
    51 Grant "GRANT",
    52 Lbts "LBTS",
    /// Any other HLA callback.
    53 Callback "CALLBACK",
    /// No signal: the federate has an input from the peer. The tag is the delay.
    96 Connection "CONNECTION",
}

impl Kind {
    pub const fn is_received(self) -> bool {
        (self as u8) < 32
    }

    /// Whether its tag, if it has one, is a point of the run's logical time.
    pub const fn has_logical_tag(self) -> bool {
        !matches!(self, Self::Proposal | Self::Connection)
    }

    /// What it adds to a tally. A relayed message or ABS counts where it comes in.
    pub const fn signal(self) -> Option<Signal> {
        Some(match self {
            Self::Net | Self::Advance => Signal::Net,
            Self::Ltc => Signal::Ltc,
            Self::MessageIn => Signal::Message,
            Self::AbsentIn => Signal::Absent,
            Self::Tag | Self::Grant => Signal::Tag,
            Self::Ptag => Signal::Ptag,
            Self::Dnet => Signal::Dnet,
            Self::Ndt => Signal::Ndt,
            Self::Lbts => Signal::Lbts,
            Self::Lease => Signal::Lease,
            _ => return None,
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Record {
    pub kind: Kind,
    /// `None` for a connection that has no id yet.
    pub federate: Option<FederateId>,
    /// NEVER for a signal that has no tag.
    pub tag: Tag,
    /// The destination of a message or an ABS, or the source of a connection.
    pub peer: Option<FederateId>,
    pub port: u16,
    /// The size of a message's payload.
    pub bytes: u32,
    pub wall_ns: i64,
}

impl Record {
    /// A record that has yet to be given its time.
    #[inline]
    pub const fn new(kind: Kind, federate: Option<FederateId>, tag: Tag) -> Self {
        Self { kind, federate, tag, peer: None, port: 0, bytes: 0, wall_ns: 0 }
    }

    pub const fn connection(from: FederateId, to: FederateId, delay: Delay) -> Self {
        Self::new(Kind::Connection, Some(to), Tag::at(0).after(delay)).routed(from, 0, 0)
    }

    #[inline]
    const fn routed(self, peer: FederateId, port: u16, bytes: u32) -> Self {
        Self { peer: Some(peer), port, bytes, ..self }
    }

    /// The record of a tag federate's message.
    #[inline(always)]
    pub const fn message(kind: Kind, federate: Option<FederateId>, header: MessageHeader) -> Self {
        Self::new(kind, federate, header.tag).routed(header.destination, header.port, header.length)
    }

    /// The record of an ABS.
    #[inline(always)]
    pub const fn absent(kind: Kind, federate: Option<FederateId>, absent: Absent) -> Self {
        Self::new(kind, federate, absent.tag).routed(absent.destination, absent.port, 0)
    }

    pub fn requested(request: &Request, federate: Option<FederateId>) -> Self {
        match request {
            Request::Send { time, .. } | Request::SendInteraction { time, .. } => {
                Self::of_hla(Kind::MessageIn, federate, *time, request.payload_len())
            }
            Request::Advance { time, .. } => Self::of_hla(Kind::Advance, federate, Some(*time), 0),
            Request::Achieve(_) => Self::new(Kind::Achieve, federate, Tag::NEVER),
            _ => Self::new(Kind::Request, federate, Tag::NEVER),
        }
    }

    pub fn called_back(callback: &Callback, federate: Option<FederateId>) -> Self {
        match callback {
            Callback::Message { message, .. } => {
                Self::of_hla(Kind::MessageOut, federate, message.time, message.payload.len())
            }
            Callback::Grant(time) => Self::of_hla(Kind::Grant, federate, Some(*time), 0),
            Callback::Lbts(time) => Self::of_hla(Kind::Lbts, federate, Some(*time), 0),
            _ => Self::new(Kind::Callback, federate, Tag::NEVER),
        }
    }

    /// For a call of an IEEE 1516 federate.
    pub fn of_call(call: &Call, federate: Option<FederateId>) -> Self {
        let message = |time, bytes| Self::of_hla(Kind::MessageIn, federate, time, bytes);
        match call {
            Call::Object(ObjectCall::Update { values, time, .. }) => message(*time, values_len(values)),
            Call::Object(ObjectCall::Send { values, time, .. }) => message(*time, values_len(values)),
            Call::Object(ObjectCall::Delete { time, .. }) => message(*time, 0),
            Call::Time(TimeCall::Advance { time, .. }) => Self::of_hla(Kind::Advance, federate, Some(*time), 0),
            Call::Synchronization(SynchronizationCall::Achieve { .. }) => {
                Self::new(Kind::Achieve, federate, Tag::NEVER)
            }
            Call::Resign(_) => Self::new(Kind::Resign, federate, Tag::NEVER),
            _ => Self::new(Kind::Request, federate, Tag::NEVER),
        }
    }

    /// For a callback of an IEEE 1516 federate.
    pub fn of_callback(callback: &ieee::Callback, federate: Option<FederateId>) -> Self {
        use ieee::Callback;
        let message = |envelope: &ieee::Envelope, bytes| {
            Self::of_hla(Kind::MessageOut, federate, envelope.stamp.map(|stamp| stamp.time), bytes)
        };
        match callback {
            Callback::Reflect { values, envelope, .. } => message(envelope, values_len(values)),
            Callback::Receive { values, envelope, .. } => message(envelope, values_len(values)),
            Callback::Remove { envelope, .. } => message(envelope, 0),
            Callback::Grant(time) | Callback::FlushGrant { time, .. } => {
                Self::of_hla(Kind::Grant, federate, Some(*time), 0)
            }
            _ => Self::new(Kind::Callback, federate, Tag::NEVER),
        }
    }

    fn of_hla(kind: Kind, federate: Option<FederateId>, time: Option<Time>, bytes: usize) -> Self {
        let tag = time.map_or(Tag::NEVER, TimeUnit::tag_of_ticks);
        Self { bytes: bytes as u32, ..Self::new(kind, federate, tag) }
    }

    /// The federate's start time, if this records its being sent.
    pub fn start_ns(&self) -> Option<i64> {
        (self.kind == Kind::Start).then_some(self.tag.time_ns())
    }
}

/// How a recorded run ended.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RecordedEnd {
    /// "completed", "failed" or "interrupted".
    pub verdict: String,
    /// The latest tag that it is known to have reached, counted from the start. NEVER if it did not start.
    pub reached: Tag,
    /// What `tagline why` would have said of it.
    pub explanation: Vec<String>,
}

fn values_len<Handle>(values: &Values<Handle>) -> usize {
    values.iter().map(|(_, value)| value.len()).sum()
}
