//! The part of a native session that lets it outlive its connections.
//!
//! A connection that names a session is greeted by a [`Session`] of its own. Whoever owns the transports then looks up
//! its [`resume_request`](Session::resume_request), and either moves the transport to the session that it names, or calls
//! [`continue_join`](Session::continue_join).

use std::io::ErrorKind;
use std::time::Duration;

use tagline_core::Effects;
use tagline_core::messages::{ResumeEvent, SessionEvent};
use tagline_protocol::lf::auth::Mac;
use tagline_protocol::nanoseconds;
use tagline_protocol::native::resume::{Attached, GOODBYE, Received, SessionClaim, Token};
use tagline_protocol::native::{self, ToClient};

use super::{Session, SessionState};
use crate::codec::Codec;

/// How long a session whose part is over waits for its federate to take the last frames.
pub(crate) const LINGER: Duration = Duration::from_secs(2);
/// Why a resume is refused if nothing is known of its session.
pub(crate) const UNKNOWN_SESSION: &str = "its session has ended, so it cannot resume";

/// Why a federate is lost whose connection ended for `cause`.
pub(crate) fn missed_window(cause: &str, window: Duration) -> String {
    format!("{cause}, and it did not resume within limits.resume_window ({window:?})")
}

/// What a client that has shown the secret asks of the session that it names.
#[derive(Clone, Copy, Debug)]
pub struct ResumeRequest {
    pub(crate) session: SessionClaim,
    pub(crate) received: u64,
    /// The answer to its challenge.
    pub(crate) proof: Mac,
    pub(crate) is_direct: bool,
}

impl ResumeRequest {
    /// The session that it names.
    pub fn token(&self) -> Token {
        self.session.token
    }
}

/// What a session that can resume knows beyond any other.
#[derive(Clone, Debug)]
pub(super) struct Resumption {
    pub(super) received: Received,
    window: Duration,
    connection: ConnectionState,
    /// The last bytes that have come since its part has been over.
    last_input: [u8; GOODBYE.len()],
}

/// What starts anew with each connection.
#[derive(Clone, Debug, Default)]
struct ConnectionState {
    attempt: u64,
    is_direct: bool,
    read_error: Option<ErrorKind>,
    write_error: Option<ErrorKind>,
    /// The uptime of the first of those errors.
    cut_at: Option<Duration>,
    /// Once the session's part is over, the uptime since which nothing has been written.
    idle_since: Option<Duration>,
}

impl ConnectionState {
    fn new(request: &ResumeRequest) -> Self {
        Self { attempt: request.session.attempt, is_direct: request.is_direct, ..Self::default() }
    }

    /// With no proxy between, only the federate's process sends a FIN. A client that means to resume sends a reset.
    fn was_closed_by_federate(&self) -> bool {
        // A socket reports a reset once, and after that looks as if it had been closed. So only the first error counts.
        let errors = (self.read_error, self.write_error);
        self.is_direct && matches!(errors, (Some(ErrorKind::UnexpectedEof), None) | (None, Some(ErrorKind::BrokenPipe)))
    }
}

impl Resumption {
    pub fn can_read(&self) -> bool {
        self.connection.read_error.is_none()
    }

    pub fn cut_at(&self) -> Option<Duration> {
        self.connection.cut_at
    }

    pub fn deadline(&self) -> Option<Duration> {
        let window_end = self.connection.cut_at.map(|uptime| uptime.saturating_add(self.window));
        window_end.into_iter().chain(self.connection.idle_since.map(|uptime| uptime + LINGER)).min()
    }
}

impl Session {
    /// Present while the handshake waits for the caller to look up the session that the client has named.
    #[inline]
    pub fn resume_request(&self) -> Option<ResumeRequest> {
        match &self.codec {
            Codec::Native(codec) if self.state == SessionState::Open => codec.resume_request(),
            _ => None,
        }
    }

    /// The session of the [`resume_request`](Self::resume_request) exists, and has been given the transport.
    pub fn hand_over(&mut self) {
        self.state = SessionState::Closed;
    }

    /// It does not exist. Returns whether this one has become it, as it does if the client asked to join.
    pub fn continue_join(&mut self, effects: &mut impl Effects) -> bool {
        let (Some(request), Codec::Native(codec)) = (self.resume_request(), &mut self.codec) else { return false };
        if let Err(ending) = codec.continue_join(&mut self.context, effects) {
            self.end(ending, effects);
            return false;
        }
        let mut received = Received::default();
        received.add(self.input.undecoded.len());
        let window = self.context.settings.limits.resume_window;
        let connection = ConnectionState::new(&request);
        self.resumption = Some(Box::new(Resumption { received, window, connection, last_input: Default::default() }));
        self.context.output.begin_keeping(&self.attached_frame(&request, 0));
        self.context.notify(SessionEvent::Resume(ResumeEvent::Enabled), effects);
        // The connection may have ended behind the join.
        if let Some(kind) = self.write_error.take() {
            self.fail_output(kind, effects);
        }
        if let Some(kind) = self.input.end.take() {
            self.end_input(kind, effects);
        }
        true
    }

