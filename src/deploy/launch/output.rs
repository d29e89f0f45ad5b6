//! Passes on what the federates print, line by line behind their names, on one thread for all.

use std::io::{self, IsTerminal, PipeWriter, Write};
use std::thread::{self, JoinHandle};

use tokio::net::unix::pipe::Receiver;
use tokio::runtime::{self, Handle};
use tokio::sync::oneshot;

use crate::processes::ERASE_LINE;

/// A longer line is passed on in pieces.
const LONGEST_LINE: usize = 64 << 10;
/// No pipe holds more, so whatever follows was written after the end by a process that escaped.
const PIPE_CAPACITY: usize = 1 << 20;
const READ_SIZE: usize = 16 << 10;

#[derive(Clone, Copy)]
pub enum Stream {
    Output,
    Errors,
}

pub struct Relay {
    runtime: Handle,
    stop: oneshot::Sender<()>,
    thread: JoinHandle<()>,
}

impl Relay {
    pub fn start() -> io::Result<Self> {
        let runtime = runtime::Builder::new_current_thread().enable_io().build()?;
        let (handle, (stop, stopped)) = (runtime.handle().clone(), oneshot::channel());
        let thread = thread::Builder::new().name("output".into()).spawn(move || _ = runtime.block_on(stopped))?;
        Ok(Self { runtime: handle, stop, thread })
    }

    /// A pipe whose lines go to our own `stream`, each behind `prefix`.
    pub fn pipe(&self, prefix: &str, stream: Stream) -> io::Result<PipeWriter> {
        let (reader, writer) = io::pipe()?;
        let _context = self.runtime.enter();
        let is_terminal = match stream {
            Stream::Output => io::stdout().is_terminal(),
            Stream::Errors => io::stderr().is_terminal(),
        };
        let prefix = format!("{}{prefix}", if is_terminal { ERASE_LINE } else { "" });
        let lines = Lines { prefix, stream, unfinished: Vec::new() };
        let mut source = Source { pipe: Receiver::from_owned_fd(reader.into())?, lines };
        self.runtime.spawn(async move { source.follow().await });
        Ok(writer)
    }

    /// Returns once all that was written so far has been passed on.
    pub fn finish(self) {
        drop(self.stop);
        self.thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
    }
}

struct Source {
    pipe: Receiver,
    lines: Lines,
}

impl Source {
    async fn follow(&mut self) -> io::Result<()> {
        loop {
            self.pipe.readable().await?;
            match self.pipe.try_io(|| self.lines.read(&self.pipe)) {
                Ok(0) => return Ok(()),
                Err(error) if error.kind() != io::ErrorKind::WouldBlock => return Err(error),
                _ => tokio::task::yield_now().await,
            }
        }
    }
}

impl Drop for Source {
    /// The runtime drops its tasks when it stops, perhaps with a federate's last words unread.
    fn drop(&mut self) {
        for _ in 0..PIPE_CAPACITY / READ_SIZE {
            let Ok(1..) = self.lines.read(&self.pipe) else { break };
        }
        self.lines.pass_on(self.lines.unfinished.len());
    }
}

struct Lines {
    prefix: String,
    stream: Stream,
    unfinished: Vec<u8>,
}

impl Lines {
    fn read(&mut self, pipe: &Receiver) -> io::Result<usize> {
        let mut buffer = [0; READ_SIZE];
        let read = rustix::io::read(pipe, &mut buffer)?;
        let earlier = self.unfinished.len();
        self.unfinished.extend_from_slice(&buffer[..read]);
        match buffer[..read].iter().rposition(|&byte| byte == b'\n') {
            Some(last) => self.pass_on(earlier + last + 1),
            None if self.unfinished.len() >= LONGEST_LINE => self.pass_on(self.unfinished.len()),
            None => {}
        }
        Ok(read)
    }

    fn pass_on(&mut self, length: usize) {
        let mut text = Vec::new();
        for line in self.unfinished.drain(..length).as_slice().split_inclusive(|&byte| byte == b'\n') {
            text.extend([self.prefix.as_bytes(), line.strip_suffix(b"\n").unwrap_or(line), b"\n"].concat());
        }
        // A reader that has gone, such as `head`, is no reason to fail the run.
        _ = match self.stream {
            Stream::Output => io::stdout().write_all(&text),
            Stream::Errors => io::stderr().write_all(&text),
        };
    }
}
