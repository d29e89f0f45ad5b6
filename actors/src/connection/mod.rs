//! The Connection actor's logic: one federate's handshake, framing and output queue.
//!
//! Besides passing on mail, whoever owns the socket reads while [`Session::wants_input`], writes
//! [`Session::output`], half-closes once [`Session::wants_half_close`], and calls
//! [`Session::close`] and drops the socket once [`Session::is_finished`].

mod handshake;
mod hla;
mod input;
mod native_input;
mod native_outlets;
mod native_output;
mod output;
#[cfg(test)]
mod tests;

use std::io::ErrorKind;
use std::mem;
use std::sync::Arc;
use std::time::Duration;

use handshake::Step;
use input::Unfinished;
use native_input::Native;
use output::Journal;
pub use output::Output;
use tagline_config::Settings;
use tagline_protocol::lf::{Rejection, ToFederate};
use tagline_protocol::native::ToClient;
use tagline_protocol::native::auth::Nonce;
use tagline_protocol::native::hla::Callback;
use tagline_protocol::{FederateId, Tag};

use crate::federation::{Ending, FromGuest, ToFederation};
use crate::graph::{CyclePlan, Ports};
use crate::scheduler::{Delivery, Grant, Lease, ToScheduler};
use crate::status::Line;
use crate::{Link, Machine, Mail, Post};

/// The most to read from one socket in one turn.
pub const MAX_READ: usize = 256 << 10;
/// Outside a large payload, so that the reports of one read stay in the cache.
const USUAL_READ: usize = 32 << 10;
const MIN_READ: usize = 256;
/// A sender is paused only after a read. One read from each comes to this part of the backlog limit, on the wire.
const READ_SHARE: u64 = 2;

#[derive(Clone, Debug)]
pub enum ToConnection {
    /// The id that it claimed is its own.
    Admit,
    /// The name that it claimed is its own.
    AdmitNative(FederateId, Arc<Ports>),
    StartNative {
        start_ns: i64,
        plan: CyclePlan,
    },
    Deliver(Delivery),
    /// One turn's traffic for an HLA federate.
    Callbacks {
        callbacks: Vec<Callback>,
        wants_receipt: bool,
    },
    Signal(ToFederate),
    Ndt(Tag),
    Lease(Lease),
    /// Leave the socket unread, or read it again.
    Pause(bool),
    /// Say this last frame, or to a native client the reason. Then ignore all input, and half-close.
    Dismiss(ToFederate, String),
    /// Drop the socket now.
    Close,
}

#[derive(Clone, Debug)]
enum Phase {
    Handshake(Box<Step>),
    /// It may ask for addresses, and has yet to propose a start.
    Joined,
    Proposed,
    Running,
    /// Its part is over. Closing with unread input would send a reset, so input is read and dropped.
    Draining,
    Closed,
}

/// Bytes that some LF versions put behind a frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Trailer {
    None,
    TransientFlag(FederateId),
    UpperHalf(u8),
}

/// Why a connection cannot go on.
#[derive(Debug)]
struct Fault {
    rejection: Rejection,
    reason: String,
}

impl Fault {
    fn new(rejection: Rejection, reason: impl Into<String>) -> Self {
        Self { rejection, reason: reason.into() }
    }

    fn unexpected(reason: impl Into<String>) -> Self {
        Self::new(Rejection::UNEXPECTED_MESSAGE, reason)
    }
}

#[derive(Clone, Debug)]
pub struct Session {
    settings: Arc<Settings>,
    link: Link,
    federate: Option<FederateId>,
    phase: Phase,
    nonce: Nonce,
    /// Whether a first byte has told which protocol it speaks.
    sniffed: bool,
    native: Option<Box<Native>>,
    /// The start of a frame, or whole frames that are `blocked`.
    unparsed: Vec<u8>,
    blocked: bool,
    trailer: Trailer,
    unfinished: Option<Box<Unfinished>>,
    unread_addresses: u32,
    paused: bool,
    /// Whether the socket held more than the last read took.
    lagging: bool,
    input_end: Option<ErrorKind>,
    output: Output,
    write_error: Option<ErrorKind>,
    /// Writing to a process that has exited destroys what it has yet to send, and a sender that is
    /// far ahead of us may have exited. Only a DNET can be due to it then, so that waits.
    deferred_dnet: Option<Tag>,
    got_dnet: bool,
    journal: Journal,
}

impl Session {
    /// `nonce` must be unpredictable.
    pub fn new(settings: Arc<Settings>, link: Link, nonce: Nonce) -> Self {
        let first = if settings.auth { Step::Nonce } else { Step::Hello { authenticated: None } };
        Self {
            journal: Journal::new(settings.trace.is_some() || settings.record.is_some()),
            settings,
            link,
            federate: None,
            phase: Phase::Handshake(Box::new(first)),
            nonce,
            sniffed: false,
            native: None,
            unparsed: Vec::new(),
            blocked: false,
            trailer: Trailer::None,
            unfinished: None,
            unread_addresses: 0,
            paused: false,
            lagging: false,
            input_end: None,
            output: Output::default(),
            write_error: None,
            deferred_dnet: None,
            got_dnet: false,
        }
    }

