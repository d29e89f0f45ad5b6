//! Takes a federate out of the run, and finds what it leaves behind.

use std::cell::LazyCell;
use std::collections::BTreeSet;

use tagline_protocol::{Delay, FederateId};

use super::{BoundsSolver, TagScheduler};
use crate::Effects;
use crate::messages::{DepartureReport, Mail, ToFederation};
use crate::topology::Edge;

impl<F: BoundsSolver> TagScheduler<F> {
    pub(super) fn leave(&mut self, federate: FederateId) {
        let report = self.expelled.remove(&federate).unwrap_or_else(|| self.remains_of(federate));
        self.leavers.push((federate, report));
        self.remove(federate);
    }

    /// Stops listening to a federate that broke its word. The Federation answers with a `Leave`.
    pub(super) fn expel_for(&mut self, federate: FederateId, reason: String, effects: &mut impl Effects) {
        self.expelled.insert(federate, self.remains_of(federate));
        self.remove(federate);
        effects.send(Mail::Federation(ToFederation::Expel { federate, reason }));
    }

    fn remains_of(&self, federate: FederateId) -> DepartureReport {
        let member = &self.members[federate.index()];
        let work_undone = member.traits().is_some() && member.left_work_undone(self.stop);
        DepartureReport {
            work_undone,
            blocked_peers: self.stranded_by(federate).into_iter().collect(),
            ..Default::default()
        }
    }

    /// A survivor on a zero-delay cycle can be spared the wait for the leaver's ports only if we know their numbers.
    fn stranded_by(&self, leaver: FederateId) -> Option<FederateId> {
        let member = &self.members[leaver.index()];
        if !self.ever_on_cycle[leaver.index()] || member.transient {
            return None;
        }
        let in_first_tag = member.progress.promise() <= member.progress.first;
        let waits_blindly = |peer: FederateId| {
            let receiver = &self.members[peer.index()];
            // The settings name every port of a native federate.
            let is_wired = member.has(|h| h.keeps_promises) || receiver.has(|h| h.keeps_promises);
            let has_unknown_port = !is_wired && (in_first_tag || !receiver.ports.has_heard_from(leaver));
            receiver.traits().is_some() && has_unknown_port && !self.hears_of_departures(peer)
        };
        let survives = |edge: &Edge| edge.delay == Delay::NONE && edge.peer != leaver;
        let receivers = self.topology.downstream(leaver).iter().filter(|edge| survives(edge)).map(|edge| edge.peer);
        let has_other_input = |peer| self.topology.upstream(peer).iter().any(survives);
        // Finding the cycles costs time for every federate, so it comes last.
        let on_cycles = LazyCell::new(|| BTreeSet::from_iter(self.topology.cycles_among(survives).concat()));
        receivers.filter(|&peer| waits_blindly(peer) && has_other_input(peer)).find(|peer| on_cycles.contains(peer))
    }

    fn remove(&mut self, federate: FederateId) {
        self.members[federate.index()].dismiss();
        self.transients.note_presence(federate, &self.members[federate.index()]);
        self.touched.mark(federate);
    }
}
