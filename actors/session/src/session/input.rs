//! Turns a federate's bytes into typed reports.

use std::mem;

use tagline_protocol::lf::{DecodeError, FromFederate, MessageHeader, Rejection, Traffic};
use tagline_protocol::native::MAGIC;
use tagline_protocol::{FederateId, Tag};

use super::handshake::Step;
use super::{Native, Phase, ProtocolError, Session, Trailer, USUAL_READ};
use tagline_core::Effects;
use tagline_core::messages::{Batch, Ending, Mail, Report, SessionEvent, TagInput};

/// The size of a NET, the shortest frame that comes in numbers.
const TYPICAL_FRAME_LEN: usize = 13;
/// A federate waits for each address before it asks again, so these were not read.
const MAX_UNREAD_ADDRESSES: u32 = 1 << 16;
/// How a TLS handshake begins.
const TLS_RECORD: u8 = 22;

/// A message whose payload is still arriving. It is passed on only when it is whole.
#[derive(Clone, Debug)]
pub struct PartialMessage {
    header: MessageHeader,
    payload: Vec<u8>,
}

impl PartialMessage {
    pub fn missing(&self) -> usize {
        self.header.length as usize - self.payload.len()
    }
}

impl Session {
    /// Handles as much of `bytes` as can be handled now, and returns the rest.
    pub(super) fn parse<'a>(&mut self, mut bytes: &'a [u8], effects: &mut impl Effects) -> &'a [u8] {
        let from = self.federate.unwrap_or_default();
        let mut batch = Batch { from, session_id: self.session_id, reports: Vec::new(), payloads: Vec::new() };
        if !self.sniffed && !bytes.is_empty() {
            self.sniffed = true;
            self.native = bytes.strip_prefix(&[MAGIC]).map(|rest| bytes = rest).map(|()| Box::new(Native::new()));
        }
        self.blocked = false;
        let outcome = match self.native.take() {
            None => self.parse_frames(&mut bytes, &mut batch, effects),
            Some(mut client) => {
                let outcome = self.parse_native(&mut client, &mut bytes, &mut batch, effects);
                self.pass_requests(&mut client.requests, effects);
                self.native = Some(client);
                outcome
            }
        };
        // The scheduler must have a federate's last reports before anyone hears that it has gone.
        if !batch.reports.is_empty() {
            effects.send(Mail::TagScheduler(TagInput::Reports(batch)));
        }
        match outcome {
            Ok(None) => return bytes,
            Ok(Some(ending)) => self.end(ending, effects),
            Err(fault) => self.refuse(fault, effects),
        }
        &[]
    }

    fn parse_frames(
        &mut self,
        bytes: &mut &[u8],
        batch: &mut Batch,
        effects: &mut impl Effects,
    ) -> Result<Option<Ending>, ProtocolError> {
        let max_neighbours = self.settings.limits.neighbours.into();
        let running = matches!(self.phase, Phase::Running);
        if running {
            batch.reports.reserve(bytes.len().min(USUAL_READ) / TYPICAL_FRAME_LEN);
            self.continue_payload(bytes, batch);
        }
        loop {
            while self.trailer != Trailer::None && bytes.first().is_some_and(|&byte| self.take_trailer(byte, effects)) {
                *bytes = &bytes[1..];
            }
            if running {
                self.parse_traffic(bytes, batch)?;
            }
            let decoded = FromFederate::decode(bytes, max_neighbours).map_err(|error| self.undecodable(error))?;
            let Some((frame, size)) = decoded else { return Ok(None) };
            if !running && self.must_wait_with(&frame) {
                self.blocked = true;
                return Ok(None);
            }
            *bytes = &bytes[size..];
            self.traffic.received(&frame, self.federate);
            match frame {
                FromFederate::Resign if self.federate.is_some() => return Ok(Some(Ending::Resigned)),
                FromFederate::Failed if self.federate.is_some() => return Ok(Some(Ending::Failed)),
                frame if running => self.take_signal(frame, batch, effects)?,
                frame => self.set_up(frame, effects)?,
            }
        }
    }

    /// Takes NETs, LTCs and messages up to the first frame that is anything else.
    fn parse_traffic(&mut self, bytes: &mut &[u8], batch: &mut Batch) -> Result<(), ProtocolError> {
        while let Some(frame) = Traffic::take(bytes) {
            // One call in each arm is specialised for its frame, which then stays in registers.
            match frame {
                Traffic::Net(tag) => {
                    self.traffic.received(&FromFederate::Net(tag), self.federate);
                    batch.reports.push(Report::Net(tag));
                }
                Traffic::Ltc(tag) => {
                    self.traffic.received(&FromFederate::Ltc(tag), self.federate);
                    batch.reports.push(Report::Ltc(tag));
                }
                Traffic::Message(header) => {
                    self.traffic.received(&FromFederate::Message(header), self.federate);
                    self.begin_payload(header, bytes, batch)?;
                }
            }
        }
        Ok(())
    }

    /// Handles a running federate's frame that has no payload.
    #[inline]
    pub(super) fn take_signal(
        &mut self,
        frame: FromFederate<'_>,
        batch: &mut Batch,
        effects: &mut impl Effects,
    ) -> Result<(), ProtocolError> {
        match frame {
            FromFederate::Net(tag) => batch.reports.push(Report::Net(tag)),
            FromFederate::Ltc(tag) => batch.reports.push(Report::Ltc(tag)),
            FromFederate::Absent(absent) => {
                self.check_id(absent.destination, "it sent an ABS to")?;
                batch.reports.push(Report::Absent(absent));
            }
            FromFederate::StopRequest(tag) => {
                batch.reports.push(Report::StopRequest(tag));
                self.tell(SessionEvent::StopRequest(tag), effects);
            }
            FromFederate::StopReply(tag) => self.tell(SessionEvent::StopReply(tag), effects),
            frame => self.set_up(frame, effects)?,
        }
        Ok(())
    }

    /// Federates may write ahead of the answer that makes their frames meaningful.
    fn must_wait_with(&self, frame: &FromFederate<'_>) -> bool {
        use FromFederate::{AddressQuery, Advertise, Failed, Resign};
        match &self.phase {
            Phase::Handshake(step) => matches!(**step, Step::Admission(_)),
            Phase::Proposed => !matches!(frame, Resign | Failed | Advertise { .. } | AddressQuery(_)),
            Phase::Joined | Phase::Running | Phase::Draining | Phase::Closed => false,
        }
    }

    #[cold]
    fn set_up(&mut self, frame: FromFederate<'_>, effects: &mut impl Effects) -> Result<(), ProtocolError> {
        match (&self.phase, frame) {
            (Phase::Handshake(step), frame) => return self.shake((**step).clone(), frame, effects),
            (_, FromFederate::Advertise { port }) => self.tell(SessionEvent::Advertise(port), effects),
            (_, FromFederate::AddressQuery(target)) => self.ask_address(target, effects)?,
            (Phase::Joined, FromFederate::ProposeTime(time_ns)) => self.propose(Tag::at(time_ns), true, effects),
            (Phase::Joined, FromFederate::ProposeTag(tag)) => self.propose(tag, false, effects),
            (Phase::Joined, frame) => {
                return Err(ProtocolError::unexpected(format!(
                    "it sent {} before it proposed a start time",
                    frame.name()
                )));
            }
            (_, frame) => return Err(ProtocolError::unexpected(format!("it sent {} after the start", frame.name()))),
        }
        Ok(())
    }

    fn ask_address(&mut self, target: FederateId, effects: &mut impl Effects) -> Result<(), ProtocolError> {
        self.check_id(target, "it asked for the address of")?;
        self.unread_addresses += 1;
        if self.unread_addresses > MAX_UNREAD_ADDRESSES {
            return Err(ProtocolError::unexpected(format!(
                "it left over {MAX_UNREAD_ADDRESSES} address replies unread"
            )));
        }
        self.tell(SessionEvent::Query(target), effects);
        self.trailer = Trailer::TransientFlag(target);
        Ok(())
    }

    fn propose(&mut self, proposal: Tag, as_time: bool, effects: &mut impl Effects) {
        // TypeScript's clock reading passes through a double, which has no room for the last 8 bits.
        let typescript = as_time && proposal.time_ns() % 256 == 0;
        self.tell(SessionEvent::Propose { proposal, typescript }, effects);
        self.phase = Phase::Proposed;
    }

    /// No frame can begin with 0 or 1 where these bytes come, so they need no version setting.
    #[cold]
    fn take_trailer(&mut self, byte: u8, effects: &mut impl Effects) -> bool {
        match (mem::replace(&mut self.trailer, Trailer::None), byte) {
            (Trailer::TransientFlag(_), 0) => {}
            (Trailer::TransientFlag(target), 1) => self.tell(SessionEvent::SendsToTransient(target), effects),
            (Trailer::UpperHalf(1), 0) => self.tell(SessionEvent::SpeaksLf09, effects),
            (Trailer::UpperHalf(left), 0) => self.trailer = Trailer::UpperHalf(left - 1),
            _ => return false,
        }
        true
    }

    #[inline(always)]
    fn begin_payload(
        &mut self,
        header: MessageHeader,
        bytes: &mut &[u8],
        batch: &mut Batch,
    ) -> Result<(), ProtocolError> {
        self.check_id(header.destination, "it sent a message to")?;
        let length = self.check_length(header.length)?;
        if let Some(payload) = bytes.split_off(..length as usize) {
            batch.payloads.extend_from_slice(payload);
            batch.reports.push(Report::Message(header));
        } else {
            self.unfinished = Some(Box::new(PartialMessage { header, payload: Vec::with_capacity(length as usize) }));
            self.continue_payload(bytes, batch);
        }
        Ok(())
    }

    #[inline]
    pub(super) fn check_length(&self, length: u32) -> Result<u32, ProtocolError> {
        let limit = self.settings.limits.payload;
        let too_long =
            || ProtocolError::unexpected(format!("it sent a payload of {length} bytes, and limits.payload is {limit}"));
        (u64::from(length) <= limit).then_some(length).ok_or_else(too_long)
    }

    fn continue_payload(&mut self, bytes: &mut &[u8], batch: &mut Batch) {
        let Some(mut message) = self.unfinished.take() else { return };
        let missing = message.missing();
        let (arrived, rest) = bytes.split_at(missing.min(bytes.len()));
        message.payload.extend_from_slice(arrived);
        *bytes = rest;
        if arrived.len() == missing {
            batch.reports.push(Report::LargeMessage(Box::new((message.header, message.payload.into()))));
        } else {
            self.unfinished = Some(message);
        }
    }

    #[cold]
    fn undecodable(&self, error: DecodeError) -> ProtocolError {
        match error {
            DecodeError::PeerToPeer(_) => ProtocolError::new(Rejection::WRONG_SERVER, error.to_string()),
            DecodeError::UnknownCode(TLS_RECORD) if self.federate.is_none() => {
                ProtocolError::unexpected("it speaks TLS, and this RTI runs without -tls")
            }
            DecodeError::UnknownCode(_) | DecodeError::NeighbourCount { .. } => {
                ProtocolError::unexpected(error.to_string())
            }
        }
    }
}
