//! The `[federation]` table: the RTI's settings, and a few keys that only a deployment has.

use std::collections::HashSet;
use std::fs;

use config::Value;

use super::Deployment;
use super::table::{Place, Table, unknown_key};
use crate::entry::{Entry, Problem};
use crate::keys::{self, Key, keys};
use crate::load::{SET_TWICE, flatten};
use crate::{LoadError, SchedulerKind, Secret};

pub const KEYS: &[Key<Deployment>] = keys! { d, entry;
    "name": d.settings.federation = entry.name()?,
    "secret": d.settings.id = Some(entry.secret()?),
    "secret_file": d.settings.id = Some(read_secret(entry)?),
    "host": d.host = Some(entry.name()?),
    "tls.ca": d.tls_ca = Some(entry.path()?),
    "image": d.image = Some(entry.name()?),
    "rti_image": d.rti_image = Some(entry.name()?),
};

/// Settings that the rest of the file determines.
const DERIVED: [&str; 3] = ["federates", "names", "federation"];
/// Keys that all set the secret.
const SECRETS: [&str; 3] = ["id", "secret", "secret_file"];
/// The last three may also be written within `[federation]`.
const SECTIONS: [&str; 7] = ["format", "federation", "federate", "connection", "limits", "tls", "clock"];

/// Reads what is left of the file once the federates and connections are out of it.
pub fn read(mut root: Table, place: &Place<'_>, deployment: &mut Deployment) -> Result<(), LoadError> {
    let federation = place.take(&mut root, "federation")?.map(Value::into_table).transpose();
    let federation = federation.map_err(|_| place.error("federation", "must be one table, written [federation]"))?;
    let is_section = |name: &str| SECTIONS.iter().any(|section| section.eq_ignore_ascii_case(name));
    if let Some(name) = root.keys().filter(|name| !is_section(name)).min() {
        let is_known = keys::find(KEYS, name).is_some() || setting(name).is_some();
        let problem = if is_known { "belongs under [federation]".into() } else { unknown_key(name, &SECTIONS) };
        return Err(place.error(name, problem));
    }

    let mut seen = HashSet::new();
    for (prefix, table) in [("federation.", federation.unwrap_or_default()), ("", root)] {
        for (name, value) in flatten(table) {
            let error = |problem| place.error(&format!("{prefix}{name}"), problem);
            match set(deployment, &name, &Entry { value: &value, folder: place.folder }).map_err(error)? {
                key if SECRETS.contains(&key) && !seen.insert("id") => return Err(error("is a second secret".into())),
                key if !SECRETS.contains(&key) && !seen.insert(key) => return Err(error(SET_TWICE.into())),
                _ => {}
            }
        }
    }
    seen.contains("name").then_some(()).ok_or_else(|| place.error("federation.name", "is missing"))
}

/// Refuses settings that contradict each other or the federates.
pub fn check(deployment: &Deployment, place: &Place<'_>) -> Result<(), LoadError> {
    deployment.settings.check().map_err(|error| match error {
        LoadError::HalfOfTls => place.error("tls", error),
        _ => place.error("federation", error),
    })?;
    if deployment.settings.scheduler == SchedulerKind::Lbts {
        let unfit = [
            ("scheduler", !deployment.wires.is_empty(), "lbts has no connections; its federates publish and subscribe"),
            ("scheduler", deployment.has_lf_federates(), "lbts cannot serve LF federates"),
            (
                "stop_after",
                deployment.settings.stop_after.is_some(),
                "under lbts, each federate decides when to resign",
            ),
        ];
        if let Some((key, _, problem)) = unfit.into_iter().find(|&(_, applies, _)| applies) {
            return Err(place.error(&format!("federation.{key}"), problem));
        }
    }
    if deployment.tls_ca.is_some() && deployment.settings.tls.is_none() {
        return Err(place.error("tls.ca", "needs tls.certificate and tls.key"));
    }
    Ok(())
}

fn setting(name: &str) -> Option<&'static Key> {
    keys::find(keys::KEYS, name).filter(|key| !DERIVED.contains(&key.name))
}

/// Sets one key, and returns its proper name.
fn set(deployment: &mut Deployment, name: &str, entry: &Entry<'_>) -> Result<&'static str, Problem> {
    if let Some(key) = keys::find(KEYS, name) {
        (key.set)(deployment, entry)?;
        return Ok(key.name);
    }
    let Some(key) = setting(name) else {
        let settings = keys::KEYS.iter().map(|key| key.name).filter(|name| !DERIVED.contains(name));
        return Err(match keys::find(keys::KEYS, name) {
            Some(_) => "follows from the rest of the file; leave it out".into(),
            None => unknown_key(name, &Vec::from_iter(KEYS.iter().map(|key| key.name).chain(settings))),
        });
    };
    (key.set)(&mut deployment.settings, entry)?;
    if !SECRETS.contains(&key.name) {
        deployment.given.insert(key.name, entry.scalar()?);
    }
    Ok(key.name)
}

/// Editors and `echo` end a file with a line break, and some editors begin it with a BOM.
fn read_secret(entry: &Entry<'_>) -> Result<Secret, Problem> {
    let path = entry.path()?;
    let text = fs::read_to_string(&path).map_err(|error| format!("cannot read {}: {error}", path.display()))?;
    Entry { value: &text.trim_start_matches('\u{feff}').trim().into(), ..*entry }.secret()
}
