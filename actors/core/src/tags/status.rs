//! The scheduler's part of a snapshot.

use tagline_protocol::{Delay, FederateId, Tag};

use super::federate::TagFederate;
use super::run::Run;
use super::{BoundsSolver, TagScheduler};
use crate::status::{Reason, Snapshot, Wait};

impl<B: BoundsSolver> TagScheduler<B> {
    pub(super) fn describe_federates(&self, snapshot: &mut Snapshot) {
        snapshot.topology = self.run.topology.clone();
        for (id, federate) in self.run.topology.federates().zip(&self.run.federates) {
            let status = &mut snapshot.federates[id.index()];
            let progress = &federate.progress;
            let next_message = federate.window.earliest();
            let earliest_start = self.stop.tag().map_or(self.transients.earliest_start(id), |_| Tag::FOREVER);
            status.earliest = self.earliest(id).min(earliest_start);
            status.bound = self.run.solver.bound(id).min(earliest_start);
            status.wants = awaited_grant(federate, self.stop.earliest(id, &self.run), self.stop.tag());
            status.has_grant_queued = self.grant_queue.contains(id);
            status.completed = progress.completed;
            status.granted = progress.granted;
            status.provisional = progress.provisional;
            status.owes_confirmation = next_message.is_finite() && next_message <= progress.highest_grant();
            status.held_bytes = federate.window.held_bytes();
            let held_back_for =
                self.lead_limits.waits_for(id).filter(|_| federate.is_running() && self.stop.tag().is_none());
            match self.back_pressure.paused_for(id).or(held_back_for) {
                Some(on) => snapshot.waits.push(Wait { waiter: id, on, reason: Reason::Backlog }),
                None => add_missing_absents(id, &self.run, &mut snapshot.waits),
            }
        }
    }
}

/// The tag for which a federate waits to be granted, or `None` if the next move is its own.
fn awaited_grant(federate: &TagFederate, earliest: Tag, stop: Option<Tag>) -> Option<Tag> {
    let progress = &federate.progress;
    // An LTC leaves a promise that is no request, until the NET that follows it.
    let owes_net = progress.request().is_none() && earliest == progress.promise() && !earliest.is_forever();
    let waits = federate.is_running() && federate.has_inputs && earliest > progress.highest_grant() && !owes_net;
    waits.then(|| federate.next_needed_tag(stop).unwrap_or(Tag::FOREVER))
}

/// Inside the tag of a PTAG, a federate needs a message or an ABS from each undelayed sender on its cycle.
fn add_missing_absents<B: BoundsSolver>(waiter: FederateId, run: &Run<B>, waits: &mut Vec<Wait>) {
    let tag = run[waiter].progress.provisional;
    if !run[waiter].progress.has_open_ptag() || run.solver.bound(waiter) > tag {
        return;
    }
    let known = run[waiter].ports.known_through();
    for edge in run.topology.upstream(waiter) {
        let on = edge.peer;
        let can_send = edge.delay == Delay::NONE && run.topology.share_a_cycle(on, waiter) && run[on].is_running();
        if can_send && known.get(&on).is_none_or(|&latest| latest < tag) {
            waits.push(Wait { waiter, on, reason: Reason::Absent(tag) });
        }
    }
}
