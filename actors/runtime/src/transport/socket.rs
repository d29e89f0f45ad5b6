//! What a connection's actor does with any transport in a turn.

use std::cell::RefCell;
use std::future::poll_fn;
use std::io::{self, ErrorKind, IoSlice};
use std::iter;
use std::net::SocketAddr;
use std::pin::{Pin, pin};
use std::task::{Context, Poll, ready};
use std::time::Duration;

use bytes::BufMut;
use tagline_protocol::native::Route;
use tagline_session::MAX_READ;
use tokio::io::{AsyncRead, AsyncReadExt, ReadBuf};
use tokio::net::TcpStream;
use tokio_rustls::TlsAcceptor;

use super::{Tcp, Tls, Transport};

const SLICES_PER_WRITE: usize = 16;
/// How long a refused peer gets to read why.
const LINGER: Duration = Duration::from_millis(500);

thread_local! {
    /// One read buffer serves every connection on the arbiter, so an idle one costs no memory.
    static READ_BUFFER: RefCell<Vec<u8>> = RefCell::new(vec![0; MAX_READ]);
}

/// A transport that is read and written in turns.
pub struct Socket {
    transport: Box<dyn Transport>,
    half_closed: bool,
}

impl Socket {
    /// Takes a transport that is ready for use.
    pub fn new(transport: Box<dyn Transport>) -> Self {
        Self { transport, half_closed: false }
    }

    /// Takes an accepted TCP connection, which speaks TLS if there is an acceptor for that.
    pub fn accept(stream: TcpStream, tls: Option<&TlsAcceptor>, dead_host_timeout: Duration) -> io::Result<Self> {
        let mut tcp = Tcp::new(stream)?;
        tcp.watch_peer(dead_host_timeout)?;
        Ok(match tls {
            Some(acceptor) => Self::new(Box::new(Tls::new(tcp, acceptor))),
            None => Self::new(Box::new(tcp)),
        })
    }

    /// Where the other end is.
    pub fn peer(&self) -> SocketAddr {
        self.transport.peer()
    }

    /// The address at which the peer reached us.
    pub fn local(&self) -> SocketAddr {
        self.transport.local()
    }

    /// Both ends.
    pub fn route(&self) -> Route {
        Route::new(self.peer(), self.local())
    }

    /// Moves to the calling thread's runtime.
    pub fn adopt(&mut self) -> io::Result<()> {
        self.transport.adopt()
    }

    /// Sets how long the peer's host may fail to answer.
    pub fn watch_peer(&mut self, timeout: Duration) -> io::Result<()> {
        self.transport.watch_peer(timeout)
    }

    /// Fails once the peer's host is found to be gone.
    pub fn check_peer(&mut self, task: &mut Context<'_>) -> io::Result<()> {
        match self.transport.poll_peer_lost(task) {
            Poll::Ready(()) => Err(ErrorKind::TimedOut.into()),
            Poll::Pending => Ok(()),
        }
    }

    /// Whether a read may bring something. If not, `task` is woken when it may.
    pub fn is_readable(&mut self, task: &mut Context<'_>) -> bool {
        self.transport.poll_readable(task).is_ready()
    }

    /// One turn's read, as [`read_up_to`](Self::read_up_to) with the usual limit. `take` is called only with some bytes.
    pub fn read(&mut self, task: &mut Context<'_>, take: impl FnOnce(&[u8])) -> io::Result<()> {
        self.read_up_to(MAX_READ, task, |bytes, _| {
            if !bytes.is_empty() {
                take(bytes);
            }
        })
    }

    /// Gives `take` what has arrived, and whether `limit` kept it from reading more. `task` is woken for the rest.
    ///
    /// The end of the stream is the error `UnexpectedEof`. The bytes before an error are still taken.
    pub fn read_up_to(
        &mut self,
        limit: usize,
        task: &mut Context<'_>,
        take: impl FnOnce(&[u8], bool),
    ) -> io::Result<()> {
        READ_BUFFER.with_borrow_mut(|buffer| {
            let mut buffer = ReadBuf::new(&mut buffer[..limit.min(MAX_READ)]);
            let outcome = self.poll_fill(task, &mut buffer);
            take(buffer.filled(), matches!(outcome, Poll::Ready(Ok(()))));
            end_turn(outcome, task)
        })
    }

