//! Whatever decodes as a native frame, in either direction, survives being encoded again.
#![no_main]

use tagline_protocol::native::{self, FromClient, MAX_ENVELOPE, ToClient};

/// A macro, since a frame borrows from the bytes that it is decoded from.
macro_rules! check {
    ($frame:ty, $bytes:expr) => {
        if let Ok(Some((frame, size))) = native::decode::<$frame>($bytes, MAX_ENVELOPE) {
            assert_eq!(size, $bytes.len());
            let mut encoded = Vec::new();
            native::encode(&frame, &mut encoded);
            assert_eq!(native::decode::<$frame>(&encoded, usize::MAX).unwrap(), Some((frame, encoded.len())));
        }
    };
}

libfuzzer_sys::fuzz_target!(|body: &[u8]| {
    let bytes = [&(body.len() as u32).to_le_bytes(), body].concat();
    check!(FromClient<'_>, &bytes);
    check!(ToClient<'_>, &bytes);
});
