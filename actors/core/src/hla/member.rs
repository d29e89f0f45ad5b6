//! All that the scheduler knows of one federate.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use tagline_protocol::FederateId;
use tagline_protocol::native::hla::{Advance, Callback, Message, Order, Pending, Serial, Service, Standing, Time};

use super::memory::{Account, Charge, ENTRY_WEIGHT, weight};
use crate::SessionId;

/// A message's turn in timestamp order. Names break ties, since ids depend on who joined first.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Turn {
    pub time: Time,
    pub sender: Arc<str>,
    /// Counts the whole federation's messages, since a name may come back with new serials.
    pub sequence: u64,
}

/// A message that waits. Its copies share the payload, and the charge for it.
#[derive(Clone, Debug)]
pub struct Parcel {
    pub message: Arc<Message>,
    pub _charge: Arc<Charge>,
}

/// What it takes to withdraw a message.
#[derive(Debug)]
pub struct Retractable {
    pub turn: Turn,
    pub recipients: Vec<(FederateId, SessionId)>,
    pub _charge: Charge,
}

#[derive(Debug)]
pub struct Member {
    pub session_id: SessionId,
    pub name: Arc<str>,
    pub standing: Standing,
    pub next_serial: Serial,
    /// While it is constrained: the least timestamp that it has not been assured of never getting.
    pub floor: Time,
    pub retractable: BTreeMap<(Time, Serial), Retractable>,
    pub account: Arc<Account>,
    /// Its last request said that it waits for a message.
    pub listening: bool,
    /// How many open synchronisation points it has achieved.
    pub points_achieved: usize,
    /// Its further requests are ignored.
    pub expelled: bool,
    pub outbox: Vec<Callback>,
    ordered: BTreeMap<Turn, Parcel>,
    unordered: VecDeque<Parcel>,
    held_bytes: usize,
    /// The outbox, and what the connection has not confirmed writing.
    pub unwritten_bytes: usize,
}

impl Member {
    pub fn new(session_id: SessionId, name: Arc<str>, account: Arc<Account>) -> Self {
        Self {
            session_id,
            name,
            standing: Standing::default(),
            next_serial: 0,
            floor: 0,
            retractable: BTreeMap::new(),
            account,
            listening: false,
            points_achieved: 0,
            expelled: false,
            outbox: Vec::new(),
            ordered: BTreeMap::new(),
            unordered: VecDeque::new(),
            held_bytes: 0,
            unwritten_bytes: 0,
        }
    }

    pub fn backlog(&self) -> usize {
        self.held_bytes + self.unwritten_bytes
    }

    /// The earliest timestamp in its queue.
    pub fn head(&self) -> Option<Time> {
        self.ordered.first_key_value().map(|(turn, _)| turn.time)
    }

    /// Whether a message can still bring its grant forward.
    pub fn can_be_woken(&self) -> bool {
        let stops = |pending: Pending| matches!(pending.service, Service::Advance(kind) if kind.stops_at_messages());
        self.standing.is_constrained() && self.standing.pending().is_some_and(stops)
    }

    /// Its share in LBTS. Counting the requested time, not the present one, is what spares idle
    /// federates from creeping forward a lookahead at a time.
    pub fn contribution(&self) -> Option<Time> {
        self.standing.promise_at(self.standing.pending().map_or(self.standing.time(), |pending| self.target(pending)))
    }

    /// The least LBTS at which its open request yields a message or the grant.
    pub fn threshold(&self) -> Option<Time> {
        let pending = self.standing.pending()?;
        Some(self.threshold_for(pending, self.head().map_or(pending.time, |head| head.min(pending.time))))
    }

    /// Delivers the messages that `lbts` makes safe, and then the grant if that is safe too.
    pub fn release(&mut self, lbts: Time) {
        let Some(pending) = self.standing.pending() else { return };
        let target = self.target(pending);
        let flushes = pending.service == Service::Advance(Advance::Flush);
        while self.head().is_some_and(|head| flushes || head <= target && self.threshold_for(pending, head) <= lbts) {
            self.deliver_head(Order::Timestamp);
        }
        if self.threshold_for(pending, target) <= lbts {
            self.standing.grant(target);
            if self.standing.is_constrained() {
                self.floor = self.floor.max(target.saturating_add(pending.service.margin()));
            }
            self.forget_unretractable();
            self.tell(Callback::Grant(target));
        }
    }

    pub fn receive(&mut self, parcel: &Parcel, turn: Option<&Turn>) {
        match turn {
            Some(turn) if self.standing.is_constrained() => drop(self.ordered.insert(turn.clone(), parcel.clone())),
            _ => self.unordered.push_back(parcel.clone()),
        }
        self.held_bytes += weight(&parcel.message);
        self.release_unordered();
    }

    /// Returns whether the message was still queued.
    pub fn withdraw(&mut self, turn: &Turn) -> bool {
        self.ordered.remove(turn).map(|parcel| self.held_bytes -= weight(&parcel.message)).is_some()
    }

    /// Delivers what may now go in receive order, which is everything once it is not constrained.
    pub fn release_unordered(&mut self) {
        while self.standing.takes_unordered()
            && let Some(parcel) = self.unordered.pop_front()
        {
            self.deliver(parcel, Order::Receive);
        }
        while !self.standing.is_constrained() && !self.ordered.is_empty() {
            self.deliver_head(Order::Receive);
        }
    }

    pub fn forget_unretractable(&mut self) {
        let promise = self.standing.promise();
        while let Some(oldest) = self.retractable.first_entry()
            && promise.is_none_or(|promise| oldest.key().0 <= promise)
        {
            oldest.remove();
        }
    }

    pub fn tell(&mut self, callback: Callback) {
        self.unwritten_bytes += match &callback {
            Callback::Message { message, .. } => weight(message),
            Callback::Retracted { sender: text, .. }
            | Callback::Announced(text)
            | Callback::Synchronized(text)
            | Callback::Refused { reason: text, .. } => ENTRY_WEIGHT + text.len(),
            Callback::Lbts(_) | Callback::Grant(_) | Callback::Bounds(_) => ENTRY_WEIGHT,
        };
        self.outbox.push(callback);
    }

    /// The time that it would be granted now.
    fn target(&self, pending: Pending) -> Time {
        self.head().filter(|_| self.can_be_woken()).map_or(pending.time, |head| head.min(pending.time))
    }

    /// The least LBTS that lets the request reach `time`.
    fn threshold_for(&self, pending: Pending, time: Time) -> Time {
        match pending.service {
            Service::Constraint => time,
            Service::Advance(Advance::Flush) => 0,
            service if self.standing.is_constrained() => time.saturating_add(service.margin()),
            _ => 0,
        }
    }

    fn deliver_head(&mut self, order: Order) {
        if let Some((_, parcel)) = self.ordered.pop_first() {
            self.deliver(parcel, order);
        }
    }

    fn deliver(&mut self, Parcel { message, .. }: Parcel, order: Order) {
        self.held_bytes -= weight(&message);
        self.tell(Callback::Message { order, message });
    }
}
