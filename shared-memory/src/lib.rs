//! A stream of bytes between two processes on one host, through memory that neither side has to trust.
//!
//! The memory holds a ring of bytes for each direction. A Unix socket carries the memory to the client. From then on
//! the socket carries one byte to wake a side that has asked for that, and its end says that the peer is gone.
//!
//! It needs Linux. Elsewhere [`Offer::new`] and [`attach`] fail, and the caller stays on the connection that it has.
//!
//! The means of waiting are here too: [`Density`] and [`yield_core`] for polling, and [`Alarm`] for sleeping until a time.

#![warn(missing_docs)]
#![deny(unsafe_code)]

mod alarm;
mod channel;
mod density;
mod handover;
#[allow(unsafe_code)]
mod mapping;
#[cfg(all(test, feature = "model-check"))]
mod model_check;
mod platform;
mod stream;
#[cfg(all(test, target_os = "linux"))]
mod tests;
mod yielder;

pub use alarm::Alarm;
pub use channel::Corrupt;
pub use density::{Density, LONGEST_GAP};
pub use handover::{Key, Offer, attach};
pub use stream::{SharedStream, Watch};
pub use yielder::{may_poll, yield_core};
