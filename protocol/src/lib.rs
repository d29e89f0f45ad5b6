//! Logical time and the wire formats. Nothing here knows a socket, a clock or an actor.
//!
//! The wire formats need the feature `wire`, which the RTI's core leaves off.

mod chunk_buffer;
pub mod environment;
mod federate_id;
#[cfg(feature = "wire")]
pub mod fedpro;
pub mod history;
pub mod hla;
#[cfg(feature = "wire")]
pub mod lf;
mod names;
#[cfg(feature = "wire")]
pub mod native;
mod record;
#[cfg(feature = "wire")]
pub mod recording;
mod signal;
mod tag;
mod time_unit;
mod values;

pub use federate_id::FederateId;
pub use names::{
    DEFAULT_FEDERATION_ID, DEFAULT_FEDERATION_NAME, DEFAULT_PORT, HLA_PORT, HLA_TLS_PORT, ORDERING_PORT, quotable,
};
pub use record::{Kind, Record, RecordedEnd};
pub use signal::{Signal, SignalCounts};
pub use tag::{Delay, Tag, nanoseconds};
pub use time_unit::TimeUnit;
pub use values::{Absent, ClockSync, Dependencies, MessageHeader, Neighbours};

/// Up to this size, copying a payload is cheaper than keeping it as a buffer of its own.
pub const COPY_LIMIT: usize = 16 << 10;