    pub fn link(&self) -> Link {
        self.link
    }

    /// Brings the federate's entry in `lines` up to date.
    #[inline]
    pub fn note_line(&mut self, lines: &mut Vec<Line>, uptime: impl Fn() -> Duration) {
        let Some(federate) = self.federate else { return };
        // An HLA federation has room for more than it expects.
        if lines.len() <= federate.index() {
            lines.resize(federate.index() + 1, Line::default());
        }
        lines[federate.index()].follow(&mut self.journal.talk, self.output.len(), uptime);
    }

    pub fn wants_input(&self) -> bool {
        self.input_end.is_none() && !self.paused && !self.blocked && !matches!(self.phase, Phase::Closed)
    }

    /// How much to read in one turn, so that all federates together cannot get far beyond the backlog limit.
    pub fn read_limit(&self) -> usize {
        let missing = self.unfinished.as_ref().map_or(self.unparsed.len(), |message| message.missing());
        let share = self.settings.limits.backlog / READ_SHARE / u64::from(self.settings.federates.max(1));
        // A message must be stored whole anyway, so a large one is read at full speed.
        (usize::try_from(share).unwrap_or(USUAL_READ).clamp(MIN_READ, USUAL_READ) + missing).min(MAX_READ)
    }

    /// Takes one turn's input, which may be empty. `more_waiting` says that the socket may hold more.
    pub fn receive(&mut self, bytes: &[u8], more_waiting: bool, post: &mut impl Post) {
        self.lagging = more_waiting;
        if bytes.is_empty() || matches!(self.phase, Phase::Draining | Phase::Closed) {
            return;
        }
        if self.unparsed.is_empty() {
            self.unparsed = self.parse(bytes, post).to_vec();
        } else {
            self.unparsed.extend_from_slice(bytes);
            self.resume(post);
        }
    }

    /// The stream has ended: by `UnexpectedEof` for an orderly close, or by the error of a read.
    pub fn end_input(&mut self, kind: ErrorKind, post: &mut impl Post) {
        self.input_end = Some(kind);
        self.resume(post);
    }

    pub fn output(&self) -> &Output {
        &self.output
    }

    pub fn wrote(&mut self, bytes: usize, post: &mut impl Post) {
        if self.output.advance(bytes)
            && let Some(federate) = self.federate
        {
            post.send(Mail::Scheduler(ToScheduler::Receipt { federate, link: self.link }));
        }
        if bytes > 0 && self.output.is_empty() {
            self.unread_addresses = 0;
        }
    }

    /// Output is dropped from now on. The federate's last messages may still be unread, so only the
    /// end of its input declares it gone.
    pub fn fail_output(&mut self, kind: ErrorKind, post: &mut impl Post) {
        self.write_error.get_or_insert(kind);
        self.wrote(self.output.len(), post);
    }

    pub fn wants_half_close(&self) -> bool {
        matches!(self.phase, Phase::Draining) && self.output.is_empty()
    }

    pub fn is_finished(&self) -> bool {
        matches!(self.phase, Phase::Closed) || self.wants_half_close() && self.input_end.is_some()
    }

    /// Gives up on a connection that failed below the protocol, such as in its TLS handshake.
    pub fn abandon(&mut self, reason: String, post: &mut impl Post) {
        self.end(Ending::Broke(reason), post);
        self.phase = Phase::Closed;
    }

    pub fn close(&mut self, post: &mut impl Post) {
        self.journal.flush(post);
        self.tell(FromGuest::Closed, post);
    }

    fn resume(&mut self, post: &mut impl Post) {
        if matches!(self.phase, Phase::Draining | Phase::Closed) {
            return;
        }
        let unparsed = mem::take(&mut self.unparsed);
        let rest = self.parse(&unparsed, post);
        self.unparsed = if rest.len() == unparsed.len() { unparsed } else { rest.to_vec() };
        if let Some(kind) = self.input_end.filter(|_| !self.blocked) {
            self.end(self.describe_end(kind), post);
        }
    }

    fn describe_end(&self, kind: ErrorKind) -> Ending {
        use ErrorKind::{BrokenPipe, ConnectionAborted, ConnectionReset, UnexpectedEof};
        // A socket reports its error once, so a write may have taken it.
        let mut errors = [Some(kind), self.write_error].into_iter().flatten();
        match errors.find(|kind| !matches!(kind, UnexpectedEof | ConnectionReset | ConnectionAborted | BrokenPipe)) {
            Some(ErrorKind::InvalidData) => Ending::Broke("its TLS stream is corrupt".into()),
            Some(kind) => Ending::Broke(format!("its host stopped answering ({kind})")),
            None if self.unfinished.is_some() || !self.unparsed.is_empty() => {
                Ending::Broke("its connection ended in the middle of a message".into())
            }
            None => match &self.phase {
                Phase::Handshake(step) => Ending::Broke(format!("its connection ended {}", step.unfinished())),
                _ if self.native.is_some() => Ending::Broke("its connection ended before it resigned".into()),
                _ => Ending::Vanished,
            },
        }
    }

