//! The RTI's logic, as state machines that exchange typed messages.
//!
//! Nothing here knows a socket, a clock, a file, actix or a wire format. Each actor's module imports only the shared
//! modules below it ([`messages`], [`status`], [`topology`] and so on), and never another actor's.

#![warn(missing_docs)]

pub mod dnet;
pub mod federation;
pub mod graph;
pub mod hla;
pub mod hla_membership;
pub mod membership;
pub mod ndt;
pub mod tags;

pub mod flow;
pub mod habits;
pub mod messages;
pub mod names;
pub mod payload;
pub mod status;
pub mod suppression;
pub mod topology;

mod dirty_set;
mod lifecycle;
mod log_limiter;
mod machine;
mod sessions;

pub use dirty_set::DirtySet;
pub use log_limiter::LogLimiter;
pub use machine::{AT_ONCE, Effects, Machine, Now};
pub use messages::SessionId;
