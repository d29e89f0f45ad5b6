//! Lets a busy federate defer a write, which costs far more than a quick event does.
//!
//! Its next event may take any time, or even wait for what the write would cause. So one thread, the
//! flusher, sends whatever the federate has not taken back within a millisecond.

use std::io::{self, ErrorKind, Write};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;
use std::{mem, thread};

const FLUSH_PERIOD: Duration = Duration::from_millis(1);
/// Beyond this a write is cheap enough per byte.
const MAX_DEFERRED: usize = 32 << 10;

/// The writes for the flusher's next pass. `None` while its thread is not running.
static SCHEDULED: Mutex<Option<Vec<Arc<Mutex<Unsent>>>>> = Mutex::new(None);

/// Bytes that the flusher sends, unless the federate takes them back first.
pub struct DeferredWrite(Arc<Mutex<Unsent>>);

struct Unsent {
    writer: Box<dyn Write + Send>,
    bytes: Vec<u8>,
    is_scheduled: bool,
}

impl DeferredWrite {
    /// The writer must not block.
    pub fn new(writer: impl Write + Send + 'static) -> Self {
        Self(Arc::new(Mutex::new(Unsent { writer: Box::new(writer), bytes: Vec::new(), is_scheduled: false })))
    }

    /// Takes all of `out`, or returns false.
    pub fn append(&self, out: &mut Vec<u8>) -> bool {
        let mut unsent = lock(&self.0);
        if unsent.bytes.len() + out.len() > MAX_DEFERRED {
            return false;
        }
        if !unsent.is_scheduled && self.schedule().is_err() {
            return false;
        }
        unsent.is_scheduled = true;
        unsent.bytes.append(out);
        true
    }

    /// Puts what is still unsent back in front of `out`.
    pub fn take_back(&self, out: &mut Vec<u8>) {
        let mut unsent = lock(&self.0);
        if !unsent.bytes.is_empty() {
            out.splice(..0, unsent.bytes.drain(..));
        }
    }

    fn schedule(&self) -> io::Result<()> {
        let mut scheduled = lock(&SCHEDULED);
        if scheduled.is_none() {
            thread::Builder::new().name("tagline-flusher".into()).spawn(flush_until_idle)?;
        }
        scheduled.get_or_insert_default().push(self.0.clone());
        Ok(())
    }
}

impl Drop for DeferredWrite {
    /// The process may end before the flusher's next pass.
    fn drop(&mut self) {
        lock(&self.0).send();
    }
}

impl Unsent {
    /// Returns whether to try again. The federate meets a lasting error when it next writes.
    fn send(&mut self) -> bool {
        match self.write_once() {
            Ok(()) => !self.bytes.is_empty(),
            Err(error) => matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted),
        }
    }

    fn write_once(&mut self) -> io::Result<()> {
        if !self.bytes.is_empty() {
            let written = self.writer.write(&self.bytes)?;
            self.bytes.drain(..written);
        }
        self.writer.flush()
    }
}

fn flush_until_idle() {
    let mut writes = Vec::new();
    loop {
        thread::sleep(FLUSH_PERIOD);
        let mut scheduled = lock(&SCHEDULED);
        writes.extend(scheduled.as_mut().map(mem::take).unwrap_or_default());
        if writes.is_empty() {
            *scheduled = None;
            return;
        }
        drop(scheduled);
        writes.retain(|write| {
            let mut unsent = lock(write);
            unsent.is_scheduled = unsent.send();
            unsent.is_scheduled
        });
    }
}

/// Locks a mutex whose contents stay valid if a holder panics.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
