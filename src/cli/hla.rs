//! `tagline hla`: the RTI of IEEE 1516 federates.

use std::path::PathBuf;

use clap::{Args, ValueHint};
use tagline_config::{Settings, Sources};
use tokio::sync::mpsc;

use super::options::{assignments, flag, given};
use super::{Status, UsageError, process};
use crate::signals;

#[derive(Args)]
pub struct Hla {
    /// The IP address to listen on. Beyond loopback, it needs a secret [default: 127.0.0.1]
    #[arg(long, value_name = "IP")]
    address: Option<String>,
    /// The TCP port, or 0 for a free one [default: 15164]
    #[arg(short, long)]
    port: Option<String>,
    /// The secret that federates must give. Other users of this host can see a flag, but not the variable TAGLINE_ID
    #[arg(short, long, visible_alias = "secret", value_name = "SECRET")]
    id: Option<String>,
    /// Also serve TLS, with these PEM files
    #[arg(long, num_args = 2, value_names = ["CERTIFICATE", "KEY"], value_hint = ValueHint::FilePath)]
    tls: Vec<String>,
    /// The port for TLS, or 0 for a free one [default: 15165]
    #[arg(long, value_name = "PORT")]
    tls_port: Option<String>,
    /// Where to find a FOM module that a federate names and does not send, such as one inside its jar
    #[arg(long, value_name = "FOLDER", value_hint = ValueHint::DirPath)]
    fom_dir: Option<String>,
    /// Record each execution for `tagline trace`, in a file of this name with a number added
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    record: Option<String>,
    /// Serve a live page, JSON and metrics on this loopback port, or on IP:PORT
    #[arg(long, value_name = "ADDRESS")]
    status: Option<String>,
    /// error, warn, info (default), debug or trace
    #[arg(long, value_name = "LEVEL")]
    log_level: Option<String>,
    /// Read settings from a TOML file; TAGLINE_* variables and flags override it
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath)]
    config: Option<PathBuf>,
    /// Give any setting by its key, as in `limits.resume_window=5s`
    #[arg(long, value_name = "KEY=VALUE")]
    set: Vec<String>,
}

impl Hla {
    pub fn run(&self) -> Status {
        let settings = Settings::load_for_executions(&self.sources()?)?;
        check(&settings).map_err(UsageError::Wrong)?;
        process::log_to_stderr(settings.log_level)?;
        let (stop, mut stopped) = mpsc::unbounded_channel();
        signals::catch(&[], move |_| _ = stop.send(()))?;
        crate::server::serve_executions(settings, stopped.recv())?;
        Ok(0)
    }

    fn sources(&self) -> Result<Sources, UsageError> {
        let mut flags = assignments(&self.set)?;
        flags.extend(given([
            ("--address", "address", &self.address),
            ("--port", "port", &self.port),
            ("--id", "id", &self.id),
            ("--tls-port", "hla.tls_port", &self.tls_port),
            ("--fom-dir", "hla.fom_dir", &self.fom_dir),
            ("--record", "record", &self.record),
            ("--status", "status", &self.status),
            ("--log-level", "log_level", &self.log_level),
        ]));
        if let [.., certificate, key] = &self.tls[..] {
            flags.extend([flag("--tls", "tls.certificate", certificate), flag("--tls", "tls.key", key)]);
        }
        Ok(Sources { file: self.config.clone(), environment: None, flags })
    }
}

/// Refuses what a federate should not be the first to find.
fn check(settings: &Settings) -> Result<(), String> {
    if settings.id.is_none() && settings.address.is_some_and(|address| !address.to_canonical().is_loopback()) {
        return Err("a secret is needed to listen beyond loopback; set TAGLINE_ID, or give --id".into());
    }
    if let Some(folder) = &settings.hla.fom_dir {
        folder.read_dir().map_err(|error| format!("--fom-dir: cannot read {}: {}", folder.display(), error.kind()))?;
    }
    if let Some(path) = &settings.record {
        super::serve::check_folder_of(path).map_err(|problem| format!("--record: {problem}"))?;
    }
    Ok(())
}
