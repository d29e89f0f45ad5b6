//! Waiting for everyone, and starting them together.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use tagline_config::ClockSyncMode;
use tagline_protocol::lf::{ClockSync, ToFederate};
use tagline_protocol::{FederateId, Tag};
use tracing::{debug, info};

use super::guest::State;
use super::{Federation, Purpose, Stage};
use crate::clock::ToClock;
use crate::connection::ToConnection;
use crate::graph::{CyclePlan, Mismatch, Topology};
use crate::scheduler::{Dialect, Entry, ToScheduler, Traits};
use crate::{Link, Mail, Post, names};

pub const REMINDER_PERIOD: Duration = Duration::from_secs(10);

impl Federation {
    pub(super) fn gather(&mut self, uptime: Duration, post: &mut impl Post) {
        let transients = self.known_transients.max(self.settings.transients.into());
        if self.persistent > 0
            && self.persistent + transients >= self.seats.len()
            && self.missing_natives().next().is_none()
        {
            self.close_doors(post);
        } else if let Some(timeout) = self.settings.start_timeout.filter(|&timeout| timeout <= uptime) {
            self.give_up(
                &format!("giving up after start_timeout ({timeout:?}); still missing: {}", self.missing()),
                post,
            );
        } else if self.next_reminder <= uptime {
            info!("still waiting for {}", self.missing());
            self.next_reminder = uptime + REMINDER_PERIOD;
        }
    }

    pub(super) fn abandon_start(&mut self, post: &mut impl Post) {
        if self.stage == Stage::Gathering {
            self.give_up(
                &format!("giving up, since a federate's process has ended; still missing: {}", self.missing()),
                post,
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

    fn close_doors(&mut self, post: &mut impl Post) {
        self.stage = Stage::Checking;
        // All persistent federates have come, so the ids that nobody has taken are the transients'.
        for seat in self.seats.iter_mut().filter(|seat| seat.state == State::Vacant && !seat.transient) {
            seat.transient = true;
            self.known_transients += 1;
        }
        self.build(Purpose::Start, None, post);
    }

    pub(super) fn start(&mut self, topology: Result<Arc<Topology>, Mismatch>, post: &mut impl Post) {
        let topology = match topology {
            Ok(topology) => topology,
            Err(mismatch) => {
                return self.give_up(&format!("refusing to start: {}", self.describe(mismatch)), post);
            }
        };
        let latecomers: Vec<_> = self.admissions.iter().map(|admission| admission.link).collect();
        let starter = |id: FederateId| match self.seats[id.index()].state {
            State::Proposed(link) if !latecomers.contains(&link) => Some((id, link)),
            _ => None,
        };
        let starters: Vec<_> = self.ids().filter_map(starter).collect();
        let mut plans = match self.plan_cycles(&topology, &starters) {
            Ok(plans) => plans,
            Err(reason) => return self.give_up(&format!("refusing to start: {reason}"), post),
        };
        self.stage = Stage::Running;
        let latest = starters.iter().filter_map(|(_, link)| self.guests[link].proposal).max();
        self.start_ns = self.start_after(latest.map_or(post.now().wall_ns, Tag::time_ns));
        let start = Tag::at(self.start_ns);
        let mut roster: Vec<_> =
            self.seats.iter().map(|seat| Entry { transient: seat.transient, present: None }).collect();
        for &(id, link) in &starters {
            roster[id.index()].present = Some(self.traits(link));
            self.launch(id, link, start, plans.remove(&id).unwrap_or_default(), post);
        }
        post.send(Mail::Scheduler(ToScheduler::Begin { start, topology, roster, wires: self.directory.wires() }));
        info!("starting {}", names::count(starters.len(), "federate"));
        for &(id, _) in &starters {
            self.announce_arrival(id, start, post);
        }
        self.account_for_deserters(post);
        self.vet_next_transient(post);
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
        link: Link,
        first: Tag,
        plan: CyclePlan,
        post: &mut impl Post,
    ) {
        self.record_connections(federate, post);
        let seat = &mut self.seats[federate.index()];
        seat.state = State::Running(link);
        if self.guests[&link].native.is_some() {
            return post.send(Mail::Connection(link, ToConnection::StartNative { start_ns: self.start_ns, plan }));
        }
        let start = ToFederate::Start { time_ns: self.start_ns, effective: seat.transient.then_some(first) };
        self.signal(federate, start, post);
        let guest = &self.guests[&link];
        if let Some(ClockSync::Runtime { udp_port }) = guest.declaration.as_ref().map(|declared| declared.clock)
            && self.settings.clock.sync == ClockSyncMode::On
        {
            let address = SocketAddr::new(guest.peer.ip(), udp_port);
            post.send(Mail::Clock(ToClock::Follow { federate, address, start_ns: self.start_ns }));
        }
    }

    pub(super) fn traits(&self, link: Link) -> Traits {
        let guest = &self.guests[&link];
        let dialect = match (guest.typescript, self.speaks_lf09) {
            _ if guest.native.is_some() => Dialect::Native,
            (_, true) => Dialect::Lf09,
            (true, false) => Dialect::TypeScript,
            (false, false) => Dialect::C,
        };
        // On one host the handshake measures how busy it is, not how far away.
        let measured = guest.declaration.as_ref().filter(|_| !guest.is_local());
        Traits { link, dialect, round_trip: measured.map_or(Duration::ZERO, |declared| declared.round_trip) }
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
