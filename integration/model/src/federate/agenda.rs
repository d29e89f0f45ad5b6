//! A federate's event queue.

use std::collections::{BTreeMap, VecDeque};

use tagline_protocol::Tag;

use crate::Role;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Agenda {
    pub next_tick: Tag,
    /// True for an action, and false for a tag that is entered with nothing to do.
    scheduled: BTreeMap<Tag, bool>,
    pub ports: Vec<Port>,
    /// The earliest tag queued on any port. Stale while a tag is in progress.
    next_input: Tag,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Port {
    queue: VecDeque<(Tag, u64)>,
    /// The tag through which messages and ABS have settled the port.
    pub known: Tag,
    /// Whether it is fed by a federate that is known to be away.
    pub vacant: bool,
}

impl Agenda {
    pub fn new(role: &Role) -> Self {
        let port = |vacant| Port { queue: VecDeque::new(), known: Tag::NEVER, vacant };
        let ports = role.inputs.iter().map(|input| port(input.from_transient)).collect();
        Self { next_tick: Tag::FOREVER, scheduled: BTreeMap::new(), ports, next_input: Tag::FOREVER }
    }

    #[inline]
    pub fn next(&self) -> Tag {
        self.next_tick.min(self.next_untimed())
    }

    /// The earliest event that is not a tick.
    #[inline]
    pub fn next_untimed(&self) -> Tag {
        self.scheduled.first_key_value().map_or(self.next_input, |(&tag, _)| tag.min(self.next_input))
    }

    pub fn add_action(&mut self, tag: Tag) {
        self.scheduled.insert(tag, true);
    }

    pub fn add_empty_tag(&mut self, tag: Tag) {
        self.scheduled.entry(tag).or_insert(false);
    }

    #[inline]
    pub fn add_input(&mut self, port: usize, tag: Tag, value: u64) {
        self.ports[port].queue.push_back((tag, value));
        self.next_input = self.next_input.min(tag);
    }

    /// Removes whatever was scheduled for `tag`, and says whether that was an action.
    #[inline]
    pub fn take_action(&mut self, tag: Tag) -> bool {
        self.scheduled.remove(&tag) == Some(true)
    }

    #[inline]
    pub fn take_input(&mut self, port: usize, tag: Tag) -> Option<u64> {
        let queue = &mut self.ports[port].queue;
        let &(_, value) = queue.front().filter(|&&(queued, _)| queued == tag)?;
        queue.pop_front();
        Some(value)
    }

    #[inline]
    pub fn finish_tag(&mut self) {
        let heads = self.ports.iter().filter_map(|port| port.queue.front());
        self.next_input = heads.map(|&(tag, _)| tag).min().unwrap_or(Tag::FOREVER);
    }
}

impl Port {
    pub fn last_queued(&self) -> Tag {
        self.queue.back().map_or(Tag::NEVER, |&(tag, _)| tag)
    }
}
