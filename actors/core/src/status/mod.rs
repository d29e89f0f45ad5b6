//! What a federation is doing at one moment, and why it is not moving.
//!
//! The machines copy plain data into a [`Snapshot`] when they are asked. All reasoning about it
//! happens on the asker's thread, so nothing here costs a grant anything.

mod explanation;
mod iteration;
mod traffic;
mod wait_graph;
mod words;

use std::sync::Arc;
use std::time::Duration;

pub use explanation::{Blocker, Cause, Explanation};
pub use iteration::{EndlessIteration, IterationWatch};
use tagline_config::{SchedulerKind, Settings};
use tagline_protocol::{Delay, FederateId, SignalCounts, Tag, TimeUnit};
pub use traffic::{CLOCK_SLACK_NS, LastTraffic, SessionStatus};

use crate::Now;
use crate::topology::Topology;

/// The state of one run at one moment.
#[derive(Clone, Debug)]
pub struct Snapshot {
    /// The run's settings.
    pub settings: Arc<Settings>,
    /// When it was taken.
    pub now: Now,
    /// How far the run has come.
    pub stage: Stage,
    /// The start time, once it is fixed. Tags count from the Unix epoch, as it does.
    pub start_ns: Option<i64>,
    /// All that were received and sent so far.
    pub signals: SignalCounts,
    /// Who sends to whom. Empty before the start, and in an HLA federation.
    pub topology: Arc<Topology>,
    /// By federate id.
    pub federates: Vec<FederateStatus>,
    /// The waits that do not follow from the topology and the bounds.
    pub waits: Vec<Wait>,
    /// By id, the names under which HLA federates have joined.
    pub joined_names: Vec<Arc<str>>,
    /// The labels of the synchronisation points that are waited at.
    pub points: Vec<String>,
    /// Present while logical time stands still and microsteps climb.
    pub endless_iteration: Option<EndlessIteration>,
}

/// How far a run has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    /// It waits for federates to join.
    Gathering,
    /// It has started.
    Running,
    /// A stop vote has been open since this uptime.
    Voting(Duration),
    /// The stop tag is fixed.
    Stopping,
    /// It has ended, and waits for its sessions to close.
    Closing,
}

/// Whether a federate takes part in the run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FederateState {
    /// The run waits for it to connect.
    Missing,
    /// Connected, and yet to propose a start.
    Joining,
    /// It waits for its start time.
    Ready,
    /// It has started.
    Running,
    /// A transient that may yet come.
    Away,
    /// It has resigned or was lost.
    Gone,
}

/// One federate, as the Federation, the scheduler and its connection see it.
#[derive(Clone, Copy, Debug)]
pub struct FederateStatus {
    /// Whether it takes part.
    pub state: FederateState,
    /// Whether a stop vote waits for its answer.
    pub owes_vote: bool,
    /// Whether it may be one that waits for the clock to reach each tag.
    pub may_follow_clock: bool,
    /// Whether it has said nothing since the RTI's last round of clock synchronisation.
    pub may_await_clock_round: bool,
    /// The earliest tag at which it can act without further input.
    pub earliest: Tag,
    /// The earliest tag at which it can act at all.
    pub bound: Tag,
    /// The tag that it needs a grant for, or `None` if the next move is its own.
    pub wants: Option<Tag>,
    /// Whether its grant is due, and only waits for a busy RTI to write it.
    pub has_grant_queued: bool,
    /// The last tag that it has confirmed.
    pub completed: Tag,
    /// Its last TAG.
    pub granted: Tag,
    /// Its last PTAG.
    pub provisional: Tag,
    /// Whether it has a message and the grant for it, and has not confirmed that tag.
    pub owes_confirmation: bool,
    /// Bytes of its messages that the scheduler holds back.
    pub held_bytes: usize,
    /// What its session has seen.
    pub session: SessionStatus,
}

/// One federate cannot go on until another does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Wait {
    /// The one that waits.
    pub waiter: FederateId,
    /// The one that it waits for.
    pub on: FederateId,
    /// What it waits for.
    pub reason: Reason,
}

