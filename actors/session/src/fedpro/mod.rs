//! The session of an IEEE 1516 federate, which speaks the Federate Protocol.
//!
//! It outlives its connections, and it can join one execution after another. Its caller moves the bytes, carries out
//! each [`DirectoryRequest`], and passes mail while [`Session::is_in_execution`].

mod calls;
mod frame_reader;
mod link;
mod member;
mod sent_frames;
#[cfg(test)]
mod tests;

use std::collections::VecDeque;
use std::io::IoSlice;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
pub use calls::DirectoryRequest;
use link::{Incoming, Link};
use member::Member;
use tagline_config::Settings;
use tagline_core::messages::Mail;
use tagline_protocol::fedpro::{Api, Notice, ResumeRequest, ResumeStatus, SequenceNumber, SessionToken};
use tracing::debug;

use crate::session::{LINGER, MAX_READ, USUAL_READ, missed_window};
use crate::traffic_log::TrafficLog;

/// The largest frame before a connect has succeeded.
const MAX_FRAME_BEFORE_CONNECT: usize = 1 << 20;
/// The most calls and heartbeats before a connect has succeeded. The answer to each is kept for a resume.
const MAX_ANSWERS_BEFORE_CONNECT: u64 = 256;
/// What a frame may hold beyond `limits.payload`.
const FRAME_OVERHEAD: usize = 64 << 10;
/// The calls that may wait their turn, in bytes, before the connection is left unread.
const MAX_HELD_BYTES: usize = 1 << 20;
/// What a waiting call costs beyond its bytes.
const HELD_CALL_OVERHEAD: usize = 128;
/// Output is kept up to this many times `limits.backlog`. Back-pressure keeps a federate that reads far below that.
const BACKLOGS_KEPT: u64 = 4;

#[derive(Clone, Debug, PartialEq, Eq)]
enum ConnectionState {
    Attached,
    /// It has no connection, for this reason, and may be resumed.
    Detached(String),
    /// It cannot be resumed. What is left of its output is written, and its input is ignored.
    Closing,
    Closed,
}

/// A call that has no response yet.
#[derive(Clone, Copy, Debug)]
struct OpenCall {
    number: SequenceNumber,
    service: u32,
}

/// One federate's session.
#[derive(Debug)]
pub struct Session {
    settings: Arc<Settings>,
    peer: SocketAddr,
    link: Link,
    state: ConnectionState,
    /// The uptime from which the state's timeout counts. `None` stands for the next turn.
    since: Option<Duration>,
    resume_window: Duration,
    is_connected: bool,
    /// How many frames it had been sent when it last disconnected.
    sent_at_disconnect: u64,
    /// As the last connect has shown it.
    api: Api,
    /// Calls that wait for their turn, or for the end of a pause.
    held: VecDeque<(SequenceNumber, Bytes)>,
    held_bytes: usize,
    /// The call that all later ones wait for, since it can change what they mean or get the federate paused.
    awaited: Option<OpenCall>,
    request: Option<DirectoryRequest>,
    /// Whether bytes have come since the last write.
    has_unanswered_input: bool,
    member: Option<Member>,
    /// Mail for the execution that it is in, or has just left.
    outbox: Vec<Mail>,
    traffic: TrafficLog,
    warning: Option<String>,
}

impl Session {
    /// A session that has a connection to `peer`, and has accepted its first frame. `token` must be random.
    pub fn new(settings: Arc<Settings>, token: SessionToken, peer: SocketAddr) -> Self {
        Self {
            resume_window: settings.limits.resume_window,
            link: Link::new(token, max_kept(&settings)),
            traffic: TrafficLog::new(settings.record.is_some()),
            settings,
            peer,
            state: ConnectionState::Attached,
            since: None,
            is_connected: false,
            sent_at_disconnect: 0,
            api: Api::default(),
            held: VecDeque::new(),
            held_bytes: 0,
            awaited: None,
            request: None,
            has_unanswered_input: false,
            member: None,
            outbox: Vec::new(),
            warning: None,
        }
    }

    /// The id by which a resume names the session.
    pub fn token(&self) -> SessionToken {
        self.link.token()
    }

    /// Whether the federate has connected, and so has shown the secret.
    pub fn is_connected(&self) -> bool {
        self.is_connected
    }

