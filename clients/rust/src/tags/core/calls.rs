//! The calls that a federate's own code makes. None of them waits.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use tagline_protocol::native::FromClient;
use tagline_protocol::{Delay, Tag, nanoseconds};

use super::{Core, Event, Phase, Rank};
use crate::{Error, Message, Result, message};

impl Core {
    /// The tag of the event in hand.
    pub fn tag(&self) -> Tag {
        self.current.max(self.first)
    }

    /// The tag of [`Event::Start`]: 0, or later for a transient that joins a running federation.
    pub fn first_tag(&self) -> Tag {
        self.first
    }

    /// The logical time since the start.
    pub fn time(&self) -> Duration {
        Duration::from_nanos(self.tag().time_ns().unsigned_abs())
    }

    /// Whether the run stops at this tag, as opposed to going on or running out of events.
    pub fn is_stop_tag(&self) -> bool {
        self.stop.is_some_and(|stop| stop <= self.current)
    }

    /// The first federate that the run has lost and why, as far as this one has heard. The run then fails.
    ///
    /// Under `on_failure = "stop"` this is why the run stops. Ask at the shutdown, before trusting a result.
    pub fn loss(&self) -> Option<&str> {
        self.loss.as_deref()
    }

    /// Its declared inputs, or else its connected ones.
    pub fn inputs(&self) -> Vec<&str> {
        self.ports.input_names()
    }

    /// Its declared outputs, or else its connected ones.
    pub fn outputs(&self) -> Vec<&str> {
        self.ports.output_names()
    }

    /// The value of the last [`Event::Input`] on a declared input, or `None` before the first.
    ///
    /// A timer comes before the inputs of its tag, so it sees only earlier ones. [`defer`](Self::defer) waits for them.
    pub fn latest<'a, T: Deserialize<'a>>(&'a self, port: &str) -> Result<Option<T>> {
        self.latest_bytes(port)?.map(|bytes| message::decode(port, bytes)).transpose()
    }

    /// As [`latest`](Self::latest), for a raw payload.
    pub fn latest_bytes(&self, port: &str) -> Result<Option<&[u8]>> {
        self.ports.latest(port)
    }

    /// Asks for one [`Event::Deferred`] behind this tag's inputs, so that one write can answer them all.
    ///
    /// If `name` is an output into a zero-delay cycle, it waits only for the inputs which that depends on.
    pub fn defer(&mut self, name: &str) -> Result<()> {
        self.require_event()?;
        if self.is_ending() {
            return Err(Error::Misuse("no event follows the shutdown"));
        }
        self.ports.defer(name);
        Ok(())
    }

    /// Writes a value, as MessagePack, to an output port at the current tag.
    pub fn send(&mut self, port: &str, value: &(impl Serialize + ?Sized)) -> Result<()> {
        self.send_bytes(port, &message::encode(value)?)
    }

    /// Writes raw bytes, as a stock LF federate expects them. A port takes one write per tag.
    pub fn send_bytes(&mut self, port: &str, payload: &[u8]) -> Result<()> {
        self.require_writing()?;
        let has_settled = self.has_settled();
        let output = self.ports.output(port, payload.len())?;
        output.claim_all(port, self.current, has_settled)?;
        if output.is_connected() {
            self.note_output();
        } else if !self.sends_results {
            return Ok(());
        }
        self.write(&FromClient::Send(port, self.current, payload));
        Ok(())
    }

    /// As [`send`](Self::send), on the one connection of the port that leads `to` a federate, such as a
    /// message's sender. If several do, name the input too, as `federate.input`. Each takes one write per tag.
    pub fn send_to(&mut self, port: &str, to: &str, value: &(impl Serialize + ?Sized)) -> Result<()> {
        self.send_bytes_to(port, to, &message::encode(value)?)
    }

    /// As [`send_to`](Self::send_to), with raw bytes.
    pub fn send_bytes_to(&mut self, port: &str, to: &str, payload: &[u8]) -> Result<()> {
        self.require_writing()?;
        let has_settled = self.has_settled();
        let place = self.ports.output(port, payload.len())?.claim_one(port, to, self.current, has_settled)?;
        self.note_output();
        self.write(&FromClient::SendTo(port, place, self.current, payload));
        Ok(())
    }

