//! The federates that are present, with the sums and orderings that must follow every change to one.

use tagline_protocol::FederateId;
use tagline_protocol::hla::{Time, ieee};

use super::federate::HlaFederate;
use super::time_index::TimeIndex;
use crate::messages::Mail;
use crate::{DirtySet, Effects, SessionId};

#[derive(Debug)]
struct Slot {
    federate: HlaFederate,
    /// Its backlog, as the total has it.
    counted_backlog: usize,
}

/// The table of federates. It lends one out for changing only through [`Self::change`] and [`Self::edit`].
#[derive(Debug, Default)]
pub struct Federates {
    /// By federate id.
    slots: Vec<Option<Slot>>,
    present: usize,
    index: TimeIndex,
    /// Those that may have something to be sent at the end of this turn.
    dirty: DirtySet,
    total_backlog: usize,
    /// Those that have been called back since the list was last drained.
    told: Vec<FederateId>,
}

impl Federates {
    pub fn len(&self) -> usize {
        self.present
    }

    /// One more than the highest id that was ever used.
    pub fn id_count(&self) -> usize {
        self.slots.len()
    }

    pub fn times(&self) -> &TimeIndex {
        &self.index
    }

    pub fn total_backlog(&self) -> usize {
        self.total_backlog
    }

    pub fn get(&self, id: FederateId) -> Option<&HlaFederate> {
        Some(&self.slots.get(id.index())?.as_ref()?.federate)
    }

    /// Whether the id still belongs to that session. Ids are used again, and sessions are not.
    pub fn has(&self, id: FederateId, session_id: SessionId) -> bool {
        self.get(id).is_some_and(|federate| federate.session_id == session_id)
    }

    pub fn iter(&self) -> impl Iterator<Item = (FederateId, &HlaFederate)> + Clone {
        FederateId::all(self.slots.len()).filter_map(|id| Some((id, self.get(id)?)))
    }

    /// Those that have been changed in this turn. Some may have left since.
    pub fn changed(&self) -> &[FederateId] {
        self.dirty.listed()
    }

    pub fn ids(&self) -> Vec<FederateId> {
        self.iter().map(|(id, _)| id).collect()
    }

    pub fn insert(&mut self, id: FederateId, federate: HlaFederate) {
        if self.slots.len() <= id.index() {
            self.slots.resize_with(id.index() + 1, || None);
        }
        self.slots[id.index()] = Some(Slot { federate, counted_backlog: 0 });
        self.present += 1;
        self.dirty.mark(id);
    }

    pub fn remove(&mut self, id: FederateId) {
        let Some(slot) = self.slots.get_mut(id.index()).and_then(Option::take) else { return };
        self.present -= 1;
        self.told.retain(|&told| told != id);
        self.total_backlog -= slot.counted_backlog;
        self.index.update(id, None);
    }

    /// Changes a federate that is present, in a way that may move it in time.
    pub fn change<T>(&mut self, id: FederateId, change: impl FnOnce(&mut HlaFederate) -> T) -> T {
        let result = self.edit(id, change);
        self.index.update(id, self.slots[id.index()].as_ref().map(|slot| &slot.federate));
        result
    }

    /// Changes a federate that is present, and leaves the time index as it is.
    pub fn edit<T>(&mut self, id: FederateId, edit: impl FnOnce(&mut HlaFederate) -> T) -> T {
        let slot = self.slots[id.index()].as_mut().expect("only present federates are listed");
        let result = edit(&mut slot.federate);
        slot.recount(&mut self.total_backlog);
        self.dirty.mark(id);
        result
    }

    /// Calls back an IEEE 1516 federate that is present.
    pub fn tell(&mut self, id: FederateId, callback: ieee::Callback) {
        self.edit(id, |federate| federate.outbox.tell(callback));
        if self.told.last() != Some(&id) {
            self.told.push(id);
        }
    }

    /// One of those that have been called back since the last such call.
    pub fn pop_told(&mut self) -> Option<FederateId> {
        self.told.pop()
    }

    /// Lets advances be granted from now on.
    pub fn start_time(&mut self) {
        self.index.start();
        for id in self.ids() {
            self.change(id, |_| ());
        }
    }

    /// Says what was about to go wrong, if a guard has stopped a grant or a message in this turn.
    pub fn broken_guarantee(&self) -> Option<String> {
        let mut changed = self.dirty.listed().iter().filter_map(|&id| self.get(id));
        changed.find_map(|federate| Some(format!("for {:?}, {}", federate.sender.name, federate.broken_guarantee()?)))
    }

    /// Gives each federate one delivery with all that it was told. `share` is each one's part of the backlog limit.
    pub fn flush(&mut self, lbts: Time, share: usize, effects: &mut impl Effects) {
        for id in self.dirty.listed() {
            let Some(slot) = &mut self.slots[id.index()] else { continue };
            if let Some(mail) = slot.federate.outbox.take(lbts, share) {
                effects.send(Mail::Session(slot.federate.session_id, mail));
            }
            slot.recount(&mut self.total_backlog);
        }
        self.dirty.clear();
        self.told.clear();
    }
}

impl std::ops::Index<FederateId> for Federates {
    type Output = HlaFederate;

    fn index(&self, id: FederateId) -> &HlaFederate {
        self.get(id).expect("only present federates are listed")
    }
}

impl Slot {
    fn recount(&mut self, total: &mut usize) {
        let backlog = self.federate.backlog();
        *total = *total - self.counted_backlog + backlog;
        self.counted_backlog = backlog;
    }
}
