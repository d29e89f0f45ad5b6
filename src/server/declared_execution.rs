//! A run that is an IEEE 1516 execution from its start, since its settings list the FOM modules.

use std::pin::pin;
use std::sync::Arc;

use actix::Arbiter;
use futures_util::future::select;
use tagline_config::{SchedulerKind, Settings};
use tagline_core::messages::Execution;
use tagline_runtime::Acceptor;
use tagline_runtime::fedpro::{self, Directory};
use tokio::net::TcpListener;
use tokio::sync::Notify;

use super::{Outcome, StartError};

/// The execution that the settings describe, if they do. It reads files, and so may block.
pub fn load(settings: &Settings) -> Result<Option<Execution>, StartError> {
    if settings.hla.modules.is_empty() {
        return Ok(None);
    }
    if settings.scheduler != SchedulerKind::Lbts {
        return Err(StartError::ObjectModel("hla.modules needs scheduler = lbts".into()));
    }
    let model = fedpro::load_files(&settings.hla.modules).map_err(StartError::ObjectModel)?;
    Ok(Some(Execution { name: settings.federation.as_str().into(), time_type: settings.hla.time, model: model.into() }))
}

/// The port of such a run, where federates can create no other execution.
pub struct Port {
    pub settings: Arc<Settings>,
    pub listener: TcpListener,
    pub tls: Option<Arc<rustls::ServerConfig>>,
    /// Ends the wait for federates that are still connected when the run is over.
    pub interrupted: Arc<Notify>,
}

impl Port {
    /// Serves until the run is over, and the federates have also had their destroy and disconnect answered.
    pub async fn serve(self, acceptor: Acceptor, run: impl Future<Output = Outcome>) -> Outcome {
        let Self { settings, listener, tls, interrupted } = self;
        let refusal = format!(
            "this RTI has only the execution {:?}; give its deployment the name that the federates use",
            settings.federation
        );
        let directory =
            Directory::new(settings.clone(), Arbiter::current(), Box::new(move |_, _| Err(refusal.clone())));
        let inbox = directory.declare(&settings.federation, settings.hla.time);
        actix_rt::spawn(fedpro::listen(directory.clone(), listener, tls.map(Into::into)));
        let outcome = inbox.serve(acceptor, run).await;
        select(pin!(directory.drain()), pin!(interrupted.notified())).await;
        directory.shut_down().await;
        outcome
    }
}
