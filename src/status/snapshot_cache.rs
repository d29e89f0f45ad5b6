//! Shares snapshots among all who ask, so that their number does not matter to the scheduler.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use hyper::body::Bytes;
use tagline_core::status::{Explanation, Snapshot};
use tagline_core::topology::Topology;
use tagline_runtime::Observer;
use tokio::sync::Mutex;
use tokio::time::{Instant, sleep_until};

/// The pause between snapshots grows with what one costs, which keeps that near 1% of a core.
const LEAST_PAUSE: Duration = Duration::from_millis(20);
const PAUSE_PER_FEDERATE: Duration = Duration::from_micros(100);
const PAUSE_PER_CONNECTION: Duration = Duration::from_micros(5);
const LONGEST_PAUSE: Duration = Duration::from_secs(3);

pub struct SnapshotCache {
    observer: Observer,
    latest: Mutex<Latest>,
}

#[derive(Default)]
struct Latest {
    view: Option<Arc<View>>,
    /// The topology of the last view, with its version and its body.
    graph: Option<(Arc<Topology>, u64, Arc<OnceLock<Bytes>>)>,
}

pub struct View {
    pub snapshot: Snapshot,
    pub explanation: Explanation,
    /// Changes whenever the topology does.
    pub graph_version: u64,
    /// The bodies that grow with the federation, once somebody has asked for them.
    pub status: OnceLock<Bytes>,
    pub why: OnceLock<Bytes>,
    pub graph: Arc<OnceLock<Bytes>>,
    asked: Instant,
}

impl SnapshotCache {
    pub fn new(observer: Observer) -> Self {
        Self { observer, latest: Mutex::default() }
    }

    /// A view that is at most `age` older than this call, or `None` once the run is over.
    pub async fn view(&self, age: Duration) -> Option<Arc<View>> {
        let called = Instant::now();
        let mut latest = self.latest.lock().await;
        if let Some(view) = &latest.view {
            if view.asked + age >= called {
                return Some(view.clone());
            }
            sleep_until(view.asked + pause(&view.snapshot)).await;
        }
        // The old view goes first, so that the two never take memory together.
        latest.view = None;
        let asked = Instant::now();
        let snapshot = self.observer.snapshot().await?;
        let (graph_version, graph) = match latest.graph.take() {
            Some((topology, version, body)) if Arc::ptr_eq(&topology, &snapshot.topology) => (version, body),
            old => (old.map_or(0, |(_, version, _)| version + 1), Arc::default()),
        };
        latest.graph = Some((snapshot.topology.clone(), graph_version, graph.clone()));
        let (explanation, status, why) = (Explanation::of(&snapshot), OnceLock::new(), OnceLock::new());
        let view = View { snapshot, explanation, graph_version, status, why, graph, asked };
        Some(latest.view.insert(Arc::new(view)).clone())
    }
}

fn pause(snapshot: &Snapshot) -> Duration {
    let topology = &snapshot.topology;
    let connections: usize = topology.federates().map(|federate| topology.upstream(federate).len()).sum();
    let cost = PAUSE_PER_FEDERATE * snapshot.federates.len() as u32 + PAUSE_PER_CONNECTION * connections as u32;
    (LEAST_PAUSE + cost).min(LONGEST_PAUSE)
}
