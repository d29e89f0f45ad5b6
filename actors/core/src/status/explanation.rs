//! From who waits on whom to the federates at the root of it.

use std::cmp::Reverse;
use std::time::Duration;

use tagline_protocol::{FederateId, Tag};

use super::wait_graph::WaitGraph;
use super::{CLOCK_SLACK_NS, EndlessIteration, FederateState, FederateStatus, Reason, Snapshot, Stage, Wait};

/// Finding all whom a blocker holds up takes a search of the graph, so only this many get one.
const TRACED_BLOCKERS: usize = 8;

/// Why a run is where it is: who holds up whom.
#[derive(Clone, Debug)]
pub struct Explanation {
    /// The federates that wait for nobody while others wait for them, the gravest first.
    pub blockers: Vec<Blocker>,
    /// By federate id: its first step on the way to a blocker.
    pub steps: Vec<Option<Wait>>,
}

/// A federate at the root of a wait.
#[derive(Clone, Debug)]
pub struct Blocker {
    /// Its id.
    pub federate: FederateId,
    /// What it has yet to do.
    pub cause: Cause,
    /// For how long the next move has been its own, and due.
    pub overdue: Duration,
    /// Whether that is as long as `stall_warning`.
    pub stalled: bool,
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
}

impl Blocker {
    /// An uptime that stays the same for as long as its stall does, and so tells one stall from the next.
    pub fn stall_began(&self, snapshot: &Snapshot) -> Duration {
        match self.cause {
            Cause::EndlessIteration(_) => snapshot.now.uptime - self.overdue,
            _ => snapshot.federates[self.federate.index()].session.heard,
        }
    }

    /// Whether it only waits for the clock.
    pub fn is_on_time(&self) -> bool {
        matches!(self.cause, Cause::RealTime(_))
    }
}

impl Cause {
    /// The names of all causes.
    pub const NAMES: [&str; 8] = [
        "silent",
        "missing_absent",
        "not_reading",
        "not_joined",
        "stop_vote",
        "real_time",
        "sync_point",
        "endless_iteration",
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
        }]
    }
}

impl Explanation {
    /// Finds who holds up whom. Takes time linear in the federates and their connections.
    pub fn of(snapshot: &Snapshot) -> Self {
        let graph = WaitGraph::new(snapshot.federates.len(), all_waits(snapshot));
        let mut roots = graph.roots();
        let nobody_waits = roots.is_empty();
        roots.retain(|root| !snapshot.federates[root.index()].has_grant_queued);
        roots.extend(snapshot.statuses().filter_map(|(federate, status)| {
            let is_awaited = is_awaited_by_rti(snapshot, status) || nobody_waits && status.owes_confirmation;
            (is_awaited && !graph.involves(federate)).then_some(federate)
        }));
        let last_heard = snapshot.federates.iter().map(|status| status.session.heard).max().unwrap_or_default();
        let mut blockers: Vec<_> =
            roots.into_iter().map(|root| judge(snapshot, root, graph.on(root), last_heard)).collect();
        if let Some(EndlessIteration { federate, tag, since }) = snapshot.endless_iteration {
            let cause = Cause::EndlessIteration(tag);
            let overdue = snapshot.now.uptime - since;
            blockers.retain(|blocker| blocker.federate != federate);
            blockers.push(Blocker { federate, cause, overdue, stalled: true, holds: None, path: Vec::new() });
        }
        blockers.sort_by_key(|blocker| {
            (
                Reverse(blocker.stalled),
                blocker.is_on_time(),
                snapshot.federates[blocker.federate.index()].bound,
                blocker.federate,
            )
        });

        let mut steps = vec![None; snapshot.federates.len()];
        for (rank, blocker) in blockers.iter_mut().enumerate() {
            graph.trace_back(blocker.federate, &mut steps);
            if rank < TRACED_BLOCKERS {
                let mut own_steps = vec![None; steps.len()];
                let held = graph.trace_back(blocker.federate, &mut own_steps);
                let farthest = held.last().and_then(|waiter| own_steps[waiter.index()]);
                blocker.path = std::iter::successors(farthest, |wait| own_steps[wait.on.index()]).collect();
                blocker.holds = Some(held.len());
            }
        }
        Self { blockers, steps }
    }

    /// Whether some blocker is overdue by `stall_warning`.
    pub fn is_stalled(&self) -> bool {
        self.blockers.first().is_some_and(|blocker| blocker.stalled)
    }
}

fn is_awaited_by_rti(snapshot: &Snapshot, status: &FederateStatus) -> bool {
    match snapshot.stage {
        Stage::Gathering => matches!(status.state, FederateState::Missing | FederateState::Joining),
        _ => status.owes_vote || status.state == FederateState::Missing,
    }
}

