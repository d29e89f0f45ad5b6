//! TLS over TCP.

use std::io::{self, ErrorKind, IoSlice};
use std::net::SocketAddr;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio_rustls::server::TlsStream;
use tokio_rustls::{Accept, TlsAcceptor};

use super::{Tcp, Transport, tls_limit};

/// The cause inside the error of a read that could not complete the TLS handshake.
#[derive(Debug, thiserror::Error)]
#[error("its TLS handshake failed: {0}")]
pub struct HandshakeFailed(io::Error);

/// The server's end of a TLS connection. Reading carries out the handshake, and writing waits for that.
pub struct Tls {
    state: TlsState,
    peer: SocketAddr,
    local: SocketAddr,
}

enum TlsState {
    Handshake(Box<Accept<Tcp>>),
    Open(Box<TlsStream<Tcp>>),
    Failed,
}

impl Tls {
    /// Takes a connection on which the client's first TLS record is still to be read.
    pub fn new(tcp: Tcp, acceptor: &TlsAcceptor) -> Self {
        Self { peer: tcp.peer(), local: tcp.local(), state: TlsState::Handshake(Box::new(acceptor.accept(tcp))) }
    }

    fn tcp(&mut self) -> io::Result<&mut Tcp> {
        let tcp = match &mut self.state {
            TlsState::Handshake(accept) => accept.get_mut(),
            TlsState::Open(stream) => Some(stream.get_mut().0),
            TlsState::Failed => None,
        };
        tcp.ok_or_else(|| ErrorKind::NotConnected.into())
    }

    fn poll_open(&mut self) -> Poll<io::Result<Pin<&mut TlsStream<Tcp>>>> {
        match &mut self.state {
            TlsState::Handshake(_) => Poll::Pending,
            TlsState::Open(stream) => Poll::Ready(Ok(Pin::new(stream))),
            TlsState::Failed => Poll::Ready(Err(ErrorKind::NotConnected.into())),
        }
    }
}

impl Transport for Tls {
    fn peer(&self) -> SocketAddr {
        self.peer
    }

    fn local(&self) -> SocketAddr {
        self.local
    }

    fn poll_readable(&mut self, task: &mut Context<'_>) -> Poll<()> {
        self.tcp().map_or(Poll::Ready(()), |tcp| tcp.poll_readable(task))
    }

    fn poll_read(&mut self, task: &mut Context<'_>, into: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        if let TlsState::Handshake(accept) = &mut self.state {
            match ready!(Pin::new(accept).poll(task)) {
                Ok(stream) => self.state = TlsState::Open(Box::new(stream)),
                Err(error) => {
                    self.state = TlsState::Failed;
                    return Poll::Ready(Err(io::Error::new(error.kind(), HandshakeFailed(error))));
                }
            }
        }
        ready!(self.poll_open())?.poll_read(task, into)
    }

    fn poll_write(&mut self, task: &mut Context<'_>, from: &[IoSlice<'_>]) -> Poll<io::Result<usize>> {
        let written = ready!(ready!(self.poll_open())?.poll_write_vectored(task, from));
        if let Err(error) = &written {
            tls_limit::warn_if_reached(error);
        }
        Poll::Ready(written)
    }

    fn poll_flush(&mut self, task: &mut Context<'_>) -> Poll<io::Result<()>> {
        ready!(self.poll_open())?.poll_flush(task)
    }

    fn acknowledge(&mut self) {
        if let Ok(tcp) = self.tcp() {
            tcp.acknowledge();
        }
    }

    fn poll_close(&mut self, task: &mut Context<'_>) -> Poll<io::Result<()>> {
        ready!(self.poll_open())?.poll_shutdown(task)
    }

    fn watch_peer(&mut self, timeout: Duration) -> io::Result<()> {
        self.tcp()?.watch_peer(timeout)
    }

    fn poll_peer_lost(&mut self, task: &mut Context<'_>) -> Poll<()> {
        self.tcp().map_or(Poll::Pending, |tcp| tcp.poll_peer_lost(task))
    }

    fn adopt(&mut self) -> io::Result<()> {
        self.tcp()?.adopt()
    }
}
