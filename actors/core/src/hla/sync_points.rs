//! Synchronisation points. One for everyone waits for all who are present or expected, and takes in late joiners.

use std::collections::{BTreeMap, BTreeSet};

use bytes::Bytes;
use tagline_protocol::FederateId;
use tagline_protocol::hla::{Callback, FederateHandle, ieee};

use super::federates::Federates;

/// The most synchronisation points that can be open at once.
pub const MAX_OPEN_POINTS: usize = 1024;

/// An open synchronisation point.
#[derive(Debug)]
pub struct Point {
    /// `None` for everyone.
    members: Option<BTreeSet<FederateId>>,
    achievers: BTreeSet<FederateId>,
    failed: Vec<FederateHandle>,
    tag: Bytes,
}

impl Point {
    pub fn achievers(&self) -> &BTreeSet<FederateId> {
        &self.achievers
    }

    pub fn is_for_everyone(&self) -> bool {
        self.members.is_none()
    }

    pub fn includes(&self, id: FederateId) -> bool {
        self.members.as_ref().is_none_or(|members| members.contains(&id))
    }

    /// Whether it waits for a federate that is present.
    pub fn awaits(&self, id: FederateId) -> bool {
        self.includes(id) && !self.achievers.contains(&id)
    }

    fn announce(&self, label: &str, id: FederateId, federates: &mut Federates) {
        federates.edit(id, |federate| {
            federate.outbox.tell_native(Callback::Announced(label.into()));
            federate.outbox.tell(ieee::Callback::PointAnnounced { label: label.into(), tag: self.tag.clone() });
        });
    }
}

/// The open points, by label.
#[derive(Debug, Default)]
pub struct SyncPoints {
    open: BTreeMap<String, Point>,
    everyone_came: bool,
}

impl SyncPoints {
    pub fn get(&self, label: &str) -> Option<&Point> {
        self.open.get(label)
    }

    /// The open points that somebody has reached.
    pub fn reached(&self) -> impl Iterator<Item = (&str, &Point)> + Clone {
        self.open.iter().filter(|(_, point)| !point.achievers.is_empty()).map(|(label, point)| (label.as_str(), point))
    }

    /// Whether one more point may be opened.
    pub fn check_room(&self, label: &str) -> Result<(), String> {
        if self.open.len() >= MAX_OPEN_POINTS {
            return Err(format!("cannot open {label:?}: {MAX_OPEN_POINTS} synchronisation points are open already"));
        }
        Ok(())
    }

    /// Opens a point whose label is free, for `members` or for everyone.
    pub fn open(&mut self, label: &str, tag: Bytes, members: Option<BTreeSet<FederateId>>, federates: &mut Federates) {
        let point = Point { members, achievers: BTreeSet::new(), failed: Vec::new(), tag };
        let members = point.members.as_ref().map_or_else(|| federates.ids(), |set| set.iter().copied().collect());
        for id in members {
            point.announce(label, id, federates);
        }
        self.open.insert(label.into(), point);
    }

    /// Returns whether the point was waiting for this federate.
    pub fn achieve(&mut self, label: &str, id: FederateId, successfully: bool, federates: &mut Federates) -> bool {
        let Some(point) = self.open.get_mut(label).filter(|point| point.awaits(id)) else { return false };
        point.achievers.insert(id);
        if !successfully {
            point.failed.push(federates[id].sender.handle);
        }
        federates.edit(id, |federate| federate.points_achieved += 1);
        self.close_if_achieved(label, federates);
        true
    }

    pub fn note_join(&self, id: FederateId, federates: &mut Federates) {
        for (label, point) in self.open.iter().filter(|(_, point)| point.is_for_everyone()) {
            point.announce(label, id, federates);
        }
    }

    /// Call it once the federate is no longer among `federates`.
    pub fn note_removal(&mut self, id: FederateId, federates: &mut Federates) {
        for point in self.open.values_mut() {
            point.achievers.remove(&id);
            if let Some(members) = &mut point.members {
                members.remove(&id);
            }
        }
        self.close_all_achieved(federates);
    }

    pub fn note_everyone_came(&mut self, federates: &mut Federates) {
        self.everyone_came = true;
        self.close_all_achieved(federates);
    }

    fn close_all_achieved(&mut self, federates: &mut Federates) {
        for label in Vec::from_iter(self.open.keys().cloned()) {
            self.close_if_achieved(&label, federates);
        }
    }

    fn close_if_achieved(&mut self, label: &str, federates: &mut Federates) {
        let point = &self.open[label];
        let is_achieved = match &point.members {
            Some(members) => point.achievers.len() == members.len(),
            None => point.achievers.len() == federates.len() && self.everyone_came,
        };
        if is_achieved && let Some(Point { achievers, failed, .. }) = self.open.remove(label) {
            for id in achievers {
                federates.edit(id, |federate| {
                    federate.points_achieved -= 1;
                    federate.outbox.tell_native(Callback::Synchronized(label.into()));
                    federate.outbox.tell(ieee::Callback::Synchronized { label: label.into(), failed: failed.clone() });
                });
            }
        }
    }
}
