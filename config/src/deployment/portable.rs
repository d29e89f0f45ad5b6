//! Writes the part of a deployment that an RTI on another host needs.

use toml::{Table, Value};

use super::connection::PATTERNS;
use super::federate::KINDS;
use super::{Deployment, End, FORMAT};
use crate::LoadError;
use crate::load::{LARGEST_FILE_BYTES, at};

impl Deployment {
    /// A deployment file that awaits every federate, with the `replaced` keys of `[federation]`.
    /// It holds no secret, and no federate's command, environment or parameters.
    ///
    /// It spells out some defaults, so it may be too large to read although this file was not. That is an error.
    pub fn for_remote_rti(&self, replaced: &[(&'static str, String)]) -> Result<String, LoadError> {
        let given = self.given.iter().map(|(&key, value)| (key, value.clone()));
        let settings = given.chain(replaced.iter().map(|(key, value)| (*key, value.as_str().into())));
        let mut federation = table([
            ("name", text(&self.settings.federation)),
            ("stopped_by", self.stopped_by.as_deref().and_then(text)),
        ]);
        federation.extend(settings.map(|(key, value)| (key.replace('.', "_"), value)));

        let federates = self.federates.iter().map(|federate| {
            let count = federate.count.map(|count| i64::from(count).into());
            let transient = federate.transient.then_some(true.into());
            let kind = choice(KINDS, federate.kind);
            table([("name", text(&federate.name)), ("kind", kind), ("count", count), ("transient", transient)])
        });
        let end = |end: &End| text(&format!("{}.{}", self.federates[end.federate].member_name(end.member), end.port));
        let connections = self.wires.iter().map(|wire| {
            table([
                ("from", end(&wire.from)),
                ("to", end(&wire.to)),
                ("after", wire.after.and_then(|after| text(&humantime::format_duration(after).to_string()))),
                ("pattern", choice(PATTERNS, wire.pattern)),
                ("lf_port", wire.lf_port.map(|number| i64::from(number).into())),
            ])
        });
        let sections = [
            ("format", i64::from(FORMAT).into()),
            ("federation", federation.into()),
            ("federate", Vec::from_iter(federates).into()),
            ("connection", Vec::from_iter(connections).into()),
        ];
        let file = table(sections.map(|(key, value)| (key, Some(value)))).to_string();
        if file.len() as u64 > LARGEST_FILE_BYTES {
            let limit = LARGEST_FILE_BYTES >> 20;
            let problem =
                format!("the RTI's copy would pass the limit of {limit} MiB; use banks, which need fewer entries");
            return Err(at(self.file.display(), problem));
        }
        Ok(file)
    }
}

fn table<const N: usize>(entries: [(&str, Option<Value>); N]) -> Table {
    entries.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value?))).collect()
}

fn text(text: &str) -> Option<Value> {
    Some(text.into())
}

fn choice<T: PartialEq>(choices: &[(&str, T)], chosen: T) -> Option<Value> {
    text(choices.iter().find(|(_, choice)| *choice == chosen)?.0)
}
