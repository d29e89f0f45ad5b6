//! Pacing. A stock federate slows down with the square of its backlog, so the backlog stays here.

use std::collections::VecDeque;
use std::time::Duration;

use tagline_protocol::Tag;

use super::held::{Held, MESSAGE_COST};
use super::outbox::Outbox;

const FIRST_WINDOW: usize = 128;
const WINDOW_RANGE: (usize, usize) = (16, 16_384);
/// The window holds as much work as the receiver confirms in this time, plus two round trips.
const WINDOW_SPAN: Duration = Duration::from_millis(2);
/// A receiver with nothing to confirm keeps room for this many tags, whatever a burst once needed.
const IDLE_ROOM: usize = 8;

/// A tag, and the bytes that went out for it in what would be its padding.
#[derive(Clone, Copy, Debug)]
struct Forwarded {
    time_ns: i64,
    microstep: u32,
    bytes: u32,
}

impl Forwarded {
    #[inline]
    fn tag(&self) -> Tag {
        Tag::new(self.time_ns, self.microstep)
    }
}

/// The messages for one receiver that it has not yet confirmed: forwarded, or held in tag order.
///
/// The earliest tags are forwarded, so holding never keeps a receiver from its next event.
#[derive(Clone, Debug)]
pub struct Inbox {
    /// Distinct tags in rising order.
    forwarded: VecDeque<Forwarded>,
    forwarded_bytes: usize,
    /// Forwarding pauses here even inside the window.
    byte_window: usize,
    held: Held,
    first_held: Tag,
    window: usize,
    span: Duration,
    confirmed_since_refill: usize,
    last_refill: Option<Duration>,
}

impl Inbox {
    pub fn new(round_trip: Duration, byte_window: usize) -> Self {
        Self {
            forwarded: VecDeque::new(),
            forwarded_bytes: 0,
            byte_window,
            held: Held::default(),
            first_held: Tag::FOREVER,
            window: FIRST_WINDOW,
            span: WINDOW_SPAN + 2 * round_trip,
            confirmed_since_refill: 0,
            last_refill: None,
        }
    }

    /// Fits an inbox that began to fill before its federate was known.
    pub fn adopt(&mut self, earlier: Self) {
        (self.held, self.first_held) = (earlier.held, earlier.first_held);
    }

    /// The earliest unconfirmed tag.
    #[inline]
    pub fn earliest(&self) -> Tag {
        self.forwarded.front().map_or(self.first_held, |entry| entry.tag().min(self.first_held))
    }

    /// The earliest unconfirmed tag beyond `granted`.
    pub fn earliest_after(&self, granted: Tag) -> Tag {
        let forwarded = self.forwarded.get(self.forwarded.partition_point(|entry| entry.tag() <= granted));
        forwarded.map_or(self.first_held, |entry| entry.tag().min(self.first_held))
    }

    /// No grant may reach this tag.
    pub fn first_held(&self) -> Tag {
        self.first_held
    }

    pub fn held_bytes(&self) -> usize {
        self.held.bytes()
    }

    #[inline]
    pub fn has_room_for(&self, tag: Tag) -> bool {
        let last_place = if self.forwarded_bytes < self.byte_window { self.window - 1 } else { 0 };
        tag < self.first_held && self.forwarded.get(last_place).is_none_or(|last| tag <= last.tag())
    }

    #[inline]
    pub fn note_forwarded(&mut self, tag: Tag, bytes: usize) {
        // Only whether the byte window is full matters, so a huge message may count as less.
        let bytes = u32::try_from(bytes).unwrap_or(u32::MAX);
        let entry = Forwarded { time_ns: tag.time_ns(), microstep: tag.microstep(), bytes };
        self.forwarded_bytes += bytes as usize;
        if self.forwarded.back().is_none_or(|last| last.tag() < tag) {
            return self.forwarded.push_back(entry);
        }
        match self.forwarded.binary_search_by_key(&tag, Forwarded::tag) {
            Ok(place) => {
                let counted = &mut self.forwarded[place].bytes;
                self.forwarded_bytes -= bytes.saturating_sub(u32::MAX - *counted) as usize;
                *counted = counted.saturating_add(bytes);
            }
            Err(place) => self.forwarded.insert(place, entry),
        }
    }

    pub fn hold(&mut self, message: super::outbox::Message<'_>) {
        self.first_held = self.first_held.min(message.tag);
        self.held.add(message);
    }

    #[inline]
    pub fn confirm_through(&mut self, completed: Tag) {
        while let Some(&Forwarded { bytes, .. }) = self.forwarded.front().filter(|entry| entry.tag() <= completed) {
            self.forwarded.pop_front();
            self.forwarded_bytes -= bytes as usize;
            self.confirmed_since_refill += 1;
        }
        if self.forwarded.is_empty() && self.forwarded.capacity() > IDLE_ROOM {
            self.forwarded = VecDeque::new();
        }
    }

    /// Whether half the window has drained. Waiting for that keeps the writes large.
    #[inline]
    pub fn needs_refill(&self) -> bool {
        let drained = self.forwarded.get(self.window / 2).is_none_or(|entry| entry.tag() >= self.first_held);
        !self.held.is_empty() && drained && self.first_held_fits()
    }

    pub fn refill(&mut self, uptime: Duration, out: &mut Outbox) {
        self.follow_confirmation_rate(uptime);
        while !self.held.is_empty() && self.first_held_fits() {
            self.release_first(out);
        }
        self.last_refill = (!self.held.is_empty()).then_some(uptime);
    }

    /// Forwards about `bytes` beyond the window, for a sender that cannot be made to wait.
    pub fn spill(&mut self, bytes: usize, out: &mut Outbox) {
        let mut spilt = 0;
        while spilt < bytes && !self.held.is_empty() {
            spilt += self.release_first(out);
        }
    }

    pub fn release_through(&mut self, last: Tag, out: &mut Outbox) {
        while self.first_held <= last && !self.held.is_empty() {
            self.release_first(out);
        }
    }

    /// Discards what is held for tags that will never run.
    pub fn discard_after(&mut self, stop: Tag) {
        self.held.discard_after(stop);
        self.first_held = self.held.first();
    }

    fn first_held_fits(&self) -> bool {
        self.has_room_for(self.first_held.predecessor())
    }

    /// Forwards all that is held for the earliest tag. Returns what it cost to hold.
    fn release_first(&mut self, out: &mut Outbox) -> usize {
        let (tag, mut bytes, mut messages) = (self.first_held, 0, 0);
        self.held.begin_release();
        while self.first_held == tag && !self.held.is_empty() {
            bytes += self.held.take_first(out).map_or(0, |(_, cost)| cost);
            messages += 1;
            self.first_held = self.held.first();
        }
        self.note_forwarded(tag, bytes);
        bytes + messages * MESSAGE_COST
    }

    fn follow_confirmation_rate(&mut self, uptime: Duration) {
        let confirmed = std::mem::take(&mut self.confirmed_since_refill);
        let Some(elapsed) = self.last_refill.map(|last| uptime.saturating_sub(last)) else { return };
        if confirmed > 0 {
            let ideal = (confirmed as f64 * self.span.div_duration_f64(elapsed)) as usize;
            // One sample says as much about who had the processor as about the receiver.
            let damped = ideal.clamp(self.window - self.window / 4, self.window + self.window / 2);
            self.window = damped.clamp(WINDOW_RANGE.0, WINDOW_RANGE.1);
        }
    }
}
