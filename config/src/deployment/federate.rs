//! The `[[federate]]` entries.

use std::collections::{BTreeMap, HashSet};
use std::ops::Range;
use std::path::PathBuf;

use config::{Value, ValueKind};
use tagline_protocol::environment::PREFIX;

use super::table::{Place, Table};
use crate::entry::{Entry, Problem};
use crate::keys::{Key, keys};
use crate::load::Errors;

/// One federate, or a bank of them.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Federate {
    /// What it joins as.
    pub name: String,
    /// Which protocol it speaks.
    pub kind: Kind,
    /// How many members it has, if it is a bank.
    pub count: Option<u16>,
    /// The program and its arguments. Empty if something else starts it.
    pub command: Vec<String>,
    /// Its working folder, as an absolute path.
    pub folder: PathBuf,
    /// Variables to add to those that it inherits.
    pub environment: BTreeMap<String, String>,
    /// A JSON object.
    pub parameters: Option<String>,
    /// Its container image, if not the federation's.
    pub image: Option<String>,
    /// The command within the image, where that differs.
    pub image_command: Option<Vec<String>>,
    /// Whether it may join late, leave, fail and return.
    pub transient: bool,
    restart: Restart,
    restart_limit: Option<u16>,
    first_id: u16,
}

/// When a federate's program is started again.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Restart {
    #[default]
    Never,
    OnFailure,
}

const RESTARTS: &[(&str, Restart)] = &[("never", Restart::Never), ("on-failure", Restart::OnFailure)];
const DEFAULT_RESTART_LIMIT: u16 = 10;

/// Which protocol a federate speaks, and how it is told where its RTI is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Kind {
    /// It uses one of Tagline's client libraries.
    #[default]
    Native,
    /// A C or Python federate that lfc compiled.
    Lf,
    /// These cannot be told where the RTI is.
    LfTypeScript,
    /// An IEEE 1516 federate, with a client of the Federate Protocol.
    Hla,
}

impl Kind {
    /// Whether lfc compiled it.
    pub const fn is_lf(self) -> bool {
        matches!(self, Self::Lf | Self::LfTypeScript)
    }
}

pub const ONLY_NATIVE_TRANSIENTS: &str =
    "applies only to native tag federates; count any other transient in `transients`, under [federation]";

pub const KINDS: &[(&str, Kind)] =
    &[("native", Kind::Native), ("lf", Kind::Lf), ("lf-typescript", Kind::LfTypeScript), ("hla", Kind::Hla)];

pub const KEYS: &[Key<Federate>] = keys! { f, entry;
    "name": f.name = entry.name()?,
    "command": f.command = command(entry)?,
    "kind": f.kind = entry.choice(KINDS)?,
    "count": f.count = Some(entry.integer(1..=u16::MAX)?),
    "folder": f.folder = entry.path()?,
    "environment": f.environment = environment(entry)?,
    "parameters": f.parameters = Some(parameters(entry)?),
    "transient": f.transient = entry.switch()?,
    "restart": f.restart = entry.choice(RESTARTS)?,
    "restart_limit": f.restart_limit = Some(entry.integer(1..=u16::MAX)?),
    "image": f.image = Some(entry.name()?),
    "image_command": f.image_command = Some(command(entry)?),
};

impl Federate {
    /// How often each member's program is started again after a failure. `None` if it never is.
    pub fn restart_limit(&self) -> Option<u16> {
        (self.restart == Restart::OnFailure).then(|| self.restart_limit.unwrap_or(DEFAULT_RESTART_LIMIT))
    }

    /// The ids of its members.
    pub fn ids(&self) -> Range<u16> {
        self.first_id..self.first_id + self.count.unwrap_or(1)
    }

    /// Each member's index in the bank, or one `None` if it is no bank.
    pub fn indices(&self) -> impl Iterator<Item = Option<u16>> {
        (0..self.count.unwrap_or(1)).map(|index| self.count.and(Some(index)))
    }

    /// The name of the member at `index` of a bank, or with `None` its own.
    pub fn member_name(&self, index: Option<u16>) -> String {
        index.map_or_else(|| self.name.clone(), |index| format!("{}[{index}]", self.name))
    }

    /// The names of a bank's members in order, or else only its own.
    pub fn member_names(&self) -> impl Iterator<Item = String> {
        self.indices().map(|index| self.member_name(index))
    }

    fn has_program(&self) -> bool {
        !self.command.is_empty() || self.image.is_some() || self.image_command.is_some()
    }

    /// Adds its members' names to `taken`, and its own if it is a bank. Returns the first that was there already.
    fn claim_names(&self, taken: &mut HashSet<String>) -> Option<String> {
        let mut names = self.count.map(|_| self.name.clone()).into_iter().chain(self.member_names());
        names.find(|name| !taken.insert(name.clone()))
    }
}

