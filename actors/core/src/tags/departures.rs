//! Takes federates out of the run, and accounts for every message that is not delivered.

use std::collections::BTreeMap;
use std::mem;

use tagline_config::Pacing;
use tagline_protocol::{Delay, FederateId, Tag};

use super::federate::TagFederate;
use super::run::Run;
use crate::Effects;
use crate::messages::{Control, Departure, DepartureReport, Mail, ToFederation, ToSession, Undelivered};
use crate::payload::{Delivery, Grant};
use crate::topology::Edge;

/// What a message for a persistent federate that has left means.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Gone {
    Resigned,
    /// It did not resign, so the first such message loses it.
    WithoutResigning,
    /// The Federation has been told of an unhandled message.
    Reported,
}

#[derive(Clone, Debug, Default)]
pub struct Departures {
    /// Since the last report. Each message's sender and receiver both leave after it, so none is missed.
    pub undelivered: Undelivered,
    /// By receiver, those of them that were for a transient that was away.
    missed: BTreeMap<FederateId, u64>,
    gone: BTreeMap<FederateId, Gone>,
    /// Departures to confirm, once this turn's deliveries are on their way.
    unconfirmed: Vec<(FederateId, DepartureReport)>,
    /// What those who were expelled left behind, until their `Leave` comes.
    expelled: BTreeMap<FederateId, DepartureReport>,
}

impl Departures {
    pub fn leave<B>(
        &mut self,
        id: FederateId,
        departure: Departure,
        run: &mut Run<B>,
        stop: Option<Tag>,
        effects: &impl Effects,
    ) {
        let report = match self.expelled.remove(&id) {
            Some(report) => report,
            None => self.remove(id, departure, run, stop, effects),
        };
        // One that was expelled is marked again, since that may have come after its turn's update of the bounds.
        run.dirty.mark(id);
        self.unconfirmed.push((id, report));
    }

    pub fn expel<B>(
        &mut self,
        federate: FederateId,
        reason: String,
        run: &mut Run<B>,
        stop: Option<Tag>,
        effects: &mut impl Effects,
    ) {
        let report = self.remove(federate, Departure::Lost, run, stop, effects);
        self.expelled.insert(federate, report);
        run.dirty.mark(federate);
        effects.send(Mail::Federation(ToFederation::Expel { federate, reason }));
    }

    /// Counts a message for a federate that is not there.
    pub fn note_dropped(&mut self, from: FederateId, to: FederateId, is_transient: bool, effects: &mut impl Effects) {
        if is_transient {
            return self.note_missed(to, 1);
        }
        let gone = self.gone.entry(to).or_insert(Gone::WithoutResigning);
        if *gone == Gone::Resigned {
            self.undelivered.receiver_resigned += 1;
            return;
        }
        self.undelivered.receiver_lost += 1;
        if *gone == Gone::WithoutResigning {
            *gone = Gone::Reported;
            // The Federation must hear of the departure first.
            let report = self.unconfirmed.iter_mut().find(|(id, _)| *id == to).map(|(_, report)| report);
            match report.or(self.expelled.get_mut(&to)) {
                Some(report) => report.unhandled_from = Some(from),
                None => effects.send(Mail::Federation(ToFederation::Unhandled { from, to })),
            }
        }
    }

    /// Tells the Federation of this turn's departures.
    #[inline]
    pub fn confirm<B>(&mut self, run: &Run<B>, effects: &mut impl Effects) {
        for (federate, mut report) in self.unconfirmed.drain(..) {
            tell_receivers(federate, run, effects);
            report.undelivered = mem::take(&mut self.undelivered);
            report.missed = mem::take(&mut self.missed);
            effects.send(Mail::Federation(ToFederation::Left { federate, report }));
        }
    }

    fn note_missed(&mut self, transient: FederateId, count: u64) {
        self.undelivered.receiver_absent += count;
        *self.missed.entry(transient).or_default() += count;
    }

    fn remove<B>(
        &mut self,
        id: FederateId,
        departure: Departure,
        run: &mut Run<B>,
        stop: Option<Tag>,
        effects: &impl Effects,
    ) -> DepartureReport {
        let mut report = DepartureReport { work_undone: has_events_left(&run[id]), ..DepartureReport::default() };
        if departure != Departure::Resigned {
            report.blocked_peers = blocked_peers(id, run);
        }
        if run.has_transients {
            keep_newcomers_beyond(id, run, effects);
        }
        // A native transient may go in any way.
        let departure = if run.is_native_transient(id) { Departure::Resigned } else { departure };
        let federate = &mut run[id];
        let unconfirmed = federate.window.take_unconfirmed(stop);
        self.undelivered.beyond_stop += unconfirmed.beyond_stop;
        let gone = match departure {
            Departure::Resigned | Departure::Silent { asked_to_leave: true } if federate.transient => {
                self.note_missed(id, unconfirmed.others);
                Gone::Resigned
            }
            Departure::Resigned => {
                self.undelivered.receiver_resigned += unconfirmed.others;
                Gone::Resigned
            }
            Departure::Silent { .. } | Departure::Lost => {
                self.undelivered.receiver_lost += unconfirmed.others;
                report.unhandled_from = unconfirmed.sender;
                if unconfirmed.sender.is_some() { Gone::Reported } else { Gone::WithoutResigning }
            }
        };
        self.gone.insert(id, gone);
        federate.dismiss();
        report
    }
}

