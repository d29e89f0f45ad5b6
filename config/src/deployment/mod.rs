//! Deployment files: one federation, its federates and their connections.
//!
//! This is a stored format. A key keeps its meaning and its default for good, and the files in
//! `config/fixtures/` are never edited.

mod connection;
mod federate;
mod federation;
mod portable;
mod programs;
mod table;

use std::collections::BTreeMap;
use std::net::Ipv4Addr;
use std::path::{Path, PathBuf};
use std::time::Duration;

use config::{Map, Value};
pub use connection::{End, Pattern, Wire};
pub use federate::{Federate, Kind};
use table::Place;

use crate::entry::Entry;
use crate::lines::Lines;
use crate::load::{Errors, at, read_toml};
use crate::{FailurePolicy, LoadError, SchedulerKind, Settings, Sources};

/// The newest value of `format` that this release reads.
const FORMAT: u32 = 1;

/// Native federates need only the time that one frame takes to reach them.
const NATIVE_START_DELAY: Duration = Duration::from_millis(10);

/// What a deployment file says.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Deployment {
    /// Where it was read from, for errors.
    pub file: PathBuf,
    /// What the RTI is told, with banks written out member by member.
    pub settings: Settings,
    /// In the order of the file. A bank is one entry.
    pub federates: Vec<Federate>,
    /// The connections as the file has them.
    pub wires: Vec<Wire>,
    /// The name by which federates reach the RTI, if not its address.
    pub host: Option<String>,
    /// What federates trust, if not the RTI's own certificate.
    pub tls_ca: Option<PathBuf>,
    /// The container image of the federates that name none.
    pub image: Option<String>,
    /// The RTI's container image, if not the usual one.
    pub rti_image: Option<String>,
    /// The federate that nobody runs ahead of.
    stopped_by: Option<String>,
    secret_file: Option<PathBuf>,
    lines: Lines,
    /// The settings that the file gives, by their proper keys.
    given: BTreeMap<&'static str, toml::Value>,
}

impl Deployment {
    /// The deployment file that a folder stands for.
    pub const FILE_NAME: &str = "federation.toml";

    /// Reads `file`, or that of a folder, and then the variables and flags of `overrides`. `port` applies if none of
    /// them sets one.
    pub fn load(file: &Path, overrides: &Sources, port: u16) -> Result<Self, LoadError> {
        Self::load_without_secret_file(file, overrides, port).and_then(federation::read_secret)
    }

    /// As [`load`](Self::load), for describing a deployment on a host that need not hold its secret.
    pub fn load_without_secret_file(file: &Path, overrides: &Sources, port: u16) -> Result<Self, LoadError> {
        let file = if file.is_dir() { &file.join(Self::FILE_NAME) } else { file };
        let (root, lines) = read_toml(file).map_err(|problem| at(file.display(), problem))?;
        Self::parse(file, root, lines, overrides, port)
    }

    /// As [`load`](Self::load), had `file` held `root`.
    pub fn from_table(
        file: &Path,
        root: Map<String, Value>,
        overrides: &Sources,
        port: u16,
    ) -> Result<Self, LoadError> {
        Self::parse(file, root, Lines::default(), overrides, port).and_then(federation::read_secret)
    }

