//! Keeps users' text from being run or misread by a spreadsheet.

use std::borrow::Cow;

/// A spreadsheet would run a cell that begins like a formula.
pub fn inert(name: &str) -> Cow<'_, str> {
    if name.trim_start().starts_with(['=', '+', '-', '@']) { format!("'{name}").into() } else { name.into() }
}

/// What a spreadsheet or pandas reads as a truth value, a number or a missing value.
const OTHER_VALUES: [&str; 9] = ["true", "false", "nan", "inf", "infinity", "na", "n/a", "none", "null"];
const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];

/// Whether a cell with `text` is read back as text, and not as a formula, a number, a date or a truth value.
pub fn stays_text(text: &str) -> bool {
    let is_other_value = OTHER_VALUES.iter().any(|word| word.eq_ignore_ascii_case(text.trim_end()));
    text.starts_with(char::is_alphabetic) && !is_other_value && !is_like_a_date(text)
}

/// Such as `MAR1` or `Sept 2, 2024`.
fn is_like_a_date(text: &str) -> bool {
    let (word, rest) = text.split_at(text.find(|c: char| !c.is_ascii_alphabetic()).unwrap_or(text.len()));
    let begins = |month: &&str| month.get(..word.len()).is_some_and(|start| start.eq_ignore_ascii_case(word));
    let has_number = rest.trim_start_matches([' ', '-', '/', '.', ',']).starts_with(|c: char| c.is_ascii_digit());
    word.len() >= 3 && has_number && MONTHS.iter().any(begins)
}
