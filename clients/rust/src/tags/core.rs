//! A tag federate as a state machine: frames and the time go in, events and bytes come out.

mod calls;
mod externals;

use tagline_protocol::Tag;
use tagline_protocol::native::{self, Dependencies, FromClient, Start, ToClient, Welcome};

use self::externals::{Externals, PROMISE_PERIOD_NS, period_start};
use super::agenda::{Agenda, Rank};
use super::grants::Grants;
use super::ports::Ports;
use super::reporter::Reporter;
use super::{DeclaredPorts, Event};
use crate::{Error, Result};

/// A federate with no outputs delays nobody by sending its LTCs in batches of about this size.
const LAZY_OUTPUT: usize = 256;

/// What [`Core::poll`] found.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Step {
    Event(Event),
    /// Write the output. Poll again after more frames, or at this many nanoseconds since the start.
    Wait(Option<i64>),
    /// Write the output, and close.
    Done,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Phase {
    /// It has promised nothing yet.
    Preparing,
    Between,
    Inside,
    /// Shutdown has been handed out. It can write unless the federate had promised not to.
    Ending {
        may_write: bool,
    },
    Done,
}

/// What a tag federate can do. [`Federate`](super::Federate) and its async twin dereference to it.
#[derive(Clone, Debug)]
pub struct Core {
    phase: Phase,
    /// The tag of [`Event::Start`].
    first: Tag,
    /// The tag in progress, or the last one finished.
    current: Tag,
    /// Whether it has been handed an input that no LTC has confirmed yet.
    took_input: bool,
    agenda: Agenda,
    ports: Ports,
    grants: Grants,
    reporter: Reporter,
    /// Whether the whole run keeps to real time.
    real_time: bool,
    externals: Option<Externals>,
    /// For a federate that iterates, the latest tag for which [`Event::Settled`] has been scheduled.
    settles_at: Option<Tag>,
    /// Whether writes to outputs with no connection go to the RTI.
    sends_results: bool,
    stop: Option<Tag>,
    /// The RTI's words on the first federate that the run has lost.
    loss: Option<String>,
    voted: bool,
    /// Its vote, which it may not reach until the stop tag is agreed.
    barrier: Option<Tag>,
    output: Vec<u8>,
}

/// The calls that drive the machine. Only an interface or a simulator needs them.
#[doc(hidden)]
impl Core {
    pub fn new(welcome: Welcome, start: &Start, dependencies: &Dependencies) -> Result<Self> {
        let sends_results = welcome.wants_results;
        let ports = Ports::new(welcome, start, dependencies)?;
        let mut agenda = Agenda::default();
        let first = start.first.unwrap_or(Tag::at(0));
        agenda.add(first, Rank::Start, Event::Start);
        Ok(Self {
            phase: Phase::Preparing,
            first,
            current: Tag::NEVER,
            took_input: false,
            agenda,
            grants: Grants::new(ports.has_inputs()),
            reporter: Reporter::new(ports.has_outputs(), !start.cycle_inputs.is_empty()),
            ports,
            real_time: start.real_time,
            externals: None,
            settles_at: None,
            sends_results,
            stop: start.stop,
            loss: None,
            voted: false,
            barrier: None,
            output: Vec::new(),
        })
    }

    pub(super) fn declare(&mut self, ports: DeclaredPorts) {
        self.ports.declare(ports);
    }

    /// From now on each instant in which it has an event ends with [`Event::Settled`].
    pub fn iterate(&mut self) {
        self.settles_at = Some(Tag::NEVER);
    }

    pub fn output(&mut self) -> &mut Vec<u8> {
        &mut self.output
    }

    /// Whether the output must go before the federate's code runs again, which may take any time.
    pub fn must_flush(&self) -> bool {
        self.output.len() > if self.ports.has_outputs() || self.voted { 0 } else { LAZY_OUTPUT }
    }

    /// In a flat-out run, external events tie it to the clock only until a stop is asked for.
    pub fn keeps_to_real_time(&self) -> bool {
        self.real_time || self.is_open_to_external()
    }

    /// Whether its next event is at a new tag that it can enter without hearing from the RTI.
    pub fn runs_freely(&self) -> bool {
        let is_free = |(tag, _)| tag > self.current && self.grants.may_enter(tag);
        self.phase != Phase::Done && self.agenda.next().is_some_and(is_free)
    }

