//! From who waits on whom to the federates at the root of it.

use std::cmp::Reverse;
use std::time::Duration;

use petgraph::algo::kosaraju_scc;
use petgraph::graph::DiGraph;
use tagline_protocol::{FederateId, Tag};

use super::{CLOCK_SLACK_NS, FederateState, FederateStatus, Reason, Snapshot, Stage, Wait};

/// Finding all whom a blocker holds up takes a search of the graph, so only this many get one.
const TRACED_BLOCKERS: usize = 8;

#[derive(Clone, Debug)]
pub struct Explanation {
    /// The federates that wait for nobody while others wait for them, the gravest first.
    pub blockers: Vec<Blocker>,
    /// By federate id: its first step on the way to a blocker.
    pub steps: Vec<Option<Wait>>,
}

#[derive(Clone, Debug)]
pub struct Blocker {
    pub federate: FederateId,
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

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Cause {
    /// It has all that it needs, and has not moved on.
    Silent,
    /// It owes `to` a message or an ABS for `tag`.
    MissingAbsent {
        to: FederateId,
        tag: Tag,
    },
    NotReading,
    NotJoined,
    StopVote,
    /// It has not reached this one of the snapshot's synchronisation points.
    Point(usize),
    /// Nothing is due from it before the clock reaches this tag.
    RealTime(Tag),
}

impl Blocker {
    pub fn is_on_time(&self) -> bool {
        matches!(self.cause, Cause::RealTime(_))
    }
}

impl Cause {
    pub const NAMES: [&str; 7] =
        ["silent", "missing_absent", "not_reading", "not_joined", "stop_vote", "real_time", "sync_point"];

    pub const fn name(self) -> &'static str {
        Self::NAMES[match self {
            Self::Silent => 0,
            Self::MissingAbsent { .. } => 1,
            Self::NotReading => 2,
            Self::NotJoined => 3,
            Self::StopVote => 4,
            Self::RealTime(_) => 5,
            Self::Point(_) => 6,
        }]
    }
}

impl Explanation {
    /// Takes time linear in the federates and their connections.
    pub fn of(snapshot: &Snapshot) -> Self {
        let graph = WaitGraph::new(snapshot.federates.len(), all_waits(snapshot));
        let mut roots = graph.roots();
        let nobody_waits = roots.is_empty();
        roots.retain(|root| !snapshot.federates[root.index()].is_in_line);
        roots.extend(snapshot.standings().filter_map(|(federate, standing)| {
            let is_awaited = is_awaited_by_rti(snapshot, standing) || nobody_waits && standing.owes_confirmation;
            (is_awaited && !graph.involves(federate)).then_some(federate)
        }));
        let last_heard = snapshot.federates.iter().map(|standing| standing.line.heard).max().unwrap_or_default();
        let mut blockers: Vec<_> =
            roots.into_iter().map(|root| judge(snapshot, root, graph.on(root), last_heard)).collect();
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
            graph.spread(blocker.federate, &mut steps);
            if rank < TRACED_BLOCKERS {
                let mut own_steps = vec![None; steps.len()];
                let held = graph.spread(blocker.federate, &mut own_steps);
                let farthest = held.last().and_then(|waiter| own_steps[waiter.index()]);
                blocker.path = std::iter::successors(farthest, |wait| own_steps[wait.on.index()]).collect();
                blocker.holds = Some(held.len());
            }
        }
        Self { blockers, steps }
    }

    pub fn is_stalled(&self) -> bool {
        self.blockers.first().is_some_and(|blocker| blocker.stalled)
    }
}

fn is_awaited_by_rti(snapshot: &Snapshot, standing: &FederateStatus) -> bool {
    match snapshot.stage {
        Stage::Gathering => matches!(standing.state, FederateState::Missing | FederateState::Joining),
        _ => standing.owes_vote || standing.state == FederateState::Missing,
    }
}

