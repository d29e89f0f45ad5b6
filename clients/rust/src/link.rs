//! The connection to the RTI: the handshake, and frames in and bytes out.
//!
//! After [`Link::open`], every wait can be dropped and started again without losing anything.

use std::future::poll_fn;
use std::io::{self, ErrorKind};
use std::pin::{Pin, pin};
use std::task::{Context, Poll, ready};
use std::time::Duration;

use subtle::ConstantTimeEq;
use tagline_dead_peer::DeadPeerTimer;
use tagline_protocol::Tag;
use tagline_protocol::native::{self, Extras, FromClient, Join, Role, Route, ToClient, Welcome, auth};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::{Instant, sleep};

use crate::flusher::{DeferredWrite, second_handle};
use crate::read_buffer::{KEPT_CAPACITY, ReadBuffer};
use crate::shared_memory::SharedMemory;
use crate::shared_tls::SharedTls;
use crate::{Error, Options, Result, tls};

/// The time that one attempt gets, however short `connect_timeout` is.
const LEAST_PATIENCE: Duration = Duration::from_secs(1);
/// For an RTI that names none.
const DEAD_HOST_TIMEOUT: Duration = Duration::from_secs(30);

/// TCP, with or without TLS, or shared memory.
pub trait Stream: AsyncRead + AsyncWrite + Unpin + Send + Sync {
    /// `None` if the process has no descriptor to spare.
    fn deferred_write(&self) -> Option<DeferredWrite>;

    /// Starts to watch for the end of the RTI's host, unless that is this host.
    fn dead_peer_timer(&self, timeout: Duration) -> io::Result<Option<DeadPeerTimer>>;

    /// Whether the RTI's host is gone.
    fn poll_dead(&self, timer: &mut DeadPeerTimer, task: &mut Context<'_>) -> bool;
}

impl Stream for TcpStream {
    fn deferred_write(&self) -> Option<DeferredWrite> {
        second_handle(self).map(DeferredWrite::new)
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
}

impl Link {
    /// Connects, and proves to each other that both ends know the secret.
    pub async fn open(options: &Options, role: Role) -> Result<(Self, Welcome)> {
        let tcp = connect(options).await?;
        let greeting =
            tokio::time::timeout(options.connect_timeout.max(LEAST_PATIENCE), Self::greet(tcp, options, role));
        greeting.await.unwrap_or_else(|_| {
            let source = io::Error::new(ErrorKind::TimedOut, "it took the connection, but did not answer");
            Err(Error::Connect { address: options.address.clone(), source })
        })
    }

    fn new(stream: Box<dyn Stream>) -> Self {
        let input = ReadBuffer::new();
        Self {
            stream,
            input,
            written: 0,
            half_closed: false,
            deferred: None,
            dead_peer: None,
            is_host_gone: false,
            uses_shared_memory: false,
        }
    }

    async fn greet(tcp: TcpStream, options: &Options, role: Role) -> Result<(Self, Welcome)> {
        let route = Some(Route::new(tcp.local_addr()?, tcp.peer_addr()?));
        let mut link = Self::new(match &options.ca {
            Some(ca) => Box::new(SharedTls::new(tls::secure(tcp, &options.address, ca).await?)),
            None => Box::new(tcp),
        });
        let mut out = vec![native::MAGIC];
        native::encode(&FromClient::Hello { version: native::VERSION, federation: &options.federation }, &mut out);
        let as_challenge =
            |frame: ToClient<'_>| if let ToClient::Challenge(nonce) = frame { Some(nonce) } else { None };
        let theirs = link.ask(&mut out, as_challenge).await.map_err(|error| match error {
            Error::Protocol(_) | Error::Disconnected(_) => Error::Protocol(format!(
                "{} gave no greeting; is it a Tagline RTI, and does it need TLS?",
                options.address
            )),
            error => error,
        })?;
        let secret = options.secret.as_bytes();
        let name = options.full_name();
        let mut nonce = auth::Nonce::default();
        getrandom::fill(&mut nonce).map_err(|error| Error::System(io::Error::other(error)))?;
        let proof = auth::client_proof(secret, theirs, nonce, &name);
        let extras = Extras {
            iterates: options.iterates,
            declares_ports: options.ports.is_any(),
            wants_loss: true,
            may_start_late: true,
            route,
        };
        native::encode(&FromClient::Join(Box::new(Join { name, nonce, proof, role, extras })), &mut out);
        let as_welcome =
            |frame: ToClient<'_>| if let ToClient::Welcome(welcome) = frame { Some(*welcome) } else { None };
        let welcome = link.ask(&mut out, as_welcome).await?;
        if !bool::from(welcome.proof.ct_eq(&auth::server_proof(secret, theirs, nonce))) {
            return Err(Error::Impostor);
        }
        link.input.lift_frame_limit();
        if welcome.shared_memory {
            link.move_to_shared_memory(&auth::shared_memory_key(secret, theirs, nonce)).await?;
        }
        let timeout = welcome.dead_host_timeout_ns.map_or(DEAD_HOST_TIMEOUT, Duration::from_nanos);
        link.dead_peer = link.stream.dead_peer_timer(timeout).map_err(Error::System)?;
        Ok((link, welcome))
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
                return expected(frame).ok_or_else(|| Error::Protocol("it sent a frame out of turn".into()));
            }
            poll_fn(|task| self.poll_input(out, task)).await?;
        }
    }

