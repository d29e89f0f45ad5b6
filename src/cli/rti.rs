//! `tagline` with no subcommand: the RTI of one federation.

use std::thread;

use signal_hook::consts::{SIGINT, SIGTERM, SIGUSR1};
use signal_hook::iterator::Signals;
use tagline_config::Settings;

use super::{Status, UsageError, process};
use crate::{Rti, StartError};

pub fn run(settings: &Settings) -> Status {
    process::log_to_stderr(settings.log_level);
    // Caught from before the first log line, so whoever has read that line may send them.
    let mut signals = Signals::new([SIGINT, SIGTERM, SIGUSR1])?;
    let rti = match Rti::start(settings.clone()) {
        Err(error @ StartError::TooLargeForMatrix) => return Err(UsageError::Wrong(error.to_string()).into()),
        started => started?,
    };
    let handle = rti.handle();
    thread::Builder::new().name("signals".into()).spawn(move || {
        for signal in &mut signals {
            match signal {
                SIGUSR1 => handle.abandon_start(),
                _ => handle.interrupt(),
            }
        }
    })?;
    Ok(rti.wait().exit_code())
}
