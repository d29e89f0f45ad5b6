//! Events from other threads. Each is either refused, or handled before the run stops.

use std::sync::{Arc, Mutex, Weak};
use std::task::Waker;

use serde::Serialize;

use super::clock::Clock;
use crate::flusher::lock;
use crate::{Error, Message, Result, message};

const MAX_WAITING: usize = 1 << 16;

/// Brings events into a federate from any thread.
#[derive(Clone, Debug)]
pub struct External(Weak<Mutex<Shared>>);

/// The federate's end of its [`External`]s.
#[derive(Clone, Debug)]
pub struct ExternalQueue(Arc<Mutex<Shared>>);

#[derive(Debug)]
struct Shared {
    clock: Clock,
    /// From this time on an event might fall behind the stop tag.
    closes_ns: i64,
    /// Each with the time at which it was sent.
    events: Vec<(i64, Message)>,
    /// An event counts until it is handed out, which may be long after it has left `events`.
    waiting: usize,
    waker: Waker,
}

impl External {
    /// Sends a value, as MessagePack. Fails once the run is stopping, since the event could come too late.
    pub fn send(&self, name: &str, value: &(impl Serialize + ?Sized)) -> Result<()> {
        self.send_bytes(name, message::encode(value)?)
    }

    /// As [`send`](Self::send), with raw bytes.
    pub fn send_bytes(&self, name: &str, payload: Vec<u8>) -> Result<()> {
        let too_late = Error::Misuse("the federate has ended, or its run is stopping");
        let Some(shared) = self.0.upgrade() else { return Err(too_late) };
        let mut shared = lock(&shared);
        // Read under the lock, so that a federate that has emptied the queue has every event up to that moment.
        let now_ns = shared.clock.now_ns();
        if now_ns >= shared.closes_ns {
            return Err(too_late);
        }
        if shared.waiting == MAX_WAITING {
            return Err(Error::Misuse("65,536 external events are already waiting for the federate"));
        }
        shared.waiting += 1;
        shared.events.push((now_ns, Message::local(name, payload)));
        shared.waker.wake_by_ref();
        Ok(())
    }
}

impl ExternalQueue {
    /// A queue that takes events until `clock` reads `closes_ns`.
    pub fn new(clock: Clock, closes_ns: i64) -> Self {
        let waker = Waker::noop().clone();
        Self(Arc::new(Mutex::new(Shared { clock, closes_ns, events: Vec::new(), waiting: 0, waker })))
    }

    pub fn sender(&self) -> External {
        External(Arc::downgrade(&self.0))
    }

    /// Each event from now on wakes this task.
    pub fn set_waker(&self, waker: &Waker) {
        lock(&self.0).waker.clone_from(waker);
    }

    /// The events since the last call, each with the time at which it was sent.
    pub fn take(&self) -> Vec<(i64, Message)> {
        std::mem::take(&mut lock(&self.0).events)
    }

    /// Makes room for another event.
    pub fn note_handed_out(&self) {
        lock(&self.0).waiting -= 1;
    }

    /// Refuses all further events.
    pub fn close(&self) {
        lock(&self.0).closes_ns = i64::MIN;
    }
}