fn all_waits(snapshot: &Snapshot) -> Vec<Wait> {
    let those = |pick: &dyn Fn(&FederateStatus) -> bool| -> Vec<_> {
        snapshot.standings().filter(|(_, standing)| pick(standing)).map(|(federate, _)| federate).collect()
    };
    let awaited = || those(&|standing| is_awaited_by_rti(snapshot, standing));
    match snapshot.stage {
        Stage::Gathering => {
            Wait::each_on_each(&those(&|standing| standing.state == FederateState::Ready), &awaited(), Reason::Start)
        }
        Stage::Voting(_) => {
            let voted = those(&|standing| standing.state == FederateState::Running && !standing.owes_vote);
            // The answer of a federate that is not being read may be on its way.
            let unread = |wait: &&Wait| wait.reason == Reason::Backlog;
            let mut waits: Vec<_> = snapshot.waits.iter().filter(unread).copied().collect();
            let mut is_pressed = vec![false; snapshot.federates.len()];
            waits.iter().for_each(|wait| is_pressed[wait.on.index()] = true);
            let voted: Vec<_> = voted.into_iter().filter(|voter| !is_pressed[voter.index()]).collect();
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
    let mut wants: Vec<_> = snapshot.federates.iter().map(|standing| standing.wants).collect();
    for &Wait { on, reason, .. } in &waits {
        let debtor = &snapshot.federates[on.index()];
        match reason {
            // It can pay its debt as soon as it may enter that tag, whatever else it wants.
            Reason::Absent(tag) => wants[on.index()] = (debtor.provisional.max(debtor.granted) < tag).then_some(tag),
            // Reading needs no grant.
            Reason::Backlog if debtor.line.unwritten_bytes > 0 => wants[on.index()] = None,
            _ => {}
        }
    }
    waits.iter().for_each(|wait| wants[wait.waiter.index()] = None);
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
    let standing = &snapshot.federates[federate.index()];
    let since = |uptime| snapshot.now.uptime.saturating_sub(uptime);
    let is_pressed = waits.iter().any(|wait| wait.reason == Reason::Backlog) || standing.line.unwritten_bytes > 0;
    let debt = waits.iter().find_map(|wait| match wait.reason {
        Reason::Absent(tag) => Some((wait.waiter, tag)),
        _ => None,
    });
    let point = waits.iter().find_map(|wait| match wait.reason {
        Reason::Point(point) => Some(Cause::Point(point)),
        _ => None,
    });
    let is_missing = snapshot.stage == Stage::Gathering || standing.state == FederateState::Missing;
    let (cause, overdue) = match snapshot.stage {
        // Only with someone ready is the wait anybody's loss.
        _ if is_missing && waits.is_empty() => (Cause::NotJoined, Duration::ZERO),
        _ if is_missing => (Cause::NotJoined, since(last_heard)),
        Stage::Voting(opened) if standing.owes_vote => (Cause::StopVote, since(opened)),
        _ if standing.state != FederateState::Running => (Cause::RealTime(standing.earliest), Duration::ZERO),
        _ => {
            let due = debt.map_or(standing.due(), |(_, tag)| tag);
            let clock_due_ns = if follows_clock(snapshot, federate) { Some(due.time_ns()) } else { snapshot.start_ns };
            let late_ns = snapshot.now.wall_ns.saturating_sub(clock_due_ns.unwrap_or(i64::MIN));
            let late = Duration::from_nanos(late_ns.max(0).unsigned_abs());
            let cause = match debt {
                _ if standing.line.unwritten_bytes > 0 => Cause::NotReading,
                _ if late_ns < 0 => Cause::RealTime(due),
                _ if is_pressed => Cause::NotReading,
                Some((to, tag)) => Cause::MissingAbsent { to, tag },
                None => point.unwrap_or(Cause::Silent),
            };
            (cause, since(standing.line.heard.max(standing.line.enabled)).min(late))
        }
    };
    let stalled = overdue >= snapshot.settings.stall_warning;
    Blocker { federate, cause, overdue, stalled, holds: None, path: Vec::new() }
}

/// Nothing on the wire says so, but a federate that has run a tag before its time does not.
fn follows_clock(snapshot: &Snapshot, federate: FederateId) -> bool {
    let standing = &snapshot.federates[federate.index()];
    let talk = &standing.line.talk;
    let is_wired = federate.index() < snapshot.topology.federate_count();
    let output = talk.last_output.filter(|_| is_wired);
    let sent_at = output.and_then(|(to, tag)| Some(tag.before(snapshot.topology.delay(federate, to)?)));
    let reached = sent_at.map_or(talk.passed, |tag| tag.max(talk.passed));
    let silence_ns = snapshot.silence(standing).map_or(0, |silence| silence.as_nanos() as i64);
    standing.may_follow_clock && reached.time_ns() <= snapshot.now.wall_ns - silence_ns + CLOCK_SLACK_NS
}

struct WaitGraph {
    /// In the order of the federates waited on.
    waits: Vec<Wait>,
    is_waiting: Vec<bool>,
}

impl WaitGraph {
    fn new(federates: usize, mut waits: Vec<Wait>) -> Self {
        waits.sort_by_key(|wait| wait.on);
        let mut is_waiting = vec![false; federates];
        waits.iter().for_each(|wait| is_waiting[wait.waiter.index()] = true);
        Self { waits, is_waiting }
    }

    fn on(&self, federate: FederateId) -> &[Wait] {
        let rest = &self.waits[self.waits.partition_point(|wait| wait.on < federate)..];
        &rest[..rest.partition_point(|wait| wait.on == federate)]
    }

    fn involves(&self, federate: FederateId) -> bool {
        self.is_waiting[federate.index()] || !self.on(federate).is_empty()
    }

    /// Those waited on who wait for nobody, or only for each other.
    fn roots(&self) -> Vec<FederateId> {
        let edges = self.waits.iter().map(|wait| (u32::from(wait.waiter.0), u32::from(wait.on.0)));
        let graph = DiGraph::<(), ()>::from_edges(edges);
        let mut group_of = vec![0; graph.node_count()];
        let groups = kosaraju_scc(&graph);
        for (group, members) in groups.iter().enumerate() {
            members.iter().for_each(|member| group_of[member.index()] = group);
        }
        let mut waits_for_others = vec![false; groups.len()];
        for wait in &self.waits {
            let group = group_of[wait.waiter.index()];
            waits_for_others[group] |= group != group_of[wait.on.index()];
        }
        let is_root = |id: &FederateId| !waits_for_others[group_of[id.index()]] && !self.on(*id).is_empty();
        FederateId::all(group_of.len()).filter(is_root).collect()
    }

    /// Gives a step towards `root` to each who waits for it and has none. Returns them, nearest first.
    fn spread(&self, root: FederateId, steps: &mut [Option<Wait>]) -> Vec<FederateId> {
        let mut reached = vec![root];
        let mut next = 0;
        while let Some(&federate) = reached.get(next) {
            next += 1;
            for &wait in self.on(federate) {
                if wait.waiter != root && steps[wait.waiter.index()].is_none() {
                    steps[wait.waiter.index()] = Some(wait);
                    reached.push(wait.waiter);
                }
            }
        }
        reached.split_off(1)
    }
}