    /// The next frame that has been read already. The RTI's own error frame is an error.
    pub fn next_frame(&mut self) -> Result<Option<ToClient<'_>>> {
        match self.input.next_frame()? {
            Some(ToClient::Error(reason)) => Err(Error::Dismissed(native::quotable(reason))),
            frame => Ok(frame),
        }
    }

    /// The next frame's input, tag and payload, if it is a message too large to copy.
    pub fn take_large_message(&mut self) -> Option<(u16, Tag, Vec<u8>)> {
        self.input.take_large_message()
    }

    /// Ready when more input has come. Writes `out` meanwhile, and clears it once it is all written.
    pub fn poll_input(&mut self, out: &mut Vec<u8>, task: &mut Context<'_>) -> Poll<Result<()>> {
        // After a failed write the RTI's reason may still be unread, and the read will fail too.
        drop(self.poll_output(out, task));
        match ready!(self.poll_read(task))? {
            0 => Poll::Ready(Err(io::Error::new(ErrorKind::UnexpectedEof, "the RTI closed it").into())),
            _ => Poll::Ready(Ok(())),
        }
    }

    /// Takes `out`, to be written with the next output or within about a millisecond. Returns whether it could.
    pub fn defer_write(&mut self, out: &mut Vec<u8>) -> bool {
        if self.deferred.is_none() {
            self.deferred = self.stream.deferred_write();
        }
        self.note_write();
        self.written == 0 && self.deferred.as_ref().is_some_and(|deferred| deferred.append(out))
    }

    /// Ready when all of `out` is written and cleared.
    pub fn poll_output(&mut self, out: &mut Vec<u8>, task: &mut Context<'_>) -> Poll<io::Result<()>> {
        if let Some(deferred) = &self.deferred {
            deferred.take_back(out);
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
        Poll::Ready(Ok(()))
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
        match pin!(self.stream.read_buf(self.input.for_read())).poll(task) {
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
        Poll::Ready(Err(io::Error::new(ErrorKind::TimedOut, "its host has not answered within dead_host_timeout")))
    }
}

/// On a cluster a federate may start before its RTI does, or before that has a name.
async fn connect(options: &Options) -> Result<TcpStream> {
    let began = Instant::now();
    let mut pause = Duration::from_millis(10);
    loop {
        let left = options.connect_timeout.saturating_sub(began.elapsed());
        let attempt = tokio::time::timeout(left.max(LEAST_PATIENCE), TcpStream::connect(&options.address));
        match attempt.await.unwrap_or_else(|timeout| Err(timeout.into())) {
            Ok(stream) => {
                stream.set_nodelay(true)?;
                return Ok(stream);
            }
            Err(source) if source.kind() == ErrorKind::InvalidInput || left <= pause => {
                return Err(Error::Connect { address: options.address.clone(), source });
            }
            Err(_) => sleep(pause).await,
        }
        pause = (2 * pause).min(Duration::from_millis(500));
    }
}
