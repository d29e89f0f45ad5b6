use std::collections::BTreeMap;
use std::sync::Arc;

use tagline_protocol::{Delay, Tag};

use super::Event;

/// Orders the events of one tag.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Rank {
    Start,
    Timer(u32),
    Scheduled,
    External,
    Input(u16),
    /// By its place in the cycle's order.
    CycleInput(u16),
    Settled,
}

impl Rank {
    pub fn is_input(self) -> bool {
        matches!(self, Self::Input(_) | Self::CycleInput(_))
    }
}

/// The events that have yet to be handed out.
#[derive(Clone, Debug, Default)]
pub struct Agenda {
    events: BTreeMap<(Tag, Rank, u64), Event>,
    added: u64,
    periods: Vec<Delay>,
}

impl Agenda {
    pub fn add(&mut self, tag: Tag, rank: Rank, event: Event) {
        self.added += 1;
        self.events.insert((tag, rank, self.added), event);
    }

    pub fn add_timer(&mut self, first: Tag, period: Delay, name: Arc<str>) {
        self.add(first, Rank::Timer(self.periods.len() as u32), Event::Timer(name));
        self.periods.push(period);
    }

    pub fn next(&self) -> Option<(Tag, Rank)> {
        self.events.first_key_value().map(|(&(tag, rank, _), _)| (tag, rank))
    }

    /// Whether an input at `tag` has yet to be handed out.
    pub fn has_input_at(&self, tag: Tag) -> bool {
        self.events.range((tag, Rank::Input(0), 0)..(tag, Rank::Settled, 0)).next().is_some()
    }

    pub fn take(&mut self) -> Option<Event> {
        let ((tag, rank, _), event) = self.events.pop_first()?;
        if let Rank::Timer(timer) = rank {
            self.add(tag.after(self.periods[timer as usize]), rank, event.clone());
        }
        Some(event)
    }
}
