//! Runs one federation's RTI on threads of its own.

mod declared_execution;
#[cfg(feature = "cli")]
mod executions;
mod host;
mod recorder;
mod results;
mod run;
mod served;
mod sockets;
mod tls;
mod trace;

use std::io;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, mpsc};
use std::thread::{self, JoinHandle};

use actix::Arbiter;
#[cfg(feature = "cli")]
pub(crate) use executions::serve_executions;
#[cfg(feature = "cli")]
pub(crate) use host::serve_until;
#[cfg(feature = "cli")]
pub(crate) use run::check;
use run::{Helpers, Run};
#[cfg(feature = "cli")]
pub(crate) use served::fit_together;
pub use served::{ServedFederation, Server, serve};
#[cfg(feature = "cli")]
pub(crate) use sockets::listen_for_status;
pub(crate) use sockets::{descriptors, reserve_descriptors};
use tagline_config::{Pacing, Settings};
use tagline_core::Machine;
pub use tagline_core::messages::{Failure, TransientSummary, Undelivered, Verdict};
use tagline_core::names::{LISTED, count};
pub use tagline_core::status::Explanation;
pub use tagline_core::status::Snapshot;
use tagline_core::status::{FederateState, Stage};
use tagline_core::tags::Matrix;
use tagline_core::topology::WiringError;
use tagline_protocol::SignalCounts;
use tagline_protocol::hla::TimeType;
use tagline_runtime::{Interrupter, Observer, SchedulerFactory, SchedulerInput};
pub use tagline_session::remarks::Remarks;
use tokio::sync::Notify;
use tracing::info;

use crate::status::{SnapshotCache, Watcher};

/// A running RTI.
pub struct Rti {
    address: SocketAddr,
    status_address: Option<SocketAddr>,
    handle: Handle,
    thread: JoinHandle<Outcome>,
}

/// Looks into a run or ends it early, from any thread.
#[derive(Clone)]
pub struct Handle {
    interrupter: Interrupter,
    observer: Observer,
    backlog: Arc<recorder::Backlog>,
    /// Ends an execution's wait for the federates that are still connected.
    interrupted: Arc<Notify>,
    snapshots: Arc<SnapshotCache>,
}

/// How a run ended.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Outcome {
    /// Whether it went well.
    pub verdict: Verdict,
    /// The first thing that went wrong, even in a run that was then interrupted.
    pub failure: Option<Failure>,
    /// The messages that no federate handled.
    pub undelivered: Undelivered,
    /// How often each native transient joined, and what it missed.
    pub transients: Vec<TransientSummary>,
    /// How many of each signal passed.
    pub signals: SignalCounts,
    /// The worst lag behind the clock, and the topics that nobody published.
    pub remarks: Remarks,
}

/// Why an RTI could not start. Its text names the cause.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum StartError {
    /// The federates' port could not be opened.
    #[error("cannot listen on {address}: {source}")]
    Listen {
        /// The address that was tried.
        address: SocketAddr,
        /// The system's error.
        source: io::Error,
    },
    /// The limit on open files is too low.
    #[error(
        "{federates} federates need {needed} open files, but this process may have only {limit}; \
         only root can raise that hard limit: run `sudo prlimit --nofile={needed} --pid $$` in this shell, \
         or give a systemd service `LimitNOFILE={needed}` or a container `--ulimit nofile={needed}`"
    )]
    OpenFiles {
        /// How many federates are expected.
        federates: u64,
        /// How many files they need.
        needed: u64,
        /// The hard limit.
        limit: u64,
    },
    /// The TLS certificate or key is unusable.
    #[error("cannot use {} as the TLS {part}: {reason}", path.display())]
    Tls {
        /// Which of the two.
        part: &'static str,
        /// Its file.
        path: PathBuf,
        /// What is wrong with it.
        reason: String,
    },
    /// The trace, the recording or the results could not be written.
    #[error("cannot write the {what} to {}: {source}", path.display())]
    Trace {
        /// Which of the three.
        what: &'static str,
        /// Its file.
        path: PathBuf,
        /// The system's error.
        source: io::Error,
    },
    /// The status page's port could not be opened.
    #[error("cannot serve the status on {address}: {source}")]
    Status {
        /// The address that was tried.
        address: SocketAddr,
        /// The system's error.
        source: io::Error,
    },
    /// The settings ask for the matrix scheduler, and for too many federates.
    #[error("the matrix scheduler serves at most {} federates; use the scheduler incremental", Matrix::MAX_FEDERATES)]
    TooLargeForMatrix,
    /// A scheduler of the caller's own takes the mail of another time model than the settings name.
    #[error("a scheduler for HlaInput needs the setting scheduler = lbts, and one for TagInput needs any other")]
    WrongTimeModel,
    /// The FOM modules that the settings list cannot be used.
    #[error("{0}")]
    ObjectModel(String),
    /// The federations that were given to [`serve`] cannot share a port.
    #[error("{0}")]
    Sharing(String),
    /// The connections in the settings do not fit together.
    #[error(transparent)]
    Wiring(#[from] WiringError),
    /// The system refused a thread or a socket.
    #[error("cannot start the RTI: {0}")]
    System(#[from] io::Error),
}

impl StartError {
    /// The setting that is at fault.
    #[cfg(feature = "cli")]
    pub(crate) fn key(&self) -> &'static str {
        match self {
            Self::Tls { part: "key", .. } => "tls.key",
            Self::Tls { .. } => "tls.certificate",
            Self::TooLargeForMatrix | Self::WrongTimeModel => "scheduler",
            Self::ObjectModel(_) => "hla.modules",
            Self::Wiring(_) => "connection",
            _ => "federation",
        }
    }
}

