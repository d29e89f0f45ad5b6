//! The one delivery path: every message, of either protocol, is sent, replayed and retracted here.

use std::mem;
use std::sync::Arc;

use foldhash::HashMap;
use tagline_protocol::FederateId;
use tagline_protocol::hla::{FederateHandle, Order, Serial, Time, TimeType};

use super::backpressure::BackPressure;
use super::federate::HlaFederate;
use super::federates::Federates;
use super::ledger::Ledger;
use super::message::{Header, OrderKey, QueuedMessage, Sender};
use super::retractions::Retractable;
use super::start_gate::StartGate;
use super::time_manager::TimeManager;
use crate::flow::HARD_LIMIT_FACTOR;
use crate::messages::{DepartureReport, HlaJoin, Mail, ToFederation, ToMembership};
use crate::{Effects, SessionId};

/// Decides who gets a message, and in what form.
pub trait Audience {
    /// Adds each federate that may want `message`, once. The sender may be among them.
    fn candidates(&self, message: &QueuedMessage, federates: &Federates, found: &mut Vec<FederateId>);

    /// What a federate gets of `message`, if anything.
    fn copy_for(&self, id: FederateId, to: &HlaFederate, message: &Arc<QueuedMessage>) -> Option<Arc<QueuedMessage>>;

    /// The messages kept by `gate` that a federate may want.
    fn kept_for(&self, id: FederateId, gate: &StartGate) -> Vec<Arc<QueuedMessage>>;
}

/// The federates, and all that stands between a message's sender and its receivers.
#[derive(Debug)]
pub struct Exchange {
    pub federates: Federates,
    pub time: TimeManager,
    pub gate: StartGate,
    pub pressure: BackPressure,
    ledger: Ledger,
    rti: Arc<Sender>,
    ids: HashMap<FederateHandle, FederateId>,
    handles: HashMap<Arc<str>, FederateHandle>,
    last_handle: FederateHandle,
    messages_sent: u64,
    /// Room for the receivers of one message.
    receivers: Vec<FederateId>,
    /// Mail for the membership that has yet to be posted.
    reports: Vec<ToFederation>,
}

impl Exchange {
    pub fn new(time_type: TimeType, backlog_limit: usize) -> Self {
        Self {
            federates: Federates::default(),
            time: TimeManager::new(time_type),
            gate: StartGate::default(),
            pressure: BackPressure::new(backlog_limit),
            ledger: Ledger::default(),
            rti: Sender::rti(),
            ids: HashMap::default(),
            handles: HashMap::default(),
            last_handle: FederateHandle(0),
            messages_sent: 0,
            receivers: Vec::new(),
            reports: Vec::new(),
        }
    }

    /// The id of the federate with this handle, unless it has left.
    pub fn id_of(&self, handle: FederateHandle) -> Option<FederateId> {
        self.ids.get(&handle).copied()
    }

    pub fn handle_of(&self, name: &str) -> Option<FederateHandle> {
        self.handles.get(name).copied()
    }

    /// Whether any federate has ever had this handle.
    pub fn has_issued(&self, handle: FederateHandle) -> bool {
        (1..=self.last_handle.0).contains(&handle.0)
    }

    /// Whether the requests of this session are still carried out.
    pub fn is_served(&self, id: FederateId, session_id: SessionId) -> bool {
        self.federates.has(id, session_id) && !self.federates[id].dismissed
    }

    pub fn join(&mut self, join: &HlaJoin) {
        let sender = self.rti.sibling(join.name.clone(), join.handle);
        let mut federate = HlaFederate::new(join.session_id, sender, join.protocol, self.time.time_type());
        federate.joined_after = self.messages_sent;
        self.federates.insert(join.federate, federate);
        self.ids.insert(join.handle, join.federate);
        self.handles.insert(join.name.clone(), join.handle);
        self.last_handle = join.handle;
        self.ledger.note_join(join.federate);
        if join.awaited {
            self.gate.add(join.federate);
        }
    }

    /// Counts what a departing federate will never get. Its program has not taken `unread` of the messages delivered.
    ///
    /// It goes on holding time back until [`Self::remove`].
    pub fn leave(&mut self, id: FederateId, resigned: bool, unread: u64) -> DepartureReport {
        self.federates.edit(id, |federate| federate.dismissed = true);
        let federate = &self.federates[id];
        let inbox = federate.inbox();
        self.ids.remove(&federate.sender.handle);
        self.handles.remove(&federate.sender.name);
        self.ledger.note_departure(id, &federate.sender.name, resigned);
        self.ledger.count_for_removed_objects(federate.deliveries().for_unknown_objects);
        if let Some(receiver) = self.ledger.count(id, (inbox.ordered_len() + inbox.unordered_len()) as u64)
            && let Some(message) = inbox.first()
        {
            let sender = message.header.sender.name.clone();
            self.reports.push(ToFederation::Hla(ToMembership::Missed { sender, receiver }));
        }
        self.ledger.count_unread(id, unread);
        DepartureReport { undelivered: self.ledger.take(), ..DepartureReport::default() }
    }

