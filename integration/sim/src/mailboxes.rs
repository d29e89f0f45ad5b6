//! The RTI's mailboxes and clock, in place of its runtime.

use std::collections::{BTreeMap, VecDeque};
use std::fmt::{self, Debug};
use std::hash::{Hash, Hasher};
use std::time::Duration;

use tagline_core::messages::{
    Batch, CloseReason, Conclusion, Mail, Report, SuppressionInput, TagInput, ToFederation, ToGraph, ToSession,
};
use tagline_core::{Effects, Now};
use tagline_protocol::{FederateId, SignalCounts, Tag, nanoseconds};

use crate::actor::fingerprint;

/// The mailboxes and the clock, and what the checkers learn from the mail.
#[derive(Clone, Debug, Default)]
pub struct Mailboxes {
    pub federation: VecDeque<ToFederation>,
    pub graph: VecDeque<ToGraph>,
    pub scheduler: VecDeque<TagInput>,
    pub dnet: VecDeque<SuppressionInput>,
    pub ndt: VecDeque<SuppressionInput>,
    /// By session id.
    pub connections: Vec<Mailbox>,
    /// The wall clock at an uptime of zero.
    boot_ns: i64,
    pub uptime: Duration,
    pub vote_opened: bool,
    /// The latest vote on the stop tag, once all have voted.
    pub latest_vote: Option<Tag>,
    /// The negotiated stop tag, once the scheduler has fixed it.
    pub stop: Option<Tag>,
    /// The latest first tag that the scheduler has chosen for each transient.
    pub first_tags: BTreeMap<FederateId, Tag>,
    /// Those whose departure the scheduler has been sent, in that order.
    leavers: Vec<FederateId>,
    pub conclusion: Option<Conclusion>,
    pub tally: Tally,
}

/// The signals so far. It prints nothing, so that it sets no two states apart for the model checker.
#[derive(Clone, Default)]
pub struct Tally(pub SignalCounts);

impl Debug for Tally {
    fn fmt(&self, _: &mut fmt::Formatter<'_>) -> fmt::Result {
        Ok(())
    }
}

/// A session's mail, and what it passed on to the scheduler before any expulsion.
#[derive(Clone, Debug, Default)]
pub struct Mailbox {
    pub mail: VecDeque<ToSession>,
    pub is_expelled: bool,
    pub messages_reported: usize,
    pub latest_ltc: Option<Tag>,
}

impl Mailbox {
    fn note_batch(&mut self, batch: &Batch) {
        if self.is_expelled {
            return;
        }
        for report in &batch.reports {
            match *report {
                Report::Message(_) | Report::LargeMessage(_) | Report::BeyondStop => self.messages_reported += 1,
                Report::Ltc(tag) => self.latest_ltc = self.latest_ltc.max(Some(tag)),
                _ => {}
            }
        }
    }
}

impl Mailboxes {
    pub fn booted_at(boot_ns: i64) -> Self {
        Self { boot_ns, ..Self::default() }
    }

    pub fn left_before(&self, first: FederateId, second: FederateId) -> bool {
        self.leavers.iter().take_while(|&&leaver| leaver != second).any(|&leaver| leaver == first)
    }

    /// Moves the clock on to `wall_ns`, unless it is there already.
    pub fn advance_to(&mut self, wall_ns: i64) {
        self.uptime = self.uptime.max(Duration::from_nanos((wall_ns - self.boot_ns).max(0).unsigned_abs()));
    }

    pub fn wall_ns_at(&self, uptime: Duration) -> i64 {
        nanoseconds(uptime).saturating_add(self.boot_ns)
    }

    fn note(&mut self, mail: &Mail) {
        match mail {
            Mail::Session(session_id, ToSession::CloseWith(CloseReason::Failed, _)) => {
                self.connections[session_id.0 as usize].is_expelled = true;
            }
            Mail::TagScheduler(TagInput::Reports(batch)) => {
                self.connections[batch.session_id.0 as usize].note_batch(batch);
            }
            Mail::TagScheduler(TagInput::VoteOpened) => self.vote_opened = true,
            Mail::TagScheduler(TagInput::Stop(vote)) => self.latest_vote = Some(*vote),
            Mail::TagScheduler(TagInput::Leave(federate, _)) => self.leavers.push(*federate),
            Mail::Federation(ToFederation::Reserved { federate, first }) => {
                self.first_tags.insert(*federate, *first);
            }
            Mail::Federation(ToFederation::StopFixed(stop)) => self.stop = Some(*stop),
            _ => {}
        }
    }
}

impl Effects for Mailboxes {
    fn send(&mut self, mail: Mail) {
        self.note(&mail);
        match mail {
            Mail::Session(session_id, input) => self.connections[session_id.0 as usize].mail.push_back(input),
            Mail::TagScheduler(input) => self.scheduler.push_back(input),
            Mail::Federation(input) => self.federation.push_back(input),
            Mail::Graph(input) => self.graph.push_back(input),
            Mail::Dnet(input) => self.dnet.push_back(input),
            Mail::Ndt(input) => self.ndt.push_back(input),
            // Clock synchronisation and traces are not simulated.
            Mail::HlaScheduler(_) | Mail::Clock(_) | Mail::Monitor(_) | Mail::Closing => {}
            Mail::End(conclusion) => self.conclusion = Some(conclusion),
        }
    }

    fn now(&self) -> Now {
        Now { wall_ns: self.wall_ns_at(self.uptime), uptime: self.uptime }
    }

    fn count(&mut self, signals: SignalCounts) {
        self.tally.0 += signals;
    }
}

impl Hash for Mailboxes {
    fn hash<H: Hasher>(&self, state: &mut H) {
        fingerprint(self).hash(state);
    }
}
