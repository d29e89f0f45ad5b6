//! Shares snapshots among all who ask, so that their number does not matter to the scheduler.

use std::sync::{Arc, OnceLock};
use std::time::{Duration, UNIX_EPOCH};

use hyper::body::Bytes;
use tagline_core::status::{Explanation, Snapshot};
use tagline_core::topology::Topology;
use tagline_runtime::Observer;
use tokio::sync::{Mutex, watch};
use tokio::time::{Instant, sleep_until};

/// The pause between snapshots grows with what one costs, which keeps that near 1% of a core.
const LEAST_PAUSE: Duration = Duration::from_millis(20);
const PAUSE_PER_FEDERATE: Duration = Duration::from_micros(100);
const PAUSE_PER_CONNECTION: Duration = Duration::from_micros(5);
const LONGEST_PAUSE: Duration = Duration::from_secs(3);

pub struct SnapshotCache {
    observer: Observer,
    run_id: u64,
    latest: Mutex<Latest>,
    /// The view of the run's end, once it has come.
    last: watch::Sender<Option<Arc<View>>>,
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
    /// Tells this run from others that have the same status port before or after it.
    pub run_id: u64,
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
        let run_id = UNIX_EPOCH.elapsed().unwrap_or_default().as_micros() as u64;
        Self { observer, run_id, latest: Mutex::default(), last: watch::Sender::default() }
    }

    /// A view that is at most `age` older than this call, or that of the run's end. `None` if the actors have
    /// stopped without one.
    pub async fn view(&self, age: Duration) -> Option<Arc<View>> {
        let called = Instant::now();
        let mut latest = self.latest.lock().await;
        if let Some(last) = self.last() {
            return Some(last);
        }
        if let Some(view) = &latest.view {
            if view.asked + age >= called {
                return Some(view.clone());
            }
            // The end of the run does not wait for the pause.
            let resumed = view.asked + pause(&view.snapshot);
            drop(latest);
            sleep_until(resumed).await;
            return self.renew(called.checked_sub(age).unwrap_or(called)).await;
        }
        self.take(&mut latest).await
    }

    /// The view of the run's end, if it has come.
    pub fn last(&self) -> Option<Arc<View>> {
        self.last.borrow().clone()
    }

    /// Waits for the run's end.
    pub async fn await_last(&self) -> Option<Arc<View>> {
        self.last.subscribe().wait_for(Option::is_some).await.ok()?.clone()
    }

    /// Answers with this snapshot from now on.
    pub async fn conclude(&self, snapshot: Snapshot) {
        let view = self.latest.lock().await.adopt(self.run_id, snapshot, Instant::now());
        self.last.send_replace(Some(view));
    }

    /// Takes a snapshot, unless somebody else has asked for one since `oldest`.
    async fn renew(&self, oldest: Instant) -> Option<Arc<View>> {
        let mut latest = self.latest.lock().await;
        match self.last().or_else(|| latest.view.clone().filter(|view| view.asked >= oldest)) {
            Some(view) => Some(view),
            None => self.take(&mut latest).await,
        }
    }

    async fn take(&self, latest: &mut Latest) -> Option<Arc<View>> {
        // The old view goes first, so that the two never take memory together.
        latest.view = None;
        let asked = Instant::now();
        let snapshot = self.observer.snapshot().await?;
        Some(latest.adopt(self.run_id, snapshot, asked))
    }
}

impl Latest {
    fn adopt(&mut self, run_id: u64, snapshot: Snapshot, asked: Instant) -> Arc<View> {
        let (graph_version, graph) = match self.graph.take() {
            Some((topology, version, body)) if Arc::ptr_eq(&topology, &snapshot.topology) => (version, body),
            old => (old.map_or(0, |(_, version, _)| version + 1), Arc::default()),
        };
        self.graph = Some((snapshot.topology.clone(), graph_version, graph.clone()));
        let (explanation, status, why) = (Explanation::of(&snapshot), OnceLock::new(), OnceLock::new());
        let view = View { snapshot, explanation, run_id, graph_version, status, why, graph, asked };
        self.view.insert(Arc::new(view)).clone()
    }
}

fn pause(snapshot: &Snapshot) -> Duration {
    let topology = &snapshot.topology;
    let connections: usize = topology.federates().map(|federate| topology.upstream(federate).len()).sum();
    let cost = PAUSE_PER_FEDERATE * snapshot.federates.len() as u32 + PAUSE_PER_CONNECTION * connections as u32;
    (LEAST_PAUSE + cost).min(LONGEST_PAUSE)
}
