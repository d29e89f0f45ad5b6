//! The RTI's machines and mailboxes, in place of its actix shell.

use std::collections::VecDeque;
use std::fmt::{self, Debug, Write};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::num::NonZero;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use tagline_config::{SchedulerKind, Settings};
use tagline_core::messages::{Mail, SuppressionInput, TagInput, ToFederation, ToGraph, ToSession, Verdict};
use tagline_core::payload::Grant;
use tagline_core::tags::{BoundsSolver, Incremental, Matrix, TagScheduler};
use tagline_core::{Effects, Machine, Now};
use tagline_protocol::{FederateId, SignalCounts, Tag, nanoseconds};

use crate::scenario::Scenario;

/// The wall clock at an uptime of zero. The start time is rounded up from here to 0, so tags read the
/// same on the wire as in the federates.
const BOOT_NS: i64 = -5_000_000;

/// The mailboxes and the clock, and what the checkers learn from the mail.
#[derive(Clone, Debug, Default)]
pub struct Office {
    pub federation: VecDeque<ToFederation>,
    pub graph: VecDeque<ToGraph>,
    pub scheduler: VecDeque<TagInput>,
    pub dnet: VecDeque<SuppressionInput>,
    pub ndt: VecDeque<SuppressionInput>,
    /// By link.
    pub connections: Vec<Mailbox>,
    pub uptime: Duration,
    pub vote_opened: bool,
    /// The negotiated stop tag, once the scheduler has read it.
    pub stop: Option<Tag>,
    /// Those whose departure the scheduler has been sent, in that order.
    leavers: Vec<FederateId>,
    pub verdict: Option<Verdict>,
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

#[derive(Clone, Debug, Default)]
pub struct Mailbox {
    pub mail: VecDeque<ToSession>,
    /// The last grant that was given before the stop tag was known.
    pub grant_before_stop: Option<Grant>,
}

impl Office {
    pub fn left_before(&self, first: FederateId, second: FederateId) -> bool {
        self.leavers.iter().take_while(|&&leaver| leaver != second).any(|&leaver| leaver == first)
    }

    /// Moves the clock on to `wall_ns`, unless it is there already.
    pub fn advance_to(&mut self, wall_ns: i64) {
        self.uptime = self.uptime.max(Duration::from_nanos((wall_ns - BOOT_NS).max(0).unsigned_abs()));
    }

    pub fn wall_ns_at(uptime: Duration) -> i64 {
        nanoseconds(uptime) + BOOT_NS
    }
}

impl Effects for Office {
    fn send(&mut self, mail: Mail) {
        match mail {
            Mail::Session(link, input) => {
                let mailbox = &mut self.connections[link.0 as usize];
                if let (ToSession::Deliver(delivery), None) = (&input, self.stop) {
                    mailbox.grant_before_stop = delivery.grant.or(mailbox.grant_before_stop);
                }
                mailbox.mail.push_back(input);
            }
            Mail::TagScheduler(input) => {
                self.vote_opened |= matches!(input, TagInput::VoteOpened);
                if let TagInput::Leave(federate, _) = input {
                    self.leavers.push(federate);
                }
                self.scheduler.push_back(input);
            }
            Mail::Federation(input) => self.federation.push_back(input),
            Mail::Graph(input) => self.graph.push_back(input),
            Mail::Dnet(input) => self.dnet.push_back(input),
            Mail::Ndt(input) => self.ndt.push_back(input),
            // Clock synchronisation and traces are not simulated.
            Mail::HlaScheduler(_) | Mail::Clock(_) | Mail::Monitor(_) | Mail::Closing => {}
            Mail::End(conclusion) => self.verdict = Some(conclusion.verdict),
        }
    }

    fn now(&self) -> Now {
        Now { wall_ns: Self::wall_ns_at(self.uptime), uptime: self.uptime }
    }

    fn count(&mut self, signals: SignalCounts) {
        self.tally.0 += signals;
    }
}

/// A machine, and whether it is owed a call of `settle`.
#[derive(Clone)]
pub struct Actor<M> {
    machine: M,
    unsettled: bool,
    /// Of the machine's `Debug` text, which is costly and seldom changes.
    fingerprint: OnceLock<u64>,
}

impl<M: Machine> Actor<M> {
    pub fn new(machine: M) -> Self {
        Self { machine, unsettled: false, fingerprint: OnceLock::new() }
    }

    pub fn machine(&self) -> &M {
        &self.machine
    }

    pub fn machine_mut(&mut self) -> &mut M {
        self.fingerprint.take();
        &mut self.machine
    }

    pub fn handle(&mut self, input: M::Input, office: &mut Office) {
        self.unsettled = true;
        self.machine_mut().handle(input, office);
    }

    pub fn wants_to_settle(&self, office: &Office) -> bool {
        self.unsettled || self.machine.deadline().is_some_and(|due| due <= office.uptime)
    }

    pub fn settle(&mut self, office: &mut Office) {
        self.unsettled = false;
        self.machine_mut().settle(office);
    }
}

impl<M: Debug> Hash for Actor<M> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (self.unsettled, self.fingerprint.get_or_init(|| fingerprint(&self.machine))).hash(state);
    }
}

impl Hash for Office {
    fn hash<H: Hasher>(&self, state: &mut H) {
        fingerprint(self).hash(state);
    }
}

/// Hashes a value by its `Debug` text, so that the machines need derive nothing for the model checker's sake.
pub fn fingerprint(value: &impl Debug) -> u64 {
    let mut text = String::with_capacity(1 << 13);
    write!(text, "{value:?}").unwrap_or_else(|fmt::Error| unreachable!("a string takes any text"));
    let mut hasher = DefaultHasher::new();
    text.hash(&mut hasher);
    hasher.finish()
}

#[derive(Clone, Debug)]
pub enum AnyScheduler {
    Incremental(Box<TagScheduler<Incremental>>),
    Matrix(Box<TagScheduler<Matrix>>),
}

impl AnyScheduler {
    pub fn new(Scenario { settings, turn_size, .. }: &Scenario) -> Self {
        fn make<F: BoundsSolver>(settings: &Arc<Settings>, turn_size: Option<NonZero<usize>>) -> Box<TagScheduler<F>> {
            Box::new(turn_size.into_iter().fold(TagScheduler::new(settings.clone()), TagScheduler::with_turn_size))
        }
        match settings.scheduler {
            SchedulerKind::Incremental => Self::Incremental(make(settings, *turn_size)),
            SchedulerKind::Matrix => Self::Matrix(make(settings, *turn_size)),
            SchedulerKind::Lbts => unreachable!("HLA federations have a simulation of their own"),
        }
    }
}

impl Machine for AnyScheduler {
    type Input = TagInput;

    fn handle(&mut self, input: TagInput, effects: &mut impl Effects) {
        match self {
            Self::Incremental(scheduler) => scheduler.handle(input, effects),
            Self::Matrix(scheduler) => scheduler.handle(input, effects),
        }
    }

    fn settle(&mut self, effects: &mut impl Effects) {
        match self {
            Self::Incremental(scheduler) => scheduler.settle(effects),
            Self::Matrix(scheduler) => scheduler.settle(effects),
        }
    }

    fn deadline(&self) -> Option<Duration> {
        match self {
            Self::Incremental(scheduler) => scheduler.deadline(),
            Self::Matrix(scheduler) => scheduler.deadline(),
        }
    }
}
