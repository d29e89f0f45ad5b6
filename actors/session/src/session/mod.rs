//! The Connection actor's logic: all that the RTI keeps of one federate's connection, apart from the transport.

mod resume;
#[cfg(test)]
mod tests;

use std::io::ErrorKind;
use std::mem;
use std::sync::Arc;
use std::time::Duration;

pub use resume::ResumeRequest;
use resume::Resumption;
pub(crate) use resume::{LINGER, UNKNOWN_SESSION, missed_window};
use tagline_config::{SchedulerKind, Settings};
use tagline_core::messages::{Control, Ending, HlaInput, Mail, SessionEvent, TagInput, ToSession};
use tagline_core::status::SessionStatus;
use tagline_core::{Effects, Machine, SessionId};
use tagline_protocol::lf::auth::Mac;
use tagline_protocol::native::Route;
use tagline_protocol::native::auth::Nonce;

use crate::codec::{Codec, Context, Progress};
use crate::last_read::LastRead;
use crate::output::Output;

/// The most to read from one transport in one turn.
pub const MAX_READ: usize = 256 << 10;
/// The most to read outside a large payload, so that the reports of one read stay in the cache.
pub(crate) const USUAL_READ: usize = 32 << 10;
const MIN_READ: usize = 256;
/// A sender is paused only after a read. One read from each comes to this part of the backlog limit, on the wire.
const READ_SHARE: u64 = 2;

/// One federate's handshake, framing and output queue, in whichever protocol it speaks.
///
/// Besides passing on mail, whoever owns the transport reads while [`wants_input`](Self::wants_input), writes
/// [`output`](Self::output) unless it [`is_reconnecting`](Self::is_reconnecting), half-closes once [`wants_half_close`](Self::wants_half_close), and calls
/// [`close`](Self::close) once [`is_finished`](Self::is_finished).
#[derive(Clone, Debug)]
pub struct Session {
    context: Context,
    codec: Codec,
    state: SessionState,
    input: Input,
    write_error: Option<ErrorKind>,
    /// Only a native session can have this. It holds the errors of the connection until the session gives up.
    resumption: Option<Box<Resumption>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum SessionState {
    Open,
    /// Its part is over. Closing with unread input would send a reset, so input is read and dropped.
    Draining,
    Closed,
}

/// How far the reading has come.
#[derive(Clone, Debug, Default)]
struct Input {
    /// The start of a frame, or all that has come since the codec was `blocked`.
    undecoded: Vec<u8>,
    /// The next frame must wait for mail.
    blocked: bool,
    /// The scheduler has asked for no more.
    paused: bool,
    /// The transport held more than the last read took.
    lagging: bool,
    /// Why the stream has ended.
    end: Option<ErrorKind>,
    /// The session has waited in vain for a resume.
    has_missed_window: bool,
    /// Once the federate's process has failed.
    last_read: Option<LastRead>,
}

impl Session {
    /// A session whose peer has yet to say anything. `nonce` must be unpredictable.
    pub fn new(settings: Arc<Settings>, session_id: SessionId, nonce: Nonce) -> Self {
        Self {
            codec: Codec::new(&settings),
            context: Context::new(settings, session_id, nonce),
            state: SessionState::Open,
            input: Input::default(),
            write_error: None,
            resumption: None,
        }
    }

    /// Says which connection it has, before any input. Without this, a proxy is assumed.
    pub fn set_route(&mut self, route: Route) {
        self.context.route = Some(Box::new(route));
    }

    /// The key of the shared memory that the output offers. That must be ready before the output is written.
    #[inline]
    pub fn take_shared_memory_key(&mut self) -> Option<Box<Mac>> {
        self.context.shared_memory_key.take()
    }

    /// Those of its run.
    pub fn settings(&self) -> &Settings {
        &self.context.settings
    }

    /// The address of its mail.
    pub fn session_id(&self) -> SessionId {
        self.context.session_id
    }

    /// Brings the federate's entry in `statuses` up to date.
    #[inline]
    pub fn note_status(&mut self, statuses: &mut Vec<SessionStatus>, last_read: impl Fn() -> Duration) {
        if let Some(federate) = self.context.federate {
            let (output, is_open) = (&self.context.output, self.state == SessionState::Open);
            // A federate that owes an `ack` holds its senders up as one does whose socket is full.
            let kept_bytes = if is_open { output.kept_len() } else { 0 };
            let overdue_bytes = if output.owes_receipt() { kept_bytes } else { 0 };
            self.context.traffic.note_status(statuses, federate, output.len() + overdue_bytes, last_read);
            let status = &mut statuses[federate.index()];
            status.kept_bytes = kept_bytes - overdue_bytes;
            status.is_reconnecting = is_open && self.is_reconnecting();
        }
    }

    /// Whether to read now.
    pub fn wants_input(&self) -> bool {
        self.can_read() && !self.input.paused && !self.input.blocked && self.state != SessionState::Closed
    }

