//! Any command line gives usable settings or one line of complaint, and never shows the id.
#![no_main]

use std::collections::HashMap;

use libfuzzer_sys::arbitrary::{self, Arbitrary};
use tagline_rti::cli::{Arguments, UsageError};

const ID: &str = "0a2fbd1f6c";
const VOCABULARY: &str = "-i -n -nt -p -c -a -t -d -m -tls -sst --set --start-timeout --lf-version --address --scheduler \
    off init on period exchanges-per-interval 0 1 2 10 msec weeks 0.12 names=a,b limits.payload=1kB --";

#[derive(Arbitrary, Debug)]
enum Word<'a> {
    Known(u8),
    Any(&'a str),
}

libfuzzer_sys::fuzz_target!(|words: Vec<Word<'_>>| {
    let vocabulary: Vec<_> = VOCABULARY.split(' ').chain([" ", " 2"]).collect();
    let words = words.iter().map(|word| match *word {
        Word::Known(index) => vocabulary[usize::from(index) % vocabulary.len()],
        Word::Any(text) => text,
    });
    // These would read a file, or put the id where it may rightly be quoted.
    let words = words.filter(|word| !word.contains("config") && !word.contains("launcher") && !word.contains(ID));
    let settings = match Arguments::read(["RTI", "-i", ID].into_iter().chain(words)) {
        Err(UsageError::Help(_)) => return,
        Err(error) => Err(error.into()),
        Ok(arguments) => arguments.settings(Some(HashMap::new())),
    };
    match settings.map_err(|error| error.to_string()) {
        Ok(settings) => assert!(settings.transients < settings.federates && !format!("{settings:?}").contains(ID)),
        Err(line) => assert!(!line.contains(ID) && !line.contains('\n'), "{line}"),
    }
});
