//! One federate: when its messages are due, and when its grant is.

use std::sync::Arc;

use tagline_protocol::hla::{
    Advance, Bounds, HlaState, ObjectClassHandle, ObjectHandle, Order, Pending, Service, Time, TimeType,
};

use super::guard::Guard;
use super::inbox::Inbox;
use super::known_objects::KnownObjects;
use super::message::{Content, OrderKey, QueuedMessage, Sender};
use super::outbox::Outbox;
use super::retractions::Retractions;
use crate::SessionId;
use crate::messages::HlaProtocol;

/// How many messages have been delivered to a federate, and how many have not.
#[derive(Clone, Copy, Debug, Default)]
pub struct Deliveries {
    pub interactions: u64,
    pub reflections: u64,
    pub removals: u64,
    pub discoveries: u64,
    /// Messages whose object the federate no longer knew when they were due.
    pub for_unknown_objects: u64,
}

/// What time management and delivery know of one federate.
#[derive(Debug)]
pub struct HlaFederate {
    pub session_id: SessionId,
    pub sender: Arc<Sender>,
    /// The sequence number of the last message from before it joined.
    pub joined_after: u64,
    pub state: HlaState,
    pub outbox: Outbox,
    pub retractions: Retractions,
    /// The objects that it has discovered or registered, and the class as which it knows each.
    pub known: KnownObjects,
    /// How many requests it has made, if it is a native federate.
    pub requests: u64,
    /// Whether its last request said that it waits for a message, and none has come since.
    pub listening: bool,
    /// How many open synchronisation points it has achieved.
    pub points_achieved: usize,
    /// Whether it has resigned or been expelled, so that its further requests are ignored.
    pub dismissed: bool,
    inbox: Inbox,
    guard: Guard,
    deliveries: Deliveries,
    /// While it is constrained: the least timestamp that it has not been assured of never getting.
    assured_time: Time,
    /// During a flush: the time that it would be granted if nobody could send anything more.
    optimistic_time: Option<Time>,
}

impl HlaFederate {
    pub fn new(session_id: SessionId, sender: Arc<Sender>, protocol: HlaProtocol, time_type: TimeType) -> Self {
        Self {
            session_id,
            retractions: Retractions::new(sender.clone()),
            sender,
            joined_after: 0,
            state: HlaState::new(time_type),
            outbox: Outbox::new(protocol),
            known: KnownObjects::default(),
            requests: 0,
            listening: false,
            points_achieved: 0,
            dismissed: false,
            inbox: Inbox::default(),
            guard: Guard::default(),
            deliveries: Deliveries::default(),
            assured_time: 0,
            optimistic_time: None,
        }
    }

    pub fn inbox(&self) -> &Inbox {
        &self.inbox
    }

    pub fn deliveries(&self) -> Deliveries {
        self.deliveries
    }

    /// The objects that it knows, in the order in which they were registered.
    pub fn known_objects(&self) -> Vec<ObjectHandle> {
        let mut objects = Vec::from_iter(self.known.handles());
        objects.sort_unstable();
        objects
    }

    pub fn discover(&mut self, object: ObjectHandle, class: ObjectClassHandle) {
        self.known.insert(object, class);
        self.deliveries.discoveries += 1;
    }

    pub fn broken_guarantee(&self) -> Option<&str> {
        self.guard.broken()
    }

    /// The bytes that wait for it in the RTI.
    pub fn backlog(&self) -> usize {
        self.inbox.bytes() + self.outbox.unwritten()
    }

    pub fn assured_time(&self) -> Option<Time> {
        self.state.is_constrained().then_some(self.assured_time)
    }

    /// Whether it waits for a time, as opposed to an enabling or nothing.
    pub fn is_advancing(&self) -> bool {
        matches!(self.state.pending(), Some(Pending { service: Service::Advance(_), .. }))
    }

    /// Whether a message can still bring its grant forward.
    pub fn is_wakeable(&self) -> bool {
        let stops = |pending: Pending| matches!(pending.service, Service::Advance(kind) if kind.stops_at_messages());
        self.state.is_constrained() && self.state.pending().is_some_and(stops)
    }

    /// Its share in LBTS. It counts the requested time, so that idle federates need not creep forward one lookahead at
    /// a time.
    pub fn contribution(&self) -> Option<Time> {
        self.state.promise_at(self.state.pending().map_or(self.state.time(), |pending| self.target(pending)))
    }

    /// The least LBTS at which its open request yields a message or the grant.
    pub fn threshold(&self) -> Option<Time> {
        let pending = self.state.pending()?;
        Some(self.threshold_for(pending, self.inbox.head().map_or(pending.time, |head| head.min(pending.time))))
    }

