//! Plain TCP.

use std::io::{self, IoSlice};
use std::net::{Shutdown, SocketAddr};
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use socket2::SockRef;
use tagline_dead_peer::DeadPeerTimer;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;

use super::Transport;

/// A TCP connection that notices when its peer's host is gone.
pub struct Tcp {
    stream: TcpStream,
    peer: SocketAddr,
    local: SocketAddr,
    /// `None` for a peer on this host.
    timer: Option<DeadPeerTimer>,
}

impl Tcp {
    /// Takes an accepted connection.
    pub fn new(stream: TcpStream) -> io::Result<Self> {
        stream.set_nodelay(true)?;
        Ok(Self { peer: stream.peer_addr()?, local: stream.local_addr()?, stream, timer: None })
    }

    fn note_write(&mut self) {
        if let Some(timer) = &mut self.timer {
            timer.note_write();
        }
    }
}

impl Transport for Tcp {
    fn peer(&self) -> SocketAddr {
        self.peer
    }

    fn local(&self) -> SocketAddr {
        self.local
    }

    fn poll_readable(&mut self, task: &mut Context<'_>) -> Poll<()> {
        // The read that follows meets the same error.
        self.stream.poll_read_ready(task).map(drop)
    }

    fn poll_read(&mut self, task: &mut Context<'_>, into: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_read(task, into)
    }

    fn poll_write(&mut self, task: &mut Context<'_>, from: &[IoSlice<'_>]) -> Poll<io::Result<usize>> {
        self.note_write();
        // `send` is cheaper than `writev`, which passes through the file layer.
        match from {
            [only] => Pin::new(&mut self.stream).poll_write(task, only),
            several => Pin::new(&mut self.stream).poll_write_vectored(task, several),
        }
    }

    fn poll_flush(&mut self, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    /// The option is not a lasting one: setting it sends the acknowledgement that is due.
    #[cfg(target_os = "linux")]
    fn acknowledge(&mut self) {
        // A connection that has ended shows at the next read.
        _ = SockRef::from(&self.stream).set_tcp_quickack(true);
    }

    fn poll_close(&mut self, task: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(task)
    }

    fn watch_peer(&mut self, timeout: Duration) -> io::Result<()> {
        self.timer = DeadPeerTimer::new(&self.stream, self.peer, timeout)?;
        // An earlier write may still be unacknowledged.
        self.note_write();
        Ok(())
    }

    fn poll_peer_lost(&mut self, task: &mut Context<'_>) -> Poll<()> {
        if !self.timer.as_mut().is_some_and(|timer| timer.poll_dead(&self.stream, task)) {
            return Poll::Pending;
        }
        // It fails only if the connection has ended by itself.
        _ = SockRef::from(&self.stream).shutdown(Shutdown::Both);
        Poll::Ready(())
    }

    fn adopt(&mut self) -> io::Result<()> {
        self.stream = TcpStream::from_std(SockRef::from(&self.stream).try_clone()?.into())?;
        match &self.timer {
            Some(timer) => self.watch_peer(timer.timeout()),
            None => Ok(()),
        }
    }
}

// These two let TLS run on top.

impl AsyncRead for Tcp {
    fn poll_read(self: Pin<&mut Self>, task: &mut Context<'_>, into: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        Transport::poll_read(self.get_mut(), task, into)
    }
}

impl AsyncWrite for Tcp {
    fn poll_write(self: Pin<&mut Self>, task: &mut Context<'_>, from: &[u8]) -> Poll<io::Result<usize>> {
        Transport::poll_write(self.get_mut(), task, &[IoSlice::new(from)])
    }

    fn poll_write_vectored(
        self: Pin<&mut Self>,
        task: &mut Context<'_>,
        from: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        Transport::poll_write(self.get_mut(), task, from)
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(self: Pin<&mut Self>, task: &mut Context<'_>) -> Poll<io::Result<()>> {
        Transport::poll_flush(self.get_mut(), task)
    }

    fn poll_shutdown(self: Pin<&mut Self>, task: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.get_mut().poll_close(task)
    }
}
