//! LF's trace file: a header, then blocks of 64-byte records laid out as on a 64-bit host.

use super::wire::put;
use crate::{Kind, Record};

/// The most records that LF's readers accept in one block.
const BLOCK_RECORDS: usize = 2048;

/// The file has no version mark, and LF has renumbered its events twice.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Numbering {
    Lf09,
    Lf010,
    Lf012,
}

/// An event's number under each [`Numbering`], or 0 where it has none.
const fn numbers(kind: Kind) -> [u8; 3] {
    match kind {
        Kind::Ack => [11, 11, 11],
        Kind::FailedOut => [12, 12, 12],
        Kind::Start => [13, 13, 13],
        Kind::StopRequestOut => [16, 16, 16],
        Kind::StopGranted => [18, 18, 18],
        Kind::Ptag => [20, 20, 20],
        Kind::Tag => [21, 21, 21],
        Kind::Reject => [22, 22, 22],
        Kind::AbsentOut => [24, 24, 24],
        Kind::MessageOut => [26, 26, 26],
        Kind::Address => [0, 0, 32],
        Kind::Dnet => [0, 32, 33],
        Kind::UpstreamConnected => [0, 0, 58],
        Kind::UpstreamDisconnected => [0, 0, 60],
        Kind::MakeWay => [0, 0, 62],
        Kind::DownstreamConnected => [0, 0, 64],
        Kind::DownstreamDisconnected => [0, 0, 66],
        Kind::FailedIn => [33, 34, 35],
        Kind::Proposal => [34, 35, 36],
        Kind::Net => [35, 36, 37],
        Kind::Ltc => [36, 37, 38],
        Kind::StopRequestIn => [37, 38, 39],
        Kind::StopReply => [38, 39, 40],
        Kind::Hello => [40, 41, 42],
        Kind::Resign => [44, 45, 46],
        Kind::AbsentIn => [45, 46, 47],
        Kind::MessageIn => [47, 48, 49],
        Kind::Advertise => [51, 52, 53],
        Kind::AddressQuery => [52, 53, 54],
        _ => [0; 3],
    }
}

/// The start time, and a count of no object descriptions.
pub fn encode_header(start_ns: i64, out: &mut Vec<u8>) {
    put!(out, start_ns, 0i32);
}

/// Appends as many blocks as the records need.
pub fn encode_blocks(records: &[Record], numbering: Numbering, out: &mut Vec<u8>) {
    let number = |record: &Record| numbers(record.kind)[numbering as usize];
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
