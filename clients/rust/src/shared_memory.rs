//! Shared memory in place of TCP, and how to wait on it: poll briefly, yielding the core each time, and then sleep.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use tagline_dead_peer::DeadPeerTimer;
use tagline_shared_memory::{Density, LONGEST_GAP, SharedStream, may_poll, yield_core};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

use crate::blocker;
use crate::flusher::DeferredWrite;
use crate::link::Stream;

/// A wait polls this many times, which lets as many other processes have the core. Sleeping would cost about as much.
/// In dense traffic it also polls for as long as a gap can be.
const MIN_POLLS: u32 = 8;
/// Each wait that polled in vain doubles the number of waits that sleep at once, up to this.
const MAX_SKIPPED_WAITS: u32 = 64;

pub struct SharedMemory {
    stream: SharedStream,
    wait: Wait,
    /// Of the waits.
    density: Density,
    /// How many of the next waits sleep at once, and how many did after the last failure.
    to_skip: u32,
    last_skipped: u32,
}

#[derive(Clone, Copy)]
enum Wait {
    None,
    Polling { until: Instant, polls: u32 },
    Sleeping,
}

impl SharedMemory {
    pub fn new(stream: SharedStream) -> Self {
        Self { stream, wait: Wait::None, density: Density::new(Instant::now()), to_skip: 0, last_skipped: 0 }
    }

    #[inline]
    fn poll<T>(&mut self, task: &mut Context<'_>, mut attempt: impl FnMut(&mut SharedStream) -> Poll<T>) -> Poll<T> {
        let mut outcome = attempt(&mut self.stream);
        if outcome.is_pending() {
            if !self.poll_briefly() {
                self.stream.sleep(task);
                return Poll::Pending;
            }
            outcome = attempt(&mut self.stream);
        }
        if outcome.is_pending() {
            // The other direction, or another task on this thread, gets its turn.
            task.waker().wake_by_ref();
            return Poll::Pending;
        }
        if let Wait::Polling { .. } = self.wait {
            self.last_skipped /= 2;
        }
        self.wait = Wait::None;
        outcome
    }

    /// Returns false if this wait is to sleep. A thread that has other tasks polls once.
    fn poll_briefly(&mut self) -> bool {
        let (mut now, has_thread_to_itself) = (Instant::now(), blocker::is_blocking());
        if let Wait::None = self.wait {
            self.wait = self.begin_wait(now);
        }
        let Wait::Polling { until, polls } = &mut self.wait else { return false };
        while (now < *until || *polls < MIN_POLLS) && may_poll(now) {
            now = yield_core(now);
            *polls += 1;
            if !has_thread_to_itself || self.stream.take_readiness() {
                return true;
            }
        }
        self.to_skip = self.last_skipped;
        self.last_skipped = (2 * self.last_skipped).clamp(1, MAX_SKIPPED_WAITS);
        self.wait = Wait::Sleeping;
        false
    }

    fn begin_wait(&mut self, now: Instant) -> Wait {
        let until = if self.density.note(now) { now + LONGEST_GAP } else { now };
        if self.to_skip == 0 {
            return Wait::Polling { until, polls: 0 };
        }
        self.to_skip -= 1;
        Wait::Sleeping
    }
}

impl AsyncRead for SharedMemory {
    fn poll_read(self: Pin<&mut Self>, task: &mut Context<'_>, into: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        self.get_mut().poll(task, |stream| stream.try_read(into))
    }
}

impl AsyncWrite for SharedMemory {
    fn poll_write(self: Pin<&mut Self>, task: &mut Context<'_>, from: &[u8]) -> Poll<io::Result<usize>> {
        self.get_mut().poll(task, |stream| stream.try_write(&[IoSlice::new(from)]))
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.get_mut().stream.close();
        Poll::Ready(Ok(()))
    }
}

impl Stream for SharedMemory {
    fn may_have_input(&mut self) -> bool {
        self.stream.is_readable()
    }

    /// A write costs no more than deferring it would.
    fn deferred_write(&self) -> Option<DeferredWrite> {
        None
    }

    fn dead_peer_timer(&self, _: Duration) -> io::Result<Option<DeadPeerTimer>> {
        Ok(None)
    }

    fn poll_dead(&self, _: &mut DeadPeerTimer, _: &mut Context<'_>) -> bool {
        false
    }
}
