//! The line on which each key of a TOML file stands, for errors.

use std::collections::HashMap;

use toml::Spanned;
use toml::de::{DeTable, DeValue};

use crate::keys::fold;

/// By a key's dotted path, in which the tables of an array go by their index. Empty if there was no file.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Lines(HashMap<String, usize>);

impl Lines {
    /// As deep as `federate.0.command`.
    const DEPTH: usize = 3;

    pub fn new(text: &str) -> Self {
        let mut offsets = Vec::new();
        if let Ok(root) = DeTable::parse(text) {
            for (key, value) in root.get_ref() {
                collect(key.get_ref().to_string(), key.span().start, value, Self::DEPTH - 1, &mut offsets);
            }
        }
        let breaks = Vec::from_iter(text.match_indices('\n').map(|(offset, _)| offset));
        let line = |offset| breaks.partition_point(|&line_break| line_break < offset) + 1;
        Self(offsets.into_iter().map(|(path, offset)| (fold(&path), line(offset))).collect())
    }

    pub fn find(&self, path: &str) -> Option<usize> {
        self.0.get(&fold(path)).copied()
    }
}

fn collect(path: String, offset: usize, value: &Spanned<DeValue<'_>>, depth: usize, out: &mut Vec<(String, usize)>) {
    match value.get_ref() {
        DeValue::Table(table) if depth > 0 => {
            for (key, value) in table {
                collect(format!("{path}.{}", key.get_ref()), key.span().start, value, depth - 1, out);
            }
        }
        DeValue::Array(items) if depth > 0 => {
            for (index, item) in items.iter().enumerate().filter(|(_, item)| item.get_ref().is_table()) {
                collect(format!("{path}.{index}"), item.span().start, item, depth - 1, out);
            }
        }
        _ => {}
    }
    out.push((path, offset));
}
