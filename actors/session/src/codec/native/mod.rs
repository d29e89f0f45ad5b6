//! Tagline's own protocol, which native clients speak. An error is the reason, as both the client and the log get it.

mod handshake;
mod hla;
mod output_ports;
mod tags;
mod welcome;

use std::sync::Arc;

use bytes::Bytes;
use handshake::Handshake;
use hla::HlaCodec;
use tagline_core::Effects;
use tagline_core::messages::{Batch, Ending, ToSession};
use tagline_core::payload::COPY_LIMIT;
use tagline_core::topology::Ports;
use tagline_protocol::native::{self, FromClient, MAX_ENVELOPE, Role, ToClient, quotable};
use tagline_protocol::{FederateId, Kind, Tag};
use tags::TagCodec;

use super::partial_bytes::PartialBytes;
use super::{ANNOUNCED_LEN, Context, Progress};
use crate::ResumeRequest;
use crate::observations::Observations;
use crate::session::UNKNOWN_SESSION;

/// The state of a native client's protocol.
#[derive(Clone, Debug, Default)]
pub struct NativeCodec {
    state: NativeState,
    partial: Option<PartialFrame>,
    pub has_said_goodbye: bool,
}

#[derive(Clone, Debug)]
enum NativeState {
    Handshake(Handshake),
    Tags(TagCodec),
    Hla(HlaCodec),
}

impl Default for NativeState {
    fn default() -> Self {
        Self::Handshake(Handshake::Hello)
    }
}

/// A large frame that is still arriving. Its buffer becomes the payload that all receivers share.
#[derive(Clone, Debug)]
struct PartialFrame {
    bytes: PartialBytes,
    /// Whether the scheduler has yet to hear of it.
    needs_announcing: bool,
}

impl NativeCodec {
    pub fn decode(&mut self, bytes: &mut &[u8], context: &mut Context, effects: &mut impl Effects) -> Progress {
        let mut batch = context.new_batch();
        let decoded = self.take_frames(bytes, &mut batch, context, effects);
        // The scheduler must have a federate's last words before anyone hears that it has gone.
        context.send_batch(batch, effects);
        match &mut self.state {
            NativeState::Handshake(_) => {}
            NativeState::Tags(codec) => codec.send_observations(effects),
            NativeState::Hla(codec) => codec.send_requests(context, effects),
        }
        decoded.unwrap_or_else(|reason| Progress::Ended(self.refuse(reason, context)))
    }

    pub fn encode(&mut self, mail: ToSession, context: &mut Context, effects: &mut impl Effects) -> Result<(), Ending> {
        let encoded = match (&mut self.state, mail) {
            (NativeState::Tags(codec), mail) => codec.encode(mail, context, effects),
            (NativeState::Hla(_), ToSession::Callbacks { callbacks, .. }) => {
                hla::write_callbacks(callbacks, context);
                Ok(())
            }
            (NativeState::Handshake(_), ToSession::Admit(federate, ports)) => {
                self.admit(federate, ports, context, effects)
            }
            _ => Ok(()),
        };
        encoded.map_err(|reason| self.refuse(reason, context))
    }

    #[inline]
    pub fn settle(&mut self, has_unread_input: bool, context: &mut Context) {
        if !has_unread_input && let NativeState::Tags(codec) = &mut self.state {
            codec.write_deferred_dnet(context);
        }
    }

    /// The session that the client has named, while the handshake waits to hear whether that exists.
    pub fn resume_request(&self) -> Option<ResumeRequest> {
        match &self.state {
            NativeState::Handshake(Handshake::Lookup(lookup)) => Some(lookup.0),
            _ => None,
        }
    }

