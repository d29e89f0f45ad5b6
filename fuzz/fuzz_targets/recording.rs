//! Any bytes, alone or behind a good header, end in an error or in no more records than bytes.
#![no_main]

use tagline_protocol::TimeUnit;
use tagline_protocol::recording::{Encoder, Header, Reader};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let header = Header { federates: 3, names: vec!["sensor".into()], origin_ns: 1 << 60, unit: TimeUnit::Ticks };
    let prefix = Encoder::new(&header).bytes().clone();
    // The first byte says how much of the good header to keep.
    let Some((&kept, rest)) = bytes.split_first() else { return };
    let file = [&prefix[..prefix.len().min(kept.into())], rest].concat();
    if let Ok(mut reader) = Reader::new(file.as_slice()) {
        let records = std::iter::from_fn(|| reader.next_record().ok()?).take(file.len() + 1).count();
        assert!(records <= file.len());
    }
});
