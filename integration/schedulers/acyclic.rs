//! A small scheduler for federations with no cycle and no transient, built from `tagline_rti` alone.
//!
//! It serves native, C and Python federates. docs/adding-a-scheduler.md explains it.

use std::collections::BTreeMap;
use std::mem;
use std::sync::Arc;

use tagline_rti::scheduler::{
    Batch, Bytes, Control, Delivery, Departure, DepartureReport, Effects, Grant, Machine, Mail, MessageHeader,
    Participant, Report, RosterEntry, TagInput, ToFederation, ToSession, Topology,
};
use tagline_rti::{Failure, FederateId, Settings, Tag, Undelivered};

/// Grants each federate all that lies before the earliest message that can still reach it.
#[derive(Clone, Debug)]
pub struct AcyclicScheduler {
    /// A sender is paused while one of its receivers has more than this in its outbox.
    outbox_limit: usize,
    topology: Arc<Topology>,
    /// Each federate comes after all its upstreams. Empty until the run begins.
    order: Vec<FederateId>,
    federates: Vec<Federate>,
    /// FOREVER until a stop has been agreed.
    stop: Tag,
    undelivered: Undelivered,
}

#[derive(Clone, Debug)]
struct Federate {
    /// `None` once it has left.
    participant: Option<Participant>,
    has_resigned: bool,
    start: Tag,
    /// Its last NET.
    next_event: Tag,
    /// It writes nothing before this tag, unless a message makes it.
    promise: Tag,
    granted: Tag,
    /// The senders of the messages that no LTC has confirmed, by tag.
    unconfirmed: BTreeMap<Tag, Vec<FederateId>>,
    /// Its next delivery, which waits for the receipt of the last.
    outbox: Delivery,
    outbox_bytes: usize,
    /// Messages beyond the start tag, until it has been granted that tag. A stock federate that they woke earlier would
    /// name its second event, although it has yet to run the first.
    withheld: Vec<(MessageHeader, Bytes)>,
    awaits_receipt: bool,
    is_paused: bool,
    knows_stop: bool,
}

impl AcyclicScheduler {
    pub fn new(settings: Arc<Settings>) -> Self {
        Self {
            outbox_limit: settings.limits.backlog as usize / usize::from(settings.federates.max(1)),
            topology: Arc::default(),
            order: Vec::new(),
            federates: Vec::new(),
            stop: Tag::FOREVER,
            undelivered: Undelivered::default(),
        }
    }

    fn begin(&mut self, start: Tag, topology: Arc<Topology>, roster: &[RosterEntry], effects: &mut impl Effects) {
        self.federates = roster.iter().map(|entry| Federate::new(entry.present, start)).collect();
        self.order = upstreams_first(&topology);
        self.topology = topology;
        if self.order.len() < roster.len() || roster.iter().any(|entry| entry.transient) {
            self.order.clear();
            let failure = Failure::CouldNotStart("this scheduler serves no cycle and no transient".into());
            effects.send(Mail::Federation(ToFederation::Abort(failure)));
        }
    }

    fn take_reports(&mut self, batch: Batch, effects: &mut impl Effects) {
        let from = batch.from;
        let has_inputs = !self.topology.upstream(from).is_empty();
        let mut payloads = Bytes::from(batch.payloads);
        for report in batch.reports {
            match report {
                Report::Net(tag) => self.federates[from.index()].take_net(tag, has_inputs),
                Report::Ltc(tag) => self.federates[from.index()].take_ltc(tag),
                Report::Message(header) => {
                    self.route(from, header, &payloads.split_to(header.length as usize), effects)
                }
                Report::LargeMessage(message) => self.route(from, message.0, &message.1, effects),
                Report::BeyondStop => self.undelivered.beyond_stop += 1,
                // An ABS and an early word of a stop matter only on a cycle.
                _ => {}
            }
        }
    }

