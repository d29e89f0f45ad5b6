//! Whatever decodes as a federate's frame needs all its bytes, and survives being encoded again.
#![no_main]

use tagline_protocol::lf::FromFederate;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let decode = |bytes| FromFederate::decode(bytes, u16::MAX.into());
    let mut encoded = Vec::new();
    if let Ok(Some((frame, size))) = decode(bytes) {
        assert_eq!(decode(&bytes[..size - 1]), Ok(None));
        frame.encode(&mut encoded);
        assert_eq!(decode(&encoded), Ok(Some((frame, size))));
    }
});
