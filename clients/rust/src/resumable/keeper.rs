//! The thread that watches a session's connection, and replaces it when it has failed.

use std::io::{self, ErrorKind};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use tagline_protocol::native::resume::Attached;
use tokio::io::AsyncReadExt;
use tokio::runtime::{Builder, Handle};
use tokio::time::{sleep, timeout};

use super::{Connection, Resumable};
use crate::Error;
use crate::greeting::{Greeter, Greeting, Setback, closed_by_rti, pause_after};

/// Linux can wait for the end of a connection, and sleep through its data. Elsewhere the keeper also looks now and then.
#[cfg(target_os = "linux")]
const WATCH: (PollFlags, Option<Timespec>) = (PollFlags::RDHUP, None);
#[cfg(not(target_os = "linux"))]
const WATCH: (PollFlags, Option<Timespec>) = (PollFlags::empty(), Some(Timespec { tv_sec: 0, tv_nsec: 20_000_000 }));
/// The time that one attempt gets. The next may find a better route.
const ATTEMPT_TIMEOUT: Duration = Duration::from_secs(5);
/// How long a connection that has failed may take to give up what it still holds.
const LAST_READ: Duration = Duration::from_millis(100);
/// The most input that is stored for a federate that is busy. The RTI keeps the rest.
const MAX_UNREAD: usize = 1 << 20;
/// A connection that has lasted this long was sound, even if it carried nothing.
const SOUND_AFTER: Duration = Duration::from_secs(1);

pub struct Keeper {
    stream: Resumable,
    greeter: Greeter,
    window: Duration,
    is_direct: bool,
    federate_runtime: Handle,
    /// When the present connection was made, and the session's progress by then.
    connected: (Instant, u64),
    /// Since when connections have been failing without getting anything through.
    failing_since: Instant,
}

impl Keeper {
    pub fn new(stream: Resumable, greeter: Greeter, attached: &Attached, federate_runtime: Handle) -> Self {
        let (window, now) = (Duration::from_nanos(attached.window_ns), Instant::now());
        let is_direct = attached.direct;
        Self { stream, greeter, window, is_direct, federate_runtime, connected: (now, 0), failing_since: now }
    }

    /// Returns when the session is over.
    pub fn run(mut self) {
        while let Some(connection) = self.await_failure() {
            // Its descriptors are needed only for a moment.
            let replaced = Builder::new_current_thread().enable_all().build().and_then(|runtime| {
                let replaced = runtime.block_on(self.replace(connection));
                // Dropping it would wait for a name lookup that is under way.
                runtime.shutdown_background();
                replaced
            });
            let mut state = self.stream.state();
            state.failure = replaced.err().map(|error| (error.kind(), error.to_string()));
            state.waker.wake_by_ref();
        }
    }

    /// Writes what a resume has left to write, and takes the connection once it has failed.
    fn await_failure(&self) -> Option<Connection> {
        let mut has_ended = false;
        loop {
            let mut state = self.stream.state();
            let written = state.write_directly().map_err(|error| error.kind());
            if state.end.has_said_goodbye() {
                return None;
            }
            let connection = state.connection.as_ref()?;
            let (duplicate, (mut events, period)) = (connection.duplicate.clone(), WATCH);
            match written {
                _ if has_ended || connection.error.is_some() => return state.connection.take(),
                Ok(()) | Err(ErrorKind::Interrupted) => {}
                Err(ErrorKind::WouldBlock) => events |= PollFlags::OUT,
                Err(_) => return state.connection.take(),
            }
            drop(state);
            let mut watched = [PollFd::new(&duplicate, events)];
            // A signal may end the wait early.
            _ = poll(&mut watched, period.as_ref());
            has_ended = !(watched[0].revents() - PollFlags::OUT).is_empty();
        }
    }

    async fn replace(&mut self, mut old: Connection) -> io::Result<()> {
        let cut_at = Instant::now();
        let last_error = timeout(LAST_READ, self.read_rest(&mut old)).await.ok().flatten();
        let cause = old.error.take().or(last_error).unwrap_or_else(closed_by_rti);
        _ = old.socket.set_resets(true);
        drop(old);
        if self.has_made_progress() {
            self.failing_since = cut_at;
        } else {
            sleep(pause_after(self.failing_since.elapsed())).await;
        }
        let give_up = |reason: String| io::Error::new(cause.kind(), format!("{cause}, and {reason}"));
        while !self.stream.state().end.has_said_goodbye() {
            let left = self.window.saturating_sub(cut_at.elapsed());
            let attempt = timeout(left.clamp(SOUND_AFTER, ATTEMPT_TIMEOUT), self.attempt()).await;
            let error = match attempt.unwrap_or_else(|elapsed| Err(io::Error::from(elapsed).into())) {
                Ok(()) => break,
                Err(Setback::Final(error)) => return Err(give_up(format!("the resume failed: {error}"))),
                Err(Setback::Cut(error)) => error,
            };
            // A proxy that refuses connections may be restarting. An RTI that does so has ended.
            if error.is_refused_connection() && self.is_direct {
                return Err(give_up("it no longer listens".into()));
            }
            if cut_at.elapsed() >= self.window {
                let window = self.window;
                return Err(give_up(format!("no resume succeeded within limits.resume_window ({window:?}): {error}")));
            }
            sleep(pause_after(self.failing_since.elapsed())).await;
        }
        Ok(())
    }

    /// Stores what had arrived before the cut, which may be the RTI's last frame. Returns the error that ends it.
    async fn read_rest(&self, old: &mut Connection) -> Option<io::Error> {
        old.socket.move_to(&Handle::current()).ok()?;
        let mut buffer = [0; 16 << 10];
        while self.stream.state().unread.len() < MAX_UNREAD {
            match old.socket.read(&mut buffer).await {
                Ok(0) => break,
                Ok(count) => {
                    let mut state = self.stream.state();
                    state.add_unread(&buffer[..count]);
                    state.waker.wake_by_ref();
                }
                Err(error) => return Some(error),
            }
        }
        None
    }

    /// If not, the next connection is likely to fail as well. That happens while either end does not read.
    fn has_made_progress(&self) -> bool {
        let ((connected_at, progress), state) = (self.connected, self.stream.state());
        connected_at.elapsed() >= SOUND_AFTER || state.end.progress() > progress && state.unread.len() < MAX_UNREAD
    }

    async fn attempt(&mut self) -> Result<(), Setback> {
        let (received, progress) = {
            let end = &self.stream.state().end;
            (end.received(), end.progress())
        };
        let (Greeting { mut socket, input, .. }, attached) = self.greeter.resume(received).await?;
        let connection = socket.move_to(&self.federate_runtime).and_then(|()| {
            let _context = self.federate_runtime.enter();
            Connection::new(socket, &attached)
        });
        let connection = connection.map_err(|error| Setback::Final(Error::System(error)))?;
        let mut state = self.stream.state();
        state.end.resume(&attached).map_err(|error| Setback::Final(Error::Protocol(error.to_string())))?;
        state.add_unread(input.unread());
        state.connection = Some(connection);
        // The federate may end as soon as it hears that the session is over. The next write meets any error again.
        _ = state.write_directly();
        self.is_direct = attached.direct;
        self.connected = (Instant::now(), progress);
        Ok(())
    }
}
