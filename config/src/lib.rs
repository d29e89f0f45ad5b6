//! Typed settings. Nothing here knows an actor.

mod settings;

pub use settings::{
    ClockSettings, ClockSyncMode, FailurePolicy, LfVersion, Limits, SchedulerKind, Secret, Settings, Suppression, Tls,
};
