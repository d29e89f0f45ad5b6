//! All that the scheduler knows about one federate.

use std::mem;

use tagline_protocol::{FederateId, Tag};

use super::cycle_ports::CyclePorts;
use super::outbox::Outbox;
use super::progress::Progress;
use super::window::ReceiveWindow;
use crate::flow::Receipts;
use crate::habits::Habits;
use crate::messages::{Control, Mail, Participant, ToSession};
use crate::payload::{Grant, Item};
use crate::suppression::ReportTracker;
use crate::topology::Topology;
use crate::{Effects, SessionId};

/// An outbox with more than this takes long enough to send that it should not wait for a grant.
const SMALL_OUTBOX: usize = 8 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Presence {
    /// Gone, or a transient that may yet come.
    Away,
    /// A transient whose first tag is fixed, and whose messages are kept for it.
    Reserved,
    Running(Participant),
}

#[derive(Clone, Debug)]
pub struct TagFederate {
    pub presence: Presence,
    pub transient: bool,
    pub has_inputs: bool,
    pub has_outputs: bool,
    /// A federate that was compiled into a zero-delay cycle behaves so even after that cycle is broken.
    pub ever_on_cycle: bool,
    pub progress: Progress,
    pub window: ReceiveWindow,
    pub outbox: Outbox,
    pub receipts: Receipts,
    /// Its share of `limits.backlog`, as a receiver.
    pub budget: usize,
    pub tracker: ReportTracker,
    pub ports: CyclePorts,
    /// The ports that are absent at its first tag. It is told so once it has its first grant.
    pub early_absents: Vec<u16>,
    /// The latest tag that any instance of it has run, or has been sent a message for, dropped ones included.
    pub latest_used: Tag,
    /// What it writes through this tag could reach a federate that has left, at a tag which that one has run.
    pub covered_by_departed: Tag,
}

impl TagFederate {
    /// One that is away.
    pub fn new(transient: bool) -> Self {
        Self {
            presence: Presence::Away,
            transient,
            has_inputs: false,
            has_outputs: false,
            ever_on_cycle: false,
            progress: Progress::starting_at(Tag::NEVER),
            window: ReceiveWindow::default(),
            outbox: Outbox::default(),
            receipts: Receipts::default(),
            budget: 0,
            tracker: ReportTracker::default(),
            ports: CyclePorts::default(),
            early_absents: Vec::new(),
            latest_used: Tag::NEVER,
            covered_by_departed: Tag::NEVER,
        }
    }

    pub fn reserve(&mut self, first: Tag) {
        self.presence = Presence::Reserved;
        self.progress = Progress::starting_at(first);
    }

    pub fn admit(&mut self, participant: Participant) {
        self.presence = Presence::Running(participant);
        self.window.fit(participant.rtt, participant.habits.max_unconfirmed_bytes);
        if !self.has_yet_to_begin() {
            self.release_first_messages();
        }
    }

    /// Forgets all but its ports and how far this id has come, which a returning transient must start beyond.
    pub fn dismiss(&mut self) {
        *self = Self {
            ever_on_cycle: self.ever_on_cycle,
            budget: self.budget,
            latest_used: self.latest_used.max(self.progress.completed),
            covered_by_departed: self.covered_by_departed,
            ports: mem::take(&mut self.ports).reopened(),
            ..Self::new(self.transient)
        };
    }

    pub fn connect(&mut self, id: FederateId, topology: &Topology) {
        self.has_inputs = !topology.upstream(id).is_empty();
        self.has_outputs = topology.has_outputs(id);
        self.ever_on_cycle |= topology.cycle_of(id).is_some();
    }

    #[inline]
    pub fn participant(&self) -> Option<&Participant> {
        match &self.presence {
            Presence::Running(participant) => Some(participant),
            Presence::Away | Presence::Reserved => None,
        }
    }

    #[inline]
    pub fn is_running(&self) -> bool {
        self.participant().is_some()
    }

    #[inline]
    pub fn is_away(&self) -> bool {
        matches!(self.presence, Presence::Away)
    }

    #[inline]
    pub fn is_reserved(&self) -> bool {
        matches!(self.presence, Presence::Reserved)
    }

    #[inline]
    pub fn session_id(&self) -> Option<SessionId> {
        self.participant().map(|participant| participant.session_id)
    }

    /// Whether it is running, and has this habit.
    #[inline]
    pub fn has(&self, habit: impl Fn(&Habits) -> bool) -> bool {
        self.participant().is_some_and(|participant| habit(&participant.habits))
    }

