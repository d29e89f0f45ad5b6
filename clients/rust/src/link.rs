//! The connection to the RTI: frames in and bytes out.
//!
//! After [`Link::open`], every wait can be dropped and started again without losing anything.

use std::future::poll_fn;
use std::io::{self, ErrorKind};
use std::pin::{Pin, pin};
use std::task::{Context, Poll, ready};
use std::time::Duration;

use tagline_dead_peer::DeadPeerTimer;
use tagline_protocol::Tag;
use tagline_protocol::native::resume::begins_with_resume_frame;
use tagline_protocol::native::{Role, ToClient, Welcome, auth};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::flusher::DeferredWrite;
use crate::greeting::{Answer, Greeter, closed_by_rti, within_patience};
use crate::read_buffer::{KEPT_CAPACITY, ReadBuffer};
use crate::resumable::Resumable;
use crate::shared_memory::SharedMemory;
use crate::socket::Socket;
use crate::{Error, Options, Result};

/// After writing this many bytes, a session that can resume should read the acknowledgements that free them.
const READ_AFTER: usize = 256 << 10;
/// For an RTI that names none.
const DEAD_HOST_TIMEOUT: Duration = Duration::from_secs(30);

/// TCP, with or without TLS, or shared memory.
pub trait Stream: AsyncRead + AsyncWrite + Unpin + Send + Sync {
    /// False only if a read would surely have to wait.
    fn may_have_input(&mut self) -> bool {
        true
    }

    /// `None` if the process has no descriptor to spare.
    fn deferred_write(&self) -> Option<DeferredWrite>;

    /// Starts to watch for the end of the RTI's host, unless that is this host.
    fn dead_peer_timer(&self, timeout: Duration) -> io::Result<Option<DeadPeerTimer>>;

    /// Whether the RTI's host is gone.
    fn poll_dead(&self, timer: &mut DeadPeerTimer, task: &mut Context<'_>) -> bool;
}

impl Stream for TcpStream {
    fn deferred_write(&self) -> Option<DeferredWrite> {
        self.duplicate().ok().map(DeferredWrite::new)
    }

    fn dead_peer_timer(&self, timeout: Duration) -> io::Result<Option<DeadPeerTimer>> {
        // A socket that the RTI has closed already has no peer, and the next read says why.
        let Ok(peer) = self.peer_addr() else { return Ok(None) };
        DeadPeerTimer::new(self, peer, timeout)
    }

    fn poll_dead(&self, timer: &mut DeadPeerTimer, task: &mut Context<'_>) -> bool {
        timer.poll_dead(self, task)
    }
}

pub struct Link {
    stream: Box<dyn Stream>,
    input: ReadBuffer,
    /// How much of the caller's output is written.
    written: usize,
    half_closed: bool,
    deferred: Option<DeferredWrite>,
    dead_peer: Option<DeadPeerTimer>,
    /// Once the RTI's host has been found gone, every read says so.
    is_host_gone: bool,
    uses_shared_memory: bool,
    /// The stream again, if the session can resume.
    resumable: Option<Resumable>,
    /// Whether the stream has taken output that it has yet to write.
    is_behind: bool,
    /// How many bytes a session that can resume has sent since its last read.
    sent_since_read: usize,
}

impl Link {
    /// Connects and joins.
    pub async fn open(options: &Options, role: Role) -> Result<(Self, Welcome)> {
        let mut greeter = Greeter::new(options)?;
        match greeter.join(options, role).await? {
            (greeting, Answer::Welcome(welcome)) => {
                let mut link = Self::new(greeting.socket, greeting.input);
                if welcome.shared_memory {
                    let key = auth::shared_memory_key(
                        options.secret.as_bytes(),
                        greeting.server_nonce,
                        greeting.client_nonce,
                    );
                    within_patience(options, link.move_to_shared_memory(&key)).await?;
                }
                let timeout = welcome.dead_host_timeout_ns.map_or(DEAD_HOST_TIMEOUT, Duration::from_nanos);
                link.dead_peer = link.stream.dead_peer_timer(timeout).map_err(Error::System)?;
                Ok((link, *welcome))
            }
            (greeting, Answer::Attached(attached)) => {
                let resumable = Resumable::start(greeter, greeting, &attached).map_err(Error::System)?;
                let mut link = Self::new(Box::new(resumable.clone()), ReadBuffer::new());
                link.resumable = Some(resumable);
                let as_welcome =
                    |frame: ToClient<'_>| if let ToClient::Welcome(welcome) = frame { Some(*welcome) } else { None };
                let welcome = within_patience(options, link.ask(&mut Vec::new(), as_welcome)).await?;
                Ok((link, welcome))
            }
        }
    }

