//! What an actor's logic looks like, and how it sees the world.

use std::time::Duration;

use tagline_protocol::SignalCounts;

use crate::messages::Mail;
use crate::status::Snapshot;

/// One reading of both clocks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Now {
    /// Nanoseconds since the Unix epoch, which is the clock of tags.
    pub wall_ns: i64,
    /// The steady clock of deadlines.
    pub uptime: Duration,
}

/// A machine's whole view of the world.
pub trait Effects {
    /// Posts mail to an actor. Mail for a session that has closed is dropped.
    fn send(&mut self, mail: Mail);
    /// Reads the clocks.
    fn now(&self) -> Now;
    /// Adds to the run's count of signals.
    fn count(&mut self, signals: SignalCounts);
}

/// The deadline of a machine that has work left, and lets the others have a turn first.
pub const AT_ONCE: Duration = Duration::ZERO;

/// The logic of an actor. A turn is some calls of `handle`, then one of `settle`.
pub trait Machine {
    /// The mail that it takes.
    type Input;

    /// Takes one piece of mail.
    fn handle(&mut self, input: Self::Input, effects: &mut impl Effects);

    /// Acts on all that was handled since the last call, and on any deadline that has passed.
    fn settle(&mut self, _effects: &mut impl Effects) {}

    /// The uptime at which to call `settle` even if no mail has come.
    fn deadline(&self) -> Option<Duration> {
        None
    }

    /// Adds what it knows to a snapshot. Follows a call of `settle`.
    fn describe(&self, _snapshot: &mut Snapshot) {}
}
