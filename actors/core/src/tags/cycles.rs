//! What zero-delay cycles need beyond bounds: a real event to meet at, and ports that fall silent.

use std::collections::{BTreeMap, BTreeSet};

use tagline_protocol::{FederateId, Tag};

use super::min_tree::MinTree;
use crate::topology::Topology;

/// Where a zero-delay cycle stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    /// Nothing can happen before this tag, and a member has a real event at it.
    Meeting(Tag),
    /// Its next event is not certain yet. Every tag before this one is finished.
    Between(Tag),
}

#[derive(Clone, Debug, Default)]
pub struct Cycles {
    /// Per cycle: each member's earliest real event, and the phase that its members last saw.
    cycles: Vec<(MinTree, Phase)>,
    /// Per cycle: a tag that it has reached, so that some member will send nothing for an earlier one.
    floors: Vec<Tag>,
    slots: Vec<u32>,
}

impl Cycles {
    pub fn new(topology: &Topology) -> Self {
        let mut slots = vec![0; topology.federate_count()];
        let mut cycles = Vec::new();
        for members in topology.zero_delay_cycles() {
            (0..).zip(members).for_each(|(slot, member)| slots[member.index()] = slot);
            cycles.push((MinTree::new(members.len()), Phase::Between(Tag::NEVER)));
        }
        Self { floors: vec![Tag::NEVER; cycles.len()], cycles, slots }
    }

    pub fn set_event(&mut self, cycle: usize, member: FederateId, event: Option<Tag>) {
        self.cycles[cycle].0.set(self.slots[member.index()] as usize, event.unwrap_or(Tag::FOREVER));
    }

    /// Returns whether the phase changed, which concerns every member.
    pub fn advance(&mut self, cycle: usize, bound: Tag) -> bool {
        let (events, phase) = &mut self.cycles[cycle];
        let next = match *phase {
            _ if events.min() == bound && !bound.is_forever() => Phase::Meeting(bound),
            // The bound that an LTC leaves. A NET is about to follow, so wake nobody for it.
            Phase::Meeting(tag) if bound == tag.successor() => *phase,
            _ => Phase::Between(bound),
        };
        std::mem::replace(phase, next) != next
    }

    pub fn raise_floor(&mut self, cycle: usize, tag: Tag) {
        self.floors[cycle] = tag.max(self.floors[cycle]);
    }

    pub fn floor(&self, cycle: usize) -> Tag {
        self.floors[cycle]
    }

    pub fn phase(&self, cycle: usize) -> Phase {
        self.cycles[cycle].1
    }
}

/// The input ports on which a cycle member may block under a PTAG, learnt from their traffic.
///
/// A stock federate waits for a message or an ABS from every undelayed sender that was compiled
/// as part of any zero-delay cycle. A sender that has left, or that idles in another cycle, sends
/// neither, so the RTI speaks for it.
#[derive(Clone, Debug, Default)]
pub struct CyclePorts {
    /// By port: its sender, and the latest tag known on it.
    known: BTreeMap<u16, (FederateId, Tag)>,
    /// The tags and ports of messages that pacing may still be holding, which the receiver knows nothing of.
    held: BTreeSet<(Tag, u16)>,
}

impl CyclePorts {
    pub fn note(&mut self, port: u16, sender: FederateId, tag: Tag) {
        let (_, latest) = self.known.entry(port).or_insert((sender, Tag::NEVER));
        *latest = tag.max(*latest);
    }

    pub fn note_held(&mut self, port: u16, tag: Tag) {
        self.held.insert((tag, port));
    }

    pub fn note_released_before(&mut self, first_held: Tag) {
        while let Some(&(tag, port)) = self.held.first().filter(|&&(tag, _)| tag < first_held) {
            self.held.pop_first();
            self.known.entry(port).and_modify(|(_, latest)| *latest = tag.max(*latest));
        }
    }

    /// The same ports, for a new instance of the federate.
    pub fn reopened(mut self) -> Self {
        self.held.clear();
        self.known.values_mut().for_each(|(_, latest)| *latest = Tag::NEVER);
        self
    }

    pub fn has_heard_from(&self, sender: FederateId) -> bool {
        self.known.values().any(|&(known, _)| known == sender)
    }

    /// Each sender that it has heard from, with the latest tag known on all of that sender's ports.
    pub fn known_through(&self) -> BTreeMap<FederateId, Tag> {
        let mut senders = BTreeMap::new();
        for &(sender, latest) in self.known.values() {
            senders.entry(sender).and_modify(|known| *known = latest.min(*known)).or_insert(latest);
        }
        senders
    }

    /// Calls `close` for each port that is open at `tag` although its sender `is_past` it.
    pub fn close_at(&mut self, tag: Tag, is_past: impl Fn(FederateId) -> bool, mut close: impl FnMut(u16, FederateId)) {
        for (&port, (sender, latest)) in &mut self.known {
            if *latest < tag && is_past(*sender) {
                *latest = tag;
                close(port, *sender);
            }
        }
    }
}
