//! Back-pressure: a receiver whose backlog is over its budget has its senders' sockets left unread.
//!
//! A pause also delays the sender's tag reports, and a stock federate that cannot write may stop
//! reading. So a sender is paused only for one of two reasons, neither of which can close a circle:
//! it is ahead of the receiver in logical time, so the receiver does not need it; or the backlog
//! waits for nothing but a socket whose reader does not depend on the sender.

use std::collections::VecDeque;
use std::mem;

use tagline_protocol::FederateId;

use super::{BoundsSolver, TagScheduler};
use crate::Effects;
use crate::messages::ToSession;

/// Enough for a few dozen small messages, however many receivers share the limit.
const LEAST_BUDGET: usize = 2 << 10;

/// How many paused senders are looked at in the time that one grant takes.
const LOOKS_PER_GRANT: usize = 4;

/// The senders whose receiver is over its budget.
#[derive(Clone, Debug, Default)]
pub struct Pressure {
    /// Those of this turn.
    fresh: Vec<FederateId>,
    paused: VecDeque<FederateId>,
    /// How many of the paused, from the front, have not been looked at since anything changed.
    unchecked: usize,
}

impl Pressure {
    pub fn recheck(&mut self) {
        self.unchecked = self.paused.len();
    }

    pub fn has_unchecked(&self) -> bool {
        self.unchecked > 0
    }
}

/// One federate's byte accounts, as a receiver and as a sender.
#[derive(Clone, Debug, Default)]
pub struct Flow {
    budget: usize,
    /// Bytes handed to the connection and not known to be written.
    unwritten: usize,
    /// The part of `unwritten` for which a receipt is on its way.
    awaiting_receipt: Option<usize>,
    /// The receiver that this federate has pushed furthest over its budget.
    presses: Option<FederateId>,
    /// What it has added to that receiver's backlog since the last look.
    pressed_bytes: usize,
    paused: bool,
}

impl Flow {
    pub fn needs_receipt(&self, more_bytes: usize) -> bool {
        self.unwritten + more_bytes > self.budget / 2
    }

    /// Returns whether to ask for a receipt.
    pub fn note_sent(&mut self, bytes: usize) -> bool {
        let ask = self.needs_receipt(bytes) && self.awaiting_receipt.is_none();
        self.unwritten += bytes;
        if ask {
            self.awaiting_receipt = Some(self.unwritten);
        }
        ask
    }

    pub fn note_receipt(&mut self) {
        self.unwritten -= self.awaiting_receipt.take().unwrap_or(0);
    }

    /// The receiver for whose sake this federate is not being read.
    pub fn paused_for(&self) -> Option<FederateId> {
        self.presses.filter(|_| self.paused)
    }

    fn resume_mark(&self) -> usize {
        self.budget - self.budget / 4
    }
}

impl<F: BoundsSolver> TagScheduler<F> {
    /// Shares the limit among the receivers by their number of senders.
    pub(super) fn assign_budgets(&mut self) {
        let limit = usize::try_from(self.settings.limits.backlog).unwrap_or(usize::MAX);
        let weight = |federate| self.topology.upstream(federate).len().max(1);
        let share = limit / self.topology.federates().map(weight).sum::<usize>().max(1);
        for (federate, member) in self.topology.federates().zip(&mut self.members) {
            member.flow.budget = (share * weight(federate)).max(LEAST_BUDGET).min(limit / 4);
        }
    }

    #[inline]
    fn backlog(&self, receiver: FederateId) -> usize {
        let member = &self.members[receiver.index()];
        member.flow.unwritten + member.parcels.bytes() + member.inbox.held_bytes()
    }

    #[inline]
    fn excess(&self, receiver: FederateId) -> usize {
        self.backlog(receiver).saturating_sub(self.members[receiver.index()].flow.budget)
    }

    /// Notes that `sender` has just added `bytes` to the backlog of `receiver`.
    #[inline]
    pub(super) fn charge(&mut self, sender: FederateId, receiver: FederateId, bytes: usize) {
        let excess = self.excess(receiver);
        if excess == 0 {
            return;
        }
        match self.members[sender.index()].flow.presses {
            None => self.pressure.fresh.push(sender),
            Some(other) if other != receiver && self.excess(other) > excess => return,
            Some(_) => {}
        }
        let flow = &mut self.members[sender.index()].flow;
        flow.presses = Some(receiver);
        flow.pressed_bytes += bytes;
    }

    /// Pauses and resumes senders. The bounds must be settled.
    pub(super) fn regulate_senders(&mut self, effects: &mut impl Effects) {
        if !self.touched.listed().is_empty() {
            self.pressure.recheck();
        }
        // Thousands may be paused, and a turn must not cost that much.
        for _ in 0..self.pressure.unchecked.min(LOOKS_PER_GRANT * self.turn_size) {
            self.pressure.unchecked -= 1;
            let sender = self.pressure.paused.pop_front().expect("only the paused are unchecked");
            self.regulate(sender, effects);
        }
        for index in 0..self.pressure.fresh.len() {
            self.regulate(self.pressure.fresh[index], effects);
        }
        self.pressure.fresh.clear();
    }

    fn regulate(&mut self, sender: FederateId, effects: &mut impl Effects) {
        let Some(receiver) = self.members[sender.index()].flow.presses else { return };
        let pause = self.should_pause(sender, receiver);
        let member = &mut self.members[sender.index()];
        if mem::replace(&mut member.flow.paused, pause) != pause {
            member.tell(ToSession::Pause(pause), effects);
        }
        member.flow.presses = pause.then_some(receiver);
        self.pressure.paused.extend(pause.then_some(sender));
    }

    fn should_pause(&mut self, sender: FederateId, receiver: FederateId) -> bool {
        let added = mem::take(&mut self.members[sender.index()].flow.pressed_bytes);
        let resume_mark = self.members[receiver.index()].flow.resume_mark();
        if self.backlog(receiver) <= resume_mark {
            return false;
        }
        if self.is_ahead(sender, receiver) {
            return true;
        }
        // The receiver may need this sender to go on, so the backlog has to go to the receiver.
        let member = &mut self.members[receiver.index()];
        if added > 0 && !member.must_not_be_woken() {
            // A held message costs more than its bytes, so spilling only what was added would not keep up.
            let over_budget = member.inbox.held_bytes().saturating_sub(member.flow.budget);
            member.inbox.spill(added.max(over_budget), &mut member.parcels);
            self.touched.mark(receiver);
        }
        member.flow.unwritten + member.parcels.bytes() > resume_mark && self.reads_without(receiver, sender)
    }

    fn is_ahead(&self, sender: FederateId, receiver: FederateId) -> bool {
        // In a stop vote everyone waits for everyone's reply, and nobody gets far.
        !self.voting && self.frontier.bound(sender) > self.frontier.bound(receiver)
    }

    /// Whether `reader` will get to read its socket even if `sender` is paused.
    fn reads_without(&self, mut reader: FederateId, sender: FederateId) -> bool {
        for _ in 0..self.members.len() {
            if reader == sender {
                break;
            }
            let Some(next) = self.members[reader.index()].flow.presses else { return true };
            if self.is_ahead(reader, next) && !self.is_ahead(sender, next) {
                break;
            }
            reader = next;
        }
        false
    }
}
