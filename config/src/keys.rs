//! Every key that a user can set, and where its value goes.

use std::time::Duration;

use tagline_protocol::hla::TimeType;

use crate::entry::{Entry, Problem, choose};
use crate::{ClockSyncMode, FailurePolicy, LfVersion, LogLevel, Pacing, SchedulerKind, Settings, Suppression};

pub struct Key<T = Settings> {
    pub name: &'static str,
    pub set: fn(&mut T, &Entry<'_>) -> Result<(), Problem>,
}

macro_rules! keys {
    ($settings:ident, $entry:ident; $($name:literal: $assignment:expr,)+) => {
        &[$(Key { name: $name, set: |$settings, $entry| { $assignment; Ok(()) } }),+]
    };
}
pub(crate) use keys;

const NANOSECOND: Duration = Duration::from_nanos(1);
const MILLISECOND: Duration = Duration::from_millis(1);
/// TCP keepalive counts in seconds.
const SECOND: Duration = Duration::from_secs(1);

pub const KEYS: &[Key] = keys! { s, entry;
    "federation": s.federation = entry.name()?,
    "id": s.id = Some(entry.secret()?),
    "federates": s.federates = entry.integer(1..=u16::MAX)?,
    "transients": s.transients = entry.integer(0..=u16::MAX)?,
    "names": s.names = entry.names()?,
    "address": s.address = Some(entry.address()?),
    "port": s.port = entry.integer(0..=u16::MAX)?,
    "scheduler": s.scheduler = entry.choice(SCHEDULERS)?,
    "suppression": s.suppression = entry.choice(SUPPRESSIONS)?,
    "shared_memory": s.shared_memory = entry.switch()?,
    "stop_after": s.stop_after = Some(entry.logical_duration()?),
    "pacing": s.pacing = entry.choice(PACINGS)?,
    "on_failure": s.on_failure = entry.choice(POLICIES)?,
    "lf_version": s.lf_version = Some(lf_version(entry.text()?)?),
    "auth": s.auth = entry.switch()?,
    "trace": s.trace = Some(entry.path()?),
    "record": s.record = Some(entry.path()?),
    "results": s.results = Some(entry.path()?),
    "results_ports": s.results_ports = entry.list()?,
    "status": s.status = Some(entry.socket_address()?),
    "stall_warning": s.stall_warning = entry.duration(MILLISECOND)?,
    "start_delay": s.start_delay = entry.duration(Duration::ZERO)?,
    "start_multiple": s.start_multiple = Some(entry.duration(Duration::ZERO)?).filter(|step| !step.is_zero()),
    "start_timeout": s.start_timeout = Some(entry.duration(MILLISECOND)?),
    "log_level": s.log_level = entry.choice(LOG_LEVELS)?,
    "tls.certificate": s.tls.get_or_insert_default().certificate = entry.path()?,
    "tls.key": s.tls.get_or_insert_default().key = entry.path()?,
    "clock.sync": s.clock.sync = entry.choice(CLOCK_MODES)?,
    "clock.period": s.clock.period = entry.duration(NANOSECOND)?,
    "clock.exchanges": s.clock.exchanges = entry.integer(1..=u32::MAX)?,
    "limits.payload": s.limits.payload = entry.size(0..=u32::MAX.into())?,
    "limits.backlog": s.limits.backlog = entry.size(4 << 10..=1 << 40)?,
    "limits.neighbours": s.limits.neighbours = entry.integer(0..=u16::MAX)?,
    "limits.extra_federates": s.limits.extra_federates = entry.integer(0..=u16::MAX)?,
    "limits.pending_handshakes": s.limits.pending_handshakes = entry.integer(1..=1 << 20)?,
    "limits.handshake_timeout": s.limits.handshake_timeout = entry.duration(MILLISECOND)?,
    "limits.dead_host_timeout": s.limits.dead_host_timeout = entry.duration(SECOND)?,
    "limits.resume_window": s.limits.resume_window = entry.duration(Duration::ZERO)?,
    "limits.executions": s.limits.executions = entry.integer(1..=1 << 20)?,
    "hla.fom_dir": s.hla.fom_dir = Some(entry.path()?),
    "hla.tls_port": s.hla.tls_port = entry.integer(0..=u16::MAX)?,
    "hla.remote_plain": s.hla.remote_plain = entry.switch()?,
    "hla.retraction_handles": s.hla.retraction_handles = entry.switch()?,
    "hla.modules": s.hla.modules = entry.paths()?,
    "hla.time": s.hla.time = entry.choice(TIMES)?,
};

const SCHEDULERS: &[(&str, SchedulerKind)] =
    &[("incremental", SchedulerKind::Incremental), ("matrix", SchedulerKind::Matrix), ("lbts", SchedulerKind::Lbts)];
const SUPPRESSIONS: &[(&str, Suppression)] =
    &[("dnet", Suppression::Dnet), ("ndt", Suppression::Ndt), ("none", Suppression::None)];
const PACINGS: &[(&str, Pacing)] = &[("real-time", Pacing::RealTime), ("flat-out", Pacing::FlatOut)];
const TIMES: &[(&str, TimeType)] = &[("float", TimeType::Float), ("integer", TimeType::Integer)];
const POLICIES: &[(&str, FailurePolicy)] = &[("continue", FailurePolicy::Continue), ("stop", FailurePolicy::Stop)];
const CLOCK_MODES: &[(&str, ClockSyncMode)] = &[
    ("off", ClockSyncMode::Off),
    ("init", ClockSyncMode::Init),
    ("initial", ClockSyncMode::Init),
    ("on", ClockSyncMode::On),
];
const LOG_LEVELS: &[(&str, LogLevel)] = &[
    ("error", LogLevel::Error),
    ("warn", LogLevel::Warn),
    ("info", LogLevel::Info),
    ("debug", LogLevel::Debug),
    ("trace", LogLevel::Trace),
];
const LF_VERSIONS: &[(&str, LfVersion)] = &[
    ("0.9", LfVersion::V0_9),
    ("0.10", LfVersion::V0_10),
    ("0.11", LfVersion::V0_11),
    ("0.12", LfVersion::V0_12),
    ("0.13", LfVersion::V0_13),
];

/// Takes a release as `lfc --version` or its Git tag spells it; only the first two numbers matter.
fn lf_version(text: &str) -> Result<LfVersion, Problem> {
    let numbers: Vec<_> = text.trim().trim_start_matches(['v', 'V']).split('.').take(2).collect();
    choose(&numbers.join("."), LF_VERSIONS)
}

/// One spelling for `clock.sync`, `Clock-Sync` and a variable's `CLOCK_SYNC` or `CLOCK__SYNC`.
pub fn fold(name: &str) -> String {
    name.to_lowercase().replace(['.', '-'], "_").replace("__", "_")
}

pub fn find<'a, T>(keys: &'a [Key<T>], name: &str) -> Option<&'a Key<T>> {
    let name = fold(name);
    keys.iter().find(|key| key.name.len() == name.len() && fold(key.name) == name)
}

