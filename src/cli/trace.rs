//! `tagline trace`: summarises or exports a recording.

use std::fs::{self, File};
use std::io::{self, BufWriter, ErrorKind, Write};
use std::path::{Path, PathBuf};

use clap::ValueEnum;
use tagline_config::parse_duration;
use tagline_protocol::{Tag, TimeUnit};

use super::{Status, UsageError, tell};
use crate::trace::{self, Recording, Selection, TraceError};

const SUMMARY_ROWS: usize = 40;
const DIAGRAM_ROWS: usize = 2000;

#[derive(clap::Args)]
pub struct Trace {
    /// A file that --record wrote
    file: PathBuf,
    /// Write to this file, in the format of its ending: .html, .svg, .json (Perfetto), .csv or .txt
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// What to write [default: by the output's ending, or the summary]
    #[arg(long, ignore_case = true)]
    format: Option<Format>,
    /// Leave out tags before this logical time, as in `10ms`, or `10` for HLA's ticks
    #[arg(long, value_name = "TIME")]
    from: Option<String>,
    /// Leave out tags after this logical time
    #[arg(long, value_name = "TIME")]
    to: Option<String>,
    /// Only these, by name or id, in this order
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    federates: Vec<String>,
    /// The most rows to show [default: 40 federates in a summary, 2000 signals in a diagram]
    #[arg(long, value_name = "N")]
    limit: Option<usize>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    /// Signals per federate, and who held others up
    #[value(alias = "txt")]
    Summary,
    /// A sequence diagram
    #[value(alias = "htm")]
    Html,
    /// A sequence diagram
    Svg,
    /// A timeline for Perfetto
    #[value(alias = "json")]
    Perfetto,
    /// A row for each signal
    Csv,
}

impl Trace {
    pub fn run(&self) -> Status {
        let format = self.format()?;
        if self.limit.is_some() && matches!(format, Format::Csv | Format::Perfetto) {
            return Err(UsageError::from("--limit is for summaries and diagrams; use --from and --to").into());
        }
        let recording = &mut Recording::open(&self.file)?;
        let time = |flag, text: &Option<String>| {
            text.as_deref().map(|text| parse_time(flag, text, recording.unit())).transpose()
        };
        let from = time("--from", &self.from)?.map_or(Tag::NEVER, Tag::at);
        let to = time("--to", &self.to)?.map_or(Tag::FOREVER, |time| Tag::new(time, u32::MAX));
        if from > to {
            return Err(UsageError::from("--from is later than --to").into());
        }
        let selection = Selection::new(recording, &self.federates, from..=to).map_err(UsageError::Wrong)?;
        let out = &mut BufWriter::new(self.open_output()?);
        let written = match format {
            Format::Summary => trace::write_summary(recording, selection, self.limit.unwrap_or(SUMMARY_ROWS), out),
            Format::Html => trace::write_html(recording, selection, self.limit.unwrap_or(DIAGRAM_ROWS), out),
            Format::Svg => trace::write_svg(recording, selection, self.limit.unwrap_or(DIAGRAM_ROWS), out),
            Format::Perfetto => trace::write_perfetto(recording, selection, out),
            Format::Csv => trace::write_csv(recording, selection, out),
        };
        match written.and_then(|()| Ok(out.flush()?)) {
            // The reader has seen enough, as `head` does.
            Err(TraceError::Write(error)) if error.kind() == ErrorKind::BrokenPipe => {}
            Err(TraceError::Write(error)) => return Err(self.unwritable(&error).into()),
            written => written?,
        }
        if let Some(records) = recording.cut_after() {
            tell(format_args!(
                "warning: {} is cut short after {records} whole records, which were read; its RTI was killed or still runs",
                self.file.display()
            ));
        }
        Ok(0)
    }

    fn format(&self) -> Result<Format, UsageError> {
        let (None, Some(path)) = (self.format, &self.output) else { return Ok(self.format.unwrap_or(Format::Summary)) };
        let ending = path.extension().unwrap_or_default().to_string_lossy();
        let unknown = "the output's name must end in .html, .svg, .json, .csv or .txt, unless --format is given";
        Format::from_str(&ending, true).map_err(|_| unknown.into())
    }

    fn open_output(&self) -> Result<Box<dyn Write>, String> {
        let Some(path) = &self.output else { return Ok(Box::new(io::stdout().lock())) };
        if fs::canonicalize(path).is_ok_and(|path| fs::canonicalize(&self.file).is_ok_and(|file| file == path)) {
            return Err(self.unwritable(&io::Error::other("that is the recording itself")));
        }
        Ok(Box::new(File::create(path).map_err(|error| self.unwritable(&error))?))
    }

    fn unwritable(&self, error: &io::Error) -> String {
        format!("cannot write to {}: {error}", self.output.as_deref().unwrap_or(Path::new("standard output")).display())
    }
}

fn parse_time(flag: &str, text: &str, unit: TimeUnit) -> Result<i64, UsageError> {
    let time = match unit {
        TimeUnit::Nanoseconds => {
            parse_duration(text).map(tagline_protocol::nanoseconds).map_err(|error| error.to_string())
        }
        TimeUnit::Ticks => text.trim().parse().map_err(|_| format!("an HLA run counts whole ticks, not {text:?}")),
        TimeUnit::Float => match text.trim().parse::<f64>() {
            Ok(time) if time >= 0.0 => Ok(time.abs().to_bits().cast_signed()),
            _ => Err(format!("this run's times are numbers from 0, not {text:?}")),
        },
    };
    time.map_err(|problem| UsageError::Wrong(format!("{flag}: {problem}")))
}
