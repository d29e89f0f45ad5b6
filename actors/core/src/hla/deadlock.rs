//! Finds native federates that wait for each other. An IEEE 1516 federate can go on calling while it waits, so it is
//! never taken to be stuck.
//!
//! A native federate can break off a wait too, so a finding counts only if it has not changed after a while.

use std::collections::BTreeSet;
use std::time::Duration;

use tagline_protocol::FederateId;
use tagline_protocol::hla::{Time, TimeType};

use super::federate::HlaFederate;
use super::federates::Federates;
use super::sync_points::SyncPoints;
use crate::names;

const CHECK_PERIOD: Duration = Duration::from_secs(1);

/// Federates that have stopped moving. The text says who waits for what.
#[derive(Debug, PartialEq, Eq)]
pub enum Finding {
    /// They wait for each other, and nobody who joins can change that.
    Deadlock(String),
    /// All federates wait, and some for a message. Only one that joins later could send it.
    Silence(String),
}

/// The federates that a check found waiting, and how many requests they had made.
#[derive(Debug, Default, PartialEq, Eq)]
struct Suspects {
    ids: BTreeSet<FederateId>,
    requests: u64,
}

/// Checks now and then, while any federate waits at a point or for a message.
#[derive(Debug)]
pub struct DeadlockDetector {
    time_type: TimeType,
    /// How long a silence lasts before it is reported.
    patience: Duration,
    next_check: Option<Duration>,
    suspects: Suspects,
    /// When the suspects were first found, unless they have been reported.
    since: Option<Duration>,
}

impl DeadlockDetector {
    pub fn new(time_type: TimeType, patience: Duration) -> Self {
        Self { time_type, patience, next_check: None, suspects: Suspects::default(), since: None }
    }

    pub fn deadline(&self) -> Option<Duration> {
        self.next_check
    }

    /// A federate has begun to wait at a point or for a message.
    pub fn note_wait(&mut self, uptime: impl FnOnce() -> Duration) {
        self.next_check.get_or_insert_with(|| uptime() + CHECK_PERIOD);
    }

    /// Looks for a finding, if a check is due. `is_complete` says that no more federates are expected.
    pub fn check(
        &mut self,
        uptime: Duration,
        federates: &Federates,
        points: &SyncPoints,
        is_complete: bool,
    ) -> Option<Finding> {
        self.next_check.take_if(|due| *due <= uptime)?;
        if federates.iter().any(|(_, federate)| is_at_point(federate) || federate.listening) {
            self.next_check = Some(uptime + CHECK_PERIOD);
        }
        let mut ids = deadlocked(federates, points);
        let is_deadlock = !ids.is_empty();
        if !is_deadlock && is_complete && is_silent(federates) {
            ids = federates.ids().into_iter().collect();
        }
        let suspects = Suspects { requests: ids.iter().map(|&id| federates[id].requests).sum(), ids };
        if suspects != self.suspects || suspects.ids.is_empty() {
            self.suspects = suspects;
            self.since = Some(uptime);
            return None;
        }
        if is_deadlock {
            return Some(Finding::Deadlock(self.describe(federates, points)));
        }
        self.since.take_if(|since| uptime - *since >= self.patience)?;
        Some(Finding::Silence(self.describe(federates, points)))
    }

    /// Federates that wait for different things come first, so that a short list shows the conflict.
    fn describe(&self, federates: &Federates, points: &SyncPoints) -> String {
        let mut seen = BTreeSet::new();
        let mut waits = Vec::new();
        for &id in &self.suspects.ids {
            let federate = &federates[id];
            let point = points.reached().find(|(_, point)| point.achievers().contains(&id));
            let wait = match (point, federate.state.pending()) {
                (Some((label, _)), _) => format!("at the synchronisation point {label:?}"),
                (None, Some(pending)) => format!("for time {}", self.time_type.show(pending.time)),
                (None, None) => "for a message".into(),
            };
            let line = format!("{:?} waits {wait}", federate.sender.name);
            waits.push((!seen.insert(wait), point.is_none(), line));
        }
        waits.sort();
        names::list_by(&waits, |(_, _, line)| line)
    }
}

fn is_at_point(federate: &HlaFederate) -> bool {
    federate.outbox.is_native() && federate.points_achieved > 0
}

fn is_waiting(federate: &HlaFederate) -> bool {
    is_at_point(federate) || federate.outbox.is_native() && federate.state.pending().is_some()
}

fn is_silent(federates: &Federates) -> bool {
    federates.iter().any(|(_, federate)| federate.listening)
        && federates.iter().all(|(_, federate)| federate.listening || is_waiting(federate))
}

/// The largest set of waiting federates in which each waits for another of the set.
fn deadlocked(federates: &Federates, points: &SyncPoints) -> BTreeSet<FederateId> {
    let mut stuck: BTreeSet<_> = federates.iter().filter(|(_, it)| is_waiting(it)).map(|(id, _)| id).collect();
    loop {
        let mut at_points = BTreeSet::new();
        for (_, point) in points.reached().filter(|(_, point)| stuck.iter().any(|&id| point.awaits(id))) {
            at_points.extend(point.achievers().intersection(&stuck));
        }
        // Requests for time alone never block each other, so LBTS is held for good only from a point.
        let held_lbts = at_points.iter().filter_map(|&id| federates[id].contribution()).min();
        let is_held = |federate| held_lbts.is_some_and(|lbts| is_held_at(lbts, federate, federates, &stuck));
        let still: BTreeSet<_> =
            stuck.iter().copied().filter(|id| at_points.contains(id) || is_held(&federates[*id])).collect();
        if still.len() == stuck.len() {
            return stuck;
        }
        stuck = still;
    }
}

/// Whether a federate's request is never granted if LBTS stays at or below `lbts`.
fn is_held_at(lbts: Time, federate: &HlaFederate, federates: &Federates, stuck: &BTreeSet<FederateId>) -> bool {
    // A federate that is not stuck might still send it an earlier message.
    let may_be_woken = federate.is_wakeable() && stuck.len() < federates.len();
    !may_be_woken && federate.threshold().is_some_and(|threshold| threshold > lbts)
}
