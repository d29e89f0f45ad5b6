//! Leases. On a delayed cycle a federate is held back by its own next event: it might write, and that might come back.
//! One that seldom writes would ask for a grant on every lap. A lease tells it how far the others let it go, and leaves
//! it to allow for its own output.

use tagline_config::Suppression;
use tagline_protocol::{Delay, FederateId, Tag};

use super::BoundsSolver;
use super::run::Run;
use crate::messages::{Control, Lease};
use crate::{DirtySet, Effects};

/// A federate is offered a lease after this many grants in a row without output.
const FIRST_WAIT: u32 = 2;
const LONGEST_BACKOFF: u32 = 1024;

#[derive(Clone, Copy, Debug, Default)]
struct LeaseBackoff {
    silent_grants: u32,
    /// How many more to wait for. It grows while no lease is possible, since each try costs an update of the bounds.
    backoff: u32,
}

#[derive(Clone, Debug, Default)]
pub struct Leases {
    /// By federate id. Empty while no lease may be given.
    backoffs: Vec<LeaseBackoff>,
    /// Takes the marks of an update that is undone at once.
    ignored: DirtySet,
}

impl Leases {
    /// A lease cannot be taken back, so there is none if a transient may come.
    pub fn new<B>(run: &Run<B>) -> Self {
        let has_takers = run.federates.iter().any(|federate| federate.has(|habits| habits.takes_leases));
        if run.settings.suppression == Suppression::None || run.has_transients || !has_takers {
            return Self::default();
        }
        Self { backoffs: vec![LeaseBackoff::default(); run.federates.len()], ignored: DirtySet::default() }
    }

    /// No more are given, since a stop tag may come.
    pub fn end(&mut self) {
        self.backoffs.clear();
    }

    #[inline]
    pub fn note_output(&mut self, sender: FederateId) {
        if let Some(backoff) = self.backoffs.get_mut(sender.index()) {
            backoff.silent_grants = 0;
        }
    }

    /// Counts a grant to `id`. Returns whether to [`offer`](Self::offer) it a lease.
    #[inline]
    pub fn is_due<B>(&mut self, id: FederateId, run: &Run<B>) -> bool {
        let Some(backoff) = self.backoffs.get_mut(id.index()) else { return false };
        let federate = &run[id];
        let may_gain = federate.has_inputs && federate.has_outputs && run.topology.cycle_of(id).is_none();
        if !may_gain || !federate.has(|habits| habits.takes_leases) {
            return false;
        }
        backoff.silent_grants += 1;
        backoff.silent_grants >= FIRST_WAIT + backoff.backoff
    }

    /// Sends `id`, whose next event is at `earliest`, a lease if one would let it go further.
    pub fn offer<B: BoundsSolver>(
        &mut self,
        id: FederateId,
        earliest: Tag,
        run: &mut Run<B>,
        effects: &mut impl Effects,
    ) {
        let backoff = match self.find(id, earliest, run) {
            Some(lease) => {
                run[id].send_control(Control::Lease(lease), effects);
                0
            }
            None => (2 * self.backoffs[id.index()].backoff + 1).min(LONGEST_BACKOFF),
        };
        self.backoffs[id.index()] = LeaseBackoff { silent_grants: 0, backoff };
    }

    fn find<B: BoundsSolver>(&mut self, id: FederateId, since: Tag, run: &mut Run<B>) -> Option<Lease> {
        // At the end of an instant a microstep carries into the time, and would be measured as a nanosecond's delay.
        if since.microstep() > u32::MAX / 2 {
            return None;
        }
        let earliest_input = run.solver.earliest_input(id);
        run.solver.set_earliest(id, Tag::FOREVER);
        run.solver.settle(&mut self.ignored);
        let from_others = run.solver.earliest_input(id);
        run.solver.set_earliest(id, since);
        run.solver.settle(&mut self.ignored);
        self.ignored.clear();

        let tag = from_others.min(run[id].window.first_held()).predecessor();
        if tag <= earliest_input {
            return None;
        }
        // Leaving out its own events raised its earliest input. So that input is its own output, returning around a cycle.
        let cycle_delay = Delay::between(since, earliest_input);
        let saves_a_lap = tag > earliest_input.after(cycle_delay);
        saves_a_lap.then_some(Lease { tag, since, cycle_delay })
    }
}