/// Also returns whether each has its proper name, kind and count, without which no connection can be checked.
pub fn read(tables: Vec<Table>, file: &Place<'_>, errors: &mut Errors) -> (Vec<Federate>, bool) {
    let mut federates: Vec<Federate> = Vec::with_capacity(tables.len());
    let mut names = HashSet::new();
    let mut are_sound = true;
    for (index, table) in tables.into_iter().enumerate() {
        let name = table.get("name").and_then(|value| Entry { value, folder: file.folder }.name().ok());
        let place = name.map_or_else(|| file.entry("federate", index), |name| file.federate(index, &name));
        let first_id = federates.last().map_or(0, |last| last.ids().end);
        let mut federate = Federate { folder: file.folder.into(), first_id, ..Federate::default() };
        let wrong = place.fill(&mut federate, KEYS, table, errors);
        if wrong.iter().any(|key| ["name", "kind", "count", "transient", "restart"].contains(key)) {
            are_sound = false;
        } else if let Err((key, problem)) = check(&federate) {
            errors.add(place.error(key, problem));
            are_sound = false;
        } else if let Some(taken) = federate.claim_names(&mut names) {
            errors.add(place.error("name", format!("an earlier federate is also called {taken:?}")));
            are_sound = false;
        } else {
            federates.push(federate);
        }
    }
    (federates, are_sound)
}

fn check(federate: &Federate) -> Result<(), (&'static str, &'static str)> {
    let is_lf = federate.kind.is_lf();
    if federate.name.is_empty() {
        Err(("name", "is missing"))
    } else if federate.first_id.checked_add(federate.count.unwrap_or(1)).is_none() {
        Err(("count", "takes the federation past the limit of 65535 federates"))
    } else if is_lf && federate.count.is_some() {
        Err(("count", "lfc compiles each member of a bank to a program of its own; list them one by one"))
    } else if is_lf && federate.parameters.is_some() {
        Err(("parameters", "only native federates read them; give an LF federate arguments in its command"))
    } else if federate.transient && federate.kind != Kind::Native {
        Err(("transient", ONLY_NATIVE_TRANSIENTS))
    } else if federate.restart != Restart::Never && !federate.transient {
        Err(("restart", "needs transient = true, since no other federate can join a run again"))
    } else if federate.restart == Restart::Never && federate.restart_limit.is_some() {
        Err(("restart_limit", "needs restart = \"on-failure\""))
    } else if federate.restart != Restart::Never && !federate.has_program() {
        Err(("restart", "needs a command or an image, since nothing here starts this federate"))
    } else {
        Ok(())
    }
}

fn command(entry: &Entry<'_>) -> Result<Vec<String>, Problem> {
    let ValueKind::Array(values) = &entry.value.kind else {
        return Err("must be a list of words, such as [\"python\", \"model.py\"], since no shell reads it".into());
    };
    let words: Vec<_> = values.iter().map(word).collect::<Result<_, _>>()?;
    if words.first().is_none_or(String::is_empty) { Err("must begin with a program".into()) } else { Ok(words) }
}

/// An argument or a variable's value. A TOML float would not keep its spelling.
fn word(value: &Value) -> Result<String, Problem> {
    match &value.kind {
        ValueKind::String(text) if text.contains('\0') => Err("cannot hold a NUL character".into()),
        ValueKind::String(_) | ValueKind::I64(_) | ValueKind::Boolean(_) => Ok(value.to_string()),
        _ => Err("each value must be text in quotes".into()),
    }
}

fn environment(entry: &Entry<'_>) -> Result<BTreeMap<String, String>, Problem> {
    let ValueKind::Table(table) = &entry.value.kind else {
        return Err("must be a table, such as { RUST_LOG = \"debug\" }".into());
    };
    let variable = |(name, value): (&String, &Value)| {
        if name.is_empty() || name.contains(|c: char| c == '=' || c.is_control()) {
            Err(format!("{name:?} cannot name a variable"))
        } else if name.starts_with(PREFIX) {
            Err(format!("{name} is set by Tagline"))
        } else {
            Ok((name.clone(), word(value).map_err(|problem| format!("{name}: {problem}"))?))
        }
    };
    BTreeMap::from_iter(table).into_iter().map(variable).collect()
}

fn parameters(entry: &Entry<'_>) -> Result<String, Problem> {
    match &entry.value.kind {
        ValueKind::Table(_) => Ok(json(entry.value)?.to_string()),
        _ => Err("must be a table, such as { gain = 0.5 }".into()),
    }
}

/// The TOML parser limits the depth. Serde's conversion would turn `inf` into null.
fn json(value: &Value) -> Result<serde_json::Value, Problem> {
    Ok(match &value.kind {
        ValueKind::Table(table) => {
            let entries = BTreeMap::from_iter(table).into_iter();
            entries.map(|(key, value)| Ok((key, json(value)?))).collect::<Result<_, Problem>>()?
        }
        ValueKind::Array(values) => values.iter().map(json).collect::<Result<_, _>>()?,
        ValueKind::Float(number) if !number.is_finite() => return Err(format!("JSON cannot carry {number}")),
        _ => value.clone().try_deserialize().map_err(|error| error.to_string())?,
    })
}
