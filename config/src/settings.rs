use std::collections::BTreeSet;
use std::fmt;
use std::net::{IpAddr, SocketAddr};
use std::path::{Path, PathBuf};
use std::time::Duration;

use tagline_protocol::hla::TimeType;
use tagline_protocol::{
    DEFAULT_FEDERATION_ID, DEFAULT_FEDERATION_NAME, DEFAULT_PORT, HLA_PORT, HLA_TLS_PORT, ORDERING_PORT,
};

use crate::{Connection, Port};

/// Everything that one run of the RTI can be told.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Settings {
    /// The name that native federates ask for. Unlike the id, it is no secret.
    pub federation: String,
    /// The federation id. Without one, federates must use LF's default id.
    pub id: Option<Secret>,
    /// How many federates there are, transient ones included.
    pub federates: u16,
    /// How many of the federates are transient, besides the `native_transients`.
    pub transients: u16,
    /// In the order of the federates' ids. Native federates join by name; LF federates need none.
    pub names: Vec<String>,
    /// The ids that are known to be native tag federates. The start waits for the persistent ones, whatever `transients` says.
    pub natives: BTreeSet<u16>,
    /// The ids of the native tag federates that may join late, leave, fail and return.
    pub native_transients: BTreeSet<u16>,
    /// The connections that have a native federate at one end or both.
    pub connections: Vec<Connection>,
    /// The logical time at which native federates stop.
    pub stop_after: Option<Duration>,
    /// Whether native federates wait for the clock.
    pub pacing: Pacing,
    /// Where to listen. The default is all interfaces with an `id`, and loopback without.
    pub address: Option<IpAddr>,
    /// 0 picks a free port.
    pub port: u16,
    /// The time model, and how its bounds are worked out.
    pub scheduler: SchedulerKind,
    /// Whether the run is an IEEE 1516 execution in float time. It is no key: the execution's creator decides.
    pub float_time: bool,
    /// How federates with nothing to say are kept quiet.
    pub suppression: Suppression,
    /// Whether a native federate on this host may move from TCP to shared memory.
    pub shared_memory: bool,
    /// What the others do when a federate is lost.
    pub on_failure: FailurePolicy,
    /// Needed only for what the federates' bytes do not tell.
    pub lf_version: Option<LfVersion>,
    /// Whether federates must prove by HMAC that they know the id.
    pub auth: bool,
    /// With it, every connection uses TLS.
    pub tls: Option<Tls>,
    /// Where to write a trace in LF's format.
    pub trace: Option<PathBuf>,
    /// Where to write a recording of every signal.
    pub record: Option<PathBuf>,
    /// Where to write the values that native federates send, as CSV.
    pub results: Option<PathBuf>,
    /// The ports and topics for the results, as `port` or `federate.port`. Empty for all.
    pub results_ports: Vec<String>,
    /// Where to serve the status page and the metrics. Port 0 picks a free one.
    pub status: Option<SocketAddr>,
    /// How long a federate may hold others up before the log explains why.
    pub stall_warning: Duration,
    /// How LF federates' clocks are kept in step.
    pub clock: ClockSettings,
    /// The time from the latest proposal to the start, for the start time to reach everyone.
    pub start_delay: Duration,
    /// Rounds the start time up to a multiple of this.
    pub start_multiple: Option<Duration>,
    /// How long to wait for all federates to join.
    pub start_timeout: Option<Duration>,
    /// What one peer may cost.
    pub limits: Limits,
    /// What concerns only IEEE 1516 federates.
    pub hla: HlaSettings,
    /// For the program that embeds the RTI to apply, since it owns the log.
    pub log_level: LogLevel,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            federation: DEFAULT_FEDERATION_NAME.into(),
            id: None,
            federates: 0,
            transients: 0,
            names: Vec::new(),
            natives: BTreeSet::new(),
            native_transients: BTreeSet::new(),
            connections: Vec::new(),
            stop_after: None,
            pacing: Pacing::RealTime,
            address: None,
            port: DEFAULT_PORT,
            scheduler: SchedulerKind::Incremental,
            suppression: Suppression::Dnet,
            shared_memory: true,
            on_failure: FailurePolicy::Continue,
            lf_version: None,
            auth: false,
            tls: None,
            trace: None,
            record: None,
            results: None,
            results_ports: Vec::new(),
            status: None,
            stall_warning: Duration::from_secs(10),
            float_time: false,
            clock: ClockSettings::default(),
            start_delay: Duration::from_secs(1),
            start_multiple: None,
            start_timeout: None,
            limits: Limits::default(),
            hla: HlaSettings::default(),
            log_level: LogLevel::Info,
        }
    }
}

impl Settings {
    /// Lets no federate run ahead of `stopper`, so that its request to stop takes effect at the next microstep
    /// in every run. All must be native tag federates, and `federates` must be set.
    pub fn add_stopper(&mut self, stopper: u16) {
        for other in (0..self.federates).filter(|&other| other != stopper) {
            let connection = Connection::new(Port::new(stopper, ORDERING_PORT), Port::new(other, ORDERING_PORT));
            self.connections.push(connection.after(Duration::ZERO));
        }
    }

    /// How many federates are transient, of whatever kind.
    pub fn all_transients(&self) -> usize {
        usize::from(self.transients) + self.native_transients.len()
    }

    /// The files that a run writes, each with its key.
    pub fn outputs(&self) -> impl Iterator<Item = (&'static str, &Path)> {
        let outputs = [("trace", &self.trace), ("record", &self.record), ("results", &self.results)];
        outputs.into_iter().filter_map(|(key, path)| Some((key, path.as_deref()?)))
    }

