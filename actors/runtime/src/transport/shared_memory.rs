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