    /// How much to read in one turn, so that all federates together cannot get far beyond the backlog limit.
    pub fn read_limit(&self) -> usize {
        let settings = &self.context.settings;
        let share = settings.limits.backlog / READ_SHARE / u64::from(settings.federates.max(1));
        let usual = usize::try_from(share).unwrap_or(USUAL_READ).clamp(MIN_READ, USUAL_READ);
        // A message must be stored whole anyway, so a large one is read at full speed.
        let rest_of_frame = self.codec.missing_bytes().unwrap_or(self.input.undecoded.len());
        usual.saturating_add(rest_of_frame).min(MAX_READ)
    }

    /// Takes one turn's input, which may be empty. `more_waiting` says that the transport may hold more.
    pub fn receive(&mut self, bytes: &[u8], more_waiting: bool, effects: &mut impl Effects) {
        self.note_read(bytes.len(), more_waiting);
        if bytes.is_empty() {
            return;
        }
        if self.state == SessionState::Open {
            self.take_input(bytes, effects);
        }
        if self.resumption.is_some() {
            self.note_received(bytes);
        }
    }

    /// Where a transport can append this many bytes of a large message, which spares them a copy.
    /// Call [`receive_directly`](Self::receive_directly) afterwards.
    #[inline]
    pub fn direct_buffer(&mut self) -> Option<(&mut Vec<u8>, usize)> {
        let message = self.codec.partial_bytes().filter(|message| message.missing() >= USUAL_READ)?;
        let limit = message.missing().min(MAX_READ);
        Some((message.buffer(), limit))
    }

    /// As [`receive`](Self::receive), for `length` bytes in the [`direct_buffer`](Self::direct_buffer).
    pub fn receive_directly(&mut self, length: usize, more_waiting: bool, effects: &mut impl Effects) {
        self.note_read(length, more_waiting);
        self.codec.note_direct_input(length);
        self.decode(&[], effects);
        if let Some(resumption) = &mut self.resumption {
            resumption.received.add(length);
        }
    }

    /// The stream has ended: by `UnexpectedEof` for an orderly close, or by the error of a read.
    pub fn end_input(&mut self, kind: ErrorKind, effects: &mut impl Effects) {
        if !self.note_cut(Some(kind), None, effects) {
            self.input.end = Some(kind);
            self.decode_stored(effects);
        }
    }

    /// What there is to write.
    pub fn output(&self) -> &Output {
        &self.context.output
    }

    /// The transport has taken this many bytes from the front of the output.
    pub fn wrote(&mut self, bytes: usize, effects: &mut impl Effects) {
        self.context.output.advance(bytes);
        if self.context.output.take_due_receipt() {
            self.send_receipt(effects);
        }
        if bytes > 0 && self.state == SessionState::Draining {
            self.restart_linger(effects);
        }
        if bytes > 0 && self.context.output.is_empty() {
            self.codec.note_all_written();
        }
    }

    /// Output is dropped from now on, unless the session can resume. The federate's last messages may still be
    /// unread, so only the end of its input declares it gone.
    pub fn fail_output(&mut self, kind: ErrorKind, effects: &mut impl Effects) {
        if !self.note_cut(None, Some(kind), effects) {
            self.write_error.get_or_insert(kind);
            self.wrote(self.context.output.len(), effects);
        }
    }

    /// Whether it has written its last byte, and the end of the stream must say so.
    pub fn wants_half_close(&self) -> bool {
        self.state == SessionState::Draining && self.context.output.is_empty() && self.resumption.is_none()
    }

    /// False once nothing more can be read or written.
    pub fn needs_transport(&self) -> bool {
        let can_write = self.write_error.is_none() && !self.is_reconnecting();
        !self.is_finished() && (self.can_read() || can_write)
    }

    /// Whether only [`close`](Self::close) is left to do.
    pub fn is_finished(&self) -> bool {
        self.state == SessionState::Closed || self.wants_half_close() && self.input.end.is_some()
    }

    /// Gives up on a connection that failed below the protocol, such as in its TLS handshake.
    pub fn abandon(&mut self, reason: String, effects: &mut impl Effects) {
        self.end(Ending::Error(reason), effects);
        self.state = SessionState::Closed;
    }

    /// Tells the Federation that the session is over. Nothing may be called after this.
    pub fn close(&mut self, effects: &mut impl Effects) {
        self.context.traffic.flush(effects);
        self.context.notify(SessionEvent::Closed, effects);
    }

    fn can_read(&self) -> bool {
        self.input.end.is_none() && self.resumption.as_ref().is_none_or(|resumption| resumption.can_read())
    }

    #[inline]
    fn take_input(&mut self, mut bytes: &[u8], effects: &mut impl Effects) {
        self.codec.note_input(&mut bytes);
        if self.input.undecoded.is_empty() {
            self.input.undecoded = self.decode(bytes, effects).to_vec();
        } else {
            self.input.undecoded.extend_from_slice(bytes);
            self.decode_stored(effects);
        }
    }

    #[inline]
    fn note_read(&mut self, length: usize, more_waiting: bool) {
        self.input.lagging = more_waiting;
        if let Some(last_read) = &mut self.input.last_read {
            last_read.note_read(length, more_waiting);
        }
    }