    fn refuse(&mut self, Fault { rejection, reason }: Fault, post: &mut impl Post) {
        // A running federate does not know REJECT.
        let running = matches!(self.phase, Phase::Running);
        self.write_last(if running { ToFederate::Failed } else { ToFederate::Reject(rejection) }, &reason);
        self.end(Ending::Broke(reason), post);
    }

    fn end(&mut self, ending: Ending, post: &mut impl Post) {
        if !matches!(self.phase, Phase::Draining | Phase::Closed) {
            self.tell(FromGuest::Ended { ending, got_dnet: self.got_dnet }, post);
            self.drain();
        }
    }

    fn drain(&mut self) {
        self.phase = Phase::Draining;
        (self.paused, self.blocked, self.unfinished, self.unparsed) = (false, false, None, Vec::new());
    }

    fn tell(&self, news: FromGuest, post: &mut impl Post) {
        post.send(Mail::Federation(ToFederation::Guest(self.link, news)));
    }

    fn write(&mut self, frame: ToFederate) {
        self.journal.sent(&frame, self.federate);
        if self.native.is_some() { self.translate(frame) } else { self.output.rope().frame(&frame, 0) }
    }

    fn write_last(&mut self, frame: ToFederate, reason: &str) {
        self.write(frame);
        if self.native.is_some() {
            self.write_native(&ToClient::Error(reason));
        }
    }

    fn deliver(&mut self, Delivery { parcels, grant, wants_receipt }: Delivery, post: &mut impl Post) {
        self.journal.relayed(&parcels, self.federate);
        if self.native.is_none() {
            self.output.rope().append(parcels);
        } else if let Err(fault) = self.translate_parcels(parcels) {
            return self.refuse(fault, post);
        }
        match grant {
            Some(Grant::Final(tag)) => self.write(ToFederate::Tag(tag)),
            Some(Grant::Provisional(tag)) => self.write(ToFederate::Ptag(tag)),
            None => {}
        }
        self.end_delivery(wants_receipt, post);
    }

    fn end_delivery(&mut self, wants_receipt: bool, post: &mut impl Post) {
        if wants_receipt {
            self.output.owe_receipt();
            self.wrote(0, post);
        }
    }
}

impl Machine for Session {
    type Input = ToConnection;

    fn handle(&mut self, input: ToConnection, post: &mut impl Post) {
        match input {
            ToConnection::Close => self.phase = Phase::Closed,
            _ if matches!(self.phase, Phase::Draining | Phase::Closed) => {}
            ToConnection::Deliver(delivery) => self.deliver(delivery, post),
            ToConnection::Callbacks { callbacks, wants_receipt } => {
                self.call_back(callbacks);
                self.end_delivery(wants_receipt, post);
            }
            ToConnection::Signal(ToFederate::Dnet(threshold)) => self.deferred_dnet = Some(threshold),
            ToConnection::Signal(start @ ToFederate::Start { .. }) => {
                self.write(start);
                self.phase = Phase::Running;
                self.resume(post);
            }
            ToConnection::Signal(frame) => self.write(frame),
            ToConnection::Pause(paused) => self.paused = paused,
            ToConnection::Admit => {
                if let Phase::Handshake(step) = &mut self.phase
                    && let Step::Admission(federate) = **step
                {
                    **step = Step::Neighbours { acked: post.now().uptime };
                    self.federate = Some(federate);
                    self.write(ToFederate::Ack);
                    self.resume(post);
                }
            }
            ToConnection::AdmitNative(federate, ports) => match self.welcome(federate, ports, post) {
                Ok(()) => self.resume(post),
                Err(fault) => self.refuse(fault, post),
            },
            ToConnection::StartNative { start_ns, plan } => {
                self.start_native(start_ns, plan, post);
                self.resume(post);
            }
            ToConnection::Ndt(tag) => self.write_ndt(tag),
            ToConnection::Lease(lease) => self.write_lease(lease),
            ToConnection::Dismiss(frame, reason) => {
                self.write_last(frame, &reason);
                self.drain();
            }
        }
    }

    /// Call it after any mail or input, before writing.
    fn settle(&mut self, post: &mut impl Post) {
        if !self.paused
            && !self.lagging
            && matches!(self.phase, Phase::Running)
            && let Some(threshold) = self.deferred_dnet.take()
        {
            self.got_dnet = self.native.is_none();
            self.write(ToFederate::Dnet(threshold));
        }
        if let Some(kind) = self.write_error {
            self.fail_output(kind, post);
        }
        self.journal.flush(post);
    }
}
