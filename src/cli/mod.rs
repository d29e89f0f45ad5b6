//! The `tagline` command: its arguments, and what each subcommand does with them.

mod arguments;
mod c_rti;
mod lf;
mod options;
mod process;
mod rti;
mod trace;
mod why;

use std::error::Error;
use std::process::ExitCode;

pub use arguments::{Arguments, Command, UsageError};
use tagline_config::{LoadError, LogLevel};

/// The C RTI's status for bad arguments. Clap's own, 2, already means "interrupted".
const USAGE_STATUS: u8 = 255;

type Status = Result<u8, Box<dyn Error>>;

/// Runs the command that this process was started with.
pub fn main() -> ExitCode {
    process::end_on_panic();
    ExitCode::from(run().unwrap_or_else(|error| {
        eprintln!("error: {error}");
        if error.is::<UsageError>() || error.is::<LoadError>() { USAGE_STATUS } else { 1 }
    }))
}

fn run() -> Status {
    let arguments = match Arguments::read(std::env::args_os()) {
        Err(UsageError::Help(help)) => {
            help.print()?;
            return Ok(if help.use_stderr() { USAGE_STATUS } else { 0 });
        }
        arguments => arguments?,
    };
    match &arguments.command {
        None => rti::run(&arguments.settings(None)?),
        Some(Command::Lf(lf)) => lf.run(),
        Some(Command::Trace(trace)) => trace.run(),
        Some(Command::Why(why)) => why.run(),
        Some(Command::Demo { json, record }) => {
            process::log_to_stderr(LogLevel::Warn);
            crate::demo::run(*json, record.as_deref()).map(|()| 0)
        }
    }
}
