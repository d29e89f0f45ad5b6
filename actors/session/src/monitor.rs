//! The Monitor actor: gathers the connections' records into blocks for a writer thread.

use std::mem;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;
use tagline_core::messages::ToMonitor;

use tagline_protocol::Record;
use tagline_protocol::recording::Encoder;

use tagline_core::{Effects, Machine};

use crate::remarks::Remarks;

/// How much of a quiet run's trace a kill can lose.
const LONGEST_WAIT: Duration = Duration::from_millis(500);
/// Waking the writer costs as much as thousands of records.
const BLOCK_BYTES: usize = 256 << 10;
/// Rows are slow to format. A writer that keeps a core for a millisecond makes the federates there stop polling.
const BLOCK_ROW_BYTES: usize = 16 << 10;

/// What goes to the files in one write.
#[derive(Debug, Default)]
pub struct Block {
    /// For LF's trace.
    pub records: Vec<Record>,
    /// The next bytes of the recording.
    pub recording: Vec<u8>,
    /// For the results: framed [`Row`](crate::observations::Row)s.
    pub rows: Vec<u8>,
}

impl Block {
    /// The memory that it holds.
    pub fn bytes(&self) -> usize {
        self.records.capacity() * size_of::<Record>() + self.recording.capacity() + self.rows.capacity()
    }
}

/// Where the records go.
pub struct RecordSink {
    /// Takes each block, and must not wait. It is dropped after the last.
    pub writer: Box<dyn FnMut(Block) + Send>,
    /// Whether the blocks hold the records themselves.
    pub wants_records: bool,
    /// Records are encoded here while they are in the cache, which costs less than passing them to another core.
    pub recording: Option<Encoder>,
}

/// Gathers records into blocks.
pub struct Monitor {
    sink: Option<RecordSink>,
    records: Vec<Record>,
    rows: Vec<u8>,
    remarks: Arc<Mutex<Remarks>>,
    due: Option<Duration>,
}

impl Monitor {
    /// With no `sink` it drops the records. It keeps `remarks` up to date.
    pub fn new(sink: Option<RecordSink>, remarks: Arc<Mutex<Remarks>>) -> Self {
        Self { sink, records: Vec::new(), rows: Vec::new(), remarks, due: None }
    }

    fn flush(&mut self) {
        self.due = None;
        if let Some(sink) = &mut self.sink {
            let recording = sink.recording.as_mut().map(|encoder| take_all(encoder.bytes())).unwrap_or_default();
            (sink.writer)(Block { records: take_all(&mut self.records), recording, rows: take_all(&mut self.rows) });
        }
    }
}

/// Leaves room for a block like the last, so that the next need not grow by copying.
fn take_all<T>(items: &mut Vec<T>) -> Vec<T> {
    mem::replace(items, Vec::with_capacity(items.len() + items.len() / 4))
}

impl Machine for Monitor {
    type Input = ToMonitor;

    fn handle(&mut self, input: ToMonitor, effects: &mut impl Effects) {
        if let ToMonitor::Observed(federate, observations) = input {
            let mut remarks = self.remarks.lock().unwrap_or_else(PoisonError::into_inner);
            for observation in observations {
                remarks.note(&federate, observation);
            }
            return;
        }
        let Some(RecordSink { wants_records, recording, .. }) = &mut self.sink else { return };
        match input {
            ToMonitor::Records(records) => {
                if let Some(encoder) = recording {
                    encoder.extend(&records);
                }
                if *wants_records {
                    self.records.extend_from_slice(&records);
                }
            }
            ToMonitor::Name(federate, name) => {
                if let Some(encoder) = recording {
                    encoder.name(federate, &name);
                }
            }
            ToMonitor::Ports(ports) => {
                let Some(encoder) = recording else { return };
                for (name, connection) in &ports.inputs {
                    encoder.port(connection.to, connection.number, connection.from, name);
                }
            }
            ToMonitor::Rows(rows) if self.rows.is_empty() && rows.len() >= BLOCK_ROW_BYTES => self.rows = rows,
            ToMonitor::Rows(rows) => self.rows.extend_from_slice(&rows),
            ToMonitor::Observed(..) => {}
            ToMonitor::Finish(end) => {
                if let Some(encoder) = recording {
                    if let Some(end) = end {
                        encoder.run_end(&end);
                    }
                    encoder.end();
                }
                self.flush();
                self.sink = None;
                return;
            }
        }
        self.due.get_or_insert_with(|| effects.now().uptime + LONGEST_WAIT);
        let encoded = recording.as_mut().map_or(0, |encoder| encoder.bytes().len());
        if encoded + size_of_val(&self.records[..]) >= BLOCK_BYTES || self.rows.len() >= BLOCK_ROW_BYTES {
            self.flush();
        }
    }

    fn settle(&mut self, effects: &mut impl Effects) {
        if self.due.is_some_and(|due| due <= effects.now().uptime) {
            self.flush();
        }
    }

    fn deadline(&self) -> Option<Duration> {
        self.due
    }
}
