//! This process's standard output and standard error, which may stall for any length of time.
//!
//! The log goes through a queue to a thread of its own, so that whoever logs never waits for a reader.

use std::collections::VecDeque;
use std::fmt::Display;
use std::io::{self, IsTerminal, Write};
use std::mem;
use std::os::fd::BorrowedFd;
use std::sync::{Condvar, LazyLock, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, poll};
use rustix::fs::fstat;
use rustix::io::Errno;

/// The cursor waits at the start of the progress line, and whatever is printed next begins with this.
const ERASE_LINE: &str = "\x1b[K";

/// Room for a line about each of 10,000 federates, written faster than a terminal shows them.
const MOST_QUEUED_BYTES: usize = 2 << 20;

/// How long an exit waits for standard error to take one more line.
const PATIENCE: Duration = Duration::from_secs(1);

static QUEUE: Mutex<Queue> = Mutex::new(Queue::new());
static QUEUE_CHANGED: Condvar = Condvar::new();

/// One of the two standard streams.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stream {
    Output,
    Errors,
}

/// Writes to a stream, and may block. From its first write until it is dropped, no other writes to the same file.
pub struct StreamWriter {
    stream: Stream,
    guard: Option<MutexGuard<'static, ()>>,
}

impl Stream {
    pub fn is_terminal(self) -> bool {
        self.descriptor().is_terminal()
    }

    /// What must come before each line. On a terminal it erases the progress line.
    pub fn line_start(self) -> &'static str {
        if self.is_terminal() { ERASE_LINE } else { "" }
    }

    pub fn writer(self) -> StreamWriter {
        StreamWriter { stream: self, guard: None }
    }

    fn lock(self) -> MutexGuard<'static, ()> {
        static OUTPUT: Mutex<()> = Mutex::new(());
        static ERRORS: Mutex<()> = Mutex::new(());
        static ARE_ONE_FILE: LazyLock<bool> = LazyLock::new(|| {
            let identity = |stream: Stream| fstat(stream.descriptor()).map(|file| (file.st_dev, file.st_ino));
            identity(Stream::Output) == identity(Stream::Errors)
        });
        let mutex = if self == Self::Output || *ARE_ONE_FILE { &OUTPUT } else { &ERRORS };
        mutex.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn descriptor(self) -> BorrowedFd<'static> {
        match self {
            Self::Output => rustix::stdio::stdout(),
            Self::Errors => rustix::stdio::stderr(),
        }
    }
}

impl Write for StreamWriter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.guard.get_or_insert_with(|| self.stream.lock());
        let descriptor = self.stream.descriptor();
        loop {
            match rustix::io::write(descriptor, bytes) {
                // Another process that shares the stream has made it non-blocking.
                Err(Errno::AGAIN) => poll(&mut [PollFd::new(&descriptor, PollFlags::OUT)], None)?,
                written => return Ok(written?),
            };
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// The lines that wait for standard error.
struct Queue {
    lines: VecDeque<Vec<u8>>,
    /// The size of `lines` and of the line that is being written.
    bytes: usize,
    /// Log lines that found no room, and have not been reported yet.
    dropped: u64,
    has_writer: bool,
}

impl Queue {
    const fn new() -> Self {
        Self { lines: VecDeque::new(), bytes: 0, dropped: 0, has_writer: false }
    }

    fn push(&mut self, line: Vec<u8>) {
        self.report_dropped();
        self.bytes += line.len();
        self.lines.push_back(line);
    }

    /// Once the queue is full, it drops every line until it has drained, so that the log has few gaps.
    fn push_or_drop(&mut self, line: Vec<u8>) {
        if self.dropped > 0 || self.bytes >= MOST_QUEUED_BYTES {
            self.dropped += 1;
        } else {
            self.push(line);
        }
    }

    fn note_written(&mut self, line: &[u8]) {
        self.bytes -= line.len();
        if self.lines.is_empty() {
            self.report_dropped();
        }
    }

    fn report_dropped(&mut self) {
        let dropped = mem::take(&mut self.dropped);
        if dropped > 0 {
            self.push(format!("warning: standard error was not read in time; log lines dropped: {dropped}\n").into());
        }
    }
}

fn queue() -> MutexGuard<'static, Queue> {
    QUEUE.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Starts the thread that writes to standard error. From then on [`tell`] does not block.
pub fn start_writer() -> io::Result<()> {
    thread::Builder::new().name("log".into()).spawn(write_queued_lines)?;
    queue().has_writer = true;
    Ok(())
}

fn write_queued_lines() {
    loop {
        let waiting = QUEUE_CHANGED.wait_while(queue(), |queue| queue.lines.is_empty());
        let line = waiting.unwrap_or_else(PoisonError::into_inner).lines.pop_front().expect("it waited for one");
        write_now(&line);
        queue().note_written(&line);
        QUEUE_CHANGED.notify_all();
    }
}

/// Standard error may be a closed pipe or a terminal that has hung up, and there is nowhere else to say so.
fn write_now(text: &[u8]) {
    _ = Stream::Errors.writer().write_all(text);
}

/// Writes a line to standard error, behind the log's. It is not dropped for lack of room.
pub fn tell(line: impl Display) {
    let line = format!("{line}\n").into_bytes();
    let mut queue = queue();
    if queue.has_writer {
        queue.push(line);
        QUEUE_CHANGED.notify_all();
    } else {
        write_now(&line);
    }
}

/// Replaces the line at the foot of the terminal. It is skipped while the terminal is behind, unless it is empty.
pub fn show_progress(line: &str) {
    let mut queue = queue();
    if queue.bytes == 0 || line.is_empty() {
        // A line that wrapped could not be erased, so wrapping is off while it is written.
        queue.push(format!("{ERASE_LINE}\x1b[?7l{line}\x1b[?7h\r").into());
        QUEUE_CHANGED.notify_all();
    }
}

/// Waits until the queued lines are written, or until standard error has stopped taking them.
pub fn flush() {
    let mut queue = queue();
    while queue.bytes > 0 {
        let before = queue.bytes;
        let waited = QUEUE_CHANGED.wait_timeout_while(queue, PATIENCE, |queue| queue.bytes >= before);
        match waited.unwrap_or_else(PoisonError::into_inner) {
            (_, wait) if wait.timed_out() => return,
            (changed, _) => queue = changed,
        }
    }
}

/// The log's writer. Each call of `write` must bring whole lines.
#[derive(Clone, Copy)]
pub struct Log {
    line_start: &'static str,
}

impl Log {
    pub fn start() -> io::Result<Self> {
        start_writer()?;
        Ok(Self { line_start: Stream::Errors.line_start() })
    }
}

impl Write for Log {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        queue().push_or_drop([self.line_start.as_bytes(), line].concat());
        QUEUE_CHANGED.notify_all();
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_queue_drops_lines_and_says_how_many_where_the_gap_is() {
        const LINE: [u8; 1024] = [b'x'; 1024];
        let mut queue = Queue::new();
        let room = MOST_QUEUED_BYTES / LINE.len();
        for _ in 0..room + 37 {
            queue.push_or_drop(LINE.into());
        }
        assert_eq!(queue.bytes, MOST_QUEUED_BYTES);

        let mut written = Vec::new();
        while let Some(line) = queue.lines.pop_front() {
            queue.note_written(&line);
            written.push(line);
        }
        assert_eq!(written.len(), room + 1);
        assert!(written[room].ends_with(b"log lines dropped: 37\n"));
        queue.push_or_drop(LINE.into());
        assert_eq!(queue.lines, [LINE]);
    }
}