    /// Handles as much of `bytes` as can be handled now, and returns the rest.
    fn decode<'a>(&mut self, mut bytes: &'a [u8], effects: &mut impl Effects) -> &'a [u8] {
        match self.codec.decode(&mut bytes, &mut self.context, effects) {
            Progress::NeedsBytes => self.input.blocked = false,
            Progress::NeedsMail => self.input.blocked = true,
            Progress::Ended(ending) => {
                self.end(ending, effects);
                return &[];
            }
        }
        bytes
    }

    fn decode_stored(&mut self, effects: &mut impl Effects) {
        if self.state != SessionState::Open {
            return;
        }
        let stored = mem::take(&mut self.input.undecoded);
        let rest = self.decode(&stored, effects);
        self.input.undecoded = if rest.len() == stored.len() { stored } else { rest.to_vec() };
        if !self.input.blocked
            && let Some(kind) = self.input.end
        {
            let mut ending = self.describe_end(kind);
            if self.input.has_missed_window {
                ending = Ending::Error(missed_window(ending.reason(), self.context.settings.limits.resume_window));
            }
            self.end(ending, effects);
        }
    }

    fn describe_end(&self, kind: ErrorKind) -> Ending {
        use ErrorKind::{BrokenPipe, ConnectionAborted, ConnectionReset, UnexpectedEof};
        // A socket reports its error once, so a write may have taken it.
        let mut errors = [Some(kind), self.write_error].into_iter().flatten();
        match errors.find(|kind| !matches!(kind, UnexpectedEof | ConnectionReset | ConnectionAborted | BrokenPipe)) {
            Some(ErrorKind::InvalidData) => Ending::Error("its TLS stream is corrupt".into()),
            Some(kind) => Ending::Error(format!("its host stopped answering ({kind})")),
            None if self.codec.missing_bytes().is_some() || !self.input.undecoded.is_empty() => {
                Ending::Error("its connection ended in the middle of a message".into())
            }
            None => self.codec.ending_between_frames(),
        }
    }

    fn end(&mut self, ending: Ending, effects: &mut impl Effects) {
        if self.state == SessionState::Open {
            self.context.notify(SessionEvent::Ended { ending, got_dnet: self.codec.got_lf_dnet() }, effects);
            self.drain();
        }
    }

    fn drain(&mut self) {
        self.state = SessionState::Draining;
        self.input = Input { end: self.input.end, ..Input::default() };
        self.codec.drop_partial_input();
    }

    fn encode(&mut self, mail: ToSession, effects: &mut impl Effects) {
        let may_unblock = matches!(mail, ToSession::Admit(..) | ToSession::Start(_));
        let wants_receipt = match &mail {
            ToSession::Deliver(delivery) => delivery.wants_receipt,
            ToSession::Callbacks { wants_receipt, .. } => *wants_receipt,
            _ => false,
        };
        if let Err(ending) = self.codec.encode(mail, &mut self.context, effects) {
            self.end(ending, effects);
        } else if wants_receipt {
            self.context.output.owe_receipt();
            self.request_ack();
            self.wrote(0, effects);
        } else if may_unblock {
            self.decode_stored(effects);
        }
    }

    fn send_receipt(&self, effects: &mut impl Effects) {
        let Context { federate: Some(federate), session_id, .. } = self.context else { return };
        if self.context.settings.scheduler == SchedulerKind::Lbts {
            effects.send(Mail::HlaScheduler(HlaInput::Receipt { federate, session_id }));
        } else {
            effects.send(Mail::TagScheduler(TagInput::Receipt { federate, session_id }));
        }
    }
}

impl Machine for Session {
    type Input = ToSession;

    fn handle(&mut self, mail: ToSession, effects: &mut impl Effects) {
        match mail {
            ToSession::Close => self.state = SessionState::Closed,
            _ if self.state != SessionState::Open => {}
            ToSession::Pause(paused) => self.input.paused = paused,
            ToSession::StopWaiting => self.stop_waiting(),
            ToSession::EndIfCaughtUp => {
                self.stop_waiting();
                let is_behind = self.input.paused || self.input.lagging;
                if self.input.last_read.get_or_insert_default().check(is_behind) {
                    self.end(Ending::Disconnected, effects);
                }
            }
            ToSession::CloseWith(cause, reason) => {
                self.codec.dismiss(cause, &reason, &mut self.context);
                self.drain();
            }
            // The instance that waits for its place must not wait for a resume too.
            ToSession::Control(Control::MakeWay) => {
                self.stop_waiting();
                self.encode(mail, effects);
            }
            mail => self.encode(mail, effects),
        }
    }

    /// Call it after any mail or input, before writing.
    fn settle(&mut self, effects: &mut impl Effects) {
        if self.state == SessionState::Open {
            let has_unread_input = self.input.paused || self.input.lagging;
            self.codec.settle(has_unread_input, &mut self.context);
        }
        if self.resumption.is_some() {
            self.settle_resumption(effects);
        }
        if let Some(kind) = self.write_error {
            self.fail_output(kind, effects);
        }
        self.context.traffic.flush(effects);
    }

    #[inline]
    fn deadline(&self) -> Option<Duration> {
        self.resumption.as_ref()?.deadline()
    }
}
