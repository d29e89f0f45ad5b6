//! `tagline lf`: an LF launch script, with this program as its RTI.

use std::env;
use std::ffi::OsString;
use std::path::Path;

use tagline_config::{ClockSettings, Flag, Settings, Sources};

use super::options::{Options, flag};
use super::{Status, tell};
use crate::lf_launcher::{Launch, Script};
use crate::processes::interrupt_flag;

#[derive(clap::Args)]
pub struct Lf {
    /// The script, such as bin/Program, and its own arguments. Tagline's options go before it
    #[arg(value_names = ["SCRIPT", "ARGUMENTS"], required = true, num_args = 1.., trailing_var_arg = true)]
    command: Vec<OsString>,
    #[command(flatten)]
    options: Options,
}

impl Lf {
    pub fn run(&self) -> Status {
        let (path, arguments) = self.command.split_first().expect("clap requires the script");
        let script = Script::read(Path::new(path))?;
        let rti = self.rti_command(&script)?;
        let interrupted = interrupt_flag()?;
        let report = Launch { arguments, rti_is_tagline: true, ..Launch::new(&script, &rti, &interrupted) }.run()?;
        for failure in report.failures() {
            tell(format_args!("error: {failure}"));
        }
        Ok(report.exit_code())
    }

    /// This program with the user's options, and what the script tells where the user has not.
    fn rti_command(&self, script: &Script) -> Result<Vec<OsString>, Box<dyn std::error::Error>> {
        let mut flags = vec![flag("the script", "federates", script.names().len())];
        flags.extend(self.options.flags()?);
        // Loading here also reports wrong settings before anything starts.
        let sources = Sources { file: self.options.config.clone(), environment: None, flags: flags.clone() };
        let settings = Settings::load(&sources)?;
        if settings.id.is_some() || settings.clock != ClockSettings::default() {
            tell("warning: the script's id and clock synchronisation override yours; change them in the program");
        }
        flags.extend(settings.names.is_empty().then(|| flag("the script", "names", script.names().join(","))));
        flags.extend(settings.lf_version.is_none().then(|| flag("the script", "lf_version", script.lf_version())));

        let mut command = vec![env::current_exe()?.into_os_string()];
        if let Some(file) = &self.options.config {
            command.extend(["--config".into(), std::path::absolute(file)?.into()]);
        }
        command.extend(flags.iter().map(|Flag { key, value, .. }| format!("--set={key}={value}").into()));
        Ok(command)
    }
}
