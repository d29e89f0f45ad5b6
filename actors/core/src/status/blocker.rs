//! One federate whose move it is: what it owes, and for how long.

use std::time::Duration;

use tagline_protocol::{FederateId, Tag};

use super::{CLOCK_SLACK_NS, FederateState, Reason, Snapshot, Stage, Wait};

/// A federate at the root of a wait.
#[derive(Clone, Debug)]
pub struct Blocker {
    /// Its id.
    pub federate: FederateId,
    /// What it has yet to do.
    pub cause: Cause,
    /// For how long the next move has been its own, and due.
    pub overdue: Duration,
    /// Whether that is worth a look. In a run that moves, somebody always has the next move for a moment.
    pub unusual: bool,
    /// Whether that is as long as `stall_warning`.
    pub stalled: bool,
    /// Present if it is one of several between which the RTI cannot tell, such as federates that may each be waiting
    /// for another. They all have the id of the first.
    pub one_of: Option<FederateId>,
    /// How many wait for it, directly or not. Known for the first few blockers.
    pub holds: Option<usize>,
    /// The waits from the farthest of those down to it.
    pub path: Vec<Wait>,
}

/// Why a blocker holds others up.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Cause {
    /// It has all that it needs, and has not moved on.
    Silent,
    /// It owes `to` a message or an ABS for `tag`.
    MissingAbsent {
        /// The member of its zero-delay cycle that waits.
        to: FederateId,
        /// The tag of that member's PTAG.
        tag: Tag,
    },
    /// It does not take in its messages.
    NotReading,
    /// It has not connected, or has not proposed a start.
    NotJoined,
    /// It has not answered a stop request.
    StopVote,
    /// It has not reached this one of the snapshot's synchronisation points.
    Point(usize),
    /// Nothing is due from it before the clock reaches this tag.
    RealTime(Tag),
    /// It keeps taking microsteps at one logical time, and has come to this tag.
    EndlessIteration(Tag),
    /// It has lost its connection, and may yet resume.
    Reconnecting,
}

impl Blocker {
    /// Judges a federate that waits for nobody. `waits` are those on it, and `last_heard` is the uptime at which any
    /// federate last spoke.
    pub(super) fn judge(snapshot: &Snapshot, federate: FederateId, waits: &[Wait], last_heard: Duration) -> Self {
        let status = &snapshot[federate];
        let is_missing = snapshot.stage == Stage::Gathering || status.state == FederateState::Missing;
        let (cause, overdue) = match snapshot.stage {
            // Only with someone ready is the wait anybody's loss.
            _ if is_missing && waits.is_empty() => (Cause::NotJoined, Duration::ZERO),
            _ if is_missing => (Cause::NotJoined, snapshot.since(last_heard)),
            Stage::Voting(opened) if status.owes_vote => (Cause::StopVote, snapshot.since(opened)),
            _ if status.state != FederateState::Running => (Cause::RealTime(status.earliest), Duration::ZERO),
            _ => judge_running(snapshot, federate, waits),
        };
        Self::new(snapshot, federate, cause, overdue)
    }

    pub(super) fn new(snapshot: &Snapshot, federate: FederateId, cause: Cause, overdue: Duration) -> Self {
        Self {
            federate,
            cause,
            overdue,
            unusual: overdue >= snapshot.unusual_wait() || cause == Cause::Reconnecting,
            stalled: overdue >= snapshot.settings.stall_warning,
            one_of: None,
            holds: None,
            path: Vec::new(),
        }
    }

    /// An uptime that stays the same for as long as its stall does, and so tells one stall from the next.
    pub fn stall_began(&self, snapshot: &Snapshot) -> Duration {
        match self.cause {
            Cause::EndlessIteration(_) => snapshot.now.uptime - self.overdue,
            _ => snapshot[self.federate].session.heard,
        }
    }

    /// Whether nothing is due from it yet. That does not show that it is alive.
    pub fn is_on_time(&self) -> bool {
        matches!(self.cause, Cause::RealTime(_))
    }

