//! Reads the tables of a deployment file, and says where an error is.

use std::collections::HashSet;
use std::path::Path;

use config::{Map, Value, ValueKind};

use crate::LoadError;
use crate::entry::Entry;
use crate::keys::{self, Key};
use crate::load::{SET_TWICE, at};

pub type Table = Map<String, Value>;

/// A file, or one `[[federate]]` or `[[connection]]` in it.
pub struct Place<'a> {
    label: String,
    /// What relative paths start from.
    pub folder: &'a Path,
}

impl<'a> Place<'a> {
    pub fn new(file: &Path, folder: &'a Path) -> Self {
        Self { label: file.display().to_string(), folder }
    }

    pub fn federate(&self, name: &str) -> Self {
        Self { label: format!("{}, federate {name:?}", self.label), ..*self }
    }

    /// People count entries from 1.
    pub fn entry(&self, array: &str, index: usize) -> Self {
        Self { label: format!("{}, {array} {}", self.label, index + 1), ..*self }
    }

    pub fn error(&self, key: &str, problem: impl ToString) -> LoadError {
        at(format!("{}, key {}", self.label, key.escape_debug()), problem)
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

    /// Sets each key of `table` in `target`.
    pub fn fill<T>(&self, target: &mut T, keys: &[Key<T>], table: Table) -> Result<(), LoadError> {
        let mut entries = Vec::from_iter(table);
        entries.sort_by(|a, b| a.0.cmp(&b.0));
        let mut seen = HashSet::new();
        for (name, value) in &entries {
            let Some(key) = keys::find(keys, name) else {
                return Err(self.error(name, keys::unknown(name, keys::names(keys), str::to_owned)));
            };
            if !seen.insert(key.name) {
                return Err(self.error(name, SET_TWICE));
            }
            (key.set)(target, &Entry { value, folder: self.folder }).map_err(|problem| self.error(name, problem))?;
        }
        Ok(())
    }
}
