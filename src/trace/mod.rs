//! Reads a recording, and summarises or exports it.

mod arrows;
mod diagram;
mod ending;
mod holdups;
mod perfetto;
mod selection;
mod summary;
mod table;

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

pub use diagram::{write_html, write_svg};
pub use perfetto::write_perfetto;
pub use selection::Selection;
pub use summary::write_summary;
pub use table::write_csv;
use tagline_protocol::recording::{Header, ReadError, Reader};
use tagline_protocol::{FederateId, Kind, Record, RecordedEnd, Tag, TimeUnit};

#[derive(Debug, thiserror::Error)]
pub enum TraceError {
    #[error("cannot read {}: {source}", path.display())]
    Read { path: PathBuf, source: ReadError },
    #[error(transparent)]
    Write(#[from] io::Error),
}

/// A recording whose header and start time have been read.
pub struct Recording {
    path: PathBuf,
    header: Header,
    /// The start time, or the origin of a run that has none.
    start_ns: i64,
    /// What tags count from.
    tag_origin: i64,
    /// What the last complete reading found at the end.
    cut_after: Option<u64>,
    run_end: Option<RecordedEnd>,
    /// By receiver and number, for the inputs of native federates.
    port_names: BTreeMap<(FederateId, u16), String>,
}

impl Recording {
    pub fn open(path: &Path) -> Result<Self, TraceError> {
        let scan = || {
            if !fs::metadata(path)?.is_file() {
                return Err(io::Error::other("it is read twice, so it must be a file, not a pipe or a folder").into());
            }
            let mut reader = Reader::new(File::open(path)?)?;
            let mut records = std::iter::from_fn(|| reader.next_record().transpose());
            let start_ns = records.find_map(|record| record.map(|record| record.start_ns()).transpose()).transpose()?;
            // An HLA run has no start, so by now all its names have been read.
            let header = reader.header().clone();
            let tag_origin = start_ns.unwrap_or(header.tag_origin());
            Ok(Self {
                path: path.into(),
                start_ns: start_ns.unwrap_or(header.origin_ns),
                tag_origin,
                header,
                cut_after: None,
                run_end: None,
                port_names: BTreeMap::new(),
            })
        };
        scan().map_err(|source| TraceError::Read { path: path.into(), source })
    }

    /// If the run's end is missing, how many records come before the cut. Known after a summary or an export.
    pub fn cut_after(&self) -> Option<u64> {
        self.cut_after
    }

    pub fn unit(&self) -> TimeUnit {
        self.header.unit
    }

    fn federates(&self) -> usize {
        self.header.federates.into()
    }

    /// Its name, or its id if it has none.
    fn label(&self, federate: FederateId) -> String {
        self.header
            .names
            .get(federate.index())
            .filter(|name| !name.is_empty())
            .cloned()
            .unwrap_or_else(|| format!("federate {federate}"))
    }

    /// As in "port torque" or "port 2". Names are known after a complete reading.
    fn port_label(&self, receiver: FederateId, port: u16) -> String {
        match self.port_names.get(&(receiver, port)) {
            Some(name) => format!("port {name}"),
            None => format!("port {port}"),
        }
    }

    /// Visits the records of the federation's members, with times and tags counted from the start.
    fn for_each(&mut self, mut visit: impl FnMut(FederateId, &Record) -> io::Result<()>) -> Result<(), TraceError> {
        let unreadable = |source| TraceError::Read { path: self.path.clone(), source };
        let mut reader = File::open(&self.path).map_err(Into::into).and_then(Reader::new).map_err(unreadable)?;
        let is_member = |federate: &FederateId| federate.index() < self.federates();
        let mut count = 0;
        while let Some(mut record) = reader.next_record().map_err(unreadable)? {
            count += 1;
            // Anyone may claim any id or address any destination, and is refused after being recorded.
            if let Some(federate) = record.federate.filter(is_member)
                && record.peer.as_ref().is_none_or(is_member)
            {
                record.wall_ns = record.wall_ns.saturating_sub(self.start_ns);
                if record.kind != Kind::Connection {
                    record.tag = record.tag.since(self.tag_origin);
                }
                visit(federate, &record)?;
            }
        }
        self.cut_after = (!reader.is_whole()).then_some(count);
        self.run_end = reader.run_end().cloned();
        self.port_names = reader.port_names().clone();
        Ok(())
    }
}

/// A signal's name and tag, as in `NET (10ms, 0)`.
fn caption(record: &Record, unit: TimeUnit) -> String {
    let (name, tag) = (record.kind.name(), record.tag);
    if tag == Tag::NEVER || !record.kind.has_logical_tag() { name.into() } else { format!("{name} {}", unit.show(tag)) }
}

fn span(nanoseconds: i64) -> String {
    let sign = if nanoseconds < 0 { "-" } else { "" };
    let duration = Duration::from_nanos(nanoseconds.unsigned_abs());
    if duration.is_zero() { "0".into() } else { format!("{sign}{duration:.1?}") }
}