    fn route(&mut self, from: FederateId, header: MessageHeader, payload: &Bytes, effects: &mut impl Effects) {
        let receiver = &mut self.federates[header.destination.index()];
        if header.tag > self.stop {
            self.undelivered.beyond_stop += 1;
        } else if receiver.participant.is_some() {
            receiver.unconfirmed.entry(header.tag).or_default().push(from);
            if header.tag > receiver.start && receiver.granted < receiver.start {
                receiver.withheld.push((header, payload.clone()));
            } else {
                receiver.push_message(header, payload);
            }
        } else if receiver.has_resigned {
            self.undelivered.receiver_resigned += 1;
        } else {
            self.undelivered.receiver_lost += 1;
            effects.send(Mail::Federation(ToFederation::Unhandled { from, to: header.destination }));
        }
    }

    /// Accounts for the messages that the federate leaves unhandled.
    fn leave(&mut self, id: FederateId, departure: Departure, effects: &mut impl Effects) {
        let federate = &mut self.federates[id.index()];
        federate.participant = None;
        federate.has_resigned = departure == Departure::Resigned;
        federate.outbox_bytes = 0;
        // A stock federate with no connections sends no NET at all.
        let is_connected = !self.topology.upstream(id).is_empty() || !self.topology.downstream(id).is_empty();
        let work_undone = is_connected && !federate.next_event.is_forever();
        let mut report = DepartureReport { work_undone, ..DepartureReport::default() };
        for (tag, senders) in mem::take(&mut federate.unconfirmed) {
            if tag > self.stop {
                self.undelivered.beyond_stop += senders.len() as u64;
            } else if federate.has_resigned {
                self.undelivered.receiver_resigned += senders.len() as u64;
            } else {
                self.undelivered.receiver_lost += senders.len() as u64;
                report.unhandled_from = Some(senders[0]);
            }
        }
        report.undelivered = mem::take(&mut self.undelivered);
        effects.send(Mail::Federation(ToFederation::Left { federate: id, report }));
    }
}

impl Machine for AcyclicScheduler {
    type Input = TagInput;

    fn handle(&mut self, input: TagInput, effects: &mut impl Effects) {
        match input {
            TagInput::Begin { start, topology, roster, .. } => self.begin(start, topology, &roster, effects),
            TagInput::Reports(batch) => self.take_reports(batch, effects),
            TagInput::Receipt { federate, .. } => self.federates[federate.index()].awaits_receipt = false,
            TagInput::Leave(federate, departure) => self.leave(federate, departure, effects),
            TagInput::Stop(tag) => {
                self.stop = tag;
                effects.send(Mail::Federation(ToFederation::StopFixed(tag)));
            }
            // Those who have left hold nobody back, so the first topology stays good. The rest is about transients.
            _ => {}
        }
    }

    /// One pass from the sources to the sinks finds every bound.
    fn settle(&mut self, effects: &mut impl Effects) {
        let mut bounds = vec![Tag::FOREVER; self.federates.len()];
        for &id in &self.order {
            let upstream = self.topology.upstream(id);
            let arrivals = upstream.iter().map(|edge| bounds[edge.peer.index()].after(edge.delay));
            let earliest_input = arrivals.min().unwrap_or(Tag::FOREVER);
            let mut receivers = self.topology.downstream(id).iter().map(|edge| &self.federates[edge.peer.index()]);
            let must_pause = receivers.any(|receiver| receiver.outbox_bytes > self.outbox_limit);

            let federate = &mut self.federates[id.index()];
            let Some(participant) = federate.participant else { continue };
            // Its shutdown may write at the stop tag, whatever its NETs have said.
            bounds[id.index()] = federate.earliest_event().min(earliest_input).min(self.stop);
            let mut send = |mail| effects.send(Mail::Session(participant.session_id, mail));
            if federate.is_paused != must_pause {
                federate.is_paused = must_pause;
                send(ToSession::Pause(must_pause));
            }
            if !federate.awaits_receipt {
                let needs_grants = !upstream.is_empty() || participant.habits.follows_pacing;
                federate.serve(earliest_input, needs_grants, self.stop, send);
            }
        }
    }
}