    /// Whether it has use for its connection. If not, the caller closes that.
    pub fn is_attached(&self) -> bool {
        matches!(self.state, ConnectionState::Attached | ConnectionState::Closing)
    }

    /// Whether the connection should be read.
    pub fn wants_input(&self) -> bool {
        match self.state {
            // Heartbeats are answered as they are read, so they too must wait while the output is full.
            ConnectionState::Attached => self.held_bytes < MAX_HELD_BYTES && !self.is_output_full(),
            ConnectionState::Closing => true,
            ConnectionState::Detached(_) | ConnectionState::Closed => false,
        }
    }

    /// The latest warning since the last call. Anybody can cause these, so the caller limits how many it logs.
    pub fn take_warning(&mut self) -> Option<String> {
        self.warning.take()
    }

    /// How much to read in one turn.
    pub fn read_limit(&self) -> usize {
        (USUAL_READ + self.link.reader.missing()).min(MAX_READ)
    }

    /// Whether nothing follows the output that it has now.
    pub fn wants_half_close(&self) -> bool {
        self.state == ConnectionState::Closing
    }

    /// Whether it is over. Its last mail goes out with the next [`Self::flush`].
    pub fn is_finished(&self) -> bool {
        self.state == ConnectionState::Closed
    }

    /// Takes bytes from the connection.
    pub fn receive(&mut self, mut bytes: &[u8]) {
        self.has_unanswered_input |= !bytes.is_empty();
        while self.state == ConnectionState::Attached {
            match self.link.next(&mut bytes, self.frame_limit()) {
                Ok(None) => return,
                Ok(Some(Incoming::Call(number, body))) => {
                    self.held_bytes += body.len() + HELD_CALL_OVERHEAD;
                    self.held.push_back((number, body));
                    // A connect raises the limit for the frame behind it.
                    if !self.is_connected {
                        self.run_calls();
                    }
                }
                Ok(Some(Incoming::Handled(callback))) => self.note_handled(callback),
                Ok(Some(Incoming::Gap)) => self.detach("its client skipped a frame"),
                Ok(Some(Incoming::Terminated)) => {
                    self.end(ConnectionState::Closing, "it ended its session without resigning");
                }
                Err(error) => self.evict_with_warning(&error.to_string()),
            }
        }
    }

    /// How many bytes wait for the connection.
    pub fn unwritten_len(&self) -> usize {
        self.link.output.unwritten_len()
    }

