//! What a native client's session notes for the Monitor: the values that it sends, its lag and its topics.

use std::mem;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tagline_config::Settings;
use tagline_core::Effects;
use tagline_core::messages::{Mail, Observation, ToMonitor};
use tagline_protocol::hla::Request;
use tagline_protocol::{Tag, native};

/// One value for the results. On its way to the file it is framed as the native protocol's frames are.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Row<'a>(
    /// Its time in nanoseconds, unless it is an HLA message with no timestamp.
    pub Option<u64>,
    /// Its microstep.
    pub u32,
    /// Its sender.
    pub &'a str,
    /// The sender's port, or the topic.
    pub &'a str,
    /// Its receiver, if it went to just one.
    pub &'a str,
    /// The payload.
    #[serde(with = "serde_bytes")]
    pub &'a [u8],
);

/// The port that an entry of `results_ports` picks among those of `sender`. It is the entry itself, unless
/// that begins with the name of the sender or of its bank.
pub fn chosen_port<'a>(entry: &'a str, sender: &str) -> &'a str {
    let bank = sender.strip_suffix(']').and_then(|name| name.rsplit_once('[')).map(|(bank, _)| bank);
    let mut names = [sender].into_iter().chain(bank);
    names.find_map(|name| entry.strip_prefix(name)?.strip_prefix('.')).unwrap_or(entry)
}

/// One session's notes since its last turn.
#[derive(Clone, Debug)]
pub struct Observations {
    name: Arc<str>,
    records_all: bool,
    /// Sorted.
    recorded_ports: Vec<String>,
    rows: Vec<u8>,
    others: Vec<Observation>,
}

impl Observations {
    /// For the federate called `name`.
    pub fn new(settings: &Settings, name: &str) -> Self {
        let entries = settings.results_ports.iter().filter(|_| settings.results.is_some());
        let mut recorded_ports = Vec::from_iter(entries.map(|entry| chosen_port(entry, name).to_owned()));
        recorded_ports.sort();
        let records_all = settings.results.is_some() && settings.results_ports.is_empty();
        Self { name: name.into(), records_all, recorded_ports, rows: Vec::new(), others: Vec::new() }
    }

    /// A tag federate's write. `to` is empty unless it went to one receiver.
    pub fn note_write(&mut self, port: &str, to: &str, tag: Tag, payload: &[u8]) {
        self.note_value(tag.time_ns().try_into().ok(), tag.microstep(), port, to, payload);
    }

    /// An HLA federate's request.
    pub fn note_request(&mut self, request: &Request) {
        match request {
            Request::Send { topic, time, payload } => self.note_value(*time, 0, topic, "", payload),
            Request::Publish { topic, .. } => self.others.push(Observation::Published(topic.to_string())),
            Request::Subscribe(topic) => self.others.push(Observation::Subscribed(topic.to_string())),
            _ => {}
        }
    }

    /// The federate has handled an event this long after its time.
    pub fn note_lag(&mut self, lag_ns: u64) {
        self.others.push(Observation::Lag(Duration::from_nanos(lag_ns)));
    }

    /// Hands the notes to the Monitor.
    #[inline]
    pub fn flush(&mut self, effects: &mut impl Effects) {
        if !self.rows.is_empty() {
            effects.send(Mail::Monitor(ToMonitor::Rows(mem::take(&mut self.rows))));
        }
        if !self.others.is_empty() {
            effects.send(Mail::Monitor(ToMonitor::Observed(self.name.clone(), mem::take(&mut self.others))));
        }
    }

    #[inline]
    fn note_value(&mut self, time_ns: Option<u64>, microstep: u32, port: &str, to: &str, payload: &[u8]) {
        const USUAL_ROW: usize = 128;
        if self.records_all || self.recorded_ports.binary_search_by(|recorded| recorded.as_str().cmp(port)).is_ok() {
            self.rows.reserve(USUAL_ROW);
            native::encode(&Row(time_ns, microstep, &self.name, port, to, payload), &mut self.rows);
        }
    }
}
