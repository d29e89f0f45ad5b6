//! Many federations on one port, spread over an arbiter for each core.

use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::pin::pin;
use std::sync::Arc;
use std::{fs, io, iter, thread};

use actix::{Arbiter, System};
use futures_util::future::{Either, select};
use tagline_config::Settings;
use tagline_core::names::count;
use tagline_runtime::{RoutedConnection, Router};
use tagline_session::route_table::RouteTable;
use tokio::sync::mpsc::{self, UnboundedReceiver};
use tokio::task::LocalSet;
use tracing::{Instrument, error, error_span, info};

use super::run::{self, Helpers, Run};
use super::{Outcome, StartError, Verdict, sockets, tls};
use crate::status::Watcher;

/// Serves until `stop` ends, and then interrupts the runs in progress. The `route_table` lists the
/// `federations` in order. They agree on address, port and TLS.
pub fn serve(federations: Vec<Settings>, route_table: RouteTable, stop: impl Future) -> Result<(), StartError> {
    let federates = federations.iter().map(|settings| u64::from(settings.federates)).sum();
    sockets::reserve_descriptors(federates, federations.iter().map(sockets::descriptors).sum())?;
    let tls = federations[0].tls.as_ref().map(tls::server_config).transpose()?.map(Into::into);
    let listener = sockets::listen(&federations[0])?;
    let address = listener.local_addr()?;
    let limits = || federations.iter().map(|settings| settings.limits);
    let patience = limits().map(|limits| limits.handshake_timeout).max().unwrap_or_default();
    let most_pending =
        federates as usize + limits().map(|limits| limits.pending_handshakes as usize).max().unwrap_or(0);

    System::new().block_on(async {
        let clock = federations.iter().any(run::syncs_clocks).then(|| Arbiter::new().handle());
        let helpers = Helpers { graph: Arbiter::new().handle(), clock, watcher: Watcher::start()? };
        let cores = thread::available_parallelism().map_or(1, NonZero::get).min(federations.len());
        let mut arbiters = Vec::from_iter(iter::repeat_with(|| (0, Arbiter::new())).take(cores));
        // Nothing is ever sent: the channel closes when the last federation has ended.
        let (alive, mut all_ended) = mpsc::channel::<()>(1);
        let mut doors = Vec::new();
        for settings in federations {
            let (load, arbiter) = arbiters.iter_mut().min_by_key(|(load, _)| *load).expect("there is a core");
            *load += u64::from(settings.federates);
            let (door, arrivals) = mpsc::unbounded_channel();
            doors.push(door);
            let span = error_span!("federation", name = settings.federation);
            let settings = Settings { address: Some(address.ip()), ..settings };
            let tenant = Tenant { settings, arrivals, early: None, file_numbers: [0; 2] };
            let (helpers, alive) = (helpers.clone(), alive.clone());
            arbiter.spawn_fn(|| drop(actix_rt::spawn(tenant.host(helpers, alive).instrument(span))));
        }
        info!("listening on {address} for {}, on {}", count(doors.len(), "federation"), count(cores, "thread"));
        let router = Router { route_table, federations: doors, tls, patience, most_pending };
        let listener = tokio::net::TcpListener::from_std(listener)?;
        // Dropping the router's tasks closes every federation's door.
        LocalSet::new().run_until(select(pin!(router.run(listener)), pin!(stop))).await;
        drop(alive);
        all_ended.recv().await;
        Ok(())
    })
}

/// One federation, through all of its runs.
struct Tenant {
    settings: Settings,
    arrivals: UnboundedReceiver<RoutedConnection>,
    /// One that came for the next run while the last was closing.
    early: Option<RoutedConnection>,
    /// Those of the last run's trace and recording.
    file_numbers: [u64; 2],
}

impl Tenant {
    /// A run begins with its first connection, so an idle federation costs nothing and times nothing out.
    async fn host(mut self, helpers: Helpers, _alive: mpsc::Sender<()>) {
        let mut number = 0;
        while let Some(first) = self.next_arrival().await {
            number += 1;
            // The run's actors are tasks of this set, and go with it.
            match LocalSet::new().run_until(self.run(first, &helpers)).await {
                Ok(Outcome { verdict: Verdict::Completed, signals, .. }) => info!("run {number} completed: {signals}"),
                Ok(Outcome { verdict: Verdict::Failed, signals, .. }) => error!("run {number} failed: {signals}"),
                Ok(Outcome { verdict: Verdict::Interrupted, .. }) => return info!("run {number} was interrupted"),
                Err(reason) => error!("run {number} could not start: {reason}"),
            }
        }
    }

    async fn next_arrival(&mut self) -> Option<RoutedConnection> {
        if self.early.is_some() { self.early.take() } else { self.arrivals.recv().await }
    }

    /// Adds the files that it creates to `claimed`.
    fn prepare(&mut self, claimed: &mut Vec<PathBuf>) -> Result<Run, StartError> {
        let (mut settings, mut numbers) = (self.settings.clone(), self.file_numbers);
        for (path, number) in [&mut settings.trace, &mut settings.record].into_iter().zip(&mut numbers) {
            *path = path.as_deref().map(|path| unused_name(path, number)).transpose()?;
            claimed.extend(path.clone());
        }
        let (scheduler, ip) = (run::built_in_scheduler(&settings)?, settings.address.expect("it is listening"));
        Run::prepare(Arc::new(settings), scheduler, ip).inspect(|_| self.file_numbers = numbers)
    }

    async fn run(&mut self, first: RoutedConnection, helpers: &Helpers) -> Result<Outcome, StartError> {
        let mut claimed = Vec::new();
        let run =
            self.prepare(&mut claimed).inspect_err(|_| claimed.iter().for_each(|path| _ = fs::remove_file(path)))?;
        let (handle, mut acceptor, outcome) = run.start(helpers);
        let mut outcome = pin!(outcome);
        let mut arrival = Some(first);
        while let Some(next) = arrival {
            if acceptor.is_closing() {
                self.early = Some(next);
                return Ok(outcome.await);
            }
            acceptor.admit(next);
            arrival = match select(&mut outcome, pin!(self.arrivals.recv())).await {
                Either::Left((outcome, _)) => return Ok(outcome),
                Either::Right((arrival, _)) => arrival,
            };
        }
        handle.interrupt();
        Ok(outcome.await)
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
            Err(error) => return Err(io::Error::new(error.kind(), format!("{}: {error}", numbered.display()))),
        }
    }
}