    /// No such session exists. A join goes on, and a resume is refused.
    pub fn continue_join(&mut self, context: &mut Context, effects: &mut impl Effects) -> Result<(), Ending> {
        if let NativeState::Handshake(handshake) = &mut self.state
            && let Handshake::Lookup(lookup) = handshake
            && let Some(admission) = lookup.1.take()
        {
            handshake.claim_name(admission, context, effects);
            return Ok(());
        }
        Err(self.refuse(UNKNOWN_SESSION.into(), context))
    }

    pub fn missing_bytes(&self) -> Option<usize> {
        self.partial.as_ref().map(|frame| frame.bytes.missing())
    }

    #[cfg(test)]
    pub fn partial_frame(&self) -> &[u8] {
        self.partial.as_ref().map_or(&[], |frame| frame.bytes.arrived())
    }

    pub fn partial_bytes(&mut self) -> Option<&mut PartialBytes> {
        self.partial.as_mut().map(|frame| &mut frame.bytes)
    }

    pub fn drop_partial_input(&mut self) {
        self.partial = None;
    }

    pub fn ending_between_frames(&self) -> Ending {
        match self.state {
            NativeState::Handshake(_) => Ending::Error("its connection ended before it identified itself".into()),
            _ => Ending::Error("its connection ended before it resigned".into()),
        }
    }

    fn is_running(&self) -> bool {
        match &self.state {
            NativeState::Handshake(_) => false,
            NativeState::Tags(codec) => codec.has_started(),
            NativeState::Hla(_) => true,
        }
    }

    fn admit(
        &mut self,
        federate: FederateId,
        ports: Arc<Ports>,
        context: &mut Context,
        effects: &mut impl Effects,
    ) -> Result<(), String> {
        let NativeState::Handshake(Handshake::Admission(admission)) = &self.state else { return Ok(()) };
        context.federate = Some(federate);
        admission.welcome(&ports, context, effects)?;
        let observations = Observations::new(&context.settings, &admission.name);
        self.state = match admission.role {
            Role::Tags(_) => NativeState::Tags(TagCodec::new(ports, admission.extras, observations)),
            Role::Hla => NativeState::Hla(HlaCodec::new(observations)),
        };
        Ok(())
    }

    fn take_frames(
        &mut self,
        bytes: &mut &[u8],
        batch: &mut Batch,
        context: &mut Context,
        effects: &mut impl Effects,
    ) -> Result<Progress, String> {
        if let Some(ending) = self.continue_large_frame(bytes, batch, context, effects)? {
            return Ok(Progress::Ended(ending));
        }
        let is_running = self.is_running();
        let payload_limit = if is_running { max_payload(context) as usize } else { 0 };
        while !bytes.is_empty() {
            let limit = match &self.state {
                NativeState::Handshake(Handshake::Lookup(_) | Handshake::Admission(_)) => {
                    return Ok(Progress::NeedsMail);
                }
                NativeState::Handshake(Handshake::Hello) => native::MAX_HELLO,
                _ => MAX_ENVELOPE.saturating_add(payload_limit),
            };
            let Some((frame, size)) = native::decode(bytes, limit).map_err(|error| error.to_string())? else {
                if is_running {
                    self.begin_large_frame(bytes, batch);
                }
                break;
            };
            let awaits_start = !is_running && matches!(self.state, NativeState::Tags(_));
            if awaits_start && !matches!(frame, FromClient::Resign | FromClient::Fail(_) | FromClient::Ack(_)) {
                return Ok(Progress::NeedsMail);
            }
            *bytes = &bytes[size..];
            if let Some(ending) = self.take_frame(frame, None, batch, context, effects)? {
                return Ok(Progress::Ended(ending));
            }
        }
        Ok(Progress::NeedsBytes)
    }

