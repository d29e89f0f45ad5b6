//! Starts a Tagline RTI inside the calling process.

pub mod cli;
mod demo;
pub mod lf_launcher;
mod server;

pub use server::{Handle, Outcome, Rti, StartError, Verdict};
