//! Starts a Tagline RTI inside the calling process.

// These macros panic when the stream is closed.
#![deny(clippy::print_stdout, clippy::print_stderr)]

#[cfg(feature = "cli")]
pub mod cli;
#[cfg(feature = "cli")]
mod console;
mod contact;
#[cfg(feature = "cli")]
mod demo;
#[cfg(feature = "cli")]
mod deploy;
#[cfg(feature = "cli")]
pub mod lf_launcher;
mod panics;
#[cfg(feature = "cli")]
mod processes;
mod server;
#[cfg(feature = "cli")]
mod signals;
mod spreadsheet;
mod status;
#[cfg(feature = "cli")]
mod trace;

pub use contact::{Contact, fresh_secret};
pub use panics::end_on_panic;
pub use server::{Explanation, Failure, Handle, Outcome, Remarks, Rti, Snapshot, StartError, Undelivered, Verdict};
