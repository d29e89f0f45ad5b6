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
use tagline_core::messages::{
    CloseReason, Control, Ending, HlaInput, Mail, PeerAddress, SessionEvent, Start, TagInput, ToFederation, ToSession,
};
use tagline_core::payload::{COPY_LIMIT, Delivery, Grant, Item};
use tagline_protocol::{Absent, FederateId, MessageHeader, Tag};

use handshake::Step;
use input::PartialMessage;
use native_input::Native;
pub use output::Output;
use output::TrafficLog;
use tagline_config::Settings;
use tagline_protocol::lf::{Rejection, ToFederate};
use tagline_protocol::native::ToClient;
use tagline_protocol::native::auth::Nonce;

use tagline_core::status::SessionStatus;
use tagline_core::{Effects, Machine, SessionId};

/// The most to read from one socket in one turn.
pub const MAX_READ: usize = 256 << 10;
/// Outside a large payload, so that the reports of one read stay in the cache.
const USUAL_READ: usize = 32 << 10;
const MIN_READ: usize = 256;
/// A sender is paused only after a read. One read from each comes to this part of the backlog limit, on the wire.
const READ_SHARE: u64 = 2;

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
struct ProtocolError {
    rejection: Rejection,
    reason: String,
}

impl ProtocolError {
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
    session_id: SessionId,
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
    unfinished: Option<Box<PartialMessage>>,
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
    traffic: TrafficLog,
}

