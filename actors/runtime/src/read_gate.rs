//! Lets another thread hold back a run's input.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::task::{Context, Poll, Waker};

/// While it is closed, a run's connections finish their present turn of reading and begin no other.
/// The run goes on writing, and still answers its handle. It starts open.
#[derive(Clone, Default)]
pub struct ReadGate(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    is_closed: bool,
    waiter: Option<Waker>,
}

impl ReadGate {
    /// Closes or opens it, from any thread.
    pub fn set_closed(&self, is_closed: bool) {
        let mut state = self.state();
        state.is_closed = is_closed;
        if !is_closed && let Some(waiter) = state.waiter.take() {
            waiter.wake();
        }
    }

    /// Only the last task to call this is woken.
    pub(crate) fn poll_open(&self, task: &Context<'_>) -> Poll<()> {
        let mut state = self.state();
        if !state.is_closed {
            return Poll::Ready(());
        }
        state.waiter = Some(task.waker().clone());
        Poll::Pending
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
