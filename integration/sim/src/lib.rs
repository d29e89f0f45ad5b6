//! Runs the state machines that Tagline ships against model federates, with no sockets and no clock.
//!
//! To put a scheduler of your own through the same checks, draw a [`Scenario`] and pass both to
//! [`Simulation::with_scheduler`].

mod accounting;
mod actor;
mod clock;
#[cfg(test)]
mod corners;
mod excuses;
#[cfg(test)]
mod exploration;
#[cfg(test)]
mod fedpro;
pub mod freezing;
pub mod hla;
mod ledger;
mod mailboxes;
mod native;
mod peer;
mod player;
mod promptness;
mod scenario;
mod scheduler;
pub mod seeds;
mod simulation;
#[cfg(test)]
mod sketch;
mod trace;
mod verdict;
mod wire;
mod world;

use std::sync::atomic::AtomicU64;

pub use native::published::print_table as print_signal_counts;
pub use scenario::Scenario;
pub use scheduler::{BuiltIn, Scheduler};
pub use simulation::Simulation;
pub use verdict::{Failure, Outcome};

/// The seed that is being simulated, for the panic hook.
static SEED: AtomicU64 = AtomicU64::new(0);
