//! Typed settings, and their loading from a file, the environment and flags. Nothing here knows an actor.

mod connection;
mod deployment;
mod entry;
mod keys;
mod load;
mod settings;
mod units;

pub use connection::{Connection, Port};
pub use deployment::{Deployment, End, Federate, Kind, Pattern, Wire};
pub use load::{Flag, LoadError, Sources};
pub use settings::{
    ClockSettings, ClockSyncMode, FailurePolicy, LfVersion, Limits, LogLevel, Pacing, SchedulerKind, Secret, Settings,
    Suppression, Tls,
};
pub use units::{UnitError, authority, parse_duration, parse_size};
