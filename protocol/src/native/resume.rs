//! Lets a session outlive its connections. Each end counts the bytes that it has received, and keeps those that it
//! has sent until the other's count covers them.

use std::{fmt, mem};

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::auth::Nonce;
use super::{FromClient, LENGTH_SIZE, Route, encode};
use crate::COPY_LIMIT;
use crate::history::{CannotReplay, History};
use crate::lf::auth::Mac;

/// The bytes of a `goodbye`, from either end.
pub const GOODBYE: [u8; 12] = *b"\x08\0\0\0\xa7goodbye";
/// Far more than sockets and proxies hold, so the peer has any written byte that is older.
pub const MAX_KEPT: u64 = 64 << 20;
/// After this many bytes an `ack` goes with other output.
const ACK_WITH_OUTPUT: u64 = 2 << 10;
/// After this many it is worth a write of its own.
const ACK_ALONE: u64 = 128 << 10;
/// The first writes after a resume.
const LEAST_WRITE: usize = 512;
/// From here on a connection has shown that it can carry the largest TLS record.
const PROVEN_BYTES: usize = 128 << 10;

/// Names a session. The client draws it at random, and tells only the RTI.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Token(#[serde(with = "serde_bytes")] pub [u8; 16]);

impl fmt::Debug for Token {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Token(..)")
    }
}

/// Says which session a connection is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SessionClaim {
    /// The session.
    pub token: Token,
    /// It rises with each connection, so that one which was held up on its way cannot displace a later one.
    pub attempt: u64,
}

/// A client's request to go on over this connection.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Resume {
    /// Its session.
    pub session: SessionClaim,
    /// How many of the session's bytes it has.
    pub received: u64,
    /// Its challenge to the RTI.
    #[serde(with = "serde_bytes")]
    pub nonce: Nonce,
    /// See [`resume_proof`](super::auth::resume_proof).
    #[serde(with = "serde_bytes")]
    pub proof: Mac,
    /// How it sees this connection.
    #[serde(default)]
    pub route: Option<Route>,
}

/// The RTI's word that the session's bytes follow on this connection.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Attached {
    /// See [`server_proof`](super::auth::server_proof).
    #[serde(with = "serde_bytes")]
    pub proof: Mac,
    /// How many of the session's bytes the RTI has.
    pub received: u64,
    /// How long the session may be without a connection.
    pub window_ns: u64,
    /// How long the RTI's host may leave TCP unanswered.
    pub dead_host_timeout_ns: u64,
    /// Whether no proxy is between the two ends.
    pub direct: bool,
    /// Whether the RTI has said `goodbye`. Then no bytes follow.
    pub over: bool,
}

/// Counts the bytes that one end has received, and says when to tell the other.
#[derive(Clone, Debug, Default)]
pub struct Received {
    count: u64,
    reported: u64,
    is_asked_for: bool,
}

impl Received {
    /// Counts more bytes.
    #[inline]
    pub fn add(&mut self, bytes: usize) {
        self.count += bytes as u64;
    }

    /// The count, which the caller tells the other end.
    pub fn report(&mut self) -> u64 {
        self.reported = self.count;
        self.is_asked_for = false;
        self.count
    }

    /// As [`report`](Self::report), if an `ack` is due. It is due sooner if there is other output.
    #[inline]
    pub fn report_if_due(&mut self, has_output: bool) -> Option<u64> {
        let threshold = if has_output { ACK_WITH_OUTPUT } else { ACK_ALONE };
        (self.is_asked_for || self.count - self.reported >= threshold).then(|| self.report())
    }
}

/// Keeps the writes after a resume small, and lets them grow as the connection lasts.
///
/// Part of a TLS record is of no use, so a link that keeps failing would never get a large one through.
#[derive(Clone, Copy, Debug)]
pub struct WriteLimit {
    written: usize,
}

impl WriteLimit {
    /// For a session's first connection.
    pub const NONE: Self = Self { written: PROVEN_BYTES };
    /// For each later one.
    pub const AFTER_RESUME: Self = Self { written: 0 };

