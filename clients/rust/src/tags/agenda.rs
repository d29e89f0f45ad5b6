use std::collections::{BTreeMap, VecDeque};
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

/// The room that a burst of inputs leaves behind.
const KEPT_PLACES: usize = 1024;

/// Events are handed out in this order. The number counts those that were added before.
type Place = (Tag, Rank, u64);

/// The events that have yet to be handed out.
#[derive(Clone, Debug, Default)]
pub struct Agenda {
    /// Most inputs come in order, and so need no search and no allocation.
    inputs_in_order: VecDeque<(Place, Event)>,
    others: BTreeMap<Place, Event>,
    added: u64,
    periods: Vec<Delay>,
}

impl Agenda {
    pub fn add(&mut self, tag: Tag, rank: Rank, event: Event) {
        self.added += 1;
        let place = (tag, rank, self.added);
        if rank.is_input() && self.inputs_in_order.back().is_none_or(|(last, _)| *last < place) {
            self.inputs_in_order.push_back((place, event));
        } else {
            self.others.insert(place, event);
        }
    }

    pub fn add_timer(&mut self, first: Tag, period: Delay, name: Arc<str>) {
        self.add(first, Rank::Timer(self.periods.len() as u32), Event::Timer(name));
        self.periods.push(period);
    }

    pub fn next(&self) -> Option<(Tag, Rank)> {
        let &(tag, rank, _) =
            if self.is_queue_next() { &self.inputs_in_order[0].0 } else { self.others.first_key_value()?.0 };
        Some((tag, rank))
    }

    /// Whether an input at `tag` has yet to be handed out.
    pub fn has_input_at(&self, tag: Tag) -> bool {
        self.inputs_in_order.binary_search_by_key(&tag, |&((tag, ..), _)| tag).is_ok()
            || self.others.range((tag, Rank::Input(0), 0)..(tag, Rank::Settled, 0)).next().is_some()
    }

    pub fn take(&mut self) -> Option<Event> {
        let ((tag, rank, _), event) = if self.is_queue_next() { self.take_queued() } else { self.others.pop_first() }?;
        if let Rank::Timer(timer) = rank {
            self.add(tag.after(self.periods[timer as usize]), rank, event.clone());
        }
        Some(event)
    }

    fn take_queued(&mut self) -> Option<(Place, Event)> {
        let first = self.inputs_in_order.pop_front();
        if self.inputs_in_order.is_empty() {
            self.inputs_in_order.shrink_to(KEPT_PLACES);
        }
        first
    }

    fn is_queue_next(&self) -> bool {
        let first_other = self.others.first_key_value();
        self.inputs_in_order.front().is_some_and(|(first, _)| first_other.is_none_or(|(other, _)| first < other))
    }
}
