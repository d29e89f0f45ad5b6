//! The session layer's frames. All integers are big-endian.

use std::fmt;

use bytes::{Buf, BufMut};

/// The length of a [`Header`].
pub const HEADER_LEN: usize = 24;
/// The only version of the session layer.
pub const VERSION: u32 = 1;

/// Stands for "no frame" wherever a sequence number is expected.
const NONE: u32 = 1 << 31;

/// Numbers the frames of one direction. It has 31 bits, and wraps to 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SequenceNumber(u32);

impl SequenceNumber {
    /// The number of the `count`th frame.
    pub const fn of(count: u64) -> Self {
        Self(count as u32 % NONE)
    }

    /// Reads a field that may hold no number.
    pub const fn from_wire(field: u32) -> Option<Self> {
        if field < NONE { Some(Self(field)) } else { None }
    }

    /// The field for a number, or for none.
    pub fn to_wire(number: Option<Self>) -> u32 {
        number.map_or(NONE, |number| number.0)
    }

    /// The count that has this number and is nearest to `known`. `None` if that would be negative.
    pub fn count_near(self, known: u64) -> Option<u64> {
        // The shifts extend the sign of a 31-bit difference.
        let difference = (self.0.wrapping_sub(known as u32) << 1).cast_signed() >> 1;
        known.checked_add_signed(difference.into())
    }
}

/// The session's id on the wire. Whoever knows it can resume the session, so it must reach no log.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct SessionToken(pub u64);

impl fmt::Debug for SessionToken {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("SessionToken(..)")
    }
}

/// What a frame is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FrameType {
    /// A federate opens a session.
    NewSession = 1,
    /// The RTI answers that with a [`SessionStatus`].
    NewSessionStatus = 2,
    /// A federate has had nothing to send for a while.
    Heartbeat = 3,
    /// The RTI answers that.
    HeartbeatResponse = 4,
    /// A federate ends its session.
    Terminate = 5,
    /// The RTI answers that.
    Terminated = 6,
    /// A federate continues its session on a new connection.
    ResumeRequest = 10,
    /// The RTI answers that with a [`ResumeStatus`].
    ResumeStatus = 11,
    /// A federate calls a service.
    Call = 20,
    /// The RTI answers that.
    CallResponse = 21,
    /// The RTI calls a federate back.
    Callback = 22,
    /// The federate has handled a callback.
    CallbackResponse = 23,
}

impl FrameType {
    fn from_wire(field: u32) -> Result<Self, FrameError> {
        Ok(match field {
            1 => Self::NewSession,
            2 => Self::NewSessionStatus,
            3 => Self::Heartbeat,
            4 => Self::HeartbeatResponse,
            5 => Self::Terminate,
            6 => Self::Terminated,
            10 => Self::ResumeRequest,
            11 => Self::ResumeStatus,
            20 => Self::Call,
            21 => Self::CallResponse,
            22 => Self::Callback,
            23 => Self::CallbackResponse,
            _ => return Err(FrameError::UnknownType(field)),
        })
    }

    /// Whether both sides keep such frames, and send them again after a resume.
    pub const fn is_replayed(self) -> bool {
        matches!(self, Self::Call | Self::CallResponse | Self::Callback | Self::CallbackResponse)
    }
}

/// The answer to a new session.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SessionStatus {
    /// The session is open.
    Success = 0,
    /// The federate asked for another version than [`VERSION`].
    BadVersion = 1,
    /// The RTI has too many sessions.
    OutOfResources = 2,
}

/// The answer to a resume.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ResumeStatus {
    /// Both sides now send again what the other has missed.
    Resumed = 0,
    /// The session has ended, or never was.
    UnknownSession = 1,
    /// One side no longer has a frame that the other has missed.
    TooLittleKept = 2,
}

/// Why bytes are no frame, or not one that may come now.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum FrameError {
    /// The size cannot hold the header, or the body of its type.
    #[error("it sent a frame of {0} bytes, which is too short")]
    TooShort(usize),
    /// The size is past the receiver's limit.
    #[error("it sent a frame of {size} bytes, and the limit is {limit}")]
    TooLong {
        /// What the header says.
        size: usize,
        /// The most that is accepted.
        limit: usize,
    },
    /// The protocol has no such type.
    #[error("it sent a frame of the unknown type {0}")]
    UnknownType(u32),
    /// The type exists, but not in this direction or at this point.
    #[error("it sent a {0:?} frame out of turn")]
    Unexpected(FrameType),
    /// A frame after the first has no sequence number.
    #[error("it sent a frame without a sequence number")]
    Unnumbered,
    /// A frame after the first has another session's id.
    #[error("it sent a frame of another session")]
    WrongSession,
}

