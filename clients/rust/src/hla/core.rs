//! An HLA federate with no socket: requests go out, callbacks come in.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;
use std::{mem, vec};

use tagline_protocol::hla::{Bounds, Callback, FOREVER, HlaState, Order, Refusal, Request, Serial, Time, TopicState};
use tagline_protocol::native::quotable;

use super::step::{Message, MessageId, Step};
use crate::{Error, Result};

/// Messages that could wait for the next advance are written anyway once they come to this size.
const BATCH_BYTES: usize = 64 << 10;
/// About what a request takes on the wire beside its topic and payload.
const FRAME_BYTES: usize = 32;
/// A federate that is waiting to write stops reading once it has stored this many bytes of messages.
const STORE_BYTES: usize = 4 << 20;

/// What both interfaces are made of. Write what [`Core::drain_requests`] yields, pass each callback
/// to [`Core::handle`], and go on until [`Core::is_waiting`] is false.
#[derive(Debug)]
pub struct Core {
    max_payload: u32,
    state: HlaState,
    topics: TopicState,
    next_serial: Serial,
    unsent: Vec<Request>,
    unsent_bytes: usize,
    urgent: bool,
    lbts: Time,
    bounds: Bounds,
    open_queries: usize,
    announced: BTreeSet<String>,
    /// The points that it waits at, and the request that achieved each.
    achieved: BTreeMap<String, Serial>,
    listening: bool,
    messages: Vec<Message>,
    stored_bytes: usize,
    /// How many messages its steps have held in all.
    taken: u64,
    retracted: Vec<MessageId>,
    refusals: VecDeque<String>,
}

impl Core {
    /// For a federate that has just been welcomed, with the RTI's limit.
    pub fn new(max_payload: u32) -> Self {
        Self {
            max_payload,
            state: HlaState::default(),
            topics: TopicState::default(),
            next_serial: 0,
            unsent: Vec::new(),
            unsent_bytes: 0,
            urgent: false,
            lbts: FOREVER,
            bounds: Bounds::default(),
            open_queries: 0,
            announced: BTreeSet::new(),
            achieved: BTreeMap::new(),
            listening: false,
            messages: Vec::new(),
            stored_bytes: 0,
            taken: 0,
            retracted: Vec::new(),
            refusals: VecDeque::new(),
        }
    }

    /// The time last granted.
    pub fn time(&self) -> Time {
        self.state.time()
    }

    /// The lookahead in force, if it regulates. After a decrease it shrinks as time advances.
    pub fn lookahead(&self) -> Option<Time> {
        self.state.lookahead()
    }

    /// The least timestamp that it may send, if it regulates.
    pub fn promise(&self) -> Option<Time> {
        self.state.promise()
    }

    /// Whether the regulators hold it back.
    pub fn is_constrained(&self) -> bool {
        self.state.is_constrained()
    }

    /// The federation's lower bound on timestamps, as last heard. 0 until the run starts, and [`FOREVER`]
    /// while nobody regulates.
    pub fn lbts(&self) -> Time {
        self.lbts
    }

    /// The answer to the latest [`Request::QueryBounds`].
    pub fn last_bounds(&self) -> Bounds {
        self.bounds
    }

    /// The synchronisation points that are open, as last heard.
    pub fn announced(&self) -> impl Iterator<Item = &str> {
        self.announced.iter().map(String::as_str)
    }

    /// Queues a request if it is legal, and returns its number.
    pub fn request(&mut self, request: Request) -> Result<Serial> {
        self.topics.accept(&request, &mut self.state)?;
        if request.payload_len() > self.max_payload as usize {
            return Err(Error::TooLarge { length: request.payload_len(), limit: self.max_payload });
        }
        let serial = self.next_serial;
        match &request {
            Request::Achieve(label) if self.achieved.contains_key(label) => {
                return Err(Refusal::AlreadyAchieved(label.clone()).into());
            }
            Request::Achieve(label) => drop(self.achieved.insert(label.clone(), serial)),
            Request::QueryBounds => self.open_queries += 1,
            _ => {}
        }
        self.listening = request == Request::Listen;
        match request.message() {
            // No constrained federate gets to it before this one advances, so it can share that write.
            Some((topic, time)) if self.topics.order_of(topic, time, &self.state) == Order::Timestamp => {
                self.unsent_bytes += FRAME_BYTES + topic.len() + request.payload_len();
            }
            _ => self.urgent = true,
        }
        self.next_serial += 1;
        self.unsent.push(request);
        Ok(serial)
    }

    /// Whether the queued requests should be written now, and not with the next one.
    pub fn must_write(&self) -> bool {
        self.urgent || self.unsent_bytes >= BATCH_BYTES
    }

    /// The requests to write, in order.
    pub fn drain_requests(&mut self) -> vec::Drain<'_, Request> {
        (self.urgent, self.unsent_bytes) = (false, 0);
        self.unsent.drain(..)
    }

    /// Takes one callback from the RTI.
    pub fn handle(&mut self, callback: Callback) {
        match callback {
            Callback::Lbts(lbts) => self.lbts = lbts,
            Callback::Message { order, message } => {
                self.stored_bytes += size_of::<Message>() + message.size();
                self.messages.push(Message::new(Arc::unwrap_or_clone(message), order));
            }
            Callback::Retracted { sender, serial } => self.retracted.push(MessageId { sender, serial }),
            Callback::Grant(time) => drop(self.state.grant(time)),
            Callback::Bounds(bounds) => {
                self.open_queries = self.open_queries.saturating_sub(1);
                self.bounds = bounds;
            }
            Callback::Announced(label) => drop(self.announced.insert(label)),
            Callback::Synchronized(label) => {
                self.announced.remove(&label);
                self.achieved.remove(&label);
            }
            Callback::Refused { serial, reason } => {
                self.achieved.retain(|_, achieved_by| *achieved_by != serial);
                self.refusals.push_back(reason);
            }
        }
    }

    /// Whether a grant, an answer, a synchronisation or a message that it listens for has yet to come.
    pub fn is_waiting(&self) -> bool {
        let unheard = self.listening && !self.has_arrivals();
        self.state.pending().is_some() || self.open_queries > 0 || !self.achieved.is_empty() || unheard
    }

    /// Fails once for each request that the RTI refused, for a fault that could not be seen from here.
    pub fn check_refusals(&mut self) -> Result<()> {
        self.refusals.pop_front().map_or(Ok(()), |reason| Err(Error::Refused(quotable(&reason))))
    }

    /// Whether the next step would hold a message or a retraction.
    pub fn has_arrivals(&self) -> bool {
        !self.messages.is_empty() || !self.retracted.is_empty()
    }

    /// Whether so many messages wait for the next step that it should read no more until it has written its requests.
    /// The RTI then slows their senders.
    pub fn is_full(&self) -> bool {
        self.stored_bytes >= STORE_BYTES
    }

    /// Queues its last request, which lets the RTI count the messages that no step has held.
    pub fn prepare_to_leave(&mut self) {
        self.unsent.push(Request::Taken(self.taken));
    }

    /// Hands over all that has arrived.
    pub fn take_step(&mut self) -> Step {
        self.taken += self.messages.len() as u64;
        self.stored_bytes = 0;
        self.listening &= !self.has_arrivals();
        Step { time: self.time(), messages: mem::take(&mut self.messages), retracted: mem::take(&mut self.retracted) }
    }
}
