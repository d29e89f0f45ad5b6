//! What the command does with a deployment file: explain it, run it, or hand it to a container engine.

pub mod contact;
pub mod drawing;
pub mod export;
pub mod init;
pub mod launch;
pub mod survey;

/// How many names a line shows before it only counts the rest.
const LISTED: usize = 8;

/// "a, b, c", or "a, b and 990 more".
fn list(names: impl IntoIterator<Item = impl ToString>) -> String {
    let mut names = names.into_iter();
    let listed = Vec::from_iter(names.by_ref().take(LISTED).map(|name| name.to_string())).join(", ");
    match names.count() {
        0 => listed,
        more => format!("{listed} and {more} more"),
    }
}

/// "1 federate" or "2 federates".
fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}
