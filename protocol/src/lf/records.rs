//! How each frame is recorded.

use super::{FromFederate, ToFederate};
use crate::{FederateId, Kind, Record, Tag};

impl ToFederate {
    /// `None` for authentication and clock synchronisation.
    pub fn record(&self, federate: Option<FederateId>) -> Option<Record> {
        let tagged = |kind, tag| Record::new(kind, federate, tag);
        let plain = |kind| tagged(kind, Tag::NEVER);
        Some(match *self {
            Self::Tag(tag) => tagged(Kind::Tag, tag),
            Self::Ptag(tag) => tagged(Kind::Ptag, tag),
            Self::Dnet(tag) => tagged(Kind::Dnet, tag),
            Self::Message(header) => Record::message(Kind::MessageOut, federate, header),
            Self::Absent(absent) => Record::absent(Kind::AbsentOut, federate, absent),
            Self::Start { time_ns, effective } => tagged(Kind::Start, effective.unwrap_or(Tag::at(time_ns))),
            Self::StopRequest(tag) => tagged(Kind::StopRequestOut, tag),
            Self::StopGranted(tag) => tagged(Kind::StopGranted, tag),
            Self::Ack => plain(Kind::Ack),
            Self::Failed => plain(Kind::FailedOut),
            Self::Reject(_) => plain(Kind::Reject),
            Self::Address { .. } => plain(Kind::Address),
            Self::UpstreamConnected(_) => plain(Kind::UpstreamConnected),
            Self::UpstreamDisconnected(_) => plain(Kind::UpstreamDisconnected),
            Self::DownstreamConnected { .. } => plain(Kind::DownstreamConnected),
            Self::DownstreamDisconnected(_) => plain(Kind::DownstreamDisconnected),
            Self::Stop => plain(Kind::MakeWay),
            Self::Challenge { .. } | Self::ClockT1(_) | Self::ClockT4(_) | Self::ClockProbe(_) => return None,
        })
    }
}

impl FromFederate<'_> {
    /// `None` for authentication, clock synchronisation and the list of neighbours.
    pub fn record(&self, federate: Option<FederateId>) -> Option<Record> {
        let tagged = |kind, tag| Record::new(kind, federate, tag);
        let plain = |kind| tagged(kind, Tag::NEVER);
        Some(match *self {
            Self::Net(tag) => tagged(Kind::Net, tag),
            Self::Ltc(tag) => tagged(Kind::Ltc, tag),
            Self::Message(header) => Record::message(Kind::MessageIn, federate, header),
            Self::Absent(absent) => Record::absent(Kind::AbsentIn, federate, absent),
            Self::ProposeTime(time_ns) => tagged(Kind::Proposal, Tag::at(time_ns)),
            Self::ProposeTag(tag) => tagged(Kind::Proposal, tag),
            Self::StopRequest(tag) => tagged(Kind::StopRequestIn, tag),
            Self::StopReply(tag) => tagged(Kind::StopReply, tag),
            Self::Hello { federate: claimed, .. } => Record::new(Kind::Hello, Some(claimed), Tag::NEVER),
            Self::Resign => plain(Kind::Resign),
            Self::Failed => plain(Kind::FailedIn),
            Self::Advertise { .. } => plain(Kind::Advertise),
            Self::AddressQuery(_) => plain(Kind::AddressQuery),
            Self::Nonce { .. }
            | Self::Proof(_)
            | Self::Reject(_)
            | Self::Neighbours(_)
            | Self::ClockSync(_)
            | Self::ClockT3(_) => return None,
        })
    }
}