    /// The most bytes for the next write.
    #[inline]
    pub fn bytes(self) -> usize {
        if self.written >= PROVEN_BYTES { usize::MAX } else { (self.written / 8).max(LEAST_WRITE) }
    }

    /// The connection has taken this many bytes.
    #[inline]
    pub fn wrote(&mut self, count: usize) {
        self.written = self.written.saturating_add(count);
    }
}

/// Whether `bytes` begin with an `ack`, an `ack_request` or a `goodbye`, as [`encode`] writes them.
#[inline]
pub fn begins_with_resume_frame(bytes: &[u8]) -> bool {
    let body = bytes.get(LENGTH_SIZE..).unwrap_or_default();
    body.starts_with(b"\x81\xa3ack") || body.starts_with(b"\xaback_request") || bytes.starts_with(&GOODBYE)
}

/// A client's end of a session that can resume. It does no I/O.
#[derive(Clone, Debug)]
pub struct ClientEnd {
    /// It always ends with a whole frame.
    output: History,
    limit: WriteLimit,
    received: Received,
    has_said_goodbye: bool,
}

impl Default for ClientEnd {
    fn default() -> Self {
        Self {
            output: History::default(),
            limit: WriteLimit::NONE,
            received: Received::default(),
            has_said_goodbye: false,
        }
    }
}

impl ClientEnd {
    /// Takes all of `frames`, which may be empty, and adds an `ack` if one is due.
    #[inline]
    pub fn send(&mut self, frames: &mut Vec<u8>) {
        if self.has_said_goodbye {
            return frames.clear();
        }
        if let Some(count) = self.received.report_if_due(!frames.is_empty()) {
            encode(&FromClient::Ack(count), self.output.tail_with_room(size_of::<u128>() + LENGTH_SIZE));
        }
        if frames.len() > COPY_LIMIT {
            self.output.share(Bytes::from(mem::take(frames)));
        } else {
            self.output.extend(frames);
            frames.clear();
        }
    }

    /// Sends the session's last bytes, after the RTI's `goodbye` or `error`.
    pub fn say_goodbye(&mut self) {
        if !mem::replace(&mut self.has_said_goodbye, true) {
            self.output.extend(&GOODBYE);
        }
    }

    /// Whether it has.
    pub fn has_said_goodbye(&self) -> bool {
        self.has_said_goodbye
    }

    /// The bytes for the next write, unless all are written.
    #[inline]
    pub fn next_write(&self) -> Option<&[u8]> {
        self.output.unwritten().next().map(|chunk| &chunk[..chunk.len().min(self.limit.bytes())])
    }

    /// The connection has taken this many of them.
    #[inline]
    pub fn wrote(&mut self, count: usize) {
        self.output.wrote(count);
        self.output.acknowledge(self.output.written().saturating_sub(MAX_KEPT));
        self.limit.wrote(count);
    }

    /// Counts bytes that have been read from the connection.
    #[inline]
    pub fn note_received(&mut self, count: usize) {
        self.received.add(count);
    }

    /// Takes the RTI's `ack`.
    pub fn note_ack(&mut self, count: u64) {
        self.output.acknowledge(count);
    }

    /// Takes the RTI's `ack_request`. The next [`send`](Self::send) answers it.
    pub fn note_ack_request(&mut self) {
        self.received.is_asked_for = true;
    }

    /// For [`Resume::received`]. Nothing more may be read from the old connection.
    pub fn received(&self) -> u64 {
        self.received.count
    }

    /// How many bytes are known to have arrived, at both ends together.
    pub fn progress(&self) -> u64 {
        self.received.count + self.output.acknowledged()
    }

    /// Goes on over a new connection.
    pub fn resume(&mut self, attached: &Attached) -> Result<(), CannotReplay> {
        self.output.rewind(attached.received)?;
        self.received.report();
        self.limit = WriteLimit::AFTER_RESUME;
        if attached.over {
            self.say_goodbye();
        }
        Ok(())
    }
}
