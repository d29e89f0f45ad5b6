//! Runs one federation's RTI on threads of its own.

mod sockets;
mod tls;
mod trace;

use std::io;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::{Arc, mpsc};
use std::thread::{self, JoinHandle};

use actix::System;
use tagline_actors::Machine;
use tagline_actors::federation::Directory;
pub use tagline_actors::federation::Verdict;
use tagline_actors::graph::WiringError;
use tagline_actors::scheduler::{Matrix, ToScheduler};
use tagline_actors::shell::{self, Appointment, Interrupter, Observer, Resources};
pub use tagline_actors::status::{Explanation, Snapshot};
use tagline_config::{ClockSyncMode, SchedulerKind, Settings};
use tagline_protocol::SignalCounts;
use tracing::{error, info};

use crate::status::Watcher;

/// A running RTI.
pub struct Rti {
    address: SocketAddr,
    status_address: Option<SocketAddr>,
    handle: Handle,
    thread: JoinHandle<Outcome>,
}

/// Looks into a run or ends it early, from any thread.
#[derive(Clone)]
pub struct Handle(Interrupter, Observer);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Outcome {
    pub verdict: Verdict,
    pub signals: SignalCounts,
}

#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error("cannot listen on {address}: {source}")]
    Listen { address: SocketAddr, source: io::Error },
    #[error(
        "{federates} federates need {needed} open files, but this process may have only {limit}; \
         raise the hard limit with `ulimit -Hn {needed}`"
    )]
    OpenFiles { federates: u16, needed: u64, limit: u64 },
    #[error("cannot use {} as the TLS {part}: {reason}", path.display())]
    Tls { part: &'static str, path: PathBuf, reason: String },
    #[error("cannot write the {what} to {}: {source}", path.display())]
    Trace { what: &'static str, path: PathBuf, source: io::Error },
    #[error("cannot serve the status on {address}: {source}")]
    Status { address: SocketAddr, source: io::Error },
    #[error("the matrix scheduler serves at most {} federates; use --scheduler incremental", Matrix::MAX_FEDERATES)]
    TooLargeForMatrix,
    #[error(transparent)]
    Wiring(#[from] WiringError),
    #[error("cannot start the RTI: {0}")]
    System(#[from] io::Error),
}

impl Rti {
    /// Returns once federates can connect.
    pub fn start(settings: Settings) -> Result<Self, StartError> {
        if settings.scheduler == SchedulerKind::Matrix && settings.federates > Matrix::MAX_FEDERATES {
            return Err(StartError::TooLargeForMatrix);
        }
        Self::launch(Appointment::built_in(settings.scheduler), settings)
    }

    /// Starts an RTI whose scheduler is the machine that `make` returns on the RTI's thread.
    /// `settings.scheduler` still says whether tag federates or HLA federates may join.
    pub fn start_with<M: Machine<Input = ToScheduler> + Unpin + 'static>(
        settings: Settings,
        make: impl FnOnce(Arc<Settings>) -> M + Send + 'static,
    ) -> Result<Self, StartError> {
        Self::launch(Appointment::new(make), settings)
    }

    fn launch(scheduler: Appointment, settings: Settings) -> Result<Self, StartError> {
        let directory = Directory::new(&settings)?;
        sockets::reserve_descriptors(&settings)?;
        let tls = settings.tls.as_ref().map(tls::server_config).transpose()?;
        let listener = sockets::listen(&settings)?;
        let address = listener.local_addr()?;
        let syncs_clocks = settings.clock.sync == ClockSyncMode::On;
        let clock_socket = syncs_clocks.then(|| sockets::clock_socket(address.ip())).transpose()?;
        let status_listener = settings.status.map(sockets::listen_for_status).transpose()?;
        let status_address = status_listener.as_ref().map(std::net::TcpListener::local_addr).transpose()?;
        let (trace, trace_writer) = trace::start(&settings)?.unzip();
        info!("listening on {address} for {} federates", settings.federates);
        if settings.id.is_none() && settings.address.is_none() {
            info!("only this host can connect; give a federation id with -i to listen on all interfaces");
        }
        status_address.inspect(|address| info!("status page at http://{address}/"));
        let (watcher, stall_warning) = (Watcher::new(status_listener)?, settings.stall_warning);
        let (started, handle) = mpsc::channel();
        let thread = thread::Builder::new().name("tagline".into()).spawn(move || {
            let system = System::new();
            let ((mut verdict, signals), watcher) = system.block_on(async {
                let listener = tokio::net::TcpListener::from_std(listener).expect("a system has a runtime");
                let (interrupter, observer, run) = shell::start(
                    Arc::new(settings),
                    directory,
                    Resources { scheduler, listener, clock_socket, tls, trace },
                );
                let watcher = watcher.watch(observer.clone(), stall_warning);
                drop(started.send(Handle(interrupter, observer)));
                (run.await, watcher)
            });
            watcher.finish();
            // Ends the other arbiters' threads.
            System::current().stop();
            drop(system.run());
            if let Some(Err(reason)) = trace_writer.map(trace::Writer::finish) {
                error!("{reason}");
                verdict = Verdict::Failed;
            }
            info!("signals: {signals}");
            Outcome { verdict, signals }
        })?;
        let handle = handle.recv().map_err(io::Error::other)?;
        Ok(Self { address, status_address, handle, thread })
    }

    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Where the status page is, if the settings ask for one.
    pub fn status_address(&self) -> Option<SocketAddr> {
        self.status_address
    }

    pub fn handle(&self) -> Handle {
        self.handle.clone()
    }

    /// Blocks until the run is over.
    pub fn wait(self) -> Outcome {
        self.thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }
}

impl Handle {
    /// The federation as it stands, or `None` once the run is over. Not for use inside an async runtime.
    pub fn status(&self) -> Option<Snapshot> {
        self.1.blocking_snapshot()
    }

    /// Tells the federates, saves the trace and ends the run.
    pub fn interrupt(&self) {
        self.0.interrupt();
    }

    /// Says that a federate's process has ended. Before the start that fails the run, which would
    /// otherwise wait for it forever; afterwards it changes nothing.
    pub fn abandon_start(&self) {
        self.0.abandon_start();
    }
}

impl Outcome {
    /// The status that the C RTI would exit with.
    pub fn exit_code(&self) -> u8 {
        match self.verdict {
            Verdict::Completed => 0,
            Verdict::Failed => 1,
            Verdict::Interrupted => 2,
        }
    }
}