/// The one of `known` that a mistyped or misplaced `name` most resembles, if any is close.
pub fn nearest<'a>(name: &str, known: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    // The comparison is quadratic, and no long text is a slip of the hand.
    let name = String::from_iter(name.chars().take(64));
    let leaf = |name: &str| fold(name.rsplit('.').next().unwrap_or(name));
    let likeness = |other: &str| {
        let whole = strsim::normalized_damerau_levenshtein(&fold(&name), &fold(other));
        whole.max(strsim::normalized_damerau_levenshtein(&leaf(&name), &leaf(other)))
    };
    let (likeness, best) = known.map(|other| (likeness(other), other)).max_by(|a, b| a.0.total_cmp(&b.0))?;
    (likeness >= 0.4).then_some(best)
}

/// Writes a key as some source would.
pub type Spell = fn(&str) -> String;

/// What to say of a `name` that is none of the `known` keys.
pub fn unknown(name: &str, known: impl Iterator<Item = &'static str> + Clone, spell: Spell) -> Problem {
    match nearest(name, known.clone()) {
        Some(nearest) => format!("no such key; did you mean {}?", spell(nearest)),
        None => format!("no such key; the keys here are {}", Vec::from_iter(known.map(spell)).join(", ")),
    }
}

pub fn names<T>(keys: &[Key<T>]) -> impl Iterator<Item = &'static str> + Clone {
    keys.iter().map(|key| key.name)
}

/// The environment variable that sets the key `name`.
pub fn variable(name: &str) -> String {
    format!("TAGLINE_{}", fold(name).to_uppercase())
}
