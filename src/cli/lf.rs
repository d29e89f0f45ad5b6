//! `tagline lf`: an LF launch script, with this program as its RTI.

use std::ffi::OsString;
use std::path::Path;
use std::{env, io};

use tagline_config::{ClockSettings, Flag, Settings, Sources};

use super::options::{Options, flag};
use super::{Status, tell};
use crate::lf_launcher::{Launch, Script};
use crate::{console, signals};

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
        let flags = self.rti_flags(&script)?;
        let rti = self.rti_command()?;
        console::start_writer()?;
        let interrupted = signals::interrupt_flag()?;
        let report =
            Launch { arguments, tagline_flags: Some(&flags), ..Launch::new(&script, &rti, &interrupted) }.run()?;
        for failure in report.failures() {
            tell(format_args!("error: {failure}"));
        }
        Ok(report.exit_code())
    }

    /// The user's options, and what the script tells where the user has not.
    fn rti_flags(&self, script: &Script) -> Result<Vec<Flag>, Box<dyn std::error::Error>> {
        let mut flags = vec![flag("the script", "federates", script.names().len())];
        flags.extend(self.options.flags()?);
        // Loading here also reports wrong settings before anything starts.
        let sources = Sources { file: self.options.config.clone(), environment: None, flags: flags.clone() };
        let settings = Settings::load(&sources)?;
        if settings.id.is_some() || settings.clock != ClockSettings::default() {
            tell("warning: the script's id and clock synchronisation override yours; change them in the program");
        }
        if settings.names.is_empty() {
            flags.push(flag("the script", "names", script.names().join(",")));
        }
        if settings.lf_version.is_none() {
            flags.push(flag("the script", "lf_version", script.lf_version()));
        }
        Ok(flags)
    }

    fn rti_command(&self) -> io::Result<Vec<OsString>> {
        let mut command = vec![env::current_exe()?.into_os_string()];
        if let Some(file) = &self.options.config {
            command.extend(["--config".into(), std::path::absolute(file)?.into()]);
        }
        Ok(command)
    }
}
