//! Runs compiled Lingua Franca programs under any RTI, each in a network namespace of its own.

use std::error::Error;
use std::path::{self, Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;
use std::{fs, io};

use tagline_rti::lf_launcher::{Ending, Launch, ReadError, Script, ScriptError, interrupt_flag};

/// The arguments that choose programs and bound their runs.
#[derive(clap::Args)]
pub struct Selection {
    /// The folder of launch scripts that lfc wrote, usually called bin
    folder: PathBuf,
    /// Run only the programs whose names contain one of these
    #[arg(long, value_name = "TEXT", value_delimiter = ',')]
    filter: Vec<String>,
    /// The longest that one run may take
    #[arg(long, value_name = "DURATION", default_value = "90s", value_parser = tagline_config::parse_duration)]
    time_limit: Duration,
}

pub struct Program {
    pub name: String,
    script: Script,
}

pub struct Suite {
    /// Sorted by name.
    pub programs: Vec<Program>,
    time_limit: Duration,
    interrupted: Arc<AtomicBool>,
}

pub enum Verdict {
    /// The script and the RTI both exited with status 0.
    Passed { output: String, rti_cpu: Duration },
    /// The run's working folder is kept, with its output in it.
    Failed { reason: String, folder: PathBuf },
}

impl Suite {
    pub fn select(Selection { folder, filter, time_limit }: &Selection) -> Result<Self, Box<dyn Error>> {
        let mut programs = Vec::new();
        for entry in fs::read_dir(folder).map_err(|error| format!("{}: {error}", folder.display()))? {
            let path = entry?.path();
            let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
            if path.is_file() && (filter.is_empty() || filter.iter().any(|text| name.contains(text))) {
                match Script::read(&path) {
                    // The same folder holds the programs that are no federations.
                    Err(ReadError::Script(_, ScriptError::NotALauncher)) => {}
                    script => programs.push(Program { name, script: script? }),
                }
            }
        }
        if programs.is_empty() {
            return Err(format!("{} holds no launch script that matches", folder.display()).into());
        }
        programs.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(Self { programs, time_limit: *time_limit, interrupted: interrupt_flag()? })
    }

    /// Runs `program` once. An error, such as Ctrl-C, means that no further run is worth starting.
    pub fn run(&self, program: &Program, rti: &Path) -> io::Result<Verdict> {
        let folder = tempfile::Builder::new().prefix(&format!("{}-", program.name)).tempdir()?;
        let rti = [path::absolute(rti)?.into_os_string()];
        let launch = Launch {
            isolated_in: Some(folder.path()),
            time_limit: Some(self.time_limit),
            ..Launch::new(&program.script, &rti, &self.interrupted)
        };
        let report = launch.run()?;
        let output = Launch::output(folder.path())?;
        match (report.rti, report.rti_cpu, report.failures()) {
            _ if report.interrupted => Err(io::Error::other("interrupted")),
            (Ending::Unseen, ..) if !report.timed_out => {
                Err(io::Error::other(format!("{} did not start: {}", program.name, output.trim())))
            }
            (_, Some(rti_cpu), failures) if failures.is_empty() => Ok(Verdict::Passed { output, rti_cpu }),
            (_, _, failures) => Ok(Verdict::Failed { reason: failures.join("; "), folder: folder.keep() }),
        }
    }
}
