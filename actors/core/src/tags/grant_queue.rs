//! When more grants are due than one turn should write, the rest wait in a queue while the sockets are read.
//!
//! Nobody waits while the RTI has time to spare. The grants that the last reports allowed go first: their sockets are
//! still in the cache, and a grant that waits widens as its upstreams move on.

use std::collections::VecDeque;

use tagline_protocol::FederateId;

/// About how many grants a turn writes before the sockets are read again.
const TURN_SIZE: usize = 32;
/// This part of each turn goes to those who have waited longest, so that nobody starves. A larger part would send out
/// grants faster than their answers come, and before they have widened.
const QUEUED_SHARE: usize = 8;

#[derive(Clone, Debug)]
pub struct GrantQueue {
    turn_size: usize,
    queue: VecDeque<FederateId>,
    /// By federate id.
    is_queued: Vec<bool>,
    /// How many more grants may go out without waiting.
    quota: usize,
}

impl Default for GrantQueue {
    fn default() -> Self {
        Self { turn_size: TURN_SIZE, queue: VecDeque::new(), is_queued: Vec::new(), quota: 0 }
    }
}

impl GrantQueue {
    pub fn begin(&mut self, federates: usize) {
        self.is_queued = vec![false; federates];
    }

    pub fn turn_size(&self) -> usize {
        self.turn_size
    }

    pub fn set_turn_size(&mut self, grants: usize) {
        self.turn_size = grants;
    }

    /// Sets the quota for the grants that this turn's reports allow.
    pub fn begin_turn(&mut self) {
        self.quota = self.turn_size - self.turn_size.div_ceil(QUEUED_SHARE);
    }

    /// Sets the quota for those in the queue.
    pub fn begin_queued(&mut self) {
        self.quota = self.turn_size.div_ceil(QUEUED_SHARE);
    }

    /// Whether `federate` may have its grant now. If not, it is in the queue.
    #[inline]
    pub fn admits(&mut self, federate: FederateId) -> bool {
        if self.quota > 0 {
            self.quota -= 1;
            return true;
        }
        if !self.is_queued[federate.index()] {
            self.is_queued[federate.index()] = true;
            self.queue.push_back(federate);
        }
        false
    }

    /// Who has waited longest, while the quota lasts.
    pub fn pop(&mut self) -> Option<FederateId> {
        if self.quota == 0 {
            return None;
        }
        let federate = self.queue.pop_front()?;
        self.is_queued[federate.index()] = false;
        Some(federate)
    }

    pub fn contains(&self, federate: FederateId) -> bool {
        self.is_queued[federate.index()]
    }

    pub fn is_empty(&self) -> bool {
        self.queue.is_empty()
    }
}
