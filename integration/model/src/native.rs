//! Runs the model's programs on Tagline's own client, through the calls that any federate can make.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use fastrand::Rng;
use tagline_client::tags::Core;
use tagline_client::{Event, Federate, Message, Options};
use tagline_config::{Connection, Port, Settings};
use tagline_protocol::Tag;
use tagline_protocol::native::Dependencies;

use crate::plan::{Step, Work, closes_cycle};
use crate::reactor::Reactor;
use crate::{Cause, Kind, Life, Member, Program, Role, Triggers, payload};

const TICK: &str = "tick";
const END_OF_TAG: &str = "end";

#[derive(Debug, thiserror::Error)]
pub enum ScriptError {
    #[error(transparent)]
    Client(#[from] tagline_client::Error),
    #[error("had an event at {0} that is damaged, repeated or out of order")]
    BadEvent(Tag),
}

impl Member {
    /// Whether it may fail without failing the run, and is replaced without being asked.
    pub fn is_native_transient(&self) -> bool {
        self.transient && self.kind == Kind::Native
    }
}

impl Program {
    /// Moves a member to the native client, whose outputs into a zero-delay cycle close before its shutdown.
    pub fn make_native(&mut self, member: usize) {
        self.members[member] = Member { kind: Kind::Native, timeout_ns: None, omission: None, ..self.members[member] };
        let stages = self.stages();
        for connection in self.connections.iter_mut().filter(|c| c.from.index() == member && closes_cycle(&stages, c)) {
            connection.rule.on.0 &= !Triggers::SHUTDOWN.0;
        }
    }

    /// Makes all members native that can be, or some. None of LF 0.9 is left.
    pub fn mix_in_natives(&mut self, rng: &mut Rng) {
        let (all, certain) = (rng.bool() || self.has(Kind::Lf09), rng.usize(..self.members.len()));
        let stages = self.stages();
        // No native federate can be on a zero-delay cycle that has a transient.
        let closes_from_transient =
            |link: &&crate::Connection| self.members[link.from.index()].transient && closes_cycle(&stages, link);
        let transient_stages: Vec<_> =
            self.connections.iter().filter(closes_from_transient).map(|link| stages[link.from.index()]).collect();
        for (member, stage) in stages.iter().enumerate() {
            if !transient_stages.contains(stage) && (all || member == certain || rng.bool()) {
                self.make_native(member);
            }
        }
    }

    /// Adds the names, connections and stop time that native members need. Ports are named by their numbers.
    pub fn wire(&self, settings: Settings) -> Settings {
        let is_native = |index: usize| self.members[index].kind == Kind::Native;
        let (mut inputs, mut outputs) = (vec![0..; self.members.len()], vec![0..; self.members.len()]);
        let connections = self.connections.iter().filter_map(|&crate::Connection { from, to, delay, .. }| {
            let (output, input): (u16, u16) = (outputs[from.index()].next()?, inputs[to.index()].next()?);
            (is_native(from.index()) || is_native(to.index())).then(|| Connection {
                from: Port::new(from.0, output.to_string()),
                to: Port::new(to.0, input.to_string()),
                after: delay.to_after(),
                lf_port: Some(input),
            })
        });
        let transients = (0..self.members.len()).filter(|&index| self.members[index].transient);
        let (native_transients, stock_transients): (Vec<_>, Vec<_>) = transients.partition(|&index| is_native(index));
        Settings {
            federates: self.members.len() as u16,
            transients: stock_transients.len() as u16,
            native_transients: native_transients.into_iter().map(|index| index as u16).collect(),
            names: (0..self.members.len()).map(|id| id.to_string()).collect(),
            connections: connections.collect(),
            stop_after: self.timeout_ns.map(|ns| Duration::from_nanos(ns.unsigned_abs())),
            ..settings
        }
    }
}

/// One role's reactions to a native client's events. It joins under its id as a name.
#[derive(Clone, Debug)]
pub struct Script {
    role: Arc<Role>,
    reactor: Reactor,
    output_names: Vec<String>,
    first: Tag,
    /// The tag of the last event, and how many of the role's steps have been taken there.
    reached: (Tag, usize),
    ticked: bool,
    acted: bool,
    /// By port. They may come in another order than the one in which the steps read them.
    inputs: Vec<Option<u64>>,
    externals: Vec<Tag>,
    stop: Tag,
    payload: Vec<u8>,
}

impl Script {
    pub fn new(role: &Arc<Role>) -> Self {
        Self {
            role: role.clone(),
            reactor: Reactor::new(role),
            output_names: (0..role.outputs.len()).map(|output| output.to_string()).collect(),
            first: Tag::at(0),
            reached: (Tag::NEVER, usize::MAX),
            ticked: false,
            acted: false,
            inputs: vec![None; role.inputs.len()],
            externals: Vec::new(),
            stop: Tag::FOREVER,
            payload: Vec::new(),
        }
    }

