//! On a delayed cycle a federate is held back by its own next event: it might write, and that might
//! come back. One that seldom writes would ask for a grant on every lap. A lease tells it how far
//! the others let it go, and leaves it to count its own output.

use crate::messages::{Lease, ToSession};
use tagline_protocol::{Delay, FederateId, Tag};

use super::{BoundsSolver, TagScheduler};
use crate::Effects;

/// A federate gets a lease after this many grants in a row without output.
const FIRST_PATIENCE: u32 = 2;
const LONGEST_PATIENCE: u32 = 1024;

#[derive(Clone, Copy, Debug, Default)]
pub struct Tenancy {
    silent_grants: u32,
    /// Grows while leases turn out not to be possible, since looking costs a repair of the bounds.
    extra_patience: u32,
}

impl Tenancy {
    pub fn note_output(&mut self) {
        self.silent_grants = 0;
    }
}

impl<F: BoundsSolver> TagScheduler<F> {
    /// Follows a TAG to a federate that is on no zero-delay cycle.
    pub(super) fn offer_lease(&mut self, federate: FederateId, effects: &mut impl Effects) {
        let member = &mut self.members[federate.index()];
        if !self.leases_allowed || !member.has_outputs || !member.has(|h| h.keeps_promises) {
            return;
        }
        member.tenancy.silent_grants += 1;
        if member.tenancy.silent_grants < FIRST_PATIENCE + member.tenancy.extra_patience {
            return;
        }
        let lease = self.lease(federate);
        let member = &mut self.members[federate.index()];
        let extra_patience = if lease.is_some() { 0 } else { 2 * member.tenancy.extra_patience + 1 };
        member.tenancy = Tenancy { silent_grants: 0, extra_patience: extra_patience.min(LONGEST_PATIENCE) };
        lease.inspect(|&lease| member.tell(ToSession::Control(crate::messages::Control::Lease(lease)), effects));
    }

    fn lease(&mut self, federate: FederateId) -> Option<Lease> {
        let (since, own_echo) = (self.earliest(federate), self.frontier.earliest_input(federate));
        let mut earliest_input_if = |earliest| {
            self.frontier.set_earliest(federate, earliest);
            self.frontier.settle(&mut self.probed);
            self.frontier.earliest_input(federate)
        };
        let from_others = earliest_input_if(Tag::FOREVER);
        earliest_input_if(since);
        self.probed.clear();
        let tag = from_others.min(self.members[federate.index()].inbox.first_held()).predecessor();
        // The earliest input moved, so it was the federate's own next event come round.
        let round_trip = (tag > own_echo).then(|| Delay::between(since, own_echo))?;
        (tag > own_echo.after(round_trip)).then_some(Lease { tag, since, cycle_delay: round_trip })
    }
}
