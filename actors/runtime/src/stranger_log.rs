//! The log of a server's dealings with connections that belong to no federation.

use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tagline_core::LogLimiter;
use tokio::time::{Instant, sleep_until};

/// A [`LogLimiter`] with a clock. Its clones share the limit.
#[derive(Clone)]
pub struct StrangerLog {
    limiter: Arc<Mutex<LogLimiter>>,
    epoch: Instant,
}

impl StrangerLog {
    pub fn new() -> Self {
        Self { limiter: Arc::default(), epoch: Instant::now() }
    }

    pub fn warn(&self, line: fmt::Arguments<'_>) {
        let mut limiter = self.limiter();
        let summary_was_due = limiter.deadline();
        limiter.warn(self.epoch.elapsed(), line);
        if summary_was_due.is_none()
            && let Some(due) = limiter.deadline()
        {
            let log = self.clone();
            actix_rt::spawn(async move {
                sleep_until(log.epoch + due).await;
                log.limiter().settle(log.epoch.elapsed());
            });
        }
    }

    fn limiter(&self) -> MutexGuard<'_, LogLimiter> {
        self.limiter.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
