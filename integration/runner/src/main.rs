//! Prints which of a folder's compiled Lingua Franca programs pass under an RTI.

use std::error::Error;
use std::num::NonZero;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Mutex;
use std::time::Instant;
use std::{io, thread};

use clap::Parser;
use tagline_runner::{Program, Selection, Suite, Verdict};

/// Runs compiled Lingua Franca programs under an RTI and prints a Markdown table. Builds nothing.
///
/// A run passes only if the launch script and the RTI both exit with status 0. Each run has a network
/// namespace of its own, which needs Linux, `unshare` and `ip`.
#[derive(Parser)]
struct Arguments {
    #[command(flatten)]
    selection: Selection,
    /// The RTI's binary
    #[arg(long, value_name = "FILE")]
    rti: PathBuf,
    /// Runs of each program
    #[arg(long, default_value = "1")]
    runs: NonZero<usize>,
    /// Runs at a time
    #[arg(long, default_value = "4")]
    jobs: NonZero<usize>,
}

struct Run<'a> {
    program: &'a Program,
    seconds: f64,
    failure: Option<String>,
}

fn main() -> ExitCode {
    match run_all(&Arguments::parse()) {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => ExitCode::FAILURE,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::from(2)
        }
    }
}

fn run_all(arguments: &Arguments) -> Result<bool, Box<dyn Error>> {
    let suite = Suite::select(&arguments.selection)?;
    let queue = Mutex::new((0..arguments.runs.get()).flat_map(|_| &suite.programs));
    let work = || {
        let programs = std::iter::from_fn(|| queue.lock().expect("taking a program cannot panic").next());
        programs.map(|program| run_one(&suite, program, arguments)).collect::<io::Result<Vec<_>>>()
    };
    let runs = thread::scope(|scope| {
        let jobs: Vec<_> = (0..arguments.jobs.get()).map(|_| scope.spawn(work)).collect();
        jobs.into_iter().map(|job| job.join().expect("a job panicked")).collect::<io::Result<Vec<_>>>()
    })?;
    Ok(print_table(&suite, &Vec::from_iter(runs.into_iter().flatten())))
}

fn run_one<'a>(suite: &Suite, program: &'a Program, arguments: &Arguments) -> io::Result<Run<'a>> {
    let started = Instant::now();
    let failure = match suite.run(program, &arguments.rti)? {
        Verdict::Passed { .. } => None,
        Verdict::Failed { reason, folder } => Some(format!("{reason} (see {})", folder.display())),
    };
    eprintln!("{}: {}", program.name, failure.as_deref().unwrap_or("passed"));
    Ok(Run { program, seconds: started.elapsed().as_secs_f64(), failure })
}

/// Returns whether every run passed.
fn print_table(suite: &Suite, runs: &[Run<'_>]) -> bool {
    println!("| Program | Passed | Longest run | First failure |\n|---|---|---|---|");
    let mut clean_programs = 0;
    for program in &suite.programs {
        let runs: Vec<_> = runs.iter().filter(|run| run.program.name == program.name).collect();
        let failures: Vec<_> = runs.iter().filter_map(|run| run.failure.as_deref()).collect();
        let longest = runs.iter().map(|run| run.seconds).fold(0.0, f64::max);
        let (passed, first_failure) = (runs.len() - failures.len(), failures.first().unwrap_or(&""));
        println!("| {} | {passed} of {} | {longest:.1} s | {first_failure} |", program.name, runs.len());
        clean_programs += usize::from(failures.is_empty());
    }
    println!("\n{clean_programs} of {} programs passed every run.", suite.programs.len());
    clean_programs == suite.programs.len()
}
