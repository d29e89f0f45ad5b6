//! The scheduler's part of a snapshot.

use tagline_protocol::{Delay, FederateId, Tag};

use super::member::Member;
use super::{BoundsSolver, TagScheduler};
use crate::status::{Reason, Snapshot, Wait};

impl<F: BoundsSolver> TagScheduler<F> {
    pub(super) fn describe_members(&self, snapshot: &mut Snapshot) {
        snapshot.topology = self.topology.clone();
        for (federate, member) in self.topology.federates().zip(&self.members) {
            let (standing, progress) = (&mut snapshot.federates[federate.index()], &member.progress);
            standing.earliest = self.earliest(federate);
            standing.bound = self.frontier.bound(federate);
            standing.wants = self.awaited_grant(member, standing.earliest);
            standing.is_in_line = self.rota.holds(federate);
            standing.completed = progress.completed;
            standing.granted = progress.granted;
            standing.provisional = progress.provisional;
            standing.owes_confirmation =
                member.inbox.earliest().is_finite() && member.inbox.earliest() <= progress.covered();
            standing.held_bytes = member.inbox.held_bytes();
            match member.flow.paused_for() {
                Some(on) => snapshot.waits.push(Wait { waiter: federate, on, reason: Reason::Backlog }),
                None => self.add_missing_absents(federate, member, &mut snapshot.waits),
            }
        }
    }

    fn awaited_grant(&self, member: &Member, earliest: Tag) -> Option<Tag> {
        let progress = &member.progress;
        // An LTC leaves a promise that is no request, until the NET that follows it.
        let owes_net = progress.request().is_none() && earliest == progress.promise() && !earliest.is_forever();
        let waits = member.traits().is_some() && member.has_inputs && earliest > progress.covered() && !owes_net;
        waits.then(|| member.wanted(self.stop).unwrap_or(Tag::FOREVER))
    }

    /// Inside the tag of a PTAG, a federate needs word from each undelayed sender on a zero-delay cycle.
    fn add_missing_absents(&self, waiter: FederateId, member: &Member, waits: &mut Vec<Wait>) {
        let progress = &member.progress;
        let tag = progress.provisional;
        if tag <= progress.granted.max(progress.completed) || self.frontier.bound(waiter) > tag {
            return;
        }
        let known = member.ports.known_through();
        let is_missing = |sender: FederateId| {
            let can_send =
                self.topology.share_a_cycle(sender, waiter) && self.members[sender.index()].traits().is_some();
            can_send && known.get(&sender).is_none_or(|&latest| latest < tag)
        };
        let undelayed = self.topology.upstream(waiter).iter().filter(|edge| edge.delay == Delay::NONE);
        let missing = undelayed.map(|edge| edge.peer).filter(|&sender| is_missing(sender));
        waits.extend(missing.map(|on| Wait { waiter, on, reason: Reason::Absent(tag) }));
    }
}
