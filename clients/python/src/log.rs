//! Queues the RTI's log for Python's `logging`. The RTI's threads never wait for the GIL.

use std::fmt::{self, Write};
use std::mem;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};

use pyo3::prelude::*;
use tracing::field::Field;
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::filter::LevelFilter;
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};

/// More lines than the largest federation's joining writes.
const MAX_QUEUED: usize = 1 << 17;

/// A level as `logging` numbers it, and the text.
type Line = (u8, String);

struct Log {
    queue: Vec<Line>,
    /// Lines for which the queue had no room since it was last taken.
    dropped: u64,
}

static LOG: Mutex<Log> = Mutex::new(Log { queue: Vec::new(), dropped: 0 });
static QUEUED: Condvar = Condvar::new();

struct ToQueue;

impl<S: Subscriber> Layer<S> for ToQueue {
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        let level = match *event.metadata().level() {
            Level::ERROR => 40,
            Level::WARN => 30,
            Level::INFO => 20,
            _ => 10,
        };
        let mut text = String::new();
        event.record(&mut |_: &Field, message: &dyn fmt::Debug| _ = write!(text, "{message:?}"));
        let mut log = log();
        if log.queue.len() < MAX_QUEUED {
            log.queue.push((level, text));
            QUEUED.notify_one();
        } else {
            log.dropped += 1;
        }
    }
}

pub fn capture() {
    drop(tracing::subscriber::set_global_default(
        tracing_subscriber::registry().with(ToQueue).with(LevelFilter::DEBUG),
    ));
}

fn log() -> MutexGuard<'static, Log> {
    LOG.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Blocks until there is something to take.
#[pyfunction]
pub fn await_log(py: Python<'_>) {
    py.detach(|| drop(QUEUED.wait_while(log(), |log| log.queue.is_empty())));
}

/// The level and text of each line since the last call.
#[pyfunction]
pub fn take_log() -> Vec<Line> {
    let mut log = log();
    let mut lines = mem::take(&mut log.queue);
    let dropped = mem::take(&mut log.dropped);
    if dropped > 0 {
        lines.push((30, format!("the log was not read in time; lines dropped: {dropped}")));
    }
    lines
}