    pub fn receive(&mut self, frame: ToClient<'_>) -> Result<()> {
        match frame {
            ToClient::Message(input, tag, payload) => self.receive_message(input, tag, payload.to_vec())?,
            ToClient::Absent(input, tag) => self.ports.note_known(input, tag)?,
            ToClient::Tag(tag) => self.grants.grant(tag),
            ToClient::Ptag(tag) => self.grants.grant_provisionally(tag),
            ToClient::Lease { tag, since, round_trip } if !self.voted => self.grants.lease(tag, since, round_trip),
            ToClient::Lease { .. } => {}
            ToClient::Dnet(tag) => self.reporter.set_threshold(tag),
            ToClient::Ndt(tag) => self.reporter.add_awaited(tag),
            ToClient::StopRequest(proposed) => {
                if let Some(tag) = self.vote(proposed) {
                    self.write(&FromClient::StopReply(tag));
                }
            }
            ToClient::StopGranted(tag) => {
                self.stop = Some(self.stop.map_or(tag, |own| own.min(tag)));
                self.barrier = None;
            }
            ToClient::Loss(text) => self.loss = Some(text.into()),
            _ => return Err(Error::out_of_turn()),
        }
        Ok(())
    }

    /// As [`receive`](Self::receive), for a message whose payload need not be copied.
    pub fn receive_message(&mut self, input: u16, tag: Tag, payload: Vec<u8>) -> Result<()> {
        let (rank, message) = self.ports.receive(input, tag, payload)?;
        let still_open = matches!((self.phase, rank), (Phase::Inside, Rank::CycleInput(_)));
        if tag < self.current || tag == self.current && !still_open {
            return Err(Error::Protocol(format!("a message for {tag} came at {}", self.current)));
        }
        self.agenda.add(tag, rank, Event::Input(message));
        Ok(())
    }

    /// Takes back the event of the last poll, which the federate leaves without having seen.
    pub fn take_back(&mut self, event: Event) {
        if let Event::Input(_) = event {
            self.agenda.add(self.current, Rank::Input(0), event);
        }
    }

    /// Whether [`Event::Shutdown`] has been handed out, and it has yet to resign.
    pub fn is_ending(&self) -> bool {
        matches!(self.phase, Phase::Ending { .. })
    }

    /// The earliest tag that it has yet to finish, if nothing more comes.
    pub fn next_tag(&self) -> Tag {
        match self.phase {
            Phase::Preparing | Phase::Between => self.own_next_tag().min(self.next_meeting()),
            Phase::Inside | Phase::Ending { .. } => self.current,
            Phase::Done => Tag::FOREVER,
        }
    }

    /// Whether the last poll stopped for want of a grant, or of an input from its own cycle.
    pub fn awaits_input(&self) -> bool {
        self.phase == Phase::Inside || !self.grants.may_enter(self.next_tag())
    }

    /// Ends the shutdown with a promise to write nothing more, and does not resign.
    pub fn write_completion(&mut self) {
        if self.phase == (Phase::Ending { may_write: true }) {
            self.write_ltc();
            self.write(&FromClient::Net(Tag::FOREVER));
            self.phase = Phase::Ending { may_write: false };
        }
    }

    /// Confirms the current tag first, if it may, since the RTI counts unconfirmed messages as undelivered.
    pub fn write_resignation(&mut self) {
        if self.took_input && self.phase != Phase::Done && !self.has_inputs_left() {
            self.write_ltc();
        }
        self.leave(&FromClient::Resign);
    }

    pub fn write_failure(&mut self, reason: &str) {
        self.leave(&FromClient::Fail(&native::quotable(reason)));
    }

    /// Ends the event in hand and finds the next. `now_ns` counts from the start.
    pub fn poll(&mut self, now_ns: i64) -> Step {
        loop {
            let step = match self.phase {
                Phase::Preparing | Phase::Between => self.enter_tag(now_ns),
                Phase::Inside => self.continue_tag(),
                Phase::Ending { .. } | Phase::Done => {
                    self.write_resignation();
                    Some(Step::Done)
                }
            };
            if let Some(step) = step {
                return step;
            }
        }
    }

    fn continue_tag(&mut self) -> Option<Step> {
        let head = self.agenda.next().filter(|&(tag, _)| tag == self.current).map(|(_, rank)| rank);
        if head.is_some_and(|rank| rank < Rank::CycleInput(0)) {
            return self.hand_out();
        }
        if let Some(name) = self.ports.take_deferred() {
            return Some(Step::Event(Event::Deferred(name)));
        }
        self.ports.close_outputs(self.current, &mut self.output);
        if let Some((rank, known)) = self.ports.awaited_input() {
            if head == Some(rank) {
                return self.hand_out();
            } else if known < self.current && !self.grants.is_final(self.current) {
                return Some(Step::Wait(None));
            }
            self.ports.pass_input();
            return None;
        }
        if head == Some(Rank::Settled) {
            return self.hand_out();
        }
        if self.is_stop_tag() {
            return self.shut_down(true);
        }
        if self.took_input {
            self.write_ltc();
        }
        self.phase = Phase::Between;
        None
    }