impl Rti {
    /// Returns once federates can connect.
    pub fn start(settings: Settings) -> Result<Self, StartError> {
        Self::launch(run::built_in_scheduler(&settings)?, settings)
    }

    /// Starts an RTI whose scheduler is the machine that `make` returns on the RTI's thread.
    /// A machine for HLA federates needs `settings.scheduler` to be `Lbts`, and one for tag federates any other.
    pub fn start_with<M: Machine<Input: SchedulerInput> + Unpin + 'static>(
        settings: Settings,
        make: impl FnOnce(Arc<Settings>) -> M + Send + 'static,
    ) -> Result<Self, StartError> {
        let make = Mutex::new(Some(make));
        let factory = SchedulerFactory::new(move |settings| {
            let make = make.lock().ok().and_then(|mut make| make.take()).expect("an `Rti` has one run");
            make(settings)
        });
        Self::launch(factory, settings)
    }

    fn launch(scheduler: SchedulerFactory, mut settings: Settings) -> Result<Self, StartError> {
        reserve_descriptors(settings.federates.into(), descriptors(&settings))?;
        let tls = settings.tls.as_ref().map(tls::server_config).transpose()?;
        let execution = declared_execution::load(&settings)?;
        settings.float_time = execution.as_ref().is_some_and(|execution| execution.time_type == TimeType::Float);
        let listener = sockets::listen(&settings)?;
        let (address, settings) = (listener.local_addr()?, Arc::new(settings));
        let mut run = Run::prepare(settings.clone(), scheduler, address.ip())?;
        if let Some(execution) = &execution {
            run.make_execution(execution);
        }
        let has_natives = !settings.natives.is_empty() || !settings.connections.is_empty();
        let pace = match settings.pacing {
            Pacing::RealTime if has_natives => "; the run keeps to the clock, unless you set pacing = \"flat-out\"",
            _ => "",
        };
        info!("listening on {address} for {}{pace}", count(settings.federates.into(), "federate"));
        if settings.id.is_none() && settings.address.is_none() {
            info!("only this host can connect; give a federation id with -i to listen on all interfaces");
        }
        let (watcher, status_address) = (Watcher::start()?, run.status_address);
        let (started, handle) = mpsc::channel();
        let thread = thread::Builder::new().name("tagline".into()).spawn(move || {
            let outcome = run::in_system(async {
                let listener = tokio::net::TcpListener::from_std(listener).expect("a system has a runtime");
                let clock = run::syncs_clocks(&settings).then(|| Arbiter::new().handle());
                let helpers = Helpers { graph: Arbiter::new().handle(), clock, watcher };
                let (handle, acceptor, outcome) = run.start(&helpers);
                let interrupted = handle.interrupted.clone();
                drop(started.send(handle));
                if execution.is_some() {
                    let port = declared_execution::Port { settings, listener, tls, interrupted };
                    return port.serve(acceptor, outcome).await;
                }
                actix_rt::spawn(acceptor.accept(listener, tls.map(Into::into)));
                outcome.await
            });
            info!("signals: {}", outcome.counts());
            outcome
        })?;
        let handle = handle.recv().map_err(io::Error::other)?;
        Ok(Self { address, status_address, handle, thread })
    }

    /// Where the federates connect.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Where the status page is, if the settings ask for one.
    pub fn status_address(&self) -> Option<SocketAddr> {
        self.status_address
    }

    /// A handle that can outlive this value.
    pub fn handle(&self) -> Handle {
        self.handle.clone()
    }

    /// Whether [`wait`](Self::wait) would return at once.
    pub fn is_over(&self) -> bool {
        self.thread.is_finished()
    }

    /// Blocks until the run is over.
    pub fn wait(self) -> Outcome {
        self.thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }
}

