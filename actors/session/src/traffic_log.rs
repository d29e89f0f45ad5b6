//! What a session remembers of its traffic, for the counts, the status and the recording.

use std::mem;
use std::time::Duration;

use tagline_core::Effects;
use tagline_core::messages::{Mail, ToMonitor};
use tagline_core::payload::{Grant, Item};
use tagline_core::status::{LastTraffic, SessionStatus};
use tagline_protocol::{Absent, FederateId, Kind, MessageHeader, Record, SignalCounts};

/// Counts a session's signals, and keeps their records if the run is recorded or traced.
#[derive(Clone, Debug, Default)]
pub struct TrafficLog {
    counts: SignalCounts,
    /// They are given their time when they are flushed, so that a turn reads the clock once.
    records: Option<Vec<Record>>,
    /// How many a turn has lately had, so that their list need not grow by copying.
    usual_records: usize,
    last: LastTraffic,
}

impl TrafficLog {
    pub fn new(keeps_records: bool) -> Self {
        Self { records: keeps_records.then(Vec::new), ..Self::default() }
    }

    /// Takes note of one signal. Where its kind is a constant, only the code for that kind is left.
    #[inline(always)]
    pub fn note(&mut self, record: Record) {
        if let Some(signal) = record.kind.signal() {
            self.counts[signal] += 1;
        }
        self.last.note(&record);
        if let Some(records) = &mut self.records {
            if records.is_empty() {
                records.reserve(self.usual_records);
            }
            records.push(record);
        }
    }

    /// Takes note of an item that is written to `federate`.
    #[inline(always)]
    pub fn note_item(&mut self, item: Item, federate: FederateId) {
        match item {
            Item::Message { port, tag, payload } => {
                let header = MessageHeader { port, destination: federate, length: payload.len, tag };
                self.note(Record::message(Kind::MessageOut, Some(federate), header));
            }
            Item::Absent { port, tag } => {
                let absent = Absent { port, destination: federate, tag };
                self.note(Record::absent(Kind::AbsentOut, Some(federate), absent));
            }
        }
    }

    /// Takes note of a grant that is written to `federate`.
    #[inline(always)]
    pub fn note_grant(&mut self, grant: Grant, federate: FederateId) {
        match grant {
            Grant::Final(tag) => self.note(Record::new(Kind::Tag, Some(federate), tag)),
            Grant::Provisional(tag) => self.note(Record::new(Kind::Ptag, Some(federate), tag)),
        }
    }

    /// Brings the federate's entry in `statuses` up to date. `last_read` gives the uptime of the last read of any socket.
    #[inline]
    pub fn note_status(
        &mut self,
        statuses: &mut Vec<SessionStatus>,
        federate: FederateId,
        unwritten_bytes: usize,
        last_read: impl Fn() -> Duration,
    ) {
        if statuses.len() <= federate.index() {
            statuses.resize(federate.index() + 1, SessionStatus::default());
        }
        statuses[federate.index()].follow(&mut self.last, unwritten_bytes, last_read);
    }

    /// Hands on the counts and records of a turn.
    pub fn flush(&mut self, effects: &mut impl Effects) {
        effects.count(mem::take(&mut self.counts));
        let Some(records) = self.records.as_mut().filter(|records| !records.is_empty()) else { return };
        self.usual_records = records.len().max(self.usual_records / 2);
        let wall_ns = effects.now().wall_ns;
        for record in records.iter_mut() {
            record.wall_ns = wall_ns;
        }
        effects.send(Mail::Monitor(ToMonitor::Records(mem::take(records))));
    }
}
