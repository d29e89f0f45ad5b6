//! Who holds each federate id of an HLA federation.
//!
//! The first `federates` ids are the expected ones. Each belongs for good to its name in the settings, or else to the
//! first other name that comes. The ids beyond them are used again.

use std::collections::BTreeMap;
use std::mem;
use std::sync::Arc;

use tagline_config::Settings;
use tagline_protocol::FederateId;
use tagline_protocol::hla::MAX_NAME_LEN;

use crate::SessionId;
use crate::messages::{Ending, HlaProtocol};
use crate::status::FederateState;

/// Why a federate cannot have an id.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    #[error("a name must have 1 to {MAX_NAME_LEN} bytes, not all blank, and no control character")]
    BadName,
    #[error("a federate of that name is present")]
    Present,
    #[error("it has already left this run, which others have yet to leave; start it again once they have")]
    HasLeft,
    #[error("it is not expected, and limits.extra_federates ({0}) has been reached")]
    Full(u16),
}

/// A federate that has joined, and that the scheduler has not let go of.
#[derive(Clone, Debug)]
pub struct Member {
    pub session_id: SessionId,
    pub protocol: HlaProtocol,
    pub federate_type: Arc<str>,
    /// How it went, once it has.
    pub ending: Option<Ending>,
}

#[derive(Clone, Debug, Default)]
enum Slot {
    #[default]
    Vacant,
    Taken(Member),
    Gone,
}

#[derive(Clone, Debug)]
pub struct Roster {
    expected: u16,
    extra: u16,
    ids: BTreeMap<Arc<str>, FederateId>,
    by_session: BTreeMap<SessionId, FederateId>,
    /// By id, as far as ids have names.
    names: Vec<Arc<str>>,
    slots: Vec<Slot>,
    free_extra_ids: Vec<FederateId>,
    /// Expected ids that have been taken at least once.
    arrivals: usize,
    present: usize,
}

impl Roster {
    pub fn new(settings: &Settings) -> Self {
        let names: Vec<Arc<str>> = settings.names.iter().map(|name| name.as_str().into()).collect();
        Self {
            expected: settings.federates,
            extra: settings.limits.extra_federates,
            ids: names.iter().cloned().zip(FederateId::all(names.len())).collect(),
            slots: vec![Slot::Vacant; names.len().max(settings.federates.into())],
            names,
            by_session: BTreeMap::new(),
            free_extra_ids: Vec::new(),
            arrivals: 0,
            present: 0,
        }
    }

    pub fn arrivals(&self) -> usize {
        self.arrivals
    }

    pub fn present(&self) -> usize {
        self.present
    }

    pub fn names(&self) -> &[Arc<str>] {
        &self.names
    }

    pub fn is_expected(&self, id: FederateId) -> bool {
        id.0 < self.expected
    }

    pub fn has_name(&self, name: &str) -> bool {
        self.ids.contains_key(name)
    }

    /// The expected federates that have never joined.
    pub fn missing(&self) -> Vec<FederateId> {
        FederateId::all(self.expected.into()).filter(|id| matches!(self.slots[id.index()], Slot::Vacant)).collect()
    }

    pub fn id_of(&self, session_id: SessionId) -> Option<FederateId> {
        self.by_session.get(&session_id).copied()
    }

    pub fn member_mut(&mut self, id: FederateId) -> Option<&mut Member> {
        match self.slots.get_mut(id.index())? {
            Slot::Taken(member) => Some(member),
            _ => None,
        }
    }

    pub fn members(&self) -> impl Iterator<Item = (&Arc<str>, &Member)> {
        self.names.iter().zip(&self.slots).filter_map(|(name, slot)| match slot {
            Slot::Taken(member) => Some((name, member)),
            _ => None,
        })
    }

    /// By id. `has_started` says that nobody is waited for any more.
    pub fn states(&self, has_started: bool) -> impl Iterator<Item = FederateState> {
        self.slots.iter().map(move |slot| match slot {
            Slot::Vacant if has_started => FederateState::Away,
            Slot::Vacant => FederateState::Missing,
            Slot::Taken(Member { ending: None, .. }) => FederateState::Running,
            Slot::Taken(_) | Slot::Gone => FederateState::Gone,
        })
    }

    /// The id that a federate of this name would get. An expected one that has left gets its own if it `may_return`.
    pub fn id_for(&self, name: &str, may_return: bool) -> Result<FederateId, Refusal> {
        if name.trim().is_empty() || name.len() > MAX_NAME_LEN || name.contains(char::is_control) {
            return Err(Refusal::BadName);
        }
        if let Some(&id) = self.ids.get(name) {
            return match self.slots[id.index()] {
                Slot::Taken(_) => Err(Refusal::Present),
                Slot::Gone if !may_return => Err(Refusal::HasLeft),
                _ => Ok(id),
            };
        }
        let unused = u16::try_from(self.names.len()).ok().filter(|&id| id < self.expected.saturating_add(self.extra));
        self.free_extra_ids.last().copied().or(unused.map(FederateId)).ok_or(Refusal::Full(self.extra))
    }

    /// Gives a federate the id that [`Self::id_for`] has just named. Returns whether it was missing until now.
    pub fn join(&mut self, id: FederateId, name: Arc<str>, member: Member) -> bool {
        self.free_extra_ids.pop_if(|free| *free == id);
        self.ids.insert(name.clone(), id);
        self.by_session.insert(member.session_id, id);
        match self.names.get_mut(id.index()) {
            Some(last_name) => *last_name = name,
            None => self.names.push(name),
        }
        self.slots.resize(self.slots.len().max(self.names.len()), Slot::Vacant);
        let before = mem::replace(&mut self.slots[id.index()], Slot::Taken(member));
        let was_missing = self.is_expected(id) && matches!(before, Slot::Vacant);
        self.arrivals += usize::from(was_missing);
        self.present += 1;
        was_missing
    }

    pub fn remove(&mut self, id: FederateId) -> Option<Member> {
        let member = self.member_mut(id)?.clone();
        self.slots[id.index()] = Slot::Gone;
        self.by_session.remove(&member.session_id);
        self.present -= 1;
        if !self.is_expected(id) {
            self.ids.remove(&self.names[id.index()]);
            self.free_extra_ids.push(id);
        }
        Some(member)
    }
}
