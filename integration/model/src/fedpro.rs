//! The federate's side of a Federate Protocol session, with no I/O.
//!
//! Like the real clients it drops no duplicate. Unlike them, it panics on a frame that is repeated or out of order.

use std::collections::VecDeque;

use bytes::{Bytes, BytesMut};
use tagline_protocol::fedpro::protobuf::{Encode, Message, decode_member, decode_message};
use tagline_protocol::fedpro::{Frame, FrameType, Header, SequenceNumber, SessionToken, VERSION};

/// A response or a callback.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Member {
    /// Which member of its `oneof` it is.
    pub number: u32,
    /// Its encoded fields.
    pub bytes: Bytes,
}

impl Member {
    fn decode(body: &[u8]) -> Self {
        let (number, bytes) = decode_member(&Bytes::copy_from_slice(body)).expect("the RTI sends a member");
        Self { number, bytes }
    }

    /// Its fields, as a tuple.
    #[track_caller]
    pub fn fields<M: Message>(&self) -> M {
        decode_message(&self.bytes).expect("the member has those fields")
    }
}

/// A mistake that the Java client can make in what it sends again after a resume.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Slip {
    /// It leaves the first frame out.
    Skip,
    /// It also sends the frame before the first.
    Repeat,
}

/// One session. [`Self::open`] starts each of its connections.
#[derive(Debug, Default)]
pub struct Client {
    /// What waits for the connection.
    pub output: Vec<u8>,
    /// With the number of the call that each answers.
    pub responses: VecDeque<(u32, Member)>,
    /// The status with which the RTI has refused a session or a resume.
    pub refusal: Option<u32>,
    /// How many heartbeats were answered.
    pub heartbeats_answered: usize,
    /// Whether the RTI has confirmed the end of the session.
    pub is_terminated: bool,
    /// Is made at the next resume.
    pub slip: Option<Slip>,
    /// 0 until the RTI has given one.
    pub token: SessionToken,
    callbacks: VecDeque<(u32, Member)>,
    input: Vec<u8>,
    is_open: bool,
    last_sent: u32,
    /// Every call and callback response, with its number, type and body.
    kept: Vec<(u32, FrameType, BytesMut)>,
    last_received: Option<u32>,
}

impl Client {
    /// Forgets what was under way on the last connection, and asks for a session or a resume.
    pub fn open(&mut self) {
        self.input.clear();
        self.output.clear();
        self.is_open = false;
        if self.token.0 == 0 {
            self.write(Some(0), FrameType::NewSession, &[VERSION], &[]);
        } else {
            let oldest = self.kept.first().map(|&(number, ..)| number);
            self.write(None, FrameType::ResumeRequest, &[wire(self.last_received), wire(oldest)], &[]);
        }
    }

    /// Makes a call, and gives its number.
    pub fn call(&mut self, service: u32, arguments: impl Encode) -> u32 {
        let mut body = BytesMut::new();
        arguments.encode(service, &mut body);
        self.send(FrameType::Call, body)
    }

    /// Sends a frame of any type, and gives its number.
    pub fn send(&mut self, frame_type: FrameType, body: BytesMut) -> u32 {
        self.last_sent += 1;
        if self.is_open {
            self.write(Some(self.last_sent), frame_type, &[], &body);
        }
        if frame_type.is_replayed() {
            self.kept.push((self.last_sent, frame_type, body));
        }
        self.last_sent
    }

    /// Takes the oldest callback, and tells the RTI that it was handled.
    pub fn evoke(&mut self) -> Option<Member> {
        let (number, callback) = self.callbacks.pop_front()?;
        let mut body = BytesMut::from(&number.to_be_bytes()[..]);
        ().encode(1, &mut body);
        self.send(FrameType::CallbackResponse, body);
        Some(callback)
    }

    /// Takes bytes from the connection.
    pub fn receive(&mut self, bytes: &[u8]) {
        self.input.extend_from_slice(bytes);
        while let Some(size) = Frame::size(&self.input, usize::MAX).unwrap().filter(|&size| size <= self.input.len()) {
            let bytes: Vec<_> = self.input.drain(..size).collect();
            self.take_frame(Frame::decode(&bytes).unwrap());
        }
    }

    fn take_frame(&mut self, mut frame: Frame<'_>) {
        let number = SequenceNumber::to_wire(frame.header.number);
        if frame.header.frame_type.is_replayed() {
            assert!(Some(number) > self.last_received, "frame {number} came after {:?}", self.last_received);
            self.last_received = Some(number);
        }
        match frame.header.frame_type {
            FrameType::NewSessionStatus => match frame.take_word().unwrap() {
                0 => {
                    self.token = frame.header.session;
                    self.send_again(None);
                }
                status => self.refusal = Some(status),
            },
            FrameType::ResumeStatus => match frame.take_word().unwrap() {
                0 => self.send_again(Some(frame.take_word().unwrap()).filter(|&number| number != wire(None))),
                status => self.refusal = Some(status),
            },
            FrameType::CallResponse => {
                let call = frame.take_word().unwrap();
                self.responses.push_back((call, Member::decode(frame.body)));
            }
            FrameType::Callback => self.callbacks.push_back((number, Member::decode(frame.body))),
            FrameType::HeartbeatResponse => self.heartbeats_answered += 1,
            FrameType::Terminated => self.is_terminated = true,
            other => panic!("the RTI sent a {other:?} frame"),
        }
    }

    fn send_again(&mut self, received: Option<u32>) {
        self.is_open = true;
        let position = |received| self.kept.iter().position(|&(number, ..)| number == received);
        let first = received.map_or(0, |number| position(number).expect("the RTI names a frame that is kept") + 1);
        let first = match self.slip.take() {
            // A skipped frame shows only when a later one comes.
            Some(Slip::Skip) if first + 1 < self.kept.len() => first + 1,
            Some(Slip::Repeat) => first.saturating_sub(1),
            _ => first,
        };
        for index in first..self.kept.len() {
            let (number, frame_type, body) = self.kept[index].clone();
            self.write(Some(number), frame_type, &[], &body);
        }
    }

    fn write(&mut self, number: Option<u32>, frame_type: FrameType, words: &[u32], rest: &[u8]) {
        let number = number.and_then(SequenceNumber::from_wire);
        let last_received = self.last_received.and_then(SequenceNumber::from_wire);
        Header { number, session: self.token, last_received, frame_type }.encode(words, rest.len(), &mut self.output);
        self.output.extend_from_slice(rest);
    }
}

fn wire(number: Option<u32>) -> u32 {
    SequenceNumber::to_wire(number.and_then(SequenceNumber::from_wire))
}
