//! What a federation is doing at one moment, and why it is not moving.
//!
//! The machines copy plain data into a [`Snapshot`] when they are asked. All reasoning about it
//! happens on the asker's thread, so nothing here costs a grant anything.

mod explanation;
mod talk;
mod words;

use std::sync::Arc;
use std::time::Duration;

pub use explanation::{Blocker, Cause, Explanation};
use tagline_config::{SchedulerKind, Settings};
use tagline_protocol::{Delay, FederateId, SignalCounts, Tag, TimeUnit};
pub use talk::{CLOCK_SLACK_NS, LastTraffic, SessionStatus};

use crate::Now;
use crate::topology::Topology;

#[derive(Clone, Debug)]
pub struct Snapshot {
    pub settings: Arc<Settings>,
    pub now: Now,
    pub stage: Stage,
    /// The start time, once it is fixed. Tags count from the Unix epoch, as it does.
    pub start_ns: Option<i64>,
    pub signals: SignalCounts,
    pub topology: Arc<Topology>,
    /// By federate id.
    pub federates: Vec<FederateStatus>,
    /// The waits that do not follow from the topology and the bounds.
    pub waits: Vec<Wait>,
    /// By id, the names under which HLA federates have joined.
    pub roll: Vec<Arc<str>>,
    /// The labels of the synchronisation points that are waited at.
    pub points: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    Gathering,
    Running,
    /// A stop vote has been open since this uptime.
    Voting(Duration),
    Stopping,
    Closing,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FederateState {
    Missing,
    /// Connected, and yet to propose a start.
    Joining,
    /// It waits for its start time.
    Ready,
    Running,
    /// A transient that may yet come.
    Away,
    Gone,
}

/// One federate, as the Federation, the scheduler and its connection see it.
#[derive(Clone, Copy, Debug)]
pub struct FederateStatus {
    pub state: FederateState,
    pub owes_vote: bool,
    /// Whether it may be one that waits for the clock to reach each tag.
    pub may_follow_clock: bool,
    /// The earliest tag at which it can act without further input.
    pub earliest: Tag,
    /// The earliest tag at which it can act at all.
    pub bound: Tag,
    /// The tag that it needs a grant for, or `None` if the next move is its own.
    pub wants: Option<Tag>,
    /// Whether its grant is due, and only waits for a busy RTI to write it.
    pub is_in_line: bool,
    pub completed: Tag,
    pub granted: Tag,
    pub provisional: Tag,
    /// Whether it has a message and the grant for it, and has not confirmed that tag.
    pub owes_confirmation: bool,
    /// Bytes of its messages that the scheduler holds back.
    pub held_bytes: usize,
    pub line: SessionStatus,
}

/// One federate cannot go on until another does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Wait {
    pub waiter: FederateId,
    pub on: FederateId,
    pub reason: Reason,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    /// The other could still send something that arrives, after `delay`, by the tag `wanted`.
    Grant {
        wanted: Tag,
        delay: Delay,
    },
    /// The other has sent it neither a message nor an ABS for the tag of its PTAG.
    Absent(Tag),
    /// Its socket is left unread until the other has taken in its messages.
    Backlog,
    Start,
    Vote,
    /// The other has not reached this one of [`Snapshot::points`].
    Point(usize),
}

pub fn time_unit(settings: &Settings) -> TimeUnit {
    match settings.scheduler {
        SchedulerKind::Lbts if settings.float_time => TimeUnit::Float,
        SchedulerKind::Lbts => TimeUnit::Ticks,
        _ => TimeUnit::Nanoseconds,
    }
}

impl Snapshot {
    /// A federation that nobody has joined, for the machines to fill in.
    pub fn new(settings: Arc<Settings>, now: Now) -> Self {
        Self {
            federates: vec![FederateStatus::default(); settings.federates.into()],
            settings,
            now,
            stage: Stage::Gathering,
            start_ns: None,
            signals: SignalCounts::default(),
            topology: Arc::default(),
            waits: Vec::new(),
            roll: Vec::new(),
            points: Vec::new(),
        }
    }

    pub fn standings(&self) -> impl Iterator<Item = (FederateId, &FederateStatus)> + Clone {
        FederateId::all(self.federates.len()).zip(&self.federates)
    }

