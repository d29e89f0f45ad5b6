//! Watches a run from a thread of its own: explains stalls in the log, and serves the status over HTTP.

#[cfg(feature = "cli")]
mod executions;
mod http;
mod json;
mod metrics;
mod snapshot_cache;
mod stall_log;

use std::io;
use std::net::TcpListener;
use std::sync::Arc;
use std::thread;
use std::time::Duration;

#[cfg(feature = "cli")]
pub use executions::ExecutionPages;
pub use http::MAX_CONNECTIONS;
use snapshot_cache::SnapshotCache;
use tagline_runtime::Observer;
use tokio::runtime::{self, Handle};
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tracing::{Instrument, error};

/// A thread that watches any number of runs. It ends with the last clone.
#[derive(Clone)]
pub struct Watcher {
    runtime: Handle,
    _alive: mpsc::Sender<()>,
}

impl Watcher {
    pub fn start() -> io::Result<Self> {
        let runtime = runtime::Builder::new_current_thread().enable_all().build()?;
        let (alive, mut over) = mpsc::channel(1);
        let watcher = Self { runtime: runtime.handle().clone(), _alive: alive };
        thread::Builder::new().name("status".into()).spawn(move || {
            // Only on Linux does this concern one thread. Without it the page merely has more say.
            #[cfg(target_os = "linux")]
            let _ = rustix::process::nice(5);
            runtime.block_on(over.recv())
        })?;
        Ok(watcher)
    }

    /// The listener must be non-blocking. Shutting the tasks down closes it.
    pub fn watch(&self, observer: Observer, stall_warning: Duration, listener: Option<TcpListener>) -> JoinSet<()> {
        let (snapshots, mut tasks) = (Arc::new(SnapshotCache::new(observer)), JoinSet::new());
        tasks.spawn_on(stall_log::keep(snapshots.clone(), stall_warning).in_current_span(), &self.runtime);
        if let Some(listener) = listener {
            tasks.spawn_on(serve(listener, snapshots), &self.runtime);
        }
        tasks
    }

    /// Serves the pages for as long as the thread lasts. The listener must be non-blocking.
    #[cfg(feature = "cli")]
    pub fn serve_executions(&self, pages: Arc<ExecutionPages>, listener: TcpListener) {
        self.runtime.spawn(serve(listener, pages));
    }
}

async fn serve(listener: TcpListener, site: Arc<impl http::Site>) {
    match tokio::net::TcpListener::from_std(listener) {
        Ok(listener) => http::serve(listener, site).await,
        Err(error) => error!("cannot serve the status: {error}"),
    }
}
