//! The federation's LBTS, and the grants that follow from it.
//!
//! A changed LBTS leads every delivery to a native federate, so it costs an active one no write of its own. The others
//! are told in rounds. LBTS can change with every request, and a round for each change would make a step of n federates
//! cost n² writes, so rounds keep a distance that grows with n.

use std::time::Duration;

use tagline_protocol::FederateId;
use tagline_protocol::hla::{Advance, Bounds, FOREVER, Pending, Service, Time, TimeType};

use super::federate::HlaFederate;
use super::federates::Federates;

/// About twenty times the cost of a write, so that rounds take at most a twentieth of the thread.
const ROUND_PERIOD_PER_FEDERATE: Duration = Duration::from_micros(200);

/// The one time manager of native and IEEE 1516 federates.
#[derive(Debug, Default)]
pub struct TimeManager {
    time_type: TimeType,
    lbts: Time,
    last_finite_lbts: Time,
    owes_round: bool,
    next_round: Duration,
    broken: Option<String>,
}

impl TimeManager {
    pub fn new(time_type: TimeType) -> Self {
        Self { time_type, ..Self::default() }
    }

    pub fn time_type(&self) -> TimeType {
        self.time_type
    }

    pub fn lbts(&self) -> Time {
        self.lbts
    }

    /// Forgets how far LBTS has come, so that the next regulator starts at 0. Only for when no federate is present.
    pub fn restart(&mut self) {
        self.last_finite_lbts = 0;
    }

    /// Says so if LBTS has fallen, which it never may.
    pub fn broken_guarantee(&self) -> Option<&str> {
        self.broken.as_deref()
    }

    /// Brings LBTS up to date, and releases the messages and grants that it allows. Every event ends with this.
    ///
    /// A request already counts in LBTS as the time that it will be granted, so no grant moves it.
    pub fn update(&mut self, federates: &mut Federates) {
        let lbts = federates.times().lbts();
        if lbts < self.last_finite_lbts {
            self.broken = Some(format!("LBTS would fall from {} to {lbts}", self.last_finite_lbts));
            return;
        }
        self.owes_round |= lbts != self.lbts;
        self.lbts = lbts;
        if lbts != FOREVER {
            self.last_finite_lbts = lbts;
        }
        while let Some(id) = federates.times().next_due(lbts) {
            federates.change(id, |federate| federate.release(lbts));
        }
    }

    /// Acts on a change that a federate's state has just accepted, and that the time index has yet to see.
    ///
    /// `is_new` says whether its open request is that change.
    pub fn follow(&self, id: FederateId, is_new: bool, federates: &mut Federates) {
        match federates[id].state.pending().filter(|_| is_new) {
            // A constrained federate that this moves forward gets the messages on the way, as in a TARA.
            Some(Pending { service: Service::Regulation, time }) => {
                let lookahead = federates[id].state.lookahead().unwrap_or(0);
                let start = self.regulation_start(lookahead, federates).max(time);
                federates.edit(id, |federate| federate.state.redirect(start));
            }
            Some(Pending { service: Service::Advance(Advance::Flush), time }) => {
                let galt = self.galt(id, federates);
                federates.edit(id, |federate| federate.begin_flush(time, galt));
            }
            _ => {}
        }
        federates.change(id, HlaFederate::follow_state);
    }

    /// The earliest time from which a new regulator's promise reaches LBTS and every assurance.
    pub fn regulation_start(&self, lookahead: Time, federates: &Federates) -> Time {
        match federates.times().highest_assurance().max(self.last_finite_lbts) {
            FOREVER => FOREVER,
            least_promise => self.time_type.difference(least_promise, lookahead),
        }
    }

    pub fn galt(&self, id: FederateId, federates: &Federates) -> Option<Time> {
        federates.times().galt(id, self.time_type)
    }

    /// A federate's GALT and LITS. No later regulator may send below that GALT.
    pub fn assure(&self, id: FederateId, federates: &mut Federates) -> Bounds {
        let galt = self.galt(id, federates);
        federates.change(id, |federate| federate.assure(galt))
    }

    /// Call it when a federate reads again, since a round may have passed it over.
    pub fn note_receipt(&mut self, federate: &HlaFederate) {
        self.owes_round |= federate.outbox.is_owed(self.lbts);
    }

    pub fn deadline(&self) -> Option<Duration> {
        self.owes_round.then_some(self.next_round)
    }

    /// Tells the idle federates of LBTS, if a round is due. One that has stopped reading is told once it reads again.
    pub fn broadcast(&mut self, uptime: Duration, federates: &mut Federates) {
        if self.deadline().is_none_or(|due| uptime < due) {
            return;
        }
        self.owes_round = false;
        self.next_round = uptime + ROUND_PERIOD_PER_FEDERATE * u32::try_from(federates.id_count()).unwrap_or(u32::MAX);
        for id in FederateId::all(federates.id_count()) {
            if federates.get(id).is_some_and(|it| it.outbox.is_owed(self.lbts) && !it.outbox.awaits_receipt()) {
                federates.edit(id, |federate| federate.outbox.tell_lbts(self.lbts));
            }
        }
    }
}
