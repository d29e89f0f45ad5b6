//! What a run's summary says beside its verdict: how far it fell behind the clock, and which topics stayed empty.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use tagline_core::messages::Observation;
use tagline_protocol::native::quotable;
use tracing::warn;

/// A lag of this much draws the first warning, and each tenfold of it another.
const NOTICEABLE_LAG: Duration = Duration::from_millis(100);
/// Further topics go unwatched.
const MOST_TOPICS: usize = 1 << 16;

/// What is worth saying of a run, though it is no failure.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Remarks {
    worst_lag: Option<(Duration, Arc<str>)>,
    /// Each topic with its first subscriber, or with `None` once it has been published.
    topics: BTreeMap<String, Option<Arc<str>>>,
}

impl Remarks {
    /// In a real-time run, the longest that an event came after its time, and the native federate that had it.
    /// `None` if that was under a millisecond.
    pub fn worst_lag(&self) -> Option<(Duration, &str)> {
        self.worst_lag.as_ref().map(|(lag, federate)| (*lag, &**federate))
    }

    /// The HLA topics that were subscribed and never published, each with its first subscriber.
    pub fn unpublished_topics(&self) -> impl Iterator<Item = (&str, &str)> {
        self.topics.iter().filter_map(|(topic, subscriber)| Some((topic.as_str(), subscriber.as_deref()?)))
    }

    /// For a run in which federates that are not native can publish too, unseen.
    pub fn forget_topics(&mut self) {
        self.topics.clear();
    }

    pub(crate) fn note(&mut self, federate: &Arc<str>, observation: Observation) {
        match observation {
            Observation::Lag(lag) => self.note_lag(federate, lag),
            Observation::Published(topic) | Observation::Subscribed(topic)
                if self.topics.len() == MOST_TOPICS && !self.topics.contains_key(&topic) => {}
            Observation::Published(topic) => _ = self.topics.insert(topic, None),
            Observation::Subscribed(topic) => _ = self.topics.entry(topic).or_insert(Some(federate.clone())),
        }
    }

    fn note_lag(&mut self, federate: &Arc<str>, lag: Duration) {
        let magnitude = |lag: Duration| (lag.as_nanos() / NOTICEABLE_LAG.as_nanos()).checked_ilog10();
        let worst = self.worst_lag().map_or(Duration::ZERO, |(worst, _)| worst);
        if magnitude(lag) > magnitude(worst) {
            warn!("the run is falling behind the clock: {} had an event {lag:.1?} late", quotable(federate));
        }
        if lag > worst {
            self.worst_lag = Some((lag, federate.clone()));
        }
    }
}