    /// The defaults of a server of HLA executions, which expects no federate in particular.
    pub fn for_executions() -> Self {
        Self { port: HLA_PORT, scheduler: SchedulerKind::Lbts, ..Self::default() }
    }

    /// What federates must know to join.
    pub fn secret(&self) -> &[u8] {
        self.id.as_ref().map_or(DEFAULT_FEDERATION_ID, Secret::expose).as_bytes()
    }
}

/// Whether native federates wait for the clock before each event.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Pacing {
    /// No event is handled before its time on the clock.
    RealTime,
    /// Each event is handled as soon as it is safe.
    FlatOut,
}

/// Text that must reach no log.
#[derive(Clone, PartialEq, Eq)]
pub struct Secret(String);

impl Secret {
    /// Wraps `text`.
    pub fn new(text: impl Into<String>) -> Self {
        Self(text.into())
    }

    /// The text itself, which the caller must keep out of logs.
    pub fn expose(&self) -> &str {
        &self.0
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Secret(..)")
    }
}

/// The schedulers that are built in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum SchedulerKind {
    /// Tags, with bounds that are updated only where they change.
    Incremental,
    /// Tags, with a table of the delays between all pairs. For small federations.
    Matrix,
    /// HLA time management, for HLA federates alone.
    Lbts,
}

/// How federates with nothing to say are kept quiet.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Suppression {
    /// A sender is told up to which tag no downstream needs its reports.
    Dnet,
    /// For native federates. LF federates get DNET.
    Ndt,
    /// Every federate reports every tag.
    None,
}

/// What the other federates do when one is lost.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum FailurePolicy {
    /// They run on.
    Continue,
    /// They agree on the earliest tag at which all can stop.
    Stop,
}

/// A release of Lingua Franca.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum LfVersion {
    /// LF 0.9.
    V0_9,
    /// LF 0.10.
    V0_10,
    /// LF 0.11.
    V0_11,
    /// LF 0.12.
    V0_12,
    /// LF 0.13.
    V0_13,
}

/// How much is logged. Each level includes those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum LogLevel {
    /// What fails a run.
    Error,
    /// What may need attention.
    Warn,
    /// The stages of a run.
    Info,
    /// What becomes of each federate.
    Debug,
    /// Everything.
    Trace,
}

/// How IEEE 1516 federates are served.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HlaSettings {
    /// The only place from which a FOM module is read that a federate names and does not send.
    pub fom_dir: Option<PathBuf>,
    /// Where TLS is served, beside the plain port. 0 picks a free port.
    pub tls_port: u16,
    /// Whether the plain port listens beyond loopback although there is TLS.
    pub remote_plain: bool,
    /// Whether an HLA Evolved federate is given the retraction handle of a message in timestamp order.
    pub retraction_handles: bool,
    /// With any, an `lbts` run is an execution of these FOM modules, which IEEE 1516 federates can join.
    pub modules: Vec<PathBuf>,
    /// The time of that execution.
    pub time: TimeType,
}

impl Default for HlaSettings {
    fn default() -> Self {
        Self {
            fom_dir: None,
            tls_port: HLA_TLS_PORT,
            remote_plain: false,
            retraction_handles: true,
            modules: Vec::new(),
            time: TimeType::Float,
        }
    }
}

/// PEM files.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Tls {
    /// The RTI's certificate, followed by any intermediate ones.
    pub certificate: PathBuf,
    /// Its private key.
    pub key: PathBuf,
}

/// The synchronisation of LF federates' clocks with the RTI's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ClockSettings {
    /// When it takes place.
    pub sync: ClockSyncMode,
    /// The time between rounds under [`ClockSyncMode::On`].
    pub period: Duration,
    /// Rounds at joining. Must equal the number compiled into the federates.
    pub exchanges: u32,
}

impl Default for ClockSettings {
    fn default() -> Self {
        Self { sync: ClockSyncMode::Init, period: Duration::from_millis(10), exchanges: 10 }
    }
}

/// When clocks are synchronised.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ClockSyncMode {
    /// Never.
    Off,
    /// As a federate joins.
    Init,
    /// As it joins, and then over UDP throughout the run.
    On,
}

/// Bounds on memory, connections and waiting.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Limits {
    /// The largest payload, in bytes.
    pub payload: u64,
    /// The bytes that may wait inside the RTI, shared among the receivers, before senders are slowed.
    pub backlog: u64,
    /// The most upstream, and the most downstream, neighbours of one federate.
    pub neighbours: u16,
    /// The most HLA federates that may be present beyond the expected ones.
    pub extra_federates: u16,
    /// Unidentified connections allowed beyond one per federate. The oldest makes way for a new one.
    pub pending_handshakes: u32,
    /// How long a connection may take to identify itself and declare its neighbours.
    pub handshake_timeout: Duration,
    /// How long a host may leave TCP unanswered before its federates count as lost.
    pub dead_host_timeout: Duration,
    /// How long a session whose connection has ended may take to resume, before its federate counts as lost.
    pub resume_window: Duration,
    /// The most HLA executions that may exist at once.
    pub executions: u32,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            payload: 1 << 30,
            backlog: 16 << 20,
            neighbours: u16::MAX,
            extra_federates: 1024,
            pending_handshakes: 256,
            handshake_timeout: Duration::from_secs(30),
            dead_host_timeout: Duration::from_secs(30),
            resume_window: Duration::from_secs(20),
            executions: 1024,
        }
    }
}