fn all_waits(snapshot: &Snapshot) -> Vec<Wait> {
    let those = |pick: &dyn Fn(&FederateStatus) -> bool| -> Vec<_> {
        snapshot.statuses().filter(|(_, status)| pick(status)).map(|(federate, _)| federate).collect()
    };
    let awaited = || those(&|status| is_awaited_by_rti(snapshot, status));
    match snapshot.stage {
        Stage::Gathering => {
            Wait::each_on_each(&those(&|status| status.state == FederateState::Ready), &awaited(), Reason::Start)
        }
        Stage::Voting(_) => {
            let voted = those(&|status| status.state == FederateState::Running && !status.owes_vote);
            // The answer of a federate that is not being read may be on its way.
            let unread = |wait: &&Wait| wait.reason == Reason::Backlog;
            let mut waits: Vec<_> = snapshot.waits.iter().filter(unread).copied().collect();
            let mut is_overloaded = vec![false; snapshot.federates.len()];
            for wait in &waits {
                is_overloaded[wait.on.index()] = true;
            }
            let voted: Vec<_> = voted.into_iter().filter(|voter| !is_overloaded[voter.index()]).collect();
            waits.extend(Wait::each_on_each(&voted, &awaited(), Reason::Vote));
            waits
        }
        Stage::Running | Stage::Stopping => running_waits(snapshot),
        Stage::Closing => Vec::new(),
    }
}

/// The scheduler's own waits, and one on each upstream that stands between anyone else and a grant.
fn running_waits(snapshot: &Snapshot) -> Vec<Wait> {
    let mut waits = snapshot.waits.clone();
    let mut wants: Vec<_> = snapshot.federates.iter().map(|status| status.wants).collect();
    for &Wait { on, reason, .. } in &waits {
        let owing = &snapshot.federates[on.index()];
        match reason {
            // It can send the ABS as soon as it may enter that tag, whatever else it wants.
            Reason::Absent(tag) => wants[on.index()] = (owing.provisional.max(owing.granted) < tag).then_some(tag),
            // Reading needs no grant.
            Reason::Backlog if owing.session.unwritten_bytes > 0 => wants[on.index()] = None,
            _ => {}
        }
    }
    for wait in &waits {
        wants[wait.waiter.index()] = None;
    }
    for (waiter, wanted) in snapshot.topology.federates().zip(wants) {
        let Some(wanted) = wanted else { continue };
        waits.extend(snapshot.topology.upstream(waiter).iter().filter_map(|edge| {
            let arrival = snapshot.federates[edge.peer.index()].bound.after(edge.delay);
            let reason = Reason::Grant { wanted, delay: edge.delay };
            (arrival <= wanted && !arrival.is_forever()).then_some(Wait { waiter, on: edge.peer, reason })
        }));
    }
    waits
}

/// `last_heard` is the uptime at which any federate last spoke.
fn judge(snapshot: &Snapshot, federate: FederateId, waits: &[Wait], last_heard: Duration) -> Blocker {
    let status = &snapshot.federates[federate.index()];
    let since = |uptime| snapshot.now.uptime.saturating_sub(uptime);
    let is_overloaded = waits.iter().any(|wait| wait.reason == Reason::Backlog) || status.session.unwritten_bytes > 0;
    let owed_absent = waits.iter().find_map(|wait| match wait.reason {
        Reason::Absent(tag) => Some((wait.waiter, tag)),
        _ => None,
    });
    let point = waits.iter().find_map(|wait| match wait.reason {
        Reason::Point(point) => Some(Cause::Point(point)),
        _ => None,
    });
    let is_missing = snapshot.stage == Stage::Gathering || status.state == FederateState::Missing;
    let (cause, overdue) = match snapshot.stage {
        // Only with someone ready is the wait anybody's loss.
        _ if is_missing && waits.is_empty() => (Cause::NotJoined, Duration::ZERO),
        _ if is_missing => (Cause::NotJoined, since(last_heard)),
        Stage::Voting(opened) if status.owes_vote => (Cause::StopVote, since(opened)),
        _ if status.state != FederateState::Running => (Cause::RealTime(status.earliest), Duration::ZERO),
        _ => {
            let due = owed_absent.map_or(status.due(), |(_, tag)| tag);
            let clock_due_ns = if follows_clock(snapshot, federate) { Some(due.time_ns()) } else { snapshot.start_ns };
            let late_ns = snapshot.now.wall_ns.saturating_sub(clock_due_ns.unwrap_or(i64::MIN));
            let late = Duration::from_nanos(late_ns.max(0).unsigned_abs());
            let cause = match owed_absent {
                _ if status.session.unwritten_bytes > 0 => Cause::NotReading,
                _ if late_ns < 0 => Cause::RealTime(due),
                _ if is_overloaded => Cause::NotReading,
                Some((to, tag)) => Cause::MissingAbsent { to, tag },
                None => point.unwrap_or(Cause::Silent),
            };
            (cause, since(status.session.heard.max(status.session.enabled)).min(late))
        }
    };
    let stalled = overdue >= snapshot.settings.stall_warning;
    Blocker { federate, cause, overdue, stalled, holds: None, path: Vec::new() }
}

/// Nothing on the wire says so, but a federate that has run a tag before its time does not.
fn follows_clock(snapshot: &Snapshot, federate: FederateId) -> bool {
    let status = &snapshot.federates[federate.index()];
    let traffic = &status.session.traffic;
    let is_in_topology = federate.index() < snapshot.topology.federate_count();
    let output = traffic.last_output.filter(|_| is_in_topology);
    let sent_at = output.and_then(|(to, tag)| Some(tag.before(snapshot.topology.delay(federate, to)?)));
    let reached = sent_at.map_or(traffic.passed, |tag| tag.max(traffic.passed));
    let silence_ns = snapshot.silence(status).map_or(0, |silence| silence.as_nanos() as i64);
    status.may_follow_clock && reached.time_ns() <= snapshot.now.wall_ns - silence_ns + CLOCK_SLACK_NS
}