    /// Starts a timer that rings once per `period`: from the first tag before the start, else from one period on.
    pub fn every(&mut self, period: Duration, name: &str) -> Result<()> {
        self.timer(if self.phase == Phase::Preparing { Duration::ZERO } else { period }, period, name)
    }

    /// Starts a timer that first rings after `offset`.
    pub fn timer(&mut self, offset: Duration, period: Duration, name: &str) -> Result<()> {
        if period.is_zero() {
            return Err(Error::Misuse("a timer's period must be positive"));
        }
        let first = self.check_future(self.check_delay(offset, name)?)?;
        self.agenda.add_timer(first, Delay::from_after_ns(nanoseconds(period)), name.into());
        Ok(())
    }

    /// Schedules an event for this federate. No delay means the next microstep.
    pub fn schedule(&mut self, delay: Duration, name: &str, value: &(impl Serialize + ?Sized)) -> Result<()> {
        self.schedule_bytes(delay, name, message::encode(value)?)
    }

    /// As [`schedule`](Self::schedule), with a raw payload.
    pub fn schedule_bytes(&mut self, delay: Duration, name: &str, payload: Vec<u8>) -> Result<()> {
        self.schedule_at(self.check_delay(delay, name)?, name, payload)
    }

    /// Schedules an event with a raw payload, at a tag after the current one.
    pub fn schedule_at(&mut self, tag: Tag, name: &str, payload: Vec<u8>) -> Result<()> {
        self.agenda.add(self.check_future(tag)?, Rank::Scheduled, Event::Scheduled(Message::local(name, payload)));
        Ok(())
    }

    /// The tag that lies `delay` ahead.
    pub fn after(&self, delay: Duration) -> Tag {
        let delay_ns = nanoseconds(delay);
        if self.phase == Phase::Preparing {
            Tag::at(self.first.time_ns().saturating_add(delay_ns))
        } else {
            self.current.after(Delay::from_after_ns(delay_ns))
        }
    }

    /// Asks the whole federation to stop at the earliest tag that everyone can.
    pub fn request_stop(&mut self) -> Result<()> {
        self.require_event()?;
        if let Some(tag) = self.vote(Tag::NEVER) {
            self.write(&FromClient::StopRequest(tag));
        }
        Ok(())
    }

    /// Whether a further microstep would fall into the next nanosecond. Beyond the stop tag it is never reached.
    fn has_settled(&self) -> bool {
        self.tag() == self.tag().end_of_instant() && !self.is_stop_tag()
    }

    fn check_delay(&self, delay: Duration, name: &str) -> Result<Tag> {
        if delay.is_zero() && self.has_settled() {
            return Err(Error::Settled { name: name.into(), tag: self.current });
        }
        Ok(self.after(delay))
    }

    fn require_writing(&self) -> Result<()> {
        if self.phase == (Phase::Ending { may_write: false }) {
            let reason = "the shutdown is over, or the run has no stop tag, so its receivers may have ended already";
            return Err(Error::Misuse(reason));
        }
        self.require_event()
    }

    fn note_output(&mut self) {
        self.grants.note_output(self.current);
        self.reporter.note_output(self.current);
    }

    /// Between events its promise has been sent, and nothing new may come before that.
    fn require_event(&self) -> Result<()> {
        match self.phase {
            Phase::Inside | Phase::Ending { .. } => Ok(()),
            Phase::Preparing | Phase::Between => {
                Err(Error::Misuse("this can be done only while an event is being handled"))
            }
            Phase::Done => Err(Error::Misuse("the federate has ended")),
        }
    }

    pub(super) fn check_future(&self, wanted: Tag) -> Result<Tag> {
        if self.phase != Phase::Preparing {
            self.require_event()?;
        }
        // Beyond a stop tag no event is run, but without one the run would end as if it had none left.
        if wanted.is_forever() && self.stop.is_none() {
            return Err(Error::Misuse("no run can reach a time that lies over 292 years after its start"));
        }
        let usable = wanted > self.current && wanted >= self.first;
        if usable { Ok(wanted) } else { Err(Error::InThePast { wanted, current: self.tag() }) }
    }
}
