//! The receive window. A stock federate slows down with the square of its backlog, and any federate must store what
//! it is sent. So the RTI forwards only the earliest tags, and holds the rest.

use std::collections::VecDeque;
use std::mem;
use std::time::Duration;

use tagline_protocol::{FederateId, Tag};

use super::held::{Held, MESSAGE_COST};
use super::outbox::{ITEM_COST, Message, Outbox};

const FIRST_SIZE: usize = 128;
const LEAST_SIZE: usize = 16;
const GREATEST_SIZE: usize = 16_384;
/// The window holds as much work as the receiver confirms in this time, plus two round trips.
const SPAN: Duration = Duration::from_millis(2);
/// A receiver with nothing to confirm keeps room for this many tags, whatever a burst once needed.
const IDLE_ROOM: usize = 8;

/// The messages of one tag that have gone out. It stores the tag as two fields, to use what would be its padding.
#[derive(Clone, Copy, Debug)]
struct Forwarded {
    time_ns: i64,
    microstep: u32,
    bytes: u32,
    messages: u32,
    first_sender: FederateId,
}

impl Forwarded {
    #[inline]
    fn tag(&self) -> Tag {
        Tag::new(self.time_ns, self.microstep)
    }
}

/// The messages that a federate leaves unconfirmed.
#[derive(Clone, Copy, Debug)]
pub struct Unconfirmed {
    pub beyond_stop: u64,
    pub others: u64,
    /// The sender of one of the others.
    pub sender: Option<FederateId>,
}

/// The messages for one receiver that it has not yet confirmed: forwarded, or held in tag order.
///
/// The earliest tag is always forwarded, so holding never keeps a receiver from its next event.
#[derive(Clone, Debug)]
pub struct ReceiveWindow {
    /// Distinct tags in rising order.
    forwarded: VecDeque<Forwarded>,
    forwarded_bytes: usize,
    /// How many tags may be forwarded.
    size: usize,
    /// Forwarding pauses at this many bytes, however few tags that is.
    max_bytes: usize,
    held: Held,
    first_held: Tag,
    span: Duration,
    confirmed_since_refill: usize,
    last_refill: Option<Duration>,
}

impl Default for ReceiveWindow {
    fn default() -> Self {
        Self {
            forwarded: VecDeque::new(),
            forwarded_bytes: 0,
            size: FIRST_SIZE,
            max_bytes: usize::MAX,
            held: Held::default(),
            first_held: Tag::FOREVER,
            span: SPAN,
            confirmed_since_refill: 0,
            last_refill: None,
        }
    }
}

impl ReceiveWindow {
    /// Fits the window to its federate, which is known only once it starts.
    pub fn fit(&mut self, rtt: Duration, max_bytes: usize) {
        self.span = SPAN + 2 * rtt;
        self.max_bytes = max_bytes;
    }

    /// The earliest unconfirmed tag.
    #[inline(always)]
    pub fn earliest(&self) -> Tag {
        self.forwarded.front().map_or(self.first_held, |entry| entry.tag().min(self.first_held))
    }

    /// The earliest unconfirmed tag beyond `granted`.
    pub fn earliest_after(&self, granted: Tag) -> Tag {
        let forwarded = self.forwarded.get(self.forwarded.partition_point(|entry| entry.tag() <= granted));
        forwarded.map_or(self.first_held, |entry| entry.tag().min(self.first_held))
    }

    /// No grant may reach this tag.
    #[inline]
    pub fn first_held(&self) -> Tag {
        self.first_held
    }

    #[inline]
    pub fn held_bytes(&self) -> usize {
        self.held.bytes()
    }

    /// The held messages, and the list of tags that were forwarded beyond the window. That list grows by doubling.
    #[inline]
    pub fn memory(&self) -> usize {
        self.held.bytes() + self.forwarded.len().saturating_sub(self.size) * 2 * size_of::<Forwarded>()
    }

    #[inline(always)]
    pub fn has_room_for(&self, tag: Tag) -> bool {
        let last_place = if self.forwarded_bytes < self.max_bytes { self.size - 1 } else { 0 };
        tag < self.first_held && self.forwarded.get(last_place).is_none_or(|last| tag <= last.tag())
    }

    /// Notes that some `messages` for one tag have gone to the outbox.
    #[inline(always)]
    pub fn note_forwarded(&mut self, tag: Tag, first_sender: FederateId, messages: u32, bytes: usize) {
        // Only whether `max_bytes` is reached matters, so a huge message may count as less.
        let bytes = u32::try_from(bytes).unwrap_or(u32::MAX);
        let entry = Forwarded { time_ns: tag.time_ns(), microstep: tag.microstep(), bytes, messages, first_sender };
        if self.forwarded.back().is_none_or(|last| last.tag() < tag) {
            self.forwarded_bytes += bytes as usize;
            self.forwarded.push_back(entry);
        } else {
            self.merge_forwarded(entry);
        }
    }

