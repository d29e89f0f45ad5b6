//! Starts a Tagline RTI inside the calling process.

// These macros panic when the stream is closed.
#![deny(clippy::print_stdout, clippy::print_stderr)]

pub mod cli;
mod demo;
mod deploy;
pub mod lf_launcher;
mod processes;
mod server;
mod status;
mod trace;

pub use deploy::contact::{Contact, fresh_secret};
pub use server::{Explanation, Failure, Handle, Outcome, Rti, Snapshot, StartError, Undelivered, Verdict};