    /// Goes on over a new transport. The caller must not read the old one again.
    ///
    /// A refusal changes nothing, and holds the last frame for the new transport.
    pub fn resume(&mut self, request: ResumeRequest, effects: &mut impl Effects) -> Result<(), Vec<u8>> {
        let refusal = |reason: &str| encoded(&ToClient::Error(reason));
        let Some(resumption) = self.resumption.as_mut().filter(|_| self.state != SessionState::Closed) else {
            return Err(refusal(UNKNOWN_SESSION));
        };
        if request.session.attempt <= resumption.connection.attempt {
            return Err(refusal("its session has a later connection"));
        }
        let received = resumption.received.report();
        let attached = self.attached_frame(&request, received);
        if self.has_said_goodbye() {
            self.context.output.replace(attached);
        } else {
            let replay = self.context.output.replay(request.received, attached);
            replay.map_err(|error| refusal(&format!("it cannot resume, since {error}")))?;
        }
        if let Some(resumption) = &mut self.resumption {
            resumption.connection = ConnectionState::new(&request);
        }
        self.context.notify(SessionEvent::Resume(ResumeEvent::Resumed), effects);
        Ok(())
    }

    /// Whether its connection has failed, and it waits for another. Nothing may be written until then.
    #[inline]
    pub fn is_reconnecting(&self) -> bool {
        self.resumption.as_ref().is_some_and(|resumption| resumption.cut_at().is_some())
    }

    /// Counts input that has been handled.
    pub(super) fn note_received(&mut self, bytes: &[u8]) {
        let Some(resumption) = &mut self.resumption else { return };
        resumption.received.add(bytes.len());
        // A client that is dismissed may be in the middle of any frame, so its `goodbye` is known by its bytes alone.
        if self.state == SessionState::Draining {
            let fresh = &bytes[bytes.len().saturating_sub(GOODBYE.len())..];
            resumption.last_input.copy_within(fresh.len().., 0);
            resumption.last_input[GOODBYE.len() - fresh.len()..].copy_from_slice(fresh);
            if resumption.last_input == GOODBYE {
                self.state = SessionState::Closed;
            }
        }
    }

    /// Takes the failure of a read or of a write. Returns `false` if the session cannot resume.
    pub(super) fn note_cut(
        &mut self,
        read_error: Option<ErrorKind>,
        write_error: Option<ErrorKind>,
        effects: &mut impl Effects,
    ) -> bool {
        let Some(resumption) = &mut self.resumption else { return false };
        let connection = &mut resumption.connection;
        connection.read_error = connection.read_error.or(read_error);
        connection.write_error = connection.write_error.or(write_error);
        if connection.was_closed_by_federate() || resumption.window.is_zero() {
            self.give_up(effects);
        } else if connection.cut_at.is_none() {
            connection.cut_at = Some(effects.now().uptime);
            self.context.notify(SessionEvent::Resume(ResumeEvent::CutOff), effects);
        }
        true
    }

    /// From now on, the session ends with its connection.
    pub(super) fn stop_waiting(&mut self) {
        if let Some(resumption) = &mut self.resumption {
            resumption.window = Duration::ZERO;
        }
    }

    /// Its federate is still taking the last frames.
    pub(super) fn restart_linger(&mut self, effects: &impl Effects) {
        if let Some(resumption) = &mut self.resumption {
            resumption.connection.idle_since = Some(effects.now().uptime);
        }
    }

    /// Asks the client to acknowledge all output so far, since a receipt waits for that.
    pub(super) fn request_ack(&mut self) {
        if self.resumption.is_some() {
            native::encode(&ToClient::AckRequest, self.context.output.tail());
        }
    }

    /// Writes an `ack` if one is due, and acts on a deadline that has passed.
    pub(super) fn settle_resumption(&mut self, effects: &mut impl Effects) {
        let Some(resumption) = &mut self.resumption else { return };
        if self.state != SessionState::Open {
            resumption.connection.idle_since.get_or_insert(effects.now().uptime);
        } else if let Some(count) = resumption.received.report_if_due(!self.context.output.is_empty()) {
            native::encode(&ToClient::Ack(count), self.context.output.tail());
        }
        if resumption.deadline().is_some_and(|deadline| deadline <= effects.now().uptime) {
            if self.state == SessionState::Open {
                self.input.has_missed_window = !resumption.window.is_zero();
                self.give_up(effects);
            } else {
                self.state = SessionState::Closed;
            }
        }
        if self.context.output.take_due_receipt() {
            self.send_receipt(effects);
        }
    }

    /// Meets the errors of its connection as a session that cannot resume does.
    fn give_up(&mut self, effects: &mut impl Effects) {
        let Some(resumption) = self.resumption.take() else { return };
        let ConnectionState { read_error, write_error, .. } = resumption.connection;
        self.context.output.stop_keeping();
        self.fail_output(write_error.unwrap_or(ErrorKind::BrokenPipe), effects);
        if let Some(kind) = read_error {
            self.end_input(kind, effects);
        }
    }

    fn has_said_goodbye(&self) -> bool {
        matches!(&self.codec, Codec::Native(codec) if codec.has_said_goodbye)
    }

    fn attached_frame(&self, request: &ResumeRequest, received: u64) -> Vec<u8> {
        let limits = &self.context.settings.limits;
        encoded(&ToClient::Attached(Box::new(Attached {
            proof: request.proof,
            received,
            window_ns: nanoseconds(limits.resume_window).unsigned_abs(),
            dead_host_timeout_ns: nanoseconds(limits.dead_host_timeout).unsigned_abs(),
            direct: request.is_direct,
            over: self.has_said_goodbye(),
        })))
    }
}

fn encoded(frame: &ToClient<'_>) -> Vec<u8> {
    let mut bytes = Vec::new();
    native::encode(frame, &mut bytes);
    bytes
}
