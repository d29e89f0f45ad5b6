//! The files of LF's trace, the recording and the results. Every call here may block.

use std::fmt;
use std::fs::File;
use std::io::{self, Seek, SeekFrom, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use tagline_config::{LfVersion, Settings};
use tagline_core::status::time_unit;
use tagline_protocol::lf::trace::{self, Numbering};
use tagline_protocol::recording::{Encoder, Header};
use tagline_protocol::{Record, nanoseconds};
use tagline_session::monitor::Block;
use tracing::{error, warn};

use super::StartError;
use super::results::{self, ResultsTable};

/// Any of the three files. After an error in one, the others are still written.
pub struct Files {
    recording: Option<Output>,
    trace: Option<Output>,
    results: Option<Output>,
    table: ResultsTable,
    numbering: Numbering,
    trace_has_start: bool,
    encoded_trace: Vec<u8>,
    first_error: Option<StartError>,
}

struct Output {
    what: &'static str,
    path: PathBuf,
    file: File,
}

impl Files {
    /// The files, each with its header, and the encoder of the recording. `None` if the settings ask for none.
    pub fn open(settings: &Settings) -> Result<Option<(Self, Option<Encoder>)>, StartError> {
        let open = |what, path: &Option<PathBuf>| path.as_deref().map(|path| Output::open(what, path)).transpose();
        let mut recording = open("recording", &settings.record)?;
        let mut trace = open("trace", &settings.trace)?;
        let mut results = open("results", &settings.results)?;
        let outputs = Vec::from_iter([&recording, &trace, &results].into_iter().flatten());
        if outputs.is_empty() {
            return Ok(None);
        }
        for (place, output) in outputs.iter().enumerate() {
            for later in &outputs[place + 1..] {
                if output.identity()? == later.identity()? {
                    let goes = if later.what == "results" { "go" } else { "goes" };
                    return Err(output.error(io::Error::other(format!("the {} {goes} there too", later.what))));
                }
            }
        }
        // Only now that all can be written may an earlier run's files go.
        if let Some(results) = &mut results {
            results.empty()?;
            results.apply(|file| file.write_all(results::TITLES))?;
        }
        let mut encoder = None;
        if let Some(recording) = &mut recording {
            let header = encoder.insert(Encoder::new(&header(settings))).bytes();
            recording.empty()?;
            recording.apply(|file| file.write_all(header))?;
            header.clear();
        }
        if let Some(trace) = &mut trace {
            trace.empty()?;
            // The handshakes are traced before the start time is known, so this header is written twice.
            trace.apply(|file| write_lf_header(file, 0))?;
        }
        let numbering = numbering(settings);
        let files = Self {
            recording,
            trace,
            results,
            table: ResultsTable::new(&settings.results_ports),
            numbering,
            trace_has_start: false,
            encoded_trace: Vec::new(),
            first_error: None,
        };
        Ok(Some((files, encoder)))
    }

    /// Logs an error at once, since the run may go on for days.
    pub fn write(&mut self, block: &Block) {
        if let Some(recording) = &mut self.recording
            && let Err(error) = recording.apply(|file| file.write_all(&block.recording))
        {
            self.recording = None;
            self.note(error);
        }
        if let Some(results) = &mut self.results
            && let Err(error) = results.apply(|file| self.table.write(&block.rows, file))
        {
            self.results = None;
            self.note(error);
        }
        if let Err(error) = self.write_trace(&block.records) {
            self.trace = None;
            self.note(error);
        }
    }

    fn write_trace(&mut self, records: &[Record]) -> Result<(), StartError> {
        let Some(output) = &mut self.trace else { return Ok(()) };
        if !self.trace_has_start
            && let Some(start_ns) = records.iter().filter_map(Record::start_ns).min()
        {
            output.apply(|file| write_lf_header(file, start_ns))?;
            self.trace_has_start = true;
        }
        self.encoded_trace.clear();
        trace::encode_blocks(records, self.numbering, &mut self.encoded_trace);
        output.apply(|file| file.write_all(&self.encoded_trace))
    }

    fn note(&mut self, error: StartError) {
        error!("{error}; the run goes on without that file, and will count as failed");
        self.first_error.get_or_insert(error);
    }

    /// Gives the first error in writing, if there was one.
    pub fn close(self) -> Option<StartError> {
        if self.results.is_some() && !self.table.unmatched().is_empty() {
            warn!("results_ports lists {:?}, on which nothing was sent", self.table.unmatched());
        }
        self.first_error
    }
}

/// As in "the recording to run.tagline".
impl fmt::Display for Files {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let outputs = self.recording.iter().chain(&self.trace).chain(&self.results);
        let outputs = Vec::from_iter(outputs.map(|output| format!("the {} to {}", output.what, output.path.display())));
        f.write_str(&outputs.join(" or "))
    }
}

impl Output {
    fn open(what: &'static str, path: &Path) -> Result<Self, StartError> {
        match File::options().write(true).create(true).truncate(false).open(path) {
            Ok(file) => Ok(Self { what, path: path.into(), file }),
            Err(source) => Err(StartError::Trace { what, path: path.into(), source }),
        }
    }

    /// The same for every path to one file.
    fn identity(&self) -> io::Result<(u64, u64)> {
        self.file.metadata().map(|metadata| (metadata.dev(), metadata.ino()))
    }

    /// A pipe or a device has no length.
    fn empty(&mut self) -> Result<(), StartError> {
        self.apply(|file| if file.metadata()?.len() > 0 { file.set_len(0) } else { Ok(()) })
    }

    fn apply(&mut self, step: impl FnOnce(&mut File) -> io::Result<()>) -> Result<(), StartError> {
        step(&mut self.file).map_err(|source| self.error(source))
    }

    fn error(&self, source: io::Error) -> StartError {
        StartError::Trace { what: self.what, path: self.path.clone(), source }
    }
}

fn numbering(settings: &Settings) -> Numbering {
    match settings.lf_version {
        Some(LfVersion::V0_9) => Numbering::Lf09,
        Some(LfVersion::V0_10 | LfVersion::V0_11) => Numbering::Lf010,
        Some(LfVersion::V0_12 | LfVersion::V0_13) | None => Numbering::Lf012,
    }
}

fn header(settings: &Settings) -> Header {
    Header {
        federates: settings.federates,
        names: settings.names.clone(),
        origin_ns: nanoseconds(SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()),
        unit: time_unit(settings),
    }
}

fn write_lf_header(file: &mut File, start_ns: i64) -> io::Result<()> {
    let mut header = Vec::new();
    trace::encode_header(start_ns, &mut header);
    file.rewind()?;
    file.write_all(&header)?;
    file.seek(SeekFrom::End(0)).map(drop)
}
