//! How state machines talk to each other.
//!
//! Every actor has one mailbox, which it reads in the order in which mail was posted, and a
//! handler runs to its end before any of the mail that it posted is read. Nothing else is ordered.

use std::time::Duration;

use tagline_protocol::SignalCounts;

use crate::clock::ToClock;
use crate::connection::ToConnection;
use crate::federation::{ToFederation, Verdict};
use crate::graph::ToGraph;
use crate::monitor::ToMonitor;
use crate::scheduler::ToScheduler;
use crate::status::Snapshot;
use crate::suppression::News;

/// Names one connection. Never used twice, and later connections get larger numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Link(pub u64);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Now {
    /// Nanoseconds since the Unix epoch, which is the clock of tags.
    pub wall_ns: i64,
    /// The steady clock of deadlines.
    pub uptime: Duration,
}

#[derive(Clone, Debug)]
pub enum Mail {
    Connection(Link, ToConnection),
    Federation(ToFederation),
    Graph(ToGraph),
    Scheduler(ToScheduler),
    Dnet(News),
    Ndt(News),
    Clock(ToClock),
    Monitor(ToMonitor),
    /// The verdict is fixed, and nobody else can join.
    Closing,
    /// The run is over and every connection is closed.
    End(Verdict),
}

/// A machine's whole view of the world.
pub trait Post {
    /// Mail for a connection that has closed is dropped.
    fn send(&mut self, mail: Mail);
    fn now(&self) -> Now;
    /// Adds to the run's tally.
    fn count(&mut self, signals: SignalCounts);
}

/// The deadline of a machine that has work left, and lets the others have a turn first.
pub const AT_ONCE: Duration = Duration::ZERO;

/// The logic of an actor: some calls of `handle`, then one of `settle`, over and over.
pub trait Machine {
    type Input;

    fn handle(&mut self, input: Self::Input, post: &mut impl Post);

    /// Acts on all that was handled since the last call, and on any deadline that has passed.
    fn settle(&mut self, _post: &mut impl Post) {}

    /// The uptime at which to call `settle` even if no mail has come.
    fn deadline(&self) -> Option<Duration> {
        None
    }

    /// Adds what it knows to a snapshot. Follows a call of `settle`.
    fn describe(&self, _snapshot: &mut Snapshot) {}
}
