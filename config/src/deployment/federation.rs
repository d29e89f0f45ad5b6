//! The `[federation]` table: the RTI's settings, and a few keys that only a deployment has.

use std::collections::{BTreeMap, HashSet};

use config::Value;
use tagline_protocol::environment::read_secret_file;
use tagline_protocol::hla::TimeType;

use super::Deployment;
use super::federate::ONLY_NATIVE_TRANSIENTS;
use super::table::{Place, Table};
use crate::entry::{Entry, Problem};
use crate::keys::{self, Key, Spell, keys};
use crate::load::{Errors, SET_TWICE, flatten};
use crate::{Kind, LoadError, SchedulerKind, Settings};

pub const KEYS: &[Key<Deployment>] = keys! { d, entry;
    "name": d.settings.federation = entry.name()?,
    "secret": d.settings.id = Some(entry.secret()?),
    "secret_file": (d.secret_file, d.settings.id) = (Some(entry.path()?), None),
    "stopped_by": d.stopped_by = Some(entry.name()?),
    "host": d.host = Some(entry.name()?),
    "tls.ca": d.tls_ca = Some(entry.path()?),
    "image": d.image = Some(entry.name()?),
    "rti_image": d.rti_image = Some(entry.name()?),
};

pub const MISPLACED: &str = "belongs under [federation]";

/// Settings that the rest of the file determines.
const DERIVED: [&str; 3] = ["federates", "names", "federation"];
/// Keys that all set the secret.
const SECRETS: [&str; 3] = ["id", "secret", "secret_file"];
/// The last four may also be written within `[federation]`.
const SECTIONS: [&str; 8] = ["format", "federation", "federate", "connection", "limits", "tls", "clock", "hla"];

/// Reads what is left of the file once the federates and connections are out of it.
pub fn read(
    mut root: Table,
    place: &Place<'_>,
    deployment: &mut Deployment,
    errors: &mut Errors,
) -> Result<(), LoadError> {
    let federation = place.take(&mut root, "federation")?.map(Value::into_table).transpose();
    let federation = federation.map_err(|_| place.error("federation", "must be one table, written [federation]"))?;
    let is_section = |name: &str| SECTIONS.iter().any(|section| section.eq_ignore_ascii_case(name));
    let strays = BTreeMap::from_iter(root.extract_if(|name, _| !is_section(name)));
    for name in strays.keys() {
        let problem =
            if has_key(name) { MISPLACED.into() } else { keys::unknown(name, SECTIONS.into_iter(), str::to_owned) };
        errors.add(place.error(name, problem));
    }

    let federation = federation.unwrap_or_default();
    let is_named = federation.keys().chain(strays.keys()).any(|key| key.eq_ignore_ascii_case("name"));
    let mut seen = HashSet::new();
    for (prefix, table) in [("federation.", federation), ("", root)] {
        for (name, value) in flatten(table) {
            if errors.is_full() {
                return Ok(());
            }
            let problem = match set_from_file(deployment, &name, &Entry { value: &value, folder: place.folder }) {
                Ok(key) if SECRETS.contains(&key) && !seen.insert("id") => "is a second secret".into(),
                Ok(key) if !SECRETS.contains(&key) && !seen.insert(key) => SET_TWICE.into(),
                Ok(_) => continue,
                Err(problem) => problem,
            };
            errors.add(place.error(&format!("{prefix}{name}"), problem));
        }
    }
    if !is_named {
        errors.add(place.error("federation.name", "is missing"));
    }
    Ok(())
}

/// Whether `name` is a key of `[federation]`.
pub fn has_key(name: &str) -> bool {
    keys::find(KEYS, name).is_some() || setting(name).is_some()
}

/// Keeps every federate behind the one that `stopped_by` names.
pub fn apply_stopped_by(deployment: &mut Deployment) -> Result<(), Problem> {
    let Some(name) = &deployment.stopped_by else { return Ok(()) };
    if deployment.has_lf_federates() || deployment.settings.scheduler == SchedulerKind::Lbts {
        return Err("applies only where all federates are native tag federates".into());
    }
    let names = &deployment.settings.names;
    match (0..).zip(names).find(|(_, known)| *known == name) {
        Some((id, _)) => deployment.settings.add_stopper(id),
        None => {
            let nearest = keys::nearest(name, names.iter().map(String::as_str));
            let hint = nearest.map(|nearest| format!("; did you mean {nearest:?}?")).unwrap_or_default();
            return Err(format!("must name one federate or one member of a bank, not {name:?}{hint}"));
        }
    }
    Ok(())
}