    /// As [`read_up_to`](Self::read_up_to), but it appends to `into`. It also says whether `limit` was reached.
    pub fn append_up_to(&mut self, limit: usize, task: &mut Context<'_>, into: &mut Vec<u8>) -> io::Result<bool> {
        let mut room = into.limit(limit);
        while room.has_remaining_mut() {
            match pin!(Reader(&mut *self.transport).read_buf(&mut room)).poll(task)? {
                Poll::Ready(0) => return Err(ErrorKind::UnexpectedEof.into()),
                Poll::Ready(_) => {}
                Poll::Pending => return Ok(false),
            }
        }
        end_turn(Poll::Ready(Ok(())), task).map(|()| true)
    }

    /// Waits for some bytes, and appends at most `limit` of them.
    pub async fn read_more(&mut self, into: &mut Vec<u8>, limit: usize) -> io::Result<()> {
        let before = into.len();
        poll_fn(|task| {
            let read = self.read_up_to(limit, task, |bytes, _| into.extend_from_slice(bytes));
            if into.len() > before {
                // The end of the stream, if it has come, is found again by the next read.
                return Poll::Ready(Ok(()));
            }
            read?;
            Poll::Pending
        })
        .await
    }

    /// Writes some bytes from the front of `slices`, and says how many.
    pub fn poll_write<'a>(
        &mut self,
        task: &mut Context<'_>,
        slices: impl Iterator<Item = IoSlice<'a>>,
    ) -> Poll<io::Result<usize>> {
        let mut first = [IoSlice::new(&[]); SLICES_PER_WRITE];
        let mut count = 0;
        for slice in slices.take(SLICES_PER_WRITE) {
            first[count] = slice;
            count += 1;
        }
        self.transport.poll_write(task, &first[..count])
    }

    /// Tells the peer's host at once that what was read has arrived.
    pub fn acknowledge(&mut self) {
        self.transport.acknowledge();
    }

    /// Sends on all that was written, and then ends the output if `half_close` is set.
    pub fn poll_finish(&mut self, task: &mut Context<'_>, half_close: bool) -> Poll<io::Result<()>> {
        if self.half_closed {
            return Poll::Ready(Ok(()));
        }
        ready!(self.transport.poll_flush(task))?;
        if half_close {
            ready!(self.transport.poll_close(task))?;
            self.half_closed = true;
        }
        Poll::Ready(Ok(()))
    }

    /// Writes a last frame and closes. A peer that does not take it soon goes without.
    pub async fn refuse(mut self, frame: impl AsRef<[u8]>) {
        let mut unwritten = frame.as_ref();
        let closing = poll_fn(|task| -> Poll<io::Result<()>> {
            while !unwritten.is_empty() {
                let written = ready!(self.poll_write(task, iter::once(IoSlice::new(unwritten))))?;
                unwritten = &unwritten[written..];
            }
            ready!(self.poll_finish(task, true))?;
            // Closing with unread input would send a reset, which may overtake the frame.
            self.read(task, |_| {})?;
            Poll::Pending
        });
        _ = tokio::time::timeout(LINGER, closing).await;
    }

    /// Reads until the buffer is full.
    fn poll_fill(&mut self, task: &mut Context<'_>, buffer: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        while buffer.remaining() > 0 {
            let before = buffer.remaining();
            ready!(self.transport.poll_read(task, buffer))?;
            if buffer.remaining() == before {
                return Poll::Ready(Err(ErrorKind::UnexpectedEof.into()));
            }
        }
        Poll::Ready(Ok(()))
    }
}

/// After a read that reached its limit, the rest waits until the other actors have had their turn.
fn end_turn(outcome: Poll<io::Result<()>>, task: &mut Context<'_>) -> io::Result<()> {
    if let Poll::Ready(filled) = outcome {
        filled?;
        task.waker().wake_by_ref();
    }
    Ok(())
}

/// Lets tokio read into memory that is not initialised.
struct Reader<'a>(&'a mut dyn Transport);

impl AsyncRead for Reader<'_> {
    fn poll_read(mut self: Pin<&mut Self>, task: &mut Context<'_>, into: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        self.0.poll_read(task, into)
    }
}
