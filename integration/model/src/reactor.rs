//! The application logic of one federate. It knows nothing of how time is coordinated.

use tagline_protocol::{Delay, Tag};

use crate::{Role, Rule, Triggers, payload};

/// Nothing is put off by a microstep from this one on, so that time always moves.
const LAST_MICROSTEP: u32 = 2;
const WORK: Triggers = Triggers(!Triggers::SHUTDOWN.0);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Cause {
    Timer,
    Action,
    Shutdown,
    Input { port: u16, value: u64 },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Event {
    pub tag: Tag,
    pub cause: Cause,
}

/// Everything that has happened to a federate.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct History {
    /// The number of tags at which something happened, not counting the shutdown.
    pub tags: u64,
    pub digest: u64,
    /// Empty unless the program is logged.
    pub log: Vec<Event>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Reactor {
    pub history: History,
    /// What has happened so far at the current tag.
    pub triggers: Triggers,
    /// By output. A delay maps all the microsteps of an instant to one tag, which a port can hold once.
    last_arrival: Vec<Tag>,
}

impl Reactor {
    pub fn new(role: &Role) -> Self {
        Self {
            history: History { digest: mix(role.id.0.into()), ..History::default() },
            triggers: Triggers::NONE,
            last_arrival: vec![Tag::NEVER; role.outputs.len()],
        }
    }

    #[inline]
    pub fn absorb(&mut self, role: &Role, tag: Tag, cause: Cause) {
        let (trigger, port, value) = match cause {
            Cause::Timer => (Triggers::TIMER, 0, 0),
            Cause::Action => (Triggers::ACTION, 0, 0),
            Cause::Shutdown => (Triggers::SHUTDOWN, 0, 0),
            Cause::Input { port, value } => (Triggers::INPUT, port, value),
        };
        let history = &mut self.history;
        history.tags += u64::from(!self.triggers.meets(WORK) && trigger.meets(WORK));
        self.triggers = self.triggers | trigger;
        let place = u64::from(tag.microstep()) << 32 | u64::from(port) << 8 | u64::from(trigger.0);
        history.digest = mix(mix(history.digest ^ tag.time_ns() as u64) ^ mix(place) ^ value);
        if role.logged {
            history.log.push(Event { tag, cause });
        }
    }

    /// The tag of arrival and the value, if the output is written at this tag.
    #[inline]
    pub fn write(&mut self, role: &Role, tag: Tag, output: usize) -> Option<(Tag, u64)> {
        let connection = &role.outputs[output].connection;
        let value = self.fire(connection.rule, output as u64, tag, connection.delay)?;
        let arrival = tag.after(connection.delay);
        let is_first = std::mem::replace(&mut self.last_arrival[output], arrival) < arrival;
        is_first.then(|| (arrival, payload::carried(value, connection.payload_length)))
    }

    /// Ends the tag, and returns the tag of the action that it schedules.
    #[inline]
    pub fn finish(&mut self, role: &Role, tag: Tag) -> Option<Tag> {
        let action = role.member.action.filter(|action| self.fire(action.rule, u64::MAX, tag, action.delay).is_some());
        self.triggers = Triggers::NONE;
        action.map(|action| tag.after(action.delay))
    }

    #[inline]
    fn fire(&self, rule: Rule, salt: u64, tag: Tag, delay: Delay) -> Option<u64> {
        if !rule.on.meets(self.triggers) || (delay == Delay::MICROSTEP && tag.microstep() >= LAST_MICROSTEP) {
            return None;
        }
        let value = mix(self.history.digest ^ salt);
        (((value >> 32) * u64::from(rule.one_in)) >> 32 == 0).then_some(value)
    }
}

/// A bijection under which every bit of the input changes about half of the output.
#[inline]
fn mix(word: u64) -> u64 {
    const ODD: u64 = 0x9e37_79b9_7f4a_7c15;
    let word = (word ^ word >> 32).wrapping_add(1).wrapping_mul(ODD);
    (word ^ word >> 29).wrapping_mul(ODD)
}
