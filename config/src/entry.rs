//! Strict conversions of one given value. The `config` crate's own would take `2.6` as 3 and `"yes"` as 1.

use std::collections::HashSet;
use std::fmt::Display;
use std::net::{IpAddr, SocketAddr};
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::time::Duration;

use bytesize::ByteSize;
use config::{Value, ValueKind};

use crate::units::YEAR;
use crate::{Secret, authority, parse_duration, parse_size};

/// Leaves room for a bank member's index within 255 bytes.
const LONGEST_NAME: usize = 240;

/// What is wrong with a value, in words that follow its key.
pub type Problem = String;

pub struct Entry<'a> {
    pub value: &'a Value,
    /// What a relative path starts from.
    pub folder: &'a Path,
}

impl Entry<'_> {
    /// Text, for the values that a TOML number would distort: `0x10` or `0.10`.
    pub fn text(&self) -> Result<&str, Problem> {
        match &self.value.kind {
            ValueKind::String(text) => Ok(text),
            _ => Err("must be text in quotes".into()),
        }
    }

    pub fn scalar(&self) -> Result<String, Problem> {
        let text = self.value.clone().into_string().map_err(|_| "must be a single value")?;
        Ok(text.trim().to_owned())
    }

    pub fn name(&self) -> Result<String, Problem> {
        name(self.text()?)
    }

    pub fn secret(&self) -> Result<Secret, Problem> {
        let text = self.text()?;
        match text.len() {
            1..=255 => Ok(Secret::new(text)),
            length => Err(format!("must be 1 to 255 bytes long, not {length}")),
        }
    }

    pub fn integer<T: FromStr + PartialOrd + Display>(&self, range: RangeInclusive<T>) -> Result<T, Problem> {
        let text = self.scalar()?;
        let number = text.parse().ok().filter(|number| range.contains(number));
        number.ok_or_else(|| format!("must be a whole number from {} to {}, not {text:?}", range.start(), range.end()))
    }

    pub fn switch(&self) -> Result<bool, Problem> {
        let text = self.scalar()?;
        Value::from(text.as_str()).into_bool().map_err(|_| format!("must be true or false, not {text:?}"))
    }

    pub fn choice<T: Copy>(&self, choices: &[(&str, T)]) -> Result<T, Problem> {
        choose(&self.scalar()?, choices)
    }

    /// A span of logical time, which a run that is flat out crosses quickly.
    pub fn logical_duration(&self) -> Result<Duration, Problem> {
        parse_duration(&self.scalar()?).map_err(|error| error.to_string())
    }

    /// A span of real time.
    pub fn duration(&self, least: Duration) -> Result<Duration, Problem> {
        let duration = self.logical_duration()?;
        if duration < least {
            Err(format!("must be at least {least:?}"))
        } else if duration > YEAR {
            Err("must be at most 1 year".into())
        } else {
            Ok(duration)
        }
    }

    pub fn size(&self, range: RangeInclusive<u64>) -> Result<u64, Problem> {
        let text = self.scalar()?;
        let size = parse_size(&text).map_err(|error| error.to_string())?;
        let (least, most) = (ByteSize(*range.start()), *range.end());
        if range.contains(&size) {
            Ok(size)
        } else {
            Err(format!("must be from {least} to {most} bytes, not {text:?}"))
        }
    }

    pub fn address(&self) -> Result<IpAddr, Problem> {
        let text = self.scalar()?;
        text.parse()
            .map_err(|_| format!("must be an IP address with no port, such as 127.0.0.1 or 0.0.0.0, not {text:?}"))
    }

    pub fn socket_address(&self) -> Result<SocketAddr, Problem> {
        let text = self.scalar()?;
        let problem = |_| format!("must be a port or an IP address with a port, such as 0.0.0.0:8080, not {text:?}");
        authority(&text).replace("localhost:", "127.0.0.1:").parse().map_err(problem)
    }

    pub fn path(&self) -> Result<PathBuf, Problem> {
        match self.text()? {
            "" => Err("must name a file".into()),
            path => Ok(self.folder.join(path)),
        }
    }

    /// Paths in a TOML array, or in text with commas.
    pub fn paths(&self) -> Result<Vec<PathBuf>, Problem> {
        Ok(self.list()?.into_iter().map(|path| self.folder.join(path)).collect())
    }

    /// Names in a TOML array, or in text with commas. Empty text lists none.
    pub fn list(&self) -> Result<Vec<String>, Problem> {
        match &self.value.kind {
            ValueKind::String(text) if text.is_empty() => Ok(Vec::new()),
            ValueKind::Array(values) => values.iter().map(|value| name(&Entry { value, ..*self }.scalar()?)).collect(),
            _ => self.scalar()?.split(',').map(name).collect(),
        }
    }

    /// Native federates join by name, so no two may share one.
    pub fn names(&self) -> Result<Vec<String>, Problem> {
        let names = self.list()?;
        let mut seen = HashSet::new();
        match names.iter().find(|&name| !seen.insert(name)) {
            Some(name) => Err(format!("two federates are called {name:?}")),
            None => Ok(names),
        }
    }
}

/// Names go into logs and frames, so they are short and hold no control character.
pub fn name(text: &str) -> Result<String, Problem> {
    match text.trim() {
        name if name.contains(char::is_control) => Err(format!("{name:?} holds a control character")),
        name if (1..=LONGEST_NAME).contains(&name.len()) => Ok(name.into()),
        name => Err(format!("a name must be 1 to {LONGEST_NAME} bytes long, not {}", name.len())),
    }
}

pub fn choose<T: Copy>(text: &str, choices: &[(&str, T)]) -> Result<T, Problem> {
    let letters = |text: &str| text.replace(['-', '_', ' '], "").to_lowercase();
    let chosen = choices.iter().find(|(name, _)| letters(name) == letters(text));
    chosen.map(|&(_, choice)| choice).ok_or_else(|| {
        let names: Vec<_> = choices.iter().map(|&(name, _)| name).collect();
        format!("must be one of {}, not {text:?}", names.join(", "))
    })
}
