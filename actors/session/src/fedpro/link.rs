//! The session layer: each call reaches the RTI once and in order, over any number of connections. So does each
//! response and callback reach the federate.

use std::borrow::Cow;
use std::ops::Range;

use bytes::{Bytes, BytesMut};
use tagline_protocol::fedpro::protobuf::{Encode, Sink};
use tagline_protocol::fedpro::{
    Frame, FrameError, FrameType, HEADER_LEN, Header, ResumeRequest, ResumeStatus, SequenceNumber, SessionStatus,
    SessionToken,
};
use tagline_protocol::history::CannotReplay;

use super::frame_reader::FrameReader;
use super::sent_frames::SentFrames;
use crate::codec::partial_bytes::share;

/// What a federate's frame means to the layer above.
#[derive(Debug)]
pub enum Incoming {
    /// A call, and the number that its response must give.
    Call(SequenceNumber, Bytes),
    /// The federate has handled the callback with this number, and so all before it.
    Handled(u64),
    /// The federate has ended the session, and has been answered.
    Terminated,
    /// A frame is missing. Closing the connection makes the client send it again.
    Gap,
}

impl Sink for SentFrames {
    fn buffer(&mut self) -> &mut BytesMut {
        SentFrames::buffer(self)
    }

    fn share(&mut self, bytes: &Bytes) {
        SentFrames::share(self, bytes);
    }
}

/// One session's frames in both directions.
#[derive(Debug)]
pub struct Link {
    token: SessionToken,
    pub reader: FrameReader,
    pub output: SentFrames,
    /// The federate's last frame of any type.
    last_seen: u64,
    /// Its last frame of a type that it replays. The Java client hangs if a resume names any other.
    last_replayed: Option<u64>,
    /// The numbers that were missing when the connection was last closed for a gap.
    last_gap: Option<Range<u64>>,
}

impl Link {
    /// The output starts with the answer to the request for a new session.
    pub fn new(token: SessionToken, max_unacknowledged: usize) -> Self {
        let mut output = SentFrames::new(max_unacknowledged);
        output.replay(0, &SessionStatus::Success.frame(token)).expect("nothing has been dropped");
        Self { token, reader: FrameReader::default(), output, last_seen: 0, last_replayed: None, last_gap: None }
    }

    pub fn token(&self) -> SessionToken {
        self.token
    }

    /// Goes on over a new connection.
    pub fn resume(&mut self, request: ResumeRequest) -> Result<(), CannotReplay> {
        // The client looks for its place by the frame that the answer names, so it must still have that one.
        let oldest_kept = request.oldest_kept.and_then(|oldest| oldest.count_near(self.last_seen));
        if self.last_replayed.is_some() && self.last_replayed < oldest_kept {
            return Err(CannotReplay);
        }
        let received = match request.last_received {
            Some(number) => number.count_near(self.output.last_number()).ok_or(CannotReplay)?,
            None => 0,
        };
        self.output.replay(received, &ResumeStatus::Resumed.frame(self.token, self.last_received()))?;
        self.reader = FrameReader::default();
        Ok(())
    }

    /// Takes frames off `input` until one means something. `None` once all of `input` is used.
    pub fn next(&mut self, input: &mut &[u8], limit: usize) -> Result<Option<Incoming>, FrameError> {
        while let Some(bytes) = self.reader.next(input, limit)? {
            if let Some(incoming) = self.take_frame(bytes)? {
                return Ok(Some(incoming));
            }
        }
        Ok(None)
    }

    fn take_frame(&mut self, bytes: Cow<'_, [u8]>) -> Result<Option<Incoming>, FrameError> {
        let mut frame = Frame::decode(&bytes)?;
        let Header { number, session, last_received, frame_type } = frame.header;
        let number = number.ok_or(FrameError::Unnumbered)?;
        if session != self.token {
            return Err(FrameError::WrongSession);
        }
        if let Some(received) = last_received.and_then(|number| self.sent_frame(number)) {
            self.output.acknowledge(received);
        }

        // Just after a resume, the Java client can send a frame twice or skip one.
        let expected = self.last_seen + 1;
        let Some(count) = number.count_near(expected).filter(|&count| count >= expected) else { return Ok(None) };
        if count > expected && !self.accepts_gap(expected..count, frame_type) {
            return Ok(Some(Incoming::Gap));
        }
        // What is missing before a heartbeat is judged when a frame comes that the client would send again.
        if count == expected || frame_type != FrameType::Heartbeat {
            self.last_seen = count;
        }
        if frame_type.is_replayed() {
            self.last_replayed = Some(count);
        }

        Ok(match frame_type {
            FrameType::Call => {
                let body = match bytes {
                    Cow::Borrowed(bytes) => Bytes::copy_from_slice(&bytes[HEADER_LEN..]),
                    Cow::Owned(bytes) => share(bytes).slice(HEADER_LEN..),
                };
                Some(Incoming::Call(number, body))
            }
            FrameType::CallbackResponse => {
                let callback = SequenceNumber::from_wire(frame.take_word()?);
                callback.and_then(|number| self.sent_frame(number)).map(Incoming::Handled)
            }
            FrameType::Heartbeat => {
                self.send(FrameType::HeartbeatResponse, Some(number), None);
                None
            }
            FrameType::Terminate => {
                self.send(FrameType::Terminated, None, None);
                Some(Incoming::Terminated)
            }
            other => return Err(FrameError::Unexpected(other)),
        })
    }

    /// A gap that is still there after a resume was of heartbeats, which nobody sends again.
    fn accepts_gap(&mut self, missing: Range<u64>, next: FrameType) -> bool {
        let is_accepted = match next {
            FrameType::Terminate => true,
            FrameType::Heartbeat => self.last_gap.as_ref().is_some_and(|gap| gap.start == missing.start),
            _ => self.last_gap.as_ref() == Some(&missing),
        };
        if !is_accepted {
            self.last_gap = Some(missing);
        }
        is_accepted
    }

    /// Sends a member of `CallResponse` for the call with this number.
    pub fn send_response(&mut self, call: SequenceNumber, member: u32, fields: &dyn Encode) {
        self.send(FrameType::CallResponse, Some(call), Some((member, fields)));
    }

    /// Sends a member of `CallbackRequest`, and gives the frame's number.
    pub fn send_callback(&mut self, member: u32, fields: &dyn Encode) -> u64 {
        self.send(FrameType::Callback, None, Some((member, fields)));
        self.output.last_number()
    }

    fn send(&mut self, frame_type: FrameType, answers: Option<SequenceNumber>, body: Option<(u32, &dyn Encode)>) {
        let number = Some(SequenceNumber::of(self.output.last_number() + 1));
        let header = Header { number, session: self.token, last_received: self.last_received(), frame_type };
        let answers = answers.map(|number| SequenceNumber::to_wire(Some(number)));
        let body_len = body.map_or(0, |(member, fields)| fields.encoded_len(member));
        header.encode(answers.as_slice(), body_len, self.output.buffer());
        if let Some((member, fields)) = body {
            fields.encode(member, &mut self.output);
        }
        self.output.end_frame(frame_type.is_replayed());
    }

    fn last_received(&self) -> Option<SequenceNumber> {
        self.last_replayed.map(SequenceNumber::of)
    }

    /// Which of our frames has this number, if any has.
    fn sent_frame(&self, number: SequenceNumber) -> Option<u64> {
        let last = self.output.last_number();
        number.count_near(last).filter(|&count| count <= last)
    }
}
