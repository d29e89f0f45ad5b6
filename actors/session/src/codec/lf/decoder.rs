//! Turns a stock federate's bytes into typed reports.

use std::mem;

use tagline_config::Settings;
use tagline_core::Effects;
use tagline_core::messages::{Batch, Ending, Report, SessionEvent};
use tagline_protocol::lf::{DecodeError, FromFederate, Rejection, Traffic};
use tagline_protocol::{FederateId, MessageHeader, Tag};

use super::handshake::Handshake;
use super::{ProtocolError, check_id};
use crate::codec::partial_bytes::{self, PartialBytes};
use crate::codec::{ANNOUNCED_LEN, Context, Progress};
use crate::session::USUAL_READ;

/// The size of a NET, the shortest frame that comes in numbers.
const TYPICAL_FRAME_LEN: usize = 13;
/// A federate waits for each address before it asks again, so these were not read.
const MAX_UNREAD_ADDRESSES: u32 = 1 << 16;
/// How a TLS handshake begins.
const TLS_RECORD: u8 = 22;

/// What may come next from a stock federate.
#[derive(Clone, Debug)]
pub struct Decoder {
    state: DecoderState,
    trailer: Trailer,
    partial: Option<Box<PartialMessage>>,
    unread_addresses: u32,
}

#[derive(Clone, Debug)]
enum DecoderState {
    Handshake(Box<Handshake>),
    /// It may ask for addresses, and has yet to propose a start.
    Joined,
    Proposed,
    Running,
}

/// Bytes that some LF versions put behind a frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Trailer {
    None,
    /// LF 0.13 says whether the target of an address query is transient.
    TransientFlag(FederateId),
    /// LF 0.9 gives its id in a clock round as four bytes. This many of the upper two are left.
    UpperHalf(u8),
}

/// A message whose payload is still arriving. It is passed on only when it is whole.
#[derive(Clone, Debug)]
struct PartialMessage {
    header: MessageHeader,
    payload: PartialBytes,
}

impl Decoder {
    pub fn new(settings: &Settings) -> Self {
        let state = DecoderState::Handshake(Box::new(Handshake::new(settings)));
        Self { state, trailer: Trailer::None, partial: None, unread_addresses: 0 }
    }

    #[inline]
    pub fn is_running(&self) -> bool {
        matches!(self.state, DecoderState::Running)
    }

    pub fn admit(&mut self, context: &mut Context, effects: &impl Effects) {
        if let DecoderState::Handshake(handshake) = &mut self.state {
            handshake.admit(context, effects);
        }
    }

    pub fn start(&mut self) {
        self.state = DecoderState::Running;
    }

    pub fn note_replies_written(&mut self) {
        self.unread_addresses = 0;
    }

    pub fn missing_bytes(&self) -> Option<usize> {
        self.partial.as_ref().map(|message| message.payload.missing())
    }

    pub fn partial_bytes(&mut self) -> Option<&mut PartialBytes> {
        self.partial.as_mut().map(|message| &mut message.payload)
    }

    pub fn drop_partial_message(&mut self) {
        self.partial = None;
    }

    pub fn ending_between_frames(&self) -> Ending {
        match self.state {
            DecoderState::Handshake(_) => Ending::Error(format!("its connection ended {}", self.describe_state())),
            _ => Ending::Disconnected,
        }
    }

    #[inline]
    pub fn decode(
        &mut self,
        bytes: &mut &[u8],
        batch: &mut Batch,
        context: &mut Context,
        effects: &mut impl Effects,
    ) -> Result<Progress, ProtocolError> {
        let is_running = self.is_running();
        if is_running {
            batch.reports.reserve(bytes.len().min(USUAL_READ) / TYPICAL_FRAME_LEN);
            self.continue_payload(bytes, batch, context);
        }
        loop {
            if self.trailer != Trailer::None {
                self.take_trailer(bytes, context, effects);
            }
            if is_running {
                self.take_traffic(bytes, batch, context)?;
            }
            if bytes.is_empty() {
                return Ok(Progress::NeedsBytes);
            }
            if let Some(progress) = self.take_frame(bytes, batch, context, effects)? {
                return Ok(progress);
            }
        }
    }

