//! How external events get their tags, and what a federate that takes them can promise.

use std::task::Waker;

use tagline_protocol::Tag;

use super::{Core, Event, Rank};
use crate::tags::clock::Clock;
use crate::tags::external::{External, ExternalQueue};
use crate::{Error, Message, Result};

/// How often a federate that is open to external events renews its promise, while one is needed.
pub(super) const PROMISE_PERIOD_NS: i64 = 1_000_000;

pub(super) fn period_start(time_ns: i64) -> i64 {
    time_ns - time_ns.rem_euclid(PROMISE_PERIOD_NS)
}

/// The state of a federate that is open to external events.
#[derive(Clone, Debug)]
pub(super) struct Externals {
    /// No event will be stamped earlier.
    floor: Tag,
    /// The tag of the latest event.
    latest: Tag,
    /// `None` in a simulator, which adds the events itself.
    queue: Option<ExternalQueue>,
}

#[doc(hidden)]
impl Core {
    /// From now until its stop vote it keeps to real time, and promises nothing beyond the present.
    pub fn open_to_external(&mut self) -> Result<()> {
        if self.externals.is_none() {
            self.check_future(self.first.successor())
                .map_err(|_| Error::Misuse("external events must be enabled before or at the start"))?;
            self.externals = Some(Externals { floor: self.first, latest: Tag::NEVER, queue: None });
        }
        Ok(())
    }

    /// Adds an event that came at `time_ns`. A federate that has voted to stop takes none.
    ///
    /// Each gets a tag of its own, so that each can be passed on through one port.
    pub fn add_external(&mut self, message: Message, time_ns: i64) {
        let tag = self.earliest_external(time_ns);
        if let Some(externals) = &mut self.externals
            && !self.voted
        {
            self.agenda.add(tag, Rank::External, Event::External(message));
            externals.latest = tag;
            externals.floor = tag.successor();
        }
    }
}

impl Core {
    pub(in crate::tags) fn external_sender(&mut self, clock: Clock) -> Result<External> {
        self.open_to_external()?;
        // On a cycle, an event in the last period would be stamped with the start of the next.
        let last_period_ns = self.stop.map_or(i64::MAX, |stop| period_start(stop.time_ns() - 1));
        let closes_ns = if self.voted { i64::MIN } else { last_period_ns };
        let externals = self.externals.as_mut().expect("it has just been opened");
        Ok(externals.queue.get_or_insert_with(|| ExternalQueue::new(clock, closes_ns)).sender())
    }

    /// Moves the events that have been sent to the agenda. Any that follow wake `waker`.
    pub(in crate::tags) fn poll_externals(&mut self, waker: &Waker) {
        if let Some(queue) = self.external_queue() {
            queue.set_waker(waker);
            self.take_externals();
        }
    }

    /// Refuses further events, and returns the tag of the last one.
    pub(super) fn close_to_external(&mut self) -> Tag {
        if let Some(queue) = self.external_queue() {
            queue.close();
            self.take_externals();
        }
        self.externals.as_ref().map_or(Tag::NEVER, |externals| externals.latest)
    }

    pub(super) fn is_open_to_external(&self) -> bool {
        self.externals.is_some() && !self.voted
    }

    /// The latest tag that it can promise before its `next` event. No external event will be stamped earlier.
    pub(super) fn promise_before(&mut self, next: Tag, now_ns: i64) -> Tag {
        if !self.is_open_to_external() || !self.ports.has_outputs() {
            return next;
        }
        let mut promise = next;
        if now_ns < next.time_ns() {
            // Whole periods, so that the grant which answers one promise does not draw out the next.
            promise = next.min(self.earliest_external(period_start(now_ns)));
        }
        if let Some(externals) = &mut self.externals {
            externals.floor = externals.floor.max(promise);
        }
        promise
    }

    pub(super) fn external_queue(&self) -> Option<&ExternalQueue> {
        self.externals.as_ref()?.queue.as_ref()
    }

    fn take_externals(&mut self) {
        for (sent_ns, message) in self.external_queue().map(ExternalQueue::take).unwrap_or_default() {
            self.add_external(message, sent_ns);
        }
    }

    fn earliest_external(&self, time_ns: i64) -> Tag {
        // A cycle meets at each promise, so one for the next microstep would make it spin.
        let next_period = Tag::at(period_start(self.current.time_ns().max(-1)).saturating_add(PROMISE_PERIOD_NS));
        let after_current = if self.reporter.is_on_cycle() { next_period } else { self.current.successor() };
        let floor = self.externals.as_ref().map_or(self.first, |externals| externals.floor);
        Tag::at(time_ns).max(floor).max(after_current)
    }
}
