use super::auth::{Mac, Nonce};
use super::wire::{Halt, Reader, code, put};
use super::{Absent, ClockSync, DecodeError, Decoded, MessageHeader, Neighbours, Rejection};
use crate::{Delay, FederateId, Tag};

/// A frame on its way to the RTI.
///
/// Two frames grew or shrank between LF versions. Both are decoded in their short form, and
/// [`AddressQuery`](Self::AddressQuery) and [`ClockT3`](Self::ClockT3) say what may trail them.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum FromFederate<'a> {
    Nonce {
        federate: FederateId,
        nonce: Nonce,
    },
    Proof(Mac),
    /// Sent in place of a proof when the RTI's own MAC was wrong.
    Reject(Rejection),
    Hello {
        federate: FederateId,
        federation: &'a [u8],
        transient: bool,
    },
    Neighbours(Neighbours),
    ClockSync(ClockSync),
    /// LF 0.9 follows this with two zero bytes.
    ClockT3(FederateId),
    Advertise {
        port: Option<u16>,
    },
    /// LF 0.13 follows this with one byte: 1 if the target is transient, else 0.
    AddressQuery(FederateId),
    ProposeTime(i64),
    /// How LF 0.13 proposes a start.
    ProposeTag(Tag),
    Net(Tag),
    Ltc(Tag),
    Message(MessageHeader),
    Absent(Absent),
    StopRequest(Tag),
    StopReply(Tag),
    Resign,
    Failed,
}

/// The frames of [`FromFederate`] that come by the million, in a type that fits in registers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Traffic {
    Net(Tag),
    Ltc(Tag),
    Message(MessageHeader),
}

impl Traffic {
    /// Takes the frame at the front of `bytes`, if it is whole and one of these.
    #[inline(always)]
    pub fn take(bytes: &mut &[u8]) -> Option<Self> {
        let (frame, size) = Reader::frame(bytes, |r| Self::read(r.get()?, r)).ok()??;
        *bytes = &bytes[size..];
        Some(frame)
    }

    #[inline(always)]
    fn read(code: u8, r: &mut Reader<'_>) -> Result<Self, Halt> {
        Ok(match code {
            code::NET => Self::Net(r.get()?),
            code::LTC => Self::Ltc(r.get()?),
            code::MESSAGE => Self::Message(r.get()?),
            unknown => return Err(Halt::Invalid(DecodeError::UnknownCode(unknown))),
        })
    }
}

impl<'a> FromFederate<'a> {
    /// Reads the frame at the front of `bytes`, refusing longer neighbour lists than `max_neighbours`.
    #[inline]
    pub fn decode(bytes: &'a [u8], max_neighbours: usize) -> Decoded<Self> {
        Reader::frame(bytes, |r| {
            Ok(match r.get()? {
                code::ABSENT => Self::Absent(r.get()?),
                code::NONCE => Self::Nonce { federate: r.get()?, nonce: r.get()? },
                code::PROOF => Self::Proof(r.get()?),
                code::REJECT => Self::Reject(Rejection(r.get()?)),
                hello @ (code::HELLO | code::TRANSIENT_HELLO) => {
                    let (federate, length): (_, u8) = (r.get()?, r.get()?);
                    let federation = r.slice(length.into())?;
                    Self::Hello { federate, federation, transient: hello == code::TRANSIENT_HELLO }
                }
                code::NEIGHBOURS => Self::Neighbours(read_neighbours(r, max_neighbours)?),
                code::UDP_PORT => Self::ClockSync(match r.get()? {
                    u16::MAX => ClockSync::Off,
                    0 => ClockSync::Initial,
                    udp_port => ClockSync::Runtime { udp_port },
                }),
                code::CLOCK_T3 => Self::ClockT3(r.get()?),
                code::ADVERTISEMENT => Self::Advertise { port: r.get()? },
                code::ADDRESS_QUERY => Self::AddressQuery(r.get()?),
                code::TIMESTAMP => Self::ProposeTime(r.get()?),
                code::START_TAG => Self::ProposeTag(r.get()?),
                code::STOP_REQUEST => Self::StopRequest(r.get()?),
                code::STOP_REPLY => Self::StopReply(r.get()?),
                code::RESIGN => Self::Resign,
                code::FAILED => Self::Failed,
                peer @ code::PEER_HELLO..=code::PEER_TAGGED_MESSAGE => {
                    return Err(Halt::Invalid(DecodeError::PeerToPeer(peer)));
                }
                other => match Traffic::read(other, r)? {
                    Traffic::Net(tag) => Self::Net(tag),
                    Traffic::Ltc(tag) => Self::Ltc(tag),
                    Traffic::Message(header) => Self::Message(header),
                },
            })
        })
    }

