//! The subcommands that take a deployment file.

use std::collections::HashMap;
use std::env;
use std::error::Error;
use std::net::Ipv4Addr;
use std::path::{Path, PathBuf};

use clap::{Args, ValueEnum, ValueHint};
use tagline_config::{Deployment, Flag, LoadError, Settings, Sources};

use super::options::{assignments, given};
use super::{Status, print, process, tell};
use crate::contact::Contact;
use crate::deploy::analysis::DeploymentAnalysis;
use crate::deploy::{drawing, export, init, launch};
use crate::signals::interrupt_flag;

#[derive(Args)]
pub struct Run {
    /// The deployment file, or the folder of a federation.toml
    #[arg(value_hint = ValueHint::AnyPath)]
    file: PathBuf,
    /// Record every signal in this file, for `tagline trace`
    #[arg(long, value_name = "FILE")]
    record: Option<String>,
    /// Override a setting of the file, as in `stop_after=10s`
    #[arg(long, value_name = "KEY=VALUE")]
    set: Vec<String>,
}

#[derive(Args)]
pub struct Check {
    /// The deployment file
    #[arg(value_hint = ValueHint::FilePath)]
    file: PathBuf,
    /// Do not look for the federates' programs or the secret's file, as when they run on other hosts
    #[arg(long)]
    no_programs: bool,
}

#[derive(Args)]
pub struct Graph {
    /// The deployment file
    #[arg(value_hint = ValueHint::FilePath)]
    file: PathBuf,
    /// The language to write
    #[arg(long, default_value = "dot", ignore_case = true)]
    format: Language,
}

#[derive(Clone, ValueEnum)]
enum Language {
    Dot,
    Mermaid,
}

#[derive(Args)]
pub struct Export {
    /// Whose manifest to write
    #[arg(ignore_case = true)]
    engine: Engine,
    /// The deployment file
    #[arg(value_hint = ValueHint::FilePath)]
    file: PathBuf,
}

#[derive(Clone, ValueEnum)]
enum Engine {
    Compose,
    Kubernetes,
}

#[derive(Args)]
pub struct Init {
    /// Where to write it. No file is overwritten
    #[arg(default_value = ".", value_hint = ValueHint::DirPath)]
    folder: PathBuf,
    /// Write the federates as a Cargo package, which takes its library from Tagline's source: a folder or a git URL
    #[arg(long, value_name = "SOURCE", value_hint = ValueHint::DirPath)]
    rust: Option<PathBuf>,
}

impl Run {
    pub fn run(&self) -> Status {
        let mut flags = assignments(&self.set)?;
        flags.extend(given([("--record", "record", &self.record)]));
        let mut deployment = load(&self.file, flags, 0)?;
        let programs = deployment.programs(&env::current_exe()?)?;
        deployment.settings.status.get_or_insert((Ipv4Addr::LOCALHOST, 0).into());
        process::log_to_stderr(deployment.settings.log_level)?;
        let interrupted = interrupt_flag()?;
        let (summary, page) = launch::run(&deployment, &programs, &interrupted)?;
        tell(&summary);
        if let Some(page) = page {
            page.keep(&interrupted);
        }
        Ok(summary.exit_code())
    }
}

impl Check {
    pub fn run(&self) -> Status {
        let load = if self.no_programs { Deployment::load_without_secret_file } else { Deployment::load };
        let deployment = runnable(load(&self.file, &Sources::default(), 0)?)?;
        if !self.no_programs {
            deployment.programs(&env::current_exe()?)?;
            warn_of_outputs(&deployment);
        }
        print(&DeploymentAnalysis::new(&deployment).to_string())
    }
}

impl Graph {
    pub fn run(&self) -> Status {
        let deployment = read(&self.file)?;
        print(&match self.format {
            Language::Dot => drawing::dot(&deployment),
            Language::Mermaid => {
                let text = drawing::mermaid(&deployment);
                for excess in drawing::excess_for_mermaid(&deployment, &text) {
                    tell(format_args!("warning: Mermaid will not draw this, with {excess}; use --format dot"));
                }
                text
            }
        })
    }
}

impl Export {
    pub fn run(&self) -> Status {
        let deployment = read(&self.file)?;
        let manifest = match self.engine {
            Engine::Compose => export::compose(&deployment)?,
            Engine::Kubernetes => export::kubernetes(&deployment)?,
        };
        // The TLS files need not be on this host.
        check_for_rti(&deployment, &Settings { tls: None, ..deployment.settings.clone() })?;
        print(&manifest)
    }
}

impl Init {
    pub fn run(&self) -> Status {
        print(&init::write(&self.folder, self.rust.as_deref())?)
    }
}

/// The file as it is written, whatever this host's variables say.
fn read(file: &Path) -> Result<Deployment, LoadError> {
    Deployment::load_without_secret_file(file, &Sources { environment: Some(HashMap::new()), ..Sources::default() }, 0)
}

/// The file as it would run here.
pub fn load(file: &Path, flags: Vec<Flag>, port: u16) -> Result<Deployment, Box<dyn Error>> {
    Ok(runnable(Deployment::load(file, &Sources { flags, ..Sources::default() }, port)?)?)
}

/// These fail `run`, but are no errors: `serve` numbers its files, and an export moves them to a volume.
fn warn_of_outputs(deployment: &Deployment) {
    let warn = |key, problem: &str| tell(format_args!("warning: {}", deployment.setting_error(key, problem)));
    let mut keys = HashMap::new();
    for (key, path) in deployment.settings.outputs() {
        if let Some(other) = keys.insert(path, key) {
            warn(key, &format!("`{other}` names the same file, which `tagline run` refuses"));
        }
        if let Some(folder) = path.parent().filter(|folder| !Path::new(".").join(folder).is_dir()) {
            warn(key, &format!("there is no folder {}, which a run on this host needs", folder.display()));
        }
    }
}

/// Refuses `settings` with which no RTI would start, at their place in the deployment's file.
fn check_for_rti(deployment: &Deployment, settings: &Settings) -> Result<(), LoadError> {
    crate::server::check(settings).map_err(|error| deployment.setting_error(error.key(), &error))
}

fn runnable(deployment: Deployment) -> Result<Deployment, LoadError> {
    check_for_rti(&deployment, &deployment.settings)?;
    Contact::check(&deployment)?;
    if let Some(ca) = &deployment.tls_ca {
        std::fs::File::open(ca).map_err(|error| deployment.setting_error("tls.ca", error))?;
    }
    Ok(deployment)
}
