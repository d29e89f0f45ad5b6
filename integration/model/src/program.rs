//! A federated program, as data.

use std::ops::BitOr;

use tagline_protocol::{Delay, FederateId};

use crate::Kind;

pub const MILLISECOND: i64 = 1_000_000;

#[derive(Clone, Debug, Default)]
pub struct Program {
    pub members: Vec<Member>,
    /// Within a zero-delay cycle, a write depends only on connections listed before its own, so no
    /// program has a causality loop. Every other write depends on all of its federate's inputs.
    pub connections: Vec<Connection>,
    /// Without a timeout, the run ends only if a member requests a stop.
    pub timeout_ns: Option<i64>,
    /// Whether to keep every event, and not only a digest of them.
    pub logged: bool,
}

/// What one federate does of its own accord.
#[derive(Clone, Copy, Debug, Default)]
pub struct Member {
    pub kind: Kind,
    pub transient: bool,
    pub timer: Option<Timer>,
    pub action: Option<Action>,
    /// Requests a stop at the first tick at or after this time.
    pub stop_at_ns: Option<i64>,
    /// In place of the program's, as when a stock federate is started with a `--timeout` of its own.
    pub timeout_ns: Option<i64>,
    /// What a stock federate fails to declare, as when it was compiled from another version of the program.
    pub omission: Option<Omission>,
}

/// A neighbour that a federate leaves out of its declaration.
#[derive(Clone, Copy, Debug)]
pub enum Omission {
    /// One that sends to it.
    Upstream(FederateId),
    /// One that it sends to.
    Downstream(FederateId),
}

#[derive(Clone, Copy, Debug)]
pub struct Timer {
    pub offset_ns: i64,
    pub period_ns: i64,
    /// No tick comes later than this.
    pub until_ns: i64,
}

/// An event that a federate schedules for itself.
#[derive(Clone, Copy, Debug)]
pub struct Action {
    pub rule: Rule,
    /// At least a microstep.
    pub delay: Delay,
}

#[derive(Clone, Copy, Debug)]
pub struct Connection {
    pub from: FederateId,
    pub to: FederateId,
    pub delay: Delay,
    pub rule: Rule,
    pub payload_length: u32,
}

/// Fires at some of the tags that have one of its triggers. Which ones depends on every earlier event.
#[derive(Clone, Copy, Debug)]
pub struct Rule {
    pub on: Triggers,
    pub one_in: u32,
}

/// A set of the things that can happen at a tag.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Triggers(pub(crate) u8);

impl Triggers {
    pub const NONE: Self = Self(0);
    pub const TIMER: Self = Self(1);
    pub const ACTION: Self = Self(2);
    pub const INPUT: Self = Self(4);
    pub const SHUTDOWN: Self = Self(8);

    pub fn meets(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }

    pub fn one_in(self, one_in: u32) -> Rule {
        Rule { on: self, one_in }
    }

    pub fn always(self) -> Rule {
        self.one_in(1)
    }
}

impl BitOr for Triggers {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl Timer {
    pub fn every(period_ns: i64) -> Self {
        Self { offset_ns: 0, period_ns, until_ns: i64::MAX }
    }

    pub fn once(time_ns: i64) -> Self {
        Self { offset_ns: time_ns, period_ns: 1, until_ns: time_ns }
    }
}

impl Member {
    pub fn with_timer(timer: Timer) -> Self {
        Self { timer: Some(timer), ..Self::default() }
    }
}

impl Program {
    /// Adds a connection with a small payload.
    pub fn connect(&mut self, from: usize, to: usize, delay: Delay, rule: Rule) {
        let [from, to] = [from, to].map(|index| FederateId(index as u16));
        self.connections.push(Connection { from, to, delay, rule, payload_length: 16 });
    }

    pub fn has(&self, kind: Kind) -> bool {
        self.members.iter().any(|member| member.kind == kind)
    }
}
