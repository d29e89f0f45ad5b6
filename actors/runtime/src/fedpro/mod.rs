//! Serves IEEE 1516 federates over the Federate Protocol.
//!
//! A session starts on the thread that accepts connections. To join an execution it moves, with its socket, to that
//! execution's thread, so that a call and its grant wake no other. It moves back when it leaves.

mod connection;
mod directory;
mod execution;
mod listener;
mod modules;
mod sessions;

pub use directory::{Directory, Launch};
pub use execution::Inbox;
pub use listener::listen;
pub use modules::load_files;
