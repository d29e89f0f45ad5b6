//! The JSON bodies. Tags count from the start, as `[nanoseconds, microstep]` or `"forever"`.

use hyper::body::Bytes;
use serde::{Serialize, Serializer};
use tagline_core::status::{Blocker, FederateStatus, Loss, Reason, RunEnd, Snapshot, Wait};
use tagline_protocol::{Delay, FederateId, Signal, SignalCounts, Tag, TimeUnit, nanoseconds};

use super::snapshot_cache::View;

#[derive(Serialize)]
struct Why<'a> {
    stage: &'static str,
    stalled: bool,
    time_unit: &'static str,
    logical_time: Option<JsonTime>,
    explanation: Vec<String>,
    lost: Vec<JsonLoss<'a>>,
    blockers: Vec<JsonBlocker<'a>>,
    not_known: Vec<u16>,
    end: Option<JsonEnd>,
}

#[derive(Serialize)]
struct JsonLoss<'a> {
    id: u16,
    name: Option<&'a str>,
    reason: &'a str,
}

#[derive(Serialize)]
struct JsonEnd {
    verdict: &'static str,
    failure: Option<String>,
    awaited: Vec<u16>,
}

#[derive(Serialize)]
struct Status<'a> {
    version: &'static str,
    run_id: u64,
    uptime_ms: u128,
    graph_version: u64,
    shows_ticks_as_ns: bool,
    #[serde(serialize_with = "by_name")]
    signals: SignalCounts,
    #[serde(flatten)]
    why: Why<'a>,
    federates: Vec<Federate<'a>>,
}

#[derive(Serialize)]
struct JsonBlocker<'a> {
    id: u16,
    name: Option<&'a str>,
    cause: &'static str,
    certain: bool,
    notable: bool,
    unusual: bool,
    stalled: bool,
    overdue_ms: u128,
    last_sent: Option<LastSent>,
    #[serde(skip_serializing_if = "Option::is_none")]
    holds: Option<usize>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    path: Vec<JsonWait>,
}

/// What is not known is left out, since there may be 65,535 of these.
#[derive(Serialize)]
struct Federate<'a> {
    id: u16,
    #[serde(skip_serializing_if = "Option::is_none")]
    name: Option<&'a str>,
    state: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    next: Option<JsonTag>,
    #[serde(skip_serializing_if = "Option::is_none")]
    granted: Option<JsonTag>,
    #[serde(skip_serializing_if = "Option::is_none")]
    provisional: Option<JsonTag>,
    #[serde(skip_serializing_if = "Option::is_none")]
    completed: Option<JsonTag>,
    #[serde(skip_serializing_if = "Option::is_none")]
    lag_ms: Option<i64>,
    backlog_bytes: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    last_sent: Option<LastSent>,
    #[serde(skip_serializing_if = "Option::is_none")]
    waits: Option<JsonWait>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    held_up: bool,
}

#[derive(Serialize)]
struct LastSent {
    signal: &'static str,
    tag: Option<JsonTag>,
    ago_ms: u128,
}

#[derive(Serialize)]
struct JsonWait {
    id: u16,
    on: u16,
    reason: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    tag: Option<JsonTag>,
    #[serde(skip_serializing_if = "Option::is_none")]
    delay: Option<JsonTag>,
}

#[derive(Serialize)]
struct Graph {
    version: u64,
    connections: Vec<(u16, u16, JsonTag)>,
    zero_delay_cycles: Vec<Vec<u16>>,
}

struct JsonTag(Tag, TimeUnit);

impl Serialize for JsonTag {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            tag if tag.is_forever() => "forever".serialize(serializer),
            tag => (JsonTime(tag.time_ns(), self.1), tag.microstep()).serialize(serializer),
        }
    }
}

impl JsonTag {
    fn of_delay(delay: Delay, unit: TimeUnit) -> Self {
        Self(Tag::at(0).after(delay), unit)
    }
}

struct JsonTime(i64, TimeUnit);

impl Serialize for JsonTime {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match *self {
            Self(bits, TimeUnit::Float) => f64::from_bits(bits.unsigned_abs()).serialize(serializer),
            Self(time, _) => time.serialize(serializer),
        }
    }
}

pub fn why(view: &View) -> Bytes {
    encode(&explain(view))
}

pub fn status(view: &View) -> Bytes {
    let snapshot = &view.snapshot;
    encode(&Status {
        version: env!("CARGO_PKG_VERSION"),
        run_id: view.run_id,
        uptime_ms: snapshot.now.uptime.as_millis(),
        graph_version: view.graph_version,
        shows_ticks_as_ns: snapshot.shows_ticks_as_nanoseconds(),
        signals: snapshot.signals,
        why: explain(view),
        federates: snapshot.statuses().map(|(id, status)| federate(view, id, status)).collect(),
    })
}

