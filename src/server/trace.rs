//! Writes LF's trace and the recording on a thread of their own.

use std::fs::File;
use std::io::{self, Seek, SeekFrom, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Receiver};
use std::thread::{self, JoinHandle};
use std::time::SystemTime;

use tagline_config::{LfVersion, Settings};
use tagline_core::status::time_unit;
use tagline_protocol::lf::trace::{self, Numbering};
use tagline_protocol::recording::{Encoder, Header};
use tagline_protocol::{Record, nanoseconds};
use tagline_session::monitor::{Block, RecordSink};

use super::StartError;

/// How far the disk may fall behind before it slows the run.
const QUEUED_BLOCKS: usize = 16;

pub struct Writer(JoinHandle<Result<(), StartError>>);

struct Sink {
    what: &'static str,
    path: PathBuf,
    file: File,
}

/// `None` if the settings ask for neither file.
pub fn start(settings: &Settings) -> Result<Option<(RecordSink, Writer)>, StartError> {
    let open = |what, path: &Option<PathBuf>| path.as_deref().map(|path| Sink::open(what, path)).transpose();
    let (mut recording, mut trace) = (open("recording", &settings.record)?, open("trace", &settings.trace)?);
    match (&mut recording, &mut trace) {
        (None, None) => return Ok(None),
        (Some(recording), Some(trace)) if recording.identity()? == trace.identity()? => {
            recording.apply(|_| Err(io::Error::other("the trace goes there too")))?
        }
        _ => {}
    }
    // Only now that both can be written may an earlier run's files go.
    recording.iter_mut().chain(&mut trace).try_for_each(Sink::empty)?;
    let mut encoder = recording.as_ref().map(|_| Encoder::new(&header(settings)));
    if let Some((sink, encoder)) = recording.as_mut().zip(encoder.as_mut()) {
        sink.apply(|file| file.write_all(encoder.bytes().drain(..).as_slice()))?;
    }
    // The handshakes are traced before the start time is known, so this header is written twice.
    trace.iter_mut().try_for_each(|sink| sink.apply(|file| write_lf_header(file, 0)))?;
    let (writer, blocks) = mpsc::sync_channel(QUEUED_BLOCKS);
    let (tap, numbering) =
        (RecordSink { writer, wants_records: trace.is_some(), recording: encoder }, numbering(settings));
    let thread =
        thread::Builder::new().name("trace".into()).spawn(move || write(recording, trace, numbering, blocks))?;
    Ok(Some((tap, Writer(thread))))
}

impl Writer {
    /// Waits for the last block, once the sender has hung up.
    pub fn finish(self) -> Result<(), StartError> {
        self.0.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }
}

fn write(
    mut recording: Option<Sink>,
    mut trace: Option<Sink>,
    numbering: Numbering,
    blocks: Receiver<Block>,
) -> Result<(), StartError> {
    let (mut has_start, mut bytes) = (false, Vec::new());
    for block in blocks {
        recording.iter_mut().try_for_each(|sink| sink.apply(|file| file.write_all(&block.recording)))?;
        let Some(trace) = &mut trace else { continue };
        if !has_start && let Some(start_ns) = block.records.iter().filter_map(Record::start_ns).min() {
            trace.apply(|file| write_lf_header(file, start_ns))?;
            has_start = true;
        }
        trace::encode_blocks(&block.records, numbering, &mut bytes);
        trace.apply(|file| file.write_all(bytes.drain(..).as_slice()))?;
    }
    Ok(())
}

impl Sink {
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
        step(&mut self.file).map_err(|source| StartError::Trace { what: self.what, path: self.path.clone(), source })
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
