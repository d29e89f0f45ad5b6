//! Large messages take turns, since each must be stored whole while it arrives.

use std::collections::BTreeMap;
use std::time::Duration;

use tagline_protocol::FederateId;

use crate::Effects;

/// A sender that stops in the middle of a message keeps the others out for no longer than this.
const LONGEST_TURN: Duration = Duration::from_secs(1);

#[derive(Clone, Debug)]
pub struct LargeMessages {
    /// What those that are arriving may take together. One alone may be of any size.
    room: usize,
    /// The senders and sizes of those that have begun, and need room before the rest is read.
    waiting: BTreeMap<FederateId, usize>,
    /// The first of those to be refused. Room is kept for it, or a stream of smaller ones could keep it out for ever.
    next: Option<FederateId>,
    arriving: BTreeMap<FederateId, usize>,
    arriving_bytes: usize,
    /// The uptime at which those that are arriving stop taking up room.
    turn_ends: Duration,
    /// Whether anyone has been refused room since the last look at the clock.
    is_contended: bool,
}

impl LargeMessages {
    pub fn new(room: usize) -> Self {
        Self {
            room,
            waiting: BTreeMap::new(),
            next: None,
            arriving: BTreeMap::new(),
            arriving_bytes: 0,
            turn_ends: Duration::ZERO,
            is_contended: false,
        }
    }

    pub fn begin(&mut self, sender: FederateId, bytes: usize) {
        self.end(sender);
        self.waiting.insert(sender, bytes);
    }

    /// The sender's message has arrived, or never will.
    pub fn end(&mut self, sender: FederateId) {
        self.waiting.remove(&sender);
        self.next.take_if(|next| *next == sender);
        self.arriving_bytes -= self.arriving.remove(&sender).unwrap_or(0);
    }

    /// Whether `sender` may be read. That is so unless its message has to wait for room.
    pub fn admits(&mut self, sender: FederateId, effects: &impl Effects) -> bool {
        let Some(&bytes) = self.waiting.get(&sender) else { return true };
        let kept = self.next.filter(|&next| next != sender).map_or(0, |next| self.waiting[&next]);
        if self.arriving_bytes > 0 && self.arriving_bytes + kept + bytes > self.room {
            self.next.get_or_insert(sender);
            self.is_contended = true;
            return false;
        }
        // One that has not taken the room that was free for it is paused for its receiver's sake, and loses its place.
        self.next.take_if(|next| *next == sender || self.arriving_bytes == 0);
        self.waiting.remove(&sender);
        self.arriving.insert(sender, bytes);
        self.arriving_bytes += bytes;
        self.turn_ends = effects.now().uptime + LONGEST_TURN;
        true
    }

    pub fn deadline(&self) -> Option<Duration> {
        self.is_contended.then_some(self.turn_ends)
    }

    /// Frees the room if others have waited for it long enough. Returns whether it did.
    #[inline]
    pub fn end_turn_if_due(&mut self, effects: &impl Effects) -> bool {
        let is_due = self.is_contended && self.turn_ends <= effects.now().uptime;
        if is_due {
            self.arriving.clear();
            self.arriving_bytes = 0;
            self.is_contended = false;
        }
        is_due
    }
}
