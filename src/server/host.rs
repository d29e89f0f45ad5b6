//! Many federations on one port, spread over an arbiter for each core.

use std::collections::VecDeque;
use std::net::SocketAddr;
use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::pin::pin;
use std::sync::Arc;
use std::{fs, io, iter, thread};

use actix::Arbiter;
use futures_util::future::{Either, select};
use tagline_config::Settings;
use tagline_core::names::count;
use tagline_runtime::{FederationRoutes, RoutedConnection, Router, SchedulerFactory};
use tagline_session::route_table::RouteTable;
use tokio::sync::mpsc::{self, UnboundedReceiver};
use tokio::task::{LocalSet, spawn_blocking};
use tracing::{Instrument, Span, error, error_span, info};

use super::run::{self, Helpers, Run};
use super::{Outcome, ServedFederation, StartError, Verdict, sockets, tls};
use crate::status::Watcher;

/// Serves until `stop` ends, and then interrupts the runs in progress. The `route_table` lists the
/// `served` federations in order. They agree on address, port and TLS.
pub fn serve_until(
    served: Vec<ServedFederation>,
    route_table: RouteTable,
    on_listening: impl FnOnce(SocketAddr),
    stop: impl Future,
) -> Result<(), StartError> {
    let (federations, schedulers): (Vec<_>, Vec<_>) = served.into_iter().map(|it| (it.settings, it.scheduler)).unzip();
    let federates = federations.iter().map(|settings| u64::from(settings.federates)).sum();
    sockets::reserve_descriptors(federates, federations.iter().map(sockets::descriptors).sum())?;
    let tls = federations[0].tls.as_ref().map(tls::server_config).transpose()?.map(Into::into);
    let listener = sockets::listen(&federations[0])?;
    let address = listener.local_addr()?;
    let limits = || federations.iter().map(|settings| settings.limits);
    let patience = limits().map(|limits| limits.handshake_timeout).max().unwrap_or_default();
    let dead_host_timeout = limits().map(|limits| limits.dead_host_timeout).max().unwrap_or_default();
    let most_pending =
        federates as usize + limits().map(|limits| limits.pending_handshakes as usize).max().unwrap_or(0);

    run::in_system(async {
        let clock = federations.iter().any(run::syncs_clocks).then(|| Arbiter::new().handle());
        let helpers = Helpers { graph: Arbiter::new().handle(), clock, watcher: Watcher::start()? };
        let cores = thread::available_parallelism().map_or(1, NonZero::get).min(federations.len());
        let mut arbiters = Vec::from_iter(iter::repeat_with(|| (0, Arbiter::new())).take(cores));
        // Nothing is ever sent: the channel closes when the last federation has ended.
        let (alive, mut all_ended) = mpsc::channel::<()>(1);
        let mut inboxes = Vec::new();
        for (settings, scheduler) in federations.into_iter().zip(schedulers) {
            let (load, arbiter) = arbiters.iter_mut().min_by_key(|(load, _)| *load).expect("there is a core");
            *load += u64::from(settings.federates);
            let (inbox, arrivals) = mpsc::unbounded_channel();
            inboxes.push(inbox);
            let span = error_span!("federation", name = settings.federation);
            let settings = Settings { address: Some(address.ip()), ..settings };
            let hosted =
                HostedFederation { settings, scheduler, arrivals, early: VecDeque::new(), file_numbers: [0; 3] };
            let (helpers, alive) = (helpers.clone(), alive.clone());
            arbiter.spawn_fn(|| drop(actix_rt::spawn(hosted.host(helpers, alive).instrument(span))));
        }
        info!("listening on {address} for {}, on {}", count(inboxes.len(), "federation"), count(cores, "thread"));
        let router = Router {
            routes: FederationRoutes { table: route_table, inboxes },
            tls,
            patience,
            most_pending,
            dead_host_timeout,
        };
        let listener = tokio::net::TcpListener::from_std(listener)?;
        on_listening(address);
        // Dropping the router's tasks closes every federation's inbox.
        LocalSet::new().run_until(select(pin!(router.run(listener)), pin!(stop))).await;
        drop(alive);
        all_ended.recv().await;
        Ok(())
    })
}

/// One federation, through all of its runs.
struct HostedFederation {
    settings: Settings,
    scheduler: SchedulerFactory,
    arrivals: UnboundedReceiver<RoutedConnection>,
    /// Those that came for the next run while the last was closing.
    early: VecDeque<RoutedConnection>,
    /// Those of the last run's trace, recording and results.
    file_numbers: [u64; 3],
}