    /// `buffer` holds the frame, if that has a buffer of its own.
    #[inline]
    fn take_frame(
        &mut self,
        frame: FromClient<'_>,
        buffer: Option<&Bytes>,
        batch: &mut Batch,
        context: &mut Context,
        effects: &mut impl Effects,
    ) -> Result<Option<Ending>, String> {
        match (&mut self.state, frame) {
            (NativeState::Handshake(handshake), frame) => handshake.step(frame, context, effects)?,
            (_, FromClient::Resign) => {
                context.note(Kind::Resign, Tag::NEVER);
                self.say_goodbye(context);
                return Ok(Some(Ending::Resigned));
            }
            (_, FromClient::Fail(reason)) => {
                context.note(Kind::FailedIn, Tag::NEVER);
                self.say_goodbye(context);
                return Ok(Some(Ending::Error(format!("it failed: {}", quotable(reason)))));
            }
            (_, FromClient::Ack(count)) => context.output.acknowledge(count)?,
            (NativeState::Tags(codec), frame) => codec.take_frame(frame, buffer, batch, context, effects)?,
            (NativeState::Hla(codec), frame) => codec.take_frame(frame, context)?,
        }
        Ok(None)
    }

    /// `bytes` hold only the start of a frame. A small one is left there.
    fn begin_large_frame(&mut self, bytes: &mut &[u8], batch: &mut Batch) {
        if let Some(size) = native::frame_size(bytes).filter(|&size| size > COPY_LIMIT) {
            let mut frame = PartialFrame { bytes: PartialBytes::new(size), needs_announcing: size > ANNOUNCED_LEN };
            frame.bytes.fill(bytes);
            self.keep_partial(frame, batch);
        }
    }

    fn continue_large_frame(
        &mut self,
        bytes: &mut &[u8],
        batch: &mut Batch,
        context: &mut Context,
        effects: &mut impl Effects,
    ) -> Result<Option<Ending>, String> {
        let Some(mut frame) = self.partial.take() else { return Ok(None) };
        frame.bytes.fill(bytes);
        if frame.bytes.missing() > 0 {
            self.keep_partial(frame, batch);
            return Ok(None);
        }
        let mut whole = frame.bytes.into_vec();
        if matches!(self.state, NativeState::Hla(_))
            && let Some(request) = native::take_hla_send(&mut whole)
        {
            return self.take_frame(FromClient::Hla(request), None, batch, context, effects);
        }
        let buffer = super::partial_bytes::share(whole);
        match native::decode(&buffer, usize::MAX).map_err(|error| error.to_string())? {
            Some((frame, _)) => self.take_frame(frame, Some(&buffer), batch, context, effects),
            None => unreachable!("the frame is whole"),
        }
    }

    fn keep_partial(&mut self, mut frame: PartialFrame, batch: &mut Batch) {
        if frame.needs_announcing
            && let NativeState::Tags(codec) = &self.state
            && let Some(report) = codec.announce(&frame.bytes)
        {
            batch.reports.push(report);
            frame.needs_announcing = false;
        }
        self.partial = Some(frame);
    }

    /// Where a connection's end may be a mere cut, it cannot tell the client that its last frame has arrived.
    fn say_goodbye(&mut self, context: &mut Context) {
        if context.output.is_resumable() {
            write(&ToClient::Goodbye, context);
            self.has_said_goodbye = true;
        }
    }

    fn refuse(&self, reason: String, context: &mut Context) -> Ending {
        write_error(self.is_running(), &reason, context);
        Ending::Error(reason)
    }
}

/// Writes the last frame. The recording tells a federate that has `failed` from one that was never let in.
pub fn write_error(failed: bool, reason: &str, context: &mut Context) {
    context.note(if failed { Kind::FailedOut } else { Kind::Reject }, Tag::NEVER);
    write(&ToClient::Error(reason), context);
}

#[inline]
fn write(frame: &ToClient<'_>, context: &mut Context) {
    native::encode(frame, context.output.tail());
}

/// The limit of the settings, or the most that a frame's length can hold.
fn max_payload(context: &Context) -> u32 {
    context.settings.limits.payload.min(u64::from(u32::MAX) - MAX_ENVELOPE as u64) as u32
}