    fn hand_out(&mut self) -> Option<Step> {
        let event = self.agenda.take()?;
        let end = self.current.end_of_instant();
        if self.settles_at.is_some_and(|scheduled| scheduled < end) {
            self.agenda.add(end, Rank::Settled, Event::Settled);
            self.settles_at = Some(end);
        }
        match (&event, self.external_queue()) {
            (Event::Input(message), _) => {
                self.took_input = true;
                self.ports.keep(message);
            }
            (Event::External(_), Some(queue)) => queue.note_handed_out(),
            _ => {}
        }
        Some(Step::Event(event))
    }

    /// Whether an input at the current tag has yet to be handed out, or may still come.
    fn has_inputs_left(&self) -> bool {
        let may_come = self.ports.may_receive_at(self.current) && !self.grants.is_final(self.current);
        may_come || self.agenda.has_input_at(self.current)
    }

    fn enter_tag(&mut self, now_ns: i64) -> Option<Step> {
        self.phase = Phase::Between;
        let (event, rank) = self.agenda.next().unwrap_or((Tag::FOREVER, Rank::Start));
        let runs_dry =
            event.is_forever() && self.stop.is_none() && !self.is_open_to_external() && self.barrier.is_none();
        if runs_dry && !self.ports.has_inputs() {
            self.current = self.current.successor();
            return self.shut_down(true);
        }
        // Granted FOREVER, a cycle's members may have ended already, so they cannot meet at a stop tag that follows.
        if event.is_forever()
            && self.reporter.is_on_cycle()
            && self.reporter.last_sent().is_forever()
            && self.grants.is_final(event)
        {
            return self.shut_down(false);
        }
        let (own, next) = (self.own_next_tag(), self.next_tag());
        let renewal = self.report(own, own == event && rank.is_input(), now_ns);
        if !self.grants.may_enter(next) || self.barrier.is_some_and(|barrier| next >= barrier) {
            return Some(Step::Wait(renewal));
        } else if next.is_forever() {
            return if runs_dry { self.shut_down(false) } else { Some(Step::Wait(renewal)) };
        } else if self.keeps_to_real_time() && now_ns < next.time_ns() {
            return Some(Step::Wait(Some(next.time_ns().min(renewal.unwrap_or(i64::MAX)))));
        }
        self.current = next;
        self.ports.begin_tag();
        self.phase = Phase::Inside;
        None
    }

    fn own_next_tag(&self) -> Tag {
        self.agenda.next().map_or(Tag::FOREVER, |(tag, _)| tag).min(self.stop.unwrap_or(Tag::FOREVER))
    }

    /// It takes part in every tag of its cycle, if only to say that it has nothing to write.
    fn next_meeting(&self) -> Tag {
        Some(self.grants.provisional()).filter(|&tag| tag > self.current).unwrap_or(Tag::FOREVER)
    }

    /// Sends a NET if one is due. Returns when the passing of time will next make one due.
    fn report(&mut self, next: Tag, is_input: bool, now_ns: i64) -> Option<i64> {
        let promise = self.promise_before(next, now_ns);
        // The RTI knows of an input without being told.
        let is_known = is_input && next < self.reporter.last_sent();
        let asks = promise == next && !is_known && !self.grants.may_enter(next);
        if self.reporter.is_due(promise, self.current, asks) {
            self.write(&FromClient::Net(promise));
        }
        let needed_ns = self.reporter.quiet_through().max(promise).time_ns();
        let renewal_ns = period_start(needed_ns).saturating_add(PROMISE_PERIOD_NS);
        // The last renewal is the event itself, whose grant may have to be asked for.
        if promise < next { Some(renewal_ns.min(next.time_ns())) } else { None }
    }

    /// Returns its vote, unless it has cast one.
    fn vote(&mut self, proposed: Tag) -> Option<Tag> {
        if self.voted || self.phase == Phase::Done {
            return None;
        }
        let last_external = self.close_to_external();
        self.voted = true;
        // Others may write at the stop tag, which no lease allowed for.
        self.grants.end_lease();
        self.barrier = Some(proposed.max(self.tag().successor()).max(last_external));
        self.barrier
    }

    fn shut_down(&mut self, may_write: bool) -> Option<Step> {
        self.phase = Phase::Ending { may_write };
        Some(Step::Event(Event::Shutdown))
    }

    fn leave(&mut self, last_word: &FromClient<'_>) {
        if self.phase != Phase::Done {
            self.close_to_external();
            self.write(last_word);
            self.phase = Phase::Done;
        }
    }

    fn write_ltc(&mut self) {
        self.write(&FromClient::Ltc(self.current));
        self.reporter.note_ltc();
        self.took_input = false;
    }

    fn write(&mut self, frame: &FromClient<'_>) {
        native::encode(frame, &mut self.output);
    }
}
