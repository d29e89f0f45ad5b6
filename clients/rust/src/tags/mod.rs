//! Tag federates. One state machine, [`Core`], runs under [`AsyncFederate`] and [`Federate`].

mod agenda;
mod asynchronous;
mod blocking;
mod clock;
mod core;
mod declared;
mod external;
mod grants;
mod lag;
mod output;
mod ports;
mod reporter;

use std::sync::Arc;

pub use asynchronous::AsyncFederate;
pub use blocking::Federate;
pub(crate) use declared::DeclaredPorts;
pub use external::External;

pub use self::core::{Core, Step};
use crate::Message;

/// Something that happens at a tag. Within one tag, events come in the order of these variants.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Event {
    /// At time 0.
    Start,
    /// Timers ring in the order in which they were made.
    Timer(Arc<str>),
    Scheduled(Message),
    /// From outside logical time, stamped with the time at which it was sent.
    External(Message),
    /// In the order of the connections, with those from the federate's own zero-delay cycle last.
    Input(Message),
    /// Asked for with [`Core::defer`]. One that names an output of a zero-delay cycle may precede other inputs.
    Deferred(Arc<str>),
    /// No further microstep of this instant can come. Asked for with [`Options::iterates`](crate::Options::iterates).
    Settled,
    /// The last event, at the stop tag or when no other can come.
    Shutdown,
}