    /// Takes NETs, LTCs and messages up to the first frame that is anything else.
    fn take_traffic(
        &mut self,
        bytes: &mut &[u8],
        batch: &mut Batch,
        context: &mut Context,
    ) -> Result<(), ProtocolError> {
        while let Some(frame) = Traffic::take(bytes) {
            match frame {
                Traffic::Net(tag) => context.report_net(tag, batch),
                Traffic::Ltc(tag) => context.report_ltc(tag, batch),
                Traffic::Message(header) => {
                    check_id(header.destination, "it sent a message to", &context.settings)?;
                    context.check_payload_len(header.length as usize)?;
                    match bytes.split_off(..header.length as usize) {
                        Some(payload) => context.report_message(header, payload, batch),
                        None => self.begin_payload(header, bytes, batch),
                    }
                }
            }
        }
        Ok(())
    }

    /// `bytes` hold only the start of the payload.
    #[cold]
    fn begin_payload(&mut self, header: MessageHeader, bytes: &mut &[u8], batch: &mut Batch) {
        let mut payload = PartialBytes::new(header.length as usize);
        payload.fill(bytes);
        if payload.length() > ANNOUNCED_LEN {
            batch.reports.push(Report::Incoming { to: header.destination, length: header.length });
        }
        self.partial = Some(Box::new(PartialMessage { header, payload }));
    }

    #[inline]
    fn continue_payload(&mut self, bytes: &mut &[u8], batch: &mut Batch, context: &mut Context) {
        let Some(mut message) = self.partial.take() else { return };
        message.payload.fill(bytes);
        if message.payload.missing() == 0 {
            context.report_large_message(message.header, partial_bytes::share(message.payload.into_vec()), batch);
        } else {
            self.partial = Some(message);
        }
    }

    /// Takes one frame of any other kind, or says why decoding stops here.
    fn take_frame(
        &mut self,
        bytes: &mut &[u8],
        batch: &mut Batch,
        context: &mut Context,
        effects: &mut impl Effects,
    ) -> Result<Option<Progress>, ProtocolError> {
        let handshake = if let DecoderState::Handshake(handshake) = &self.state { Some(handshake) } else { None };
        if handshake.is_some_and(|handshake| handshake.awaits_admission()) {
            return Ok(Some(Progress::NeedsMail));
        }
        // Every other frame is short. This one must not be stored for somebody who has no business sending it.
        if FromFederate::begins_neighbours(bytes) && !handshake.is_some_and(|handshake| handshake.awaits_neighbours()) {
            return Err(format!("it sent NEIGHBOR_STRUCTURE {}", self.describe_state()).into());
        }
        let decoded = FromFederate::decode(bytes, context.settings.limits.neighbours.into());
        let Some((frame, size)) = decoded.map_err(|error| undecodable(error, context))? else {
            return Ok(Some(Progress::NeedsBytes));
        };
        if matches!(self.state, DecoderState::Proposed) && !may_precede_start(&frame) {
            return Ok(Some(Progress::NeedsMail));
        }
        *bytes = &bytes[size..];
        match frame {
            FromFederate::Absent(absent) if self.is_running() => {
                check_id(absent.destination, "it sent an ABS to", &context.settings)?;
                context.report_absent(absent, batch);
            }
            FromFederate::StopRequest(tag) if self.is_running() => context.report_stop_request(tag, batch, effects),
            FromFederate::StopReply(tag) if self.is_running() => context.report_stop_reply(tag, effects),
            frame => return Ok(self.take_membership_frame(frame, context, effects)?.map(Progress::Ended)),
        }
        Ok(None)
    }

