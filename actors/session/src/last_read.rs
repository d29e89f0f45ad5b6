//! How long a session is read after its federate's process has failed.

use std::mem;

/// More than the sockets of a dead process can hold. A child that writes on is not waited for beyond this.
const MAX_BYTES: usize = 64 << 20;

/// Whether the RTI has caught up with all that a failed process had sent.
#[derive(Clone, Debug)]
pub struct LastRead {
    /// Whether input may have waited unread since the last check.
    was_behind: bool,
    bytes: usize,
}

impl Default for LastRead {
    /// The first check only begins the wait.
    fn default() -> Self {
        Self { was_behind: true, bytes: 0 }
    }
}

impl LastRead {
    pub fn note_read(&mut self, bytes: usize, more_waiting: bool) {
        self.bytes = self.bytes.saturating_add(bytes);
        // An empty read only waits for its turn, which light traffic too has to do now and then.
        self.was_behind |= more_waiting && bytes > 0;
    }

    /// Whether no input has waited since the last check. `is_behind` says whether some may wait now.
    pub fn check(&mut self, is_behind: bool) -> bool {
        let was_behind = mem::replace(&mut self.was_behind, is_behind);
        !was_behind && !is_behind || self.bytes > MAX_BYTES
    }
}
