//! One delivery per federate and turn, and the broadcast of LBTS.
//!
//! A changed LBTS leads every delivery, so it costs an active federate no write of its own. The
//! others are told in rounds. LBTS can change with every request, and a round for each change would
//! make a step of n federates cost n² writes, so rounds keep a distance that grows with n.

use std::mem;
use std::time::Duration;

use tagline_protocol::FederateId;
use tagline_protocol::native::hla::{Callback, Time};

use super::{HlaScheduler, Seat};
use crate::messages::{Mail, ToSession};
use crate::{Effects, SessionId};

/// About twenty times the cost of a write, so that rounds take at most a twentieth of the thread.
const ROUND_PERIOD_PER_FEDERATE: Duration = Duration::from_micros(200);

#[derive(Debug, Default)]
pub struct Broadcast {
    owed: bool,
    next_round: Duration,
}

impl Broadcast {
    pub fn owe(&mut self) {
        self.owed = true;
    }

    pub fn deadline(&self) -> Option<Duration> {
        self.owed.then_some(self.next_round)
    }
}

/// The state of the way to one federate.
#[derive(Debug, Default)]
pub struct Line {
    touched: bool,
    told_lbts: Option<Time>,
    /// The bytes for which a receipt is on its way.
    unconfirmed: Option<usize>,
    /// The federate's backlog, as the federation's total has it.
    counted_backlog: usize,
}

impl Line {
    pub fn awaits_receipt(&self) -> bool {
        self.unconfirmed.is_some()
    }

    pub fn counted_backlog(&self) -> usize {
        self.counted_backlog
    }
}

impl HlaScheduler {
    /// Does nothing if the federate is not present.
    pub(super) fn tell(&mut self, federate: FederateId, callback: Callback) {
        if let Some(seat) = self.seat_mut(federate) {
            seat.member.tell(callback);
            self.touch(federate);
        }
    }

    pub(super) fn touch(&mut self, federate: FederateId) {
        let Some(Seat { member, line }) = &mut self.seats[federate.index()] else { return };
        let backlog = member.backlog();
        self.pressure.recount(mem::replace(&mut line.counted_backlog, backlog), backlog);
        if !mem::replace(&mut line.touched, true) {
            self.touched.push(federate);
        }
    }

    pub(super) fn note_receipt(&mut self, federate: FederateId, session_id: SessionId) {
        if let Some(Seat { member, line }) = self.seat_mut(federate).filter(|seat| seat.member.session_id == session_id)
        {
            member.unwritten_bytes -= line.unconfirmed.take().unwrap_or(0);
            self.touch(federate);
            // A round may have passed it over.
            self.broadcast.owed |= self.seat(federate).is_some_and(|seat| seat.line.told_lbts != Some(self.lbts));
        }
    }

    pub(super) fn broadcast_if_due(&mut self, effects: &impl Effects) {
        let Some(due) = self.broadcast.deadline() else { return };
        let uptime = effects.now().uptime;
        if uptime < due {
            return;
        }
        let period = ROUND_PERIOD_PER_FEDERATE * u32::try_from(self.seats.len()).unwrap_or(u32::MAX);
        self.broadcast = Broadcast { owed: false, next_round: uptime + period };
        for federate in self.everyone() {
            // One that has stopped reading is told only the latest value, once it reads again.
            if self.seat(federate).is_some_and(|seat| !seat.line.awaits_receipt()) {
                self.tell_lbts(federate);
            }
        }
    }

    fn tell_lbts(&mut self, federate: FederateId) {
        let lbts = self.lbts;
        if let Some(Seat { member, line }) = self.seat_mut(federate)
            && line.told_lbts.replace(lbts) != Some(lbts)
        {
            member.tell(Callback::Lbts(lbts));
            member.outbox.rotate_right(1);
            self.touch(federate);
        }
    }

    pub(super) fn deliver(&mut self, effects: &mut impl Effects) {
        let receipt_mark = self.share() / 2;
        while let Some(federate) = self.touched.pop() {
            if self.seat(federate).is_some_and(|seat| !seat.member.outbox.is_empty() || seat.line.told_lbts.is_none()) {
                self.tell_lbts(federate);
            }
            let Some(Seat { member, line }) = self.seat_mut(federate) else { continue };
            line.touched = false;
            let wants_receipt = line.unconfirmed.is_none() && member.unwritten_bytes > receipt_mark;
            if wants_receipt {
                line.unconfirmed = Some(member.unwritten_bytes);
            }
            if wants_receipt || !member.outbox.is_empty() {
                let callbacks = mem::take(&mut member.outbox);
                effects.send(Mail::Session(member.session_id, ToSession::Callbacks { callbacks, wants_receipt }));
            }
        }
    }
}
