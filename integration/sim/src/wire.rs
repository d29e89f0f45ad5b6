//! Reads back what federates have written.

use tagline_protocol::lf::FromFederate;
use tagline_protocol::native::{self, FromClient};

/// The whole frames that a stock federate has written, each with its size, payload included.
pub fn stock_frames(mut bytes: &[u8]) -> impl Iterator<Item = (FromFederate<'_>, usize)> {
    std::iter::from_fn(move || {
        let (frame, header_size) = FromFederate::decode(bytes, usize::MAX).ok()??;
        let size = header_size + if let FromFederate::Message(header) = frame { header.length as usize } else { 0 };
        bytes = bytes.get(size..)?;
        Some((frame, size))
    })
}

/// The whole frames that a native federate has written.
pub fn native_frames(mut bytes: &[u8]) -> impl Iterator<Item = FromClient<'_>> {
    std::iter::from_fn(move || {
        let (frame, size) = native::decode(bytes, usize::MAX).ok()??;
        bytes = &bytes[size..];
        Some(frame)
    })
}
