//! Membership of an HLA federation, where anyone may join or resign at any time.
//!
//! The first `federates` seats are the expected ones. Each belongs for good to its name in the
//! settings, or else to the first other name that comes. Seats beyond them are used again.

use crate::messages::{CloseReason, Ending, Failure, HlaInput, Mail, ToMonitor, ToSession, Verdict};
use std::collections::BTreeMap;
use std::mem;
use std::sync::Arc;

use tagline_config::{FailurePolicy, SchedulerKind, Settings};
use tagline_protocol::FederateId;
use tagline_protocol::native::hla::MAX_NAME_LEN;
use tagline_protocol::native::quotable;
use tracing::{debug, error, info};

use super::guest::{Seat, State};
use super::{Federation, Stage};
use crate::status::Snapshot;
use crate::{Effects, SessionId, status};

#[derive(Clone, Debug, Default)]
pub struct Roll {
    ids: BTreeMap<Arc<str>, FederateId>,
    /// By id, as far as seats have been given out.
    names: Vec<Arc<str>>,
    free_extra_seats: Vec<FederateId>,
    /// Expected seats that have been taken at least once.
    arrivals: usize,
    present: usize,
}

impl Roll {
    pub fn new(settings: &Settings) -> Self {
        let named = settings.names.iter().filter(|_| settings.scheduler == SchedulerKind::Lbts);
        let names: Vec<Arc<str>> = named.map(|name| name.as_str().into()).collect();
        Self { ids: names.iter().cloned().zip(FederateId::all(names.len())).collect(), names, ..Self::default() }
    }

    fn seat_for(&mut self, name: &Arc<str>, settings: &Settings) -> Option<FederateId> {
        if let Some(&known) = self.ids.get(name) {
            return Some(known);
        }
        let seats = settings.federates.saturating_add(settings.limits.extra_federates);
        let federate = self.free_extra_seats.pop().or_else(|| {
            let unused = u16::try_from(self.names.len()).ok().filter(|&id| id < seats)?;
            self.names.push(name.clone());
            Some(FederateId(unused))
        })?;
        self.names[federate.index()] = name.clone();
        self.ids.insert(name.clone(), federate);
        Some(federate)
    }
}

impl Federation {
    pub(super) fn is_hla(&self) -> bool {
        self.settings.scheduler == SchedulerKind::Lbts
    }

    pub(super) fn enrol(&mut self, session_id: SessionId, name: &str, effects: &mut impl Effects) {
        let name = Arc::from(name);
        let federate = match self.find_seat(&name) {
            Ok(federate) => federate,
            Err(reason) => {
                return self.refuse(
                    session_id,
                    &format!("{:?}", quotable(&name)),
                    CloseReason::IdTaken,
                    &reason,
                    effects,
                );
            }
        };
        let expected = federate.0 < self.settings.federates;
        let first_time =
            mem::replace(&mut self.seats[federate.index()].state, State::Running(session_id)) == State::Vacant;
        self.roll.arrivals += usize::from(expected && first_time);
        self.roll.present += 1;
        self.strangers.remove(&session_id);
        self.set_deadline(session_id, None);
        self.guests.entry(session_id).and_modify(|guest| guest.federate = Some(federate));
        let peer = self.guests[&session_id].peer;
        if expected {
            debug!("{name:?} joined from {peer}")
        } else {
            info!("{name:?} joined from {peer}, unexpected")
        }
        if self.settings.record.is_some() {
            effects.send(Mail::Monitor(ToMonitor::Name(federate, name.clone())));
        }
        effects.send(Mail::Session(session_id, ToSession::Admit(federate, Arc::default())));
        effects.send(Mail::HlaScheduler(HlaInput::Join { federate, session_id, name }));
        let awaited = self.settings.federates.saturating_sub(self.settings.transients);
        if self.stage == Stage::Gathering && self.roll.arrivals >= awaited.into() {
            info!("all {awaited} expected federates have joined");
            self.stage = Stage::Running;
            effects.send(Mail::HlaScheduler(HlaInput::Complete));
        }
    }

    /// HLA federates do not wait for each other to start, and their time is not the clock's.
    pub(super) fn describe_roll(&self, snapshot: &mut Snapshot) {
        if self.stage == Stage::Gathering && self.roll.present > 0 {
            snapshot.stage = status::Stage::Running;
        }
        (snapshot.start_ns, snapshot.roll) = (Some(0), self.roll.names.clone());
        snapshot.federates.iter_mut().for_each(|standing| standing.may_follow_clock = false);
    }

    fn find_seat(&mut self, name: &Arc<str>) -> Result<FederateId, String> {
        if !matches!(self.stage, Stage::Gathering | Stage::Running) {
            return Err("the run is over".into());
        }
        if name.is_empty() || name.len() > MAX_NAME_LEN || name.contains(char::is_control) {
            return Err(format!("a name must have 1 to {MAX_NAME_LEN} bytes and no control character"));
        }
        let limit = self.settings.limits.extra_federates;
        let full = || format!("it is not expected, and limits.extra_federates ({limit}) has been reached");
        let federate = self.roll.seat_for(name, &self.settings).ok_or_else(full)?;
        if federate.index() == self.seats.len() {
            self.seats.push(Seat { transient: true, ..Seat::default() });
        }
        match self.seats[federate.index()].state {
            State::Vacant | State::Gone => Ok(federate),
            _ => Err("a federate of that name is present".into()),
        }
    }

    /// Judges a departure. Until then the federate still holds time back.
    pub(super) fn strike_off(&mut self, federate: FederateId, effects: &mut impl Effects) {
        let State::Leaving { ending, .. } = mem::replace(&mut self.seats[federate.index()].state, State::Gone) else {
            return;
        };
        let name = self.roll.names[federate.index()].clone();
        self.roll.present -= 1;
        if federate.0 >= self.settings.federates {
            self.roll.ids.remove(&name);
            self.roll.free_extra_seats.push(federate);
        }
        if ending == Ending::Resigned {
            debug!("{name:?} has resigned");
        } else {
            error!("lost {name:?}: {}", ending.reason());
            let (name, reason) = (format!("{name:?}"), ending.reason().into());
            self.failure.get_or_insert(Failure::FederateLost { federate, name: name.clone(), reason });
            if self.settings.on_failure == FailurePolicy::Stop {
                return self.give_up(&format!("ending the run, since {name} was lost and on_failure is stop"), effects);
            }
        }
        effects.send(Mail::HlaScheduler(HlaInput::Remove(federate)));
        if self.stage == Stage::Running && self.roll.present == 0 {
            self.conclude(
                if self.failure.is_some() { Verdict::Failed } else { Verdict::Completed },
                "the run is over",
                effects,
            );
        }
    }
}