    /// The logical time that every running federate is known to have reached, counted from the start.
    ///
    /// Where [`Snapshot::unit`] is ticks, a nanosecond of this stands for one.
    pub fn logical_time(&self) -> Option<Duration> {
        let running = self.federates.iter().filter(|standing| standing.state == FederateState::Running);
        let least = running.map(|standing| standing.bound).min().filter(|tag| !tag.is_forever())?;
        Some(Duration::from_nanos(least.time_ns().saturating_sub(self.start_ns?).max(0).unsigned_abs()))
    }

    /// The same, as in "10ms" or, for ticks, "10".
    pub fn logical_time_text(&self) -> Option<String> {
        let time = self.logical_time()?;
        Some(if self.unit().is_hla() {
            self.unit().number(tagline_protocol::nanoseconds(time))
        } else {
            format!("{time:?}")
        })
    }

    pub fn unit(&self) -> TimeUnit {
        time_unit(&self.settings)
    }

    /// How far the clock is past the next thing that a running federate can do. Negative when that is yet to come.
    pub fn lag_ns(&self, standing: &FederateStatus) -> Option<i64> {
        let due = standing.due();
        let lag_ns = self.now.wall_ns.saturating_sub(due.time_ns());
        // Of one that rightly keeps quiet, nothing is known.
        let is_known = due.is_finite() && (due == standing.earliest || lag_ns >= 0);
        (standing.state == FederateState::Running && is_known && self.unit() == TimeUnit::Nanoseconds).then_some(lag_ns)
    }

    /// The time since the federate last said anything.
    pub fn silence(&self, standing: &FederateStatus) -> Option<Duration> {
        standing.line.talk.said.map(|_| self.now.uptime.saturating_sub(standing.line.heard))
    }

    pub fn name(&self, federate: FederateId) -> Option<&str> {
        let given = self.settings.names.get(federate.index()).map(String::as_str);
        given.or_else(|| self.roll.get(federate.index()).map(|name| &**name))
    }
}

impl Default for FederateStatus {
    fn default() -> Self {
        Self {
            state: FederateState::Missing,
            owes_vote: false,
            may_follow_clock: true,
            earliest: Tag::NEVER,
            bound: Tag::NEVER,
            wants: None,
            is_in_line: false,
            completed: Tag::NEVER,
            granted: Tag::NEVER,
            provisional: Tag::NEVER,
            owes_confirmation: false,
            held_bytes: 0,
            line: SessionStatus::default(),
        }
    }
}

impl FederateStatus {
    /// The first tag of which the RTI must hear from it.
    pub fn due(&self) -> Tag {
        let may_keep_quiet = !self.owes_confirmation && self.wants.is_none();
        if may_keep_quiet { self.earliest.max(self.line.talk.quiet_until) } else { self.earliest }
    }

    /// The bytes that wait for it in the RTI.
    pub fn backlog_bytes(&self) -> usize {
        self.held_bytes + self.line.unwritten_bytes
    }
}

impl Wait {
    /// Stands for "each of `waiters` waits on each of `others`" with no more waits than federates.
    pub fn each_on_each(waiters: &[FederateId], others: &[FederateId], reason: Reason) -> Vec<Self> {
        let (Some(&waiter), [on, rest @ ..]) = (waiters.first(), others) else { return Vec::new() };
        let on_first = waiters.iter().map(|&waiter| Self { waiter, on: *on, reason });
        on_first.chain(rest.iter().map(|&on| Self { waiter, on, reason })).collect()
    }
}

impl Stage {
    pub const fn name(self) -> &'static str {
        match self {
            Self::Gathering => "gathering",
            Self::Running => "running",
            Self::Voting(_) => "voting",
            Self::Stopping => "stopping",
            Self::Closing => "closing",
        }
    }
}

impl FederateState {
    pub const ALL: [Self; 6] = [Self::Missing, Self::Joining, Self::Ready, Self::Running, Self::Away, Self::Gone];

    pub const fn name(self) -> &'static str {
        match self {
            Self::Missing => "missing",
            Self::Joining => "joining",
            Self::Ready => "ready",
            Self::Running => "running",
            Self::Away => "away",
            Self::Gone => "gone",
        }
    }
}

impl Reason {
    pub const fn name(self) -> &'static str {
        match self {
            Self::Grant { .. } => "grant",
            Self::Absent(_) => "absent",
            Self::Backlog => "backlog",
            Self::Start => "start",
            Self::Vote => "vote",
            Self::Point(_) => "sync_point",
        }
    }
}
