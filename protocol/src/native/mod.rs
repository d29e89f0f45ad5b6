//! Tagline's own protocol: [`MAGIC`], then MessagePack frames that each follow their length.
//!
//! Tags count from the start of the run, so a client needs no clock in common with the RTI.

pub mod auth;
mod complex;
mod frames;
mod large;
pub mod resume;
mod route;

pub use crate::{DEFAULT_FEDERATION_NAME, Dependencies, ORDERING_PORT, environment, quotable};
pub use complex::Complex;
pub use frames::{Extras, FromClient, Input, Join, Outgoing, Role, Start, ToClient, Welcome};
pub use large::{frame_size, peek_message, peek_port, take_hla_send};
use rmp_serde::decode::{Error, ReadSlice};
pub use route::Route;
use serde::{Deserialize, Serialize};

/// A client's first byte. No LF frame, TLS record or MessagePack value begins with it.
pub const MAGIC: u8 = 0xC1;
pub const VERSION: u32 = 1;
/// The longest frame that carries no payload, and what any frame may add to its payload.
pub const MAX_ENVELOPE: usize = 64 << 10;
/// The longest first frame. Anybody can send one, so the RTI stores little of it.
pub const MAX_HELLO: usize = 4 << 10;

const LENGTH_SIZE: usize = size_of::<u32>();
/// Frames are flat. This leaves room for fields that a later version may add.
const MAX_DEPTH: usize = 16;

#[derive(Debug, thiserror::Error)]
pub enum FrameError {
    #[error("a frame of {length} bytes is over the limit of {limit}")]
    TooLong { length: usize, limit: usize },
    #[error("a frame is nested more than {MAX_DEPTH} deep")]
    TooDeep,
    #[error("a frame is malformed: {0}")]
    Malformed(String),
}

/// Reads the frame at the front of `bytes` and its size, or `None` while it is incomplete.
#[inline]
pub fn decode<'a, F: Deserialize<'a>>(bytes: &'a [u8], limit: usize) -> Result<Option<(F, usize)>, FrameError> {
    let Some((length, rest)) = bytes.split_first_chunk() else { return Ok(None) };
    let length = u32::from_le_bytes(*length) as usize;
    if length > limit {
        return Err(FrameError::TooLong { length, limit });
    }
    let Some(body) = rest.get(..length) else { return Ok(None) };
    let mut deserializer = rmp_serde::Deserializer::from_read_ref(body);
    deserializer.set_max_depth(MAX_DEPTH);
    match F::deserialize(&mut deserializer) {
        Ok(frame) if is_exhausted(&mut deserializer) => Ok(Some((frame, LENGTH_SIZE + length))),
        Ok(_) => Err(FrameError::Malformed("it holds more than one value".into())),
        Err(Error::DepthLimitExceeded) => Err(FrameError::TooDeep),
        Err(error) => Err(FrameError::Malformed(quotable(&error.to_string()))),
    }
}

/// Whether nothing follows the value that was read. It would be lost without a word, and the first byte
/// of most raw data reads as a small integer.
#[inline]
pub fn is_exhausted<'a>(reader: &mut rmp_serde::Deserializer<impl ReadSlice<'a>>) -> bool {
    matches!(<()>::deserialize(reader), Err(Error::InvalidMarkerRead(_)))
}

/// Appends a frame, which must be shorter than 4 GiB.
#[inline]
pub fn encode(frame: &impl Serialize, out: &mut Vec<u8>) {
    let start = out.len();
    out.extend_from_slice(&[0; LENGTH_SIZE]);
    rmp_serde::encode::write_named(out, frame).expect("frames are plain data, and a Vec takes any write");
    set_length(&mut out[start..], 0);
}

/// Appends a frame whose last field is an empty payload, as if that payload had `length` bytes.
/// The caller sends those bytes next, and so need not copy them.
#[inline]
pub fn encode_head(frame: &impl Serialize, length: u32, out: &mut Vec<u8>) {
    const EMPTY_BYTES: [u8; 2] = [0xC4, 0];
    let start = out.len();
    encode(frame, out);
    debug_assert!(out.ends_with(&EMPTY_BYTES));
    out.truncate(out.len() - EMPTY_BYTES.len());
    rmp::encode::write_bin_len(out, length).expect("a Vec takes any write");
    set_length(&mut out[start..], length);
}

fn set_length(frame: &mut [u8], still_to_come: u32) {
    let (length, body) = frame.split_at_mut(LENGTH_SIZE);
    length.copy_from_slice(&(body.len() as u32).saturating_add(still_to_come).to_le_bytes());
}
