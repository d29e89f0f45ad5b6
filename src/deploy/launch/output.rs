//! Passes on what the federates print, line by line behind their names, on one thread for all.
//!
//! That thread waits for a slow reader, which in turn slows the federates that print.

use std::io;
use std::os::fd::OwnedFd;
use std::process::Command;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::sync::{Arc, OnceLock};
use std::thread;
use std::time::Instant;

use rustix::fs::{Mode, OFlags};
use rustix::io::{Errno, FdFlags, fcntl_setfd, ioctl_fionbio};
use rustix::pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt};
use rustix::termios::{OptionalActions, tcgetattr, tcsetattr};
use tokio::net::unix::pipe;
use tokio::runtime::{self, Handle};
use tokio::sync::oneshot;
use tracing::{error, warn};

use super::lines::Lines;
use crate::console::Stream;
use crate::processes::{GRACE, POLL};

/// No pipe holds more, so whatever follows was written after the end by a process that escaped.
const PIPE_CAPACITY: usize = 1 << 20;
const READ_SIZE: usize = 16 << 10;
/// Half of what the system has by default, so that its users can still open a terminal.
const MOST_TERMINALS: usize = if cfg!(target_os = "linux") { 2048 } else { 255 };

/// Why some of the federates' standard output was lost.
type Loss = Arc<OnceLock<String>>;

pub struct Relay {
    runtime: Handle,
    terminals_left: usize,
    has_warned_of_pipes: bool,
    loss: Loss,
    stop: oneshot::Sender<()>,
    /// Nothing is sent: it closes when the thread has passed everything on.
    finished: Receiver<()>,
}

impl Relay {
    pub fn start() -> io::Result<Self> {
        let runtime = runtime::Builder::new_current_thread().enable_io().build()?;
        let handle = runtime.handle().clone();
        let (stop, stopped) = oneshot::channel();
        let (working, finished) = mpsc::channel();
        thread::Builder::new().name("output".into()).spawn(move || {
            _ = runtime.block_on(stopped);
            drop(runtime);
            drop(working);
        })?;
        let loss = Loss::default();
        Ok(Self { runtime: handle, terminals_left: MOST_TERMINALS, has_warned_of_pipes: false, loss, stop, finished })
    }

    /// Makes the lines that `command` prints go to our own streams, each behind `prefix`.
    pub fn attach(&mut self, command: &mut Command, prefix: &str) -> io::Result<()> {
        let (reader, writer) = self.open_output()?;
        self.follow(reader, prefix, Stream::Output)?;
        command.stdout(writer);
        let (reader, writer) = io::pipe()?;
        self.follow(reader.into(), prefix, Stream::Errors)?;
        command.stderr(writer);
        Ok(())
    }

    /// The two ends of a pseudo-terminal, since C and most other languages hold back what they print to a pipe.
    fn open_output(&mut self) -> io::Result<(OwnedFd, OwnedFd)> {
        if self.terminals_left > 0
            && let Ok(ends) = open_terminal()
        {
            self.terminals_left -= 1;
            return Ok(ends);
        }
        if !self.has_warned_of_pipes {
            warn!("no pseudo-terminal is left; the remaining federates print to pipes, and may hold their lines back");
            self.has_warned_of_pipes = true;
        }
        let (reader, writer) = io::pipe()?;
        Ok((reader.into(), writer.into()))
    }

    fn follow(&self, reader: OwnedFd, prefix: &str, stream: Stream) -> io::Result<()> {
        ioctl_fionbio(&reader, true)?;
        let _context = self.runtime.enter();
        // The check would refuse a terminal, which is read like a pipe.
        let reader = pipe::Receiver::from_owned_fd_unchecked(reader)?;
        let lines = Lines::new(format!("{}{prefix}", stream.line_start()));
        let mut source = Source { reader, sink: Sink { lines, stream, loss: self.loss.clone() } };
        self.runtime.spawn(async move { source.follow().await });
        Ok(())
    }

    pub fn has_lost_output(&self) -> bool {
        self.loss.get().is_some()
    }

    /// Waits until all that was printed has been passed on, but not for long after an interrupt.
    /// Says why, if some of the standard output was lost.
    pub fn finish(self, is_interrupted: impl Fn() -> bool) -> Option<String> {
        drop(self.stop);
        let mut deadline = None;
        while self.finished.recv_timeout(POLL) == Err(RecvTimeoutError::Timeout) {
            if is_interrupted() && Instant::now() > *deadline.get_or_insert(Instant::now() + GRACE) {
                return Some("the rest of the federates' output was dropped, because nobody read it".into());
            }
        }
        self.loss.get().cloned()
    }
}

/// It is nobody's controlling terminal, and passes every byte unchanged.
fn open_terminal() -> rustix::io::Result<(OwnedFd, OwnedFd)> {
    let reader = openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY)?;
    fcntl_setfd(&reader, FdFlags::CLOEXEC)?;
    grantpt(&reader)?;
    unlockpt(&reader)?;
    let flags = OFlags::WRONLY | OFlags::NOCTTY | OFlags::CLOEXEC;
    let writer = rustix::fs::open(ptsname(&reader, Vec::new())?, flags, Mode::empty())?;
    let mut modes = tcgetattr(&writer)?;
    modes.make_raw();
    tcsetattr(&writer, OptionalActions::Now, &modes)?;
    Ok((reader, writer))
}

/// One stream of one federate.
struct Source {
    reader: pipe::Receiver,
    sink: Sink,
}

impl Source {
    async fn follow(&mut self) -> io::Result<()> {
        loop {
            self.reader.readable().await?;
            match self.reader.try_io(|| self.sink.take_from(&self.reader)) {
                Ok(0) => return Ok(()),
                Err(error) if error.kind() != io::ErrorKind::WouldBlock => return Err(error),
                _ => tokio::task::yield_now().await,
            }
        }
    }
}

impl Drop for Source {
    /// The runtime drops its tasks when it stops, perhaps with a federate's last lines unread.
    fn drop(&mut self) {
        let mut taken = 0;
        while taken < PIPE_CAPACITY
            && let Ok(read @ 1..) = self.sink.take_from(&self.reader)
        {
            taken += read;
        }
        let written = self.sink.lines.finish(self.sink.stream.writer());
        self.sink.note(written);
    }
}

struct Sink {
    lines: Lines,
    stream: Stream,
    loss: Loss,
}

impl Sink {
    /// Passes on one read, and returns its size, which is 0 at the end.
    fn take_from(&mut self, reader: &pipe::Receiver) -> io::Result<usize> {
        let mut buffer = [0; READ_SIZE];
        let read = match rustix::io::read(reader, &mut buffer) {
            // This is how a terminal says that its other end has closed.
            Err(Errno::IO) => 0,
            read => read?,
        };
        let written = self.lines.push(&buffer[..read], self.stream.writer());
        self.note(written);
        Ok(read)
    }

    /// Standard error is a log and holds no results. A reader that has gone, such as `head`, wanted no more of them.
    fn note(&self, written: io::Result<()>) {
        if let Err(error) = written
            && self.stream == Stream::Output
            && error.kind() != io::ErrorKind::BrokenPipe
        {
            let reason = format!("cannot write the federates' output: {error}");
            if self.loss.set(reason.clone()).is_ok() {
                error!("{reason}");
            }
        }
    }
}