pub fn graph(view: &View) -> Bytes {
    let topology = &view.snapshot.topology;
    let inputs = |to: FederateId| {
        topology
            .upstream(to)
            .iter()
            .map(move |edge| (edge.peer.0, to.0, JsonTag::of_delay(edge.delay, TimeUnit::Nanoseconds)))
    };
    let cycles = topology.zero_delay_cycles().iter();
    encode(&Graph {
        version: view.graph_version,
        connections: topology.federates().flat_map(inputs).collect(),
        zero_delay_cycles: cycles.map(|members| members.iter().map(|member| member.0).collect()).collect(),
    })
}

fn explain(View { snapshot, explanation, .. }: &View) -> Why<'_> {
    Why {
        stage: snapshot.stage.name(),
        stalled: explanation.is_stalled(),
        time_unit: snapshot.unit().name(),
        logical_time: snapshot.logical_time().map(|time| JsonTime(nanoseconds(time), snapshot.unit())),
        explanation: explanation.sentences(snapshot),
        blockers: explanation.blockers.iter().map(|root| blocker(snapshot, root)).collect(),
        lost: snapshot.losses.iter().map(|lost| loss(snapshot, lost)).collect(),
        not_known: explanation.not_known.iter().map(|federate| federate.0).collect(),
        end: snapshot.end.as_ref().map(end),
    }
}

fn loss<'a>(snapshot: &'a Snapshot, Loss { federate, reason }: &'a Loss) -> JsonLoss<'a> {
    JsonLoss { id: federate.0, name: snapshot.name(*federate), reason }
}

fn end(end: &RunEnd) -> JsonEnd {
    JsonEnd {
        verdict: end.verdict.name(),
        failure: end.failure.as_ref().map(ToString::to_string),
        awaited: end.awaited.iter().map(|federate| federate.0).collect(),
    }
}

fn blocker<'a>(snapshot: &'a Snapshot, blocker: &Blocker) -> JsonBlocker<'a> {
    JsonBlocker {
        id: blocker.federate.0,
        name: snapshot.name(blocker.federate),
        cause: blocker.cause.name(),
        certain: blocker.one_of.is_none(),
        notable: blocker.is_notable(),
        unusual: blocker.unusual,
        stalled: blocker.stalled,
        overdue_ms: blocker.overdue.as_millis(),
        last_sent: last_sent(snapshot, &snapshot.federates[blocker.federate.index()]),
        holds: blocker.holds,
        path: blocker.path.iter().map(|step| wait(snapshot, step)).collect(),
    }
}

fn federate<'a>(View { snapshot, explanation, .. }: &'a View, id: FederateId, status: &FederateStatus) -> Federate<'a> {
    Federate {
        id: id.0,
        name: snapshot.name(id),
        state: status.state_name(),
        next: tag(snapshot, status.earliest),
        granted: tag(snapshot, status.granted),
        provisional: tag(snapshot, status.provisional).filter(|_| status.provisional > status.granted),
        completed: tag(snapshot, status.completed),
        lag_ms: snapshot.lag_ns(status).map(|lag_ns| lag_ns / 1_000_000),
        backlog_bytes: status.backlog_bytes(),
        last_sent: last_sent(snapshot, status),
        waits: explanation.steps[id.index()].as_ref().map(|step| wait(snapshot, step)),
        held_up: explanation.is_held_up[id.index()],
    }
}

fn last_sent(snapshot: &Snapshot, status: &FederateStatus) -> Option<LastSent> {
    let (kind, said) = status.session.traffic.said?;
    let tag = tag(snapshot, said).filter(|_| kind.has_logical_tag());
    Some(LastSent { signal: kind.name(), tag, ago_ms: snapshot.silence(status)?.as_millis() })
}

fn wait(snapshot: &Snapshot, wait: &Wait) -> JsonWait {
    let (wanted, delay) = match wait.reason {
        Reason::Grant { wanted, delay } => (wanted, Some(JsonTag::of_delay(delay, snapshot.unit()))),
        Reason::Absent(tag) => (tag, None),
        Reason::Backlog | Reason::Start | Reason::Vote | Reason::Point(_) => (Tag::NEVER, None),
    };
    JsonWait { id: wait.waiter.0, on: wait.on.0, reason: wait.reason.name(), tag: tag(snapshot, wanted), delay }
}

fn tag(snapshot: &Snapshot, tag: Tag) -> Option<JsonTag> {
    snapshot.start_ns.filter(|_| tag != Tag::NEVER).map(|start_ns| JsonTag(tag.since(start_ns), snapshot.unit()))
}

fn by_name<S: Serializer>(counts: &SignalCounts, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_map(Signal::ALL.map(|signal| (signal.name(), counts[signal])))
}

fn encode(body: &impl Serialize) -> Bytes {
    serde_json::to_vec(body).expect("every key is text").into()
}