    /// The peer has proved to be the RTI, which limits payloads itself.
    fn new(stream: Box<dyn Stream>, mut input: ReadBuffer) -> Self {
        input.set_frame_limit(usize::MAX);
        Self {
            stream,
            input,
            written: 0,
            half_closed: false,
            deferred: None,
            dead_peer: None,
            is_host_gone: false,
            uses_shared_memory: false,
            resumable: None,
            is_behind: false,
            sent_since_read: 0,
        }
    }

    /// It stays on TCP if it cannot have the memory.
    async fn move_to_shared_memory(&mut self, key: &tagline_shared_memory::Key) -> Result<()> {
        let Ok(stream) = tagline_shared_memory::attach(key).await else { return Ok(()) };
        // The RTI ends the TCP stream at the byte from which it writes to the memory.
        while poll_fn(|task| self.poll_read(task)).await? > 0 {}
        self.stream = Box::new(SharedMemory::new(stream));
        self.uses_shared_memory = true;
        Ok(())
    }

    pub fn uses_shared_memory(&self) -> bool {
        self.uses_shared_memory
    }

    /// Writes `out`, and waits for a next frame that `expected` accepts.
    pub async fn ask<T>(&mut self, out: &mut Vec<u8>, expected: impl Fn(ToClient<'_>) -> Option<T>) -> Result<T> {
        loop {
            if let Some(frame) = self.next_frame()? {
                return expected(frame).ok_or_else(Error::out_of_turn);
            }
            poll_fn(|task| self.poll_input(out, task)).await?;
        }
    }

    /// The next frame that has been read already. The RTI's own error frame is an error.
    pub fn next_frame(&mut self) -> Result<Option<ToClient<'_>>> {
        while let Some(resumable) = &self.resumable
            && begins_with_resume_frame(self.input.unread())
        {
            let Some(frame) = self.input.next_frame()? else { return Ok(None) };
            resumable.take_frame(&frame);
        }
        match self.input.next_frame()? {
            Some(frame @ ToClient::Error(reason)) => {
                if let Some(resumable) = &self.resumable {
                    resumable.take_frame(&frame);
                }
                Err(Error::dismissed(reason))
            }
            frame => Ok(frame),
        }
    }

    /// The next frame's input, tag and payload, if it is a message too large to copy.
    pub fn take_large_message(&mut self) -> Option<(u16, Tag, Vec<u8>)> {
        self.input.take_large_message()
    }

    /// Ready when more input has come. Writes `out` meanwhile, as [`poll_output`](Self::poll_output) does.
    pub fn poll_input(&mut self, out: &mut Vec<u8>, task: &mut Context<'_>) -> Poll<Result<()>> {
        // After a failed write the RTI's reason may still be unread, and the read will fail too.
        drop(self.poll_output(out, task));
        match ready!(self.poll_read(task))? {
            0 => Poll::Ready(Err(closed_by_rti().into())),
            _ => Poll::Ready(Ok(())),
        }
    }

    /// As [`poll_input`](Self::poll_input), for a caller that will not wait for input.
    pub fn look_for_input(&mut self, out: &mut Vec<u8>, task: &mut Context<'_>) -> Result<()> {
        if self.stream.may_have_input() {
            _ = self.poll_input(out, task)?;
        } else {
            drop(self.poll_output(out, task));
        }
        Ok(())
    }

