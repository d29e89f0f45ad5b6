//! Lingua Franca's wire protocol: a code byte and a fixed little-endian body, with no framing.
//!
//! Both directions can be encoded and decoded, so that the RTI and the model federates share one
//! codec. A message's payload is not part of its frame: it is the `length` bytes that follow.

pub mod auth;
mod frames;
mod from_federate;
mod records;
mod to_federate;
pub mod trace;
mod wire;

pub use crate::{Absent, ClockSync, DEFAULT_FEDERATION_ID, DEFAULT_PORT, MessageHeader, Neighbours};
pub use frames::{DecodeError, Rejection};
pub use from_federate::{FromFederate, Traffic};
pub use to_federate::ToFederate;

/// A frame and its size in bytes, or `None` while the frame is incomplete.
pub type Decoded<F> = Result<Option<(F, usize)>, DecodeError>;
