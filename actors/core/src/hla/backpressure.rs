//! Back-pressure. While the federation's backlog is over its limit, those who feed a receiver that has more than its
//! share have their input left unread.
//!
//! That also leaves their requests unread, and a federate that cannot write may stop reading. So a sender is paused only
//! while some other federate is free to shrink the backlog.

use std::collections::{BTreeMap, BTreeSet};

use tagline_protocol::FederateId;

use super::federates::Federates;
use crate::Effects;
use crate::flow::{HARD_LIMIT_FACTOR, PauseState, resume_mark};

/// A sender that has a reason to be paused.
#[derive(Debug, Default)]
struct Throttled {
    /// Its receivers that have more than their share.
    overloaded: BTreeSet<FederateId>,
    /// Whether too much is being kept for federates that have not started.
    awaits_start: bool,
    pause: PauseState,
}

/// Who is paused, and why.
#[derive(Debug)]
pub struct BackPressure {
    limit: usize,
    senders: BTreeMap<FederateId, Throttled>,
}

impl BackPressure {
    pub fn new(limit: usize) -> Self {
        Self { limit, senders: BTreeMap::new() }
    }

    pub fn limit(&self) -> usize {
        self.limit
    }

    /// What the RTI may hold when no sender can be paused.
    pub fn hard_limit(&self) -> usize {
        self.limit.saturating_mul(HARD_LIMIT_FACTOR)
    }

    /// Each federate's part of the limit.
    pub fn share(&self, federates: &Federates) -> usize {
        self.limit / federates.len().max(1)
    }

    /// Each paused sender, and the receiver for whose sake it is. That is the sender itself if it waits for the start.
    pub fn pauses(&self) -> impl Iterator<Item = (FederateId, FederateId)> {
        self.senders.iter().filter_map(|(&sender, throttled)| Some((sender, throttled.pause.receiver()?)))
    }

    /// Notes that `sender` has added to the backlog of `receiver`.
    pub fn note_sent(&mut self, sender: FederateId, receiver: FederateId, federates: &Federates) {
        if federates.total_backlog() > self.limit && federates[receiver].backlog() > self.share(federates) {
            self.senders.entry(sender).or_default().overloaded.insert(receiver);
        }
    }

    /// Pauses a sender until [`Self::note_start`].
    pub fn await_start(&mut self, sender: FederateId) {
        self.senders.entry(sender).or_default().awaits_start = true;
    }

    /// Nothing is kept for federates that have not started any more.
    pub fn note_start(&mut self) {
        for throttled in self.senders.values_mut() {
            throttled.awaits_start = false;
        }
    }

    pub fn forget(&mut self, federate: FederateId) {
        self.senders.remove(&federate);
    }

    /// Pauses and resumes senders. Returns each sender that cannot be paused although a receiver has left more than the
    /// hard limit unread, with that receiver.
    pub fn regulate(&mut self, federates: &Federates, effects: &mut impl Effects) -> Vec<(FederateId, FederateId)> {
        let crowded = federates.total_backlog() > resume_mark(self.limit);
        let mut unstoppable = Vec::new();
        for sender in Vec::from_iter(self.senders.keys().copied()) {
            let Some(mut throttled) = self.senders.remove(&sender) else { continue };
            while let Some(&receiver) = throttled.overloaded.first()
                && !(crowded && self.drains_without(receiver, sender, federates))
            {
                throttled.overloaded.pop_first();
                let outbox = federates.get(receiver).map(|federate| &federate.outbox);
                if outbox.is_some_and(|it| it.unwritten() > self.hard_limit().saturating_add(it.largest_message())) {
                    unstoppable.push((sender, receiver));
                }
            }
            let cause = if throttled.awaits_start { Some(sender) } else { throttled.overloaded.first().copied() };
            throttled.pause.set(cause, federates[sender].session_id, effects);
            if cause.is_some() {
                self.senders.insert(sender, throttled);
            }
        }
        unstoppable
    }

    /// Whether `receiver` is overloaded, and can be relieved while `sender` is paused.
    fn drains_without(&self, mut receiver: FederateId, sender: FederateId, federates: &Federates) -> bool {
        for _ in 0..=self.senders.len() {
            let Some(mover) = self.reliever(receiver, federates).filter(|&mover| mover != sender) else { return false };
            match self.senders.get(&mover).and_then(|throttled| throttled.pause.receiver()) {
                Some(next) if next != mover => receiver = next,
                _ => return true,
            }
        }
        false
    }

    /// The federate whose next move shrinks the backlog of `receiver`, unless that is small or the federate waits.
    fn reliever(&self, receiver: FederateId, federates: &Federates) -> Option<FederateId> {
        let mark = resume_mark(self.share(federates));
        let federate = federates.get(receiver).filter(|federate| federate.backlog() > mark)?;
        if federate.outbox.unwritten() > mark && federate.outbox.awaits_receipt() {
            return Some(receiver);
        }
        let mover = match federate.state.pending() {
            Some(_) if !federates.times().has_started() => return None,
            Some(_) => federates.times().slowest()?,
            None => receiver,
        };
        let waits = federates[mover].listening || federates[mover].points_achieved > 0;
        (!waits).then_some(mover)
    }
}
