use std::io::IoSlice;
use std::mem;

use tagline_protocol::lf::{FromFederate, ToFederate};
use tagline_protocol::{FederateId, Record, Signal, SignalCounts};

use crate::ChunkBuffer;
use tagline_core::Effects;
use tagline_core::messages::{Mail, ToMonitor};
use tagline_core::status::LastTraffic;

/// The bytes that wait for a socket.
#[derive(Clone, Debug, Default)]
pub struct Output {
    queued: ChunkBuffer,
    /// How much of the first chunk is written already.
    offset: usize,
    /// How many more bytes must be written before the scheduler gets its receipt.
    until_receipt: Option<usize>,
}

impl Output {
    pub fn len(&self) -> usize {
        self.queued.len() - self.offset
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The unwritten bytes, in order.
    pub fn slices(&self) -> impl Iterator<Item = IoSlice<'_>> {
        let mut offset = self.offset;
        self.queued.chunks().map(move |chunk| IoSlice::new(&chunk[mem::take(&mut offset)..]))
    }

    pub(super) fn rope(&mut self) -> &mut ChunkBuffer {
        &mut self.queued
    }

    pub(super) fn owe_receipt(&mut self) {
        self.until_receipt = Some(self.len());
    }

    /// Returns whether the receipt is now due.
    pub(super) fn advance(&mut self, written: usize) -> bool {
        self.offset += written;
        self.offset -= self.queued.drop_chunks(self.offset);
        self.until_receipt = self.until_receipt.map(|left| left.saturating_sub(written));
        self.until_receipt.take_if(|left| *left == 0).is_some()
    }
}

/// Counts a connection's frames, and records them when a trace was asked for.
#[derive(Clone, Debug, Default)]
pub struct TrafficLog {
    counts: SignalCounts,
    /// They are given their time when they are flushed, so that a turn reads the clock once.
    records: Option<Vec<Record>>,
    /// How many a turn has lately had, so that their list need not grow by copying.
    usual_records: usize,
    pub talk: LastTraffic,
}

impl TrafficLog {
    pub fn new(tracing: bool) -> Self {
        Self { records: tracing.then(Vec::new), ..Self::default() }
    }

    #[inline(always)]
    pub fn received(&mut self, frame: &FromFederate<'_>, federate: Option<FederateId>) {
        match frame {
            FromFederate::Net(_) => self.counts[Signal::Net] += 1,
            FromFederate::Ltc(_) => self.counts[Signal::Ltc] += 1,
            FromFederate::Message(_) => self.counts[Signal::Message] += 1,
            FromFederate::Absent(_) => self.counts[Signal::Absent] += 1,
            _ => {}
        }
        self.talk.hear(frame);
        self.keep(|| Record::received(frame, federate));
    }

    pub fn sent(&mut self, frame: &ToFederate, federate: Option<FederateId>) {
        match frame {
            ToFederate::Tag(_) => self.counts[Signal::Tag] += 1,
            ToFederate::Ptag(_) => self.counts[Signal::Ptag] += 1,
            ToFederate::Dnet(_) => self.counts[Signal::Dnet] += 1,
            _ => {}
        }
        self.talk.note_sent(frame);
        self.keep(|| Record::sent(frame, federate));
    }

    /// For a signal that has no LF frame.
    pub fn note(&mut self, record: Record) {
        record.kind.signal().inspect(|&signal| self.counts[signal] += 1);
        self.talk.note(&record);
        self.keep(|| Some(record));
    }

    #[inline(always)]
    fn keep(&mut self, record: impl FnOnce() -> Option<Record>) {
        if let Some(records) = &mut self.records
            && let Some(record) = record()
        {
            if records.is_empty() {
                records.reserve(self.usual_records);
            }
            records.push(record);
        }
    }

    pub fn flush(&mut self, effects: &mut impl Effects) {
        effects.count(mem::take(&mut self.counts));
        if let Some(records) = self.records.as_mut().filter(|records| !records.is_empty()) {
            self.usual_records = records.len().max(self.usual_records / 2);
            let wall_ns = effects.now().wall_ns;
            records.iter_mut().for_each(|record| record.wall_ns = wall_ns);
            effects.send(Mail::Monitor(ToMonitor::Records(mem::take(records))));
        }
    }
}
