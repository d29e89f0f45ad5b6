//! Keeps the thread awake through dense traffic. With one message in flight, waking a sleeping
//! thread costs more than all else that the RTI does for it.

use std::cell::Cell;
use std::rc::Rc;
use std::time::{Duration, Instant};

use tokio::sync::Notify;

use crate::addresses::SharedAddresses;

/// How long to keep polling after the last read.
const SPIN: Duration = Duration::from_micros(100);
/// A longer silence ends a streak of traffic.
const GAP: Duration = Duration::from_micros(300);
/// Shorter streaks are the bursts of a federation that keeps to real time, and get no spin.
const STREAK: Duration = Duration::from_millis(2);

pub struct BusyPoll {
    streak_began: Cell<Instant>,
    last_read: Cell<Instant>,
    spinning: Cell<bool>,
    dense: Notify,
}

impl BusyPoll {
    pub fn new(epoch: Instant) -> Self {
        Self {
            streak_began: Cell::new(epoch),
            last_read: Cell::new(epoch),
            spinning: Cell::new(false),
            dense: Notify::new(),
        }
    }

    pub fn last_read(&self) -> Instant {
        self.last_read.get()
    }

    pub fn note_read(&self) {
        let now = Instant::now();
        if now - self.last_read.replace(now) > GAP {
            self.streak_began.set(now);
        } else if now - self.streak_began.get() > STREAK && !self.spinning.replace(true) {
            self.dense.notify_one();
        }
    }
}

thread_local! {
    /// Federations that share a thread need only one of them to keep it awake.
    static SPINNER: Rc<()> = Rc::new(());
}

pub async fn keep_awake(effects: SharedAddresses) {
    let busy_poll = &effects.busy_poll;
    loop {
        busy_poll.dense.notified().await;
        let turn = SPINNER.with(|spinner| (Rc::strong_count(spinner) == 1).then(|| spinner.clone()));
        while turn.is_some() && busy_poll.last_read.get().elapsed() < SPIN {
            let before = busy_poll.last_read.get();
            // Makes the runtime poll its sockets without sleeping.
            tokio::task::yield_now().await;
            if busy_poll.last_read.get() == before {
                // A federate may need this core.
                std::thread::yield_now();
            }
        }
        busy_poll.spinning.set(false);
    }
}
