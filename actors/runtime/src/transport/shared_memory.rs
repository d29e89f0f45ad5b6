//! Shared memory, for a native federate on this host.

use std::io::{self, IoSlice};
use std::net::SocketAddr;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use tagline_config::Settings;
use tagline_shared_memory::{Key, Offer, SharedStream};
use tokio::io::ReadBuf;

use super::{Socket, Transport};
use crate::busy_poll::{self, StreamId};

const SMALLEST_RING: u64 = 64 << 10;
const LARGEST_RING: u64 = 1 << 20;
/// The rings of a small federation come to at most this part of the backlog limit.
const BACKLOG_SHARE: u64 = 4;

/// Shared memory that has been offered to the peer of a socket, who has yet to take it.
pub struct Handover(Pin<Box<dyn Future<Output = io::Result<SharedStream>>>>);

impl Handover {
    /// Makes the offer.
    pub fn new(key: &Key, settings: &Settings) -> io::Result<Self> {
        let rings = 2 * u64::from(settings.federates.max(1));
        let share = (settings.limits.backlog / BACKLOG_SHARE / rings).clamp(SMALLEST_RING, LARGEST_RING);
        Ok(Self(Box::pin(Offer::new(key)?.accept(1 << share.ilog2()))))
    }

    /// Once the peer has the memory, `socket` goes on over that. The end of its TCP stream tells the peer from where.
    pub fn poll_switch(&mut self, socket: &mut Socket, task: &mut Context<'_>) -> Poll<io::Result<()>> {
        let stream = ready!(self.0.as_mut().poll(task))?;
        // Closing would not end the stream while a child of this process holds a copy of the socket.
        _ = socket.poll_finish(task, true);
        let transport = SharedMemory { stream, id: StreamId::new(), peer: socket.peer(), local: socket.local() };
        *socket = Socket::new(Box::new(transport));
        Poll::Ready(Ok(()))
    }
}

struct SharedMemory {
    stream: SharedStream,
    id: StreamId,
    /// Those of the connection that it has replaced.
    peer: SocketAddr,
    local: SocketAddr,
}

impl SharedMemory {
    #[inline]
    fn wait_if_pending<T>(&mut self, outcome: Poll<T>, task: &mut Context<'_>) -> Poll<T> {
        if outcome.is_pending() {
            busy_poll::wait_for(self.id, &mut self.stream, task);
        }
        outcome
    }
}

impl Transport for SharedMemory {
    fn peer(&self) -> SocketAddr {
        self.peer
    }

    fn local(&self) -> SocketAddr {
        self.local
    }

    fn poll_readable(&mut self, task: &mut Context<'_>) -> Poll<()> {
        let outcome = if self.stream.is_readable() { Poll::Ready(()) } else { Poll::Pending };
        self.wait_if_pending(outcome, task)
    }

    fn poll_read(&mut self, task: &mut Context<'_>, into: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        let outcome = self.stream.try_read(into);
        self.wait_if_pending(outcome, task)
    }

    fn poll_write(&mut self, task: &mut Context<'_>, from: &[IoSlice<'_>]) -> Poll<io::Result<usize>> {
        let outcome = self.stream.try_write(from);
        if matches!(outcome, Poll::Ready(Err(_))) {
            // The next read finds the cause, which ends the session.
            task.waker().wake_by_ref();
        }
        self.wait_if_pending(outcome, task)
    }

    fn poll_flush(&mut self, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_close(&mut self, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.stream.close();
        Poll::Ready(Ok(()))
    }

    fn watch_peer(&mut self, _: Duration) -> io::Result<()> {
        Ok(())
    }

    fn poll_peer_lost(&mut self, _: &mut Context<'_>) -> Poll<()> {
        Poll::Pending
    }

    fn adopt(&mut self) -> io::Result<()> {
        // It is made on the thread of its session.
        Ok(())
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use std::future::poll_fn;
    use std::io::Read;
    use std::net::{TcpListener, TcpStream};

    use super::*;

    #[test]
    fn the_tcp_stream_ends_at_the_switch_though_a_copy_of_its_socket_is_open() {
        let patience = Duration::from_secs(30);
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let mut peer = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
        let (accepted, _) = listener.accept().unwrap();
        accepted.set_nonblocking(true).unwrap();
        let _held_by_a_child = accepted.try_clone().unwrap();
        let mut key = Key::default();
        key[..2].copy_from_slice(&listener.local_addr().unwrap().port().to_be_bytes());

        actix::System::new().block_on(async {
            let mut socket =
                Socket::accept(tokio::net::TcpStream::from_std(accepted).unwrap(), None, patience).unwrap();
            let mut handover = Handover::new(&key, &Settings::default()).unwrap();
            let attached = actix::spawn(async move { tagline_shared_memory::attach(&key).await });
            poll_fn(|task| handover.poll_switch(&mut socket, task)).await.unwrap();
            attached.await.unwrap().unwrap();
        });
        peer.set_read_timeout(Some(patience)).unwrap();
        assert_eq!(peer.read(&mut [0]).unwrap(), 0);
    }
}
