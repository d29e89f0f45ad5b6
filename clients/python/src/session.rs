//! What both kinds of federate share: joining, use by one thread at a time, and leaving.

use std::sync::{Mutex, MutexGuard};

use pyo3::exceptions::{PyBaseException, PySystemExit};
use pyo3::prelude::*;
use tagline_client::Result;

use crate::errors::{UsageError, exception};
use crate::time::Nanoseconds;
use crate::waiter::{Waiter, within};

/// An async federate of the Rust client.
pub trait Client: Send + Sized {
    /// Its place in logical time, which can still be read after it has left.
    type Clock: Copy;

    fn clock(&self) -> Self::Clock;

    fn uses_shared_memory(&self) -> bool;

    /// Resigns, or fails for the given reason.
    fn leave(self, failure: Option<&str>) -> impl Future<Output = Result<()>> + Send;
}

pub struct Session<C: Client>(Mutex<State<C>>);

enum State<C: Client> {
    Joined(C, Waiter),
    Left(C::Clock),
}

impl<C: Client> Session<C> {
    pub fn join(py: Python<'_>, joining: impl Future<Output = Result<C>> + Send) -> PyResult<Self> {
        let mut waiter = Waiter::new()?;
        match waiter.wait(py, within(None, joining)) {
            Ok(client) => {
                waiter.set_shared_memory(client.uses_shared_memory());
                Ok(Self(Mutex::new(State::Joined(client, waiter))))
            }
            Err(error) => {
                waiter.abandon();
                Err(error)
            }
        }
    }

    /// Makes a call that may wait.
    pub fn with<T>(&self, call: impl FnOnce(&mut C, &mut Waiter) -> PyResult<T>) -> PyResult<T> {
        match &mut *self.lock()? {
            State::Joined(client, waiter) => call(client, waiter),
            State::Left(_) => Err(UsageError::new_err("the federate has left the federation")),
        }
    }

    /// Makes a call that never waits.
    pub fn call<T>(&self, call: impl FnOnce(&mut C) -> Result<T>) -> PyResult<T> {
        self.with(|client, _| call(client).map_err(exception))
    }

    pub fn clock(&self) -> PyResult<C::Clock> {
        Ok(match &*self.lock()? {
            State::Joined(client, _) => client.clock(),
            State::Left(clock) => *clock,
        })
    }

    pub fn has_left(&self) -> PyResult<bool> {
        Ok(matches!(*self.lock()?, State::Left(_)))
    }

    /// Does nothing if it has left already.
    pub fn leave(&self, py: Python<'_>, failure: Option<&str>) -> PyResult<()> {
        let left = State::Left(self.clock()?);
        let State::Joined(client, mut waiter) = std::mem::replace(&mut *self.lock()?, left) else { return Ok(()) };
        // An RTI that does not answer must not keep the user from seeing their own exception.
        let patience = failure.map(|_| FAILURE_PATIENCE);
        waiter.wait(py, within(patience, client.leave(failure)))
    }

    /// Leaves at the end of a `with` block, as failed if an exception ended the block.
    pub fn exit(&self, py: Python<'_>, raised: Option<&Bound<'_, PyBaseException>>) -> PyResult<()> {
        let Some(raised) = raised.filter(|raised| !is_successful_exit(raised)) else { return self.leave(py, None) };
        // If the reason cannot be sent, the closed connection still says that the federate failed.
        drop(self.leave(py, Some(&PyErr::from_value(raised.clone().into_any()).to_string())));
        Ok(())
    }

    /// Blocking here with the GIL held would deadlock with the thread that waits.
    fn lock(&self) -> PyResult<MutexGuard<'_, State<C>>> {
        self.0
            .try_lock()
            .map_err(|_| UsageError::new_err("the federate is waiting in another call; use it from one thread"))
    }
}

const FAILURE_PATIENCE: Nanoseconds = Nanoseconds(2_000_000_000);

/// `sys.exit()` or `sys.exit(0)`.
fn is_successful_exit(raised: &Bound<'_, PyBaseException>) -> bool {
    let is_success = |code: Bound<'_, PyAny>| matches!(code.extract::<Option<i64>>(), Ok(None | Some(0)));
    raised.is_instance_of::<PySystemExit>() && raised.getattr("code").is_ok_and(is_success)
}
