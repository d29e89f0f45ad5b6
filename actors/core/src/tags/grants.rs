//! The rules that say which TAG or PTAG a federate may have. They change nothing.

use tagline_protocol::{FederateId, Tag};

use super::BoundsSolver;
use super::cycles::{CycleState, Cycles};
use super::run::Run;
use super::stop::Stop;
use super::transients::Transients;
use crate::payload::Grant;

/// All that the rules look at. The bounds must be up to date.
pub struct GrantRules<'a, B> {
    pub run: &'a Run<B>,
    pub cycles: &'a Cycles,
    pub transients: &'a Transients,
    pub stop: &'a Stop,
}

impl<B: BoundsSolver> GrantRules<'_, B> {
    /// The grant that is safe for `id` now, if it needs one.
    #[inline]
    pub fn due(&self, id: FederateId) -> Option<Grant> {
        match self.run.topology.cycle_of(id) {
            None => self.off_cycle(id).map(Grant::Final),
            Some(cycle) => self.on_cycle(id, cycle),
        }
    }

    /// The earliest tag at which a message can still be sent to `id`, other than from its own zero-delay cycle.
    #[inline]
    fn earliest_input(&self, id: FederateId) -> Tag {
        self.run.solver.earliest_input(id).min(self.run[id].window.first_held())
    }

    /// A TAG for the latest tag before the earliest input, if that covers an event.
    #[inline]
    fn off_cycle(&self, id: FederateId) -> Option<Tag> {
        let federate = &self.run[id];
        let progress = &federate.progress;
        let latest_safe = self.earliest_input(id).predecessor();
        if latest_safe <= progress.granted || latest_safe < progress.provisional {
            return None;
        }
        let needed = federate.next_needed_tag(self.stop.tag()).filter(|&tag| tag <= latest_safe);
        // A federate whose cycle has been broken may still be inside the tag of its last PTAG.
        let unfinished = Some(progress.provisional).filter(|&tag| tag > progress.granted);
        if federate.has(|habits| habits.needs_exact_grants) {
            return needed.filter(|&tag| tag == self.stop.earliest(id, self.run)).max(unfinished);
        }
        let widest = |tag| self.transients.widest_grant(id, tag, self.stop.tag(), self.run);
        let grant = needed.and_then(widest).max(unfinished.and_then(widest))?;
        Some(grant.min(latest_safe))
    }

    /// A PTAG for the tag at which the cycle meets, or a TAG that ends the last PTAG.
    ///
    /// A cycle is never granted beyond the tag in hand, so that its members can still meet at a stop tag.
    fn on_cycle(&self, id: FederateId, cycle: usize) -> Option<Grant> {
        let federate = &self.run[id];
        let progress = &federate.progress;
        let state = self.cycles.state(cycle);
        let tag = state.tag();
        let meets = !matches!(state, CycleState::BetweenEvents(_));
        if meets && tag > progress.highest_grant() && tag < self.earliest_input(id) {
            if tag < self.cycles.reached_tag(cycle) && self.stop.tag() != Some(tag) {
                // A physical action has come before a PTAG that other members hold. They will send nothing for its
                // tag, not even an ABS, so the member that has the action must not wait for them.
                let has_the_event = federate.next_needed_tag(self.stop.tag()) == Some(tag);
                return has_the_event.then_some(Grant::Final(tag));
            }
            if self.transients.is_starting_upstream_of(id, tag, self.run) {
                return None;
            }
            return Some(Grant::Provisional(tag));
        }
        if tag.is_forever() && federate.has(|habits| habits.ends_when_granted_forever) {
            return (tag > progress.granted).then_some(Grant::Final(tag));
        }
        // The cycle has moved on, and this member may be waiting for an ABS that nobody will send.
        let may_be_blocked = progress.has_open_ptag() && progress.provisional < tag;
        may_be_blocked.then_some(Grant::Final(progress.provisional))
    }
}
