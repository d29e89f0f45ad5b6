//! Reads the tables of a deployment file, and says where an error is.

use std::collections::HashSet;
use std::path::Path;

use config::{Map, Value, ValueKind};

use super::federation;
use crate::LoadError;
use crate::entry::Entry;
use crate::keys::{self, Key};
use crate::lines::Lines;
use crate::load::{Errors, SET_TWICE, at_key};

pub type Table = Map<String, Value>;

/// A file, or one `[[federate]]` or `[[connection]]` in it.
pub struct Place<'a> {
    file: &'a Path,
    lines: &'a Lines,
    /// What relative paths start from.
    pub folder: &'a Path,
    /// The entry as [`Lines`] knows it, and as an error names it. Both are empty for the whole file.
    path: String,
    label: String,
}

impl<'a> Place<'a> {
    pub fn new(file: &'a Path, lines: &'a Lines, folder: &'a Path) -> Self {
        Self { file, lines, folder, path: String::new(), label: String::new() }
    }

    pub fn federate(&self, index: usize, name: &str) -> Self {
        Self { label: format!(", federate {name:?}"), ..self.entry("federate", index) }
    }

    /// People count entries from 1.
    pub fn entry(&self, array: &str, index: usize) -> Self {
        Self { path: format!("{array}.{index}"), label: format!(", {array} {}", index + 1), ..*self }
    }

    /// A key that an entry lacks is reported at that entry's first line.
    pub fn error(&self, key: &str, problem: impl ToString) -> LoadError {
        let paths = match self.path.as_str() {
            "" => [key.to_owned(), format!("federation.{key}")],
            entry => [format!("{entry}.{key}"), entry.to_owned()],
        };
        let line = paths.iter().find_map(|path| self.lines.find(path));
        at_key(self.file, line, &self.label, key, problem)
    }

    /// Removes a key, in whichever letter case it is written.
    pub fn take(&self, table: &mut Table, key: &str) -> Result<Option<Value>, LoadError> {
        let mut values = table.extract_if(|name, _| name.eq_ignore_ascii_case(key));
        match (values.next(), values.next()) {
            (first, None) => Ok(first.map(|(_, value)| value)),
            _ => Err(self.error(key, SET_TWICE)),
        }
    }

    pub fn take_tables(&self, root: &mut Table, key: &str) -> Result<Vec<Table>, LoadError> {
        let Some(value) = self.take(root, key)? else { return Ok(Vec::new()) };
        let tables = match value.kind {
            ValueKind::Array(values) => values.into_iter().map(|value| value.into_table().ok()).collect(),
            _ => None,
        };
        tables.ok_or_else(|| self.error(key, format!("must be written [[{key}]], with double brackets, for each")))
    }

    /// Sets each key of `table` in `target`. Returns the proper names of the keys that were wrong, or
    /// that an unknown one resembles.
    pub fn fill<T>(&self, target: &mut T, keys: &[Key<T>], table: Table, errors: &mut Errors) -> Vec<&'static str> {
        let mut entries = Vec::from_iter(table);
        entries.sort_by(|a, b| a.0.cmp(&b.0));
        let mut seen = HashSet::new();
        let mut wrong = Vec::new();
        for (name, value) in &entries {
            if errors.is_full() {
                break;
            }
            let (key, result) = match keys::find(keys, name) {
                Some(key) if !seen.insert(key.name) => (Some(key.name), Err(SET_TWICE.into())),
                Some(key) => (Some(key.name), (key.set)(target, &Entry { value, folder: self.folder })),
                None if federation::has_key(name) => (None, Err(federation::MISPLACED.into())),
                None => {
                    let problem = keys::unknown(name, keys::names(keys), str::to_owned);
                    (keys::nearest(name, keys::names(keys)), Err(problem))
                }
            };
            if let Err(problem) = result {
                errors.add(self.error(name, problem));
                wrong.extend(key);
            }
        }
        wrong
    }
}
