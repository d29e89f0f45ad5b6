//! A message is of no use to its receiver before the grant that covers it, and that grant is seldom
//! far behind. Sent alone, the message would cost a write, wake two threads and draw out a NET.

use std::time::Duration;

use tagline_protocol::FederateId;

use super::{Frontier, Scheduler, Touched};
use crate::Post;

/// How long a message may wait for its grant.
const LONGEST_WAIT: Duration = Duration::from_millis(10);

/// The federates with parcels that wait for a grant.
#[derive(Clone, Debug, Default)]
pub struct Cork {
    waiting: Touched,
    pub due: Option<Duration>,
}

impl Cork {
    pub fn new(federates: usize) -> Self {
        Self { waiting: Touched::new(federates), due: None }
    }

    pub fn add(&mut self, federate: FederateId, post: &impl Post) {
        self.waiting.mark(federate);
        self.due.get_or_insert_with(|| post.now().uptime + LONGEST_WAIT);
    }
}

impl<F: Frontier> Scheduler<F> {
    pub(super) fn pull_cork(&mut self, post: &mut impl Post) {
        if self.cork.due.take_if(|&mut due| due <= post.now().uptime).is_some() {
            for &federate in self.cork.waiting.listed().iter().filter(|&&federate| !self.rota.holds(federate)) {
                self.members[federate.index()].deliver(None, post);
            }
            self.cork.waiting.clear();
        }
    }
}
