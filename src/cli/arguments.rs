//! From the words of a command line to a subcommand or to settings.

use std::collections::HashMap;
use std::error::Error;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use clap::builder::PossibleValuesParser;
use clap::error::{ContextKind, ErrorKind};
use clap::{ArgAction, Parser};
use tagline_config::{Settings, Sources};

use super::c_rti::{self, CRtiFlags};
use super::deploy::{Check, Export, Graph, Init, Run};
use super::hla::Hla;
use super::lf::Lf;
use super::options::Options;
use super::serve::Serve;
use super::trace::Trace;
use super::wait::Wait;
use super::why::Why;
use crate::lf_launcher::RtiChannel;

/// Grants logical time to federates and delivers their messages in tag order.
///
/// With no command, runs the RTI of one federation, and takes the command line of Lingua Franca's RTI.
#[derive(Parser)]
#[command(
    name = "tagline",
    version,
    disable_version_flag = true,
    args_conflicts_with_subcommands = true,
    args_override_self = true,
    after_help = "Exit status: 0 normally, 1 if the run failed, 2 if it was interrupted, 255 for wrong arguments."
)]
pub struct Arguments {
    /// Print version
    #[arg(short = 'v', short_alias = 'V', long, action = ArgAction::Version)]
    version: (),
    #[command(subcommand)]
    pub command: Option<Command>,
    #[command(flatten)]
    c_rti: CRtiFlags,
    #[command(flatten)]
    options: Options,
    /// The folder through which `tagline lf` speaks to its RTI
    #[arg(long, hide = true, value_name = "FOLDER")]
    launcher: Option<PathBuf>,
}

#[derive(clap::Subcommand)]
pub enum Command {
    /// Write a small project that runs
    Init(Init),
    /// Validate a deployment file, and report its cycles and who can be kept quiet
    Check(Check),
    /// Draw a deployment as DOT or Mermaid
    Graph(Graph),
    /// Run a deployment on this host: its RTI, and each federate that has a command
    Run(Run),
    /// Host the RTIs of many deployments on one port, run after run
    Serve(Serve),
    /// Serve IEEE 1516 federates in Java or C++, over the HLA 4 Federate Protocol
    Hla(Box<Hla>),
    /// Write a deployment as a Compose file or as Kubernetes manifests
    Export(Export),
    /// Be a federate of the example deployments, which start it themselves
    Example {
        /// Which federate
        #[arg(value_parser = PossibleValuesParser::new(tagline_examples::PROGRAMS.iter().map(|(name, _)| name)))]
        name: String,
    },
    /// Print a completion script
    Completions {
        /// The shell that will read it
        #[arg(ignore_case = true)]
        shell: clap_complete::Shell,
    },
    /// Run a small federation with no suppression, with NDT and with DNET, and count its signals
    Demo {
        /// Print only the counts, as JSON
        #[arg(long)]
        json: bool,
        /// Record the runs in this folder, as none.tagline, ndt.tagline and dnet.tagline
        #[arg(long, value_name = "FOLDER")]
        record: Option<PathBuf>,
    },
    /// Run a launch script that lfc generated, with Tagline as its RTI
    Lf(Box<Lf>),
    /// Wait until an RTI listens, as before starting a federate
    Wait(Wait),
    /// Ask a running RTI who waits for whom, and why
    Why(Why),
    /// Summarise a recording, or export a sequence diagram, a Perfetto timeline or CSV
    Trace(Trace),
}

#[derive(Debug, thiserror::Error)]
pub enum UsageError {
    /// The help or the version was asked for.
    #[error(transparent)]
    Help(clap::Error),
    #[error("{0}")]
    Wrong(String),
}

impl From<&str> for UsageError {
    fn from(problem: &str) -> Self {
        Self::Wrong(problem.into())
    }
}

