//! The scheduler's part of a snapshot.

use tagline_protocol::{Delay, FederateId, TimeUnit};

use super::HlaScheduler;
use super::member::Member;
use crate::status::{FederateState, FederateStatus, Reason, Snapshot, Wait};

/// Each costs a pass over the federates.
const DESCRIBED_POINTS: usize = 4;

impl HlaScheduler {
    pub(super) fn describe_members(&self, snapshot: &mut Snapshot) {
        snapshot.federates.resize(snapshot.federates.len().max(self.seats.len()), FederateStatus::default());
        for (federate, member) in self.members() {
            let standing = &mut snapshot.federates[federate.index()];
            let time = TimeUnit::tag_of_ticks(member.standing.time());
            standing.state = FederateState::Running;
            (standing.bound, standing.granted) = (time, time);
            standing.wants = member.standing.pending().map(|pending| TimeUnit::tag_of_ticks(pending.time));
            standing.earliest = standing.wants.unwrap_or(time);
            standing.held_bytes = member.backlog() - member.unwritten_bytes;
        }
        let pauses = self.pressure.pauses().iter().filter(|(sender, receiver)| sender != receiver);
        snapshot.waits.extend(pauses.map(|(&waiter, &on)| Wait { waiter, on, reason: Reason::Backlog }));
        self.describe_requests(&mut snapshot.waits);
        self.describe_points(snapshot);
    }

    fn members(&self) -> impl Iterator<Item = (FederateId, &Member)> + Clone {
        self.everyone().filter_map(|federate| Some((federate, &self.seat(federate)?.member)))
    }

    /// Every open request waits on the slowest regulator that is free to move, and the most distant
    /// request on all that stand in its way. The full relation would be quadratic.
    fn describe_requests(&self, waits: &mut Vec<Wait>) {
        let free = self.members().filter(|(_, member)| member.standing.pending().is_none());
        let mut regulators: Vec<_> = free.filter_map(|(id, member)| Some((member.contribution()?, id))).collect();
        regulators.sort_unstable();
        let requests = self.members().filter_map(|(id, member)| Some((member.threshold()?, id)));
        let most_distant = requests.clone().max();
        for request @ (threshold, waiter) in requests {
            let in_the_way = regulators.iter().take_while(|&&(contribution, _)| contribution < threshold);
            let named = in_the_way.take(if Some(request) == most_distant { usize::MAX } else { 1 });
            waits.extend(named.filter_map(|&(_, on)| self.wait_for_time(waiter, on)));
        }
    }

    fn wait_for_time(&self, waiter: FederateId, on: FederateId) -> Option<Wait> {
        let wanted = TimeUnit::tag_of_ticks(self.seat(waiter)?.member.standing.pending()?.time);
        let delay = match self.seat(on)?.member.standing.lookahead()? {
            0 => Delay::NONE,
            lookahead => Delay::from_after_ns(TimeUnit::tag_of_ticks(lookahead).time_ns()),
        };
        Some(Wait { waiter, on, reason: Reason::Grant { wanted, delay } })
    }

    fn describe_points(&self, snapshot: &mut Snapshot) {
        for (label, achievers) in self.points.reached().take(DESCRIBED_POINTS) {
            let is_late = |&(id, standing): &(FederateId, &FederateStatus)| {
                standing.state == FederateState::Missing || self.seat(id).is_some() && !achievers.contains(&id)
            };
            let late: Vec<_> = snapshot.standings().filter(is_late).map(|(id, _)| id).collect();
            let reason = Reason::Point(snapshot.points.len());
            snapshot.waits.extend(Wait::each_on_each(&Vec::from_iter(achievers.iter().copied()), &late, reason));
            snapshot.points.push(label.clone());
        }
    }
}