/// Refuses settings that contradict each other or the federates.
pub fn check(deployment: &Deployment, place: &Place<'_>) -> Result<(), LoadError> {
    deployment.settings.check().map_err(|error| match error {
        LoadError::HalfOfTls => place.error("tls", error),
        LoadError::StopUnderLbts => place.error("federation.stop_after", error),
        _ => place.error("federation", error),
    })?;
    let inputs = [Some(&*deployment.file), deployment.secret_file.as_deref(), deployment.tls_ca.as_deref()];
    deployment.settings.check_outputs(&inputs)?;
    if deployment.settings.scheduler == SchedulerKind::Lbts {
        let unfit = |problem| Err(place.error("federation.scheduler", problem));
        if !deployment.wires.is_empty() {
            return unfit("lbts has no connections; its federates publish and subscribe");
        } else if deployment.has_lf_federates() {
            return unfit("lbts cannot serve LF federates");
        }
        if let Some((index, federate)) = deployment.federates.iter().enumerate().find(|(_, it)| it.transient) {
            return Err(place.federate(index, &federate.name).error("transient", ONLY_NATIVE_TRANSIENTS));
        }
    }
    if deployment.tls_ca.is_some() && deployment.settings.tls.is_none() {
        return Err(place.error("tls.ca", "needs tls.certificate and tls.key"));
    }
    check_execution(deployment).map_err(|(key, problem)| place.error(key, problem))
}

/// What IEEE 1516 federates, and native ones among them, need of the settings.
fn check_execution(deployment: &Deployment) -> Result<(), (&'static str, &'static str)> {
    let Settings { hla, scheduler, id, address, .. } = &deployment.settings;
    let is_execution = deployment.has_hla_federates() || !hla.modules.is_empty();
    let has_natives = deployment.federates.iter().any(|federate| federate.kind == Kind::Native);
    let has_secret = id.is_some() || deployment.secret_file.is_some();
    if !is_execution {
        Ok(())
    } else if *scheduler != SchedulerKind::Lbts {
        Err(("federation.scheduler", "must be lbts, for federates of kind hla and for hla.modules"))
    } else if hla.modules.is_empty() {
        Err(("hla.modules", "is missing; federates of kind hla need the list of their FOM files, under [hla]"))
    } else if has_natives && hla.time != TimeType::Integer {
        Err(("hla.time", "must be \"integer\", since native federates have no other time"))
    } else if !has_secret && address.is_some_and(|address| !address.to_canonical().is_loopback()) {
        Err(("federation.secret", "is needed for IEEE 1516 federates beyond loopback; or set secret_file"))
    } else {
        Ok(())
    }
}

fn setting(name: &str) -> Option<&'static Key> {
    keys::find(keys::KEYS, name).filter(|key| !DERIVED.contains(&key.name))
}

/// Sets one key that the file gives, and returns its proper name.
fn set_from_file(deployment: &mut Deployment, name: &str, entry: &Entry<'_>) -> Result<&'static str, Problem> {
    if keys::find(keys::KEYS, name).is_some_and(|key| DERIVED.contains(&key.name)) {
        return Err("follows from the rest of the file; leave it out".into());
    }
    let key = set(deployment, name, entry, str::to_owned)?;
    if setting(key).is_some() && !SECRETS.contains(&key) {
        let value = entry.scalar().map(toml::Value::from).or_else(|_| entry.list().map(toml::Value::from))?;
        deployment.given.insert(key, value);
    }
    Ok(key)
}

/// Sets a setting or one of [`KEYS`], and returns its proper name.
pub fn set(deployment: &mut Deployment, name: &str, entry: &Entry<'_>, spell: Spell) -> Result<&'static str, Problem> {
    if let Some(key) = keys::find(KEYS, name) {
        (key.set)(deployment, entry).map(|()| key.name)
    } else if let Some(key) = keys::find(keys::KEYS, name) {
        (key.set)(&mut deployment.settings, entry).map(|()| key.name)
    } else {
        let settings = keys::names(keys::KEYS).filter(|name| !DERIVED.contains(name));
        Err(keys::unknown(name, keys::names(KEYS).chain(settings), spell))
    }
}

/// Reads `secret_file`, unless a later source has given the secret itself.
pub fn read_secret(mut deployment: Deployment) -> Result<Deployment, LoadError> {
    if let (Some(path), None) = (&deployment.secret_file, &deployment.settings.id) {
        let text = read_secret_file(path).map_err(|error| format!("cannot read {}: {error}", path.display()));
        let secret = text.and_then(|text| Entry { value: &text.into(), folder: path }.secret());
        let secret = secret.map_err(|problem| deployment.setting_error("federation.secret_file", problem))?;
        deployment.settings.id = Some(secret);
    }
    Ok(deployment)
}
