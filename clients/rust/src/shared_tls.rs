//! A TLS stream that the flusher's thread can write to as well.

use std::io::{self, Write};
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll};
use std::time::Duration;

use tagline_dead_peer::DeadPeerTimer;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;
use tokio::runtime::Handle;
use tokio_rustls::client::TlsStream;

use crate::flusher::{DeferredWrite, lock};
use crate::link::Stream;
use crate::socket::Socket;

#[derive(Clone)]
pub struct SharedTls(Arc<Mutex<TlsStream<TcpStream>>>);

/// Bypasses the runtime, which may not be running while the federate is busy.
struct DirectWriter<W> {
    stream: SharedTls,
    socket: W,
}

impl SharedTls {
    pub fn new(stream: TlsStream<TcpStream>) -> Self {
        Self(Arc::new(Mutex::new(stream)))
    }
}

impl Stream for SharedTls {
    fn deferred_write(&self) -> Option<DeferredWrite> {
        let socket = self.duplicate().ok()?;
        Some(DeferredWrite::new(DirectWriter { stream: self.clone(), socket }))
    }

    fn dead_peer_timer(&self, timeout: Duration) -> io::Result<Option<DeadPeerTimer>> {
        lock(&self.0).get_ref().0.dead_peer_timer(timeout)
    }

    fn poll_dead(&self, timer: &mut DeadPeerTimer, task: &mut Context<'_>) -> bool {
        lock(&self.0).get_ref().0.poll_dead(timer, task)
    }
}

impl Socket for SharedTls {
    fn duplicate(&self) -> io::Result<std::net::TcpStream> {
        lock(&self.0).get_ref().0.duplicate()
    }

    fn direct_writer<'a>(&self, duplicate: &'a std::net::TcpStream) -> Box<dyn Write + 'a> {
        Box::new(DirectWriter { stream: self.clone(), socket: duplicate })
    }

    fn move_to(&mut self, runtime: &Handle) -> io::Result<()> {
        lock(&self.0).get_mut().0.move_to(runtime)
    }

    fn set_resets(&self, resets: bool) -> io::Result<()> {
        lock(&self.0).get_ref().0.set_resets(resets)
    }
}

impl<W: Write> Write for DirectWriter<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        lock(&self.stream.0).get_mut().1.writer().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        let mut stream = lock(&self.stream.0);
        let (_, session) = stream.get_mut();
        while session.wants_write() {
            session.write_tls(&mut self.socket)?;
        }
        Ok(())
    }
}

impl AsyncRead for SharedTls {
    fn poll_read(self: Pin<&mut Self>, task: &mut Context<'_>, buffer: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut *lock(&self.0)).poll_read(task, buffer)
    }
}

impl AsyncWrite for SharedTls {
    fn poll_write(self: Pin<&mut Self>, task: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        Pin::new(&mut *lock(&self.0)).poll_write(task, bytes)
    }

    fn poll_flush(self: Pin<&mut Self>, task: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut *lock(&self.0)).poll_flush(task)
    }

    fn poll_shutdown(self: Pin<&mut Self>, task: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut *lock(&self.0)).poll_shutdown(task)
    }
}
