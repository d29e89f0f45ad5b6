//! Sessions and codecs: from a federate's bytes to the core's typed messages, and back. Nothing here does I/O.

#![warn(missing_docs)]

pub mod clock;
mod codec;
pub mod fedpro;
mod last_read;
pub mod monitor;
pub mod observations;
mod output;
pub mod remarks;
pub mod route_table;
mod session;
mod traffic_log;

pub use output::Output;
pub use session::{MAX_READ, ResumeRequest, Session};
