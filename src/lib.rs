//! Starts a Tagline RTI inside the calling process.

mod server;

pub use server::{Handle, Outcome, Rti, StartError, Verdict};