impl HostedFederation {
    /// A run begins with its first connection, so an idle federation costs nothing and times nothing out.
    async fn host(mut self, helpers: Helpers, _alive: mpsc::Sender<()>) {
        let mut number = 0;
        while let Some(first) = self.next_arrival().await {
            if first.is_reconnect() {
                actix_rt::spawn(first.refuse("its run has ended, so it cannot resume".into()));
                continue;
            }
            number += 1;
            let outcome = match self.prepare().await {
                // The run's actors are tasks of this set, and go with it.
                Ok(run) => LocalSet::new().run_until(self.run(run, first, &helpers)).await,
                Err(error) => {
                    error!("run {number} could not start: {error}");
                    actix_rt::spawn(first.refuse(format!("its run could not start: {}", for_strangers(&error))));
                    continue;
                }
            };
            let reason = outcome.failure.as_ref().map(|failure| format!("{failure}; ")).unwrap_or_default();
            match outcome.verdict {
                Verdict::Completed => info!("run {number} completed: {}", outcome.counts()),
                Verdict::Failed => error!("run {number} failed: {reason}{}", outcome.counts()),
                Verdict::Interrupted => return info!("run {number} was interrupted: {reason}{}", outcome.counts()),
            }
        }
    }

    async fn next_arrival(&mut self) -> Option<RoutedConnection> {
        if self.early.is_empty() { self.arrivals.recv().await } else { self.early.pop_front() }
    }

    async fn prepare(&mut self) -> Result<Run, StartError> {
        let (settings, scheduler, numbers) = (self.settings.clone(), self.scheduler.clone(), self.file_numbers);
        let (mut run, numbers) = if settings.outputs().next().is_some() {
            // A disk may stall, and other federations share this thread.
            let span = Span::current();
            let prepared =
                spawn_blocking(move || span.in_scope(|| prepare_with_new_files(settings, scheduler, numbers)));
            prepared.await.map_err(io::Error::other)??
        } else {
            prepare_with_new_files(settings, scheduler, numbers)?
        };
        self.file_numbers = numbers;
        run.membership.expect_later_runs();
        Ok(run)
    }

    async fn run(&mut self, run: Run, first: RoutedConnection, helpers: &Helpers) -> Outcome {
        let (handle, mut acceptor, outcome) = run.start(helpers);
        let mut outcome = pin!(outcome);
        acceptor.admit(first);
        for early in self.early.drain(..) {
            acceptor.admit(early);
        }
        loop {
            match select(&mut outcome, pin!(self.arrivals.recv())).await {
                Either::Left((outcome, _)) => return outcome,
                Either::Right((None, _)) => break,
                Either::Right((Some(next), _)) if acceptor.is_closing() && !next.is_reconnect() => {
                    self.early.push_back(next);
                }
                Either::Right((Some(next), _)) => acceptor.admit(next),
            }
        }
        handle.interrupt();
        outcome.await
    }
}

/// Prepares a run whose files have the next free `numbers`, and returns those. A failure leaves no file.
pub(super) fn prepare_with_new_files(
    mut settings: Settings,
    scheduler: SchedulerFactory,
    mut numbers: [u64; 3],
) -> Result<(Run, [u64; 3]), StartError> {
    let mut claimed = Vec::new();
    let prepare = || {
        let paths =
            [("trace", &mut settings.trace), ("recording", &mut settings.record), ("results", &mut settings.results)];
        for ((what, path), number) in paths.into_iter().zip(&mut numbers) {
            let Some(path) = path else { continue };
            *path =
                unused_name(path, number).map_err(|source| StartError::Trace { what, path: path.clone(), source })?;
            claimed.push(path.clone());
        }
        let ip = settings.address.expect("it is listening");
        Run::prepare(Arc::new(settings), scheduler, ip)
    };
    let run = prepare();
    if run.is_err() {
        for path in claimed {
            _ = fs::remove_file(path);
        }
    }
    Ok((run?, numbers))
}

/// The error without this host's paths and addresses, for a peer that has not yet shown that it knows the secret.
pub(super) fn for_strangers(error: &StartError) -> String {
    match error {
        StartError::Trace { what, source, .. } => format!("the RTI cannot write the {what}: {source}"),
        StartError::Status { source, .. } => format!("the RTI cannot serve the status: {source}"),
        _ => "the RTI's log says why".into(),
    }
}

/// Claims a name such as `plant-1.lft` for `plant.lft` with the next free `number`, so that no run overwrites a file.
fn unused_name(path: &Path, number: &mut u64) -> io::Result<PathBuf> {
    loop {
        *number += 1;
        let mut name = path.file_stem().unwrap_or_default().to_owned();
        name.push(format!("-{number}"));
        name.extend(path.extension().into_iter().flat_map(|extension| [".".as_ref(), extension]));
        let numbered = path.with_file_name(name);
        match fs::File::create_new(&numbered) {
            Ok(_) => return Ok(numbered),
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
            Err(error) => return Err(error),
        }
    }
}
