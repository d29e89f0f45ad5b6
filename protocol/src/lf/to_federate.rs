use std::net::Ipv4Addr;

use super::auth::{Mac, Nonce};
use super::wire::{Halt, Reader, code, put};
use super::{Absent, DecodeError, Decoded, MessageHeader, Rejection};
use crate::{FederateId, Tag};

/// A frame on its way from the RTI.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ToFederate {
    Challenge {
        nonce: Nonce,
        mac: Mac,
    },
    Ack,
    Reject(Rejection),
    ClockT1(i64),
    ClockT4(i64),
    ClockProbe(i64),
    Address {
        port: Option<u16>,
        ip: Ipv4Addr,
    },
    /// The federation's start time. A transient federate is also told its own first tag.
    Start {
        time_ns: i64,
        effective: Option<Tag>,
    },
    Tag(Tag),
    Ptag(Tag),
    Dnet(Tag),
    Message(MessageHeader),
    Absent(Absent),
    StopRequest(Tag),
    StopGranted(Tag),
    Failed,
    UpstreamConnected(FederateId),
    UpstreamDisconnected(FederateId),
    DownstreamConnected {
        federate: FederateId,
        start: Tag,
        port: Option<u16>,
        ip: Ipv4Addr,
    },
    DownstreamDisconnected(FederateId),
    /// Asks a transient federate to make way for its replacement.
    Stop,
}

impl ToFederate {
    /// Reads the frame at the front of `bytes`, as a persistent or a `transient` federate would.
    #[inline(always)]
    pub fn decode(bytes: &[u8], transient: bool) -> Decoded<Self> {
        Reader::frame(
            bytes,
            #[inline(always)]
            |r| {
                Ok(match r.get()? {
                    code::TAG => Self::Tag(r.get()?),
                    code::PTAG => Self::Ptag(r.get()?),
                    code::DNET => Self::Dnet(r.get()?),
                    code::MESSAGE => Self::Message(r.get()?),
                    code::ABSENT => Self::Absent(r.get()?),
                    code::CHALLENGE => Self::Challenge { nonce: r.get()?, mac: r.get()? },
                    code::ACK => Self::Ack,
                    code::REJECT => Self::Reject(Rejection(r.get()?)),
                    code::CLOCK_T1 => Self::ClockT1(r.get()?),
                    code::CLOCK_T4 => Self::ClockT4(r.get()?),
                    code::CLOCK_PROBE => Self::ClockProbe(r.get()?),
                    code::ADDRESS_REPLY => Self::Address { port: r.get()?, ip: r.get()? },
                    code::TIMESTAMP => {
                        Self::Start { time_ns: r.get()?, effective: transient.then(|| r.get()).transpose()? }
                    }
                    code::STOP_REQUEST => Self::StopRequest(r.get()?),
                    code::STOP_GRANTED => Self::StopGranted(r.get()?),
                    code::FAILED => Self::Failed,
                    code::UPSTREAM_CONNECTED => Self::UpstreamConnected(r.get()?),
                    code::UPSTREAM_DISCONNECTED => Self::UpstreamDisconnected(r.get()?),
                    code::DOWNSTREAM_CONNECTED => {
                        Self::DownstreamConnected { federate: r.get()?, start: r.get()?, port: r.get()?, ip: r.get()? }
                    }
                    code::DOWNSTREAM_DISCONNECTED => Self::DownstreamDisconnected(r.get()?),
                    code::STOP => Self::Stop,
                    unknown => return Err(Halt::Invalid(DecodeError::UnknownCode(unknown))),
                })
            },
        )
    }

    #[inline(always)]
    pub fn encode(&self, out: &mut Vec<u8>) {
        match *self {
            Self::Tag(tag) => put!(out, code::TAG, tag),
            Self::Ptag(tag) => put!(out, code::PTAG, tag),
            Self::Dnet(tag) => put!(out, code::DNET, tag),
            Self::Message(header) => put!(out, code::MESSAGE, header),
            Self::Absent(absent) => put!(out, code::ABSENT, absent),
            Self::Challenge { nonce, mac } => put!(out, code::CHALLENGE, nonce, mac),
            Self::Ack => put!(out, code::ACK),
            Self::Reject(Rejection(reason)) => put!(out, code::REJECT, reason),
            Self::ClockT1(time_ns) => put!(out, code::CLOCK_T1, time_ns),
            Self::ClockT4(time_ns) => put!(out, code::CLOCK_T4, time_ns),
            Self::ClockProbe(time_ns) => put!(out, code::CLOCK_PROBE, time_ns),
            Self::Address { port, ip } => put!(out, code::ADDRESS_REPLY, port, ip),
            Self::Start { time_ns, effective: None } => put!(out, code::TIMESTAMP, time_ns),
            Self::Start { time_ns, effective: Some(tag) } => put!(out, code::TIMESTAMP, time_ns, tag),
            Self::StopRequest(tag) => put!(out, code::STOP_REQUEST, tag),
            Self::StopGranted(tag) => put!(out, code::STOP_GRANTED, tag),
            Self::Failed => put!(out, code::FAILED),
            Self::UpstreamConnected(federate) => put!(out, code::UPSTREAM_CONNECTED, federate),
            Self::UpstreamDisconnected(federate) => put!(out, code::UPSTREAM_DISCONNECTED, federate),
            Self::DownstreamConnected { federate, start, port, ip } => {
                put!(out, code::DOWNSTREAM_CONNECTED, federate, start, port, ip);
            }
            Self::DownstreamDisconnected(federate) => put!(out, code::DOWNSTREAM_DISCONNECTED, federate),
            Self::Stop => put!(out, code::STOP),
        }
    }
}
