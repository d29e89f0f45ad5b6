//! FOM modules, as XML or zipped and split at `\n%%\n`, merge alike in any order, and a second merge changes nothing.
#![no_main]

use tagline_fom::{ObjectModel, Reader, Source};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let split = bytes.windows(4).position(|window| window == b"\n%%\n");
    let files = split.map_or([bytes, &[]], |at| [&bytes[..at], &bytes[at + 4..]]);
    let mut reader = Reader::new(None);
    let mut modules = Vec::new();
    for content in files {
        modules.extend(reader.read(Source::File { name: "module.xml", content }));
        modules.extend(reader.read(Source::Zip(content)));
    }
    let Some(first) = modules.first() else { return };
    let base = ObjectModel::with_mim(first).unwrap_or_else(|_| ObjectModel::standard());
    let merged = base.merged(&modules);
    modules.reverse();
    assert_eq!(base.merged(&modules), merged);
    if let Ok(model) = merged {
        assert_eq!(model.merged(&modules), Ok(model));
    }
});
