//! LF's trace file: a header, then blocks of 64-byte records laid out as on a 64-bit host.

use super::wire::put;
use super::{FromFederate, ToFederate};
use crate::{FederateId, Tag};

/// The most records that LF's readers accept in one block.
pub const BLOCK_RECORDS: usize = 2048;

/// The file has no version mark, and LF has renumbered its events twice.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Numbering {
    Lf09,
    Lf010,
    Lf012,
}

/// An event's number under each [`Numbering`], or 0 where it has none.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Event([u8; 3]);

const SEND_START: Event = Event([13, 13, 13]);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Record {
    event: Event,
    federate: Option<FederateId>,
    tag: Tag,
    wall_ns: i64,
}

impl Record {
    /// `None` for a frame that LF does not trace.
    pub fn sent(frame: &ToFederate, federate: Option<FederateId>, wall_ns: i64) -> Option<Self> {
        let (numbers, tag) = match *frame {
            ToFederate::Ack => ([11, 11, 11], Tag::NEVER),
            ToFederate::Failed => ([12, 12, 12], Tag::NEVER),
            ToFederate::Start { time_ns, effective } => (SEND_START.0, effective.unwrap_or(Tag::at(time_ns))),
            ToFederate::StopRequest(tag) => ([16, 16, 16], tag),
            ToFederate::StopGranted(tag) => ([18, 18, 18], tag),
            ToFederate::Ptag(tag) => ([20, 20, 20], tag),
            ToFederate::Tag(tag) => ([21, 21, 21], tag),
            ToFederate::Reject(_) => ([22, 22, 22], Tag::NEVER),
            ToFederate::Absent(absent) => ([24, 24, 24], absent.tag),
            ToFederate::Message(header) => ([26, 26, 26], header.tag),
            ToFederate::Address { .. } => ([0, 0, 32], Tag::NEVER),
            ToFederate::Dnet(tag) => ([0, 32, 33], tag),
            ToFederate::UpstreamConnected(_) => ([0, 0, 58], Tag::NEVER),
            ToFederate::UpstreamDisconnected(_) => ([0, 0, 60], Tag::NEVER),
            ToFederate::Stop => ([0, 0, 62], Tag::NEVER),
            ToFederate::DownstreamConnected { .. } => ([0, 0, 64], Tag::NEVER),
            ToFederate::DownstreamDisconnected(_) => ([0, 0, 66], Tag::NEVER),
            ToFederate::Challenge { .. }
            | ToFederate::ClockT1(_)
            | ToFederate::ClockT4(_)
            | ToFederate::ClockProbe(_) => return None,
        };
        Some(Self { event: Event(numbers), federate, tag, wall_ns })
    }

    /// `None` for a frame that LF does not trace.
    pub fn received(frame: &FromFederate<'_>, mut federate: Option<FederateId>, wall_ns: i64) -> Option<Self> {
        let (numbers, tag) = match *frame {
            FromFederate::Failed => ([33, 34, 35], Tag::NEVER),
            FromFederate::ProposeTime(time_ns) => ([34, 35, 36], Tag::at(time_ns)),
            FromFederate::ProposeTag(tag) => ([34, 35, 36], tag),
            FromFederate::Net(tag) => ([35, 36, 37], tag),
            FromFederate::Ltc(tag) => ([36, 37, 38], tag),
            FromFederate::StopRequest(tag) => ([37, 38, 39], tag),
            FromFederate::StopReply(tag) => ([38, 39, 40], tag),
            FromFederate::Hello { federate: claimed, .. } => {
                federate = Some(claimed);
                ([40, 41, 42], Tag::NEVER)
            }
            FromFederate::Resign => ([44, 45, 46], Tag::NEVER),
            FromFederate::Absent(absent) => ([45, 46, 47], absent.tag),
            FromFederate::Message(header) => ([47, 48, 49], header.tag),
            FromFederate::Advertise { .. } => ([51, 52, 53], Tag::NEVER),
            FromFederate::AddressQuery(_) => ([52, 53, 54], Tag::NEVER),
            FromFederate::Nonce { .. }
            | FromFederate::Proof(_)
            | FromFederate::Reject(_)
            | FromFederate::Neighbours(_)
            | FromFederate::ClockSync(_)
            | FromFederate::ClockT3(_) => return None,
        };
        Some(Self { event: Event(numbers), federate, tag, wall_ns })
    }

    /// The start time, if this records its being sent.
    pub fn start_ns(&self) -> Option<i64> {
        (self.event == SEND_START).then_some(self.tag.time_ns())
    }
}

/// The start time, and a count of no object descriptions.
pub fn encode_header(start_ns: i64, out: &mut Vec<u8>) {
    put!(out, start_ns, 0i32);
}

/// Appends as many blocks as the records need.
pub fn encode_blocks(records: &[Record], numbering: Numbering, out: &mut Vec<u8>) {
    let number = |record: &Record| record.event.0[numbering as usize];
    for block in records.chunks(BLOCK_RECORDS) {
        let numbered = || block.iter().filter(|record| number(record) != 0);
        // A count of 0 would end the file for its readers.
        let count @ 1.. = numbered().count() as i32 else { continue };
        put!(out, count);
        for record in numbered() {
            let federate = record.federate.map_or(-1, |federate| i32::from(federate.0));
            put!(out, i32::from(number(record)), [0u8; 12], -1i32, federate);
            put!(out, record.tag, [0u8; 4], record.wall_ns, [0u8; 16]);
        }
    }
}
