//! Logical time and the wire formats. Nothing here knows a socket, a clock or an actor.

mod federate_id;
pub mod fedpro;
pub mod hla;
pub mod lf;
pub mod native;
mod record;
pub mod recording;
mod signal;
mod tag;
mod time_unit;
mod values;

pub use federate_id::FederateId;
pub use record::{Kind, Record};
pub use signal::{Signal, SignalCounts};
pub use tag::{Delay, Tag, nanoseconds};
pub use time_unit::TimeUnit;
pub use values::{Absent, ClockSync, Dependencies, MessageHeader, Neighbours};