impl Arguments {
    /// Reads a command line, whose first word is the program's name.
    pub fn read(words: impl IntoIterator<Item = impl Into<OsString>>) -> Result<Self, UsageError> {
        let mut words: Vec<OsString> = words.into_iter().map(Into::into).collect();
        // A subcommand's words are its own, and `lf` passes some of them on.
        let starts_with_flag = words.get(1).is_some_and(|word| word.as_encoded_bytes().starts_with(b"-"));
        if starts_with_flag {
            words = c_rti::respell(words.into_iter()).collect();
        }
        Self::try_parse_from(words).map_err(|error| match error.kind() {
            ErrorKind::DisplayHelp | ErrorKind::DisplayVersion => UsageError::Help(error),
            ErrorKind::InvalidSubcommand if !starts_with_flag => UsageError::Wrong(unknown_command(&error)),
            _ => UsageError::Wrong(format!("{}; try --help", one_line(&error))),
        })
    }

    /// The channel from `tagline lf`, if that started this RTI.
    pub(super) fn launcher(&self) -> Option<RtiChannel> {
        self.launcher.as_deref().map(RtiChannel::new)
    }

    /// The settings of a run with no subcommand. `environment` stands in for that of this process.
    pub fn settings(&self, environment: Option<HashMap<String, String>>) -> Result<Settings, Box<dyn Error>> {
        let from_launcher = self.launcher().map(|channel| channel.flags()).transpose()?.unwrap_or_default();
        let flags = [from_launcher, self.options.flags()?, self.c_rti.flags()?].concat();
        let mut settings = Settings::load(&Sources { file: self.options.config.clone(), environment, flags })?;
        if self.c_rti.tracing {
            settings.trace.get_or_insert_with(|| "rti.lft".into());
        }
        Ok(settings)
    }
}

/// The word is not repeated: it may be a misplaced id.
fn unknown_command(error: &clap::Error) -> String {
    let word = error.get(ContextKind::InvalidSubcommand).map(ToString::to_string).unwrap_or_default();
    let definition = <Arguments as clap::CommandFactory>::command();
    let commands = || definition.get_subcommands().map(clap::Command::get_name);
    if Path::new(&word).exists() {
        return "the first argument must be a command; did you mean `tagline run` with this file?".into();
    }
    match tagline_config::nearest(&word, commands()) {
        Some(nearest) => format!("there is no such command; did you mean {nearest}?"),
        None => format!("there is no such command; the commands are {}", Vec::from_iter(commands()).join(", ")),
    }
}

