//! Judges what goes into and comes out of the scheduler, by what a federate may rely on. It knows
//! nothing of lookahead or of how bounds are computed.

use std::collections::{BTreeMap, BTreeSet};

use tagline_protocol::hla::{Advance, Callback, FOREVER, Message, Order, Request, Serial, Time};

#[derive(Clone, Copy, Debug)]
enum Open {
    Advance(Advance, Time),
    Regulation,
    Constraint,
}

/// One receiver's copy of a message.
#[derive(Clone, Debug)]
struct Delivery {
    /// If it was sent in timestamp order.
    timestamp: Option<Time>,
    /// Whether the receiver has asked for a flush since.
    flushed: bool,
    delivered: bool,
    retracted: bool,
    retraction_heard: bool,
}

#[derive(Debug, Default)]
struct Record {
    /// Whether the run waits for it, and it has not yet waited for anything.
    is_starter: bool,
    time: Time,
    regulating: bool,
    constrained: bool,
    open: Option<Open>,
    topics: BTreeSet<String>,
    /// It has been given to understand that nothing in timestamp order can come below this.
    assured: Time,
    latest_delivered: Time,
    /// The timestamps delivered in order since its last grant.
    delivered: Vec<Time>,
    copies: BTreeMap<(String, Serial), Delivery>,
}

#[derive(Debug, Default)]
pub struct Checker {
    records: BTreeMap<String, Record>,
    broadcast_lbts: Time,
    /// Every message so far, with its topic. A starter is owed those too that came before it subscribed.
    sent: BTreeMap<(String, Serial), (String, Delivery)>,
    pub ordered_deliveries: u64,
    pub retractions: u64,
}

impl Checker {
    pub fn join(&mut self, name: &str, is_starter: bool) {
        self.records.insert(name.into(), Record { is_starter, ..Record::default() });
    }

    pub fn leave(&mut self, name: &str) {
        self.records.remove(name);
    }

    pub fn request(&mut self, name: &str, serial: Serial, request: &Request) {
        let record = self.records.get_mut(name).unwrap();
        record.is_starter &= !matches!(request, Request::Advance { .. } | Request::QueryBounds | Request::Achieve(_));
        match request {
            Request::Subscribe(topic) => {
                record.topics.insert(topic.clone());
                if record.is_starter {
                    let earlier = self.sent.iter().filter(|(_, (sent_on, _))| sent_on == topic);
                    record.copies.extend(earlier.map(|(id, (_, copy))| (id.clone(), copy.clone())));
                }
            }
            Request::Unsubscribe(topic) => drop(record.topics.remove(topic)),
            Request::EnableRegulation(_) => (record.regulating, record.open) = (true, Some(Open::Regulation)),
            Request::DisableRegulation => record.regulating = false,
            Request::EnableConstraint => record.open = Some(Open::Constraint),
            Request::DisableConstraint => record.constrained = false,
            &Request::Advance { kind, time } => {
                record.open = Some(Open::Advance(kind, time));
                record.copies.values_mut().for_each(|copy| copy.flushed |= kind == Advance::Flush);
            }
            Request::Send { topic, time, .. } => {
                let timestamp = time.filter(|_| record.regulating);
                self.send(name, serial, topic, timestamp);
            }
            &Request::Retract { serial, .. } => {
                let id = (name.to_owned(), serial);
                self.sent.remove(&id);
                self.records
                    .values_mut()
                    .filter_map(|other| other.copies.get_mut(&id))
                    .for_each(|c| c.retracted = true);
            }
            _ => {}
        }
    }

    fn send(&mut self, sender: &str, serial: Serial, topic: &str, timestamp: Option<Time>) {
        assert!(timestamp.is_none_or(|time| time >= self.broadcast_lbts), "{sender} sent below LBTS");
        let copy = Delivery { timestamp, flushed: false, delivered: false, retracted: false, retraction_heard: false };
        for (name, record) in self.records.iter_mut().filter(|(name, _)| *name != sender) {
            let is_late = record.constrained && timestamp.is_some_and(|time| time < record.assured);
            assert!(!is_late, "{name} was assured of {} too early: {sender} sent at {timestamp:?}", record.assured);
            if record.topics.contains(topic) {
                record.copies.insert((sender.into(), serial), copy.clone());
            }
        }
        self.sent.insert((sender.into(), serial), (topic.into(), copy));
    }

