//! `tagline serve`: many federations, run after run.

use std::error::Error;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use clap::{Args, ValueHint};
use tagline_config::{Deployment, LoadError, Settings};
use tagline_session::route_table::RouteTable;
use tokio::sync::mpsc;

use super::deploy::load;
use super::options::{assignments, given};
use super::{Status, process};
use crate::server::{self, ServedFederation};
use crate::signals;

#[derive(Args)]
pub struct Serve {
    /// The deployment files. Their federates are started elsewhere
    #[arg(required = true, value_name = "FILE", value_hint = ValueHint::FilePath)]
    files: Vec<PathBuf>,
    /// The IP address to listen on. Beyond loopback, every federation needs a secret [default: 127.0.0.1]
    #[arg(long, value_name = "IP")]
    address: Option<String>,
    /// The TCP port, or 0 for a free one [default: 15045]
    #[arg(short, long)]
    port: Option<String>,
    /// Override a setting of every file, as in `tls.key=rti.key`
    #[arg(long, value_name = "KEY=VALUE")]
    set: Vec<String>,
}

impl Serve {
    pub fn run(&self) -> Status {
        let mut flags = assignments(&self.set)?;
        flags.extend(given([("--address", "address", &self.address), ("--port", "port", &self.port)]));
        let deployments = self.files.iter().map(|file| load(file, flags.clone(), Settings::default().port));
        let deployments: Vec<_> = deployments.collect::<Result<_, Box<dyn Error>>>()?;
        deployments.iter().try_for_each(check_servable)?;
        let route_table = fit_together(&deployments)?;
        process::log_to_stderr(deployments[0].settings.log_level)?;

        let (stop, mut stopped) = mpsc::unbounded_channel();
        signals::catch(&[], move |_| _ = stop.send(()))?;
        let federations = deployments.into_iter().map(|deployment| ServedFederation::new(deployment.settings));
        server::serve_until(federations.collect::<Result<_, _>>()?, route_table, |_| {}, stopped.recv())?;
        Ok(0)
    }
}

/// Each run makes its own files, and a federate should not be the first to find that it cannot.
fn check_servable(deployment: &Deployment) -> Result<(), LoadError> {
    if !deployment.settings.hla.modules.is_empty() {
        let problem = "an execution cannot be served run after run; use `tagline run`, or `tagline hla`";
        return Err(deployment.setting_error("hla.modules", problem));
    }
    for (key, path) in deployment.settings.outputs() {
        check_folder_of(path).map_err(|problem| deployment.setting_error(key, problem))?;
    }
    Ok(())
}

/// Whether a file can be made beside `path`.
pub fn check_folder_of(path: &Path) -> Result<(), String> {
    let folder = path.parent().unwrap_or(path);
    let Err(error) = tempfile::tempfile_in(Path::new(".").join(folder)) else { return Ok(()) };
    // The error's own text would name the temporary file.
    let cause = if error.kind() == ErrorKind::NotFound { "it is missing".into() } else { error.kind().to_string() };
    Err(format!("cannot make a file in the folder {}: {cause}", folder.display()))
}

/// Checks that the federations can share a port and a process.
fn fit_together(deployments: &[Deployment]) -> Result<RouteTable, LoadError> {
    let members: Vec<_> = deployments.iter().map(|it| (&it.settings, it.has_lf_federates())).collect();
    server::fit_together(&members).map_err(|misfit| {
        let problem = misfit.describe(|index| deployments[index].file.display().to_string());
        deployments[misfit.index].setting_error(misfit.key, format!("{problem}{}", misfit.remedy()))
    })
}
