//! Waits for the async client without the GIL, and lets Ctrl-C end the wait.

use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::task::Poll;
use std::time::Duration;

use pyo3::exceptions::PyTimeoutError;
use pyo3::prelude::*;
use tagline_client::Blocker;
use tokio::time::{Instant, Sleep, sleep};

use crate::errors::exception;
use crate::time::Nanoseconds;

/// A signal interrupts a sleep. One that comes just before the sleep, or to another thread, is found by a timer, whose
/// period doubles between these two while a wait lasts.
const FIRST_SIGNAL_PERIOD: Duration = Duration::from_secs(1);
const LAST_SIGNAL_PERIOD: Duration = Duration::from_secs(16);
/// A wait that is woken this often may be awake when a signal comes, so its timer rings after the short period.
const BUSY_POLLS: u32 = 8;
const BUSY_SIGNAL_PERIOD: Duration = Duration::from_millis(50);

pub struct Waiter {
    /// One timer serves every wait, since setting a new one costs a system call.
    signal_check: Pin<Box<Sleep>>,
    blocker: Blocker,
}

impl Waiter {
    pub fn new() -> PyResult<Self> {
        let blocker = Blocker::new().map_err(exception)?;
        let signal_check = blocker.block_on(poll_fn(|_| Poll::Ready(Box::pin(sleep(FIRST_SIGNAL_PERIOD)))));
        Ok(Self { signal_check, blocker })
    }

    pub fn set_shared_memory(&mut self, is_shared: bool) {
        self.blocker.set_shared_memory(is_shared);
    }

    /// Runs `work` to its end, or drops it if a signal's handler raises.
    pub fn wait<T: Send>(&mut self, py: Python<'_>, work: impl Future<Output = PyResult<T>> + Send) -> PyResult<T> {
        let Self { signal_check, blocker } = self;
        let mut work = pin!(work);
        let mut next_period = FIRST_SIGNAL_PERIOD;
        let result = loop {
            let mut polls = 0;
            let turn = poll_fn(|task| {
                if let Poll::Ready(result) = work.as_mut().poll(task) {
                    return Poll::Ready(Some(result));
                }
                polls += 1;
                if polls == BUSY_POLLS {
                    let due = signal_check.deadline().min(Instant::now() + BUSY_SIGNAL_PERIOD);
                    signal_check.as_mut().reset(due);
                }
                signal_check.as_mut().poll(task).map(|()| None)
            });
            match py.detach(|| blocker.block_until_signal(turn)) {
                Poll::Ready(Some(result)) => break result,
                Poll::Ready(None) => {
                    signal_check.as_mut().reset(Instant::now() + next_period);
                    next_period = (2 * next_period).min(LAST_SIGNAL_PERIOD);
                }
                Poll::Pending => {}
            }
            if let Err(raised) = py.check_signals() {
                break Err(raised);
            }
        };
        if next_period > FIRST_SIGNAL_PERIOD {
            signal_check.as_mut().reset(Instant::now() + FIRST_SIGNAL_PERIOD);
        }
        result
    }

    /// Dropping it would wait for a name lookup that is under way.
    pub fn abandon(self) {
        self.blocker.abandon();
    }
}

/// The client's `work`, with its errors as exceptions and an optional limit in real time.
pub async fn within<T>(
    timeout: Option<Nanoseconds>,
    work: impl Future<Output = tagline_client::Result<T>>,
) -> PyResult<T> {
    let result = match timeout.map(Duration::from) {
        None => work.await,
        Some(limit) => tokio::time::timeout(limit, work)
            .await
            .map_err(|_| PyTimeoutError::new_err(format!("nothing came within {limit:?}")))?,
    };
    result.map_err(exception)
}
