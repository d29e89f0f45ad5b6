//! The thread that moves from tag to tag and runs reactions.

use tagline_protocol::lf::{Absent, FromFederate, MessageHeader};
use tagline_protocol::{Delay, FederateId, Signal, Tag};

use super::{Federate, Outbox, Phase, Progress, Vote};
use crate::plan::Work;
use crate::{Cause, Kind, Triggers, payload};

impl Federate {
    /// Does one thing that the listener could not interrupt. It enters no tag later than `now_ns`,
    /// the time since the start; pass `i64::MAX` to run flat out.
    #[inline]
    pub fn step(&mut self, now_ns: i64, out: &mut Outbox) -> Progress {
        let status = self.status(now_ns);
        if status == Progress::Stepped {
            match self.phase {
                Phase::Starting => self.ask_for(self.first, out),
                Phase::AwaitingGrant { asked } => self.wake(asked, out),
                Phase::Executing { step } => self.execute(step, out),
                _ => self.enter(self.next_event()),
            }
        }
        status
    }

    /// What [`step`](Self::step) would return.
    #[inline(always)]
    pub fn status(&self, now_ns: i64) -> Progress {
        let stepped_if = |is_ready| if is_ready { Progress::Stepped } else { Progress::Blocked };
        match self.phase {
            Phase::AwaitingAck { .. } | Phase::AwaitingStart => Progress::Blocked,
            Phase::AwaitingGrant { .. } => stepped_if(self.woken),
            Phase::Starting | Phase::Cleared => match self.next_event() {
                next if next.is_forever() => Progress::Blocked,
                next if next.time_ns() > now_ns => Progress::Sleeping(next.time_ns()),
                _ => Progress::Stepped,
            },
            Phase::AtBarrier => stepped_if(self.vote == Vote::Decided),
            Phase::Executing { step } => stepped_if(self.awaited_source(step).is_none()),
            Phase::Done => Progress::Done,
        }
    }

    #[inline]
    fn ask_for(&mut self, tag: Tag, out: &mut Outbox) {
        let is_free = self.reporter.offer(tag, self.grant(), out);
        self.phase = if is_free { Phase::Cleared } else { Phase::AwaitingGrant { asked: tag } };
        self.woken = false;
    }

    fn wake(&mut self, asked: Tag, out: &mut Outbox) {
        self.woken = false;
        let at_start = self.current == Tag::NEVER;
        let next = if at_start { self.next_queued_at_start() } else { self.next_event() };
        if self.grant() >= asked {
            self.phase = Phase::Cleared;
        } else if self.grant() >= next {
            self.ask_for(next, out);
        } else if match self.kind() {
            Kind::TypeScript => !at_start,
            Kind::Lf013 => next < asked,
            _ => next != asked,
        } {
            self.reporter.send_net(next, out);
        }
    }

    /// Reactions at the start tag are not in the event queue, so this can be later than the tag that it still needs.
    fn next_queued_at_start(&self) -> Tag {
        let tick = self.agenda.next_tick;
        let queued_tick = if tick == self.first { self.role.tick_after(tick) } else { tick };
        queued_tick.min(self.agenda.next_untimed()).min(self.last_tag())
    }

    #[inline]
    fn enter(&mut self, tag: Tag) {
        if matches!(self.vote, Vote::Cast { barrier, .. } if tag >= barrier) {
            self.phase = Phase::AtBarrier;
            return;
        }
        self.current = tag;
        self.phase = Phase::Executing { step: 0 };
        self.settle_vacant_ports(tag);
        if self.agenda.next_tick == tag {
            self.agenda.next_tick = self.role.tick_after(tag);
            self.reactor.absorb(&self.role, tag, Cause::Timer);
        }
        if self.agenda.take_action(tag) {
            self.reactor.absorb(&self.role, tag, Cause::Action);
        }
        if self.stop == tag {
            self.reactor.absorb(&self.role, tag, Cause::Shutdown);
        }
    }

