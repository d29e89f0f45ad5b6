//! Lingua Franca's protocol, which stock federates speak.

mod decoder;
mod encoder;
mod handshake;

use decoder::Decoder;
use encoder::Encoder;
use tagline_config::Settings;
use tagline_core::Effects;
use tagline_core::messages::{CloseReason, Ending, ToSession};
use tagline_protocol::FederateId;
use tagline_protocol::lf::{Rejection, ToFederate};

use super::{Context, Progress};

/// The state of a stock federate's protocol.
#[derive(Clone, Debug)]
pub struct LfCodec {
    decoder: Decoder,
    encoder: Encoder,
}

/// Why a federate cannot go on.
#[derive(Debug)]
struct ProtocolError {
    /// For the federate.
    rejection: Rejection,
    /// For the log.
    reason: String,
}

impl ProtocolError {
    fn new(rejection: Rejection, reason: impl Into<String>) -> Self {
        Self { rejection, reason: reason.into() }
    }
}

impl From<String> for ProtocolError {
    fn from(reason: String) -> Self {
        Self::new(Rejection::UNEXPECTED_MESSAGE, reason)
    }
}

impl LfCodec {
    pub fn new(settings: &Settings) -> Self {
        Self { decoder: Decoder::new(settings), encoder: Encoder::default() }
    }

    #[inline]
    pub fn note_input(&mut self, length: usize) {
        self.encoder.note_input(length);
    }

    #[inline]
    pub fn decode(&mut self, bytes: &mut &[u8], context: &mut Context, effects: &mut impl Effects) -> Progress {
        let mut batch = context.new_batch();
        let decoded = self.decoder.decode(bytes, &mut batch, context, effects);
        // The scheduler must have a federate's last reports before anyone hears that it has gone.
        context.send_batch(batch, effects);
        decoded.unwrap_or_else(|ProtocolError { rejection, reason }| {
            // A running federate does not know REJECT.
            let frame = if self.decoder.is_running() { ToFederate::Failed } else { ToFederate::Reject(rejection) };
            write(frame, context);
            Progress::Ended(Ending::Error(reason))
        })
    }

    #[inline]
    pub fn encode(&mut self, mail: ToSession, context: &mut Context, effects: &impl Effects) {
        match mail {
            ToSession::Deliver(delivery) => self.encoder.deliver(&delivery, context),
            ToSession::Control(control) => self.encoder.control(control, context),
            ToSession::Admit(..) => self.decoder.admit(context, effects),
            ToSession::Start(start) => {
                write(ToFederate::Start { time_ns: start.start_ns, effective: start.first }, context);
                self.decoder.start();
            }
            // The rest is the session's own, or is for HLA federates.
            _ => {}
        }
    }

    pub fn dismiss(&self, cause: CloseReason, context: &mut Context) {
        let frame = match cause {
            CloseReason::FederationComplete => ToFederate::Reject(Rejection::WRONG_FEDERATION),
            CloseReason::IdTaken => ToFederate::Reject(Rejection::ID_TAKEN),
            CloseReason::UnknownFederate => ToFederate::Reject(Rejection::ID_OUT_OF_RANGE),
            CloseReason::TooLate => ToFederate::Reject(Rejection::TOO_LATE),
            CloseReason::Mismatch => ToFederate::Reject(Rejection::UNEXPECTED_MESSAGE),
            CloseReason::Failed => ToFederate::Failed,
        };
        write(frame, context);
    }

    #[inline]
    pub fn settle(&mut self, has_unread_input: bool, context: &mut Context) {
        if self.decoder.is_running() {
            self.encoder.write_deferred(has_unread_input, context);
        }
    }

    pub fn note_all_written(&mut self) {
        self.decoder.note_replies_written();
    }

    pub fn missing_bytes(&self) -> Option<usize> {
        self.decoder.missing_bytes()
    }

    pub fn partial_bytes(&mut self) -> Option<&mut super::PartialBytes> {
        self.decoder.partial_bytes()
    }

    pub fn drop_partial_input(&mut self) {
        self.decoder.drop_partial_message();
    }

    pub fn ending_between_frames(&self) -> Ending {
        self.decoder.ending_between_frames()
    }

    pub fn got_dnet(&self) -> bool {
        self.encoder.has_sent_dnet()
    }
}

/// Writes and records one frame that has no payload.
fn write(frame: ToFederate, context: &mut Context) {
    if let Some(record) = frame.record(context.federate) {
        context.traffic.note(record);
    }
    frame.encode(context.output.tail());
}

/// `what` says what the federate did with the id, as in "it sent a message to".
#[inline]
fn check_id(id: FederateId, what: &str, settings: &Settings) -> Result<(), ProtocolError> {
    let count = settings.federates;
    if id.0 < count {
        return Ok(());
    }
    let reason = format!("{what} federate {id}, but this RTI expects {count} federates (-n), numbered from 0");
    Err(ProtocolError::new(Rejection::ID_OUT_OF_RANGE, reason))
}