    fn parse(
        file: &Path,
        mut root: Map<String, Value>,
        lines: Lines,
        overrides: &Sources,
        port: u16,
    ) -> Result<Self, LoadError> {
        let absolute = std::path::absolute(file).map_err(|error| at(file.display(), error))?;
        let place = Place::new(file, &lines, absolute.parent().unwrap_or(&absolute));
        check_format(&mut root, &place)?;

        let mut errors = Errors::default();
        let federate_tables = place.take_tables(&mut root, "federate")?;
        let connection_tables = place.take_tables(&mut root, "connection")?;
        let has_federates = !federate_tables.is_empty();
        let (federates, are_sound) = federate::read(federate_tables, &place, &mut errors);
        let mut deployment = Self { file: file.into(), settings: defaults(&federates, port), ..Self::default() };
        federation::read(root, &place, &mut deployment, &mut errors)?;
        if !has_federates {
            errors.add(place.error("federate", "is missing; describe each federate under a line [[federate]]"));
        }
        let known = if are_sound && has_federates { Some(&federates[..]) } else { None };
        let (wires, connections) = connection::read(connection_tables, known, &place, &mut errors);
        errors.into_result()?;
        deployment.wires = wires;
        deployment.settings.connections = connections;
        deployment.federates = federates;

        let (federates, names) = (deployment.settings.federates, deployment.settings.names.clone());
        overrides.apply_overrides(|name, entry, spell| federation::set(&mut deployment, name, entry, spell))?;
        if (federates, &names) != (deployment.settings.federates, &deployment.settings.names) {
            return Err(at(file.display(), "lists its federates, so no flag or variable can set federates or names"));
        }
        federation::check(&deployment, &place)?;
        federation::apply_stopped_by(&mut deployment)
            .map_err(|problem| place.error("federation.stopped_by", problem))?;
        if deployment.settings.scheduler != SchedulerKind::Lbts {
            let natives = deployment.federates.iter().filter(|federate| federate.kind == Kind::Native);
            deployment.settings.natives = natives.flat_map(Federate::ids).collect();
        }
        deployment.lines = lines;
        Ok(deployment)
    }

    /// Whether any federate is a stock LF federate.
    pub fn has_lf_federates(&self) -> bool {
        self.federates.iter().any(|federate| federate.kind.is_lf())
    }

    /// Whether any federate is an IEEE 1516 federate.
    pub fn has_hla_federates(&self) -> bool {
        self.federates.iter().any(|federate| federate.kind == Kind::Hla)
    }

    /// The file that native federates check the RTI's certificate against.
    pub fn trusted_certificate(&self) -> Option<&Path> {
        self.settings.tls.as_ref().map(|tls| self.tls_ca.as_deref().unwrap_or(&tls.certificate))
    }

    /// An error in a key of `[federation]`.
    pub fn setting_error(&self, key: &str, problem: impl ToString) -> LoadError {
        Place::new(&self.file, &self.lines, &self.file).error(key, problem)
    }

    /// An error in one federate's entry.
    pub fn error(&self, federate: &Federate, key: &str, problem: impl ToString) -> LoadError {
        let index = self.federates.partition_point(|earlier| earlier.ids().end <= federate.ids().start);
        Place::new(&self.file, &self.lines, &self.file).federate(index, &federate.name).error(key, problem)
    }
}

/// Comes first, so that a newer file is not blamed for its new keys.
fn check_format(root: &mut Map<String, Value>, place: &Place<'_>) -> Result<(), LoadError> {
    let Some(value) = place.take(root, "format")? else { return Ok(()) };
    match (Entry { value: &value, folder: place.folder }).integer(1..=u32::MAX) {
        Ok(..=FORMAT) => Ok(()),
        Ok(newer) => Err(place.error("format", format!("is {newer}, and this release reads up to {FORMAT}; upgrade"))),
        Err(problem) => Err(place.error("format", problem)),
    }
}

fn defaults(federates: &[Federate], port: u16) -> Settings {
    let plain = Settings::default();
    let all_native = federates.iter().all(|federate| federate.kind == Kind::Native);
    let has_hla = federates.iter().any(|federate| federate.kind == Kind::Hla);
    let port_is_compiled_in = federates.iter().any(|federate| federate.kind == Kind::LfTypeScript);
    Settings {
        federates: federates.last().map_or(0, |last| last.ids().end),
        names: federates.iter().flat_map(Federate::member_names).collect(),
        address: Some(Ipv4Addr::LOCALHOST.into()),
        port: if port_is_compiled_in { plain.port } else { port },
        scheduler: if has_hla { SchedulerKind::Lbts } else { plain.scheduler },
        native_transients: federates.iter().filter(|federate| federate.transient).flat_map(Federate::ids).collect(),
        on_failure: FailurePolicy::Stop,
        start_delay: if all_native { NATIVE_START_DELAY } else { plain.start_delay },
        ..plain
    }
}

#[cfg(test)]
mod tests;