    pub fn role(&self) -> &Role {
        &self.role
    }

    /// Each write into a zero-delay cycle depends on the reads before it.
    pub fn dependencies(&self) -> Dependencies {
        let reads = |step: &Step| if let Work::Read(port) = step.work { Some(port.to_string()) } else { None };
        let causes = |place: usize| self.role.steps[..place].iter().filter_map(reads).collect();
        self.cycle_writes().map(|(place, output)| (self.output_names[output].clone(), causes(place))).collect()
    }

    pub fn options(&self, rti: SocketAddr) -> Options {
        let declare = |options: Options, (output, inputs): (String, Vec<String>)| {
            options.output_depends_on(&output, &inputs.iter().map(String::as_str).collect::<Vec<_>>())
        };
        self.dependencies().into_iter().fold(Options::new(rti, self.role.id.to_string()), declare)
    }

    /// Runs to the end on this thread.
    pub fn play(mut self, mut federate: Federate) -> Result<Life, ScriptError> {
        self.prepare(&mut federate)?;
        while let Some(event) = federate.next_event()? {
            self.handle(&mut federate, event)?;
        }
        Ok(self.life())
    }

    /// Call it before the first event.
    pub fn prepare(&mut self, core: &mut Core) -> Result<(), ScriptError> {
        self.first = core.first_tag();
        let nanoseconds = |ns: i64| Duration::from_nanos(ns.unsigned_abs());
        match self.role.member.timer {
            Some(timer) if self.has_endless_timer() => {
                Ok(core.timer(nanoseconds(timer.offset_ns), nanoseconds(timer.period_ns), TICK)?)
            }
            _ => schedule(core, self.role.first_tick(self.first), TICK),
        }
    }

    pub fn handle(&mut self, core: &mut Core, event: Event) -> Result<(), ScriptError> {
        let (tag, is_shutdown) = (core.tag(), event == Event::Shutdown);
        if is_shutdown && !core.is_stop_tag() {
            // It has run dry, so it claims that no event was left for it at any tag.
            self.reached = (Tag::at(i64::MAX - 1), usize::MAX);
            return Ok(());
        }
        if tag > self.reached.0 && self.reached.1 == usize::MAX {
            self.reached = (tag, 0);
            if !is_shutdown {
                self.cycle_writes().try_for_each(|(_, output)| core.defer(&self.output_names[output]))?;
                core.defer(END_OF_TAG)?;
            }
        }
        let is_open = self.reached.0 == tag && self.reached.1 != usize::MAX;
        match event {
            Event::Shutdown if !is_open && self.stop == tag => {}
            _ if !is_open => return Err(ScriptError::BadEvent(tag)),
            Event::Start | Event::Settled => {}
            Event::External(_) => {
                self.externals.push(tag);
                self.acted = true;
            }
            Event::Timer(_) => self.ticked = true,
            Event::Scheduled(message) if &*message.name == TICK => self.ticked = true,
            Event::Scheduled(_) => self.acted = true,
            Event::Input(message) => self.keep(&message).ok_or(ScriptError::BadEvent(tag))?,
            Event::Deferred(name) if &*name != END_OF_TAG => {
                let write = self.cycle_writes().find(|&(_, output)| self.output_names[output] == *name);
                self.take_steps(core, write.ok_or(ScriptError::BadEvent(tag))?.0 + 1)?;
            }
            Event::Deferred(_) | Event::Shutdown => self.finish_tag(core)?,
        }
        Ok(())
    }

