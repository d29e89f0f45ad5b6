//! Layers a file, the environment and flags over the defaults.

use std::collections::HashSet;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use config::{Environment, FileFormat, Format, Map, Source, Value, ValueKind};

use crate::entry::{Entry, Problem};
use crate::keys::{self, Spell};
use crate::lines::Lines;
use crate::{SchedulerKind, Settings};

/// Room for the names of the largest federation.
pub(crate) const LARGEST_FILE_BYTES: u64 = 8 << 20;

/// Variables such as `TAGLINE_FEDERATE_NAME` speak to a federate, which may itself start an RTI.
const FEDERATE_VARIABLES: &str = "federate_";

pub(crate) const SET_TWICE: &str = "is set twice, in different spellings";

/// Where settings come from. Each source overrides those before it.
#[derive(Clone, Default)]
pub struct Sources {
    /// A TOML file.
    pub file: Option<PathBuf>,
    /// The environment's variables, or `None` for those of this process.
    pub environment: Option<Map<String, String>>,
    /// Each overrides those before it.
    pub flags: Vec<Flag>,
}

/// A value from the command line.
#[derive(Clone)]
pub struct Flag {
    /// What errors call the flag.
    pub spelling: String,
    /// The setting, as in `limits.backlog`.
    pub key: String,
    /// Its value, as text.
    pub value: String,
}

/// Why settings or a deployment cannot be used.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum LoadError {
    /// One value or one file is wrong.
    #[error("{place}: {problem}")]
    At {
        /// A file, a file and a key, a variable or a flag.
        place: String,
        /// The line that `place` names, if it names one.
        line: Option<usize>,
        /// What is wrong there.
        problem: String,
    },
    /// `federates` is not set.
    #[error("the number of federates is not set; give it with -n, or as `federates` in a settings file")]
    NoFederates,
    /// Every federate is transient.
    #[error("{transients} of {federates} federates are transient, but at least one must be persistent")]
    NoPersistentFederate {
        /// How many are transient.
        transients: u16,
        /// How many there are.
        federates: u16,
    },
    /// There are more names than federates.
    #[error("`names` lists {names} federates, but there are only {federates}")]
    TooManyNames {
        /// How many names there are.
        names: usize,
        /// How many federates there are.
        federates: u16,
    },
    /// A certificate has no key, or a key no certificate.
    #[error("TLS needs both `tls.certificate` and `tls.key`, but only one is set")]
    HalfOfTls,
    /// An HLA federation has `stop_after`.
    #[error("`stop_after` does not apply under lbts, where each federate decides when to resign")]
    StopUnderLbts,
    /// More than one error in a file.
    #[error("{}", describe_all(.0))]
    Several(Vec<LoadError>),
}

/// Gathers a file's errors, so that the user can mend them all at once.
#[derive(Default)]
pub(crate) struct Errors(Vec<LoadError>);

impl Errors {
    /// Each hint costs a search through all names, and nobody reads further.
    const LIMIT: usize = 50;

    pub fn add(&mut self, error: LoadError) {
        if !self.is_full() {
            self.0.push(error);
        }
    }

    pub fn is_full(&self) -> bool {
        self.0.len() == Self::LIMIT
    }

    /// In the order of their lines. Those about something that the file lacks come last.
    pub fn into_result(mut self) -> Result<(), LoadError> {
        self.0.sort_by_key(|error| match error {
            LoadError::At { line: Some(line), .. } => *line,
            _ => usize::MAX,
        });
        match self.0.len() {
            0 => Ok(()),
            1 => Err(self.0.remove(0)),
            _ => Err(LoadError::Several(self.0)),
        }
    }
}

fn describe_all(errors: &[LoadError]) -> String {
    let at_least = if errors.len() == Errors::LIMIT { "at least " } else { "" };
    let lines = String::from_iter(errors.iter().map(|error| format!("\n  {error}")));
    format!("{at_least}{} errors:{lines}", errors.len())
}

/// An error that begins as `plant.toml:12`, which editors and terminals can open. `label` comes before the key.
pub(crate) fn at_key(file: &Path, line: Option<usize>, label: &str, key: &str, problem: impl ToString) -> LoadError {
    let number = line.map(|line| format!(":{line}")).unwrap_or_default();
    let place = format!("{}{number}{label}, key {}", file.display(), key.escape_debug());
    LoadError::At { place, line, problem: problem.to_string() }
}

