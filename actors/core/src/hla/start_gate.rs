//! The start of a run. No time is granted and no message is dropped until every federate that is waited for has come,
//! and has said what it wants.
//!
//! A federate has said that when it first waits: for a time, a message, a synchronisation point or its bounds. Until
//! then it is a *starter*, and all messages are kept. It then gets those that it has subscribed to.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;
use tagline_protocol::FederateId;
use tagline_protocol::hla::ieee::{Call, SynchronizationCall, TimeCall};
use tagline_protocol::hla::{Request, Time};

use super::message::{Content, QueuedMessage};

/// A starter that could be done with its declarations is taken to be done after this much silence.
const QUIET_PERIOD: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Debug, Default)]
struct Starter {
    /// Whether time may move without it.
    lets_time_move: bool,
    /// Whether it has sent a message or enabled time management, and so has probably subscribed.
    is_active: bool,
    on_silence: Option<Silence>,
}

/// What a starter's request or call says about how far it has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sign {
    /// Nothing.
    None,
    /// It is still declaring, or has asked to be constrained.
    Prepares,
    /// An IEEE 1516 federate has begun its work, and may never make a call that waits.
    Works,
    /// It asks to regulate, with this lookahead.
    Regulates(Time),
    /// It waits.
    Waits,
}

impl Sign {
    pub fn of_request(request: &Request) -> Self {
        match *request {
            Request::Advance { .. } | Request::Listen | Request::Achieve(_) | Request::QueryBounds => Self::Waits,
            Request::EnableRegulation(lookahead) => Self::Regulates(lookahead),
            Request::EnableConstraint => Self::Prepares,
            _ => Self::None,
        }
    }

    pub fn of_call(call: &Call) -> Self {
        match *call {
            Call::Time(TimeCall::Advance { .. } | TimeCall::QueryGalt | TimeCall::QueryLits)
            | Call::Synchronization(SynchronizationCall::Achieve { .. }) => Self::Waits,
            Call::Time(TimeCall::EnableRegulation(lookahead)) => Self::Regulates(lookahead),
            Call::Declaration(_) | Call::Time(TimeCall::EnableConstraint) => Self::Prepares,
            Call::Support(_) | Call::Invalid(_) => Self::None,
            _ => Self::Works,
        }
    }
}

/// What a starter's silence means.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Silence {
    /// It is not about to regulate, so time may move.
    LetsTimeMove,
    /// It waits for callbacks, which an IEEE 1516 federate does without telling the RTI.
    Waits,
}

/// Who has yet to start, and the messages that are kept for them.
#[derive(Debug, Default)]
pub struct StartGate {
    everyone_came: bool,
    is_done: bool,
    starters: BTreeMap<FederateId, Starter>,
    /// How many starters do not let time move.
    holding_time: usize,
    silent_at: Option<Duration>,
    /// By sequence number.
    kept: BTreeMap<u64, Arc<QueuedMessage>>,
    kept_by_topic: HashMap<String, Vec<u64>>,
    kept_bytes: usize,
}

impl StartGate {
    pub fn has_everyone_come(&self) -> bool {
        self.everyone_came
    }

    pub fn lets_time_move(&self) -> bool {
        self.everyone_came && self.holding_time == 0
    }

    /// Whether somebody has yet to come or to start.
    pub fn keeps_messages(&self) -> bool {
        !self.everyone_came || !self.starters.is_empty()
    }

    pub fn is_starter(&self, federate: FederateId) -> bool {
        self.starters.contains_key(&federate)
    }

    /// The starters without whom time does not move.
    pub fn holding_time(&self) -> impl Iterator<Item = FederateId> {
        self.starters.iter().filter(|(_, starter)| !starter.lets_time_move).map(|(&id, _)| id)
    }

    /// The starters that have sent a message or enabled time management.
    pub fn active(&self) -> Vec<FederateId> {
        self.starters.iter().filter(|(_, starter)| starter.is_active).map(|(&id, _)| id).collect()
    }

    pub fn kept_bytes(&self) -> usize {
        self.kept_bytes
    }

    pub fn deadline(&self) -> Option<Duration> {
        self.silent_at
    }

    /// A federate that was waited for has joined.
    pub fn add(&mut self, federate: FederateId) {
        self.starters.insert(federate, Starter::default());
        self.holding_time += 1;
    }

    pub fn note_everyone_came(&mut self) {
        self.everyone_came = true;
    }

    pub fn note_active(&mut self, federate: FederateId) {
        if let Some(starter) = self.starters.get_mut(&federate) {
            starter.is_active = true;
        }
    }

    fn let_time_move(&mut self, federate: FederateId) {
        if let Some(starter) = self.starters.get_mut(&federate).filter(|starter| !starter.lets_time_move) {
            starter.lets_time_move = true;
            self.holding_time -= 1;
        }
    }

    /// Follows a starter's progress. `on_silence` says what it means if the starter then prepares nothing more.
    pub fn note(&mut self, federate: FederateId, sign: Sign, on_silence: Silence, uptime: Duration) {
        let Some(starter) = self.starters.get_mut(&federate).filter(|_| sign != Sign::None) else { return };
        starter.is_active = true;
        if sign != Sign::Works || starter.on_silence.is_none() {
            starter.on_silence = Some(on_silence);
            self.silent_at = Some(uptime + QUIET_PERIOD);
        }
        // A regulator holds the others back by its promise, so the gate need not.
        if let Sign::Regulates(_) = sign {
            self.let_time_move(federate);
        }
    }

    /// Acts on silence that has lasted. Returns the starters that are now taken to wait.
    pub fn take_silent(&mut self, uptime: Duration) -> Vec<FederateId> {
        if self.silent_at.take_if(|due| *due <= uptime).is_none() {
            return Vec::new();
        }
        let mut waiting = Vec::new();
        for (id, starter) in self.starters.clone() {
            match starter.on_silence {
                Some(Silence::LetsTimeMove) => self.let_time_move(id),
                Some(Silence::Waits) => waiting.push(id),
                None => {}
            }
        }
        waiting
    }

    /// The federate is no starter any more.
    pub fn remove(&mut self, federate: FederateId) {
        self.let_time_move(federate);
        self.starters.remove(&federate);
    }

    pub fn keep(&mut self, message: &Arc<QueuedMessage>) {
        if let Content::Topic(content) = &message.content {
            self.kept_by_topic.entry(content.topic.clone()).or_default().push(message.header.sequence);
        }
        self.kept_bytes += message.held_bytes();
        self.kept.insert(message.header.sequence, message.clone());
    }

    pub fn withdraw(&mut self, sequence: u64) {
        if let Some(message) = self.kept.remove(&sequence) {
            self.kept_bytes -= message.held_bytes();
        }
    }

    /// All kept messages, in the order of sending.
    pub fn kept(&self) -> Vec<Arc<QueuedMessage>> {
        self.kept.values().cloned().collect()
    }

    /// The kept messages of these topics, in the order of sending.
    pub fn kept_on<'a>(&self, topics: impl Iterator<Item = &'a str>) -> Vec<Arc<QueuedMessage>> {
        let mut sequences: Vec<_> = topics.filter_map(|topic| self.kept_by_topic.get(topic)).flatten().collect();
        sequences.sort_unstable();
        sequences.into_iter().filter_map(|sequence| self.kept.get(sequence)).cloned().collect()
    }

    /// Lets go of the messages if nobody can need them any more. Returns whether it did so now.
    pub fn discard_if_done(&mut self) -> bool {
        if self.is_done || self.keeps_messages() {
            return false;
        }
        *self = Self { everyone_came: true, is_done: true, ..Self::default() };
        true
    }
}