/// Keeps a successor from repeating the tags that the `leaver` ran, and any newcomer from causing an input for them.
fn keep_newcomers_beyond<B>(leaver: FederateId, run: &mut Run<B>, effects: &impl Effects) {
    let reached = latest_possible_tag(leaver, run, effects);
    run[leaver].latest_used = run[leaver].latest_used.max(reached);
    // The next topology has no connection into it, so its senders take over what its grant stood for.
    let covered = reached.max(run[leaver].covered_by_departed);
    for edge in run.topology.upstream(leaver) {
        let sender = &mut run.federates[edge.peer.index()];
        sender.covered_by_departed = sender.covered_by_departed.max(covered.before(edge.delay));
    }
}

/// The latest tag that a federate which goes now may have run without saying so.
fn latest_possible_tag<B>(id: FederateId, run: &Run<B>, effects: &impl Effects) -> Tag {
    let Some(participant) = run[id].participant() else { return Tag::NEVER };
    let granted = run[id].progress.highest_grant();
    if run.settings.pacing == Pacing::FlatOut && (participant.habits.follows_pacing || !run.has_stock_transients) {
        // There is no clock to go by.
        return if granted.is_finite() { granted } else { Tag::NEVER };
    }
    let its_present = Tag::at(effects.now().wall_ns.saturating_add(participant.clock_offset_ns)).end_of_instant();
    if run[id].has_inputs { its_present.min(granted) } else { its_present }
}

/// Whether a federate that goes now provably had events of its own left.
fn has_events_left(federate: &TagFederate) -> bool {
    let progress = &federate.progress;
    // With no connections it reports nothing. Nor does LF 0.9 for the tags that it has been granted.
    let is_silent = !federate.has_inputs && !federate.has_outputs
        || federate.has(|habits| habits.needs_exact_grants) && progress.granted.is_forever();
    federate.is_running() && !is_silent && !progress.last_net.is_forever()
}

/// The receivers that may wait for ever on a port of the `leaver`. An ABS can be made up only for a known port number.
fn blocked_peers<B>(leaver: FederateId, run: &Run<B>) -> Vec<FederateId> {
    let federate = &run[leaver];
    if !federate.ever_on_cycle || federate.transient {
        return Vec::new();
    }
    let is_in_first_tag = federate.progress.promise() <= federate.progress.first;
    let survives = |edge: &Edge| edge.delay == Delay::NONE && edge.peer != leaver;
    let may_be_blocked = |&peer: &FederateId| {
        let receiver = &run[peer];
        let has_known_ports = [federate, receiver].iter().any(|end| end.has(|habits| habits.has_known_ports));
        let has_unknown_port = !has_known_ports && (is_in_first_tag || !receiver.ports.has_heard_from(leaver));
        let has_other_input = run.topology.upstream(peer).iter().any(survives);
        receiver.is_running() && has_unknown_port && has_other_input && !run.hears_of_departures(peer)
    };
    let receivers = run.topology.downstream(leaver).iter().filter(|edge| survives(edge));
    receivers.map(|edge| edge.peer).filter(may_be_blocked).collect()
}

/// Tells those who can hear it that an undelayed upstream has left.
fn tell_receivers<B>(leaver: FederateId, run: &Run<B>, effects: &mut impl Effects) {
    // They take it for persistent, and would not be told of its return.
    if run.is_native_transient(leaver) {
        return;
    }
    for edge in run.topology.downstream(leaver) {
        if edge.delay != Delay::NONE || !run.hears_of_departures(edge.peer) {
            continue;
        }
        let receiver = &run[edge.peer];
        receiver.send_control(Control::UpstreamLeft(leaver), effects);
        // It looks at that news only when a PTAG comes, so an open one is repeated.
        if let Some(session_id) = receiver.session_id().filter(|_| receiver.progress.has_open_ptag()) {
            let repeat = Delivery::of_grant(Grant::Provisional(receiver.progress.provisional));
            effects.send(Mail::Session(session_id, ToSession::Deliver(repeat)));
        }
    }
}
