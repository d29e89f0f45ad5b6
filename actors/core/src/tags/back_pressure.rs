//! Back-pressure: a receiver whose backlog is over its budget has its senders' input left unread.
//!
//! A pause also delays the sender's reports, and a stock federate that cannot write may stop reading. So a sender is
//! paused only while its receiver can shrink the backlog without it, which is so in three cases:
//!
//! - the sender is ahead of the receiver in logical time;
//! - the receiver has been granted messages that it has yet to handle;
//! - the backlog waits only for a socket, whose reader does not depend on the sender.
//!
//! A sender is also paused while its large message waits for room. See [`LargeMessages`].

use std::collections::VecDeque;
use std::mem;
use std::time::Duration;

use tagline_config::Settings;
use tagline_protocol::FederateId;

use super::BoundsSolver;
use super::large_messages::LargeMessages;
use super::run::Run;
use super::stop::Stop;
use crate::Effects;
use crate::flow::{HARD_LIMIT_FACTOR, PauseState, resume_mark};
use crate::names::name;

/// Enough for a few dozen small messages, however many receivers share the limit.
const LEAST_BUDGET: usize = 2 << 10;
/// How many paused senders are looked at in the time that one grant takes.
const LOOKS_PER_GRANT: usize = 4;
/// A sender that is this far ahead of the clock does not keep to it.
const FLAT_OUT_LEAD_NS: i64 = 1_000_000_000;

#[derive(Clone, Debug, Default)]
struct Sender {
    /// The receiver that it has pushed furthest over its budget, or that its next large message is for.
    overloads: Option<FederateId>,
    /// What it has added to that receiver's backlog since the last look.
    added_bytes: usize,
    pause: PauseState,
}

#[derive(Clone, Debug)]
pub struct BackPressure {
    limit: usize,
    /// The most that one receiver's backlog may grow to when its senders cannot be paused.
    hard_limit: usize,
    /// By federate id.
    senders: Vec<Sender>,
    /// Those that began to overload a receiver in this turn.
    fresh: Vec<FederateId>,
    paused: VecDeque<FederateId>,
    /// How many of the paused, from the front, have not been looked at since anything changed.
    unchecked: usize,
    large_messages: LargeMessages,
}

impl BackPressure {
    pub fn new(settings: &Settings) -> Self {
        let [limit, largest_payload] = [settings.limits.backlog, settings.limits.payload]
            .map(|bytes| usize::try_from(bytes).unwrap_or(usize::MAX));
        Self {
            limit,
            hard_limit: limit.saturating_mul(HARD_LIMIT_FACTOR).saturating_add(largest_payload),
            senders: Vec::new(),
            fresh: Vec::new(),
            paused: VecDeque::new(),
            unchecked: 0,
            large_messages: LargeMessages::new(limit / 2),
        }
    }

    pub fn begin(&mut self, federates: usize) {
        self.senders = vec![Sender::default(); federates];
    }

    /// Shares the limit among the receivers by their number of senders.
    pub fn assign_budgets<B>(&self, run: &mut Run<B>) {
        let weight = |federate| run.topology.upstream(federate).len().max(1);
        let share = self.limit / run.topology.federates().map(weight).sum::<usize>().max(1);
        for (id, federate) in run.topology.federates().zip(&mut run.federates) {
            federate.budget = (share * weight(id)).max(LEAST_BUDGET).min(self.limit / 4);
        }
    }

    /// Has all paused senders looked at again.
    pub fn recheck(&mut self) {
        self.unchecked = self.paused.len();
    }

    pub fn deadline(&self) -> Option<Duration> {
        self.large_messages.deadline()
    }

    pub fn has_unchecked(&self) -> bool {
        self.unchecked > 0
    }

    /// The receiver for whose sake `sender` is not being read.
    pub fn paused_for(&self, sender: FederateId) -> Option<FederateId> {
        self.senders[sender.index()].pause.receiver()
    }

    /// Forgets a sender that has left.
    pub fn forget(&mut self, sender: FederateId) {
        self.end_large_message(sender);
        self.senders[sender.index()] = Sender::default();
    }

    /// Notes that `sender` has just added `bytes` to the backlog of `receiver`.
    #[inline]
    pub fn charge<B>(&mut self, sender: FederateId, receiver: FederateId, bytes: usize, run: &Run<B>) {
        let excess = |id: FederateId| run[id].backlog().saturating_sub(run[id].budget);
        if excess(receiver) == 0 {
            return;
        }
        let state = &mut self.senders[sender.index()];
        match state.overloads {
            None => self.fresh.push(sender),
            Some(other) if other != receiver && excess(other) > excess(receiver) => return,
            Some(_) => {}
        }
        state.overloads = Some(receiver);
        state.added_bytes += bytes;
    }

    pub fn begin_large_message(&mut self, sender: FederateId, receiver: FederateId, bytes: usize) {
        self.large_messages.begin(sender, bytes);
        let state = &mut self.senders[sender.index()];
        if state.overloads.is_none() {
            state.overloads = Some(receiver);
            self.fresh.push(sender);
        }
    }

    pub fn end_large_message(&mut self, sender: FederateId) {
        self.large_messages.end(sender);
    }

