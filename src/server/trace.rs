//! Writes the trace file on a thread of its own.

use std::fs::File;
use std::io::{self, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::thread::{self, JoinHandle};

use tagline_config::LfVersion;
use tagline_protocol::lf::trace::{self, Numbering, Record};

use super::StartError;

/// How far the disk may fall behind before it slows the run.
const QUEUED_BLOCKS: usize = 32;

pub struct Writer {
    path: PathBuf,
    thread: JoinHandle<io::Result<()>>,
}

pub fn start(path: &Path, version: Option<LfVersion>) -> Result<(SyncSender<Vec<Record>>, Writer), StartError> {
    let numbering = match version {
        Some(LfVersion::V0_9) => Numbering::Lf09,
        Some(LfVersion::V0_10 | LfVersion::V0_11) => Numbering::Lf010,
        Some(LfVersion::V0_12 | LfVersion::V0_13) | None => Numbering::Lf012,
    };
    let file = File::create(path).map_err(|source| StartError::Trace { path: path.into(), source })?;
    let (sender, blocks) = mpsc::sync_channel(QUEUED_BLOCKS);
    let thread = thread::Builder::new().name("trace".into()).spawn(move || write(file, blocks, numbering))?;
    Ok((sender, Writer { path: path.into(), thread }))
}

impl Writer {
    /// Waits for the last block, once the sender has hung up.
    pub fn finish(self) -> Result<(), StartError> {
        let written = self.thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        written.map_err(|source| StartError::Trace { path: self.path, source })
    }
}

fn write(mut file: File, blocks: Receiver<Vec<Record>>, numbering: Numbering) -> io::Result<()> {
    // The handshakes are traced before the start time is known, so the header is written twice.
    write_header(&mut file, 0)?;
    let mut started = false;
    let mut bytes = Vec::new();
    for block in blocks {
        if !started && let Some(start_ns) = block.iter().filter_map(Record::start_ns).min() {
            write_header(&mut file, start_ns)?;
            started = true;
        }
        bytes.clear();
        trace::encode_blocks(&block, numbering, &mut bytes);
        file.write_all(&bytes)?;
    }
    Ok(())
}

fn write_header(file: &mut File, start_ns: i64) -> io::Result<()> {
    let mut header = Vec::new();
    trace::encode_header(start_ns, &mut header);
    file.rewind()?;
    file.write_all(&header)?;
    file.seek(SeekFrom::End(0)).map(drop)
}
