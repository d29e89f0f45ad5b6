//! Changes to a valid file, which random text would never come near.

use libfuzzer_sys::arbitrary::{self, Arbitrary};

#[derive(Arbitrary, Debug)]
pub struct Edit<'a> {
    at: u16,
    removed: u8,
    inserted: &'a str,
}

pub fn apply(mut text: String, edits: Vec<Edit<'_>>) -> String {
    for Edit { at, removed, inserted } in edits {
        let start = usize::from(at) % (text.len() + 1);
        let range = start..start + usize::from(removed);
        if text.get(range.clone()).is_some() {
            text.replace_range(range, inserted);
        }
    }
    text
}
