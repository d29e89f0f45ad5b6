//! Shared memory in place of TCP, and how to wait on it: poll briefly, yielding the core each time, and then sleep.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use tagline_dead_peer::DeadPeerTimer;
use tagline_shared_memory::{SharedStream, Yielder};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

use crate::flusher::DeferredWrite;
use crate::link::Stream;

/// A poll that comes this long after the one before has let others run, at the cost of two context switches.
const SWITCH: Duration = Duration::from_nanos(1500);
/// After this many polls that let others run, or this many that did not, sleeping would have been cheaper.
const MAX_SWITCHES: u32 = 6;
const MAX_QUICK_POLLS: u32 = 100;
/// Each wait that polled in vain doubles the number of waits that sleep at once, up to this.
const MAX_SKIPPED_WAITS: u32 = 64;

fn tune(name: &str, default: u32) -> u32 {
    std::env::var(name).ok().map_or(default, |v| v.parse().unwrap())
}
static T: std::sync::LazyLock<[u32; 3]> = std::sync::LazyLock::new(|| {
    [tune("T_SW", MAX_SWITCHES), tune("T_Q", MAX_QUICK_POLLS), tune("T_SKIP", MAX_SKIPPED_WAITS)]
});

pub struct SharedMemory {
    stream: SharedStream,
    wait: Wait,
    yielder: Yielder,
    /// How many of the next waits sleep at once, and how many did after the last failure.
    to_skip: u32,
    last_skipped: u32,
}

#[derive(Clone, Copy)]
enum Wait {
    None,
    Polling { last_poll: Option<Instant>, switches: u32, quick_polls: u32 },
    Sleeping,
}

impl SharedMemory {
    pub fn new(stream: SharedStream) -> Self {
        Self { stream, wait: Wait::None, yielder: Yielder::default(), to_skip: 0, last_skipped: 0 }
    }

    #[inline]
    fn poll<T>(&mut self, task: &mut Context<'_>, mut attempt: impl FnMut(&mut SharedStream) -> Poll<T>) -> Poll<T> {
        let mut outcome = attempt(&mut self.stream);
        if outcome.is_pending() {
            if !self.yield_or_give_up() {
                self.stream.sleep(task);
                return Poll::Pending;
            }
            outcome = attempt(&mut self.stream);
        }
        if outcome.is_pending() {
            // Other tasks on this thread get their turns between the polls.
            task.waker().wake_by_ref();
            return Poll::Pending;
        }
        if let Wait::Polling { .. } = self.wait {
            self.last_skipped /= 2;
        }
        self.wait = Wait::None;
        outcome
    }

    /// Yields the core and returns true, unless this wait is to sleep.
    fn yield_or_give_up(&mut self) -> bool {
        if let Wait::None = self.wait {
            self.wait = self.begin_wait();
        }
        let Wait::Polling { last_poll, switches, quick_polls } = &mut self.wait else { return false };
        let before = Instant::now();
        if *switches >= T[0] || *quick_polls >= T[1] || !self.yielder.may_poll(before) {
            self.to_skip = self.last_skipped;
            self.last_skipped = (2 * self.last_skipped).clamp(1, T[2]);
            self.wait = Wait::Sleeping;
            return false;
        }
        let after = self.yielder.yield_core(before);
        if after - last_poll.replace(after).unwrap_or(before) > SWITCH {
            *switches += 1;
        } else {
            *quick_polls += 1;
        }
        true
    }

    fn begin_wait(&mut self) -> Wait {
        if self.to_skip == 0 {
            return Wait::Polling { last_poll: None, switches: 0, quick_polls: 0 };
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
