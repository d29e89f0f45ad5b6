//! The RTI's actors. Each is a [`Machine`] with no socket, clock or actix type, inside a thin
//! [`shell`], so that a simulator can run the code that ships.

pub mod clock;
pub mod connection;
pub mod dnet;
pub mod federation;
pub mod graph;
pub mod lbts;
pub mod mail;
pub mod monitor;
pub mod names;
pub mod ndt;
mod rope;
pub mod scheduler;
pub mod shell;
pub mod status;
pub mod suppression;
pub mod switchboard;

pub use mail::{Link, Machine, Mail, Now, Post};
pub use rope::Rope;
