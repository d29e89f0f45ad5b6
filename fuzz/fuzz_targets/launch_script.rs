//! Any text is refused as a launch script, or rewritten line for line with its federates named.
#![no_main]

use std::path::Path;

use libfuzzer_sys::arbitrary::{self, Arbitrary};
use tagline_rti::lf_launcher::Script;

const SAMPLE: &str = include_str!("../../integration/tests/fixtures/launcher.sh");

/// Replaces part of a valid script, which random text would never come near.
#[derive(Arbitrary, Debug)]
struct Edit<'a> {
    at: u16,
    removed: u8,
    inserted: &'a str,
}

libfuzzer_sys::fuzz_target!(|edits: Vec<Edit<'_>>| {
    let mut text = SAMPLE.replace("@FOLDER@", "/project/fed-gen/Plant");
    for Edit { at, removed, inserted } in edits {
        let start = usize::from(at) % (text.len() + 1);
        let range = start..start + usize::from(removed);
        if text.get(range.clone()).is_some() {
            text.replace_range(range, inserted);
        }
    }
    if let Ok(script) = Script::parse(Path::new("bin/Plant"), &text) {
        let rewritten = String::from_utf8(script.rewritten(Path::new("/launch"))).unwrap();
        assert!(rewritten.lines().count() > text.lines().count());
        assert!(!script.names().is_empty() && !script.names().concat().contains(char::is_control));
    }
});