    /// Whether to point it out: its wait is unusual, or of a kind that a run does not meet at every tag.
    pub fn is_notable(&self) -> bool {
        self.unusual || matches!(self.cause, Cause::NotJoined | Cause::StopVote | Cause::Point(_))
    }
}

impl Cause {
    /// The names of all causes.
    pub const NAMES: [&str; 9] = [
        "silent",
        "missing_absent",
        "not_reading",
        "not_joined",
        "stop_vote",
        "real_time",
        "sync_point",
        "endless_iteration",
        "reconnecting",
    ];

    /// Its name in JSON and metrics.
    pub const fn name(self) -> &'static str {
        Self::NAMES[match self {
            Self::Silent => 0,
            Self::MissingAbsent { .. } => 1,
            Self::NotReading => 2,
            Self::NotJoined => 3,
            Self::StopVote => 4,
            Self::RealTime(_) => 5,
            Self::Point(_) => 6,
            Self::EndlessIteration(_) => 7,
            Self::Reconnecting => 8,
        }]
    }
}

fn judge_running(snapshot: &Snapshot, federate: FederateId, waits: &[Wait]) -> (Cause, Duration) {
    let status = &snapshot[federate];
    let is_overloaded = waits.iter().any(|wait| wait.reason == Reason::Backlog) && status.backlog_bytes() > 0;
    let owed_absent = waits.iter().find_map(|wait| match wait.reason {
        Reason::Absent(tag) => Some((wait.waiter, tag)),
        _ => None,
    });
    let point = waits.iter().find_map(|wait| match wait.reason {
        Reason::Point(point) => Some(Cause::Point(point)),
        _ => None,
    });
    if status.is_idle_transient && owed_absent.is_none() && status.backlog_bytes() == 0 {
        return (Cause::RealTime(status.earliest), Duration::ZERO);
    }
    let due = owed_absent.map_or(snapshot.due(status), |(_, tag)| tag);
    let clock_due_ns = if follows_clock(snapshot, federate) { Some(due.time_ns()) } else { snapshot.start_ns };
    let late_ns = snapshot.now.wall_ns.saturating_sub(clock_due_ns.unwrap_or(i64::MIN));
    let cause = match owed_absent {
        _ if status.session.unwritten_bytes > 0 => Cause::NotReading,
        _ if late_ns < 0 => Cause::RealTime(due),
        _ if is_overloaded => Cause::NotReading,
        Some((to, tag)) => Cause::MissingAbsent { to, tag },
        None => point.unwrap_or(Cause::Silent),
    };
    let late = Duration::from_nanos(late_ns.max(0).unsigned_abs());
    (cause, snapshot.since(last_change(snapshot, federate)).min(late))
}

/// The uptime at which it last spoke, or was given what it needs to go on.
fn last_change(snapshot: &Snapshot, federate: FederateId) -> Duration {
    let status = &snapshot[federate];
    let own = status.session.heard.max(status.session.enabled);
    if !snapshot.is_inside_ptag(status) {
        return own;
    }
    // Inside a cycle's tag, it is another member's message or ABS that lets it go on.
    let topology = &snapshot.topology;
    let senders = topology.upstream(federate).iter().filter(|edge| topology.share_a_cycle(edge.peer, federate));
    senders.map(|edge| snapshot[edge.peer].session.heard).fold(own, Duration::max)
}

/// Nothing on the wire says so of a stock federate, but one that has run a tag before its time does not.
pub(super) fn follows_clock(snapshot: &Snapshot, federate: FederateId) -> bool {
    let status = &snapshot[federate];
    if status.is_native {
        return status.may_follow_clock;
    }
    let traffic = &status.session.traffic;
    let is_in_topology = federate.index() < snapshot.topology.federate_count();
    let output = traffic.last_output.filter(|_| is_in_topology);
    let sent_at = output.and_then(|(to, tag)| Some(tag.before(snapshot.topology.delay(federate, to)?)));
    let reached = sent_at.map_or(traffic.reached(), |tag| tag.max(traffic.reached()));
    let silence_ns = snapshot.silence(status).map_or(0, tagline_protocol::nanoseconds);
    status.may_follow_clock && reached.time_ns() <= snapshot.now.wall_ns - silence_ns + CLOCK_SLACK_NS
}
