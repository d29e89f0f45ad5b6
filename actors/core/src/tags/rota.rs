//! When more grants are due than one turn should write, the rest wait in line while the sockets are read.
//!
//! Nobody waits while the RTI has time to spare. The grants that the last reports allowed go first:
//! their sockets are still in the cache, and a grant that waits widens as its upstreams move on.

use std::collections::VecDeque;
use std::mem;

use tagline_protocol::FederateId;

#[derive(Clone, Debug, Default)]
pub struct Rota {
    line: VecDeque<FederateId>,
    in_line: Vec<bool>,
    /// How many more grants may go out without waiting.
    quota: usize,
}

impl Rota {
    pub fn new(federates: usize) -> Self {
        Self { line: VecDeque::new(), in_line: vec![false; federates], quota: 0 }
    }

    pub fn allow(&mut self, grants: usize) {
        self.quota = grants;
    }

    /// Whether `federate` may have its grant now. If not, it is in line.
    #[inline]
    pub fn admits(&mut self, federate: FederateId) -> bool {
        let admitted = self.quota > 0;
        if admitted {
            self.quota -= 1;
        } else if !mem::replace(&mut self.in_line[federate.index()], true) {
            self.line.push_back(federate);
        }
        admitted
    }

    /// Who has waited longest, while the quota lasts.
    pub fn call_next(&mut self) -> Option<FederateId> {
        let next = if self.quota > 0 { self.line.pop_front() } else { None };
        next.inspect(|federate| self.in_line[federate.index()] = false)
    }

    pub fn holds(&self, federate: FederateId) -> bool {
        self.in_line[federate.index()]
    }

    pub fn is_empty(&self) -> bool {
        self.line.is_empty()
    }
}