impl Handle {
    /// The federation as it stands, or `None` once the run is over. Not for use inside an async runtime.
    pub fn status(&self) -> Option<Snapshot> {
        self.observer.blocking_snapshot()
    }

    /// The federation as it ended, once it has.
    pub fn last_status(&self) -> Option<Snapshot> {
        self.snapshots.last().map(|view| view.snapshot.clone())
    }

    /// What its status page shows, during the run and after it.
    #[cfg(feature = "cli")]
    pub(crate) fn snapshots(&self) -> Arc<SnapshotCache> {
        self.snapshots.clone()
    }

    /// Tells the federates, saves the trace and ends the run.
    pub fn interrupt(&self) {
        self.interrupter.interrupt();
        self.backlog.interrupt();
        self.interrupted.notify_one();
    }

    /// Says that a federate's process has ended. Before the start that fails the run, which would
    /// otherwise wait for it forever; afterwards it changes nothing.
    pub fn abandon_start(&self) {
        self.interrupter.abandon_start();
    }

    /// Says that a federate's process has ended without failing, so that the run does not wait for it to resume.
    pub fn report_exited_process(&self, id: u16) {
        self.interrupter.report_exited_process(tagline_protocol::FederateId(id));
    }

    /// Says that a federate's process has crashed or failed. The federate is lost, even if it had seemed to finish.
    /// A native transient is only away.
    pub fn report_failed_process(&self, id: u16, reason: String) {
        self.interrupter.report_failed_process(tagline_protocol::FederateId(id), reason);
    }

    /// Says that a native transient will not be started again, so that its receivers need not wait for it once it has
    /// left. A `failure` fails the run, unless that is ending anyway.
    pub fn retire_transient(&self, id: u16, failure: Option<String>) {
        self.interrupter.retire(tagline_protocol::FederateId(id), failure);
    }

    /// Says that the programs of the federates with these ids have `ended`. If the start still waits for
    /// one, this fails the run and returns its place among them. Not for use inside an async runtime.
    pub fn abandon_if_absent(&self, ended: impl IntoIterator<Item = usize>) -> Option<usize> {
        // An HLA federation shows as running while it still waits for some.
        let status = self.status().filter(|status| status.stage != Stage::Closing)?;
        let is_absent = |id: usize| {
            status
                .federates
                .get(id)
                .is_some_and(|it| matches!(it.state, FederateState::Missing | FederateState::Joining))
        };
        let place = ended.into_iter().position(is_absent)?;
        self.abandon_start();
        Some(place)
    }

    /// Whether the federate has started and is still connected. Not for use inside an async runtime.
    pub fn is_running(&self, id: usize) -> bool {
        self.status().and_then(|status| Some(status.federates.get(id)?.state)) == Some(FederateState::Running)
    }
}

impl Outcome {
    /// The signals, and any undelivered messages and remarks, for the last line about a run.
    pub(crate) fn counts(&self) -> String {
        let has_signals = self.signals != SignalCounts::default();
        let mut parts = vec![if has_signals { self.signals.to_string() } else { "nothing sent".into() }];
        if self.undelivered.total() > 0 {
            parts.push(format!("undelivered: {}", self.undelivered));
        }
        let mut interrupted = self.transients.iter().filter(|transient| transient.joins != 1 || transient.missed > 0);
        parts.extend(interrupted.by_ref().take(LISTED).map(ToString::to_string));
        match interrupted.count() {
            0 => {}
            more => parts.push(format!("{more} more were away")),
        }
        if let Some((lag, federate)) = self.remarks.worst_lag() {
            parts.push(format!("worst lag {lag:.1?} ({federate})"));
        }
        match self.remarks.unpublished_topics().count() {
            0 => {}
            topics => parts.push(format!("{} subscribed and never published", count(topics, "topic"))),
        }
        parts.join("; ")
    }

    /// The status that the C RTI would exit with.
    pub fn exit_code(&self) -> u8 {
        match self.verdict {
            Verdict::Completed => 0,
            Verdict::Failed => 1,
            Verdict::Interrupted => 2,
        }
    }
}
