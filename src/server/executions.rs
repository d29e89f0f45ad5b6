//! Any number of IEEE 1516 executions on one port, which federates create and destroy.

use std::net::{IpAddr, Ipv4Addr, TcpListener};
use std::num::NonZero;
use std::sync::{Arc, Mutex, PoisonError};
use std::{iter, thread};

use actix::{Arbiter, ArbiterHandle};
use tagline_config::Settings;
use tagline_core::messages::Execution;
use tagline_protocol::hla::TimeType;
use tagline_runtime::SchedulerFactory;
use tagline_runtime::fedpro::{self, Directory, Inbox};
use tokio::sync::watch;
use tokio::task::LocalSet;
use tracing::{Instrument, error, error_span, info};

use super::host::{for_strangers, prepare_with_new_files};
use super::recorder::Backlog;
use super::run::{self, Helpers, Run};
use super::{StartError, Verdict, sockets, tls};
use crate::status::{ExecutionPages, Watcher};

/// Serves until `stop` ends, and then interrupts the executions that are left.
pub fn serve_executions(settings: Settings, stop: impl Future) -> Result<(), StartError> {
    sockets::reserve_descriptors(0, sockets::descriptors(&settings))?;
    let ip = settings.address.unwrap_or(Ipv4Addr::LOCALHOST.into());
    let listen = |ip, port| sockets::listen(&Settings { address: Some(ip), port, ..settings.clone() });
    let plain = listen(plain_address(&settings, ip), settings.port)?;
    let secure = match &settings.tls {
        Some(files) => Some((tls::server_config(files)?, listen(ip, settings.hla.tls_port)?)),
        None => None,
    };
    let status = settings.status.map(sockets::listen_for_status).transpose()?;

    run::in_system(async {
        let cores = thread::available_parallelism().map_or(1, NonZero::get);
        let is_stopping = watch::Sender::new(false);
        let launcher = Launcher {
            settings: Settings { address: Some(ip), status: None, ..settings.clone() },
            helpers: Helpers { graph: Arbiter::new().handle(), clock: None, watcher: Watcher::start()? },
            threads: iter::repeat_with(|| Arc::new(Arbiter::new().handle())).take(cores).collect(),
            file_numbers: Mutex::default(),
            pages: Arc::default(),
            is_stopping: is_stopping.clone(),
        };
        info!("listening on {} for IEEE 1516 federates", plain.local_addr()?);
        if let Some(status) = status {
            info!("status page at http://{}/", status.local_addr()?);
            launcher.helpers.watcher.serve_pages(launcher.pages.clone(), status);
        }
        let launch = Box::new(move |execution, inbox| launcher.launch(execution, inbox));
        let directory = Directory::new(Arc::new(settings.clone()), Arbiter::current(), launch);
        let adopt = |listener: TcpListener| tokio::net::TcpListener::from_std(listener);
        actix_rt::spawn(fedpro::listen(directory.clone(), adopt(plain)?, None));
        if let Some((config, listener)) = secure {
            info!("and with TLS on {}", listener.local_addr()?);
            actix_rt::spawn(fedpro::listen(directory.clone(), adopt(listener)?, Some(config.into())));
        }
        stop.await;
        is_stopping.send_replace(true);
        directory.shut_down().await;
        // The directory has forgotten an execution that is destroyed, whose files may still be incomplete.
        is_stopping.closed().await;
        Ok(())
    })
}

/// Where there is TLS, the secret does not cross the network in the clear unless the settings ask for that.
fn plain_address(settings: &Settings, ip: IpAddr) -> IpAddr {
    if settings.tls.is_none() || settings.hla.remote_plain || ip.is_loopback() {
        ip
    } else {
        Ipv4Addr::LOCALHOST.into()
    }
}

/// Starts each execution on the thread that has the fewest.
struct Launcher {
    settings: Settings,
    helpers: Helpers,
    /// Each execution holds a clone of its thread's, so the count of references is the load.
    threads: Vec<Arc<ArbiterHandle>>,
    /// Those of the last execution's trace, recording and results.
    file_numbers: Mutex<[u64; 3]>,
    pages: Arc<ExecutionPages>,
    /// Each execution holds a receiver until it has ended and its files are complete.
    is_stopping: watch::Sender<bool>,
}

impl Launcher {
    /// It may block, since it opens the recording.
    fn launch(&self, execution: Execution, inbox: Inbox) -> Result<(), String> {
        let span = error_span!("execution", name = &*execution.name);
        let run = span.in_scope(|| self.prepare(&execution))?;
        let thread = self.threads.iter().min_by_key(|thread| Arc::strong_count(thread)).expect("there is a core");
        let (load, helpers, pages) = (thread.clone(), self.helpers.clone(), self.pages.clone());
        let is_stopping = self.is_stopping.subscribe();
        let serve = async move || {
            let _load = load;
            let (handle, acceptor, outcome) = run.start(&helpers);
            actix_rt::spawn(stop_waiting_for_disk(is_stopping.clone(), handle.backlog.clone()));
            let _page = pages.add(execution.name, handle.snapshots());
            let ended = async {
                let outcome = outcome.await;
                let reason = outcome.failure.as_ref().map(|failure| format!("{failure}; ")).unwrap_or_default();
                match outcome.verdict {
                    Verdict::Completed => info!("destroyed: {}", outcome.counts()),
                    Verdict::Failed => error!("ended after a failure: {reason}{}", outcome.counts()),
                    Verdict::Interrupted => info!("interrupted: {reason}{}", outcome.counts()),
                }
            };
            inbox.serve(acceptor, ended).await;
        };
        thread.spawn_fn(|| {
            // The execution's actors are tasks of this set, and go with it.
            actix_rt::spawn(async move { LocalSet::new().run_until(serve()).await }.instrument(span));
        });
        Ok(())
    }

    fn prepare(&self, execution: &Execution) -> Result<Run, String> {
        let settings = Settings {
            federation: execution.name.to_string(),
            float_time: execution.time_type == TimeType::Float,
            ..self.settings.clone()
        };
        let numbers = || self.file_numbers.lock().unwrap_or_else(PoisonError::into_inner);
        let last_numbers = *numbers();
        let scheduler = SchedulerFactory::built_in(settings.scheduler);
        let (mut run, used) = prepare_with_new_files(settings, scheduler, last_numbers).map_err(|error| {
            error!("could not be created: {error}");
            for_strangers(&error)
        })?;
        *numbers() = used;
        run.make_execution(execution);
        match &run.settings.record {
            Some(path) => info!("created in {}, and recorded in {}", execution.time_type.name(), path.display()),
            None => info!("created in {}", execution.time_type.name()),
        }
        Ok(run)
    }
}

/// Once the server is stopping, a disk that has stalled is given up.
async fn stop_waiting_for_disk(mut is_stopping: watch::Receiver<bool>, backlog: Arc<Backlog>) {
    _ = is_stopping.wait_for(|&is_stopping| is_stopping).await;
    backlog.interrupt();
}
