//! Chooses each newcomer's first tag, beyond all that it could otherwise disturb.

use std::collections::{BTreeMap, BTreeSet};

use tagline_protocol::{FederateId, Tag};

use crate::Effects;
use crate::messages::{Mail, Reservation, Reservations, ToFederation};
use crate::tags::BoundsSolver;
use crate::tags::federate::TagFederate;
use crate::tags::run::Run;

#[derive(Clone, Debug, Default)]
pub struct FirstTags {
    /// Those that have a first tag and do not run yet.
    reserved: BTreeSet<FederateId>,
    /// Those of them that the Federation has not been told of, each with the cycle members that may have yet to finish
    /// all earlier tags. The newcomer would send no ABS for those.
    unconfirmed: BTreeMap<FederateId, Vec<FederateId>>,
}

impl FirstTags {
    pub fn reserved(&self) -> impl Iterator<Item = FederateId> {
        self.reserved.iter().copied()
    }

    pub fn is_unconfirmed(&self, id: FederateId) -> bool {
        self.unconfirmed.contains_key(&id)
    }

    pub fn unconfirmed_tags<B>(&self, run: &Run<B>) -> impl Iterator<Item = Tag> {
        self.unconfirmed.keys().map(|&id| run[id].progress.first)
    }

    pub fn note_change(&mut self, id: FederateId, federate: &TagFederate) {
        if !federate.is_reserved() {
            self.reserved.remove(&id);
            self.unconfirmed.remove(&id);
        }
    }

    pub fn reserve<B>(&mut self, reservations: Reservations, run: &mut Run<B>) {
        let Reservations { topology, newcomers, cycle_transients } = reservations;
        let grants = run.federates.iter().map(|it| it.progress.highest_grant().max(it.covered_by_departed));
        let covered = topology.latest_covered(grants.collect());
        for &Reservation { federate, proposal, .. } in &newcomers {
            let taken = covered[federate.index()].max(run[federate].latest_used);
            set_first_tag(federate, taken.successor().max(proposal).max(run.start), run);
        }
        // A cycle would wait in vain for an ABS from a transient that starts later.
        let starts = cycle_transients.iter().map(|&id| run[id].progress.first);
        let latest_start = starts.filter(|first| first.is_finite()).max().unwrap_or(Tag::NEVER);
        for Reservation { federate, mut impact, .. } in newcomers {
            if impact.reaches_cycle {
                set_first_tag(federate, run[federate].progress.first.max(latest_start), run);
            }
            if run[federate].progress.first.is_forever() {
                impact.cycle_members.clear();
            }
            run.dirty.mark(federate);
            self.reserved.insert(federate);
            self.unconfirmed.insert(federate, impact.cycle_members);
        }
    }

    /// Tells the Federation of those that wait for nobody any more. Returns whether there were any.
    pub fn confirm<B: BoundsSolver>(&mut self, run: &Run<B>, effects: &mut impl Effects) -> bool {
        let unconfirmed_before = self.unconfirmed.len();
        self.unconfirmed.retain(|&federate, behind| {
            let first = run[federate].progress.first;
            let has_passed = |member: &mut FederateId| run[*member].is_away() || run.solver.bound(*member) >= first;
            while behind.pop_if(has_passed).is_some() {}
            if behind.is_empty() {
                effects.send(Mail::Federation(ToFederation::Reserved { federate, first }));
            }
            !behind.is_empty()
        });
        self.unconfirmed.len() < unconfirmed_before
    }
}

/// A native federate starts at the beginning of an instant, as it does at the start of a run.
fn set_first_tag<B>(id: FederateId, earliest: Tag, run: &mut Run<B>) {
    let is_within_instant = earliest.is_finite() && earliest.microstep() > 0;
    if is_within_instant && run.is_native_transient(id) {
        run[id].reserve(earliest.end_of_instant().successor());
    } else {
        run[id].reserve(earliest);
    }
}