impl Session {
    /// `nonce` must be unpredictable.
    pub fn new(settings: Arc<Settings>, session_id: SessionId, nonce: Nonce) -> Self {
        let first = if settings.auth { Step::Nonce } else { Step::Hello { authenticated: None } };
        Self {
            traffic: TrafficLog::new(settings.trace.is_some() || settings.record.is_some()),
            settings,
            session_id,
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

    pub fn session_id(&self) -> SessionId {
        self.session_id
    }

    /// Brings the federate's entry in `lines` up to date.
    #[inline]
    pub fn note_status(&mut self, lines: &mut Vec<SessionStatus>, uptime: impl Fn() -> Duration) {
        let Some(federate) = self.federate else { return };
        // An HLA federation has room for more than it expects.
        if lines.len() <= federate.index() {
            lines.resize(federate.index() + 1, SessionStatus::default());
        }
        lines[federate.index()].follow(&mut self.traffic.talk, self.output.len(), uptime);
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
    pub fn receive(&mut self, bytes: &[u8], more_waiting: bool, effects: &mut impl Effects) {
        self.lagging = more_waiting;
        if bytes.is_empty() || matches!(self.phase, Phase::Draining | Phase::Closed) {
            return;
        }
        if self.unparsed.is_empty() {
            self.unparsed = self.parse(bytes, effects).to_vec();
        } else {
            self.unparsed.extend_from_slice(bytes);
            self.resume(effects);
        }
    }

    /// The stream has ended: by `UnexpectedEof` for an orderly close, or by the error of a read.
    pub fn end_input(&mut self, kind: ErrorKind, effects: &mut impl Effects) {
        self.input_end = Some(kind);
        self.resume(effects);
    }

    pub fn output(&self) -> &Output {
        &self.output
    }

    pub fn wrote(&mut self, bytes: usize, effects: &mut impl Effects) {
        if self.output.advance(bytes)
            && let Some(federate) = self.federate
        {
            let session_id = self.session_id;
            effects.send(if self.settings.scheduler == tagline_config::SchedulerKind::Lbts {
                Mail::HlaScheduler(HlaInput::Receipt { federate, session_id })
            } else {
                Mail::TagScheduler(TagInput::Receipt { federate, session_id })
            });
        }
        if bytes > 0 && self.output.is_empty() {
            self.unread_addresses = 0;
        }
    }

    /// Output is dropped from now on. The federate's last messages may still be unread, so only the
    /// end of its input declares it gone.
    pub fn fail_output(&mut self, kind: ErrorKind, effects: &mut impl Effects) {
        self.write_error.get_or_insert(kind);
        self.wrote(self.output.len(), effects);
    }

    pub fn wants_half_close(&self) -> bool {
        matches!(self.phase, Phase::Draining) && self.output.is_empty()
    }

    /// False once nothing more can be read or written.
    pub fn needs_transport(&self) -> bool {
        !self.is_finished() && (self.input_end.is_none() || self.write_error.is_none())
    }

    pub fn is_finished(&self) -> bool {
        matches!(self.phase, Phase::Closed) || self.wants_half_close() && self.input_end.is_some()
    }

    /// Gives up on a connection that failed below the protocol, such as in its TLS handshake.
    pub fn abandon(&mut self, reason: String, effects: &mut impl Effects) {
        self.end(Ending::Error(reason), effects);
        self.phase = Phase::Closed;
    }

    pub fn close(&mut self, effects: &mut impl Effects) {
        self.traffic.flush(effects);
        self.tell(SessionEvent::Closed, effects);
    }

    fn resume(&mut self, effects: &mut impl Effects) {
        if matches!(self.phase, Phase::Draining | Phase::Closed) {
            return;
        }
        let unparsed = mem::take(&mut self.unparsed);
        let rest = self.parse(&unparsed, effects);
        self.unparsed = if rest.len() == unparsed.len() { unparsed } else { rest.to_vec() };
        if let Some(kind) = self.input_end.filter(|_| !self.blocked) {
            self.end(self.describe_end(kind), effects);
        }
    }

    fn describe_end(&self, kind: ErrorKind) -> Ending {
        use ErrorKind::{BrokenPipe, ConnectionAborted, ConnectionReset, UnexpectedEof};
        // A socket reports its error once, so a write may have taken it.
        let mut errors = [Some(kind), self.write_error].into_iter().flatten();
        match errors.find(|kind| !matches!(kind, UnexpectedEof | ConnectionReset | ConnectionAborted | BrokenPipe)) {
            Some(ErrorKind::InvalidData) => Ending::Error("its TLS stream is corrupt".into()),
            Some(kind) => Ending::Error(format!("its host stopped answering ({kind})")),
            None if self.unfinished.is_some() || !self.unparsed.is_empty() => {
                Ending::Error("its connection ended in the middle of a message".into())
            }
            None => match &self.phase {
                Phase::Handshake(step) => Ending::Error(format!("its connection ended {}", step.unfinished())),
                _ if self.native.is_some() => Ending::Error("its connection ended before it resigned".into()),
                _ => Ending::Disconnected,
            },
        }
    }

    fn refuse(&mut self, ProtocolError { rejection, reason }: ProtocolError, effects: &mut impl Effects) {
        // A running federate does not know REJECT.
        let running = matches!(self.phase, Phase::Running);
        self.write_last(if running { ToFederate::Failed } else { ToFederate::Reject(rejection) }, &reason);
        self.end(Ending::Error(reason), effects);
    }

    fn end(&mut self, ending: Ending, effects: &mut impl Effects) {
        if !matches!(self.phase, Phase::Draining | Phase::Closed) {
            self.tell(SessionEvent::Ended { ending, got_dnet: self.got_dnet }, effects);
            self.drain();
        }
    }

    fn drain(&mut self) {
        self.phase = Phase::Draining;
        (self.paused, self.blocked, self.unfinished, self.unparsed) = (false, false, None, Vec::new());
    }

    fn tell(&self, news: SessionEvent, effects: &mut impl Effects) {
        effects.send(Mail::Federation(ToFederation::Session(self.session_id, news)));
    }

    fn write(&mut self, frame: ToFederate) {
        self.traffic.sent(&frame, self.federate);
        if self.native.is_some() { self.translate(frame) } else { self.output.rope().frame(&frame, 0) }
    }

    fn write_last(&mut self, frame: ToFederate, reason: &str) {
        self.write(frame);
        if self.native.is_some() {
            self.write_native(&ToClient::Error(reason));
        }
    }

    fn deliver(&mut self, delivery: Delivery, effects: &mut impl Effects) {
        let destination = self.federate.unwrap_or_default();
        for &item in &delivery.items {
            let frame = match item {
                Item::Message { port, tag, payload } => {
                    ToFederate::Message(MessageHeader { port, destination, length: payload.len, tag })
                }
                Item::Absent { port, tag } => ToFederate::Absent(Absent { port, destination, tag }),
            };
            self.traffic.sent(&frame, self.federate);
            if self.native.is_none() {
                self.output.rope().frame(&frame, 0);
            } else if let Err(fault) = self.write_native_item(item) {
                return self.refuse(fault, effects);
            }
            match item {
                Item::Message { payload, .. } if payload.len as usize > COPY_LIMIT => {
                    self.output.rope().share(delivery.shared_bytes(payload));
                }
                Item::Message { payload, .. } => self.output.rope().extend(delivery.bytes(payload)),
                Item::Absent { .. } => {}
            }
        }
        let Delivery { grant, wants_receipt, .. } = delivery;
        match grant {
            Some(Grant::Final(tag)) => self.write(ToFederate::Tag(tag)),
            Some(Grant::Provisional(tag)) => self.write(ToFederate::Ptag(tag)),
            None => {}
        }
        self.end_delivery(wants_receipt, effects);
    }

    fn control(&mut self, control: Control) {
        let frame = match control {
            Control::Dnet(threshold) => return self.deferred_dnet = Some(threshold),
            Control::Ndt(tag) => return self.write_ndt(tag),
            Control::Lease(lease) => return self.write_lease(lease),
            Control::StopRequest(tag) => ToFederate::StopRequest(tag),
            Control::StopGranted(tag) => ToFederate::StopGranted(tag),
            Control::MakeWay => ToFederate::Stop,
            Control::Address(PeerAddress { ip, port }) => ToFederate::Address { port, ip },
            Control::UpstreamJoined(federate) => ToFederate::UpstreamConnected(federate),
            Control::UpstreamLeft(federate) => ToFederate::UpstreamDisconnected(federate),
            Control::DownstreamJoined(federate, start, PeerAddress { ip, port }) => {
                ToFederate::DownstreamConnected { federate, start, port, ip }
            }
            Control::DownstreamLeft(federate) => ToFederate::DownstreamDisconnected(federate),
        };
        self.write(frame);
    }

    fn end_delivery(&mut self, wants_receipt: bool, effects: &mut impl Effects) {
        if wants_receipt {
            self.output.owe_receipt();
            self.wrote(0, effects);
        }
    }
}

impl Machine for Session {
    type Input = ToSession;

    fn handle(&mut self, input: ToSession, effects: &mut impl Effects) {
        match input {
            ToSession::Close => self.phase = Phase::Closed,
            _ if matches!(self.phase, Phase::Draining | Phase::Closed) => {}
            ToSession::Deliver(delivery) => self.deliver(delivery, effects),
            ToSession::Callbacks { callbacks, wants_receipt } => {
                self.call_back(callbacks);
                self.end_delivery(wants_receipt, effects);
            }
            ToSession::Ieee(_) => {}
            ToSession::Pause(paused) => self.paused = paused,
            ToSession::Admit(..) if self.native.is_none() => {
                if let Phase::Handshake(step) = &mut self.phase
                    && let Step::Admission(federate) = **step
                {
                    **step = Step::Neighbours { acked: effects.now().uptime };
                    self.federate = Some(federate);
                    self.write(ToFederate::Ack);
                    self.resume(effects);
                }
            }
            ToSession::Admit(federate, ports) => match self.welcome(federate, ports, effects) {
                Ok(()) => self.resume(effects),
                Err(fault) => self.refuse(fault, effects),
            },
            ToSession::Start(start) => {
                let Start { start_ns, first, plan } = *start;
                if self.native.is_some() {
                    self.start_native(start_ns, plan, effects);
                } else {
                    self.write(ToFederate::Start { time_ns: start_ns, effective: first });
                    self.phase = Phase::Running;
                }
                self.resume(effects);
            }
            ToSession::Control(control) => self.control(control),
            ToSession::CloseWith(cause, reason) => {
                let frame = match cause {
                    CloseReason::FederationComplete => ToFederate::Reject(Rejection::WRONG_FEDERATION),
                    CloseReason::IdTaken => ToFederate::Reject(Rejection::ID_TAKEN),
                    CloseReason::UnknownFederate => ToFederate::Reject(Rejection::ID_OUT_OF_RANGE),
                    CloseReason::TooLate => ToFederate::Reject(Rejection::TOO_LATE),
                    CloseReason::Mismatch => ToFederate::Reject(Rejection::UNEXPECTED_MESSAGE),
                    CloseReason::Failed => ToFederate::Failed,
                };
                self.write_last(frame, &reason);
                self.drain();
            }
        }
    }

    /// Call it after any mail or input, before writing.
    fn settle(&mut self, effects: &mut impl Effects) {
        if !self.paused
            && !self.lagging
            && matches!(self.phase, Phase::Running)
            && let Some(threshold) = self.deferred_dnet.take()
        {
            self.got_dnet = self.native.is_none();
            self.write(ToFederate::Dnet(threshold));
        }
        if let Some(kind) = self.write_error {
            self.fail_output(kind, effects);
        }
        self.traffic.flush(effects);
    }
}