    /// Pauses and resumes senders. The bounds must be up to date.
    ///
    /// Returns those that cannot be paused and have passed the hard limit, with the reason to expel them.
    #[inline]
    pub fn regulate<B: BoundsSolver>(
        &mut self,
        run: &mut Run<B>,
        stop: &Stop,
        turn_size: usize,
        effects: &mut impl Effects,
    ) -> Vec<(FederateId, String)> {
        if self.large_messages.end_turn_if_due(effects) || !run.dirty.listed().is_empty() {
            self.recheck();
        }
        let mut over_limit = Vec::new();
        // Thousands may be paused, and a turn must not cost that much.
        for _ in 0..self.unchecked.min(LOOKS_PER_GRANT * turn_size) {
            self.unchecked -= 1;
            let sender = self.paused.pop_front().expect("only the paused are unchecked");
            over_limit.extend(self.regulate_sender(sender, run, stop, effects));
        }
        for index in 0..self.fresh.len() {
            over_limit.extend(self.regulate_sender(self.fresh[index], run, stop, effects));
        }
        self.fresh.clear();
        over_limit
    }

    fn regulate_sender<B: BoundsSolver>(
        &mut self,
        sender: FederateId,
        run: &mut Run<B>,
        stop: &Stop,
        effects: &mut impl Effects,
    ) -> Option<(FederateId, String)> {
        let receiver = self.senders[sender.index()].overloads?;
        let session_id = run[sender].session_id()?;
        let added_bytes = mem::take(&mut self.senders[sender.index()].added_bytes);
        let must_pause = self.must_pause(sender, receiver, added_bytes, run, stop, effects)
            || !self.large_messages.admits(sender, effects);
        let state = &mut self.senders[sender.index()];
        state.overloads = must_pause.then_some(receiver);
        state.pause.set(state.overloads, session_id, effects);
        if must_pause {
            self.paused.push_back(sender);
        } else if added_bytes > 0 && run[receiver].backlog() > self.hard_limit {
            let reason = format!(
                "its messages wait for tags that {} cannot reach yet, and take over {} bytes in the RTI \
                 ({HARD_LIMIT_FACTOR} times limits.backlog, plus limits.payload)",
                name(&run.settings, receiver),
                self.hard_limit
            );
            return Some((sender, reason));
        }
        None
    }

    /// If the receiver needs this sender to go on, this forwards held messages instead, to free their memory.
    fn must_pause<B: BoundsSolver>(
        &self,
        sender: FederateId,
        receiver: FederateId,
        added_bytes: usize,
        run: &mut Run<B>,
        stop: &Stop,
        effects: &impl Effects,
    ) -> bool {
        let resume_mark = resume_mark(run[receiver].budget);
        if run[receiver].backlog() <= resume_mark {
            return false;
        }
        if is_ahead(sender, receiver, run, stop) || self.works_without(receiver, sender, run, stop, effects) {
            return true;
        }
        let federate = &mut run.federates[receiver.index()];
        if added_bytes > 0 && !federate.must_not_be_woken() {
            // A held message costs more than its bytes, so forwarding only what was added would not keep up.
            let over_budget = federate.window.held_bytes().saturating_sub(federate.budget);
            federate.window.forward_over_window(added_bytes.max(over_budget), &mut federate.outbox);
            run.dirty.mark(receiver);
        }
        run[receiver].unwritten_bytes() > resume_mark && self.reads_without(receiver, sender, run, stop)
    }

    /// Whether `worker` will confirm a message even if `sender` is paused. Over a connection with a long delay, it can
    /// do so although the sender is behind it in logical time.
    fn works_without<B: BoundsSolver>(
        &self,
        mut worker: FederateId,
        sender: FederateId,
        run: &Run<B>,
        stop: &Stop,
        effects: &impl Effects,
    ) -> bool {
        // From its vote on, a federate may be waiting for the stop tag, whatever it has been granted.
        if stop.is_voting() || stop.tag().is_some() {
            return false;
        }
        for _ in 0..self.senders.len() {
            let next_message = run[worker].window.earliest();
            if worker == sender || next_message.is_forever() || next_message > run[worker].progress.granted {
                return false;
            }
            match self.senders[worker.index()].overloads {
                // The worker may be paused itself, and then the question is the same for its receiver.
                Some(next) => worker = next,
                None => {
                    // A sender that keeps to the clock must not wait for a worker that sleeps until a later time.
                    let wall_ns = effects.now().wall_ns;
                    let is_flat_out = run.solver.bound(sender).time_ns() > wall_ns.saturating_add(FLAT_OUT_LEAD_NS);
                    return is_flat_out || next_message.time_ns() <= wall_ns;
                }
            }
        }
        false
    }

    /// Whether `reader` will get to read its socket even if `sender` is paused.
    fn reads_without<B: BoundsSolver>(
        &self,
        mut reader: FederateId,
        sender: FederateId,
        run: &Run<B>,
        stop: &Stop,
    ) -> bool {
        for _ in 0..self.senders.len() {
            if reader == sender {
                return false;
            }
            let Some(next) = self.senders[reader.index()].overloads else { return true };
            // The reader is paused until `next` catches up with it, and `next` may need the sender for that.
            if is_ahead(reader, next, run, stop) && !is_ahead(sender, next, run, stop) {
                return false;
            }
            reader = next;
        }
        false
    }
}

/// In a stop vote everyone waits for everyone's reply, so nobody counts as ahead.
fn is_ahead<B: BoundsSolver>(sender: FederateId, receiver: FederateId, run: &Run<B>, stop: &Stop) -> bool {
    !stop.is_voting() && run.solver.bound(sender) > run.solver.bound(receiver)
}
