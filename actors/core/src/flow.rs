//! The parts of back-pressure that both time models share: receipts, and whether a sender is paused.
//!
//! Each scheduler has its own rule for when a pause cannot deadlock.

use tagline_protocol::FederateId;

use crate::messages::{Mail, ToSession};
use crate::{Effects, SessionId};

/// How many times `limits.backlog` the RTI may hold when no sender can be paused without a deadlock.
pub const HARD_LIMIT_FACTOR: usize = 64;

/// A sender that was paused at `budget` resumes here. That is some way below, so that it gets to do real work.
pub const fn resume_mark(budget: usize) -> usize {
    budget - budget / 4
}

/// The bytes that a scheduler has handed to one session, and that are not known to be written.
///
/// A receipt costs mail, so one is asked for only when these pass half the receiver's budget.
#[derive(Clone, Debug, Default)]
pub struct Receipts {
    unwritten: usize,
    /// The part of `unwritten` for which a receipt is on its way.
    awaited: Option<usize>,
}

impl Receipts {
    /// The bytes that may still be in the session's output.
    #[inline]
    pub fn unwritten(&self) -> usize {
        self.unwritten
    }

    /// Whether a receipt has been asked for, and has not come.
    pub fn is_awaited(&self) -> bool {
        self.awaited.is_some()
    }

    /// Whether `more_bytes` would take the unwritten bytes to where a receipt is needed.
    pub fn is_needed(&self, more_bytes: usize, budget: usize) -> bool {
        self.unwritten + more_bytes > budget / 2
    }

    /// Counts a delivery of `bytes`. Returns whether it must ask for a receipt.
    pub fn note_sent(&mut self, bytes: usize, budget: usize) -> bool {
        let asks = self.is_needed(bytes, budget) && !self.is_awaited();
        self.unwritten += bytes;
        if asks {
            self.awaited = Some(self.unwritten);
        }
        asks
    }

    /// Takes the receipt that was asked for.
    pub fn note_receipt(&mut self) {
        self.unwritten -= self.awaited.take().unwrap_or(0);
    }
}

/// Whether a sender's input is left unread, and for whose sake.
#[derive(Clone, Copy, Debug, Default)]
pub struct PauseState(Option<FederateId>);

impl PauseState {
    /// The receiver for whose sake the sender is paused.
    pub fn receiver(self) -> Option<FederateId> {
        self.0
    }

    /// Pauses the sender for a `receiver`, or with `None` resumes it. Tells its session of a change.
    pub fn set(&mut self, receiver: Option<FederateId>, session: SessionId, effects: &mut impl Effects) {
        if self.0.is_some() != receiver.is_some() {
            effects.send(Mail::Session(session, ToSession::Pause(receiver.is_some())));
        }
        self.0 = receiver;
    }
}
