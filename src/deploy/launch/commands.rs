//! Tells each federate where to connect: by its command if we start it, by a notice if not.

use std::env;
use std::io::{self, Write};
use std::net::SocketAddr;
use std::path::Path;
use std::process::{Command, Stdio};

use tagline_config::{Deployment, Federate, Secret};
use tagline_core::names::list_by;
use tagline_protocol::native::environment::{NAME, SECRET};
use tempfile::NamedTempFile;
use tracing::info;

use crate::console::Stream;
use crate::contact::{Contact, FEDPRO_OVERRIDES};
use crate::processes::{quote, quote_if_needed};

pub struct LaunchCommands<'a> {
    deployment: &'a Deployment,
    contact: Contact,
    secret: &'a Secret,
}

impl<'a> LaunchCommands<'a> {
    pub fn new(deployment: &'a Deployment, address: SocketAddr, secret: &'a Secret) -> io::Result<Self> {
        Ok(Self { deployment, contact: Contact::local(deployment, address)?, secret })
    }

    pub fn command(&self, federate: &Federate, program: &Path, index: Option<u16>) -> Command {
        let mut command = Command::new(program);
        command.args(&federate.command[1..]).current_dir(&federate.folder).stdin(Stdio::null());
        if let Some(arguments) = self.contact.lf_arguments(federate.kind) {
            command.args(arguments).arg(self.secret.expose());
        }
        // Ours were meant for this RTI, or for a federate that this process is itself.
        for (name, _) in env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"TAGLINE_")) {
            command.env_remove(name);
        }
        // Python would hold its output back if it got a pipe, or if a wrapper gave it one.
        command.env("PYTHONUNBUFFERED", "1");
        if !Stream::Output.is_terminal() {
            // The federate prints to a pseudo-terminal, but its colours would end up in our file or pipe.
            command.env("TERM", "dumb").env("NO_COLOR", "1");
        }
        command.envs(self.contact.environment(self.deployment, federate, index, self.secret));
        command
    }

    /// Says how the federates with no command can join. A secret that we made up reaches them through a
    /// file that only this user can read, and that lasts as long as the result.
    pub fn invite_outsiders(&self) -> io::Result<Option<NamedTempFile>> {
        let awaited = self.deployment.federates.iter().filter(|federate| federate.command.is_empty());
        let names = list_by(&Vec::from_iter(awaited.flat_map(Federate::member_names)), String::from);
        let mut variables = self.contact.common_variables(self.deployment);
        if names.is_empty() {
            return Ok(None);
        }
        let overrides = self.contact.fedpro_overrides(None).join(",");
        if self.deployment.has_hla_federates() {
            variables.insert(FEDPRO_OVERRIDES, &overrides);
        }
        if self.deployment.settings.id.is_some() {
            let assignments = variables.iter().map(|(name, value)| format!("{name}={}", quote_if_needed(value)));
            let variables = Vec::from_iter(assignments).join(" ");
            info!("awaiting {names}; start each with its {NAME}, the {SECRET} and {variables}");
            return Ok(None);
        }
        variables.insert(SECRET, self.secret.expose());
        let created = tempfile::Builder::new().prefix("tagline-").suffix(".env").tempfile();
        let mut file = created.map_err(|error| io::Error::other(format!("cannot write the secret's file: {error}")))?;
        for (name, value) in variables {
            file.write_all(&[format!("export {name}=").as_bytes(), &quote(value.as_bytes()), b"\n"].concat())?;
        }
        info!("awaiting {names}; start each with its {NAME} and the variables in {}", file.path().display());
        Ok(Some(file))
    }
}
