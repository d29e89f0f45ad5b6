//! The scheduler's part in a requested stop: what the federates may still write, and when each is told the stop tag.

use tagline_protocol::{FederateId, Tag};

use super::BoundsSolver;
use super::federate::TagFederate;
use super::run::Run;
use crate::Effects;
use crate::messages::Control;

#[derive(Clone, Debug, Default)]
pub struct Stop {
    /// The first request. The stop tag will be this or later.
    requested: Option<Tag>,
    is_voting: bool,
    tag: Option<Tag>,
    /// By federate id, once the tag is fixed: whether the federate has yet to be told it.
    is_untold: Vec<bool>,
}

impl Stop {
    /// The stop tag, once it is fixed.
    #[inline]
    pub fn tag(&self) -> Option<Tag> {
        self.tag
    }

    /// The stop tag, if it is fixed and `id` has yet to be told it.
    pub fn withheld_from(&self, id: FederateId) -> Option<Tag> {
        self.tag.filter(|_| self.is_untold[id.index()])
    }

    pub fn is_voting(&self) -> bool {
        self.is_voting
    }

    pub fn note_request<B>(&mut self, tag: Tag, run: &mut Run<B>) {
        if self.requested.is_none() {
            self.requested = Some(tag);
            for &member in run.topology.zero_delay_cycles().iter().flatten() {
                run.dirty.mark(member);
            }
        }
    }

    pub fn open_vote(&mut self) {
        self.is_voting = true;
    }

    /// Fixes the stop tag, and discards the held messages beyond it. Returns how many those were.
    pub fn fix<B>(&mut self, tag: Tag, run: &mut Run<B>) -> u64 {
        self.tag = Some(tag);
        self.is_voting = false;
        self.is_untold = vec![true; run.federates.len()];
        let mut discarded = 0;
        for id in run.topology.federates() {
            discarded += run[id].window.discard_after(tag);
            run[id].ports.discard_after(tag);
            run.dirty.mark(id);
        }
        discarded
    }

    /// The earliest tag at which `id` can write without further input, allowing for its shutdown.
    #[inline]
    pub fn earliest<B>(&self, id: FederateId, run: &Run<B>) -> Tag {
        let federate = &run[id];
        if federate.is_away() {
            return Tag::FOREVER;
        }
        match (self.tag, self.requested) {
            (Some(stop), _) if has_shut_down(federate, stop) => Tag::FOREVER,
            // Shutdown reactions may write, whatever the NETs said.
            (Some(stop), _) => federate.earliest().min(stop),
            // A cycle waits for the outcome of the vote, since each further PTAG would raise the stop tag.
            (None, Some(requested)) if run.topology.cycle_of(id).is_some() => federate.earliest().min(requested),
            (None, _) => federate.earliest(),
        }
    }

    /// Tells `id` the stop tag, unless it must first get what its upstreams write as they shut down.
    ///
    /// A federate that already holds a grant for the stop tag would run it at once. Until it is told the tag, its own
    /// vote keeps it waiting.
    #[inline]
    pub fn announce<B: BoundsSolver>(&mut self, id: FederateId, run: &mut Run<B>, effects: &mut impl Effects) {
        let Some(stop) = self.tag else { return };
        let may_be_told = run[id].progress.highest_grant() < stop || run.solver.earliest_input(id) > stop;
        if self.is_untold[id.index()] && may_be_told && !run[id].must_not_be_woken() {
            self.is_untold[id.index()] = false;
            // The outbox may hold messages beyond the stop tag, which would be fatal behind STOP_GRANTED.
            run[id].deliver(None, effects);
            run[id].send_control(Control::StopGranted(stop), effects);
        }
    }
}

/// Whether a federate has run its shutdown, although it may stay connected.
fn has_shut_down(federate: &TagFederate, stop: Tag) -> bool {
    let progress = &federate.progress;
    if federate.has(|habits| habits.confirms_shutdown) {
        return progress.completed >= stop;
    }
    // A NET for FOREVER alone may be from before it knew of the stop. But it cannot get from the stop tag, or from a
    // later one, to FOREVER without running the stop tag.
    progress.last_net.is_forever() && progress.last_finite_net >= stop
}
