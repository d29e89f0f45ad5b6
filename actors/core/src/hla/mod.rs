//! The scheduler of HLA federations, which declare no topology.
//!
//! Native federates and IEEE 1516 federates share one time manager and one delivery path, the `Exchange`. Only how they
//! ask differs: `natives` serves the one kind, and `services` the other.

mod backpressure;
mod deadlock;
mod exchange;
mod federate;
mod federates;
mod guard;
mod inbox;
mod known_objects;
mod ledger;
mod message;
mod natives;
mod outbox;
mod ranking;
mod retractions;
mod routing;
mod scheduler;
mod services;
mod start_gate;
mod status;
mod sync_points;
#[cfg(test)]
mod tests;
mod time_index;
mod time_manager;
mod topics;

pub use scheduler::HlaScheduler;
pub use services::limits::{MAX_KEPT_TAG_LEN, MAX_OBJECTS, MAX_TEXT_LEN};
pub use sync_points::MAX_OPEN_POINTS;
