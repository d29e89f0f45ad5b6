//! Metrics for Prometheus. No label names a federate, so their number is the same for any federation.

use std::sync::atomic::AtomicU64;

use hyper::body::Bytes;
pub use prometheus_client::encoding::prometheus_text::CONTENT_TYPE;
use prometheus_client::encoding::prometheus_text::encode;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::{ConstGauge, Gauge};
use prometheus_client::registry::Registry;
use tagline_core::messages::Verdict;
use tagline_core::status::{Cause, FederateState, FederateStatus};
use tagline_protocol::{Signal, TimeUnit};

use super::snapshot_cache::View;

type Labelled<M> = Family<[(&'static str, &'static str); 1], M>;

pub fn render(View { snapshot, explanation, .. }: &View) -> Bytes {
    let mut registry = Registry::with_prefix("tagline");
    let signals = Labelled::<Counter<u64, AtomicU64>>::default();
    for signal in Signal::ALL {
        signals.get_or_create(&[("signal", signal.name())]).inc_by(snapshot.signals[signal]);
    }
    registry.register("signals", "Signals received and sent", signals);

    let states = snapshot.federates.iter().map(FederateStatus::state_name);
    let all_states = [&FederateState::ALL.map(FederateState::name)[..], &[Cause::Reconnecting.name()]].concat();
    registry.register("federates", "Federates by state", census("state", &all_states, states));
    let causes = explanation.blockers.iter().map(|blocker| blocker.cause.name());
    registry.register("blockers", "Federates at the root of a wait", census("cause", &Cause::NAMES, causes));
    let unusual = explanation.blockers.iter().filter(|blocker| blocker.unusual).map(|blocker| blocker.cause.name());
    registry.register("unusual_blockers", "Those whose wait is unusual", census("cause", &Cause::NAMES, unusual));
    let verdicts = [Verdict::Completed, Verdict::Failed, Verdict::Interrupted].map(Verdict::name);
    let verdict = snapshot.end.iter().map(|end| end.verdict.name());
    registry.register("ended", "1 for the verdict of a run that has ended", census("verdict", &verdicts, verdict));

    let overdue = explanation.blockers.iter().map(|blocker| blocker.overdue).max().unwrap_or_default();
    let lag_ns = snapshot.federates.iter().filter_map(|status| snapshot.lag_ns(status)).max();
    let backlog: usize = snapshot.federates.iter().map(FederateStatus::backlog_bytes).sum();
    let time = snapshot.logical_time();
    let (time_name, logical_time) = match snapshot.unit() {
        TimeUnit::Nanoseconds => ("logical_time_seconds", time.map(|time| time.as_secs_f64())),
        TimeUnit::Ticks => ("logical_time_ticks", time.map(|time| time.as_nanos() as f64)),
        TimeUnit::Float => ("logical_time_ticks", time.map(|time| f64::from_bits(time.as_nanos() as u64))),
    };
    for (name, help, value) in [
        ("stalled", "1 once a blocker is overdue by stall_warning", Some(explanation.is_stalled().into())),
        ("not_known", "Silent federates from which no report is due", Some(explanation.not_known.len() as f64)),
        ("overdue_seconds", "The longest that a blocker has been overdue", Some(overdue.as_secs_f64())),
        (time_name, "The logical time that all running federates have reached", logical_time),
        ("lag_seconds", "How far the slowest federate is behind the clock", lag_ns.map(|lag_ns| lag_ns as f64 / 1e9)),
        ("backlog_bytes", "Bytes that wait in the RTI for their receivers", Some(backlog as f64)),
        ("uptime_seconds", "The time since the RTI started", Some(snapshot.now.uptime.as_secs_f64())),
    ] {
        if let Some(value) = value {
            registry.register(name, help, ConstGauge::<f64>::new(value));
        }
    }
    let mut text = String::new();
    encode(&mut text, &registry).expect("a string takes any text");
    text.into()
}

/// How often each of `values` is found, with a zero for those that are not.
fn census(
    label: &'static str,
    values: &[&'static str],
    found: impl Iterator<Item = &'static str> + Clone,
) -> Labelled<Gauge> {
    let counts = Labelled::<Gauge>::default();
    for &value in values {
        counts.get_or_create(&[(label, value)]).set(found.clone().filter(|&other| other == value).count() as i64);
    }
    counts
}
