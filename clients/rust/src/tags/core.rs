//! A tag federate as a state machine: frames and the time go in, events and bytes come out.

mod calls;

use tagline_protocol::Tag;
use tagline_protocol::native::{self, Dependencies, FromClient, Start, ToClient, Welcome};

use super::Event;
use super::agenda::{Agenda, Rank};
use super::grants::Grants;
use super::ports::Ports;
use super::reporter::Reporter;
use crate::{Error, Message, Result};

const FIRST_TAG: Tag = Tag::at(0);
/// How often a federate that is open to external events renews its promise, while one is needed.
const PROMISE_PERIOD_NS: i64 = 1_000_000;
/// A federate with no outputs delays nobody by sending its LTCs in batches of about this size.
const LAZY_OUTPUT: usize = 256;

fn period_start(time_ns: i64) -> i64 {
    time_ns - time_ns.rem_euclid(PROMISE_PERIOD_NS)
}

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
    Inside {
        took_input: bool,
    },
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
    /// The tag in progress, or the last one finished.
    current: Tag,
    agenda: Agenda,
    ports: Ports,
    grants: Grants,
    reporter: Reporter,
    real_time: bool,
    open_to_external: bool,
    /// No external event will be stamped earlier.
    external_floor: Tag,
    stop: Option<Tag>,
    voted: bool,
    /// Its vote, which it may not reach until the stop tag is agreed.
    barrier: Option<Tag>,
    output: Vec<u8>,
}

/// The calls that drive the machine. Only an interface or a simulator needs them.
#[doc(hidden)]
impl Core {
    pub fn new(welcome: Welcome, start: &Start, dependencies: &Dependencies) -> Result<Self> {
        let ports = Ports::new(welcome, start, dependencies)?;
        let mut agenda = Agenda::default();
        agenda.add(FIRST_TAG, Rank::Start, Event::Start);
        Ok(Self {
            phase: Phase::Preparing,
            current: Tag::NEVER,
            agenda,
            grants: Grants::new(ports.has_inputs()),
            reporter: Reporter::new(ports.has_outputs(), !start.cycle_inputs.is_empty()),
            ports,
            real_time: start.real_time,
            open_to_external: false,
            external_floor: FIRST_TAG,
            stop: start.stop,
            voted: false,
            barrier: None,
            output: Vec::new(),
        })
    }

    pub fn output(&mut self) -> &mut Vec<u8> {
        &mut self.output
    }

    /// Whether the output must go before the federate's code runs again, which may take any time.
    pub fn must_flush(&self) -> bool {
        self.output.len() > if self.ports.has_outputs() || self.voted { 0 } else { LAZY_OUTPUT }
    }

    pub fn keeps_to_real_time(&self) -> bool {
        self.real_time
    }

    /// Whether its next event is at a new tag that it can enter without hearing from the RTI.
    pub fn runs_freely(&self) -> bool {
        let is_free = |(tag, _)| tag > self.current && self.grants.may_enter(tag);
        self.phase != Phase::Done && self.agenda.next().is_some_and(is_free)
    }

