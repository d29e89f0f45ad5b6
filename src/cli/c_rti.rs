//! The flags of LF's C RTI, as its launch scripts write them.

use std::ffi::OsString;

use clap::ArgAction;
use tagline_config::Flag;

use super::UsageError;
use super::options::{flag, given};

#[derive(clap::Args)]
#[command(next_help_heading = "Options of Lingua Franca's RTI")]
pub struct CRtiFlags {
    /// The federation id, a secret that federates must present
    #[arg(short, long, allow_hyphen_values = true)]
    id: Option<String>,
    /// How many federates there are, transient ones included
    #[arg(short = 'n', long = "number_of_federates", alias = "federates", value_name = "N")]
    federates: Option<String>,
    /// How many of them are transient (also -nt)
    #[arg(long = "number_of_transient_federates", alias = "transients", value_name = "N")]
    transients: Option<String>,
    /// The TCP port; 0 picks a free one [default: 15045]
    #[arg(short, long)]
    port: Option<String>,
    /// off, init (default) or on, then optionally `period NANOSECONDS` and `exchanges-per-interval N`
    #[arg(short, long = "clock_sync", alias = "clock-sync", value_name = "MODE", num_args = 1.., action = ArgAction::Set)]
    clock_sync: Vec<String>,
    /// Make federates prove by HMAC that they know the id
    #[arg(short, long)]
    auth: bool,
    /// Write a trace, by default to rti.lft
    #[arg(short, long)]
    pub tracing: bool,
    /// Send no DNET signals
    #[arg(short, long = "disable_dnet", alias = "dnet_disabled")]
    disable_dnet: bool,
    /// Start at a multiple of this duration, as in `-m 1 sec`
    #[arg(short = 'm', long, value_names = ["VALUE", "UNIT"], action = ArgAction::Set)]
    start_time_multiple: Vec<String>,
    /// Use TLS, with these PEM files (also -tls)
    #[arg(long, value_names = ["CERTIFICATE", "KEY"], action = ArgAction::Set)]
    tls: Vec<String>,
    #[arg(long, hide = true, num_args = 0..=1)]
    sst: Option<Option<String>>,
}

/// Any word that begins with one of these is that unit to `-m`.
const UNIT_STEMS: [&str; 8] = ["nsec", "usec", "msec", "sec", "min", "hour", "day", "week"];

/// What a launch script's dangling backslash leaves at the end of the line: locally, and over ssh.
const STRAY_WORDS: [&str; 2] = [" ", " 2"];

impl CRtiFlags {
    pub fn flags(&self) -> Result<Vec<Flag>, UsageError> {
        if self.sst.is_some() {
            return Err(crate::lf_launcher::ScriptError::Sst.to_string().as_str().into());
        }
        let mut flags = clock_flags(&self.clock_sync)?;
        flags.extend(given([
            ("-i", "id", &self.id),
            ("-n", "federates", &self.federates),
            ("-nt", "transients", &self.transients),
            ("-p", "port", &self.port),
        ]));
        flags.extend(self.auth.then(|| flag("-a", "auth", true)));
        flags.extend(self.disable_dnet.then(|| flag("-d", "suppression", "none")));
        if let [value, unit] = &self.start_time_multiple[..] {
            let unit = UNIT_STEMS.into_iter().find(|stem| unit.starts_with(stem)).unwrap_or(unit);
            flags.push(flag("-m", "start_multiple", format!("{value} {unit}")));
        }
        if let [certificate, key] = &self.tls[..] {
            flags.extend([flag("-tls", "tls.certificate", certificate), flag("-tls", "tls.key", key)]);
        }
        Ok(flags)
    }
}

fn clock_flags(words: &[String]) -> Result<Vec<Flag>, UsageError> {
    let Some((mode, details)) = words.split_first() else { return Ok(Vec::new()) };
    let details = details.chunks(2).map(|pair| match pair {
        [name, value] if name == "period" => {
            let unit = if value.parse::<u64>().is_ok() { " ns" } else { "" };
            Ok(flag("-c period", "clock.period", format!("{value}{unit}")))
        }
        [name, value] if name == "exchanges-per-interval" => {
            Ok(flag("-c exchanges-per-interval", "clock.exchanges", value))
        }
        _ => Err("-c takes off, init or on, then only `period NANOSECONDS` and `exchanges-per-interval N`".into()),
    });
    [Ok(flag("-c", "clock.sync", mode))].into_iter().chain(details).collect()
}

/// Respells the words that clap cannot take: long flags with one dash, and a script's stray words.
pub fn respell(words: impl Iterator<Item = OsString>) -> impl Iterator<Item = OsString> {
    let mut id_is_next = false;
    words.filter_map(move |word| {
        if std::mem::take(&mut id_is_next) {
            return Some(word);
        }
        id_is_next = word == "-i" || word == "--id";
        match word.to_str() {
            Some("-nt") => Some("--number_of_transient_federates".into()),
            Some("-tls") => Some("--tls".into()),
            Some("-sst") => Some("--sst".into()),
            Some(text) if STRAY_WORDS.contains(&text) => None,
            _ => Some(word),
        }
    })
}
