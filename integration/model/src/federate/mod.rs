//! A stock federate as a pure state machine: bytes in, bytes out.

mod agenda;
mod fault;
mod listener;
mod main_loop;
mod reporter;

use std::fmt;
use std::hash::{Hash, Hasher};
use std::ops::Deref;
use std::sync::Arc;

use tagline_protocol::lf::{ClockSync, FromFederate};
use tagline_protocol::{SignalCounts, Tag};

use self::agenda::Agenda;
pub use self::fault::Fault;
use self::listener::Incoming;
use self::reporter::Reporter;
use crate::reactor::Reactor;
use crate::{Kind, Life, Role};

/// One run of one federate.
///
/// A real federate has two threads. [`listen`](Self::listen) is a step of the one that reads from the
/// RTI, and [`step`](Self::step) of the one that runs reactions; the caller interleaves them at will.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Federate {
    role: SharedRole,
    phase: Phase,
    /// The start tag, which is later than the federation's for a transient that joins late.
    first: Tag,
    /// The tag last entered, or NEVER.
    current: Tag,
    /// The last TAG.
    granted: Tag,
    /// The last PTAG.
    provisional: Tag,
    /// Whether an upstream has gone since the last PTAG, which is the one good reason to repeat it.
    may_be_reminded: bool,
    /// Whether the listener has changed something that a waiting main loop would look at.
    woken: bool,
    stop: Tag,
    vote: Vote,
    /// The tag at which it leaves of its own accord, or FOREVER.
    departure: Tag,
    incoming: Option<Incoming>,
    agenda: Agenda,
    reporter: Reporter,
    reactor: Reactor,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Phase {
    AwaitingAck {
        proposal_ns: i64,
    },
    AwaitingStart,
    Starting,
    AwaitingGrant {
        asked: Tag,
    },
    /// Free to enter its next tag once the clock reaches it.
    Cleared,
    /// Held until the stop is granted. Not even an earlier message wakes a federate here.
    AtBarrier,
    Executing {
        step: usize,
    },
    Done,
}

/// The federate's part in negotiating a stop.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Vote {
    NotHeld,
    /// It enters no tag from `barrier` on. `last_words` is the tag of any message that came behind its grant.
    Cast {
        barrier: Tag,
        last_words: Option<Tag>,
    },
    Decided,
}

/// The result of a [`Federate::step`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Progress {
    Stepped,
    /// Only the RTI can move it on.
    Blocked,
    /// It waits for the clock to reach this time since the start.
    Sleeping(i64),
    Done,
}

/// The bytes that federates have written, and a tally of the signals that they have sent and received.
#[derive(Clone, Debug, Default)]
pub struct Outbox {
    pub bytes: Vec<u8>,
    pub signals: SignalCounts,
}

/// A role never changes, so it is no part of the state that a model checker compares.
#[derive(Clone)]
struct SharedRole(Arc<Role>);

impl Federate {
    /// Opens the handshake, without clock synchronisation. `now_ns` is the time since the Unix epoch.
    ///
    /// Its proposal is odd unless it is TypeScript, so that an RTI takes it for the same kind in every run.
    pub fn new(role: &Arc<Role>, federation: &str, now_ns: i64, out: &mut Outbox) -> Self {
        Self::proposing(role, federation, now_ns | 1, out)
    }

    /// As [`new`](Self::new), for a clock that may read any time.
    pub fn proposing(role: &Arc<Role>, federation: &str, now_ns: i64, out: &mut Outbox) -> Self {
        let (kind, transient) = (role.member.kind, role.member.transient);
        let proposal_ns = kind.clock_reading(now_ns);
        let federate = Self {
            role: SharedRole(role.clone()),
            phase: Phase::AwaitingAck { proposal_ns },
            first: Tag::FOREVER,
            current: Tag::NEVER,
            granted: Tag::NEVER,
            provisional: Tag::NEVER,
            may_be_reminded: false,
            woken: false,
            stop: role.timeout,
            vote: Vote::NotHeld,
            departure: Tag::FOREVER,
            incoming: None,
            agenda: Agenda::new(role),
            reporter: Reporter::new(role),
            reactor: Reactor::new(role),
        };
        FromFederate::Hello { federate: role.id, federation: federation.as_bytes(), transient }.encode(&mut out.bytes);
        if kind == Kind::TypeScript {
            federate.propose(proposal_ns, out);
        }
        federate
    }