    /// Takes `out`, to be written with the next output or within about a millisecond. Returns whether it could.
    pub fn defer_write(&mut self, out: &mut Vec<u8>) -> bool {
        if self.deferred.is_none() {
            self.deferred = self.stream.deferred_write();
        }
        self.note_write();
        !self.is_behind && self.deferred.as_ref().is_some_and(|deferred| deferred.append(out))
    }

    /// Ready when all of `out` is written and cleared. It may be cleared sooner, while the link [`is_behind`](Self::is_behind).
    pub fn poll_output(&mut self, out: &mut Vec<u8>, task: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.is_behind = true;
        if let Some(deferred) = &self.deferred {
            deferred.take_back(out);
        }
        if let Some(resumable) = &self.resumable {
            self.sent_since_read += out.len();
            resumable.send(out);
        }
        while self.written < out.len() {
            self.note_write();
            self.written += ready!(Pin::new(&mut self.stream).poll_write(task, &out[self.written..]))?;
        }
        ready!(Pin::new(&mut self.stream).poll_flush(task))?;
        if out.capacity() > KEPT_CAPACITY {
            *out = Vec::new();
        }
        out.clear();
        self.written = 0;
        self.is_behind = false;
        Poll::Ready(Ok(()))
    }

    /// Whether the last call that wrote has left something unwritten.
    #[inline]
    pub fn is_behind(&self) -> bool {
        self.is_behind
    }

    /// Whether a federate that has only been writing should read, so that what is kept for a resume can be freed.
    #[inline]
    pub fn should_read(&self) -> bool {
        self.sent_since_read > READ_AFTER
    }

    /// Writes `out`, and waits for the RTI to close. Closing first could destroy unsent messages.
    pub async fn finish(&mut self, out: &mut Vec<u8>) -> Result<()> {
        loop {
            while self.next_frame()?.is_some() {}
            let more = poll_fn(|task| {
                if !self.half_closed && self.poll_output(out, task)?.is_ready() {
                    // The RTI may have read the last frame and closed already.
                    self.half_closed = pin!(self.stream.shutdown()).poll(task).is_ready();
                }
                self.poll_read(task)
            });
            if more.await? == 0 {
                return Ok(());
            }
        }
    }

    /// Whether the RTI's host has stopped answering. If not, the task is woken when it might have.
    pub fn poll_host_gone(&mut self, task: &mut Context<'_>) -> bool {
        if let Some(timer) = &mut self.dead_peer {
            self.is_host_gone |= self.stream.poll_dead(timer, task);
        }
        self.is_host_gone
    }

    fn note_write(&mut self) {
        if let Some(timer) = &mut self.dead_peer {
            timer.note_write();
        }
    }

    fn poll_read(&mut self, task: &mut Context<'_>) -> Poll<io::Result<usize>> {
        self.sent_since_read = 0;
        let read = pin!(self.stream.read_buf(&mut self.input.for_read())).poll(task);
        match read {
            Poll::Ready(Ok(length)) => {
                self.input.note_read(length);
                if length > 0 || !self.is_host_gone {
                    return Poll::Ready(Ok(length));
                }
            }
            Poll::Ready(Err(error)) if error.kind() == ErrorKind::TimedOut => self.is_host_gone = true,
            Poll::Ready(Err(error)) => return Poll::Ready(Err(error)),
            Poll::Pending => _ = self.poll_host_gone(task),
        }
        if !self.is_host_gone {
            return Poll::Pending;
        }
        Poll::Ready(Err(host_gone()))
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        // What is deferred goes before the last words.
        self.deferred = None;
        if let Some(resumable) = &self.resumable {
            resumable.close();
        }
    }
}

/// The error of a connection whose other end has vanished.
pub fn host_gone() -> io::Error {
    io::Error::new(ErrorKind::TimedOut, "its host has not answered within dead_host_timeout")
}