/// What every frame starts with, but for its size.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Header {
    /// The frame's own number.
    pub number: Option<SequenceNumber>,
    /// 0 in a request for a new session.
    pub session: SessionToken,
    /// The last replayed type of frame that the sender had read. It can be out of date.
    pub last_received: Option<SequenceNumber>,
    /// What the frame is.
    pub frame_type: FrameType,
}

impl Header {
    /// Writes the header for a body of `words`, which it also writes, and `rest` more bytes.
    pub fn encode(&self, words: &[u32], rest: usize, out: &mut impl BufMut) {
        let size = HEADER_LEN + size_of_val(words) + rest;
        out.put_u32(size as u32);
        out.put_u32(SequenceNumber::to_wire(self.number));
        out.put_u64(self.session.0);
        out.put_u32(SequenceNumber::to_wire(self.last_received));
        out.put_u32(self.frame_type as u32);
        for &word in words {
            out.put_u32(word);
        }
    }
}

/// A whole frame.
#[derive(Clone, Copy, Debug)]
pub struct Frame<'a> {
    /// Its header.
    pub header: Header,
    /// The rest.
    pub body: &'a [u8],
}

impl<'a> Frame<'a> {
    /// The size of the frame that `bytes` start with, or `None` until they tell.
    pub fn size(mut bytes: &[u8], limit: usize) -> Result<Option<usize>, FrameError> {
        let Ok(size) = bytes.try_get_u32() else { return Ok(None) };
        match size as usize {
            size if size < HEADER_LEN => Err(FrameError::TooShort(size)),
            size if size > limit => Err(FrameError::TooLong { size, limit }),
            size => Ok(Some(size)),
        }
    }

    /// Reads the frame that is all of `bytes`.
    pub fn decode(bytes: &'a [u8]) -> Result<Self, FrameError> {
        let (header, body) = bytes.split_at_checked(HEADER_LEN).ok_or(FrameError::TooShort(bytes.len()))?;
        let mut fields = &header[size_of::<u32>()..];
        let number = SequenceNumber::from_wire(fields.get_u32());
        let session = SessionToken(fields.get_u64());
        let last_received = SequenceNumber::from_wire(fields.get_u32());
        let frame_type = FrameType::from_wire(fields.get_u32())?;
        Ok(Self { header: Header { number, session, last_received, frame_type }, body })
    }

    /// Takes the next integer off the body.
    pub fn take_word(&mut self) -> Result<u32, FrameError> {
        self.body.try_get_u32().map_err(|_| FrameError::TooShort(HEADER_LEN + self.body.len()))
    }
}

/// The first frame of a connection.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Opening {
    /// Asks for a session that speaks this version.
    NewSession(u32),
    /// Asks to continue a session.
    Resume(ResumeRequest),
}

/// Where a federate stands when it asks to continue its session.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ResumeRequest {
    /// The session.
    pub session: SessionToken,
    /// The last response or callback that it has read.
    pub last_received: Option<SequenceNumber>,
    /// The oldest of its own frames that it could send again.
    pub oldest_kept: Option<SequenceNumber>,
}

impl Opening {
    const MAX_LEN: usize = HEADER_LEN + 2 * size_of::<u32>();

    /// Reads the frame that `bytes` start with, and gives its size. `None` until it is whole.
    pub fn decode(bytes: &[u8]) -> Result<Option<(Self, usize)>, FrameError> {
        let Some(whole) = Frame::size(bytes, Self::MAX_LEN)?.and_then(|size| bytes.get(..size)) else {
            return Ok(None);
        };
        let mut frame = Frame::decode(whole)?;
        let opening = match frame.header.frame_type {
            FrameType::NewSession => Self::NewSession(frame.take_word()?),
            FrameType::ResumeRequest => Self::Resume(ResumeRequest {
                session: frame.header.session,
                last_received: SequenceNumber::from_wire(frame.take_word()?),
                oldest_kept: SequenceNumber::from_wire(frame.take_word()?),
            }),
            other => return Err(FrameError::Unexpected(other)),
        };
        Ok(Some((opening, whole.len())))
    }
}

impl SessionStatus {
    /// The whole frame.
    pub fn frame(self, session: SessionToken) -> Vec<u8> {
        let number = Some(SequenceNumber::of(0));
        let header = Header { number, session, last_received: None, frame_type: FrameType::NewSessionStatus };
        let mut frame = Vec::new();
        header.encode(&[self as u32], 0, &mut frame);
        frame
    }
}

impl ResumeStatus {
    /// The whole frame. The federate sends again what follows `last_received`.
    pub fn frame(self, session: SessionToken, last_received: Option<SequenceNumber>) -> Vec<u8> {
        let header = Header { number: None, session, last_received, frame_type: FrameType::ResumeStatus };
        let mut frame = Vec::new();
        header.encode(&[self as u32, SequenceNumber::to_wire(last_received)], 0, &mut frame);
        frame
    }
}
