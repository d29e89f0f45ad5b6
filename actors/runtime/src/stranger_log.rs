//! The log of a listener's dealings with connections that belong to no federation.

use std::cell::RefCell;
use std::fmt;
use std::rc::Rc;

use tagline_core::LogLimiter;
use tokio::time::{Instant, sleep_until};

/// A [`LogLimiter`] with a clock, shared by the tasks of one listener.
#[derive(Clone)]
pub struct StrangerLog {
    limiter: Rc<RefCell<LogLimiter>>,
    epoch: Instant,
}

impl StrangerLog {
    pub fn new() -> Self {
        Self { limiter: Rc::default(), epoch: Instant::now() }
    }

    pub fn warn(&self, line: fmt::Arguments<'_>) {
        let mut limiter = self.limiter.borrow_mut();
        let summary_was_due = limiter.deadline();
        limiter.warn(self.epoch.elapsed(), line);
        if summary_was_due.is_none()
            && let Some(due) = limiter.deadline()
        {
            let log = self.clone();
            actix_rt::spawn(async move {
                sleep_until(log.epoch + due).await;
                log.limiter.borrow_mut().settle(log.epoch.elapsed());
            });
        }
    }
}
