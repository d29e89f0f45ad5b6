//! Whatever decodes as an RTI's frame needs all its bytes, and survives being encoded again.
#![no_main]

use tagline_protocol::lf::ToFederate;

libfuzzer_sys::fuzz_target!(|input: (bool, &[u8])| {
    let (transient, bytes) = input;
    if let Ok(Some((frame, size))) = ToFederate::decode(bytes, transient) {
        assert_eq!(ToFederate::decode(&bytes[..size - 1], transient), Ok(None));
        let mut encoded = Vec::new();
        frame.encode(&mut encoded);
        assert_eq!(ToFederate::decode(&encoded, transient), Ok(Some((frame, size))));
    }
});
