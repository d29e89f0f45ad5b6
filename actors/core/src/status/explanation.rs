//! From who waits on whom to the federates at the root of it.

use std::cmp::Reverse;
use std::time::Duration;

use tagline_protocol::{FederateId, nanoseconds};

use super::blocker::follows_clock;
use super::wait_graph::WaitGraph;
use super::{Blocker, Cause, EndlessIteration, FederateState, Reason, Snapshot, Stage, Wait, waits};

/// Finding all whom a blocker holds up takes a search of the graph, so only this many get one.
const TRACED_BLOCKERS: usize = 8;

/// Why a run is where it is: who holds up whom.
#[derive(Clone, Debug)]
pub struct Explanation {
    /// The federates that wait for nobody while others wait for them, or that are late, the gravest first.
    pub blockers: Vec<Blocker>,
    /// By federate id: its first step on the way to a blocker.
    pub steps: Vec<Option<Wait>>,
    /// By federate id: whether that blocker is [notable](Blocker::is_notable).
    pub is_held_up: Vec<bool>,
    /// The federates that have been silent for unusually long, and are allowed to be. They may be stuck or at work.
    /// In the order of their ids.
    pub not_known: Vec<FederateId>,
}

impl Explanation {
    /// Finds who holds up whom. Takes time linear in the federates and their connections.
    pub fn of(snapshot: &Snapshot) -> Self {
        let graph = WaitGraph::new(snapshot.federates.len(), waits::all(snapshot));
        let mut blockers = find_blockers(snapshot, &graph);
        blockers.sort_by_key(|blocker| {
            let gravity = Reverse((blocker.stalled, blocker.unusual, blocker.is_notable(), !blocker.is_on_time()));
            let holds_nobody = graph.on(blocker.federate).is_empty();
            (gravity, holds_nobody, blocker.one_of, snapshot[blocker.federate].bound, blocker.federate)
        });

        let mut steps = vec![None; snapshot.federates.len()];
        let mut is_held_up = vec![false; steps.len()];
        let mut is_pointed_out = vec![false; steps.len()];
        for (rank, blocker) in blockers.iter_mut().enumerate() {
            is_pointed_out[blocker.federate.index()] = blocker.is_notable();
            for waiter in graph.trace_back(blocker.federate, &mut steps) {
                is_held_up[waiter.index()] = blocker.is_notable();
            }
            if rank < TRACED_BLOCKERS {
                let mut own_steps = vec![None; steps.len()];
                let held = graph.trace_back(blocker.federate, &mut own_steps);
                let farthest = held.last().and_then(|waiter| own_steps[waiter.index()]);
                blocker.path = std::iter::successors(farthest, |wait| own_steps[wait.on.index()]).collect();
                blocker.holds = Some(held.len());
            }
        }
        let not_known = free_federates(snapshot, &graph)
            .filter(|&federate| !is_pointed_out[federate.index()] && is_out_of_sight(snapshot, federate))
            .collect();
        Self { blockers, steps, is_held_up, not_known }
    }

    /// Whether some blocker is overdue by `stall_warning`.
    pub fn is_stalled(&self) -> bool {
        self.blockers.first().is_some_and(|blocker| blocker.stalled)
    }
}

fn find_blockers(snapshot: &Snapshot, graph: &WaitGraph) -> Vec<Blocker> {
    let last_heard = snapshot.federates.iter().map(|status| status.session.heard).max().unwrap_or_default();
    let judge = |federate| Blocker::judge(snapshot, federate, graph.on(federate), last_heard);
    let mut blockers = Vec::new();
    for group in graph.root_groups() {
        blockers.extend(judge_group(snapshot, graph, &group, judge));
    }
    let uninvolved = snapshot.statuses().filter(|&(federate, _)| !graph.involves(federate));
    let awaited = uninvolved.filter(|(_, status)| waits::is_awaited_by_rti(snapshot, status));
    blockers.extend(awaited.map(|(federate, _)| judge(federate)));
    allow_for_transients(snapshot, &mut blockers);

    // The last of a pipeline holds up nobody. It is named once it leaves messages lying, or if nobody else can be.
    let has_suspect = blockers.iter().any(|blocker| blocker.unusual);
    for federate in free_federates(snapshot, graph).filter(|&federate| !graph.involves(federate)) {
        let status = &snapshot[federate];
        if status.owes_confirmation || !has_suspect && must_report(snapshot, federate) {
            let blocker = judge(federate);
            if blocker.unusual || status.owes_confirmation && graph.is_empty() {
                blockers.push(blocker);
            }
        }
    }

    if let Some(EndlessIteration { federate, tag, since }) = snapshot.endless_iteration {
        blockers.retain(|blocker| blocker.federate != federate);
        blockers.push(Blocker::new(snapshot, federate, Cause::EndlessIteration(tag), snapshot.since(since)));
    }
    add_reconnecting(snapshot, &mut blockers);
    blockers
}

