use std::cell::RefCell;
use std::pin::pin;
use std::rc::Rc;
use std::sync::Arc;

use actix::Message;
use futures_util::future::{Either, select};
use tagline_config::Settings;
use tokio::runtime;
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinHandle;

use crate::addresses::SharedAddresses;
use tagline_core::Effects;
use tagline_core::messages::Conclusion;
use tagline_core::status::{IterationWatch, RunEnd, Snapshot};

/// Asks a machine to add its part.
pub struct Describe(pub Snapshot);

impl Message for Describe {
    type Result = Snapshot;
}

/// Takes snapshots of a run, from any thread. There are none once the run is over.
#[derive(Clone)]
pub struct Observer(mpsc::Sender<oneshot::Sender<Snapshot>>);

/// Takes snapshots on the run's own thread.
#[derive(Clone)]
struct Collector {
    settings: Arc<Settings>,
    effects: SharedAddresses,
    iterations: Rc<RefCell<IterationWatch>>,
}

/// Keeps how a run stood as it began to close, since closing wipes out who waited for whom.
pub(super) struct LastLook {
    collector: Collector,
    at_closing: JoinHandle<Option<Snapshot>>,
}

impl LastLook {
    /// The snapshot of a run that has ended, or `None` if its actors stopped before that.
    pub(super) async fn finish(self, conclusion: &Conclusion) -> Option<Snapshot> {
        if !self.collector.effects.closing.get() {
            return None;
        }
        let end = RunEnd::new(conclusion, self.at_closing.await.ok()??);
        Some(Snapshot { end: Some(end), endless_iteration: None, ..self.collector.collect().await? })
    }
}

impl Observer {
    pub(super) fn start(settings: Arc<Settings>, effects: SharedAddresses) -> (Self, LastLook) {
        let (observer, mut askers) = mpsc::channel::<oneshot::Sender<_>>(1);
        let collector = Collector { settings, effects, iterations: Rc::default() };
        let (for_askers, for_closing) = (collector.clone(), collector.clone());
        actix_rt::spawn(async move {
            while let Some(asker) = askers.recv().await {
                if let Some(snapshot) = for_askers.collect().await {
                    // The asker may have given up.
                    drop(asker.send(snapshot));
                }
            }
        });
        let at_closing = actix_rt::spawn(async move {
            for_closing.effects.began_closing.notified().await;
            for_closing.collect().await
        });
        (Self(observer), LastLook { collector, at_closing })
    }

    /// The run as it stands.
    pub async fn snapshot(&self) -> Option<Snapshot> {
        self.ask(self.0.reserve().await.ok()?).await
    }

    /// The same, for a thread that is outside any async runtime.
    pub fn blocking_snapshot(&self) -> Option<Snapshot> {
        let runtime = runtime::Builder::new_current_thread().build().expect("it opens no file and starts no thread");
        runtime.block_on(self.snapshot())
    }

    async fn ask(&self, place: mpsc::Permit<'_, oneshot::Sender<Snapshot>>) -> Option<Snapshot> {
        let (asker, answer) = oneshot::channel();
        place.send(asker);
        // A question that is sent just after the run's end stays in the channel, neither answered nor dropped.
        match select(answer, pin!(self.0.closed())).await {
            Either::Left((answer, _)) => answer.ok(),
            Either::Right(_) => None,
        }
    }
}

impl Collector {
    async fn collect(&self) -> Option<Snapshot> {
        let effects = &self.effects;
        let mut snapshot = Snapshot::new(self.settings.clone(), effects.now());
        for describer in effects.describers() {
            snapshot = describer.send(Describe(snapshot)).await.ok()?;
        }
        for (status, session) in snapshot.federates.iter_mut().zip(effects.statuses.borrow().iter()) {
            status.session = *session;
        }
        (snapshot.now, snapshot.signals) = (effects.now(), effects.signals());
        self.iterations.borrow_mut().observe(&mut snapshot);
        Some(snapshot)
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    #[test]
    fn a_question_that_is_under_way_as_the_run_ends_is_not_left_waiting() {
        let (sender, askers) = mpsc::channel(1);
        let observer = Observer(sender);
        let place = observer.0.try_reserve().unwrap();
        drop(askers);
        assert!(matches!(observer.ask(place).now_or_never(), Some(None)));
    }
}
