//! Keeps the thread awake through dense traffic. With one message in flight, waking a sleeping
//! thread costs more than all else that the RTI does for it.
//!
//! While it is awake, one task polls the thread's shared memory, so that federates need no system call to be heard.

use std::cell::{Cell, RefCell};
use std::sync::atomic::{AtomicU64, Ordering};
use std::task::{Context, Waker};
use std::time::{Duration, Instant};

use foldhash::HashMap;
use tagline_shared_memory::{Density, LONGEST_GAP, SharedStream, Watch, may_poll, yield_core};

/// A stream that has been quiet for this long is no longer polled, so polling costs nothing for idle federates.
const QUIET: Duration = Duration::from_millis(5);

/// One federation's recent reads.
pub struct BusyPoll(RefCell<Density>);

impl BusyPoll {
    pub fn new(epoch: Instant) -> Self {
        Self(RefCell::new(Density::new(epoch)))
    }

    pub fn last_read(&self) -> Instant {
        self.0.borrow().last()
    }

    pub fn note_read(&self) {
        let now = Instant::now();
        if self.0.borrow_mut().note(now) && may_poll(now) {
            let is_spinning = LAST_DENSE_READ.replace(Some(now)).is_some();
            if !is_spinning {
                actix_rt::spawn(Spinner.run());
            }
        }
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
                if now > last_read + LONGEST_GAP {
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
