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

    /// Forgets the held messages beyond the stop tag. The receiver never gets them, so they close no port.
    pub fn discard_after(&mut self, stop: Tag) {
        self.held.retain(|&(tag, _)| tag <= stop);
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_held_message_beyond_the_stop_tag_leaves_its_port_to_be_closed() {
        let (mut ports, stop) = (CyclePorts::default(), Tag::at(2));
        ports.note_message(0, FederateId(1), Tag::at(5), true, Tag::FOREVER);
        ports.note_message(1, FederateId(1), stop, true, stop);
        ports.discard_after(stop);
        ports.note_released_before(Tag::FOREVER);
        let mut closed = Vec::new();
        ports.close_at(stop, |_| true, |port, _| closed.push(port));
        assert_eq!(closed, [0]);
    }
}
