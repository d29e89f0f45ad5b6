//! Many federations on one port, run after run, inside the calling process.

use std::io;
use std::net::SocketAddr;
use std::sync::mpsc;
use std::thread::{self, JoinHandle};

use tagline_config::{SchedulerKind, Settings};
use tagline_runtime::SchedulerFactory;
use tagline_session::route_table::{Clash, RouteTable};
use tokio::sync::oneshot;

use super::{StartError, host, run};

/// One of the federations that a [`Server`] hosts.
#[derive(Clone, Debug)]
pub struct ServedFederation {
    pub(super) settings: Settings,
    pub(super) scheduler: SchedulerFactory,
}

impl ServedFederation {
    /// A federation with the built-in scheduler that its settings name.
    pub fn new(settings: Settings) -> Result<Self, StartError> {
        Ok(Self { scheduler: run::built_in_scheduler(&settings)?, settings })
    }

    /// A federation whose scheduler comes from `scheduler`, anew for each run.
    pub fn with_scheduler(settings: Settings, scheduler: SchedulerFactory) -> Result<Self, StartError> {
        if !scheduler.suits(&settings) {
            return Err(StartError::WrongTimeModel);
        }
        Ok(Self { settings, scheduler })
    }
}

/// Serves federations until it is stopped or dropped.
pub struct Server {
    address: SocketAddr,
    stop: oneshot::Sender<()>,
    thread: JoinHandle<Result<(), StartError>>,
}

/// Hosts `federations` on one port, as `tagline serve` does, and returns once federates can connect.
///
/// They must agree on `address`, `port` and `tls`. LF federates are told apart by their federation's secret, so at
/// most one federation may have no secret and federates that its `natives` do not list.
pub fn serve(federations: Vec<ServedFederation>) -> Result<Server, StartError> {
    let has_lf_federates = |settings: &Settings| {
        settings.scheduler != SchedulerKind::Lbts && settings.natives.len() < settings.federates.into()
    };
    let members: Vec<_> = federations.iter().map(|it| (&it.settings, has_lf_federates(&it.settings))).collect();
    let route_table = fit_together(&members).map_err(|misfit| {
        let name = |index: usize| format!("federation {:?}", federations[index].settings.federation);
        StartError::Sharing(format!("{}: {} {}", name(misfit.index), misfit.key, misfit.describe(name)))
    })?;
    for federation in &federations {
        run::check_apart_from_scheduler(&federation.settings)?;
    }
    if federations.is_empty() {
        return Err(StartError::Sharing("there is no federation to serve".into()));
    }
    let (stop, stopped) = oneshot::channel();
    let (listening, address) = mpsc::channel();
    let thread = thread::Builder::new()
        .name("tagline".into())
        .spawn(move || host::serve_until(federations, route_table, |address| _ = listening.send(address), stopped))?;
    match address.recv() {
        Ok(address) => Ok(Server { address, stop, thread }),
        Err(error) => Err(join(thread).err().unwrap_or_else(|| io::Error::other(error).into())),
    }
}

impl Server {
    /// Where the federates connect.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Interrupts the runs in progress, and blocks until they are over.
    pub fn stop(self) {
        drop(self.stop);
        // Nothing can fail once it listens.
        _ = join(self.thread);
    }
}

fn join<T>(thread: JoinHandle<T>) -> T {
    thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

/// Why a federation cannot share a port and a process with those before it.
pub struct Misfit {
    /// Its place in the list.
    pub index: usize,
    /// The setting that is at fault.
    pub key: &'static str,
    problem: Problem,
}

enum Problem {
    DiffersFromFirst,
    NeedsSecret,
    ClashesWith(usize, String),
}

impl Misfit {
    /// Completes a sentence that begins with the key. `name` refers to a federation by its place.
    pub fn describe(&self, name: impl Fn(usize) -> String) -> String {
        match &self.problem {
            Problem::DiffersFromFirst => format!("differs from {}", name(0)),
            Problem::NeedsSecret => "is needed to listen beyond loopback".into(),
            Problem::ClashesWith(earlier, reason) => format!("clashes with {}: {reason}", name(*earlier)),
        }
    }

    /// What a user of the command can do about it.
    #[cfg(feature = "cli")]
    pub fn remedy(&self) -> &'static str {
        match self.problem {
            Problem::DiffersFromFirst => "; set it for all with --set",
            Problem::NeedsSecret => "; or set secret_file",
            Problem::ClashesWith(..) => "",
        }
    }
}

/// Checks that the federations can share a port and a process. Each comes with whether it has LF federates.
pub fn fit_together(federations: &[(&Settings, bool)]) -> Result<RouteTable, Misfit> {
    let mut route_table = RouteTable::default();
    for (index, &(settings, has_lf_federates)) in federations.iter().enumerate() {
        let misfit = |key, problem| Err(Misfit { index, key, problem });
        let first = federations[0].0;
        let agreements = [
            ("address", settings.address == first.address),
            ("port", settings.port == first.port),
            ("tls", settings.tls == first.tls),
            ("log_level", settings.log_level == first.log_level),
        ];
        if let Some((key, _)) = agreements.into_iter().find(|(_, agrees)| !agrees) {
            return misfit(key, Problem::DiffersFromFirst);
        }
        // With no address, the first federation's secret opens the port to all hosts.
        let is_open = settings.address.map_or(first.id.is_some(), |address| !address.is_loopback());
        if is_open && settings.id.is_none() {
            return misfit("secret", Problem::NeedsSecret);
        }
        if let Some(status) = settings.status.filter(|status| status.port() != 0)
            && let Some(earlier) = federations[..index].iter().position(|(other, _)| other.status == Some(status))
        {
            return misfit("status", Problem::ClashesWith(earlier, "each status page needs a port of its own".into()));
        }
        if let Err((earlier, clash)) = route_table.add(settings, has_lf_federates) {
            let key = match clash {
                Clash::Name => "name",
                Clash::Secret => "secret",
                Clash::Auth => "auth",
            };
            return misfit(key, Problem::ClashesWith(earlier, clash.to_string()));
        }
    }
    Ok(route_table)
}
