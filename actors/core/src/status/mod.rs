//! What a federation is doing at one moment, and why it is not moving.
//!
//! The machines copy plain data into a [`Snapshot`] when they are asked. All reasoning about it
//! happens on the asker's thread, so nothing here costs a grant anything.

mod blocker;
mod cycles;
mod ending;
mod explanation;
mod iteration;
mod traffic;
mod wait_graph;
mod waits;
mod words;

use std::collections::BTreeMap;
use std::ops::Index;
use std::sync::Arc;
use std::time::Duration;

pub use blocker::{Blocker, Cause};
pub use cycles::{CyclePort, NativeMember};
pub use ending::{Loss, RunEnd};
pub use explanation::Explanation;
pub use iteration::{EndlessIteration, IterationWatch};
use tagline_config::{SchedulerKind, Settings};
use tagline_protocol::{Delay, FederateId, SignalCounts, Tag, TimeUnit, nanoseconds};
pub use traffic::{CLOCK_SLACK_NS, LastTraffic, SessionStatus};

use crate::Now;
use crate::topology::{Edge, Topology};

/// A wait this long is unusual, unless `stall_warning` is shorter still.
const UNUSUAL_WAIT: Duration = Duration::from_secs(1);
/// Native HLA federates whose times reach this are taken to count nanoseconds, as those in Python do.
const MANY_TICKS: i64 = 1_000_000;

/// The state of one run at one moment.
#[derive(Clone, Debug)]
pub struct Snapshot {
    /// The run's settings.
    pub settings: Arc<Settings>,
    /// When it was taken.
    pub now: Now,
    /// How far the run has come.
    pub stage: Stage,
    /// The same, or the stage that it was in before it began to close.
    pub open_stage: Stage,
    /// How it ended, once it has.
    pub end: Option<RunEnd>,
    /// The federates that are lost, in the order of their losses.
    pub losses: Vec<Loss>,
    /// Before the start: how many of the missing federates may turn out to be transients, which it does not wait for.
    pub unclaimed_transients: usize,
    /// Whether it is an IEEE 1516 execution.
    pub is_execution: bool,
    /// The stop tag of a vote, once it is fixed.
    pub stop: Option<Tag>,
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
    /// The inputs of all members of zero-delay cycles, in the order of their receivers and numbers.
    pub cycle_ports: Vec<CyclePort>,
    /// Those members that are native.
    pub native_members: BTreeMap<FederateId, NativeMember>,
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
    /// It has resigned or finished.
    Gone,
    /// It is among [`Snapshot::losses`].
    Lost,
}

/// One federate, as the Federation, the scheduler and its connection see it.
#[derive(Clone, Copy, Debug)]
pub struct FederateStatus {
    /// Whether it takes part.
    pub state: FederateState,
    /// Whether it is a tag federate that speaks Tagline's own protocol.
    pub is_native: bool,
    /// Whether a stop vote waits for its answer.
    pub owes_vote: bool,
    /// Whether it may be one that waits for the clock to reach each tag.
    pub may_follow_clock: bool,
    /// Whether it has said nothing since the RTI's last round of clock synchronisation.
    pub may_await_clock_round: bool,
    /// The tag at which it starts.
    pub first: Tag,
    /// Apart from any DNET or NDT, it may run its own events up to this tag without a word.
    pub quiet_until: Tag,
    /// The earliest tag at which it can act without further input.
    pub earliest: Tag,
    /// Whether it is a transient with no events, whose `earliest` only allows for a successor.
    pub is_idle_transient: bool,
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
    /// The tag of its first unconfirmed message, or FOREVER.
    pub next_message: Tag,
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
    /// It is slowed until the other has taken in its messages.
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
            open_stage: Stage::Gathering,
            end: None,
            losses: Vec::new(),
            unclaimed_transients: 0,
            is_execution: false,
            stop: None,
            cycle_ports: Vec::new(),
            native_members: BTreeMap::new(),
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

    /// The logical time that every running federate is known to have reached, or at which the run ended. It counts
    /// from the start.
    ///
    /// Where [`Snapshot::unit`] is ticks, a nanosecond of this stands for one.
    pub fn logical_time(&self) -> Option<Duration> {
        let running = self.federates.iter().filter(|status| status.state == FederateState::Running);
        let tag = match &self.end {
            Some(end) => end.reached?,
            None => running.map(|status| status.bound).min().filter(|tag| !tag.is_forever())?,
        };
        Some(Duration::from_nanos(tag.time_ns().saturating_sub(self.start_ns?).max(0).unsigned_abs()))
    }

    /// The same, as in "10ms" or, for ticks, "10".
    pub fn logical_time_text(&self) -> Option<String> {
        let time = self.logical_time()?;
        let is_duration = !self.unit().is_hla() || self.shows_ticks_as_nanoseconds();
        Some(if is_duration { format!("{time:?}") } else { self.unit().grouped(nanoseconds(time)) })
    }

    /// Whether people are shown "14s" for 14,000,000,000 ticks. Only the federates know what a tick stands for, so
    /// whatever shows them so must say it.
    pub fn shows_ticks_as_nanoseconds(&self) -> bool {
        let times = self.federates.iter().flat_map(|status| [status.earliest, status.session.traffic.reached()]);
        let has_many = || times.filter(|time| time.is_finite()).any(|time| time.time_ns() >= MANY_TICKS);
        self.unit() == TimeUnit::Ticks && !self.is_execution && has_many()
    }

