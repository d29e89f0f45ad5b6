//! Keeps users' text from being run by a spreadsheet.

use std::borrow::Cow;

/// A spreadsheet would run a cell that begins like a formula.
pub fn inert(name: &str) -> Cow<'_, str> {
    if name.trim_start().starts_with(['=', '+', '-', '@']) { format!("'{name}").into() } else { name.into() }
}
