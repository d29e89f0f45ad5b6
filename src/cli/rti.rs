//! `tagline` with no subcommand: the RTI of one federation.

use std::sync::mpsc;
use std::thread;

use signal_hook::consts::SIGUSR1;
use tagline_config::Settings;
use tracing::warn;

use super::{Status, UsageError, process};
use crate::lf_launcher::RtiChannel;
use crate::{Handle, Rti, StartError, signals};

pub fn run(settings: &Settings, launcher: Option<RtiChannel>) -> Status {
    process::log_to_stderr(settings.log_level)?;
    // Caught from before the first log line, so whoever has read that line may send them.
    let (catch, caught) = mpsc::channel();
    signals::catch(&[SIGUSR1], move |signal| _ = catch.send(signal))?;
    let rti = match Rti::start(settings.clone()) {
        Err(error @ StartError::TooLargeForMatrix) => return Err(UsageError::Wrong(error.to_string()).into()),
        started => started?,
    };
    let handle = rti.handle();
    thread::Builder::new().name("interrupts".into()).spawn(move || {
        for signal in caught {
            match signal {
                SIGUSR1 => handle.abandon_start(),
                _ => handle.interrupt(),
            }
        }
    })?;
    if let Some(launcher) = launcher {
        let handle = rti.handle();
        thread::Builder::new().name("launcher".into()).spawn(move || follow(&launcher, &handle))?;
    }
    Ok(rti.wait().exit_code())
}

/// Acts on the end of each federate's process, which only `tagline lf` can see.
fn follow(launcher: &RtiChannel, rti: &Handle) {
    let followed = launcher.follow_endings(|federate, ending| {
        if ending.is_failure() {
            rti.report_failed_process(federate, format!("its process {ending}"));
        }
        // Before the start, the RTI would wait for that federate forever.
        rti.abandon_start();
    });
    if let Err(error) = followed {
        warn!("cannot hear from the launcher which processes have ended: {error}");
    }
}