    /// The earliest of its promise and its unconfirmed messages.
    #[inline]
    pub fn earliest(&self) -> Tag {
        self.progress.promise().min(self.window.earliest())
    }

    /// The earliest real event that no TAG covers: one that it announced, a message, or the `stop` tag.
    pub fn next_needed_tag(&self, stop: Option<Tag>) -> Option<Tag> {
        let granted = self.progress.granted;
        let message = Some(self.window.earliest_after(granted)).filter(|tag| !tag.is_forever());
        [self.progress.request(), message, stop.filter(|&stop| stop > granted)].into_iter().flatten().min()
    }

    /// Whether it must be sent nothing beyond its first tag yet.
    ///
    /// Anything that reaches a stock federate while it waits for its first grant makes it send a NET for its second
    /// event, although it has yet to run the first. If that NET crossed the grant, we would believe it, and grant its
    /// downstreams too far.
    #[inline]
    pub fn must_not_be_woken(&self) -> bool {
        self.is_reserved()
            || self.progress.awaits_first_grant() && self.has_inputs && (self.has_outputs || self.has_yet_to_begin())
    }

    /// Whether it must not be sent even its first tag's messages, or a grant.
    #[inline]
    pub fn has_yet_to_begin(&self) -> bool {
        self.progress.last_net == Tag::NEVER && self.has_inputs && self.has(|habits| habits.begins_with_net)
    }

    /// Passes on the messages for its first tag. Its first grant waits for these, and the later ones wait for that grant.
    pub fn release_first_messages(&mut self) {
        self.window.release_through(self.progress.first, &mut self.outbox);
    }

    /// The bytes that are on their way to its socket.
    #[inline]
    pub fn unwritten_bytes(&self) -> usize {
        self.receipts.unwritten() + self.outbox.bytes()
    }

    /// All the memory that the RTI spends on its messages.
    #[inline]
    pub fn backlog(&self) -> usize {
        self.unwritten_bytes() + self.window.memory()
    }

    /// Moves the ABS that waited for its first grant to the outbox, unless a TAG has made them needless.
    pub fn release_early_absents(&mut self) {
        for port in mem::take(&mut self.early_absents) {
            if self.progress.first > self.progress.granted {
                self.outbox.push(Item::Absent { port, tag: self.progress.first });
            }
        }
    }

    /// Whether its outbox has items, all of which may as well wait for its next grant.
    pub fn outbox_can_wait(&self) -> bool {
        let bytes = self.outbox.bytes();
        // Under a PTAG it may be waiting on a port, and a message for a later tag would end that wait too.
        let is_useful_now = self.outbox.useful_from() <= self.progress.highest_grant()
            || self.progress.has_open_ptag()
            || self.has(|habits| habits.runs_without_grant);
        !is_useful_now && (1..=SMALL_OUTBOX).contains(&bytes) && !self.receipts.is_needed(bytes, self.budget)
    }

    /// Whether `grant` keeps the two guarantees: grants rise, and no message that it covers can follow it.
    #[inline]
    pub fn may_be_granted(&self, grant: Grant) -> bool {
        let (tag, rises) = match grant {
            Grant::Final(tag) => (tag, tag > self.progress.granted && tag >= self.progress.provisional),
            Grant::Provisional(tag) => (tag, tag > self.progress.highest_grant()),
        };
        rises && (tag < self.window.first_held() || self.window.held_bytes() == 0)
    }

    /// Sends the outbox, and `grant` behind it.
    pub fn deliver(&mut self, grant: Option<Grant>, effects: &mut impl Effects) {
        let Some(session_id) = self.session_id() else { return };
        if let Some(grant) = grant {
            self.progress.record(grant);
        }
        let wants_receipt = self.receipts.note_sent(self.outbox.bytes(), self.budget);
        if grant.is_some() || wants_receipt || self.outbox.bytes() > 0 {
            let mut delivery = self.outbox.take();
            delivery.grant = grant;
            delivery.wants_receipt = wants_receipt;
            effects.send(Mail::Session(session_id, ToSession::Deliver(delivery)));
        }
    }

    /// Does nothing unless it is running.
    pub fn send_control(&self, control: Control, effects: &mut impl Effects) {
        if let Some(session_id) = self.session_id() {
            effects.send(Mail::Session(session_id, ToSession::Control(control)));
        }
    }
}