impl Federate {
    fn new(participant: Option<Participant>, start: Tag) -> Self {
        Self {
            participant,
            has_resigned: false,
            start,
            next_event: Tag::NEVER,
            promise: start,
            granted: Tag::NEVER,
            unconfirmed: BTreeMap::new(),
            outbox: Delivery::default(),
            outbox_bytes: 0,
            withheld: Vec::new(),
            awaits_receipt: false,
            is_paused: false,
            knows_stop: false,
        }
    }

    fn push_message(&mut self, header: MessageHeader, payload: &Bytes) {
        self.outbox.push_message(header.port, header.tag, payload);
        self.outbox_bytes += size_of::<MessageHeader>() + payload.len();
    }

    fn take_net(&mut self, tag: Tag, has_inputs: bool) {
        // A message can wake a stock federate that waits for its first grant. It then names its second event.
        let is_premature = has_inputs && self.next_event == self.start && self.granted < self.start;
        if !is_premature {
            self.next_event = tag;
            self.promise = tag;
        }
    }

    fn take_ltc(&mut self, tag: Tag) {
        // The input that it has just handled may have scheduled anything, so an older NET no longer holds.
        self.promise = self.earliest_event().max(tag.successor());
        self.unconfirmed = self.unconfirmed.split_off(&tag.successor());
    }

    fn earliest_event(&self) -> Tag {
        self.unconfirmed.keys().next().map_or(self.promise, |&message| message.min(self.promise))
    }

    /// Sends the outbox, then any grant that is due, then the stop tag.
    fn serve(&mut self, earliest_input: Tag, needs_grants: bool, stop: Tag, mut send: impl FnMut(ToSession)) {
        // One that holds a grant for the stop tag would run it at once, without what its upstreams write at shutdown.
        let may_know_stop = self.granted < stop || earliest_input > stop;
        let limit = if self.withheld.is_empty() { stop } else { self.start };
        let latest_safe = earliest_input.predecessor().min(limit);
        let is_newly_safe = |tag| self.granted < tag && tag <= latest_safe;
        let first_message = self.unconfirmed.range(self.granted.successor()..).next().map(|(&tag, _)| tag);
        if needs_grants && [Some(self.next_event), first_message, Some(stop)].into_iter().flatten().any(is_newly_safe) {
            self.granted = latest_safe;
            self.outbox.grant = Some(Grant::Final(latest_safe));
        }
        if !self.outbox.items.is_empty() || self.outbox.grant.is_some() {
            self.outbox.wants_receipt = true;
            self.awaits_receipt = true;
            self.outbox_bytes = 0;
            send(ToSession::Deliver(mem::take(&mut self.outbox)));
        }
        let may_be_woken = !needs_grants || self.granted >= self.start;
        if may_be_woken && !self.withheld.is_empty() {
            // They go with the next delivery. A message beyond the stop tag must not follow the word of the stop.
            for (header, payload) in mem::take(&mut self.withheld) {
                self.push_message(header, &payload);
            }
        } else if may_be_woken && !stop.is_forever() && !self.knows_stop && may_know_stop {
            self.knows_stop = true;
            send(ToSession::Control(Control::StopGranted(stop)));
        }
    }
}

/// The federates that no cycle reaches, each after all its upstreams.
fn upstreams_first(topology: &Topology) -> Vec<FederateId> {
    let mut unplaced_upstreams: Vec<_> = topology.federates().map(|id| topology.upstream(id).len()).collect();
    let mut ready: Vec<_> = topology.federates().filter(|id| unplaced_upstreams[id.index()] == 0).collect();
    let mut order = Vec::new();
    while let Some(id) = ready.pop() {
        order.push(id);
        for edge in topology.downstream(id) {
            unplaced_upstreams[edge.peer.index()] -= 1;
            if unplaced_upstreams[edge.peer.index()] == 0 {
                ready.push(edge.peer);
            }
        }
    }
    order
}
