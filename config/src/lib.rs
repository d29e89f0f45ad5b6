//! Typed settings, and their loading from a file, the environment and flags. Nothing here knows an actor.

#![warn(missing_docs)]

mod connection;
#[cfg(feature = "load")]
mod deployment;
#[cfg(feature = "load")]
mod entry;
#[cfg(feature = "load")]
mod keys;
#[cfg(feature = "load")]
mod lines;
#[cfg(feature = "load")]
mod load;
mod settings;
#[cfg(feature = "load")]
mod units;

pub use connection::{Connection, Port};
#[cfg(feature = "load")]
pub use deployment::{Deployment, End, Federate, Kind, Pattern, Wire};
#[cfg(feature = "load")]
pub use keys::nearest;
#[cfg(feature = "load")]
pub use load::{Flag, LoadError, Sources};
pub use settings::{
    ClockSettings, ClockSyncMode, FailurePolicy, HlaSettings, LfVersion, Limits, LogLevel, Pacing, SchedulerKind,
    Secret, Settings, Suppression, Tls,
};
#[cfg(feature = "load")]
pub use units::{UnitError, authority, parse_duration, parse_size};
