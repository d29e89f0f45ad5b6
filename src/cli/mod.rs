//! The `tagline` command: its arguments, and what each subcommand does with them.

mod arguments;
mod c_rti;
mod deploy;
mod hla;
mod lf;
mod options;
mod process;
mod rti;
mod serve;
mod trace;
mod wait;
mod why;

use std::error::Error;
use std::io::{self, Write};
use std::process::ExitCode;

pub use arguments::{Arguments, Command, UsageError};
use clap::CommandFactory;
use tagline_config::{LoadError, LogLevel};

use crate::console::{self, tell};

/// The C RTI's status for bad arguments. Clap's own, 2, already means "interrupted".
const USAGE_STATUS: u8 = 255;

type Status = Result<u8, Box<dyn Error>>;

/// Runs the command that this process was started with.
pub fn main() -> ExitCode {
    process::end_on_panic();
    process::keep_statuses_of_children();
    process::keep_freed_memory();
    let status = run().unwrap_or_else(|error| {
        tell(format_args!("error: {error}"));
        if error.is::<UsageError>() || error.is::<LoadError>() { USAGE_STATUS } else { 1 }
    });
    console::flush();
    ExitCode::from(status)
}

/// Writes a command's whole result. A reader that stops early, such as `head`, is no error.
fn print(text: &str) -> Status {
    match io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(0),
    }
}

fn run() -> Status {
    let arguments = match Arguments::read(std::env::args_os()) {
        Err(UsageError::Help(help)) => {
            _ = help.print();
            return Ok(if help.use_stderr() { USAGE_STATUS } else { 0 });
        }
        arguments => arguments?,
    };
    match &arguments.command {
        None => rti::run(&arguments.settings(None)?, arguments.launcher()),
        Some(Command::Init(init)) => init.run(),
        Some(Command::Check(check)) => check.run(),
        Some(Command::Graph(graph)) => graph.run(),
        Some(Command::Run(run)) => run.run(),
        Some(Command::Serve(serve)) => serve.run(),
        Some(Command::Hla(hla)) => hla.run(),
        Some(Command::Export(export)) => export.run(),
        Some(Command::Example { name }) => {
            let (_, program) = tagline_examples::PROGRAMS.iter().find(|(known, _)| known == name).expect("clap checks");
            Ok(program().map(|()| 0)?)
        }
        Some(Command::Completions { shell }) => {
            let mut script = Vec::new();
            clap_complete::generate(*shell, &mut Arguments::command(), "tagline", &mut script);
            print(&String::from_utf8(script)?)
        }
        Some(Command::Lf(lf)) => lf.run(),
        Some(Command::Trace(trace)) => trace.run(),
        Some(Command::Wait(wait)) => wait.run(),
        Some(Command::Why(why)) => why.run(),
        Some(Command::Demo { json, record }) => {
            process::log_to_stderr(LogLevel::Warn)?;
            crate::demo::run(*json, record.as_deref()).map(|()| 0)
        }
    }
}
