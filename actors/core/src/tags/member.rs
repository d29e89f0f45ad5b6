use std::mem;
use std::time::Duration;

use tagline_protocol::{Absent, FederateId, Tag};

use super::cycles::CyclePorts;
use super::flow::Flow;
use super::inbox::Inbox;
use super::leases::Tenancy;
use super::outbox::Outbox;
use super::progress::Progress;
use crate::Effects;
use crate::messages::{Mail, Participant, ToSession};
use crate::payload::Grant;
use crate::suppression::ReportTracker;
use crate::topology::Topology;

/// More than this takes long enough to send that it should not wait for a grant.
const SMALL_PARCELS: usize = 8 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Presence {
    /// Gone, or a transient that may yet come.
    Away,
    /// A transient whose first tag is fixed, and whose messages are kept for it.
    Reserved,
    Running(Participant),
}

/// All that the scheduler knows about one federate.
#[derive(Clone, Debug)]
pub struct Member {
    pub presence: Presence,
    pub transient: bool,
    pub has_inputs: bool,
    pub has_outputs: bool,
    pub progress: Progress,
    pub inbox: Inbox,
    pub flow: Flow,
    pub tracker: ReportTracker,
    pub tenancy: Tenancy,
    pub ports: CyclePorts,
    /// What goes out at the end of this turn.
    pub parcels: Outbox,
    /// ABS for the first tag, kept until the first grant.
    pub early_absents: Vec<Absent>,
    /// The latest message addressed to this id, dropped ones included.
    pub latest_addressed: Tag,
    /// The latest message that was addressed to it after its last NET.
    pub latest_since_net: Tag,
    pub owed_stop: bool,
}

impl Member {
    pub fn away(transient: bool) -> Self {
        Self {
            presence: Presence::Away,
            transient,
            has_inputs: false,
            has_outputs: false,
            progress: Progress::starting_at(Tag::NEVER),
            inbox: Inbox::new(Duration::ZERO, usize::MAX),
            flow: Flow::default(),
            tracker: ReportTracker::default(),
            tenancy: Tenancy::default(),
            ports: CyclePorts::default(),
            parcels: Outbox::default(),
            early_absents: Vec::new(),
            latest_addressed: Tag::NEVER,
            latest_since_net: Tag::NEVER,
            owed_stop: false,
        }
    }

    pub fn reserve(&mut self, first: Tag) {
        self.presence = Presence::Reserved;
        self.progress = Progress::starting_at(first);
    }

    pub fn admit(&mut self, traits: Participant) {
        self.presence = Presence::Running(traits);
        let byte_window = traits.habits.max_unconfirmed_bytes;
        let earlier = mem::replace(&mut self.inbox, Inbox::new(traits.rtt, byte_window));
        self.inbox.adopt(earlier);
        // Later messages wait for its first grant, which waits for these.
        self.inbox.release_through(self.progress.first, &mut self.parcels);
    }

    /// Forgets all but its ports and how far this id has come, which a returning transient must start beyond.
    pub fn dismiss(&mut self) {
        let latest_addressed = self.latest_addressed.max(self.progress.completed);
        *self = Self { latest_addressed, ports: mem::take(&mut self.ports).reopened(), ..Self::away(self.transient) };
    }

    pub fn wire(&mut self, federate: FederateId, topology: &Topology) {
        self.has_inputs = !topology.upstream(federate).is_empty();
        self.has_outputs = topology.has_outputs(federate);
    }

    #[inline]
    pub fn traits(&self) -> Option<Participant> {
        match self.presence {
            Presence::Running(traits) => Some(traits),
            Presence::Away | Presence::Reserved => None,
        }
    }

    pub fn has(&self, habit: impl Fn(crate::habits::Habits) -> bool) -> bool {
        self.traits().is_some_and(|traits| habit(traits.habits))
    }

    /// The earliest tag at which it can act without further input.
    #[inline]
    pub fn earliest(&self) -> Tag {
        self.progress.promise().min(self.inbox.earliest())
    }

    /// The earliest real event that no TAG covers: one it announced, a message, or the `stop` tag.
    pub fn wanted(&self, stop: Option<Tag>) -> Option<Tag> {
        let granted = self.progress.granted;
        let message = Some(self.inbox.earliest_after(granted)).filter(|tag| !tag.is_forever());
        [self.progress.request(), message, stop.filter(|&stop| stop > granted)].into_iter().flatten().min()
    }

    /// Whether nothing may wake the federate yet.
    ///
    /// Woken while it waits for its first grant, a stock federate names its second event although
    /// it has yet to run the first. If that NET crossed the grant it could not be told from a true
    /// one, and its downstreams would be granted too far.
    #[inline]
    pub fn must_not_be_woken(&self) -> bool {
        self.presence == Presence::Reserved || self.progress.awaits_first_grant() && self.has_inputs && self.has_outputs
    }

    /// Whether a federate that left without a word provably had work left.
    pub fn left_work_undone(&self, stop: Option<Tag>) -> bool {
        let progress = &self.progress;
        let only_late_input = stop.is_some_and(|stop| self.inbox.earliest() > stop);
        let said_done =
            progress.last_net.is_forever() && (self.latest_since_net <= progress.completed || only_late_input);
        let excused = self.has(|h| h.needs_exact_grants) && progress.granted.is_forever();
        (self.has_inputs || self.has_outputs) && !said_done && !excused
    }

    pub fn pass_absent(&mut self, absent: Absent) {
        self.parcels.push(crate::payload::Item::Absent { port: absent.port, tag: absent.tag });
    }

    /// Whether it has parcels, all of which may as well wait for its next grant.
    pub fn parcels_can_wait(&self) -> bool {
        // TypeScript runs a tag without a grant once it knows all its ports.
        let useless = self.parcels.useful_from() > self.progress.covered() && !self.has(|h| h.runs_without_grant);
        // Under a PTAG it may be waiting on a port, which a message for a later tag settles too.
        let useless = useless && self.progress.provisional <= self.progress.granted.max(self.progress.completed);
        useless && (1..=SMALL_PARCELS).contains(&self.parcels.bytes()) && !self.flow.needs_receipt(self.parcels.bytes())
    }

    /// Sends this turn's parcels, and `grant` behind them.
    pub fn deliver(&mut self, grant: Option<Grant>, effects: &mut impl Effects) {
        let Some(traits) = self.traits() else { return };
        grant.inspect(|&grant| self.progress.record(grant));
        let wants_receipt = self.flow.note_sent(self.parcels.bytes());
        if grant.is_some() || wants_receipt || self.parcels.bytes() > 0 {
            let mut delivery = self.parcels.take();
            (delivery.grant, delivery.wants_receipt) = (grant, wants_receipt);
            effects.send(Mail::Session(traits.session_id, ToSession::Deliver(delivery)));
        }
    }

    pub fn tell(&self, input: ToSession, effects: &mut impl Effects) {
        if let Some(traits) = self.traits() {
            effects.send(Mail::Session(traits.session_id, input));
        }
    }
}