pub(crate) fn at(place: impl ToString, problem: impl ToString) -> LoadError {
    LoadError::At { place: place.to_string(), line: None, problem: problem.to_string() }
}

impl Sources {
    /// Hands `set` each value of the sources that come after the file.
    pub(crate) fn apply_overrides(
        &self,
        mut set: impl FnMut(&str, &Entry<'_>, Spell) -> Result<&'static str, Problem>,
    ) -> Result<(), LoadError> {
        let environment = Environment::with_prefix("TAGLINE").ignore_empty(true).source(self.environment.clone());
        // The library's message would quote the value, which may be the id.
        let values = environment.collect().map_err(|_| at("the environment", "a TAGLINE_ variable is not UTF-8"))?;
        let folder = Path::new("");
        for (name, value) in flatten(values).into_iter().filter(|(name, _)| !name.starts_with(FEDERATE_VARIABLES)) {
            let entry = Entry { value: &value, folder };
            set(&name, &entry, keys::variable).map_err(|problem| at(keys::variable(&name), problem))?;
        }
        for Flag { spelling, key, value } in &self.flags {
            let entry = Entry { value: &value.as_str().into(), folder };
            set(key, &entry, str::to_owned).map_err(|problem| at(spelling, problem))?;
        }
        Ok(())
    }
}

impl Settings {
    /// Checks every value given, even one that a later source overrides. No error shows the id.
    pub fn load(sources: &Sources) -> Result<Self, LoadError> {
        let mut settings = Self::default();
        settings.apply_sources(sources)?;
        settings.check()?;
        settings.check_outputs(&[sources.file.as_deref()])?;
        Ok(settings)
    }

    /// The same, over [`Self::for_executions`].
    pub fn load_for_executions(sources: &Sources) -> Result<Self, LoadError> {
        let mut settings = Self::for_executions();
        settings.apply_sources(sources)?;
        let misfits = [
            ("federates", settings.federates > 0),
            ("transients", settings.transients > 0),
            ("names", !settings.names.is_empty()),
            ("scheduler", settings.scheduler != SchedulerKind::Lbts),
            ("start_timeout", settings.start_timeout.is_some()),
            ("trace", settings.trace.is_some()),
            ("results", settings.results.is_some()),
            ("hla.modules", !settings.hla.modules.is_empty()),
        ];
        if let Some((key, _)) = misfits.into_iter().find(|&(_, is_set)| is_set) {
            return Err(at(format!("`{key}`"), "does not apply to HLA executions that federates create"));
        }
        Self { federates: 1, ..settings.clone() }.check()?;
        settings.check_outputs(&[sources.file.as_deref()])?;
        Ok(settings)
    }

    fn apply_sources(&mut self, sources: &Sources) -> Result<(), LoadError> {
        if let Some(path) = &sources.file {
            self.apply_file(path)?;
        }
        sources.apply_overrides(|name, entry, spell| apply(self, name, entry, spell))
    }

    fn apply_file(&mut self, path: &Path) -> Result<(), LoadError> {
        let folder = path.parent().unwrap_or(path);
        let mut seen = HashSet::new();
        let mut errors = Errors::default();
        let (root, lines) = read_toml(path).map_err(|problem| at(path.display(), problem))?;
        for (name, value) in flatten(root) {
            let error = |problem: &str| at_key(path, lines.find(&name), "", &name, problem);
            match apply(self, &name, &Entry { value: &value, folder }, str::to_owned) {
                Ok(key) if !seen.insert(key) => errors.add(error(SET_TWICE)),
                Ok(_) => {}
                Err(problem) => errors.add(error(&problem)),
            }
            if errors.is_full() {
                break;
            }
        }
        errors.into_result()
    }

    pub(crate) fn check(&self) -> Result<(), LoadError> {
        let federates = self.federates;
        let transients = u16::try_from(self.all_transients()).unwrap_or(u16::MAX);
        let unset = |path: &Path| path.as_os_str().is_empty();
        if federates == 0 {
            Err(LoadError::NoFederates)
        } else if transients >= federates {
            Err(LoadError::NoPersistentFederate { transients, federates })
        } else if self.names.len() > federates.into() {
            Err(LoadError::TooManyNames { names: self.names.len(), federates })
        } else if self.tls.as_ref().is_some_and(|tls| unset(&tls.certificate) || unset(&tls.key)) {
            Err(LoadError::HalfOfTls)
        } else if self.scheduler == SchedulerKind::Lbts && self.stop_after.is_some() {
            Err(LoadError::StopUnderLbts)
        } else {
            Ok(())
        }
    }

