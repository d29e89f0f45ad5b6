//! Writes LF's trace and the recording on a thread of their own.

use std::fs::File;
use std::io::{self, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::thread::{self, JoinHandle};
use std::time::SystemTime;

use tagline_actors::monitor::Block;
use tagline_actors::status::time_unit;
use tagline_config::{LfVersion, Settings};
use tagline_protocol::Record;
use tagline_protocol::lf::trace::{self, Numbering};
use tagline_protocol::recording::{Encoder, Header};

use super::StartError;

/// How far the disk may fall behind before it slows the run.
const QUEUED_BLOCKS: usize = 32;

pub struct Writer(JoinHandle<Result<(), StartError>>);

struct Sink {
    what: &'static str,
    path: PathBuf,
    file: File,
    format: Format,
}

enum Format {
    Lf { numbering: Numbering, has_start: bool },
    Recording(Encoder),
}

/// `None` if the settings ask for neither file.
pub fn start(settings: &Settings) -> Result<Option<(SyncSender<Block>, Writer)>, StartError> {
    let trace = settings.trace.iter().map(|path| Sink::create("trace", path, Format::lf(settings.lf_version)));
    let recording = settings.record.iter().map(|path| {
        if settings.trace.as_ref() == Some(path) {
            let source = io::Error::other("the trace goes there too");
            return Err(StartError::Trace { what: "recording", path: path.clone(), source });
        }
        Sink::create("recording", path, Format::recording(settings))
    });
    let sinks: Vec<_> = recording.chain(trace).collect::<Result<_, _>>()?;
    if sinks.is_empty() {
        return Ok(None);
    }
    let (sender, blocks) = mpsc::sync_channel(QUEUED_BLOCKS);
    let thread = thread::Builder::new().name("trace".into()).spawn(move || write(sinks, blocks))?;
    Ok(Some((sender, Writer(thread))))
}

impl Writer {
    /// Waits for the last block, once the sender has hung up.
    pub fn finish(self) -> Result<(), StartError> {
        self.0.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }
}

fn write(mut sinks: Vec<Sink>, blocks: Receiver<Block>) -> Result<(), StartError> {
    for block in blocks {
        sinks.iter_mut().try_for_each(|sink| sink.apply(|format, file| format.append(&block, file)))?;
    }
    sinks.iter_mut().try_for_each(|sink| sink.apply(Format::end))
}

impl Sink {
    fn create(what: &'static str, path: &Path, format: Format) -> Result<Self, StartError> {
        let file = File::create(path).map_err(|source| StartError::Trace { what, path: path.into(), source })?;
        let mut sink = Self { what, path: path.into(), file, format };
        sink.apply(Format::begin).map(|()| sink)
    }

    fn apply(&mut self, step: impl FnOnce(&mut Format, &mut File) -> io::Result<()>) -> Result<(), StartError> {
        let outcome = step(&mut self.format, &mut self.file);
        outcome.map_err(|source| StartError::Trace { what: self.what, path: self.path.clone(), source })
    }
}

impl Format {
    fn lf(version: Option<LfVersion>) -> Self {
        let numbering = match version {
            Some(LfVersion::V0_9) => Numbering::Lf09,
            Some(LfVersion::V0_10 | LfVersion::V0_11) => Numbering::Lf010,
            Some(LfVersion::V0_12 | LfVersion::V0_13) | None => Numbering::Lf012,
        };
        Self::Lf { numbering, has_start: false }
    }

    fn recording(settings: &Settings) -> Self {
        let origin_ns = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos() as i64;
        let header = Header {
            federates: settings.federates,
            names: settings.names.clone(),
            origin_ns,
            unit: time_unit(settings),
        };
        Self::Recording(Encoder::new(&header))
    }

    fn begin(&mut self, file: &mut File) -> io::Result<()> {
        match self {
            // The handshakes are traced before the start time is known, so this header is written twice.
            Self::Lf { .. } => write_lf_header(file, 0),
            Self::Recording(_) => self.append(&Block::default(), file),
        }
    }

    fn append(&mut self, Block { records, names }: &Block, file: &mut File) -> io::Result<()> {
        match self {
            Self::Lf { numbering, has_start } => {
                if !*has_start && let Some(start_ns) = records.iter().filter_map(Record::start_ns).min() {
                    write_lf_header(file, start_ns)?;
                    *has_start = true;
                }
                let mut bytes = Vec::new();
                trace::encode_blocks(records, *numbering, &mut bytes);
                file.write_all(&bytes)
            }
            Self::Recording(encoder) => {
                names.iter().for_each(|(federate, name)| encoder.name(*federate, name));
                records.iter().for_each(|record| encoder.push(record));
                file.write_all(encoder.bytes().drain(..).as_slice())
            }
        }
    }

    fn end(&mut self, file: &mut File) -> io::Result<()> {
        if let Self::Recording(encoder) = self {
            encoder.end();
        }
        self.append(&Block::default(), file)
    }
}

fn write_lf_header(file: &mut File, start_ns: i64) -> io::Result<()> {
    let mut header = Vec::new();
    trace::encode_header(start_ns, &mut header);
    file.rewind()?;
    file.write_all(&header)?;
    file.seek(SeekFrom::End(0)).map(drop)
}
