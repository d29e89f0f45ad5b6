//! Back-pressure. While the federation's backlog is over its limit, those who feed a receiver that
//! has more than its share have their sockets left unread.
//!
//! That also leaves their requests unread, so a sender is paused only while somebody else is free to
//! shrink the backlog: a socket's reader, or a federate that is neither paused nor waiting.

use std::collections::{BTreeMap, BTreeSet};
use std::mem;

use tagline_protocol::FederateId;

use super::{HlaScheduler, Seat};
use crate::Effects;
use crate::messages::{Mail, ToSession};

#[derive(Debug, Default)]
pub struct Pressure {
    total_backlog: usize,
    /// Each sender's overfull receivers.
    overfull: BTreeMap<FederateId, BTreeSet<FederateId>>,
    /// The receiver for whose sake each sender is paused.
    paused: BTreeMap<FederateId, FederateId>,
}

impl Pressure {
    /// Each paused sender, and the receiver for whose sake it is.
    pub fn pauses(&self) -> &BTreeMap<FederateId, FederateId> {
        &self.paused
    }

    pub fn recount(&mut self, old_backlog: usize, backlog: usize) {
        self.total_backlog = self.total_backlog - old_backlog + backlog;
    }

    pub fn forget(&mut self, federate: FederateId, backlog: usize) {
        self.recount(backlog, 0);
        self.overfull.remove(&federate);
        self.paused.remove(&federate);
    }
}

/// Senders resume some way below where they were paused, so that they get to do real work.
const fn resume_mark(bytes: usize) -> usize {
    bytes / 4 * 3
}

impl HlaScheduler {
    pub(super) fn backlog_limit(&self) -> usize {
        usize::try_from(self.settings.limits.backlog).unwrap_or(usize::MAX)
    }

    pub(super) fn share(&self) -> usize {
        self.backlog_limit() / self.present.max(1)
    }

    /// Notes that `sender` has added to the backlog of `receiver`.
    pub(super) fn press(&mut self, sender: FederateId, receiver: FederateId) {
        if self.pressure.total_backlog > self.backlog_limit()
            && self.seat(receiver).is_some_and(|seat| seat.member.backlog() > self.share())
        {
            self.pressure.overfull.entry(sender).or_default().insert(receiver);
            self.touch(receiver);
        }
    }

    pub(super) fn relieve_pressure(&mut self, effects: &mut impl Effects) {
        let crowded = self.pressure.total_backlog > resume_mark(self.backlog_limit());
        let mut overfull = mem::take(&mut self.pressure.overfull);
        overfull.retain(|&sender, receivers| {
            while receivers.first().is_some_and(|&receiver| !crowded || !self.drains_without(receiver, sender)) {
                receivers.pop_first();
            }
            let was_paused = match receivers.first() {
                Some(&receiver) => self.pressure.paused.insert(sender, receiver),
                None => self.pressure.paused.remove(&sender),
            };
            let pause = !receivers.is_empty();
            if let Some(seat) = self.seat(sender).filter(|_| pause != was_paused.is_some()) {
                effects.send(Mail::Session(seat.member.session_id, ToSession::Pause(pause)));
            }
            pause
        });
        self.pressure.overfull = overfull;
    }

    /// Whether `receiver` is overfull, and can be relieved while `sender` is paused.
    fn drains_without(&self, mut receiver: FederateId, sender: FederateId) -> bool {
        let mark = resume_mark(self.share());
        for _ in 0..=self.pressure.paused.len() {
            let Some(Seat { member, line }) = self.seat(receiver) else { return false };
            // Clients go on reading while they cannot write.
            if member.unwritten_bytes > mark && line.awaits_receipt() {
                return true;
            }
            if member.backlog() <= mark {
                return false;
            }
            let mover = if member.standing.pending().is_some() { self.index.slowest() } else { Some(receiver) };
            let is_free = |mover: &FederateId| {
                let waits =
                    self.seat(*mover).is_none_or(|seat| seat.member.listening || seat.member.points_achieved > 0);
                *mover != sender && !waits
            };
            let Some(mover) = mover.filter(is_free) else { return false };
            let Some(&next) = self.pressure.paused.get(&mover) else { return true };
            receiver = next;
        }
        false
    }
}
