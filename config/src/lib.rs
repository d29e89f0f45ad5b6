//! Typed settings, and their loading from a file, the environment and flags. Nothing here knows an actor.

mod entry;
mod keys;
mod load;
mod settings;
mod units;

pub use load::{Flag, LoadError, Sources};
pub use settings::{
    ClockSettings, ClockSyncMode, FailurePolicy, LfVersion, Limits, LogLevel, SchedulerKind, Secret, Settings,
    Suppression, Tls,
};
pub use units::{UnitError, parse_duration, parse_size};
