//! The `lbts` scheduler: HLA time management, for federations that declare no topology.
//!
//! Every event ends in [`HlaScheduler::recompute`], at the cost of a logarithm for each federate that it
//! moves. What that yields is gathered, and [`Machine::settle`] gives each federate one delivery.

mod bounds;
mod delivery;
mod member;
mod memory;
mod points;
mod pressure;
mod ranking;
mod requests;
mod status;
mod topics;

use std::sync::Arc;
use std::time::Duration;

use bounds::Index;
use delivery::{Broadcast, Line};
use member::Member;
use memory::Account;
pub use points::MAX_OPEN_POINTS;
use points::Points;
use pressure::Pressure;
use tagline_config::Settings;
use tagline_protocol::FederateId;
use tagline_protocol::native::hla::{FOREVER, Time};
use topics::Topics;

use crate::messages::{DepartureReport, HlaInput, Mail, ToFederation};
use crate::status::Snapshot;
use crate::{Effects, Machine, SessionId};

#[derive(Debug)]
pub struct HlaScheduler {
    settings: Arc<Settings>,
    /// By federate id.
    seats: Vec<Option<Seat>>,
    present: usize,
    index: Index,
    lbts: Time,
    last_finite_lbts: Time,
    topics: Topics,
    points: Points,
    /// The account of which each federate's is a sibling.
    accounts: Account,
    /// Federates whose backlog has changed in this turn.
    touched: Vec<FederateId>,
    broadcast: Broadcast,
    pressure: Pressure,
}

#[derive(Debug)]
struct Seat {
    member: Member,
    line: Line,
}

impl HlaScheduler {
    pub fn new(settings: Arc<Settings>) -> Self {
        Self {
            settings,
            seats: Vec::new(),
            present: 0,
            index: Index::default(),
            lbts: FOREVER,
            last_finite_lbts: 0,
            topics: Topics::default(),
            points: Points::default(),
            accounts: Account::default(),
            touched: Vec::new(),
            broadcast: Broadcast::default(),
            pressure: Pressure::default(),
        }
    }

    /// Brings LBTS up to date, owes it to everyone if it changed, releases messages and grants.
    ///
    /// A request already counts in LBTS as the time that it will be granted, so no grant moves it.
    fn recompute(&mut self) {
        let lbts = self.index.lbts();
        if lbts != self.lbts {
            debug_assert!(lbts >= self.last_finite_lbts, "LBTS fell from {} to {lbts}", self.last_finite_lbts);
            self.lbts = lbts;
            if lbts != FOREVER {
                self.last_finite_lbts = lbts;
            }
            self.broadcast.owe();
        }
        while let Some(federate) = self.index.next_due(lbts) {
            self.change(federate, |member| member.release(lbts));
        }
    }

    fn join(&mut self, federate: FederateId, session_id: SessionId, name: Arc<str>) {
        if self.seats.len() <= federate.index() {
            self.seats.resize_with(federate.index() + 1, || None);
        }
        let member = Member::new(session_id, name, self.accounts.sibling());
        self.seats[federate.index()] = Some(Seat { member, line: Line::default() });
        self.present += 1;
        self.announce_open_points(federate);
        self.touch(federate);
    }

    /// What it has sent is still delivered.
    fn remove(&mut self, federate: FederateId) {
        let Some(Seat { member, line }) = self.seats.get_mut(federate.index()).and_then(Option::take) else { return };
        self.present -= 1;
        self.index.file(federate, None);
        member.standing.subscriptions().for_each(|topic| self.topics.unsubscribe(topic, federate));
        self.pressure.forget(federate, line.counted_backlog());
        self.recompute();
        self.excuse_from_points(federate);
    }

    fn seat(&self, federate: FederateId) -> Option<&Seat> {
        self.seats.get(federate.index())?.as_ref()
    }

    fn seat_mut(&mut self, federate: FederateId) -> Option<&mut Seat> {
        self.seats.get_mut(federate.index())?.as_mut()
    }

    /// Ids are used again, and links are not.
    fn is_present(&self, federate: FederateId, session_id: SessionId) -> bool {
        self.seat(federate).is_some_and(|seat| seat.member.session_id == session_id)
    }

    fn everyone(&self) -> impl Iterator<Item = FederateId> + Clone + use<> {
        FederateId::all(self.seats.len())
    }

    /// Changes a federate that is present, and keeps the index true to it.
    fn change<T>(&mut self, federate: FederateId, change: impl FnOnce(&mut Member) -> T) -> T {
        let member = &mut self.seats[federate.index()].as_mut().expect("only present federates are listed").member;
        let result = change(member);
        self.index.file(federate, Some(member));
        self.touch(federate);
        result
    }
}

impl Machine for HlaScheduler {
    type Input = HlaInput;

    fn handle(&mut self, input: HlaInput, effects: &mut impl Effects) {
        match input {
            HlaInput::Requests { from, session_id, requests } => {
                for request in requests {
                    if self.is_present(from, session_id) {
                        self.serve(from, request, effects);
                    }
                }
            }
            HlaInput::Join { federate, session_id, name } => self.join(federate, session_id, name),
            HlaInput::Complete => self.stop_expecting(),
            HlaInput::Remove(federate) => self.remove(federate),
            HlaInput::Leave(federate) => {
                effects.send(Mail::Federation(ToFederation::Left { federate, report: DepartureReport::default() }));
            }
            HlaInput::Receipt { federate, session_id } => self.note_receipt(federate, session_id),
        }
    }

    fn settle(&mut self, effects: &mut impl Effects) {
        self.broadcast_if_due(effects);
        self.deliver(effects);
        self.relieve_pressure(effects);
    }

    fn deadline(&self) -> Option<Duration> {
        self.broadcast.deadline()
    }

    fn describe(&self, snapshot: &mut Snapshot) {
        self.describe_members(snapshot);
    }
}
