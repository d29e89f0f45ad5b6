//! One signal as the RTI saw it, for recordings and for LF's traces. It has no room for a payload or a secret.

use crate::hla::{Callback, Request, Time};
use crate::lf::{FromFederate, ToFederate};
use crate::{Delay, FederateId, Signal, Tag, TimeUnit};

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

    /// `None` for authentication and clock synchronisation.
    #[inline(always)]
    pub fn sent(frame: &ToFederate, federate: Option<FederateId>) -> Option<Self> {
        let tagged = |kind, tag| Self::new(kind, federate, tag);
        let plain = |kind| tagged(kind, Tag::NEVER);
        Some(match *frame {
            ToFederate::Tag(tag) => tagged(Kind::Tag, tag),
            ToFederate::Ptag(tag) => tagged(Kind::Ptag, tag),
            ToFederate::Dnet(tag) => tagged(Kind::Dnet, tag),
            ToFederate::Message(m) => tagged(Kind::MessageOut, m.tag).routed(m.destination, m.port, m.length),
            ToFederate::Absent(a) => tagged(Kind::AbsentOut, a.tag).routed(a.destination, a.port, 0),
            ToFederate::Start { time_ns, effective } => tagged(Kind::Start, effective.unwrap_or(Tag::at(time_ns))),
            ToFederate::StopRequest(tag) => tagged(Kind::StopRequestOut, tag),
            ToFederate::StopGranted(tag) => tagged(Kind::StopGranted, tag),
            ToFederate::Ack => plain(Kind::Ack),
            ToFederate::Failed => plain(Kind::FailedOut),
            ToFederate::Reject(_) => plain(Kind::Reject),
            ToFederate::Address { .. } => plain(Kind::Address),
            ToFederate::UpstreamConnected(_) => plain(Kind::UpstreamConnected),
            ToFederate::UpstreamDisconnected(_) => plain(Kind::UpstreamDisconnected),
            ToFederate::DownstreamConnected { .. } => plain(Kind::DownstreamConnected),
            ToFederate::DownstreamDisconnected(_) => plain(Kind::DownstreamDisconnected),
            ToFederate::Stop => plain(Kind::MakeWay),
            ToFederate::Challenge { .. }
            | ToFederate::ClockT1(_)
            | ToFederate::ClockT4(_)
            | ToFederate::ClockProbe(_) => return None,
        })
    }

    /// `None` for authentication, clock synchronisation and the list of neighbours.
    #[inline(always)]
    pub fn received(frame: &FromFederate<'_>, federate: Option<FederateId>) -> Option<Self> {
        let tagged = |kind, tag| Self::new(kind, federate, tag);
        let plain = |kind| tagged(kind, Tag::NEVER);
        Some(match *frame {
            FromFederate::Net(tag) => tagged(Kind::Net, tag),
            FromFederate::Ltc(tag) => tagged(Kind::Ltc, tag),
            FromFederate::Message(m) => tagged(Kind::MessageIn, m.tag).routed(m.destination, m.port, m.length),
            FromFederate::Absent(a) => tagged(Kind::AbsentIn, a.tag).routed(a.destination, a.port, 0),
            FromFederate::ProposeTime(time_ns) => tagged(Kind::Proposal, Tag::at(time_ns)),
            FromFederate::ProposeTag(tag) => tagged(Kind::Proposal, tag),
            FromFederate::StopRequest(tag) => tagged(Kind::StopRequestIn, tag),
            FromFederate::StopReply(tag) => tagged(Kind::StopReply, tag),
            FromFederate::Hello { federate: claimed, .. } => Self::new(Kind::Hello, Some(claimed), Tag::NEVER),
            FromFederate::Resign => plain(Kind::Resign),
            FromFederate::Failed => plain(Kind::FailedIn),
            FromFederate::Advertise { .. } => plain(Kind::Advertise),
            FromFederate::AddressQuery(_) => plain(Kind::AddressQuery),
            FromFederate::Nonce { .. }
            | FromFederate::Proof(_)
            | FromFederate::Reject(_)
            | FromFederate::Neighbours(_)
            | FromFederate::ClockSync(_)
            | FromFederate::ClockT3(_) => return None,
        })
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

    fn of_hla(kind: Kind, federate: Option<FederateId>, time: Option<Time>, bytes: usize) -> Self {
        let tag = time.map_or(Tag::NEVER, TimeUnit::tag_of_ticks);
        Self { bytes: bytes as u32, ..Self::new(kind, federate, tag) }
    }

    /// The federate's start time, if this records its being sent.
    pub fn start_ns(&self) -> Option<i64> {
        (self.kind == Kind::Start).then_some(self.tag.time_ns())
    }
}