    /// Those bytes, in order.
    pub fn unwritten(&self) -> impl Iterator<Item = IoSlice<'_>> {
        self.link.output.unwritten()
    }

    /// The connection has taken this many of them.
    pub fn wrote(&mut self, count: usize) {
        self.has_unanswered_input = false;
        self.link.output.wrote(count);
    }

    /// Whether bytes have come that no write will soon follow. The caller then has TCP acknowledge them at once.
    ///
    /// FedProClient's C++ client leaves Nagle's algorithm on. Its next call would wait behind a callback's response
    /// until a delayed acknowledgement came, which takes 40 ms on Linux.
    pub fn take_unanswered_input(&mut self) -> bool {
        self.member.as_ref().is_none_or(Member::is_idle) && std::mem::take(&mut self.has_unanswered_input)
    }

    /// The connection is gone. The federate has `limits.resume_window` to come back.
    pub fn detach(&mut self, reason: &str) {
        match self.state {
            ConnectionState::Attached => {
                debug!("the connection from {} ended: {reason}", self.peer);
                self.set_state(ConnectionState::Detached(reason.into()));
            }
            ConnectionState::Closing => self.state = ConnectionState::Closed,
            ConnectionState::Detached(_) | ConnectionState::Closed => {}
        }
    }

    /// Goes on over a new connection. The caller must not read the old one again. After a refusal, the session is
    /// over or ending, and the caller gives the status to the new connection.
    pub fn resume(&mut self, request: ResumeRequest, peer: SocketAddr) -> Result<(), ResumeStatus> {
        if matches!(self.state, ConnectionState::Closing | ConnectionState::Closed) {
            return Err(ResumeStatus::UnknownSession);
        }
        if self.link.resume(request).is_err() {
            let reason = "it cannot resume, since frames that were missed are no longer kept; \
                          a federate that sends without waiting needs a larger messageQueue.size";
            self.end(ConnectionState::Closed, reason);
            return Err(ResumeStatus::TooLittleKept);
        }
        debug!("the session of {} goes on from {peer}", self.peer);
        self.peer = peer;
        self.set_state(ConnectionState::Attached);
        Ok(())
    }

    /// From now on, the session ends with its connection.
    pub fn stop_waiting_for_resumes(&mut self) {
        self.resume_window = Duration::ZERO;
    }

    /// Ends the session, and tells the federate why if it can still hear.
    pub fn evict(&mut self, reason: &str) {
        match self.state {
            // A client that is told that its session is terminated stops reading, and its open call hangs.
            ConnectionState::Attached => {
                if self.is_connected {
                    self.send_notice(&Notice::ConnectionLost(reason.into()));
                }
                self.end(ConnectionState::Closing, reason);
            }
            ConnectionState::Detached(_) => self.end(ConnectionState::Closed, reason),
            ConnectionState::Closing | ConnectionState::Closed => {}
        }
    }

    /// Runs the calls whose turn has come, and acts on a deadline that has passed.
    pub fn settle(&mut self, uptime: Duration) {
        self.run_calls();
        if !self.is_connected
            && self.state == ConnectionState::Attached
            && self.link.output.last_number() - self.sent_at_disconnect > MAX_ANSWERS_BEFORE_CONNECT
        {
            self.evict_with_warning(&format!("it sent over {MAX_ANSWERS_BEFORE_CONNECT} frames without connecting"));
        }
        self.since.get_or_insert(uptime);
        if self.deadline().is_some_and(|deadline| deadline <= uptime) {
            self.time_out();
            self.since.get_or_insert(uptime);
        }
    }

    /// The uptime at which to call [`Self::settle`] even if nothing has happened.
    pub fn deadline(&self) -> Option<Duration> {
        let timeout = match self.state {
            ConnectionState::Closed => return None,
            ConnectionState::Closing => LINGER,
            ConnectionState::Detached(_) if self.resume_window.is_zero() => Duration::ZERO,
            _ if !self.is_connected => self.settings.limits.handshake_timeout,
            ConnectionState::Attached => return None,
            ConnectionState::Detached(_) => self.resume_window,
        };
        Some(self.since.map_or(Duration::ZERO, |since| since.saturating_add(timeout)))
    }

    fn evict_with_warning(&mut self, reason: &str) {
        self.warning = Some(format!("ended the session of {}: {reason}", self.peer));
        self.evict(reason);
    }

    fn is_output_full(&self) -> bool {
        self.unwritten_len() > max_kept(&self.settings)
    }

    fn time_out(&mut self) {
        match &self.state {
            ConnectionState::Attached => self.evict("it did not connect within limits.handshake_timeout"),
            ConnectionState::Detached(cause) => {
                let reason = missed_window(cause, self.resume_window);
                self.end(ConnectionState::Closed, &reason);
            }
            ConnectionState::Closing | ConnectionState::Closed => self.state = ConnectionState::Closed,
        }
    }

    fn set_state(&mut self, state: ConnectionState) {
        // Resuming gives a stranger no more time to connect.
        if self.is_connected {
            self.since = None;
        }
        let was_attached = self.is_attached();
        self.state = state;
        if was_attached != self.is_attached() {
            self.report_reconnecting();
        }
    }

    /// A federate that is still joined is lost, for `reason`.
    fn end(&mut self, state: ConnectionState, reason: &str) {
        self.abandon_execution(reason);
        self.state = state;
        self.since = None;
        self.held.clear();
        self.held_bytes = 0;
        self.awaited = None;
        self.request = None;
    }

    fn frame_limit(&self) -> usize {
        if self.is_connected {
            // The Java client takes no frame of 2 GiB, and a callback is a little longer than its call.
            self.settings.limits.payload.min(1 << 30) as usize + FRAME_OVERHEAD
        } else {
            MAX_FRAME_BEFORE_CONNECT
        }
    }
}

fn max_kept(settings: &Settings) -> usize {
    usize::try_from(settings.limits.backlog.saturating_mul(BACKLOGS_KEPT)).unwrap_or(usize::MAX).max(MAX_HELD_BYTES)
}