/// Clap's complaint and suggestion. A word that is no flag is not repeated: it may be a misplaced id.
fn one_line(error: &clap::Error) -> String {
    let unexpected = match error.kind() {
        ErrorKind::UnknownArgument => error.get(ContextKind::InvalidArg),
        _ => error.get(ContextKind::InvalidSubcommand),
    };
    let complaint = if unexpected.is_some_and(|word| !word.to_string().starts_with('-')) {
        "an argument is neither a command in first place, a flag nor a flag's value".to_owned()
    } else {
        let text = error.to_string();
        let paragraph: Vec<_> = text.lines().take_while(|line| !line.is_empty()).map(str::trim).collect();
        paragraph.join(" ").trim_start_matches("error: ").to_owned()
    };
    match error.get(ContextKind::SuggestedArg).or(error.get(ContextKind::SuggestedSubcommand)) {
        Some(suggestion) => format!("{complaint} (did you mean {suggestion}?)"),
        None => complaint,
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use tagline_config::{ClockSettings, ClockSyncMode, FailurePolicy, LfVersion, Secret, Suppression, Tls};

    use super::*;

    /// Words are separated by single spaces, and `~` stands for a space within one.
    fn settings(line: &str) -> Result<Settings, String> {
        let words = ["RTI"].into_iter().chain(line.split(' ')).map(|word| word.replace('~', " "));
        let arguments = Arguments::read(words).map_err(|error| error.to_string())?;
        arguments.settings(Some(HashMap::new())).map_err(|error| error.to_string())
    }

    #[test]
    fn a_launch_scripts_line_is_read_with_its_stray_last_word() {
        let expected = Settings { id: Some(Secret::new("c0ffee")), federates: 2, ..Settings::default() };
        for ending in ["", " -c init exchanges-per-interval 10 ~", " -nt 0 -c initial exchanges-per-interval 10 ~2"] {
            assert_eq!(settings(&format!("-i c0ffee -n 2{ending}")).as_ref(), Ok(&expected), "{ending}");
        }
        assert_eq!(settings("-n 2 -c off ~").unwrap().clock.sync, ClockSyncMode::Off);
    }

    #[test]
    fn every_flag_of_the_c_rti_has_its_long_form() {
        let expected = Settings {
            id: Some(Secret::new("-nt")),
            federates: 3,
            transients: 1,
            port: 15100,
            auth: true,
            trace: Some("rti.lft".into()),
            tls: Some(Tls { certificate: "my rti.crt".into(), key: "rti.key".into() }),
            suppression: Suppression::None,
            start_multiple: Some(Duration::from_millis(500)),
            clock: ClockSettings { sync: ClockSyncMode::On, period: Duration::from_millis(5), exchanges: 4 },
            ..Settings::default()
        };
        let clock = "on period 5000000 exchanges-per-interval 4";
        let short = format!("-i -nt -a -t -tls my~rti.crt rti.key -d -m 500 ms -n 3 -nt 1 -c {clock} -p 15100");
        assert_eq!(settings(&short).as_ref(), Ok(&expected));
        for dnet in ["--dnet_disabled", "--disable_dnet"] {
            let long = format!(
                "--id -nt --auth --tracing --tls my~rti.crt rti.key {dnet} --start-time-multiple 500 mseconds \
                 --number_of_federates 3 --number_of_transient_federates 1 --port 15100 --clock_sync {clock}"
            );
            assert_eq!(settings(&long).as_ref(), Ok(&expected));
        }
    }

    #[test]
    fn our_own_flags_mix_with_the_c_rtis() {
        let line = "-n 9 --on-failure STOP --lf-version 0.10.1 --set limits.backlog=1MiB --trace a.lft -t -n 2";
        let Settings { federates, on_failure, lf_version, limits, trace, .. } = settings(line).unwrap();
        assert_eq!((federates, on_failure, lf_version), (2, FailurePolicy::Stop, Some(LfVersion::V0_10)));
        assert_eq!((limits.backlog, trace), (1 << 20, Some("a.lft".into())));
    }

    #[test]
    fn a_wrong_line_gets_one_line_that_names_the_cause_and_not_the_id() {
        for (line, cause) in [
            ("-i hunter2", "the number of federates is not set"),
            ("-i hunter2 -n two", "-n: must be a whole number from 1 to 65535, not \"two\""),
            ("-i hunter2 -n", "a value is required for '--number_of_federates <N>'"),
            ("-i hunter2 -n 2 -sst rti.config", "SST is not supported"),
            ("-n 2 -c sometimes", "-c: must be one of off, init, initial, on"),
            ("-n 2 -c on period", "-c takes off, init or on, then only"),
            ("-n 2 -c on hunter2", "-c takes off, init or on, then only"),
            ("-n 2 -m 5", "2 values required"),
            ("-n 2 -m 5 bananas", "-m: \"5 bananas\" is not a duration"),
            ("-n 2 --sheduler matrix", "did you mean --scheduler?"),
            ("-n 2 --set hunter2", "--set takes KEY=VALUE"),
            ("-n 2 --idd=hunter2", "unexpected argument '--idd'"),
            ("-n 2 -id hunter2", "an argument is neither"),
            ("-n 2 -i my hunter2", "an argument is neither"),
            ("hunter2 -n 2", "there is no such command"),
            ("dmeo", "did you mean demo?"),
        ] {
            let error = settings(line).unwrap_err();
            assert!(error.contains(cause) && !error.contains("hunter2") && !error.contains('\n'), "{line}: {error}");
        }
    }
}