    pub fn remove(&mut self, id: FederateId) {
        self.pressure.forget(id);
        self.gate.remove(id);
        self.federates.remove(id);
    }

    /// The header of the next message. `from` is `None` for the RTI, and `serial` for all but native federates.
    pub fn header(
        &mut self,
        from: Option<FederateId>,
        serial: Option<Serial>,
        time: Option<Time>,
        order: Order,
    ) -> Header {
        self.messages_sent += 1;
        let sender = from.map_or(&self.rti, |id| &self.federates[id].sender).clone();
        Header { sender, sequence: self.messages_sent, serial: serial.unwrap_or(self.messages_sent), time, order }
    }

    /// Gives a federate's message to all who want it. The federate then fails if the RTI holds too much for it.
    pub fn send(&mut self, from: FederateId, message: &Arc<QueuedMessage>, audience: &impl Audience) {
        let limit = self.pressure.hard_limit();
        if message.header.sender.is_over(limit.saturating_add(message.held_bytes()), self.federates.len()) {
            // Refusing the one message would leave a hole in what its receivers get, so the sender fails.
            let reason = format!(
                "its messages wait for times that their receivers cannot reach yet, and the RTI holds over {limit} \
                 bytes of such messages ({HARD_LIMIT_FACTOR} times limits.backlog)"
            );
            self.expel(from, reason);
        }
        let mut receivers = mem::take(&mut self.receivers);
        audience.candidates(message, &self.federates, &mut receivers);
        receivers.retain(|&to| to != from && self.offer(to, message, audience));
        message.charge_entries(receivers.len());
        for &to in &receivers {
            self.pressure.note_sent(from, to, &self.federates);
        }
        // A next-message request can end early, so the promise that counts here is the one from its granted time.
        let state = &self.federates[from].state;
        if let Some(retraction) = message.header.retraction()
            && state.promise_at(state.time()).is_some_and(|promise| retraction.time > promise)
        {
            self.federates.edit(from, |sender| sender.retractions.add(retraction.time, message, &receivers));
        }
        receivers.clear();
        self.receivers = receivers;
        if self.gate.keeps_messages() {
            self.keep(from, message, audience);
        }
    }

    /// Gives a message of the RTI's own to all who want it.
    pub fn send_from_rti(&mut self, message: &Arc<QueuedMessage>, audience: &impl Audience) {
        let mut receivers = Vec::new();
        audience.candidates(message, &self.federates, &mut receivers);
        for to in receivers {
            self.hand_over(to, message, audience);
        }
    }

    /// Withdraws a message. Returns its record, unless `from` has sent no such message that can still be withdrawn.
    pub fn retract(&mut self, from: FederateId, time: Time, serial: Serial) -> Option<Retractable> {
        let record = self.federates.edit(from, |sender| sender.retractions.take(time, serial))?;
        let key = OrderKey { time, sender: self.federates[from].sender.clone(), sequence: record.sequence };
        self.gate.withdraw(record.sequence);
        for &to in &record.receivers {
            // The id may have gone to a federate that never got the message.
            if self.federates.get(to).is_some_and(|receiver| receiver.joined_after < record.sequence) {
                self.federates.change(to, |receiver| {
                    if !receiver.withdraw(&key) {
                        receiver.outbox.retract(&key, serial);
                    }
                });
            }
        }
        Some(record)
    }

    /// Gives a starter the messages that were kept for it. From then on it gets them as they are sent.
    pub fn start(&mut self, id: FederateId, audience: &impl Audience) {
        if !self.gate.is_starter(id) {
            return;
        }
        self.federates.edit(id, |federate| federate.joined_after = 0);
        for message in audience.kept_for(id, &self.gate) {
            let header = &message.header;
            let is_own = header.sender.name == self.federates[id].sender.name;
            if !is_own
                && self.hand_over(id, &message, audience)
                && let (Some(from), Some(time)) = (self.id_of(header.sender.handle), header.time)
            {
                self.federates.edit(from, |sender| sender.retractions.add_receiver(time, &message, id));
            }
        }
        self.gate.remove(id);
    }

