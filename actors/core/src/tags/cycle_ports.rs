//! What a member of a zero-delay cycle knows of its input ports.

use std::collections::{BTreeMap, BTreeSet};

use tagline_protocol::{FederateId, Tag};

/// The input ports on which a cycle member may block under a PTAG, learnt from their traffic.
///
/// A stock federate waits for a message or an ABS from every undelayed sender that was compiled
/// as part of any zero-delay cycle. A sender that has left, or that idles in another cycle, sends
/// neither, so the RTI speaks for it.
#[derive(Clone, Debug, Default)]
pub struct CyclePorts {
    /// By port: its sender, and the latest tag known on it.
    known: BTreeMap<u16, (FederateId, Tag)>,
    /// The tags and ports of messages that the receive window may still be holding, which the receiver knows nothing of.
    held: BTreeSet<(Tag, u16)>,
}

impl CyclePorts {
    pub fn note(&mut self, port: u16, sender: FederateId, tag: Tag) {
        let (_, latest) = self.known.entry(port).or_insert((sender, Tag::NEVER));
        *latest = tag.max(*latest);
    }

    /// Notes a message. The receiver knows nothing of one that `is_held`, until the window releases it.
    pub fn note_message(&mut self, port: u16, sender: FederateId, tag: Tag, is_held: bool, first_held: Tag) {
        self.note_released_before(first_held);
        if is_held {
            self.note(port, sender, Tag::NEVER);
            self.held.insert((tag, port));
        } else {
            self.note(port, sender, tag);
        }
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

    /// Each port in order, with its sender and the latest tag that the RTI has had for it, held messages included.
    pub fn arrivals(&self) -> impl Iterator<Item = (u16, FederateId, Tag)> {
        let held: BTreeMap<u16, Tag> = self.held.iter().map(|&(tag, port)| (port, tag)).collect();
        let latest = move |port, known: Tag| held.get(&port).map_or(known, |&held| known.max(held));
        self.known.iter().map(move |(&port, &(sender, known))| (port, sender, latest(port, known)))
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
