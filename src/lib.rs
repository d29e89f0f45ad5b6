//! Starts a Tagline RTI inside the calling process.
//!
//! [`Rti`] serves one run of one federation, and [`serve`] many federations, run after run. Either can take a
//! [`scheduler`] of your own.
//!
//! ```no_run
//! use tagline_rti::{Rti, Settings};
//!
//! let rti = Rti::start(Settings { federates: 2, ..Settings::default() })?;
//! println!("federates connect to {}", rti.address());
//! if let Some(failure) = rti.wait().failure {
//!     eprintln!("{failure}");
//! }
//! # Ok::<(), tagline_rti::StartError>(())
//! ```

#![warn(missing_docs)]
// These macros panic when the stream is closed.
#![deny(clippy::print_stdout, clippy::print_stderr)]

#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;
#[cfg(feature = "cli")]
mod console;
mod contact;
#[cfg(feature = "cli")]
mod demo;
#[cfg(feature = "cli")]
mod deploy;
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod lf_launcher;
mod panics;
#[cfg(feature = "cli")]
mod processes;
pub mod scheduler;
mod server;
#[cfg(feature = "cli")]
mod signals;
mod spreadsheet;
mod status;
#[cfg(feature = "cli")]
mod trace;

pub use contact::{Contact, assign_secret};
pub use panics::end_on_panic;
pub use server::{
    Explanation, Failure, Handle, Outcome, Remarks, Rti, ServedFederation, Server, Snapshot, StartError,
    TransientSummary, Undelivered, Verdict, serve,
};
pub use tagline_config::Settings;
pub use tagline_protocol::{Delay, FederateId, Signal, SignalCounts, Tag};

/// The types of the fields of [`Settings`], and deployment files.
pub mod config {
    pub use tagline_config::*;
}

/// The types of the fields of a [`Snapshot`].
pub mod snapshot {
    pub use tagline_core::status::*;
}
