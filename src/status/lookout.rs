//! Shares snapshots among all who ask, so that their number does not matter to the scheduler.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use hyper::body::Bytes;
use tagline_actors::shell::Observer;
use tagline_actors::status::{Explanation, Snapshot};
use tokio::sync::Mutex;
use tokio::time::{Instant, sleep_until};

/// The pause between snapshots grows with what one costs, which keeps that near 1% of a core.
const LEAST_PAUSE: Duration = Duration::from_millis(20);
const PAUSE_PER_FEDERATE: Duration = Duration::from_micros(100);
const PAUSE_PER_CONNECTION: Duration = Duration::from_micros(5);
const LONGEST_PAUSE: Duration = Duration::from_secs(3);

pub struct Lookout {
    observer: Observer,
    latest: Mutex<Option<Arc<View>>>,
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

impl Lookout {
    pub fn new(observer: Observer) -> Self {
        Self { observer, latest: Mutex::default() }
    }

    /// A view that is at most `age` older than this call, or `None` once the run is over.
    pub async fn view(&self, age: Duration) -> Option<Arc<View>> {
        let called = Instant::now();
        let mut latest = self.latest.lock().await;
        if let Some(view) = latest.as_ref() {
            if view.asked + age >= called {
                return Some(view.clone());
            }
            sleep_until(view.asked + pause(&view.snapshot)).await;
        }
        let asked = Instant::now();
        let snapshot = self.observer.snapshot().await?;
        let (graph_version, graph) = match latest.as_deref() {
            Some(old) if Arc::ptr_eq(&old.snapshot.topology, &snapshot.topology) => {
                (old.graph_version, old.graph.clone())
            }
            old => (old.map_or(0, |old| old.graph_version + 1), Arc::default()),
        };
        let (explanation, status, why) = (Explanation::of(&snapshot), OnceLock::new(), OnceLock::new());
        let view = View { snapshot, explanation, graph_version, status, why, graph, asked };
        Some(latest.insert(Arc::new(view)).clone())
    }
}

fn pause(snapshot: &Snapshot) -> Duration {
    let topology = &snapshot.topology;
    let connections: usize = topology.federates().map(|federate| topology.upstream(federate).len()).sum();
    let cost = PAUSE_PER_FEDERATE * snapshot.federates.len() as u32 + PAUSE_PER_CONNECTION * connections as u32;
    (LEAST_PAUSE + cost).min(LONGEST_PAUSE)
}
