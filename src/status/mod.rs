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
pub use snapshot_cache::SnapshotCache;
use tagline_core::status::Snapshot;
use tokio::runtime::{self, Handle};
use tokio::sync::{mpsc, oneshot};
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

    /// Watches a run until the [`Watch`] ends. The listener must be non-blocking.
    pub fn watch(
        &self,
        snapshots: Arc<SnapshotCache>,
        stall_warning: Duration,
        listener: Option<TcpListener>,
    ) -> Watch {
        let (mut stall_log, mut server) = (JoinSet::new(), JoinSet::new());
        let (stop, stopped) = oneshot::channel::<()>();
        stall_log.spawn_on(stall_log::keep(snapshots.clone(), stall_warning).in_current_span(), &self.runtime);
        if let Some(listener) = listener {
            server.spawn_on(serve(listener, snapshots.clone(), stopped), &self.runtime);
        }
        Watch { snapshots, stall_log, server, stop }
    }

    /// Serves the pages for as long as the thread lasts. The listener must be non-blocking.
    #[cfg(feature = "cli")]
    pub fn serve_pages(&self, pages: Arc<impl http::Site>, listener: TcpListener) {
        self.runtime.spawn(serve(listener, pages, std::future::pending::<()>()));
    }
}

/// The watching of one run.
pub struct Watch {
    snapshots: Arc<SnapshotCache>,
    stall_log: JoinSet<()>,
    server: JoinSet<()>,
    stop: oneshot::Sender<()>,
}

impl Watch {
    /// Tells the open pages how the run ended, and closes the port.
    pub async fn end(mut self, last: Option<Snapshot>) {
        self.stall_log.shutdown().await;
        if let Some(snapshot) = last {
            self.snapshots.conclude(snapshot).await;
        }
        drop(self.stop);
        self.server.join_next().await;
    }
}

async fn serve(listener: TcpListener, site: Arc<impl http::Site>, stop: impl Future) {
    match tokio::net::TcpListener::from_std(listener) {
        Ok(listener) => http::serve(listener, site, stop).await,
        Err(error) => error!("cannot serve the status: {error}"),
    }
}
