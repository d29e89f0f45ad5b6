//! The rings together with the socket that wakes their ends.

use std::io::{self, ErrorKind, IoSlice};
use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::task::{Context, Poll};

use rustix::io::Errno;
use tokio::io::ReadBuf;
use tokio::io::unix::AsyncFd;
use tokio::net::UnixStream;

use crate::channel::{Channel, Corrupt, Moved, Side};
use crate::mapping::{Mapping, watch_for_input};
use crate::platform::SEND_FLAGS;

/// One end of a stream. No call blocks, and the caller decides whether to wait by polling or by sleeping.
///
/// After a read or a write has returned `Pending`, either try it again, or call [`sleep`](Self::sleep), or leave the
/// polling to the holder of a [`watch`](Self::watch).
pub struct SharedStream {
    memory: Arc<Mapping>,
    channel: Channel,
    socket: AsyncFd<OwnedFd>,
    is_peer_gone: bool,
    is_corrupt: bool,
}

/// What a stream is waiting for, so that one task can poll for many streams.
pub struct Watch {
    memory: Arc<Mapping>,
    channel: Channel,
}

impl SharedStream {
    pub(crate) fn new(memory: Mapping, side: Side, socket: UnixStream) -> io::Result<Self> {
        let socket = watch_for_input(socket.into_std()?.into())?;
        let channel = Channel::new(side);
        Ok(Self { memory: Arc::new(memory), channel, socket, is_peer_gone: false, is_corrupt: false })
    }

    /// Reads some bytes, or none at the end of the stream. What a peer wrote before it died can still be read.
    #[inline]
    pub fn try_read(&mut self, into: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        let read = if self.is_corrupt { Err(Corrupt) } else { self.channel.read(&*self.memory, into) };
        match self.finish(read)? {
            None if !self.is_peer_gone => Poll::Pending,
            _ => Poll::Ready(Ok(())),
        }
    }

    /// Takes some bytes from the front of `from`, and says how many.
    #[inline]
    pub fn try_write(&mut self, from: &[IoSlice<'_>]) -> Poll<io::Result<usize>> {
        if self.is_peer_gone {
            return Poll::Ready(Err(ErrorKind::BrokenPipe.into()));
        }
        let written = self.channel.write(&*self.memory, from);
        self.finish(written)?.map_or(Poll::Pending, |bytes| Poll::Ready(Ok(bytes)))
    }

    /// Whether a read would return at once. If not, it counts as a read that returned `Pending`.
    pub fn is_readable(&mut self) -> bool {
        self.is_peer_gone || self.is_corrupt || self.channel.check_input(&*self.memory)
    }

    /// Whether any read or write that returned `Pending` is worth trying again. It says so once.
    #[inline]
    pub fn take_readiness(&mut self) -> bool {
        let is_ready = self.channel.can_go_on(&*self.memory);
        if is_ready {
            // The caller may no longer want all that it once tried.
            self.channel.stop_waiting();
        }
        is_ready
    }

    /// Ends the output. The input stays open.
    pub fn close(&mut self) {
        if self.channel.close(&*self.memory) {
            self.wake_peer();
        }
    }

    /// Has `task` woken when a read or a write that returned `Pending` is worth trying again.
    pub fn sleep(&mut self, task: &mut Context<'_>) {
        self.listen(task);
        if !self.channel.request_wake(&*self.memory) {
            self.channel.stop_waiting();
            task.waker().wake_by_ref();
        }
    }

    /// As [`sleep`](Self::sleep), but `task` is woken only for the peer's end. The holder of the watch does the rest.
    #[inline]
    pub fn watch(&mut self, task: &mut Context<'_>) -> Watch {
        self.listen(task);
        self.channel.withdraw_wake_request(&*self.memory);
        if self.take_readiness() {
            task.waker().wake_by_ref();
        }
        Watch { memory: self.memory.clone(), channel: self.channel }
    }

    /// Takes the wake-ups that have come, and has `task` woken by the next.
    #[inline]
    fn listen(&mut self, task: &mut Context<'_>) {
        if self.is_peer_gone {
            return;
        }
        // The first round takes all that a proper peer has sent, and the second registers the task.
        for _ in 0..2 {
            let Poll::Ready(readiness) = self.socket.poll_read_ready(task) else { return };
            let mut wake_ups = [0; 64];
            match (readiness, rustix::io::read(&self.socket, &mut wake_ups)) {
                (Ok(_), Ok(count)) if count == wake_ups.len() => {}
                (Ok(mut readiness), Ok(1..)) => readiness.clear_ready(),
                (Ok(mut readiness), Err(Errno::WOULDBLOCK)) => readiness.clear_ready(),
                _ => self.is_peer_gone = true,
            }
        }
        task.waker().wake_by_ref();
    }

    #[inline]
    fn finish(&mut self, moved: Result<Option<Moved>, Corrupt>) -> io::Result<Option<usize>> {
        self.is_corrupt |= moved.is_err();
        let moved = moved.map_err(io::Error::other)?;
        if moved.is_some_and(|moved| moved.must_wake) {
            self.wake_peer();
        }
        Ok(moved.map(|moved| moved.bytes))
    }

    fn wake_peer(&self) {
        // A full socket holds a wake-up already, and the next wait finds a closed one.
        _ = self.send_byte();
    }

    pub(crate) fn send_byte(&self) -> io::Result<()> {
        rustix::net::send(&self.socket, &[0], SEND_FLAGS)?;
        Ok(())
    }
}

impl Watch {
    /// Whether the stream's task should be woken.
    #[inline]
    pub fn is_ready(&self) -> bool {
        self.channel.can_go_on(&*self.memory)
    }

    /// Leaves the waking to the peer from now on. Returns false if it is too late for that: the task must be woken.
    pub fn hand_to_peer(&self) -> bool {
        self.channel.request_wake(&*self.memory)
    }
}