    /// What the time of a tag counts.
    pub fn unit(&self) -> TimeUnit {
        time_unit(&self.settings)
    }

    /// How far the clock is past the next thing that a running federate can do. Negative when that is yet to come.
    pub fn lag_ns(&self, status: &FederateStatus) -> Option<i64> {
        let due = self.due(status);
        let lag_ns = self.now.wall_ns.saturating_sub(due.time_ns());
        // Of one that rightly keeps quiet, nothing is known.
        let is_known = due.is_finite() && (due == status.earliest || lag_ns >= 0) && self.end.is_none();
        (status.state == FederateState::Running && is_known && self.unit() == TimeUnit::Nanoseconds).then_some(lag_ns)
    }

    /// The time since the federate last said anything.
    pub fn silence(&self, status: &FederateStatus) -> Option<Duration> {
        status.session.traffic.said.map(|_| self.since(status.session.heard))
    }

    /// The first tag of which the RTI must hear from a federate.
    pub fn due(&self, status: &FederateStatus) -> Tag {
        match status.wants {
            // It has no event. Its earliest tag may still follow the clock, if it is a transient.
            Some(wanted) if wanted.is_forever() => return wanted,
            Some(_) => return status.earliest,
            None => {}
        }
        // However quiet it may keep, it must confirm its messages, and leave at the stop tag.
        let stop_after = self.settings.stop_after.filter(|_| status.is_native).zip(self.start_ns);
        let timeout = stop_after.map(|(after, start_ns)| Tag::at(nanoseconds(after)).shifted(start_ns));
        let quiet_until = status.quiet_until.max(status.session.traffic.quiet_until);
        let message = Some(status.next_message).filter(|_| status.owes_confirmation);
        [message, self.stop, timeout].into_iter().flatten().fold(quiet_until, Tag::min).max(status.earliest)
    }

    /// How long a federate must be overdue, or silent, for that to be worth a look.
    pub fn unusual_wait(&self) -> Duration {
        UNUSUAL_WAIT.min(self.settings.stall_warning)
    }

    /// Whether a federate may be inside the tag of a PTAG that its cycle has yet to finish.
    fn is_inside_ptag(&self, status: &FederateStatus) -> bool {
        // TypeScript may confirm the stop tag, and then run it again to shut down.
        let may_repeat = !status.is_native && self.stop == Some(status.provisional);
        let is_open = status.provisional > status.granted && (status.provisional > status.completed || may_repeat);
        is_open && status.bound <= status.provisional
    }

    fn since(&self, uptime: Duration) -> Duration {
        self.now.uptime.saturating_sub(uptime)
    }

    /// The name that the settings give a federate, or else the one that it joined under.
    pub fn name(&self, federate: FederateId) -> Option<&str> {
        let given = self.settings.names.get(federate.index()).map(String::as_str);
        given.or_else(|| self.joined_names.get(federate.index()).map(|name| &**name))
    }
}

impl Index<FederateId> for Snapshot {
    type Output = FederateStatus;

    fn index(&self, federate: FederateId) -> &FederateStatus {
        &self.federates[federate.index()]
    }
}

impl Default for FederateStatus {
    fn default() -> Self {
        Self {
            state: FederateState::Missing,
            is_native: false,
            owes_vote: false,
            first: Tag::NEVER,
            quiet_until: Tag::NEVER,
            may_follow_clock: true,
            may_await_clock_round: false,
            earliest: Tag::NEVER,
            is_idle_transient: false,
            bound: Tag::NEVER,
            wants: None,
            has_grant_queued: false,
            completed: Tag::NEVER,
            granted: Tag::NEVER,
            provisional: Tag::NEVER,
            owes_confirmation: false,
            next_message: Tag::FOREVER,
            held_bytes: 0,
            session: SessionStatus::default(),
        }
    }
}

impl FederateStatus {
    /// Whether it takes part, and has lost its connection for now.
    pub fn is_reconnecting(&self) -> bool {
        self.session.is_reconnecting && matches!(self.state, FederateState::Ready | FederateState::Running)
    }

    /// Its state in JSON and metrics, where one that is reconnecting does not count as running.
    pub fn state_name(&self) -> &'static str {
        if self.is_reconnecting() { Cause::Reconnecting.name() } else { self.state.name() }
    }

    /// The bytes that wait for it in the RTI.
    pub fn backlog_bytes(&self) -> usize {
        self.held_bytes + self.session.unwritten_bytes + self.session.kept_bytes
    }
}

impl Wait {
    /// The wait on the upstream at `edge`, if that could still send something that arrives by the tag `wanted`.
    fn for_grant(snapshot: &Snapshot, waiter: FederateId, wanted: Tag, edge: &Edge) -> Option<Self> {
        let arrival = snapshot[edge.peer].bound.after(edge.delay);
        let reason = Reason::Grant { wanted, delay: edge.delay };
        (arrival <= wanted && !arrival.is_forever()).then_some(Self { waiter, on: edge.peer, reason })
    }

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
    pub const ALL: [Self; 7] =
        [Self::Missing, Self::Joining, Self::Ready, Self::Running, Self::Away, Self::Gone, Self::Lost];

    /// Its name in JSON and metrics.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Missing => "missing",
            Self::Joining => "joining",
            Self::Ready => "ready",
            Self::Running => "running",
            Self::Away => "away",
            Self::Gone => "gone",
            Self::Lost => "lost",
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