    pub fn receive(&mut self, frame: ToClient<'_>) -> Result<()> {
        match frame {
            ToClient::Message(input, tag, payload) => {
                let (rank, message) = self.ports.receive(input, tag, payload)?;
                let still_open = matches!((self.phase, rank), (Phase::Inside { .. }, Rank::CycleInput(_)));
                if tag > self.current || tag == self.current && still_open {
                    self.agenda.add(tag, rank, Event::Input(message));
                } else if Some(tag) != self.stop {
                    return Err(Error::Protocol(format!("a message for {tag} came at {}", self.current)));
                }
            }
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
                (self.stop, self.barrier) = (Some(self.stop.map_or(tag, |own| own.min(tag))), None)
            }
            _ => return Err(Error::Protocol("it sent a frame out of turn".into())),
        }
        Ok(())
    }

    /// From now on it keeps to real time, and promises nothing beyond the present.
    pub fn open_to_external(&mut self) -> Result<()> {
        if !self.open_to_external {
            self.check_future(FIRST_TAG.successor())
                .map_err(|_| Error::Misuse("external events must be enabled before or at the start"))?;
        }
        (self.open_to_external, self.real_time) = (true, true);
        Ok(())
    }

    /// Each gets a tag of its own, so that each can be passed on through one port.
    pub fn add_external(&mut self, message: Message, now_ns: i64) {
        let tag = self.earliest_external(now_ns);
        self.agenda.add(tag, Rank::External, Event::External(message));
        self.external_floor = tag.successor();
    }

    /// Whether [`Event::Shutdown`] has been handed out, and it has yet to resign.
    pub fn is_ending(&self) -> bool {
        matches!(self.phase, Phase::Ending { .. })
    }

    /// The earliest tag that it has yet to finish, if nothing more comes.
    pub fn next_tag(&self) -> Tag {
        match self.phase {
            Phase::Preparing | Phase::Between => self.own_next_tag().min(self.next_meeting()),
            Phase::Inside { .. } | Phase::Ending { .. } => self.current,
            Phase::Done => Tag::FOREVER,
        }
    }

    /// Whether the last poll stopped for want of a grant, or of an input from its own cycle.
    pub fn awaits_input(&self) -> bool {
        matches!(self.phase, Phase::Inside { .. }) || !self.grants.may_enter(self.next_tag())
    }

    /// Ends the shutdown with a promise to write nothing more, and does not resign.
    pub fn write_completion(&mut self) {
        if self.phase == (Phase::Ending { may_write: true }) {
            self.write(&FromClient::Ltc(self.current));
            self.write(&FromClient::Net(Tag::FOREVER));
            self.phase = Phase::Ending { may_write: false };
        }
    }

    pub fn write_resignation(&mut self) {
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
                Phase::Inside { took_input } => self.continue_tag(took_input),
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

    fn continue_tag(&mut self, took_input: bool) -> Option<Step> {
        let head = self.agenda.next().filter(|&(tag, _)| tag == self.current).map(|(_, rank)| rank);
        if let Some(rank) = head.filter(|&rank| rank < Rank::CycleInput(0)) {
            self.phase = Phase::Inside { took_input: took_input || matches!(rank, Rank::Input(_)) };
            return self.agenda.take().map(Step::Event);
        }
        if let Some(name) = self.ports.take_deferred() {
            return Some(Step::Event(Event::Deferred(name)));
        }
        self.ports.close_outputs(self.current, &mut self.output);
        if let Some((rank, known)) = self.ports.awaited_input() {
            if head == Some(rank) {
                self.phase = Phase::Inside { took_input: true };
                return self.agenda.take().map(Step::Event);
            } else if known < self.current && !self.grants.is_final(self.current) {
                return Some(Step::Wait(None));
            }
            self.ports.pass_input();
            return None;
        }
        if self.is_stop_tag() {
            return self.shut_down(true);
        }
        if took_input {
            self.write(&FromClient::Ltc(self.current));
            self.reporter.note_ltc();
        }
        self.phase = Phase::Between;
        None
    }

    fn enter_tag(&mut self, now_ns: i64) -> Option<Step> {
        self.phase = Phase::Between;
        let (event, rank) = self.agenda.next().unwrap_or((Tag::FOREVER, Rank::Start));
        let runs_dry = event.is_forever() && self.stop.is_none() && !self.open_to_external && self.barrier.is_none();
        if runs_dry && !self.ports.has_inputs() {
            self.current = self.current.successor();
            return self.shut_down(true);
        }
        let (own, next) = (self.own_next_tag(), self.next_tag());
        let renewal = self.report(own, own == event && rank >= Rank::Input(0), now_ns);
        if !self.grants.may_enter(next) || self.barrier.is_some_and(|barrier| next >= barrier) {
            return Some(Step::Wait(renewal));
        } else if next.is_forever() {
            return if runs_dry { self.shut_down(false) } else { Some(Step::Wait(renewal)) };
        } else if self.real_time && now_ns < next.time_ns() {
            return Some(Step::Wait(Some(next.time_ns().min(renewal.unwrap_or(i64::MAX)))));
        }
        self.current = next;
        self.ports.begin_tag();
        self.phase = Phase::Inside { took_input: false };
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
        let mut promise = next;
        if self.open_to_external && self.ports.has_outputs() {
            // Whole periods, so that the grant which answers one promise does not draw out the next.
            if now_ns < next.time_ns() {
                promise = next.min(self.earliest_external(period_start(now_ns)));
            }
            self.external_floor = self.external_floor.max(promise);
        }
        // The RTI knows of an input without being told.
        let is_known = is_input && next < self.reporter.last_sent();
        let asks = promise == next && !is_known && !self.grants.may_enter(next);
        if self.reporter.is_due(promise, self.current, asks) {
            self.write(&FromClient::Net(promise));
        }
        let needed_ns = self.reporter.quiet_through().max(promise).time_ns();
        let renewal_ns = period_start(needed_ns).saturating_add(PROMISE_PERIOD_NS);
        // The last renewal is the event itself, whose grant may have to be asked for.
        (promise < next).then(|| renewal_ns.min(next.time_ns()))
    }

    fn earliest_external(&self, now_ns: i64) -> Tag {
        // A cycle meets at each promise, so one for the next microstep would make it spin.
        let next_period = Tag::at(period_start(self.current.time_ns().max(-1)).saturating_add(PROMISE_PERIOD_NS));
        let after_current = if self.reporter.is_on_cycle() { next_period } else { self.current.successor() };
        Tag::at(now_ns).max(self.external_floor).max(after_current)
    }

    /// Returns its vote, unless it has cast one.
    fn vote(&mut self, proposed: Tag) -> Option<Tag> {
        if std::mem::replace(&mut self.voted, true) || self.phase == Phase::Done {
            return None;
        }
        // Others may write at the stop tag, which no lease allowed for.
        self.grants.end_lease();
        self.barrier = Some(proposed.max(self.tag().successor()));
        self.barrier
    }

    fn shut_down(&mut self, may_write: bool) -> Option<Step> {
        self.phase = Phase::Ending { may_write };
        Some(Step::Event(Event::Shutdown))
    }

    fn leave(&mut self, last_word: &FromClient<'_>) {
        if self.phase != Phase::Done {
            self.write(last_word);
            self.phase = Phase::Done;
        }
    }

    fn write(&mut self, frame: &FromClient<'_>) {
        native::encode(frame, &mut self.output);
    }
}
