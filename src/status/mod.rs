//! Watches a run from a thread of its own: explains stalls in the log, and serves the status over HTTP.

mod http;
mod json;
mod lookout;
mod metrics;
mod stall_log;

use std::io;
use std::net::TcpListener;
use std::sync::{Arc, mpsc};
use std::thread::{self, JoinHandle};
use std::time::Duration;

pub use http::MAX_CONNECTIONS;
use lookout::Lookout;
use tagline_actors::shell::Observer;
use tokio::sync::oneshot;

/// A thread that has yet to be given its run. All that can fail has been done.
pub struct Watcher {
    run: mpsc::Sender<(Observer, Duration)>,
    watch: Watch,
}

pub struct Watch {
    over: oneshot::Sender<()>,
    thread: JoinHandle<()>,
}

impl Watcher {
    /// The listener must be non-blocking.
    pub fn new(listener: Option<TcpListener>) -> io::Result<Self> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let listener = {
            let _context = runtime.enter();
            listener.map(tokio::net::TcpListener::from_std).transpose()?
        };
        let ((run, given), (over, is_over)) = (mpsc::channel(), oneshot::channel());
        let thread = thread::Builder::new().name("status".into()).spawn(move || {
            let Ok((observer, stall_warning)) = given.recv() else { return };
            // Only on Linux does this concern one thread. Without it the page merely has more say.
            #[cfg(target_os = "linux")]
            let _ = rustix::process::nice(5);
            let lookout = Arc::new(Lookout::new(observer));
            runtime.spawn(stall_log::keep(lookout.clone(), stall_warning));
            if let Some(listener) = listener {
                runtime.spawn(http::serve(listener, lookout));
            }
            _ = runtime.block_on(is_over);
        })?;
        Ok(Self { run, watch: Watch { over, thread } })
    }

    pub fn watch(self, observer: Observer, stall_warning: Duration) -> Watch {
        self.run.send((observer, stall_warning)).expect("the thread waits for this");
        self.watch
    }
}

impl Watch {
    /// Closes the port and every connection.
    pub fn finish(self) {
        drop(self.over);
        self.thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
    }
}
