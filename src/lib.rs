//! Starts a Tagline RTI inside the calling process.

pub mod cli;
mod demo;
mod deploy;
pub mod lf_launcher;
mod server;
mod status;
mod trace;

pub use deploy::contact::{Contact, fresh_secret};
pub use server::{Explanation, Handle, Outcome, Rti, Snapshot, StartError, Verdict};
