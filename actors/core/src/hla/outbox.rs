//! What one federate has been told in this turn, in the types of its own protocol.

use std::mem;

use tagline_protocol::hla::ieee::{self, Exception, Output, Reply, Transport};
use tagline_protocol::hla::{Callback, Order, RetractionHandle, Serial, Service, Time};

use super::message::{Content, ENTRY_BYTES, Interaction, OrderKey, QueuedMessage, Update};
use crate::flow::Receipts;
use crate::messages::{HlaProtocol, ToIeee, ToSession};

#[derive(Debug)]
enum Stream {
    Native(Vec<Callback>),
    Ieee(Vec<Output>),
}

/// The way to one federate. A callback of the other protocol is left out.
#[derive(Debug)]
pub struct Outbox {
    stream: Stream,
    /// The size of what is in `stream`.
    bytes: usize,
    receipts: Receipts,
    largest_message: usize,
    told_lbts: Option<Time>,
}

impl Outbox {
    pub fn new(protocol: HlaProtocol) -> Self {
        let stream = match protocol {
            HlaProtocol::Native => Stream::Native(Vec::new()),
            HlaProtocol::Ieee => Stream::Ieee(Vec::new()),
        };
        Self { stream, bytes: 0, receipts: Receipts::default(), largest_message: 0, told_lbts: None }
    }

    pub fn is_native(&self) -> bool {
        matches!(self.stream, Stream::Native(_))
    }

    /// The bytes here, and those that the session has not confirmed writing.
    pub fn unwritten(&self) -> usize {
        self.bytes + self.receipts.unwritten()
    }

    /// The size of the largest message that it was ever sent.
    pub fn largest_message(&self) -> usize {
        self.largest_message
    }

    pub fn awaits_receipt(&self) -> bool {
        self.receipts.is_awaited()
    }

    pub fn note_receipt(&mut self) {
        self.receipts.note_receipt();
    }

    /// Whether it is a native federate that has yet to hear of this LBTS.
    pub fn is_owed(&self, lbts: Time) -> bool {
        self.is_native() && self.told_lbts != Some(lbts)
    }

    /// Puts LBTS ahead of all else, if the federate is owed it.
    pub fn tell_lbts(&mut self, lbts: Time) {
        if self.is_owed(lbts)
            && let Stream::Native(callbacks) = &mut self.stream
        {
            callbacks.insert(0, Callback::Lbts(lbts));
            self.bytes += ENTRY_BYTES;
            self.told_lbts = Some(lbts);
        }
    }

    pub fn tell_native(&mut self, callback: Callback) {
        let Stream::Native(callbacks) = &mut self.stream else { return };
        self.bytes += ENTRY_BYTES;
        if let Callback::Announced(text) | Callback::Synchronized(text) | Callback::Refused { reason: text, .. } =
            &callback
        {
            self.bytes += text.len();
        }
        callbacks.push(callback);
    }

    pub fn tell(&mut self, callback: ieee::Callback) {
        let Stream::Ieee(outputs) = &mut self.stream else { return };
        self.bytes += ENTRY_BYTES + callback.tag().map_or(0, |tag| tag.len());
        outputs.push(Output::Callback(callback));
    }

    /// Keeps a place for the reply to a call, ahead of the callbacks that the call causes.
    pub fn reserve_reply(&mut self) -> usize {
        let Stream::Ieee(outputs) = &mut self.stream else { return 0 };
        self.bytes += ENTRY_BYTES;
        outputs.push(Output::Reply(Ok(Reply::Done)));
        outputs.len() - 1
    }

    /// Fills the `place` that was reserved in this turn, or with `None` gives it up.
    pub fn reply(&mut self, place: usize, reply: Option<Result<Reply, Exception>>) {
        let Stream::Ieee(outputs) = &mut self.stream else { return };
        match reply {
            Some(reply) => outputs[place] = Output::Reply(reply),
            None => drop(outputs.remove(place)),
        }
    }

    pub fn deliver(&mut self, message: &QueuedMessage, order: Order) {
        self.bytes += message.unwritten_bytes();
        self.largest_message = self.largest_message.max(message.unwritten_bytes());
        let header = &message.header;
        let callback = match &message.content {
            Content::Topic(message) => {
                if let Stream::Native(callbacks) = &mut self.stream {
                    callbacks.push(Callback::Message { order, message: message.clone() });
                }
                return;
            }
            Content::Update(Update { object, values, tag, transport }) => {
                let envelope = header.envelope(tag, *transport, order);
                ieee::Callback::Reflect { object: *object, values: values.clone(), envelope }
            }
            Content::Interaction(Interaction { class, target, values, tag, transport }) => {
                let envelope = header.envelope(tag, *transport, order);
                ieee::Callback::Receive { class: *class, target: *target, values: values.clone(), envelope }
            }
            Content::Removal { object, tag } => {
                ieee::Callback::Remove { object: *object, envelope: header.envelope(tag, Transport::Reliable, order) }
            }
        };
        if let Stream::Ieee(outputs) = &mut self.stream {
            outputs.push(Output::Callback(callback));
        }
    }

    /// Ends the request for `service` at `time`. Only a flush has an `optimistic` time.
    pub fn grant(&mut self, service: Service, time: Time, optimistic: Option<Time>) {
        if self.is_native() {
            return self.tell_native(Callback::Grant(time));
        }
        self.tell(match (service, optimistic) {
            (Service::Regulation, _) => ieee::Callback::RegulationEnabled(time),
            (Service::Constraint, _) => ieee::Callback::ConstraintEnabled(time),
            (Service::Advance(_), Some(optimistic)) => ieee::Callback::FlushGrant { time, optimistic },
            (Service::Advance(_), None) => ieee::Callback::Grant(time),
        });
    }

    /// Says that a message that the federate already has was withdrawn.
    pub fn retract(&mut self, key: &OrderKey, serial: Serial) {
        if self.is_native() {
            self.tell_native(Callback::Retracted { sender: key.sender.name.to_string(), serial });
        } else {
            self.tell(ieee::Callback::Retracted(RetractionHandle { sequence: key.sequence, time: key.time }));
        }
    }

    /// Empties the outbox into mail for the session, if there is anything to say or a receipt to ask for.
    ///
    /// `share` is the federate's part of the backlog limit.
    pub fn take(&mut self, lbts: Time, share: usize) -> Option<ToSession> {
        if self.bytes > 0 || self.told_lbts.is_none() {
            self.tell_lbts(lbts);
        }
        let bytes = mem::take(&mut self.bytes);
        let wants_receipt = self.receipts.note_sent(bytes, share);
        if bytes == 0 && !wants_receipt {
            return None;
        }
        Some(match &mut self.stream {
            Stream::Native(callbacks) => ToSession::Callbacks { callbacks: mem::take(callbacks), wants_receipt },
            Stream::Ieee(outputs) => ToSession::Ieee(ToIeee::Outputs { outputs: mem::take(outputs), wants_receipt }),
        })
    }
}
