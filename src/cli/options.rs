//! The flags that Tagline adds to those of the C RTI.

use std::path::PathBuf;

use tagline_config::Flag;

#[derive(clap::Args)]
#[command(next_help_heading = "Tagline's options")]
pub struct Options {
    /// Read settings from a TOML file; TAGLINE_* variables and flags override it
    #[arg(long, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// The IP address to listen on [default: all interfaces with an id, loopback without]
    #[arg(long, value_name = "IP")]
    address: Option<String>,
    /// incremental (default), matrix, or lbts for HLA federates
    #[arg(long, value_name = "NAME")]
    scheduler: Option<String>,
    /// What the others do when a federate is lost: continue (default) or stop
    #[arg(long, value_name = "POLICY")]
    on_failure: Option<String>,
    /// Give up if the federates have not all joined by then, as in `30s`
    #[arg(long, value_name = "DURATION")]
    start_timeout: Option<String>,
    /// The federates' LF version, 0.9 to 0.13; needed for 0.9 and for traces before 0.12
    #[arg(long, value_name = "VERSION")]
    lf_version: Option<String>,
    /// Write a trace in LF's format to this file
    #[arg(long, value_name = "FILE")]
    trace: Option<String>,
    /// Record every signal in this file, for `tagline trace`
    #[arg(long, value_name = "FILE")]
    record: Option<String>,
    /// Serve a live page, JSON and metrics on this loopback port, or on IP:PORT
    #[arg(long, value_name = "ADDRESS")]
    status: Option<String>,
    /// error, warn, info (default), debug or trace
    #[arg(long, value_name = "LEVEL")]
    log_level: Option<String>,
    /// Give any setting by its key, as in `limits.backlog=64MiB`
    #[arg(long, value_name = "KEY=VALUE")]
    set: Vec<String>,
}

impl Options {
    pub fn flags(&self) -> Result<Vec<Flag>, super::UsageError> {
        let mut flags = assignments(&self.set)?;
        flags.extend(given([
            ("--address", "address", &self.address),
            ("--scheduler", "scheduler", &self.scheduler),
            ("--on-failure", "on_failure", &self.on_failure),
            ("--start-timeout", "start_timeout", &self.start_timeout),
            ("--lf-version", "lf_version", &self.lf_version),
            ("--trace", "trace", &self.trace),
            ("--record", "record", &self.record),
            ("--status", "status", &self.status),
            ("--log-level", "log_level", &self.log_level),
        ]));
        Ok(flags)
    }
}

/// The flags that the values of `--set` stand for.
pub fn assignments(set: &[String]) -> Result<Vec<Flag>, super::UsageError> {
    let read = |assignment: &String| {
        let (key, value) = assignment.split_once('=').ok_or("--set takes KEY=VALUE")?;
        Ok(flag(&format!("--set {}", key.escape_debug()), key.trim(), value))
    };
    set.iter().map(read).collect()
}

pub fn flag(spelling: &str, key: &str, value: impl ToString) -> Flag {
    Flag { spelling: spelling.into(), key: key.into(), value: value.to_string() }
}

/// The flags that have a value, out of (spelling, key, value).
pub fn given<const N: usize>(flags: [(&str, &str, &Option<String>); N]) -> impl Iterator<Item = Flag> {
    flags.into_iter().filter_map(|(spelling, key, value)| Some(flag(spelling, key, value.as_ref()?)))
}
