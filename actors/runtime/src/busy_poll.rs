//! Keeps the thread awake through dense traffic. With one message in flight, waking a sleeping
//! thread costs more than all else that the RTI does for it.
//!
//! While it is awake, one task polls the thread's shared memory, so that federates need no system call to be heard.

use std::cell::{Cell, RefCell};
use std::sync::atomic::{AtomicU64, Ordering};
use std::task::{Context, Waker};
use std::time::{Duration, Instant};

use foldhash::HashMap;
use tagline_shared_memory::{SharedStream, Watch, may_poll, yield_core};

/// How long to keep polling after the last read.
const SPIN: Duration = Duration::from_micros(100);
/// Traffic is dense while its reads are no further apart than this.
const GAP: Duration = Duration::from_micros(300);
/// A longer silence cancels this many times as much dense time. The bursts of a federation that keeps to real time
/// then never add up, and a flat-out run that is preempted goes on polling.
const SILENCE_WEIGHT: u32 = 2;
/// Polling needs this much dense time, and no more than the second amount is remembered.
const LEAST_DENSE_TIME: Duration = Duration::from_millis(2);
const MOST_DENSE_TIME: Duration = Duration::from_millis(12);
/// A stream that has been quiet for this long is no longer polled, so polling costs nothing for idle federates.
const QUIET: Duration = Duration::from_millis(5);

/// One federation's recent reads.
pub struct BusyPoll {
    dense_time: Cell<Duration>,
    last_read: Cell<Instant>,
}

impl BusyPoll {
    pub fn new(epoch: Instant) -> Self {
        Self { dense_time: Cell::default(), last_read: Cell::new(epoch) }
    }

    pub fn last_read(&self) -> Instant {
        self.last_read.get()
    }

    pub fn note_read(&self) {
        let now = Instant::now();
        if self.is_dense_at(now) && may_poll(now) {
            let is_spinning = LAST_DENSE_READ.replace(Some(now)).is_some();
            if !is_spinning {
                actix_rt::spawn(Spinner.run());
            }
        }
    }

    /// Counts a read at `now`, and says whether another is likely to follow soon.
    fn is_dense_at(&self, now: Instant) -> bool {
        let silence = now - self.last_read.replace(now);
        let dense_time = if silence > GAP {
            self.dense_time.get().saturating_sub(SILENCE_WEIGHT * silence)
        } else {
            (self.dense_time.get() + silence).min(MOST_DENSE_TIME)
        };
        self.dense_time.set(dense_time);
        dense_time > LEAST_DENSE_TIME
    }
}

/// Tells apart the streams that are polled.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct StreamId(u64);

impl StreamId {
    pub fn new() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        Self(NEXT.fetch_add(1, Ordering::Relaxed))
    }
}

struct Polled {
    watch: Watch,
    task: Waker,
    since: Instant,
}

thread_local! {
    /// Set while the thread has a spinner. Federations that share a thread need only one.
    static LAST_DENSE_READ: Cell<Option<Instant>> = const { Cell::new(None) };
    static POLLED: RefCell<HashMap<StreamId, Polled>> = RefCell::default();
}

/// Has `task` woken when the stream can go on: by the spinner if there is one, or else by the peer.
#[inline]
pub fn wait_for(id: StreamId, stream: &mut SharedStream, task: &mut Context<'_>) {
    let Some(since) = LAST_DENSE_READ.get() else { return stream.sleep(task) };
    let polled = Polled { watch: stream.watch(task), task: task.waker().clone(), since };
    POLLED.with_borrow_mut(|all| all.insert(id, polled));
}

/// Wakes the tasks whose streams can go on, and returns whether there were any.
fn wake_ready_streams(now: Instant) -> bool {
    let mut has_woken = false;
    POLLED.with_borrow_mut(|all| {
        all.retain(|_, polled| {
            let is_quiet = now > polled.since + QUIET;
            let is_ready = if is_quiet { !polled.watch.hand_to_peer() } else { polled.watch.is_ready() };
            if is_ready {
                polled.task.wake_by_ref();
                has_woken = true;
            }
            !is_ready && !is_quiet
        });
    });
    has_woken
}

struct Spinner;

impl Spinner {
    async fn run(self) {
        let mut had_socket_input = false;
        while let Some(last_read) = LAST_DENSE_READ.get() {
            let mut has_woken = wake_ready_streams(last_read);
            if !has_woken && !had_socket_input {
                let now = Instant::now();
                if now > last_read + SPIN {
                    return;
                }
                // A federate may need this core.
                yield_core(now);
                has_woken = wake_ready_streams(last_read);
            }
            // Runs the other tasks, and makes the runtime poll its sockets without sleeping.
            tokio::task::yield_now().await;
            had_socket_input = !has_woken && LAST_DENSE_READ.get() != Some(last_read);
        }
    }
}

impl Drop for Spinner {
    fn drop(&mut self) {
        LAST_DENSE_READ.set(None);
        // This fails only while the thread is ending.
        _ = POLLED.try_with(|all| {
            for (_, polled) in all.borrow_mut().drain() {
                if !polled.watch.hand_to_peer() {
                    polled.task.wake();
                }
            }
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Whether the last of these reads is dense. Each is given as the microseconds since the one before.
    fn ends_dense(silences: impl IntoIterator<Item = u64>) -> bool {
        let mut now = Instant::now();
        let (traffic, mut is_dense) = (BusyPoll::new(now), false);
        for silence in silences {
            now += Duration::from_micros(silence);
            is_dense = traffic.is_dense_at(now);
        }
        is_dense
    }

    #[test]
    fn a_flat_out_run_polls_through_a_short_stall_and_a_real_time_one_never_does() {
        let flat_out = || std::iter::repeat_n(10, 100_000);
        assert!(ends_dense(flat_out().chain([3_000])));
        assert!(!ends_dense(flat_out().chain([6_000, 10])));
        assert!(!ends_dense([500, 100, 100, 100, 100, 100].repeat(1000)));
    }
}