    /// Refuses an output that is a file which the settings name for reading, or one of `other_inputs`.
    pub(crate) fn check_outputs(&self, other_inputs: &[Option<&Path>]) -> Result<(), LoadError> {
        let tls = self.tls.iter().flat_map(|tls| [&tls.certificate, &tls.key]);
        let inputs = tls.chain(&self.hla.modules).map(PathBuf::as_path).chain(other_inputs.iter().flatten().copied());
        for (key, output) in self.outputs() {
            let Ok(output) = output.canonicalize() else { continue };
            if let Some(input) = inputs.clone().find(|input| input.canonicalize().is_ok_and(|input| input == output)) {
                let problem = format!("would overwrite {}, which the run reads; choose another file", input.display());
                return Err(at(format!("`{key}`"), problem));
            }
        }
        Ok(())
    }
}

/// Sets one key and returns its proper name.
fn apply(settings: &mut Settings, name: &str, entry: &Entry<'_>, spell: Spell) -> Result<&'static str, Problem> {
    let key = keys::find(keys::KEYS, name).ok_or_else(|| keys::unknown(name, keys::names(keys::KEYS), spell))?;
    (key.set)(settings, entry).map(|()| key.name)
}

/// Reads the file here, because `config::File` would try other names and replace invalid UTF-8.
pub(crate) fn read_toml(path: &Path) -> Result<(Map<String, Value>, Lines), String> {
    let mut text = String::new();
    let read = File::open(path).and_then(|file| file.take(LARGEST_FILE_BYTES + 1).read_to_string(&mut text));
    if read.map_err(|error| error.to_string())? as u64 > LARGEST_FILE_BYTES {
        return Err(format!("is larger than the limit of {} MiB", LARGEST_FILE_BYTES >> 20));
    }
    let root = FileFormat::Toml.parse(None, &text).map_err(|error| {
        // The parser quotes the offending line beside a margin of `|`, and that line may hold the id.
        let is_quotation =
            |line: &str| line.trim_start_matches(|c: char| c == ' ' || c.is_ascii_digit()).starts_with('|');
        let problem = error.to_string().lines().filter(|line| !is_quotation(line)).collect::<Vec<_>>().join(": ");
        let span = error.downcast_ref::<toml::de::Error>().and_then(toml::de::Error::span);
        match span.and_then(|span| lookalike_on_line(&text, span.start)) {
            Some((character, what)) => {
                format!(
                    "{problem}; that line holds {what} (U+{:04X}), which TOML takes only within quotes",
                    character as u32
                )
            }
            None => problem,
        }
    })?;
    Ok((root, Lines::new(&text)))
}

/// The first character, on the line around `offset`, that looks like TOML's syntax and is not.
/// Web pages and word processors put these in.
fn lookalike_on_line(text: &str, offset: usize) -> Option<(char, &'static str)> {
    let start = text.get(..offset)?.rfind('\n').map_or(0, |end| end + 1);
    let line = text[start..].trim_start_matches('\u{feff}').lines().next()?;
    line.chars().find_map(|character| {
        let what = match character {
            '\u{a0}' | '\u{2007}' | '\u{202f}' => "a no-break space",
            '\u{ad}' | '\u{200b}'..='\u{200f}' | '\u{2060}' | '\u{feff}' => "an invisible character",
            '\u{2018}'..='\u{201f}' => "a typographic quotation mark",
            '\u{2010}'..='\u{2015}' | '\u{2212}' => "a typographic dash",
            _ if character.is_whitespace() && !character.is_ascii() => "a typographic space",
            _ => return None,
        };
        Some((character, what))
    })
}

/// Lists the leaves of nested tables under their dotted names, sorted so that errors repeat.
pub(crate) fn flatten(table: Map<String, Value>) -> Vec<(String, Value)> {
    let mut pending: Vec<_> = table.into_iter().collect();
    let mut leaves = Vec::new();
    while let Some((name, value)) = pending.pop() {
        match value.kind {
            ValueKind::Table(inner) => {
                pending.extend(inner.into_iter().map(|(key, value)| (format!("{name}.{key}"), value)))
            }
            _ => leaves.push((name, value)),
        }
    }
    leaves.sort_by(|a, b| a.0.cmp(&b.0));
    leaves
}

#[cfg(test)]
mod tests;
