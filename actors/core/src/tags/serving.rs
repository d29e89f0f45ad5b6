//! The end of a turn: each dirty federate is sent its messages, its grant and the stop tag.

use tagline_protocol::FederateId;

use super::grants::GrantRules;
use super::{BoundsSolver, TagScheduler};
use crate::Effects;
use crate::messages::{Failure, Mail, ToFederation};
use crate::names::name;
use crate::payload::Grant;

impl<B: BoundsSolver> TagScheduler<B> {
    pub(super) fn regulate_senders(&mut self, effects: &mut impl Effects) {
        let turn_size = self.grant_queue.turn_size();
        for (sender, reason) in self.back_pressure.regulate(&mut self.run, &self.stop, turn_size, effects) {
            self.expel(sender, reason, effects);
        }
    }

    /// Serves those who are dirty, and then some of those whose grant waits in the queue.
    pub(super) fn serve_turn(&mut self, effects: &mut impl Effects) {
        self.grant_queue.begin_turn();
        for index in 0..self.run.dirty.listed().len() {
            self.serve(self.run.dirty.listed()[index], effects);
        }
        self.grant_queue.begin_queued();
        while let Some(federate) = self.grant_queue.pop() {
            self.run.dirty.mark(federate);
            self.serve(federate, effects);
        }
    }

    fn serve(&mut self, id: FederateId, effects: &mut impl Effects) {
        if !self.run[id].is_running() {
            return;
        }
        // Its first grant goes alone, ahead of anything that could wake it.
        if self.run[id].must_not_be_woken() {
            let grant = if self.run[id].has_yet_to_begin() { None } else { self.due_grant(id, effects) };
            if self.must_queue(id, grant) {
                return;
            }
            self.deliver(id, grant, effects);
        }
        if !self.run[id].must_not_be_woken() {
            let federate = &mut self.run[id];
            federate.release_early_absents();
            if federate.window.needs_refill() {
                federate.window.refill(effects.now().uptime, &mut federate.outbox);
            }
            let grant = self.due_grant(id, effects);
            if self.must_queue(id, grant) {
                return;
            }
            self.cycles.close_silent_ports(id, grant, &mut self.run);
            if grant.is_none() && self.run[id].outbox_can_wait() {
                self.flush_timer.add(id, effects);
            } else {
                self.deliver(id, grant, effects);
            }
            if grant.is_some() && self.leases.is_due(id, &self.run) {
                self.leases.offer(id, self.earliest(id), &mut self.run, effects);
            }
        }
        self.stop.announce(id, &mut self.run, effects);
    }

    #[inline]
    fn due_grant(&mut self, id: FederateId, effects: &impl Effects) -> Option<Grant> {
        let is_limited = self.lead_limits.applies_to(id);
        if !self.run[id].has_inputs && !is_limited {
            return None;
        }
        let rules = GrantRules { run: &self.run, cycles: &self.cycles, transients: &self.transients, stop: &self.stop };
        let grant = rules.due(id)?;
        if is_limited && self.stop.tag().is_none() {
            return self.lead_limits.limit(id, grant, &self.run, effects);
        }
        Some(grant)
    }

    /// A zero-delay cycle moves as one, so its members gain nothing by waiting.
    fn must_queue(&mut self, id: FederateId, grant: Option<Grant>) -> bool {
        grant.is_some() && !self.run[id].ever_on_cycle && !self.grant_queue.admits(id)
    }

    /// Every grant goes out here. One that would break a guarantee ends the federation instead.
    #[inline]
    fn deliver(&mut self, id: FederateId, grant: Option<Grant>, effects: &mut impl Effects) {
        if let Some(grant) = grant {
            if !self.run[id].may_be_granted(grant) {
                return self.refuse_grant(id, grant, effects);
            }
            self.cycles.note_grant(id, grant, &self.run);
        }
        self.run[id].deliver(grant, effects);
    }

    #[cold]
    fn refuse_grant(&self, id: FederateId, grant: Grant, effects: &mut impl Effects) {
        let (Grant::Final(tag) | Grant::Provisional(tag)) = grant;
        let reason = format!(
            "it was about to grant {} to {}, which was granted {} and has a message held for {}",
            self.run.elapsed(tag),
            name(&self.run.settings, id),
            self.run.elapsed(self.run[id].progress.highest_grant()),
            self.run.elapsed(self.run[id].window.first_held()),
        );
        effects.send(Mail::Federation(ToFederation::Abort(Failure::Internal(reason))));
    }
}