    pub fn callback(&mut self, name: &str, callback: &Callback) {
        let record = self.records.get_mut(name).unwrap();
        match callback {
            Callback::Lbts(FOREVER) | Callback::Announced(_) | Callback::Synchronized(_) => {}
            &Callback::Lbts(lbts) => {
                assert!(lbts >= self.broadcast_lbts, "LBTS fell from {} to {lbts}", self.broadcast_lbts);
                self.broadcast_lbts = lbts;
            }
            Callback::Message { order, message } => {
                self.ordered_deliveries += u64::from(*order == Order::Timestamp);
                record.deliver(*order, message);
            }
            Callback::Retracted { sender, serial } => {
                let copy = record.copies.get_mut(&(sender.clone(), *serial)).expect("it never got that message");
                assert!(copy.delivered && copy.retracted && !copy.retraction_heard, "{name} was misled: {copy:?}");
                copy.retraction_heard = true;
                self.retractions += 1;
            }
            &Callback::Grant(time) => record.grant(time),
            Callback::Bounds(bounds) => record.assured = record.assured.max(bounds.galt.unwrap_or(0)),
            Callback::Refused { reason, .. } => panic!("the RTI refused what {name}'s client allowed: {reason}"),
        }
    }

    /// Call it after each turn of the scheduler.
    pub fn end_turn(&self) {
        for (name, record) in &self.records {
            for copy in record.copies.values() {
                let untold = copy.delivered && copy.retracted && !copy.retraction_heard;
                let stuck = !record.is_starter && !record.constrained && !copy.delivered && !copy.retracted;
                assert!(!untold && !stuck, "{name} should have heard more of {copy:?}");
            }
        }
    }
}

impl Record {
    fn deliver(&mut self, order: Order, message: &Message) {
        let copy = self.copies.get_mut(&(message.sender.clone(), message.serial)).expect("a message came unasked");
        assert!(!std::mem::replace(&mut copy.delivered, true), "{message:?} came twice");
        if order == Order::Receive {
            return;
        }
        let time = copy.timestamp.expect("a message in receive order came in timestamp order");
        assert!(time >= self.time, "{message:?} is in the past of {}", self.time);
        assert!(self.delivered.last().is_none_or(|&last| last <= time), "{message:?} follows {:?}", self.delivered);
        self.delivered.push(time);
        match self.open.expect("timestamp order flowed between advances") {
            Open::Advance(Advance::Flush, _) => {}
            open => {
                assert!(!copy.retracted, "{message:?} was retracted after it was declared safe");
                assert!(time >= self.latest_delivered, "{message:?} follows one at {}", self.latest_delivered);
                assert!(!matches!(open, Open::Advance(_, wanted) if time > wanted), "{message:?} is beyond {open:?}");
                self.latest_delivered = time;
            }
        }
    }

    fn grant(&mut self, time: Time) {
        let (open, delivered) = (self.open.take().expect("a grant came unasked"), std::mem::take(&mut self.delivered));
        let (exact, margin) = match open {
            Open::Constraint => (time == self.time, 0),
            Open::Regulation => (true, 0),
            Open::Advance(Advance::Flush, wanted) => (time <= wanted && delivered.iter().all(|&at| at >= time), 0),
            Open::Advance(Advance::Time, wanted) => (time == wanted, 1),
            Open::Advance(Advance::TimeAvailable, wanted) => (time == wanted, 0),
            Open::Advance(kind, wanted) => {
                let exact = if delivered.is_empty() { time == wanted } else { delivered.iter().all(|&at| at == time) };
                (exact, Time::from(kind == Advance::NextMessage))
            }
        };
        assert!(exact && time >= self.time, "{open:?} at {} got {delivered:?} and a grant of {time}", self.time);
        self.time = time;
        if let Open::Constraint = open {
            (self.constrained, self.assured, self.latest_delivered) = (true, 0, 0);
        }
        self.assured = self.assured.max(time.saturating_add(margin));
        for copy in self.copies.values().filter(|copy| self.constrained && !copy.delivered && !copy.retracted) {
            let covered = copy.flushed || copy.timestamp.is_some_and(|at| at < time.saturating_add(margin));
            assert!(!covered, "the grant of {time} overtook {copy:?}");
        }
    }
}