    /// Takes a frame about joining, addresses or leaving.
    #[cold]
    fn take_membership_frame(
        &mut self,
        frame: FromFederate<'_>,
        context: &mut Context,
        effects: &mut impl Effects,
    ) -> Result<Option<Ending>, ProtocolError> {
        if let Some(record) = frame.record(context.federate) {
            context.traffic.note(record);
        }
        match (&mut self.state, frame) {
            (_, FromFederate::Resign) if context.federate.is_some() => return Ok(Some(Ending::Resigned)),
            (_, FromFederate::Failed) if context.federate.is_some() => return Ok(Some(Ending::Failed)),
            (DecoderState::Handshake(handshake), frame) => {
                if matches!(frame, FromFederate::ClockT3(_)) {
                    self.trailer = Trailer::UpperHalf(2);
                }
                if let Some(declaration) = handshake.step(frame, context, effects)? {
                    context.notify(SessionEvent::Declared(declaration), effects);
                    self.state = DecoderState::Joined;
                }
            }
            (_, FromFederate::Advertise { port }) => context.notify(SessionEvent::Advertise(port), effects),
            (_, FromFederate::AddressQuery(target)) => self.ask_address(target, context, effects)?,
            (DecoderState::Joined, FromFederate::ProposeTime(time_ns)) => {
                // TypeScript's clock reading passes through a double, which has no room for the last 8 bits.
                let typescript = time_ns % 256 == 0;
                context.notify(SessionEvent::Propose { proposal: Tag::at(time_ns), typescript }, effects);
                self.state = DecoderState::Proposed;
            }
            (DecoderState::Joined, FromFederate::ProposeTag(proposal)) => {
                context.notify(SessionEvent::Propose { proposal, typescript: false }, effects);
                self.state = DecoderState::Proposed;
            }
            (_, frame) => return Err(format!("it sent {} {}", frame.name(), self.describe_state()).into()),
        }
        Ok(None)
    }

    fn ask_address(
        &mut self,
        target: FederateId,
        context: &Context,
        effects: &mut impl Effects,
    ) -> Result<(), ProtocolError> {
        check_id(target, "it asked for the address of", &context.settings)?;
        self.unread_addresses += 1;
        if self.unread_addresses > MAX_UNREAD_ADDRESSES {
            return Err(format!("it left over {MAX_UNREAD_ADDRESSES} address replies unread").into());
        }
        context.notify(SessionEvent::Query(target), effects);
        self.trailer = Trailer::TransientFlag(target);
        Ok(())
    }

    /// No frame can begin with 0 or 1 where these bytes come, so they need no version setting.
    #[cold]
    fn take_trailer(&mut self, bytes: &mut &[u8], context: &Context, effects: &mut impl Effects) {
        while let Some((&byte, rest)) = bytes.split_first() {
            match (mem::replace(&mut self.trailer, Trailer::None), byte) {
                (Trailer::TransientFlag(_), 0) => {}
                (Trailer::TransientFlag(target), 1) => context.notify(SessionEvent::SendsToTransient(target), effects),
                (Trailer::UpperHalf(1), 0) => context.notify(SessionEvent::SpeaksLf09, effects),
                (Trailer::UpperHalf(left), 0) => self.trailer = Trailer::UpperHalf(left - 1),
                _ => return,
            }
            *bytes = rest;
        }
    }

    /// Completes a sentence about what the federate did.
    fn describe_state(&self) -> &'static str {
        match &self.state {
            DecoderState::Handshake(handshake) => handshake.describe(),
            DecoderState::Joined => "before it proposed a start time",
            DecoderState::Proposed => "after it proposed a start time",
            DecoderState::Running => "after the start",
        }
    }
}

/// Federates may write ahead of the start. The other frames mean something only after it.
fn may_precede_start(frame: &FromFederate<'_>) -> bool {
    use FromFederate::{AddressQuery, Advertise, Failed, Resign};
    matches!(frame, Resign | Failed | Advertise { .. } | AddressQuery(_))
}

#[cold]
fn undecodable(error: DecodeError, context: &Context) -> ProtocolError {
    match error {
        DecodeError::PeerToPeer(_) => ProtocolError::new(Rejection::WRONG_SERVER, error.to_string()),
        DecodeError::UnknownCode(TLS_RECORD) if context.federate.is_none() => {
            ProtocolError::new(Rejection::UNEXPECTED_MESSAGE, "it speaks TLS, and this RTI runs without -tls")
        }
        DecodeError::UnknownCode(_) | DecodeError::NeighbourCount { .. } => error.to_string().into(),
    }
}
