use std::ops::{Deref, DerefMut};
use std::pin::pin;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use super::{AsyncFederate, Core, Event, External};
use crate::{Blocker, Options, Result};

/// A tag federate that blocks its thread. It dereferences to [`Core`], which has the calls that never wait.
///
/// Dropping it reports it as failed, unless [`next_event`](Self::next_event) has returned `None`.
pub struct Federate {
    inner: AsyncFederate,
    blocker: Blocker,
}

impl Federate {
    /// Joins, and waits until everyone else has.
    pub fn join(options: Options) -> Result<Self> {
        let mut blocker = Blocker::new()?;
        let inner = blocker.block_on(AsyncFederate::join(options))?;
        blocker.set_shared_memory(inner.uses_shared_memory());
        Ok(Self { inner, blocker })
    }

    /// Ends the event in hand and waits for the next. `None` follows [`Event::Shutdown`].
    pub fn next_event(&mut self) -> Result<Option<Event>> {
        if self.inner.uses_shared_memory() {
            return self.blocker.block_on(self.inner.next_event());
        }
        // Entering the runtime costs about as much as an event that needs no waiting.
        let at_once = pin!(self.inner.next_event()).poll(&mut Context::from_waker(Waker::noop()));
        if let Poll::Ready(event) = at_once { event } else { self.blocker.block_on(self.inner.next_event()) }
    }

    /// As [`next_event`](Self::next_event), but `Pending` once `limit` has passed. Call it again to go on.
    pub fn next_event_within(&mut self, limit: Duration) -> Poll<Result<Option<Event>>> {
        self.blocker.block_within(limit, self.inner.next_event())
    }

    /// See [`AsyncFederate::external`].
    pub fn external(&mut self) -> Result<External> {
        self.inner.external()
    }

    /// See [`AsyncFederate::uses_shared_memory`].
    pub fn uses_shared_memory(&self) -> bool {
        self.inner.uses_shared_memory()
    }

    /// Leaves before the run's end. The others go on without it.
    pub fn resign(mut self) -> Result<()> {
        self.inner.write_resignation();
        self.blocker.block_on(self.inner.finish())
    }

    /// Leaves as failed, with a reason for the RTI's log.
    pub fn fail(mut self, reason: &str) -> Result<()> {
        self.write_failure(reason);
        self.blocker.block_on(self.inner.finish())
    }
}

impl Drop for Federate {
    fn drop(&mut self) {
        if self.inner.explain_drop() {
            // The RTI reports the federate if this fails.
            _ = self.blocker.block_on(self.inner.finish());
        }
    }
}

impl Deref for Federate {
    type Target = Core;

    fn deref(&self) -> &Core {
        &self.inner
    }
}

impl DerefMut for Federate {
    fn deref_mut(&mut self) -> &mut Core {
        &mut self.inner
    }
}
