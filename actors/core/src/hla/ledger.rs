//! The count of messages that were not delivered.

use std::collections::BTreeMap;
use std::mem;
use std::sync::Arc;

use tagline_protocol::FederateId;

use crate::messages::Undelivered;

#[derive(Debug)]
enum Gone {
    Resigned,
    /// With its name, until a message for it has been reported.
    Lost(Option<Arc<str>>),
}

/// Who has left and how, and what they have missed since the last report.
#[derive(Debug, Default)]
pub struct Ledger {
    gone: BTreeMap<FederateId, Gone>,
    undelivered: Undelivered,
}

impl Ledger {
    pub fn has_left(&self, federate: FederateId) -> bool {
        self.gone.contains_key(&federate)
    }

    /// The id has a new holder.
    pub fn note_join(&mut self, federate: FederateId) {
        self.gone.remove(&federate);
    }

    pub fn note_departure(&mut self, federate: FederateId, name: &Arc<str>, resigned: bool) {
        self.gone.insert(federate, if resigned { Gone::Resigned } else { Gone::Lost(Some(name.clone())) });
    }

    /// Counts messages for a federate that has left. Returns its name if it was lost, and these are the first.
    pub fn count(&mut self, receiver: FederateId, messages: u64) -> Option<Arc<str>> {
        self.count_unread(receiver, messages);
        match self.gone.get_mut(&receiver) {
            Some(Gone::Lost(name)) if messages > 0 => name.take(),
            _ => None,
        }
    }

    /// As [`Self::count`], for messages whose senders are not known.
    pub fn count_unread(&mut self, receiver: FederateId, messages: u64) {
        match self.gone.get(&receiver) {
            Some(Gone::Lost(_)) => self.undelivered.receiver_lost += messages,
            _ => self.undelivered.receiver_resigned += messages,
        }
    }

    /// Counts messages that came due after their object was removed.
    pub fn count_for_removed_objects(&mut self, messages: u64) {
        self.undelivered.object_removed += messages;
    }

    pub fn take(&mut self) -> Undelivered {
        mem::take(&mut self.undelivered)
    }
}
