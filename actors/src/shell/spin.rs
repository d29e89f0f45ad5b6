//! Keeps the thread awake through dense traffic. With one message in flight, waking a sleeping
//! thread costs more than all else that the RTI does for it.

use std::cell::Cell;
use std::rc::Rc;
use std::time::{Duration, Instant};

use tokio::sync::Notify;

use super::post_office::PostOffice;

/// How long to keep polling after the last read.
const SPIN: Duration = Duration::from_micros(100);
/// A longer silence ends a streak of traffic.
const GAP: Duration = Duration::from_micros(300);
/// Shorter streaks are the bursts of a federation that keeps to real time, and get no spin.
const STREAK: Duration = Duration::from_millis(2);

pub struct Pulse {
    streak_began: Cell<Instant>,
    last_read: Cell<Instant>,
    spinning: Cell<bool>,
    dense: Notify,
}

impl Pulse {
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

pub async fn keep_awake(post: Rc<PostOffice>) {
    let pulse = &post.pulse;
    loop {
        pulse.dense.notified().await;
        let turn = SPINNER.with(|spinner| (Rc::strong_count(spinner) == 1).then(|| spinner.clone()));
        while turn.is_some() && pulse.last_read.get().elapsed() < SPIN {
            let before = pulse.last_read.get();
            // Makes the runtime poll its sockets without sleeping.
            tokio::task::yield_now().await;
            if pulse.last_read.get() == before {
                // A federate may need this core.
                std::thread::yield_now();
            }
        }
        pulse.spinning.set(false);
    }
}
