//! Synchronisation points. Each waits for all who are present, and for all who are expected.

use std::collections::{BTreeMap, BTreeSet};

use tagline_protocol::FederateId;
use tagline_protocol::native::hla::{Callback, Refusal};

use super::HlaScheduler;

pub const MAX_OPEN_POINTS: usize = 1024;

#[derive(Debug, Default)]
pub struct Points {
    /// Who has achieved each open point.
    open: BTreeMap<String, BTreeSet<FederateId>>,
    everyone_came: bool,
}

impl Points {
    /// The open points that somebody has reached, and who has.
    pub fn reached(&self) -> impl Iterator<Item = (&String, &BTreeSet<FederateId>)> {
        self.open.iter().filter(|(_, achievers)| !achievers.is_empty())
    }
}

impl HlaScheduler {
    pub(super) fn announce(&mut self, label: &str) -> Result<(), String> {
        if self.points.open.contains_key(label) {
            return Ok(());
        }
        if self.points.open.len() >= MAX_OPEN_POINTS {
            return Err(format!("cannot open {label:?}: {MAX_OPEN_POINTS} synchronisation points are open already"));
        }
        self.points.open.insert(label.into(), BTreeSet::new());
        self.everyone().for_each(|federate| self.tell(federate, Callback::Announced(label.into())));
        Ok(())
    }

    pub(super) fn achieve(&mut self, federate: FederateId, label: &str) -> Result<(), String> {
        self.announce(label)?;
        if !self.points.open.get_mut(label).is_some_and(|achievers| achievers.insert(federate)) {
            return Err(Refusal::AlreadyAchieved(label.into()).to_string());
        }
        self.change(federate, |member| member.points_achieved += 1);
        self.close_if_achieved(label);
        Ok(())
    }

    pub(super) fn announce_open_points(&mut self, newcomer: FederateId) {
        self.open_labels().into_iter().for_each(|label| self.tell(newcomer, Callback::Announced(label)));
    }

    pub(super) fn excuse_from_points(&mut self, leaver: FederateId) {
        for achievers in self.points.open.values_mut() {
            achievers.remove(&leaver);
        }
        self.close_all_achieved();
    }

    pub(super) fn stop_expecting(&mut self) {
        self.points.everyone_came = true;
        self.close_all_achieved();
    }

    fn open_labels(&self) -> Vec<String> {
        self.points.open.keys().cloned().collect()
    }

    fn close_all_achieved(&mut self) {
        self.open_labels().iter().for_each(|label| self.close_if_achieved(label));
    }

    fn close_if_achieved(&mut self, label: &str) {
        if self.points.everyone_came && self.points.open[label].len() == self.present {
            for federate in self.points.open.remove(label).into_iter().flatten() {
                self.change(federate, |member| {
                    member.points_achieved -= 1;
                    member.tell(Callback::Synchronized(label.into()));
                });
            }
        }
    }
}
