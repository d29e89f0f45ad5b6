//! The arrows of a diagram. A message knows both its ends, and a broadcast is one arrow on its way to the RTI.

use std::collections::HashMap;

use tagline_protocol::{FederateId, Kind, Record};

use super::Recording;

/// One signal, or one message for many receivers.
pub struct Arrow {
    /// The one at its end that is not the RTI.
    pub federate: FederateId,
    pub record: Record,
    /// Who sent the message or the ABS that it passes on.
    sender: Option<FederateId>,
    /// How many receivers it has besides the record's.
    further_receivers: usize,
}

/// Keeps the first arrows, and counts all.
pub struct Arrows {
    pub kept: Vec<Arrow>,
    pub count: usize,
    limit: usize,
    /// By receiver and port. A record of the way out does not name the sender.
    senders: HashMap<(FederateId, u16), FederateId>,
    /// The last record, if it was drawn.
    previous: Option<Record>,
}

impl Arrows {
    pub fn new(limit: usize) -> Self {
        Self { kept: Vec::new(), count: 0, limit, senders: HashMap::new(), previous: None }
    }

    /// Must see every record, in order.
    pub fn follow(&mut self, federate: FederateId, record: &Record, is_drawn: bool) {
        let port = record.peer.map(|receiver| (receiver, record.port));
        let has_room = self.kept.len() < self.limit;
        if let Some(port) = port.filter(|_| has_room && record.kind.is_received()) {
            self.senders.insert(port, federate);
        }
        let previous = std::mem::replace(&mut self.previous, Some(*record).filter(|_| is_drawn));
        if !is_drawn {
            return;
        }
        if previous.is_some_and(|previous| is_same_broadcast(&previous, record)) {
            if self.count == self.kept.len()
                && let Some(arrow) = self.kept.last_mut()
            {
                arrow.further_receivers += 1;
            }
            return;
        }
        self.count += 1;
        if has_room {
            let sender = port.and_then(|port| self.senders.get(&port).copied());
            self.kept.push(Arrow { federate, record: *record, sender, further_receivers: 0 });
        }
    }
}

/// Whether `next` differs only in going to the same port of the next federate of a bank.
fn is_same_broadcast(previous: &Record, next: &Record) -> bool {
    let goes_to_next = previous.peer.zip(next.peer).is_some_and(|(one, other)| one.index() + 1 == other.index());
    next.kind == Kind::MessageIn && goes_to_next && Record { peer: next.peer, ..*previous } == *next
}

impl Arrow {
    /// For a message or an ABS: the end that its lane does not show, and the receiver's port.
    pub fn route(&self, recording: &Recording) -> Option<String> {
        let receiver = self.record.peer?;
        let port = recording.port_label(receiver, self.record.port);
        Some(match (self.record.kind.is_received(), self.sender) {
            (true, _) if self.further_receivers > 0 => {
                format!("to {} +{}, {port}", recording.label(receiver), self.further_receivers)
            }
            (true, _) => format!("to {}, {port}", recording.label(receiver)),
            (false, Some(sender)) => format!("from {}, {port}", recording.label(sender)),
            (false, None) => port,
        })
    }
}
