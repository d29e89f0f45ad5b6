//! A native federate's end of a session that is cut and resumed, between its frames and the bytes of its socket.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use tagline_config::Settings;
use tagline_core::{Effects, SessionId};
use tagline_protocol::native::auth::{self, Nonce};
use tagline_protocol::native::resume::{ClientEnd, Resume, SessionClaim, Token};
use tagline_protocol::native::{self, FromClient, Route, ToClient};
use tagline_session::{ResumeRequest, Session};

use crate::actor::fingerprint;

/// What the first connection of each session claims.
pub const FIRST_CLAIM: SessionClaim = SessionClaim { token: Token([1; 16]), attempt: 1 };

/// Direct and between two hosts, so that the session can resume and a crash is still found at once.
pub fn route() -> Route {
    Route::new(([10, 0, 0, 2], 1).into(), ([10, 0, 0, 1], 1).into())
}

/// It begins when the RTI has taken the join.
#[derive(Clone, Debug)]
pub struct Line {
    end: ClientEnd,
    attempt: u64,
    state: LineState,
    /// How many of the bytes that the client has yet to take are counted as received.
    counted: usize,
}

#[derive(Clone, Debug, PartialEq, Eq)]
enum LineState {
    /// With what has come of the `attached` frame.
    Greeting(Vec<u8>),
    Attached,
    /// Whether the RTI's end is still to be told of the reset.
    Cut {
        owes_reset: bool,
    },
}

impl Line {
    pub fn new() -> Self {
        Self {
            end: ClientEnd::default(),
            attempt: FIRST_CLAIM.attempt,
            state: LineState::Greeting(Vec::new()),
            counted: 0,
        }
    }

    pub fn is_attached(&self) -> bool {
        self.state == LineState::Attached
    }

    pub fn is_cut(&self) -> bool {
        matches!(self.state, LineState::Cut { .. })
    }

    pub fn owes_reset(&self) -> bool {
        self.state == LineState::Cut { owes_reset: true }
    }

    pub fn note_reset(&mut self) {
        self.state = LineState::Cut { owes_reset: false };
    }

    pub fn wants_to_resume(&self) -> bool {
        self.is_cut() && !self.end.has_said_goodbye()
    }

    /// Takes the client's `frames`, and writes what it can to `up`.
    pub fn send(&mut self, mut frames: Vec<u8>, up: &mut Vec<u8>) {
        self.end.send(&mut frames);
        while let Some(bytes) = self.end.next_write().filter(|_| self.state == LineState::Attached) {
            up.extend_from_slice(bytes);
            self.end.wrote(bytes.len());
        }
    }

    /// Takes what the RTI has written, and passes the session's bytes on to `down`.
    pub fn deliver(&mut self, bytes: &[u8], down: &mut Vec<u8>, up: &mut Vec<u8>) {
        let LineState::Greeting(greeting) = &mut self.state else { return down.extend_from_slice(bytes) };
        greeting.extend_from_slice(bytes);
        let Some((frame, size)) = native::decode(greeting, usize::MAX).expect("the RTI writes whole frames") else {
            return;
        };
        let ToClient::Attached(attached) = frame else { panic!("{frame:?} came before `attached`") };
        self.end.resume(&attached).expect("the client keeps all that the RTI lacks");
        down.extend_from_slice(&greeting[size..]);
        self.state = LineState::Attached;
        self.send(Vec::new(), up);
    }

    /// The client has taken `count` bytes, which may have ended with a frame that is about the session itself.
    pub fn note_taken(&mut self, count: usize, frame: Option<ToClient<'_>>, up: &mut Vec<u8>) {
        self.end.note_received(count.saturating_sub(self.counted));
        self.counted = self.counted.saturating_sub(count);
        match frame {
            Some(ToClient::Ack(count)) => self.end.note_ack(count),
            Some(ToClient::AckRequest) => self.end.note_ack_request(),
            Some(_) => self.end.say_goodbye(),
            None => {}
        }
        self.send(Vec::new(), up);
    }

    /// Of what is in `down`, the first `arrived` bytes have come, and so have all that were counted before.
    pub fn cut(&mut self, down: &mut Vec<u8>, arrived: usize) {
        down.truncate(arrived.max(self.counted));
        self.end.note_received(down.len() - self.counted);
        self.counted = down.len();
        self.state = LineState::Cut { owes_reset: true };
    }

    /// Goes through the handshake of a new connection.
    pub fn reconnect(
        &mut self,
        settings: &Arc<Settings>,
        link: SessionId,
        effects: &mut impl Effects,
    ) -> ResumeRequest {
        self.attempt += 1;
        self.state = LineState::Greeting(Vec::new());
        let (session, received, nonce) =
            (SessionClaim { attempt: self.attempt, ..FIRST_CLAIM }, self.end.received(), Nonce::default());
        let proof = auth::resume_proof(settings.secret(), nonce, nonce, session, received);
        let mut bytes = vec![native::MAGIC];
        native::encode(
            &FromClient::Reconnect { version: native::VERSION, federation: &settings.federation },
            &mut bytes,
        );
        native::encode(
            &FromClient::Resume(Box::new(Resume { session, received, nonce, proof, route: Some(route()) })),
            &mut bytes,
        );
        let mut greeter = Session::new(settings.clone(), link, nonce);
        greeter.set_route(route());
        greeter.receive(&bytes, false, effects);
        greeter.resume_request().expect("the proof is right")
    }
}

impl Hash for Line {
    fn hash<H: Hasher>(&self, state: &mut H) {
        fingerprint(self).hash(state);
    }
}