/// Why one federate waits for another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    /// The other could still send something that arrives, after `delay`, by the tag `wanted`.
    Grant {
        /// The tag that the waiter needs a grant for.
        wanted: Tag,
        /// The delay of the connection.
        delay: Delay,
    },
    /// The other has sent it neither a message nor an ABS for the tag of its PTAG.
    Absent(Tag),
    /// Its socket is left unread until the other has taken in its messages.
    Backlog,
    /// The other has yet to propose a start.
    Start,
    /// The other has yet to vote on the stop tag.
    Vote,
    /// The other has not reached this one of [`Snapshot::points`].
    Point(usize),
}

/// What the time of a tag counts in a federation with these settings.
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
            joined_names: Vec::new(),
            points: Vec::new(),
            endless_iteration: None,
        }
    }

    /// Every federate with its id.
    pub fn statuses(&self) -> impl Iterator<Item = (FederateId, &FederateStatus)> + Clone {
        FederateId::all(self.federates.len()).zip(&self.federates)
    }

    /// The logical time that every running federate is known to have reached, counted from the start.
    ///
    /// Where [`Snapshot::unit`] is ticks, a nanosecond of this stands for one.
    pub fn logical_time(&self) -> Option<Duration> {
        let running = self.federates.iter().filter(|status| status.state == FederateState::Running);
        let least = running.map(|status| status.bound).min().filter(|tag| !tag.is_forever())?;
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

    /// What the time of a tag counts.
    pub fn unit(&self) -> TimeUnit {
        time_unit(&self.settings)
    }

    /// How far the clock is past the next thing that a running federate can do. Negative when that is yet to come.
    pub fn lag_ns(&self, status: &FederateStatus) -> Option<i64> {
        let due = status.due();
        let lag_ns = self.now.wall_ns.saturating_sub(due.time_ns());
        // Of one that rightly keeps quiet, nothing is known.
        let is_known = due.is_finite() && (due == status.earliest || lag_ns >= 0);
        (status.state == FederateState::Running && is_known && self.unit() == TimeUnit::Nanoseconds).then_some(lag_ns)
    }

    /// The time since the federate last said anything.
    pub fn silence(&self, status: &FederateStatus) -> Option<Duration> {
        status.session.traffic.said.map(|_| self.now.uptime.saturating_sub(status.session.heard))
    }

    /// The name that the settings give a federate, or else the one that it joined under.
    pub fn name(&self, federate: FederateId) -> Option<&str> {
        let given = self.settings.names.get(federate.index()).map(String::as_str);
        given.or_else(|| self.joined_names.get(federate.index()).map(|name| &**name))
    }
}

impl Default for FederateStatus {
    fn default() -> Self {
        Self {
            state: FederateState::Missing,
            owes_vote: false,
            may_follow_clock: true,
            may_await_clock_round: false,
            earliest: Tag::NEVER,
            bound: Tag::NEVER,
            wants: None,
            has_grant_queued: false,
            completed: Tag::NEVER,
            granted: Tag::NEVER,
            provisional: Tag::NEVER,
            owes_confirmation: false,
            held_bytes: 0,
            session: SessionStatus::default(),
        }
    }
}

impl FederateStatus {
    /// The first tag of which the RTI must hear from it.
    pub fn due(&self) -> Tag {
        let may_keep_quiet = !self.owes_confirmation && self.wants.is_none();
        if may_keep_quiet { self.earliest.max(self.session.traffic.quiet_until) } else { self.earliest }
    }

    /// The bytes that wait for it in the RTI.
    pub fn backlog_bytes(&self) -> usize {
        self.held_bytes + self.session.unwritten_bytes + self.session.kept_bytes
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
    /// Its name in JSON and metrics.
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
    /// Every state.
    pub const ALL: [Self; 6] = [Self::Missing, Self::Joining, Self::Ready, Self::Running, Self::Away, Self::Gone];

    /// Its name in JSON and metrics.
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
    /// Its name in JSON.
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