    fn propose(&self, time_ns: i64, out: &mut Outbox) {
        let proposal = match self.kind() {
            Kind::Lf013 => FromFederate::ProposeTag(Tag::at(time_ns)),
            _ => FromFederate::ProposeTime(time_ns),
        };
        for frame in
            [FromFederate::Neighbours(self.role.neighbours()), FromFederate::ClockSync(ClockSync::Off), proposal]
        {
            frame.encode(&mut out.bytes);
        }
    }

    /// Triggers a physical action that reaches no output, so the federate has not held its NET back for it.
    pub fn physical_action(&mut self, tag: Tag) {
        // What triggers it is set up by a start-up reaction.
        if self.current != Tag::NEVER && tag > self.current {
            self.agenda.add_empty_tag(tag);
            self.woken = true;
        }
    }

    /// Makes the federate resign one microstep past its current tag, with no shutdown reaction.
    pub fn leave(&mut self) {
        // Only a transient can be told to leave before it has run a reaction.
        if self.current != Tag::NEVER || (self.has_started() && self.role.member.transient) {
            self.departure = self.departure.min(self.current.max(self.first).successor());
            self.woken = true;
        }
    }

    pub fn role(&self) -> &Role {
        &self.role
    }

    pub fn kind(&self) -> Kind {
        self.role.member.kind
    }

    pub fn is_admitted(&self) -> bool {
        !matches!(self.phase, Phase::AwaitingAck { .. })
    }

    pub fn has_started(&self) -> bool {
        self.is_admitted() && self.phase != Phase::AwaitingStart
    }

    pub fn is_done(&self) -> bool {
        self.phase == Phase::Done
    }

    /// The federation's start, in nanoseconds since the Unix epoch.
    pub fn start_ns(&self) -> Option<i64> {
        self.has_started().then_some(self.reporter.start_ns)
    }

    /// The earliest tag that it has yet to finish, if no more input comes.
    #[inline(always)]
    pub fn next_event(&self) -> Tag {
        match self.phase {
            Phase::Done => Tag::FOREVER,
            Phase::Executing { .. } => self.current,
            _ if self.current == Tag::NEVER => self.first,
            _ => self.agenda.next().min(self.last_tag()),
        }
    }

    /// The tag that it last entered, or NEVER.
    pub fn current(&self) -> Tag {
        self.current
    }

    /// Whether it needs a grant, or a message or ABS under a PTAG, before it can go on.
    pub fn awaits_input(&self) -> bool {
        match self.phase {
            Phase::AwaitingGrant { .. } => true,
            Phase::Executing { step } => self.awaited_source(step).is_some(),
            _ => false,
        }
    }

    /// Its last TAG or PTAG.
    pub fn grant(&self) -> Tag {
        self.granted.max(self.provisional)
    }

    /// What it has done so far, for [`verify`](crate::verify).
    pub fn life(&self) -> Life {
        let steps = if let Phase::Executing { step } = self.phase { step } else { usize::MAX };
        let history = self.reactor.history.clone();
        Life {
            federate: self.role.id,
            first: self.first,
            stop: self.stop,
            reached: (self.current, steps),
            history,
            too_late_for: Vec::new(),
            externals: Vec::new(),
            ignored: Vec::new(),
        }
    }

    fn last_tag(&self) -> Tag {
        self.stop.min(self.departure).max(self.first)
    }
}

/// Says what the federate is waiting for.
impl fmt::Display for Federate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "federate {} ", self.role.id)?;
        let next = self.next_event();
        match self.phase {
            Phase::AwaitingAck { .. } => f.write_str("waits for ACK"),
            Phase::AwaitingStart => f.write_str("waits for the start time"),
            Phase::AwaitingGrant { .. } => write!(f, "waits for a grant of {next} and holds {}", self.grant()),
            Phase::Starting | Phase::Cleared => write!(f, "is free to go on to {next}"),
            Phase::AtBarrier => write!(f, "waits for STOP_GRANTED before {next}"),
            Phase::Executing { step } => match self.awaited_source(step) {
                Some(source) => write!(f, "waits at {next} for a message or ABS from federate {source}"),
                None => write!(f, "is at work on {next}"),
            },
            Phase::Done => f.write_str("has finished"),
        }
    }
}

impl Deref for SharedRole {
    type Target = Role;

    fn deref(&self) -> &Role {
        &self.0
    }
}

impl PartialEq for SharedRole {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for SharedRole {}

impl Hash for SharedRole {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.id.hash(state);
    }
}

impl fmt::Debug for SharedRole {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.id.fmt(f)
    }
}
