//! A message is of no use to its receiver before the grant that covers it, and that grant is seldom far behind. Sent
//! alone, the message would cost a write, wake two threads and draw out a NET. So it waits, for a limited time.

use std::time::Duration;

use tagline_protocol::FederateId;

use super::grant_queue::GrantQueue;
use super::run::Run;
use crate::{DirtySet, Effects};

/// How long a message may wait for its grant.
const LONGEST_WAIT: Duration = Duration::from_millis(10);

#[derive(Clone, Debug, Default)]
pub struct FlushTimer {
    /// The federates whose outbox waits for a grant.
    waiting: DirtySet,
    due: Option<Duration>,
}

impl FlushTimer {
    pub fn add(&mut self, federate: FederateId, effects: &impl Effects) {
        self.waiting.mark(federate);
        if self.due.is_none() {
            self.due = Some(effects.now().uptime + LONGEST_WAIT);
        }
    }

    pub fn deadline(&self) -> Option<Duration> {
        self.due
    }

    /// Sends the outboxes that have waited long enough, but for those whose grant is about to go out.
    pub fn flush_if_due<B>(&mut self, run: &mut Run<B>, grant_queue: &GrantQueue, effects: &mut impl Effects) {
        if self.due.is_none_or(|due| due > effects.now().uptime) {
            return;
        }
        for &federate in self.waiting.listed() {
            if !grant_queue.contains(federate) {
                run[federate].deliver(None, effects);
            }
        }
        self.waiting.clear();
        self.due = None;
    }
}
