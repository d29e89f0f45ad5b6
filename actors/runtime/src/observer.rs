use std::sync::Arc;

use actix::Message;
use tagline_config::Settings;
use tokio::sync::{mpsc, oneshot};

use crate::addresses::SharedAddresses;
use tagline_core::Effects;
use tagline_core::status::{IterationWatch, Snapshot};

/// Asks a machine to add its part.
pub struct Describe(pub Snapshot);

impl Message for Describe {
    type Result = Snapshot;
}

/// Takes snapshots of a run, from any thread. There are none once the run is over.
#[derive(Clone)]
pub struct Observer(mpsc::Sender<oneshot::Sender<Snapshot>>);

impl Observer {
    pub(super) fn start(settings: Arc<Settings>, effects: SharedAddresses) -> Self {
        let (observer, mut askers) = mpsc::channel::<oneshot::Sender<_>>(1);
        actix_rt::spawn(async move {
            let mut iterations = IterationWatch::default();
            while let Some(asker) = askers.recv().await {
                if let Some(mut snapshot) = gather(&settings, &effects).await {
                    iterations.observe(&mut snapshot);
                    // The asker may have given up.
                    drop(asker.send(snapshot));
                }
            }
        });
        Self(observer)
    }

    /// The run as it stands.
    pub async fn snapshot(&self) -> Option<Snapshot> {
        let (asker, answer) = oneshot::channel();
        self.0.send(asker).await.ok()?;
        answer.await.ok()
    }

    /// The same, for a thread that is outside any async runtime.
    pub fn blocking_snapshot(&self) -> Option<Snapshot> {
        let (asker, answer) = oneshot::channel();
        self.0.blocking_send(asker).ok()?;
        answer.blocking_recv().ok()
    }
}

async fn gather(settings: &Arc<Settings>, effects: &SharedAddresses) -> Option<Snapshot> {
    let mut snapshot = Snapshot::new(settings.clone(), effects.now());
    for describer in effects.describers() {
        snapshot = describer.send(Describe(snapshot)).await.ok()?;
    }
    for (status, session) in snapshot.federates.iter_mut().zip(effects.statuses.borrow().iter()) {
        status.session = *session;
    }
    (snapshot.now, snapshot.signals) = (effects.now(), effects.signals());
    Some(snapshot)
}
