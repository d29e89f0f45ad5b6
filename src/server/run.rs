//! One run of one federation: the files and sockets that it opens, and its actors.

use std::net::{IpAddr, SocketAddr, TcpListener, UdpSocket};
use std::sync::{Arc, Mutex, PoisonError};
use tagline_core::messages::{Conclusion, Execution, Failure};

use actix::{ArbiterHandle, System};
use tagline_config::{ClockSyncMode, SchedulerKind, Settings};
use tagline_core::federation::Directory;
use tagline_core::hla::HlaScheduler;
use tagline_core::hla_membership::HlaMembership;
use tagline_core::membership::Membership;
use tagline_core::names::LISTED;
use tagline_core::tags::Matrix;
use tagline_runtime::{Acceptor, Resources, SchedulerFactory};
use tagline_session::monitor::RecordSink;
use tracing::{info, warn};

use super::recorder::{Backlog, Recorder};
use super::{Handle, Outcome, Remarks, StartError, Verdict, sockets};
use crate::status::{SnapshotCache, Watcher};

/// The threads for what must not delay a grant. Any number of runs can share them.
#[derive(Clone)]
pub struct Helpers {
    pub graph: ArbiterHandle,
    /// Needed only by runs that keep clocks in step.
    pub clock: Option<ArbiterHandle>,
    pub watcher: Watcher,
}

/// A run for which all that can fail has been done.
pub struct Run {
    pub settings: Arc<Settings>,
    pub membership: Membership,
    scheduler: SchedulerFactory,
    clock_socket: Option<UdpSocket>,
    status_listener: Option<TcpListener>,
    pub status_address: Option<SocketAddr>,
    recorder: Option<(RecordSink, Recorder)>,
    backlog: Arc<Backlog>,
}

/// Does `work` in an actor system of its own, and then ends the threads of the arbiters that it has started.
pub fn in_system<T>(work: impl Future<Output = T>) -> T {
    let system = System::new();
    let result = system.block_on(work);
    System::current().stop();
    drop(system.run());
    result
}

/// Refuses what no run could do, and opens nothing.
#[cfg(feature = "cli")]
pub fn check(settings: &Settings) -> Result<(), StartError> {
    built_in_scheduler(settings)?;
    check_apart_from_scheduler(settings)
}

pub fn check_apart_from_scheduler(settings: &Settings) -> Result<(), StartError> {
    settings.tls.as_ref().map(super::tls::server_config).transpose()?;
    Directory::new(settings)?;
    super::declared_execution::load(settings)?;
    Ok(())
}

pub fn built_in_scheduler(settings: &Settings) -> Result<SchedulerFactory, StartError> {
    if settings.scheduler == SchedulerKind::Matrix && settings.federates > Matrix::MAX_FEDERATES {
        return Err(StartError::TooLargeForMatrix);
    }
    Ok(SchedulerFactory::built_in(settings.scheduler))
}

pub fn syncs_clocks(settings: &Settings) -> bool {
    settings.clock.sync == ClockSyncMode::On
}

impl Run {
    /// `ip` is where the federates connect. It opens files, and so may block.
    pub fn prepare(settings: Arc<Settings>, scheduler: SchedulerFactory, ip: IpAddr) -> Result<Self, StartError> {
        if !scheduler.suits(&settings) {
            return Err(StartError::WrongTimeModel);
        }
        let membership = Membership::new(settings.clone(), Directory::new(&settings)?);
        let clock_socket = syncs_clocks(&settings).then(|| sockets::clock_socket(ip)).transpose()?;
        let status_listener = settings.status.map(sockets::listen_for_status).transpose()?;
        let status_address = status_listener.as_ref().map(TcpListener::local_addr).transpose()?;
        let backlog = Arc::<Backlog>::default();
        let recorder = Recorder::start(&settings, backlog.clone())?;
        Ok(Self { settings, membership, scheduler, clock_socket, status_listener, status_address, recorder, backlog })
    }

    /// Makes it the run of an IEEE 1516 execution.
    pub fn make_execution(&mut self, execution: &Execution) {
        self.membership = Membership::Hla(Box::new(HlaMembership::for_execution(self.settings.clone(), execution)));
        let execution = execution.clone();
        self.scheduler = SchedulerFactory::new(move |settings| HlaScheduler::for_execution(settings, &execution));
    }

    /// Starts the actors on this thread. The future ends when the run has, and its files are complete.
    pub fn start(self, helpers: &Helpers) -> (Handle, Acceptor, impl Future<Output = Outcome> + use<>) {
        let Self { settings, membership, scheduler, clock_socket, status_listener, status_address, recorder, backlog } =
            self;
        if let Some(address) = status_address {
            info!("status page at http://{address}/");
        }
        let (trace, recorder) = recorder.unzip();
        let (graph, clock) = (helpers.graph.clone(), clock_socket.zip(helpers.clock.clone()));
        let is_execution = matches!(&membership, Membership::Hla(hla) if hla.is_execution());
        let remarks = Arc::<Mutex<Remarks>>::default();
        let resources = Resources {
            scheduler,
            graph,
            clock,
            trace,
            remarks: remarks.clone(),
            read_gate: backlog.read_gate.clone(),
        };
        let (interrupter, observer, acceptor, run) = tagline_runtime::start(settings.clone(), membership, resources);
        let snapshots = Arc::new(SnapshotCache::new(observer.clone()));
        let watch = helpers.watcher.watch(snapshots.clone(), settings.stall_warning, status_listener);
        let outcome = async move {
            let ((conclusion, signals, mut last), unwritten) = match recorder {
                Some(recorder) => recorder.record(run).await,
                None => (run.await, None),
            };
            let Conclusion { mut verdict, mut failure, undelivered, transients } = conclusion;
            if let Some(reason) = unwritten {
                verdict = Verdict::Failed;
                failure.get_or_insert(Failure::ResultsLost(reason));
            }
            if let Some(end) = last.as_mut().and_then(|last| last.end.as_mut()) {
                end.verdict = verdict;
                end.failure = failure.clone();
            }
            watch.end(last).await;
            let mut remarks = std::mem::take(&mut *remarks.lock().unwrap_or_else(PoisonError::into_inner));
            if is_execution {
                remarks.forget_topics();
            }
            for (topic, subscriber) in remarks.unpublished_topics().take(LISTED) {
                warn!("{subscriber} subscribed to the topic {topic:?}, which nobody published");
            }
            Outcome { verdict, failure, undelivered, transients: transients.into(), signals, remarks }
        };
        (Handle { interrupter, observer, backlog, interrupted: Arc::default(), snapshots }, acceptor, outcome)
    }
}
