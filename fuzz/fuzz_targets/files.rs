//! Any text is read as a settings file and as a deployment, or refused with a reason.
#![no_main]

mod edit;

use std::collections::HashMap;
use std::fs;

use edit::Edit;
use tagline_config::{Deployment, Settings, Sources};

const SAMPLES: [&str; 3] = [
    "federates = 2\nnames = [\"a\", \"b\"]\nstart_delay = \"10 ms\"\n\n[limits]\npayload = \"1 MiB\"\n",
    include_str!("../../config/examples/control.toml"),
    include_str!("../../integration/tests/fixtures/awkward.toml"),
];

libfuzzer_sys::fuzz_target!(|input: (u8, Vec<Edit<'_>>)| {
    let text = edit::apply(SAMPLES[usize::from(input.0) % SAMPLES.len()].into(), input.1);
    // `secret_file`, however it is spelt, would read any file of this machine.
    if ["file", "\\u", "\\x"].iter().any(|part| text.to_lowercase().contains(part)) {
        return;
    }
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, text).unwrap();
    let sources = |file| Sources { file, environment: Some(HashMap::new()), flags: Vec::new() };
    if let Ok(settings) = Settings::load(&sources(Some(file.path().into()))) {
        assert!(settings.transients < settings.federates && settings.names.len() <= settings.federates.into());
    }
    if let Ok(Deployment { settings, .. }) = Deployment::load(file.path(), &sources(None), 0) {
        let mut ends = settings.connections.iter().flat_map(|connection| [&connection.from, &connection.to]);
        assert!(ends.all(|port| usize::from(port.federate) < settings.names.len()));
    }
});
