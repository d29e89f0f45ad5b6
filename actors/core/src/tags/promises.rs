//! Holds native federates to their NETs and LTCs.
//!
//! A broken promise need not be late for its own receiver. But those further downstream have been
//! granted on the strength of it, and the receiver would be blamed for what it wrote next.

use tagline_protocol::{FederateId, MessageHeader};

use super::{BoundsSolver, TagScheduler};
use crate::messages::Report;

impl<F: BoundsSolver> TagScheduler<F> {
    /// Says how `report` goes back on its sender's word, if it does.
    #[inline]
    pub(super) fn broken_promise(&self, from: FederateId, report: &Report) -> Option<String> {
        let sender = &self.members[from.index()];
        if !sender.has(|h| h.keeps_promises) || !sender.has_outputs {
            return None;
        }
        let arrival = |header: &MessageHeader| {
            let delay = self.topology.delay(from, header.destination)?;
            Some(("it sent a message that arrives", header.tag, self.earliest(from).after(delay)))
        };
        let (deed, tag, promised) = match report {
            &Report::Net(tag) => ("it announced an event", tag, self.earliest(from)),
            Report::Message(header) => arrival(header)?,
            Report::LargeMessage(message) => arrival(&message.0)?,
            _ => return None,
        };
        (tag < promised).then(|| {
            let [tag, promised] = [tag, promised].map(|tag| tag.since(self.start.time_ns()));
            format!("{deed} at {tag}, after it had promised none before {promised}")
        })
    }
}
