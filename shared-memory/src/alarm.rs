//! Ends a sleep at a time on the clock.

pub use system::Alarm;

/// The runtime's own timers ring up to 2 ms late, and wake their thread on the way to a time over 64 ms off.
#[cfg(target_os = "linux")]
mod system {
    use std::io;
    use std::os::fd::OwnedFd;
    use std::task::{Context, Poll, ready};
    use std::time::Instant;

    use rustix::time::{self, Itimerspec, TimerfdClockId, TimerfdFlags, TimerfdTimerFlags, Timespec};
    use tokio::io::unix::AsyncFd;
    use tokio::runtime::Handle;

    use crate::mapping::watch_for_input;

    /// Wakes one task at one time after another.
    pub struct Alarm {
        runtime: Handle,
        /// A timerfd, which is readable once it has rung. The first wait opens it.
        timer: Option<AsyncFd<OwnedFd>>,
        set_for: Option<Instant>,
    }

    impl Alarm {
        /// For the runtime that the caller is in.
        pub fn of_this_runtime() -> Self {
            Self { runtime: Handle::current(), timer: None, set_for: None }
        }

        /// Ready from `due` on.
        pub fn poll_until(&mut self, due: Instant, task: &mut Context<'_>) -> Poll<io::Result<()>> {
            let timer = match &self.timer {
                Some(timer) => timer,
                None => self.timer.insert(open_timer(&self.runtime)?),
            };
            loop {
                let remaining = due.saturating_duration_since(Instant::now());
                if remaining.is_zero() {
                    return Poll::Ready(Ok(()));
                }
                if self.set_for.replace(due) != Some(due) {
                    let it_value = Timespec::try_from(remaining).map_err(io::Error::other)?;
                    let once = Itimerspec { it_value, it_interval: Timespec::default() };
                    time::timerfd_settime(timer, TimerfdTimerFlags::empty(), &once)?;
                }
                // Setting the timer empties it, so it needs no read.
                ready!(timer.poll_read_ready(task))?.clear_ready();
            }
        }
    }

    fn open_timer(runtime: &Handle) -> io::Result<AsyncFd<OwnedFd>> {
        let timer = time::timerfd_create(TimerfdClockId::Monotonic, TimerfdFlags::CLOEXEC | TimerfdFlags::NONBLOCK)?;
        let _context = runtime.enter();
        watch_for_input(timer)
    }
}

#[cfg(not(target_os = "linux"))]
mod system {
    use std::io;
    use std::pin::Pin;
    use std::task::{Context, Poll};
    use std::time::{Duration, Instant};

    use tokio::time::{Sleep, sleep};

    /// Wakes one task at one time after another.
    pub struct Alarm(Pin<Box<Sleep>>);

    impl Alarm {
        /// For the runtime that the caller is in.
        pub fn of_this_runtime() -> Self {
            Self(Box::pin(sleep(Duration::ZERO)))
        }

        /// Ready from `due` on.
        pub fn poll_until(&mut self, due: Instant, task: &mut Context<'_>) -> Poll<io::Result<()>> {
            self.0.as_mut().reset(due.into());
            self.0.as_mut().poll(task).map(Ok)
        }
    }
}
