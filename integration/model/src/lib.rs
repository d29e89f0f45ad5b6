//! Model federates that behave as stock Lingua Franca federates do, and check what an RTI tells them.
//!
//! A [`Program`] is data, and compiles to a [`Plan`]. A [`Federate`] plays one of its roles as a pure
//! state machine, the [`driver`] plays them all over sockets, and [`verify`] compares what they did
//! with a one-thread run. Tags here count from the start time, except on the wire.

pub mod driver;
mod federate;
pub mod fedpro;
mod kind;
mod native;
mod payload;
mod plan;
mod program;
mod proxy;
mod random;
mod reactor;
mod reference;
mod shapes;

pub use federate::{Fault, Federate, Outbox, Progress};
pub use kind::Kind;
pub use native::{Script, ScriptError};
pub use plan::{Plan, Role};
pub use program::{Action, Connection, MILLISECOND, Member, Omission, Program, Rule, Timer, Triggers};
pub use proxy::Proxy;
pub use random::Variety;
pub use reactor::{Cause, Event, History};
pub use reference::{Life, Mismatch, Written, verify};
pub use shapes::Shape;
