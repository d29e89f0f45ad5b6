//! Any text is refused as a launch script, or rewritten line for line with its federates named.
#![no_main]

mod edit;

use std::path::Path;

use edit::Edit;
use tagline_rti::lf_launcher::Script;

const SAMPLE: &str = include_str!("../../integration/tests/fixtures/launcher.sh");

libfuzzer_sys::fuzz_target!(|edits: Vec<Edit<'_>>| {
    let text = edit::apply(SAMPLE.replace("@FOLDER@", "/project/fed-gen/Plant"), edits);
    if let Ok(script) = Script::parse(Path::new("bin/Plant"), &text) {
        let rewritten = String::from_utf8(script.rewritten(Path::new("/launch"))).unwrap();
        assert!(rewritten.lines().count() > text.lines().count());
        assert!(!script.names().is_empty() && !script.names().concat().contains(char::is_control));
    }
});
