//! The federates of the example deployments.
//!
//! Each module is a whole program, which builds unchanged as a `main.rs`. They are linked into
//! `tagline`, as `tagline example NAME`, so that the examples run wherever it does.

mod collector;
mod controller;
mod dispatcher;
mod filter;
mod logger;
mod motor;
mod room;
mod rover;
mod sensor;
mod thermostat;
mod worker;

/// A federate's `main`.
pub type Program = fn() -> tagline_client::Result<()>;

/// Each program, with its name.
pub const PROGRAMS: &[(&str, Program)] = &[
    ("collector", collector::main),
    ("controller", controller::main),
    ("dispatcher", dispatcher::main),
    ("filter", filter::main),
    ("logger", logger::main),
    ("motor", motor::main),
    ("room", room::main),
    ("rover", rover::main),
    ("sensor", sensor::main),
    ("thermostat", thermostat::main),
    ("worker", worker::main),
];

/// The name and source of each program that `tagline init --rust` writes.
pub const FIRST_SOURCES: [(&str, &str); 2] =
    [("sensor", include_str!("sensor.rs")), ("logger", include_str!("logger.rs"))];
