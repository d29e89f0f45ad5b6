//! Runs an async federate on the calling thread, for the interfaces that block.

use std::cell::Cell;
use std::future::poll_fn;
use std::io::{self, ErrorKind};
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::task::{Context, Poll, Wake, Waker};
use std::time::Duration;

use tokio::runtime::{self, Runtime};

use crate::{Error, Result};

/// Timers ring only inside the runtime, so it is entered after this many polls at the latest.
const MAX_POLLS_OUTSIDE: usize = 1000;

thread_local! {
    static IS_BLOCKING: Cell<bool> = const { Cell::new(false) };
    static SLEEPER: Cell<Option<Sleeper>> = const { Cell::new(None) };
}

/// A task that wants to hear of a signal, and whether the thread has slept since it was polled.
struct Sleeper {
    task: Waker,
    has_slept: bool,
}

/// The runtime goes straight back to sleep when a signal interrupts it, and leaves `errno` set. That alone may be old.
fn before_sleep() {
    let Some(Sleeper { task, has_slept }) = SLEEPER.take() else { return };
    if has_slept && io::Error::last_os_error().kind() == ErrorKind::Interrupted {
        task.wake();
    } else {
        SLEEPER.set(Some(Sleeper { task, has_slept: true }));
    }
}

/// Whether the future that is being polled has its thread to itself.
pub fn is_blocking() -> bool {
    IS_BLOCKING.get()
}

/// A runtime of one thread, which a federate on shared memory enters only to sleep.
pub struct Blocker {
    runtime: Runtime,
    polls_outside: usize,
    woken: Arc<Woken>,
    waker: Waker,
}

struct Woken(AtomicBool);

impl Wake for Woken {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        self.0.store(true, Relaxed);
    }
}

impl Blocker {
    /// Fails inside an async runtime, whose thread must not block.
    pub fn new() -> Result<Self> {
        if runtime::Handle::try_current().is_ok() {
            return Err(Error::Misuse(
                "the blocking interface cannot be used inside an async runtime; use the async one",
            ));
        }
        let runtime = runtime::Builder::new_current_thread().enable_all().on_thread_park(before_sleep).build();
        let runtime = runtime.map_err(Error::System)?;
        let woken = Arc::new(Woken(AtomicBool::new(false)));
        Ok(Self { runtime, polls_outside: 0, waker: woken.clone().into(), woken })
    }

    /// Says whether the federate has moved to shared memory. A socket is heard only inside the runtime.
    pub fn set_shared_memory(&mut self, is_shared: bool) {
        self.polls_outside = if is_shared { MAX_POLLS_OUTSIDE } else { 0 };
    }

    /// Runs `work` to its end.
    #[inline]
    pub fn block_on<T>(&self, work: impl Future<Output = T>) -> T {
        let mut work = pin!(work);
        match self.poll_outside(work.as_mut()) {
            Poll::Ready(result) => result,
            Poll::Pending => self.runtime.block_on(work),
        }
    }

    /// Runs `work` until it ends, or until a signal may have interrupted the thread's sleep.
    #[inline]
    pub fn block_until_signal<T>(&self, work: impl Future<Output = T>) -> Poll<T> {
        let mut work = pin!(work);
        let outcome = self.poll_outside(work.as_mut());
        if outcome.is_ready() {
            return outcome;
        }
        let mut has_waited = false;
        self.runtime.block_on(poll_fn(|task| {
            let was_interrupted = SLEEPER.take().is_none() && has_waited;
            let outcome = work.as_mut().poll(task);
            if outcome.is_ready() || was_interrupted {
                return Poll::Ready(outcome);
            }
            has_waited = true;
            SLEEPER.set(Some(Sleeper { task: task.waker().clone(), has_slept: false }));
            Poll::Pending
        }))
    }

    /// Polls `work` for as long as it wakes itself.
    #[inline]
    fn poll_outside<T>(&self, mut work: Pin<&mut impl Future<Output = T>>) -> Poll<T> {
        let _context = self.runtime.enter();
        for _ in 0..self.polls_outside {
            self.woken.0.store(false, Relaxed);
            IS_BLOCKING.set(true);
            let outcome = work.as_mut().poll(&mut Context::from_waker(&self.waker));
            IS_BLOCKING.set(false);
            if outcome.is_ready() || !self.woken.0.load(Relaxed) {
                return outcome;
            }
        }
        Poll::Pending
    }

    /// Runs `work` until it ends or `limit` has passed.
    pub fn block_within<T>(&self, limit: Duration, work: impl Future<Output = T>) -> Poll<T> {
        self.block_on(async { tokio::time::timeout(limit, work).await }).map_or(Poll::Pending, Poll::Ready)
    }

    /// Ends it without waiting for a name lookup that is under way, as dropping it would.
    pub fn abandon(self) {
        self.runtime.shutdown_background();
    }
}