    /// Starts time and stops keeping messages, as far as the gate allows, and then releases what LBTS allows.
    pub fn update(&mut self) {
        if self.gate.lets_time_move() && !self.federates.times().has_started() {
            self.federates.start_time();
        }
        if self.gate.discard_if_done() {
            self.pressure.note_start();
        }
        self.time.update(&mut self.federates);
    }

    /// Holds the callbacks that a request has caused against the federate that made it, as its messages are.
    pub fn note_callbacks(&mut self, from: FederateId) {
        while let Some(to) = self.federates.pop_told() {
            self.pressure.note_sent(from, to, &self.federates);
        }
        self.pressure.note_sent(from, from, &self.federates);
    }

    pub fn note_receipt(&mut self, id: FederateId, session_id: SessionId) {
        if self.federates.has(id, session_id) {
            self.federates.edit(id, |federate| federate.outbox.note_receipt());
            self.time.note_receipt(&self.federates[id]);
        }
    }

    /// Says which guarantee of time management was about to be broken in this turn, if any.
    pub fn broken_guarantee(&self) -> Option<String> {
        self.time.broken_guarantee().map(Into::into).or_else(|| self.federates.broken_guarantee())
    }

    /// Fails a federate. It holds time back until the membership has applied the failure policy.
    fn expel(&mut self, federate: FederateId, reason: String) {
        self.dismiss(federate, ToFederation::Expel { federate, reason });
    }

    /// Ignores a federate's further requests, and tells the membership why.
    pub fn dismiss(&mut self, id: FederateId, report: ToFederation) {
        if !self.federates[id].dismissed {
            self.federates.edit(id, |federate| federate.dismissed = true);
            self.reports.push(report);
        }
    }

    /// Posts the mail for the membership.
    pub fn post_reports(&mut self, effects: &mut impl Effects) {
        for report in self.reports.drain(..) {
            effects.send(Mail::Federation(report));
        }
    }

    /// Gives one federate its delivery ahead of the end of the turn.
    pub fn flush_one(&mut self, id: FederateId, effects: &mut impl Effects) {
        let share = self.pressure.share(&self.federates);
        if let Some(mail) = self.federates.edit(id, |federate| federate.outbox.take(self.time.lbts(), share)) {
            effects.send(Mail::Session(self.federates[id].session_id, mail));
        }
    }

    /// Gives each federate one delivery, and then pauses and resumes senders.
    pub fn flush(&mut self, effects: &mut impl Effects) {
        self.federates.flush(self.time.lbts(), self.pressure.share(&self.federates), effects);
        for (sender, receiver) in self.pressure.regulate(&self.federates, effects) {
            let reason = format!(
                "it cannot be slowed without a deadlock, and {:?} has left over {} bytes unread \
                 ({HARD_LIMIT_FACTOR} times limits.backlog)",
                self.federates[receiver].sender.name,
                self.pressure.hard_limit()
            );
            self.expel(sender, reason);
        }
        self.post_reports(effects);
    }

    /// Returns whether the federate has taken the message.
    fn offer(&mut self, to: FederateId, message: &Arc<QueuedMessage>, audience: &impl Audience) -> bool {
        if self.ledger.has_left(to) {
            if let Some(receiver) = self.ledger.count(to, 1) {
                let sender = message.header.sender.name.clone();
                self.reports.push(ToFederation::Hla(ToMembership::Missed { sender, receiver }));
            }
            return false;
        }
        !self.gate.is_starter(to) && self.hand_over(to, message, audience)
    }

    fn hand_over(&mut self, to: FederateId, message: &Arc<QueuedMessage>, audience: &impl Audience) -> bool {
        let Some(copy) = audience.copy_for(to, &self.federates[to], message) else { return false };
        match message.header.order {
            Order::Timestamp => self.federates.change(to, |receiver| receiver.receive(copy)),
            Order::Receive => self.federates.edit(to, |receiver| receiver.receive(copy)),
        }
        true
    }

    /// Keeps a message for those who have not started. Past the limit, the starters that look ready are started, and
    /// the sender waits for the rest.
    fn keep(&mut self, from: FederateId, message: &Arc<QueuedMessage>, audience: &impl Audience) {
        self.gate.keep(message);
        self.gate.note_active(from);
        if self.gate.kept_bytes() > self.pressure.limit() {
            for starter in self.gate.active() {
                self.start(starter, audience);
            }
            if self.gate.keeps_messages() {
                self.pressure.await_start(from);
            }
        }
    }
}
