//! Transient federates. One that is away may return at any moment, so it counts as a source whose next event is the
//! present time ([`returns`]). The ordinary rules then hold its downstreams to the clock, and a newcomer starts beyond
//! every grant that it could disturb ([`first_tags`]).

mod first_tags;
mod returns;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::time::Duration;

use first_tags::FirstTags;
use returns::Returns;
use tagline_config::Pacing;
use tagline_protocol::{Delay, FederateId, MessageHeader, Tag};

use super::BoundsSolver;
use super::run::Run;
use crate::Effects;
use crate::messages::Reservations;
use crate::topology::{PortConnection, Topology};

#[derive(Clone, Debug, Default)]
pub struct Transients {
    ids: Vec<FederateId>,
    /// By federate id: whether it is a stock transient, or any transient reaches it. Empty if there is no transient.
    is_reached: Vec<bool>,
    returns: Returns,
    first_tags: FirstTags,
    /// By receiver and port, for the connections from native transients.
    delays: BTreeMap<(FederateId, u16), Delay>,
}

impl Transients {
    pub fn new<B>(run: &Run<B>, connections: &[PortConnection]) -> Self {
        let ids: Vec<_> = FederateId::all(run.federates.len()).filter(|&id| run[id].transient).collect();
        if ids.is_empty() {
            return Self::default();
        }
        let outputs = connections.iter().filter(|connection| run.is_native_transient(connection.from));
        let delays = outputs.map(|connection| ((connection.to, connection.number), connection.delay)).collect();
        Self { ids, returns: Returns::new(run), delays, ..Self::default() }
    }

    pub fn change_topology<B>(&mut self, run: &Run<B>) {
        if !self.ids.is_empty() {
            let (natives, mut roots): (Vec<_>, Vec<_>) = self.ids.iter().partition(|&&id| run.is_native_transient(id));
            roots.extend(natives.into_iter().flat_map(|id| run.topology.downstream(id)).map(|edge| edge.peer));
            self.is_reached = run.topology.closure(roots, Topology::downstream);
            self.returns.outdate();
        }
    }

    pub fn deadline(&self) -> Option<Duration> {
        self.returns.deadline()
    }

    /// The earliest tag at which the bounds must allow for a new instance under this id.
    #[inline]
    pub fn earliest_return(&self, id: FederateId) -> Tag {
        self.returns.bound(id)
    }

    /// The earliest tag at which a new instance may start under this id, for the status.
    pub fn earliest_start(&self, id: FederateId) -> Tag {
        self.returns.earliest_start(id)
    }

    #[inline]
    pub fn note_change<B>(&mut self, id: FederateId, run: &Run<B>) {
        if run[id].transient {
            self.returns.note_change(id, run);
            self.first_tags.note_change(id, &run[id]);
        }
    }

    /// Notes a message of a transient's own. A successor must not write for the same tag.
    pub fn note_output<B>(&self, from: FederateId, header: MessageHeader, run: &mut Run<B>) {
        let written = match self.delays.get(&(header.destination, header.port)) {
            Some(&delay) => header.tag.before(delay),
            // The delays of a stock federate's ports are not known, so its last NET stands for the tag that it was at.
            None => header.tag.min(run[from].progress.last_net),
        };
        // A delay leads to the same tag from any microstep of the instant.
        run[from].latest_used = run[from].latest_used.max(written.end_of_instant());
    }

    /// The widest grant for a federate that needs the tag `needed`, or `None` if it can have none.
    ///
    /// A newcomer must start beyond the grants of all whom it reaches. So none of those is granted more of the future
    /// than it asked for, and FOREVER only if that ends it.
    #[inline]
    pub fn widest_grant<B>(&self, id: FederateId, needed: Tag, stop: Option<Tag>, run: &Run<B>) -> Option<Tag> {
        if !self.is_reached(id) || stop.is_some() {
            Some(Tag::FOREVER)
        } else if needed.is_forever() {
            run[id].has(|habits| habits.ends_when_granted_forever).then_some(needed)
        } else if run.settings.pacing == Pacing::FlatOut && !run.has_stock_transients {
            Some(needed)
        } else {
            Some(needed.max(self.returns.present()))
        }
    }

    /// Whether `id` runs, or has had its first tag confirmed and is about to.
    pub fn has_first_tag<B>(&self, id: FederateId, run: &Run<B>) -> bool {
        !run[id].is_away() && !self.first_tags.is_unconfirmed(id)
    }

    /// Whether an undelayed sender that `id` still takes for absent is about to start at `tag` or before.
    pub fn is_starting_upstream_of<B>(&self, id: FederateId, tag: Tag, run: &Run<B>) -> bool {
        let mut starting = self.first_tags.reserved().filter(|&sender| run[sender].progress.first <= tag);
        starting.any(|sender| run.topology.delay(sender, id) == Some(Delay::NONE))
    }

    pub fn reserve<B>(&mut self, reservations: Reservations, run: &mut Run<B>) {
        for newcomer in &reservations.newcomers {
            self.returns.set_retired(newcomer.federate, false);
        }
        self.first_tags.reserve(reservations, run);
    }

    pub fn retire<B>(&mut self, id: FederateId, run: &mut Run<B>) {
        self.returns.set_retired(id, true);
        run.dirty.mark(id);
    }

    /// Marks those whose bounds move with the clock, if somebody waits for that.
    #[inline]
    pub fn follow_clock<B>(&mut self, run: &mut Run<B>, effects: &impl Effects) {
        if !self.ids.is_empty() {
            self.returns.begin_turn(&self.ids, run, effects.now());
        }
    }

    /// Confirms the newcomers' first tags that are due, and sets the timer. Returns whether it confirmed any.
    #[inline]
    pub fn end_turn<B: BoundsSolver>(&mut self, run: &Run<B>, stop: Option<Tag>, effects: &mut impl Effects) -> bool {
        if self.ids.is_empty() {
            return false;
        }
        let has_confirmed = self.first_tags.confirm(run, effects);
        if stop.is_some() {
            self.returns.cancel_timer();
        } else {
            let receivers = run.dirty.listed().iter().filter(|&&id| self.is_reached[id.index()] && run[id].has_inputs);
            let needed = receivers.filter_map(|&id| run[id].next_needed_tag(None));
            self.returns.set_timer(needed.chain(self.first_tags.unconfirmed_tags(run)), effects.now());
        }
        has_confirmed
    }

    #[inline]
    fn is_reached(&self, id: FederateId) -> bool {
        self.is_reached.get(id.index()) == Some(&true)
    }
}