    fn merge_forwarded(&mut self, entry: Forwarded) {
        let Forwarded { bytes, messages, .. } = entry;
        match self.forwarded.binary_search_by_key(&entry.tag(), Forwarded::tag) {
            Ok(place) => {
                let known = &mut self.forwarded[place];
                let added = bytes.min(u32::MAX - known.bytes);
                known.bytes += added;
                known.messages = known.messages.saturating_add(messages);
                self.forwarded_bytes += added as usize;
            }
            Err(place) => {
                self.forwarded.insert(place, entry);
                self.forwarded_bytes += bytes as usize;
            }
        }
    }

    #[inline(always)]
    pub fn hold(&mut self, message: Message<'_>) {
        self.first_held = self.first_held.min(message.tag);
        self.held.add(message);
    }

    #[inline(always)]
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
        let drained = self.forwarded.get(self.size / 2).is_none_or(|entry| entry.tag() >= self.first_held);
        !self.held.is_empty() && drained && self.first_held_fits()
    }

    pub fn refill(&mut self, uptime: Duration, out: &mut Outbox) {
        self.follow_confirmation_rate(uptime);
        let expected = self.size.saturating_sub(self.forwarded.len()).min(self.held.bytes() / MESSAGE_COST);
        out.delivery_mut().items.reserve(expected);
        self.forwarded.reserve(expected);
        self.held.begin_release();
        while !self.held.is_empty() && self.first_held_fits() {
            self.release_first(out);
        }
        self.last_refill = (!self.held.is_empty()).then_some(uptime);
    }

    /// Forwards about `bytes` beyond the window, for a sender that cannot be made to wait.
    pub fn forward_over_window(&mut self, bytes: usize, out: &mut Outbox) {
        let mut freed = 0;
        self.held.begin_release();
        while freed < bytes && !self.held.is_empty() {
            freed += self.release_first(out);
        }
    }

    pub fn release_through(&mut self, last: Tag, out: &mut Outbox) {
        self.held.begin_release();
        while self.first_held <= last && !self.held.is_empty() {
            self.release_first(out);
        }
    }

    /// Discards what is held for tags that will never run. Returns how many messages that was.
    pub fn discard_after(&mut self, stop: Tag) -> u64 {
        let discarded = self.held.discard_after(stop);
        self.first_held = self.held.first();
        discarded
    }

    /// Empties the window of a federate that has left.
    pub fn take_unconfirmed(&mut self, stop: Option<Tag>) -> Unconfirmed {
        let Self { forwarded, mut held, .. } = mem::take(self);
        let stop = stop.unwrap_or(Tag::FOREVER);
        let mut unconfirmed = Unconfirmed { beyond_stop: held.discard_after(stop), others: 0, sender: None };
        for entry in forwarded {
            if entry.tag() > stop {
                unconfirmed.beyond_stop += u64::from(entry.messages);
            } else {
                unconfirmed.others += u64::from(entry.messages);
                unconfirmed.sender.get_or_insert(entry.first_sender);
            }
        }
        unconfirmed.sender = unconfirmed.sender.or(held.first_sender());
        unconfirmed.others += held.discard_after(Tag::NEVER);
        unconfirmed
    }

    #[inline(always)]
    fn first_held_fits(&self) -> bool {
        self.has_room_for(self.first_held.predecessor())
    }

    /// Forwards all that is held for the earliest tag. Returns about what it cost to hold.
    #[inline(always)]
    fn release_first(&mut self, out: &mut Outbox) -> usize {
        let tag = self.first_held;
        let Some((first_sender, mut bytes)) = self.held.take_first(out) else { return 0 };
        let mut messages = 1;
        self.first_held = self.held.first();
        while self.first_held == tag
            && let Some((_, more_bytes)) = self.held.take_first(out)
        {
            bytes += more_bytes;
            messages += 1;
            self.first_held = self.held.first();
        }
        self.note_forwarded(tag, first_sender, messages, bytes);
        bytes + messages as usize * (MESSAGE_COST - ITEM_COST)
    }

    fn follow_confirmation_rate(&mut self, uptime: Duration) {
        let confirmed = mem::take(&mut self.confirmed_since_refill);
        let Some(elapsed) = self.last_refill.map(|last| uptime.saturating_sub(last)) else { return };
        if confirmed > 0 {
            let ideal = (confirmed as f64 * self.span.div_duration_f64(elapsed)) as usize;
            // One sample says as much about who had the processor as about the receiver, so the size moves slowly.
            let damped = ideal.clamp(self.size - self.size / 4, self.size + self.size / 2);
            self.size = damped.clamp(LEAST_SIZE, GREATEST_SIZE);
        }
    }
}
