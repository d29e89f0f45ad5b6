//! The scheduler's part of a snapshot.

use tagline_protocol::Tag;

use super::federate::TagFederate;
use super::{BoundsSolver, TagScheduler};
use crate::status::{CyclePort, Reason, Snapshot, Wait};

impl<B: BoundsSolver> TagScheduler<B> {
    pub(super) fn describe_federates(&self, snapshot: &mut Snapshot) {
        snapshot.topology = self.run.topology.clone();
        snapshot.stop = self.stop.tag();
        let is_stopping = self.stop.is_voting() || self.stop.tag().is_some();
        for (id, federate) in self.run.topology.federates().zip(&self.run.federates) {
            let status = &mut snapshot.federates[id.index()];
            let progress = &federate.progress;
            let next_message = federate.window.earliest();
            let earliest_start = self.stop.tag().map_or(self.transients.earliest_start(id), |_| Tag::FOREVER);
            status.earliest = self.earliest(id).min(earliest_start);
            status.is_idle_transient = federate.transient && self.stop.earliest(id, &self.run).is_forever();
            status.bound = self.run.solver.bound(id).min(earliest_start);
            status.wants = awaited_grant(federate, self.stop.earliest(id, &self.run), self.stop.tag());
            // Until it is told the stop tag, its own vote holds it back.
            if status.wants.is_none() && federate.is_running() {
                status.wants = self.stop.withheld_from(id);
            }
            status.first = progress.first;
            status.quiet_until = quiet_until(federate);
            status.has_grant_queued = self.grant_queue.contains(id);
            status.completed = progress.completed;
            status.granted = progress.granted;
            status.provisional = progress.provisional;
            status.owes_confirmation = next_message.is_finite() && next_message <= progress.highest_grant();
            status.next_message = next_message;
            status.held_bytes = federate.window.held_bytes();
            let held_back_for = self.lead_limits.waits_for(id).filter(|_| federate.is_running() && !is_stopping);
            if let Some(on) = self.back_pressure.paused_for(id).or(held_back_for) {
                snapshot.waits.push(Wait { waiter: id, on, reason: Reason::Backlog });
            }
            if self.run.topology.cycle_of(id).is_some() {
                let describe = |(port, sender, known)| CyclePort { receiver: id, port, sender, known };
                snapshot.cycle_ports.extend(federate.ports.arrivals().map(describe));
            }
        }
    }
}

/// The tag for which a federate waits to be granted, or `None` if the next move is its own.
fn awaited_grant(federate: &TagFederate, earliest: Tag, stop: Option<Tag>) -> Option<Tag> {
    let progress = &federate.progress;
    // An LTC leaves a promise that is no request, until the NET that follows it.
    let owes_net = progress.request().is_none() && earliest == progress.promise() && !earliest.is_forever()
        || federate.has_yet_to_begin();
    let waits = federate.is_running() && federate.has_inputs && earliest > progress.highest_grant() && !owes_net;
    waits.then(|| federate.next_needed_tag(stop).unwrap_or(Tag::FOREVER))
}

/// TypeScript reports only what it needs a grant for, and so does any federate with no outputs. A native one may put
/// even that off, if it is open to external events.
fn quiet_until(federate: &TagFederate) -> Tag {
    // Until its first LTC, TypeScript behaves as any other.
    let may_be_typescript =
        federate.has(|habits| habits.runs_without_grant) && federate.progress.completed > Tag::NEVER;
    if federate.has_outputs && !may_be_typescript {
        Tag::NEVER
    } else if federate.has_inputs && !federate.has(|habits| habits.follows_pacing) {
        federate.progress.granted
    } else {
        Tag::FOREVER
    }
}
