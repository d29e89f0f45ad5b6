//! The connection to the RTI: the handshake, and frames in and bytes out.
//!
//! After [`Link::open`], every wait can be dropped and started again without losing anything.

use std::future::poll_fn;
use std::io::{self, ErrorKind};
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use subtle::ConstantTimeEq;
use tagline_protocol::native::{self, FromClient, Join, Role, ToClient, Welcome, auth};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::runtime::{self, Runtime};
use tokio::time::{Instant, sleep};

use crate::courier::{Tray, second_handle};
use crate::shared_tls::SharedTls;
use crate::{Error, Options, Result, tls};

const FIRST_READ_SIZE: usize = 4 << 10;
const LARGEST_READ_SIZE: usize = 256 << 10;
/// A stranger could claim any length. A welcome with 65,535 inputs is shorter than this.
const MAX_HANDSHAKE_FRAME: usize = 64 << 20;
/// The time that one attempt gets, however short `connect_timeout` is.
const LEAST_PATIENCE: Duration = Duration::from_secs(1);

trait Stream: AsyncRead + AsyncWrite + Unpin + Send + Sync {
    /// `None` if the process has no descriptor to spare.
    fn tray(&self) -> Option<Tray>;
}

impl Stream for TcpStream {
    fn tray(&self) -> Option<Tray> {
        second_handle(self).map(Tray::new)
    }
}

impl Stream for SharedTls {
    fn tray(&self) -> Option<Tray> {
        Self::tray(self)
    }
}

pub struct Link {
    stream: Box<dyn Stream>,
    input: Vec<u8>,
    /// How much of `input` has been handed out as frames.
    consumed: usize,
    read_size: usize,
    frame_limit: usize,
    /// How much of the caller's output is written.
    written: usize,
    half_closed: bool,
    tray: Option<Tray>,
}

/// What a blocking interface runs its async twin on.
pub fn runtime() -> Result<Runtime> {
    if runtime::Handle::try_current().is_ok() {
        return Err(Error::Misuse("the blocking interface cannot be used inside an async runtime; use the async one"));
    }
    runtime::Builder::new_current_thread().enable_all().build().map_err(Error::System)
}

/// Runs `wait` until it ends or `limit` has passed.
pub fn block_within<T>(runtime: &Runtime, limit: Duration, wait: impl Future<Output = T>) -> Poll<T> {
    runtime.block_on(async { tokio::time::timeout(limit, wait).await }).map_or(Poll::Pending, Poll::Ready)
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

    async fn greet(tcp: TcpStream, options: &Options, role: Role) -> Result<(Self, Welcome)> {
        let stream: Box<dyn Stream> = match &options.ca {
            Some(ca) => Box::new(SharedTls::new(tls::secure(tcp, &options.address, ca).await?)),
            None => Box::new(tcp),
        };
        let (read_size, frame_limit) = (FIRST_READ_SIZE, MAX_HANDSHAKE_FRAME);
        let mut link = Self {
            stream,
            input: Vec::new(),
            consumed: 0,
            read_size,
            frame_limit,
            written: 0,
            half_closed: false,
            tray: None,
        };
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
        let (secret, name, mut nonce) = (options.secret.as_bytes(), options.full_name(), auth::Nonce::default());
        getrandom::fill(&mut nonce).map_err(|error| Error::System(io::Error::other(error)))?;
        let proof = auth::client_proof(secret, theirs, nonce, &name);
        native::encode(&FromClient::Join(Box::new(Join { name, nonce, proof, role })), &mut out);
        let as_welcome =
            |frame: ToClient<'_>| if let ToClient::Welcome(welcome) = frame { Some(*welcome) } else { None };
        let welcome = link.ask(&mut out, as_welcome).await?;
        if !bool::from(welcome.proof.ct_eq(&auth::server_proof(secret, theirs, nonce))) {
            return Err(Error::Impostor);
        }
        link.frame_limit = usize::MAX;
        Ok((link, welcome))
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
        let Some((frame, size)) = native::decode(&self.input[self.consumed..], self.frame_limit)? else {
            return Ok(None);
        };
        self.consumed += size;
        match frame {
            ToClient::Error(reason) => Err(Error::Dismissed(native::quotable(reason))),
            frame => Ok(Some(frame)),
        }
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
    pub fn put_off(&mut self, out: &mut Vec<u8>) -> bool {
        if self.tray.is_none() {
            self.tray = self.stream.tray();
        }
        self.written == 0 && self.tray.as_ref().is_some_and(|tray| tray.leave(out))
    }

    /// Ready when all of `out` is written and cleared.
    pub fn poll_output(&mut self, out: &mut Vec<u8>, task: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.tray.iter().for_each(|tray| tray.take_back(out));
        while self.written < out.len() {
            self.written += ready!(Pin::new(&mut self.stream).poll_write(task, &out[self.written..]))?;
        }
        ready!(Pin::new(&mut self.stream).poll_flush(task))?;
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
                    self.half_closed = std::pin::pin!(self.stream.shutdown()).poll(task).is_ready();
                }
                self.poll_read(task)
            });
            if more.await? == 0 {
                return Ok(());
            }
        }
    }

    fn poll_read(&mut self, task: &mut Context<'_>) -> Poll<io::Result<usize>> {
        self.input.drain(..self.consumed);
        self.consumed = 0;
        self.input.reserve(self.read_size);
        let read = ready!(std::pin::pin!(self.stream.read_buf(&mut self.input)).poll(task))?;
        self.read_size = self.read_size.max(2 * read).min(LARGEST_READ_SIZE);
        Poll::Ready(Ok(read))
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
            Ok(stream) => return Ok(stream.set_nodelay(true).map(|()| stream)?),
            Err(source) if source.kind() == ErrorKind::InvalidInput || left <= pause => {
                return Err(Error::Connect { address: options.address.clone(), source });
            }
            Err(_) => sleep(pause).await,
        }
        pause = (2 * pause).min(Duration::from_millis(500));
    }
}