    /// The federate whose message or ABS must come before this step can be taken.
    #[inline]
    pub(super) fn awaited_source(&self, step: usize) -> Option<FederateId> {
        if self.provisional != self.current || self.granted >= self.current {
            return None;
        }
        let Work::Read(index) = self.role.steps.get(step)?.work else { return None };
        let (input, port) = (&self.role.inputs[index], &self.agenda.ports[index]);
        (input.awaited && port.known < self.current).then_some(input.connection.from)
    }

    /// Takes steps until one writes to the RTI or has to wait.
    #[inline]
    fn execute(&mut self, from_step: usize, out: &mut Outbox) {
        let written = out.bytes.len();
        for step in from_step..self.role.steps.len() {
            if out.bytes.len() > written || self.awaited_source(step).is_some() {
                self.phase = Phase::Executing { step };
                return;
            }
            match self.role.steps[step].work {
                Work::Read(port) => self.read(port),
                Work::Write(output) => self.write(output, out),
            }
        }
        if out.bytes.len() > written {
            self.phase = Phase::Executing { step: self.role.steps.len() };
        } else {
            self.finish_tag(out);
        }
    }

    #[inline]
    fn read(&mut self, port: usize) {
        if let Some(value) = self.agenda.take_input(port, self.current) {
            self.reactor.absorb(&self.role, self.current, Cause::Input { port: port as u16, value });
        }
    }

    #[inline]
    fn write(&mut self, index: usize, out: &mut Outbox) {
        let output = &self.role.outputs[index];
        let (port, destination, delay) = (output.port, output.connection.to, output.connection.delay);
        // A transient can start after the timeout, and then has nothing to say.
        match self.reactor.write(&self.role, self.current, index).filter(|_| self.current <= self.stop) {
            Some((arrival, value)) if arrival <= self.stop => {
                let (length, tag) = (output.connection.payload_length, self.reporter.absolute(arrival));
                out.signals[Signal::Message] += 1;
                FromFederate::Message(MessageHeader { port, destination, length, tag }).encode(&mut out.bytes);
                payload::write(value, length, &mut out.bytes);
                self.reporter.note_message(arrival);
            }
            None if self.role.on_zero_delay_cycle => {
                let arrival = self.current.after(delay);
                // A later microstep could still write for the same arrival, which TypeScript overlooks.
                let is_strict = delay > Delay::MICROSTEP && self.kind() != Kind::TypeScript;
                let tag = self.reporter.absolute(if is_strict { arrival.predecessor() } else { arrival });
                out.signals[Signal::Absent] += 1;
                FromFederate::Absent(Absent { port, destination, tag }).encode(&mut out.bytes);
            }
            _ => {}
        }
    }

    #[inline]
    fn finish_tag(&mut self, out: &mut Outbox) {
        let (tag, triggers) = (self.current, self.reactor.triggers);
        let wants_stop = self.role.member.stop_at_ns.is_some_and(|time_ns| tag.time_ns() >= time_ns);
        if wants_stop && triggers.meets(Triggers::TIMER) && self.vote == Vote::NotHeld {
            FromFederate::StopRequest(self.cast_vote(tag)).encode(&mut out.bytes);
        }
        if let Some(action) = self.reactor.finish(&self.role, tag) {
            self.agenda.add_action(action);
        }
        self.agenda.finish_tag();
        if triggers.meets(Triggers::INPUT) || self.kind() == Kind::TypeScript {
            self.reporter.send_ltc(tag, out);
        }
        let last_tag = self.last_tag();
        if tag < last_tag { self.ask_for(self.agenda.next().min(last_tag), out) } else { self.resign(out) }
    }

    fn resign(&mut self, out: &mut Outbox) {
        self.finish_dnet(out);
        if self.kind() == Kind::TypeScript {
            self.reporter.send_ltc(self.current, out);
        } else {
            self.reporter.offer(self.current, self.grant(), out);
            self.reporter.offer(Tag::FOREVER, self.grant(), out);
        }
        if self.kind() != Kind::Python {
            FromFederate::Resign.encode(&mut out.bytes);
        }
        self.phase = Phase::Done;
    }
}