    /// Its GALT and LITS, given what the others can still send. An earlier assurance still holds, so GALT never falls.
    pub fn bounds(&self, galt: Option<Time>) -> Bounds {
        let galt = galt.map(|galt| galt.max(self.assured_time().unwrap_or(0)));
        Bounds { galt, lits: galt.into_iter().chain(self.inbox.head()).min() }
    }

    /// As [`Self::bounds`], for an answer on which the federate will rely.
    pub fn assure(&mut self, galt: Option<Time>) -> Bounds {
        let bounds = self.bounds(galt);
        if let Some(galt) = bounds.galt.filter(|_| self.state.is_constrained()) {
            self.assured_time = galt;
        }
        bounds
    }

    /// Fixes the time of a flush that was just asked for.
    pub fn begin_flush(&mut self, wanted: Time, galt: Option<Time>) {
        let lits = self.bounds(galt).lits.filter(|_| self.state.is_constrained());
        self.optimistic_time = Some(self.inbox.head().map_or(wanted, |head| head.min(wanted)));
        self.state.redirect(lits.map_or(wanted, |lits| lits.min(wanted)));
    }

    /// Delivers the messages that `lbts` makes safe, and then the grant if that is safe too.
    pub fn release(&mut self, lbts: Time) {
        let Some(pending) = self.state.pending() else { return };
        let target = self.target(pending);
        let flushes = pending.service == Service::Advance(Advance::Flush);
        while let Some(head) = self.inbox.head()
            && (flushes || head <= target && self.threshold_for(pending, head) <= lbts)
            && let Some(message) = self.inbox.pop_ordered()
        {
            if self.guard.allows_message(head) {
                self.deliver(&message, Order::Timestamp);
            }
        }
        if self.threshold_for(pending, target) <= lbts {
            self.grant(pending.service, target);
        }
    }

    /// Queues a message, or delivers it at once if it may go in receive order.
    pub fn receive(&mut self, message: Arc<QueuedMessage>) {
        let key = if self.state.is_constrained() { message.header.order_key() } else { None };
        if key.is_none() && self.state.takes_unordered() {
            self.deliver(&message, Order::Receive);
        } else {
            self.inbox.push(message, key);
        }
    }

    /// Returns whether the message was still queued.
    pub fn withdraw(&mut self, key: &OrderKey) -> bool {
        self.inbox.withdraw(key)
    }

    /// Acts on a change of its state: delivers what may now go in receive order, which is everything once it is not
    /// constrained, and forgets what it can no longer retract.
    pub fn follow_state(&mut self) {
        while self.state.takes_unordered()
            && let Some(message) = self.inbox.pop_unordered()
        {
            self.deliver(&message, Order::Receive);
        }
        while !self.state.is_constrained()
            && let Some(message) = self.inbox.pop_ordered()
        {
            self.deliver(&message, Order::Receive);
        }
        if self.state.promise().is_none() {
            self.retractions.forget_through(None);
        }
    }

    fn grant(&mut self, service: Service, time: Time) {
        self.state.grant(time);
        let open_from = time.saturating_add(service.margin());
        self.assured_time = if service == Service::Constraint { open_from } else { self.assured_time.max(open_from) };
        self.retractions.forget_through(self.state.promise());
        if self.guard.allows_grant(service, time, self.inbox.head()) {
            self.outbox.grant(service, time, self.optimistic_time.take());
        }
    }

    /// The time that it would be granted now.
    fn target(&self, pending: Pending) -> Time {
        self.inbox.head().filter(|_| self.is_wakeable()).map_or(pending.time, |head| head.min(pending.time))
    }

    /// The least LBTS that lets the request reach `time`.
    fn threshold_for(&self, pending: Pending, time: Time) -> Time {
        match pending.service {
            Service::Constraint => time,
            Service::Advance(Advance::Flush) => 0,
            service if self.state.is_constrained() => time.saturating_add(service.margin()),
            _ => 0,
        }
    }

    fn deliver(&mut self, message: &QueuedMessage, order: Order) {
        if message.content.object().is_some_and(|object| !self.known.contains(object)) {
            self.deliveries.for_unknown_objects += 1;
            return;
        }
        match &message.content {
            Content::Topic(_) | Content::Interaction(_) => self.deliveries.interactions += 1,
            Content::Update(_) => self.deliveries.reflections += 1,
            Content::Removal { object, .. } => {
                self.known.remove(*object);
                self.deliveries.removals += 1;
            }
        }
        self.listening = false;
        self.outbox.deliver(message, order);
    }
}