    /// Whether `bytes` begin a list of neighbours, the one frame that can be long.
    pub fn begins_neighbours(bytes: &[u8]) -> bool {
        bytes.first() == Some(&code::NEIGHBOURS)
    }

    /// Appends the frame. A federation id is cut to the 255 bytes that the frame can hold.
    #[inline(always)]
    pub fn encode(&self, out: &mut Vec<u8>) {
        match *self {
            Self::Net(tag) => put!(out, code::NET, tag),
            Self::Ltc(tag) => put!(out, code::LTC, tag),
            Self::Message(header) => put!(out, code::MESSAGE, header),
            Self::Absent(absent) => put!(out, code::ABSENT, absent),
            Self::Nonce { federate, nonce } => put!(out, code::NONCE, federate, nonce),
            Self::Proof(mac) => put!(out, code::PROOF, mac),
            Self::Reject(Rejection(reason)) => put!(out, code::REJECT, reason),
            Self::Hello { federate, federation, transient } => {
                let length = u8::try_from(federation.len()).unwrap_or(u8::MAX);
                put!(out, if transient { code::TRANSIENT_HELLO } else { code::HELLO }, federate, length);
                out.extend_from_slice(&federation[..length.into()]);
            }
            Self::Neighbours(ref neighbours) => write_neighbours(neighbours, out),
            Self::ClockSync(ClockSync::Off) => put!(out, code::UDP_PORT, u16::MAX),
            Self::ClockSync(ClockSync::Initial) => put!(out, code::UDP_PORT, 0u16),
            Self::ClockSync(ClockSync::Runtime { udp_port }) => put!(out, code::UDP_PORT, udp_port),
            Self::ClockT3(federate) => put!(out, code::CLOCK_T3, federate),
            Self::Advertise { port } => put!(out, code::ADVERTISEMENT, port),
            Self::AddressQuery(target) => put!(out, code::ADDRESS_QUERY, target),
            Self::ProposeTime(time_ns) => put!(out, code::TIMESTAMP, time_ns),
            Self::ProposeTag(tag) => put!(out, code::START_TAG, tag),
            Self::StopRequest(tag) => put!(out, code::STOP_REQUEST, tag),
            Self::StopReply(tag) => put!(out, code::STOP_REPLY, tag),
            Self::Resign => put!(out, code::RESIGN),
            Self::Failed => put!(out, code::FAILED),
        }
    }

    /// The frame's name in LF's documentation, for messages that must not show its contents.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Nonce { .. } => "FED_NONCE",
            Self::Proof(_) => "FED_RESPONSE",
            Self::Reject(_) => "REJECT",
            Self::Hello { .. } => "FED_IDS",
            Self::Neighbours(_) => "NEIGHBOR_STRUCTURE",
            Self::ClockSync(_) => "UDP_PORT",
            Self::ClockT3(_) => "CLOCK_SYNC_T3",
            Self::Advertise { .. } => "ADDRESS_ADVERTISEMENT",
            Self::AddressQuery(_) => "ADDRESS_QUERY",
            Self::ProposeTime(_) | Self::ProposeTag(_) => "TIMESTAMP",
            Self::Net(_) => "NET",
            Self::Ltc(_) => "LTC",
            Self::Message(_) => "TAGGED_MESSAGE",
            Self::Absent(_) => "PORT_ABSENT",
            Self::StopRequest(_) => "STOP_REQUEST",
            Self::StopReply(_) => "STOP_REQUEST_REPLY",
            Self::Resign => "RESIGN",
            Self::Failed => "FAILED",
        }
    }
}

fn read_neighbours(r: &mut Reader<'_>, limit: usize) -> Result<Neighbours, Halt> {
    let mut count = || {
        let count: i32 = r.get()?;
        let checked = usize::try_from(count).ok().filter(|&count| count <= limit);
        checked.ok_or(Halt::Invalid(DecodeError::NeighbourCount { count, limit }))
    };
    let (upstream, downstream) = (count()?, count()?);
    // Checked first, so that a list which trickles in is not parsed over and over.
    r.require(upstream.saturating_mul(10).saturating_add(downstream.saturating_mul(2)))?;
    Ok(Neighbours {
        upstream: (0..upstream).map(|_| Ok((r.get()?, Delay::from_after_ns(r.get()?)))).collect::<Result<_, _>>()?,
        downstream: (0..downstream).map(|_| r.get()).collect::<Result<_, _>>()?,
    })
}

fn write_neighbours(Neighbours { upstream, downstream }: &Neighbours, out: &mut Vec<u8>) {
    put!(out, code::NEIGHBOURS, upstream.len() as i32, downstream.len() as i32);
    for &(federate, delay) in upstream {
        put!(out, federate, delay.after_ns());
    }
    for &federate in downstream {
        put!(out, federate);
    }
}
