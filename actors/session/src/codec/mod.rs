//! One codec for each protocol. It turns bytes into the core's typed messages, and a session's mail into bytes.

mod context;
mod lf;
mod native;
pub(crate) mod partial_bytes;

pub use context::Context;
use lf::LfCodec;
use native::NativeCodec;
use partial_bytes::PartialBytes;
use tagline_config::Settings;
use tagline_core::Effects;
use tagline_core::messages::{CloseReason, Ending, ToSession};
use tagline_protocol::native::MAGIC;

/// A payload over this size takes several reads, and the scheduler is told when it begins to arrive.
const ANNOUNCED_LEN: usize = crate::MAX_READ;

/// Why a codec has stopped decoding.
#[derive(Debug)]
pub enum Progress {
    /// What is left is the start of a frame.
    NeedsBytes,
    /// The federate has written ahead of its admission or its start, and the rest must wait for that.
    NeedsMail,
    /// The federate will say no more. If it is refused, the reason has been written to it.
    Ended(Ending),
}

/// The protocol of one session.
#[derive(Clone, Debug)]
pub enum Codec {
    /// No byte has come. If the peer must be dismissed, it is taken for an LF federate.
    Unknown(LfCodec),
    Lf(LfCodec),
    Native(Box<NativeCodec>),
}

impl Codec {
    pub fn new(settings: &Settings) -> Self {
        Self::Unknown(LfCodec::new(settings))
    }

    /// Sees each read once, before it is decoded. The first byte tells the protocol, and is taken if it does no more.
    #[inline]
    pub fn note_input(&mut self, bytes: &mut &[u8]) {
        match self {
            Self::Unknown(codec) => match bytes.strip_prefix(&[MAGIC]) {
                Some(rest) => {
                    *bytes = rest;
                    *self = Self::Native(Box::default());
                }
                None => *self = Self::Lf(codec.clone()),
            },
            Self::Lf(codec) => codec.note_input(bytes.len()),
            Self::Native(_) => {}
        }
    }

    /// Takes frames from the front of `bytes`, and posts what they say.
    #[inline]
    pub fn decode(&mut self, bytes: &mut &[u8], context: &mut Context, effects: &mut impl Effects) -> Progress {
        match self {
            Self::Unknown(_) => Progress::NeedsBytes,
            Self::Lf(codec) => codec.decode(bytes, context, effects),
            Self::Native(codec) => codec.decode(bytes, context, effects),
        }
    }

    /// Writes the frames for one piece of mail. It fails if the federate cannot be told that, and must go.
    #[inline]
    pub fn encode(&mut self, mail: ToSession, context: &mut Context, effects: &mut impl Effects) -> Result<(), Ending> {
        match self {
            Self::Unknown(codec) | Self::Lf(codec) => {
                codec.encode(mail, context, effects);
                Ok(())
            }
            Self::Native(codec) => codec.encode(mail, context, effects),
        }
    }

    /// Writes the last frame.
    pub fn dismiss(&mut self, cause: CloseReason, reason: &str, context: &mut Context) {
        match self {
            Self::Unknown(codec) | Self::Lf(codec) => codec.dismiss(cause, context),
            Self::Native(_) => native::write_error(cause == CloseReason::Failed, reason, context),
        }
    }

    /// Ends a turn: writes what was held back, if its time has come.
    #[inline]
    pub fn settle(&mut self, has_unread_input: bool, context: &mut Context) {
        match self {
            Self::Unknown(_) => {}
            Self::Lf(codec) => codec.settle(has_unread_input, context),
            Self::Native(codec) => codec.settle(has_unread_input, context),
        }
    }

    /// The transport has taken all output.
    #[inline]
    pub fn note_all_written(&mut self) {
        if let Self::Lf(codec) = self {
            codec.note_all_written();
        }
    }

    /// How much is still to come of a large message that has begun.
    #[inline]
    pub fn missing_bytes(&self) -> Option<usize> {
        match self {
            Self::Unknown(_) => None,
            Self::Lf(codec) => codec.missing_bytes(),
            Self::Native(codec) => codec.missing_bytes(),
        }
    }

    /// A large message that has begun. After bytes are added to it, [`decode`](Self::decode) must be called.
    #[inline]
    pub fn partial_bytes(&mut self) -> Option<&mut PartialBytes> {
        match self {
            Self::Unknown(_) => None,
            Self::Lf(codec) => codec.partial_bytes(),
            Self::Native(codec) => codec.partial_bytes(),
        }
    }

    /// In place of [`note_input`](Self::note_input), for bytes that went straight into a large message.
    pub fn note_direct_input(&mut self, length: usize) {
        if let Self::Lf(codec) = self {
            codec.note_input(length);
        }
    }

    /// Frees a large message that will never be whole.
    pub fn drop_partial_input(&mut self) {
        match self {
            Self::Unknown(_) => {}
            Self::Lf(codec) => codec.drop_partial_input(),
            Self::Native(codec) => codec.drop_partial_input(),
        }
    }

    /// What it means that the stream has ended after a whole frame.
    pub fn ending_between_frames(&self) -> Ending {
        match self {
            Self::Unknown(_) => Ending::Disconnected,
            Self::Lf(codec) => codec.ending_between_frames(),
            Self::Native(codec) => codec.ending_between_frames(),
        }
    }

    /// Whether it is a stock federate that has been sent a DNET.
    pub fn got_lf_dnet(&self) -> bool {
        matches!(self, Self::Lf(codec) if codec.got_dnet())
    }
}