    /// What it has done so far, for [`verify`](crate::verify).
    pub fn life(&self) -> Life {
        let (tag, steps) = self.reached;
        Life {
            federate: self.role.id,
            first: self.first,
            stop: self.stop,
            reached: if steps == 0 { (tag.predecessor(), usize::MAX) } else { self.reached },
            history: self.reactor.history.clone(),
            too_late_for: Vec::new(),
            externals: self.externals.clone(),
            ignored: Vec::new(),
        }
    }

    fn has_endless_timer(&self) -> bool {
        self.role.member.timer.is_some_and(|timer| timer.until_ns >= self.role.timeout.time_ns())
    }

    /// Each as its place among the steps, and its output.
    fn cycle_writes(&self) -> impl Iterator<Item = (usize, usize)> {
        let steps = if self.role.on_zero_delay_cycle { &self.role.steps[..] } else { &[] };
        steps.iter().enumerate().filter_map(|(place, step)| match step.work {
            Work::Write(output) if step.level != Step::LAST_LEVEL => Some((place, output)),
            _ => None,
        })
    }

    fn keep(&mut self, message: &Message) -> Option<()> {
        let port: usize = message.name.parse().ok()?;
        let input = self.role.inputs.get(port).filter(|input| input.step >= self.reached.1)?;
        let mut reader = payload::Reader::new(input.connection.payload_length);
        reader.take(&message.bytes).filter(|&taken| taken == message.bytes.len())?;
        self.inputs[port].replace(reader.value()?).is_none().then_some(())
    }

    fn take_steps(&mut self, core: &mut Core, end: usize) -> Result<(), ScriptError> {
        let (role, (tag, taken)) = (&*self.role, self.reached);
        if taken == 0 {
            self.stop = if core.is_stop_tag() { tag } else { self.stop };
            let own = [(self.ticked, Cause::Timer), (self.acted, Cause::Action), (self.stop == tag, Cause::Shutdown)];
            own.into_iter().filter(|own| own.0).for_each(|(_, cause)| self.reactor.absorb(role, tag, cause));
        }
        for step in role.steps.iter().take(end).skip(taken) {
            match step.work {
                Work::Read(port) => {
                    if let Some(value) = self.inputs[port].take() {
                        self.reactor.absorb(role, tag, Cause::Input { port: port as u16, value });
                    }
                }
                Work::Write(output) => {
                    if let Some((_, value)) = self.reactor.write(role, tag, output) {
                        self.payload.clear();
                        payload::write(value, role.outputs[output].connection.payload_length, &mut self.payload);
                        core.send_bytes(&self.output_names[output], &self.payload)?;
                    }
                }
            }
        }
        self.reached.1 = taken.max(end);
        Ok(())
    }

    fn finish_tag(&mut self, core: &mut Core) -> Result<(), ScriptError> {
        self.take_steps(core, usize::MAX)?;
        let tag = self.reached.0;
        if self.ticked && self.role.member.stop_at_ns.is_some_and(|time_ns| tag.time_ns() >= time_ns) {
            core.request_stop()?;
        }
        if self.ticked && !self.has_endless_timer() {
            schedule(core, self.role.tick_after(tag), TICK)?;
        }
        (self.ticked, self.acted) = (false, false);
        schedule(core, self.reactor.finish(&self.role, tag).unwrap_or(Tag::FOREVER), "action")
    }
}

fn schedule(core: &mut Core, tag: Tag, name: &str) -> Result<(), ScriptError> {
    if tag.is_forever() { Ok(()) } else { Ok(core.schedule_at(tag, name, Vec::new())?) }
}