/// Whether a federate that nobody waits for is sure to speak by the time that it is due.
fn must_report(snapshot: &Snapshot, federate: FederateId) -> bool {
    let status = &snapshot[federate];
    let due = snapshot.due(status);
    let has_deadline = due.is_finite() && (due == status.earliest || follows_clock(snapshot, federate));
    has_deadline && !snapshot.unit().is_hla()
}

/// Judges one federate that waits for nobody, or several that wait only for each other.
fn judge_group(
    snapshot: &Snapshot,
    graph: &WaitGraph,
    group: &[FederateId],
    judge: impl Fn(FederateId) -> Blocker,
) -> Vec<Blocker> {
    // The next move is the RTI's own: to write a grant, or to release those who waited for one that has left.
    let is_up_to_rti = |&member: &FederateId| {
        snapshot[member].has_grant_queued || matches!(snapshot[member].state, FederateState::Gone | FederateState::Lost)
    };
    if group.iter().any(is_up_to_rti) {
        return Vec::new();
    }
    // Those who wait at a point have done their part, whatever the latecomer wants of them.
    let stands_out = |&member: &FederateId| {
        let misses_point = graph.on(member).iter().any(|wait| matches!(wait.reason, Reason::Point(_)));
        misses_point || snapshot[member].is_reconnecting()
    };
    if group.len() == 1 {
        return vec![judge(group[0])];
    } else if group.iter().any(stands_out) {
        return group.iter().copied().filter(stands_out).map(judge).collect();
    }
    let members: Vec<_> = group.iter().copied().map(judge).collect();
    let overdue = members.iter().map(|member| member.overdue).min().unwrap_or_default();
    let one_of = Some(group[0]);
    members.iter().map(|it| Blocker { one_of, ..Blocker::new(snapshot, it.federate, it.cause, overdue) }).collect()
}

/// Until a federate has connected, the RTI does not know whether it is one of the transients.
fn allow_for_transients(snapshot: &Snapshot, blockers: &mut Vec<Blocker>) {
    if snapshot.unclaimed_transients == 0 {
        return;
    }
    let may_be_transient = |blocker: &mut Blocker| {
        let is_declared = !snapshot.unit().is_hla() && snapshot.settings.natives.contains(&blocker.federate.0);
        snapshot[blocker.federate].state == FederateState::Missing && !is_declared
    };
    let missing: Vec<_> = blockers.extract_if(.., may_be_transient).collect();
    if missing.len() > snapshot.unclaimed_transients {
        let one_of = missing.iter().map(|blocker| blocker.federate).min();
        blockers.extend(missing.into_iter().map(|blocker| Blocker { one_of, ..blocker }));
    }
}

/// Every federate that is cut off is named. It is overdue only if it would be so otherwise.
fn add_reconnecting(snapshot: &Snapshot, blockers: &mut Vec<Blocker>) {
    let mut overdue = vec![Duration::ZERO; snapshot.federates.len()];
    for blocker in blockers.extract_if(.., |blocker| snapshot[blocker.federate].is_reconnecting()) {
        overdue[blocker.federate.index()] = blocker.overdue;
    }
    let cut_off =
        snapshot.statuses().filter(|(_, status)| status.is_reconnecting() && snapshot.stage != Stage::Closing);
    blockers.extend(cut_off.map(|(id, _)| Blocker::new(snapshot, id, Cause::Reconnecting, overdue[id.index()])));
}

/// Those that run and wait for nobody. During a vote all wait for its result.
fn free_federates(snapshot: &Snapshot, graph: &WaitGraph) -> impl Iterator<Item = FederateId> {
    let moves = matches!(snapshot.stage, Stage::Running | Stage::Stopping);
    let running = snapshot.statuses().filter(move |(_, status)| moves && status.state == FederateState::Running);
    running.filter(|&(federate, status)| !graph.is_waiting(federate) && !status.has_grant_queued).map(|(id, _)| id)
}

/// Whether it has long been silent, with no announced event still ahead of the clock to account for that.
fn is_out_of_sight(snapshot: &Snapshot, federate: FederateId) -> bool {
    let status = &snapshot[federate];
    let long_ago_ns = snapshot.now.wall_ns.saturating_sub(nanoseconds(snapshot.unusual_wait()));
    let awaits_event = status.earliest.is_finite() && status.earliest.time_ns() > long_ago_ns;
    let is_silent = snapshot.since(status.session.heard.max(status.session.enabled)) >= snapshot.unusual_wait();
    let has_begun = snapshot.start_ns.is_some_and(|start_ns| start_ns <= long_ago_ns);
    has_begun && is_silent && !(awaits_event && follows_clock(snapshot, federate))
}
