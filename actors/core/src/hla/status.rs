//! The scheduler's part of a snapshot.

use tagline_protocol::{Delay, FederateId, TimeUnit};

use super::exchange::Exchange;
use super::federates::Federates;
use super::sync_points::SyncPoints;
use crate::status::{FederateState, FederateStatus, Reason, Snapshot, Wait};

/// Each costs a pass over the federates.
const DESCRIBED_POINTS: usize = 4;

pub fn describe(exchange: &Exchange, points: &SyncPoints, snapshot: &mut Snapshot) {
    let federates = &exchange.federates;
    snapshot.federates.resize(snapshot.federates.len().max(federates.id_count()), FederateStatus::default());
    for (id, federate) in federates.iter() {
        let status = &mut snapshot.federates[id.index()];
        let time = TimeUnit::tag_of_ticks(federate.state.time());
        if status.state != FederateState::Lost {
            status.state = FederateState::Running;
        }
        status.bound = time;
        status.granted = time;
        status.wants = federate.state.pending().map(|pending| TimeUnit::tag_of_ticks(pending.time));
        status.earliest = status.wants.unwrap_or(time);
        status.held_bytes = federate.inbox().bytes();
    }
    let pauses = exchange.pressure.pauses().filter(|(sender, receiver)| sender != receiver);
    snapshot.waits.extend(pauses.map(|(waiter, on)| Wait { waiter, on, reason: Reason::Backlog }));
    describe_start(exchange, snapshot);
    if federates.times().has_started() {
        describe_requests(federates, &mut snapshot.waits);
    }
    describe_points(federates, points, snapshot);
}

fn missing(snapshot: &Snapshot) -> Vec<FederateId> {
    let ids = FederateId::all(snapshot.federates.len());
    ids.filter(|id| snapshot.federates[id.index()].state == FederateState::Missing).collect()
}

fn describe_start(exchange: &Exchange, snapshot: &mut Snapshot) {
    let Exchange { federates, gate, pressure, .. } = exchange;
    let paused = pressure.pauses().filter(|(sender, receiver)| sender == receiver).map(|(sender, _)| sender);
    let mut waiters: Vec<_> = paused.collect();
    let mut awaited = if gate.has_everyone_come() { Vec::new() } else { missing(snapshot) };
    if waiters.is_empty() {
        awaited.extend(gate.holding_time());
    } else {
        awaited.extend(federates.ids().into_iter().filter(|&id| gate.is_starter(id)));
    }
    if !federates.times().has_started() {
        waiters.extend(federates.iter().filter(|(_, federate)| federate.is_advancing()).map(|(id, _)| id));
    }
    snapshot.waits.extend(Wait::each_on_each(&waiters, &awaited, Reason::Start));
}

/// Every open request waits on the slowest regulator that is free to move, and the most distant request on all that
/// stand in its way. The full relation would be quadratic.
fn describe_requests(federates: &Federates, waits: &mut Vec<Wait>) {
    let free = federates.iter().filter(|(_, federate)| federate.state.pending().is_none());
    let mut regulators: Vec<_> = free.filter_map(|(id, federate)| Some((federate.contribution()?, id))).collect();
    regulators.sort_unstable();
    let requests = federates.iter().filter_map(|(id, federate)| Some((federate.threshold()?, id)));
    let most_distant = requests.clone().max();
    for request @ (threshold, waiter) in requests {
        let in_the_way = regulators.iter().take_while(|&&(contribution, _)| contribution < threshold);
        let named = in_the_way.take(if Some(request) == most_distant { usize::MAX } else { 1 });
        waits.extend(named.filter_map(|&(_, on)| wait_for_time(federates, waiter, on)));
    }
}

fn wait_for_time(federates: &Federates, waiter: FederateId, on: FederateId) -> Option<Wait> {
    let wanted = TimeUnit::tag_of_ticks(federates[waiter].state.pending()?.time);
    let delay = match federates[on].state.lookahead()? {
        0 => Delay::NONE,
        lookahead => Delay::from_after_ns(TimeUnit::tag_of_ticks(lookahead).time_ns()),
    };
    Some(Wait { waiter, on, reason: Reason::Grant { wanted, delay } })
}

fn describe_points(federates: &Federates, points: &SyncPoints, snapshot: &mut Snapshot) {
    for (label, point) in points.reached().take(DESCRIBED_POINTS) {
        let mut late = if point.is_for_everyone() { missing(snapshot) } else { Vec::new() };
        late.extend(federates.ids().into_iter().filter(|&id| point.awaits(id)));
        late.sort_unstable();
        let achievers = Vec::from_iter(point.achievers().iter().copied());
        snapshot.waits.extend(Wait::each_on_each(&achievers, &late, Reason::Point(snapshot.points.len())));
        snapshot.points.push(label.into());
    }
}
