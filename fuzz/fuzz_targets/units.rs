//! A duration or size that is accepted can be written out and read back.
#![no_main]

use tagline_config::{parse_duration, parse_size};

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Ok(duration) = parse_duration(text) {
        assert_eq!(parse_duration(&format!("{} ns", duration.as_nanos())), Ok(duration));
    }
    if let Ok(size) = parse_size(text) {
        assert_eq!(parse_size(&size.to_string()), Ok(size));
    }
});
