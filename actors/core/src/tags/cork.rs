//! A message is of no use to its receiver before the grant that covers it, and that grant is seldom
//! far behind. Sent alone, the message would cost a write, wake two threads and draw out a NET.

use std::time::Duration;

use tagline_protocol::FederateId;

use super::{BoundsSolver, TagScheduler};
use crate::{DirtySet, Effects};

/// How long a message may wait for its grant.
const LONGEST_WAIT: Duration = Duration::from_millis(10);

/// The federates with parcels that wait for a grant.
#[derive(Clone, Debug, Default)]
pub struct Cork {
    waiting: DirtySet,
    pub due: Option<Duration>,
}

impl Cork {
    pub fn new(federates: usize) -> Self {
        Self { waiting: DirtySet::new(federates), due: None }
    }

    pub fn add(&mut self, federate: FederateId, effects: &impl Effects) {
        self.waiting.mark(federate);
        self.due.get_or_insert_with(|| effects.now().uptime + LONGEST_WAIT);
    }
}

impl<F: BoundsSolver> TagScheduler<F> {
    pub(super) fn pull_cork(&mut self, effects: &mut impl Effects) {
        if self.cork.due.take_if(|&mut due| due <= effects.now().uptime).is_some() {
            for &federate in self.cork.waiting.listed().iter().filter(|&&federate| !self.rota.holds(federate)) {
                self.members[federate.index()].deliver(None, effects);
            }
            self.cork.waiting.clear();
        }
    }
}
