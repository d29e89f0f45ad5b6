//! Waiting for everyone, and starting them together.

use crate::messages::{Mail, Participant, Purpose, RosterEntry, Start, TagInput, ToClock, ToSession};
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use tagline_config::ClockSyncMode;
use tagline_protocol::{ClockSync, FederateId, Tag};
use tracing::{debug, info};

use super::guest::State;
use super::{Federation, Stage};
use crate::habits::Habits;
use crate::topology::{CyclePlan, Mismatch, Topology};
use crate::{Effects, SessionId, names};

pub const REMINDER_PERIOD: Duration = Duration::from_secs(10);

impl Federation {
    pub(super) fn gather(&mut self, uptime: Duration, effects: &mut impl Effects) {
        let transients = self.known_transients.max(self.settings.transients.into());
        if self.persistent > 0
            && self.persistent + transients >= self.seats.len()
            && self.missing_natives().next().is_none()
        {
            self.close_doors(effects);
        } else if let Some(timeout) = self.settings.start_timeout.filter(|&timeout| timeout <= uptime) {
            self.give_up(
                &format!("giving up after start_timeout ({timeout:?}); still missing: {}", self.missing()),
                effects,
            );
        } else if self.next_reminder <= uptime {
            info!("still waiting for {}", self.missing());
            self.next_reminder = uptime + REMINDER_PERIOD;
        }
    }

    pub(super) fn abandon_start(&mut self, effects: &mut impl Effects) {
        if self.stage == Stage::Gathering {
            self.give_up(
                &format!("giving up, since a federate's process has ended; still missing: {}", self.missing()),
                effects,
            );
        } else {
            debug!("a federate's process has ended after the start");
        }
    }

    fn is_missing(&self, federate: FederateId) -> bool {
        let seat = &self.seats[federate.index()];
        !seat.transient && matches!(seat.state, State::Vacant | State::Joining(_))
    }

    /// These cannot join after the start, whatever `transients` says.
    fn missing_natives(&self) -> impl Iterator<Item = FederateId> {
        self.ids().filter(|&id| self.is_missing(id) && self.settings.natives.contains(&id.0))
    }

    fn missing(&self) -> String {
        let ids = Vec::from_iter(self.ids().filter(|&id| self.is_missing(id)));
        let (missing, others) = (names::list(&self.settings, &ids), ids.len() - self.missing_natives().count());
        match usize::from(self.settings.transients).saturating_sub(self.known_transients).min(others) {
            0 => missing,
            unknown => format!("{missing}, of which {unknown} may be transient"),
        }
    }

    fn close_doors(&mut self, effects: &mut impl Effects) {
        self.stage = Stage::Checking;
        // All persistent federates have come, so the ids that nobody has taken are the transients'.
        for seat in self.seats.iter_mut().filter(|seat| seat.state == State::Vacant && !seat.transient) {
            seat.transient = true;
            self.known_transients += 1;
        }
        self.build(Purpose::Start, None, effects);
    }

    pub(super) fn start(&mut self, topology: Result<Arc<Topology>, Mismatch>, effects: &mut impl Effects) {
        let topology = match topology {
            Ok(topology) => topology,
            Err(mismatch) => {
                return self.give_up(&format!("refusing to start: {}", self.describe(mismatch)), effects);
            }
        };
        let latecomers: Vec<_> = self.admissions.iter().map(|admission| admission.session_id).collect();
        let starter = |id: FederateId| match self.seats[id.index()].state {
            State::Proposed(session_id) if !latecomers.contains(&session_id) => Some((id, session_id)),
            _ => None,
        };
        let starters: Vec<_> = self.ids().filter_map(starter).collect();
        let mut plans = match self.plan_cycles(&topology, &starters) {
            Ok(plans) => plans,
            Err(reason) => return self.give_up(&format!("refusing to start: {reason}"), effects),
        };
        self.stage = Stage::Running;
        let latest = starters.iter().filter_map(|(_, session_id)| self.guests[session_id].proposal).max();
        self.start_ns = self.start_after(latest.map_or(effects.now().wall_ns, Tag::time_ns));
        let start = Tag::at(self.start_ns);
        let mut roster: Vec<_> =
            self.seats.iter().map(|seat| RosterEntry { transient: seat.transient, present: None }).collect();
        for &(id, session_id) in &starters {
            roster[id.index()].present = Some(self.traits(session_id));
            self.launch(id, session_id, start, plans.remove(&id).unwrap_or_default(), effects);
        }
        effects.send(Mail::TagScheduler(TagInput::Begin {
            start,
            topology,
            roster,
            connections: self.directory.wires(),
        }));
        info!("starting {}", names::count(starters.len(), "federate"));
        for &(id, _) in &starters {
            self.announce_arrival(id, start, effects);
        }
        self.account_for_deserters(effects);
        self.vet_next_transient(effects);
    }

    fn start_after(&self, latest_proposal_ns: i64) -> i64 {
        let ns = |duration: Duration| i128::try_from(duration.as_nanos()).unwrap_or(i128::MAX);
        let earliest = i128::from(latest_proposal_ns) + ns(self.settings.start_delay);
        let multiple = self.settings.start_multiple.map_or(1, ns).max(1);
        i64::try_from(earliest + (-earliest).rem_euclid(multiple)).unwrap_or(i64::MAX)
    }

    /// Tells a federate when to start.
    pub(super) fn launch(
        &mut self,
        federate: FederateId,
        session_id: SessionId,
        first: Tag,
        plan: CyclePlan,
        effects: &mut impl Effects,
    ) {
        self.record_connections(federate, effects);
        let seat = &mut self.seats[federate.index()];
        seat.state = State::Running(session_id);
        let start = Start {
            start_ns: self.start_ns,
            first: seat.transient.then_some(first),
            plan,
            stops_when_settled: self.iterates,
        };
        effects.send(Mail::Session(session_id, ToSession::Start(Box::new(start))));
        let guest = &self.guests[&session_id];
        if let Some(ClockSync::Runtime { udp_port }) = guest.declaration.as_ref().map(|declared| declared.clock)
            && self.settings.clock.sync == ClockSyncMode::On
        {
            let address = SocketAddr::new(guest.peer.ip(), udp_port);
            effects.send(Mail::Clock(ToClock::Follow { federate, address, start_ns: self.start_ns }));
        }
    }

    pub(super) fn traits(&self, session_id: SessionId) -> Participant {
        let guest = &self.guests[&session_id];
        let habits =
            if guest.native.is_some() { Habits::NATIVE } else { Habits::stock(guest.typescript, self.speaks_lf09) };
        // On one host the handshake measures how busy it is, not how far away.
        let measured = guest.declaration.as_ref().filter(|_| !guest.is_local());
        let rtt = measured.map_or(Duration::ZERO, |declared| declared.round_trip);
        Participant { session_id, habits, rtt, clock_offset_ns: guest.clock_offset_ns }
    }

    pub(super) fn describe(&self, Mismatch { from, to, declared_by }: Mismatch) -> String {
        let (sender, receiver) = (self.name(from), self.name(to));
        if declared_by == from {
            format!("{sender} sends to {receiver}, which does not list it as upstream")
        } else {
            format!("{receiver} receives from {sender}, which does not list it as downstream")
        }
    }
}
