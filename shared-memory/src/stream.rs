//! The rings together with the socket that wakes their ends.

use std::io::{self, ErrorKind, IoSlice};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use tokio::io::{AsyncRead, ReadBuf};
use tokio::net::UnixStream;

use crate::channel::{Channel, Corrupt, Moved, Side};
use crate::mapping::Mapping;
use crate::platform::SEND_FLAGS;

/// One end of a stream. No call blocks, and the caller decides whether to wait by polling or by sleeping.
///
/// After a read or a write has returned `Pending`, either try it again, or call [`sleep`](Self::sleep), or leave the
/// polling to the holder of a [`watch`](Self::watch).
pub struct SharedStream {
    memory: Arc<Mapping>,
    channel: Channel,
    socket: UnixStream,
    is_peer_gone: bool,
    is_corrupt: bool,
}

/// What a stream is waiting for, so that one task can poll for many streams.
pub struct Watch {
    memory: Arc<Mapping>,
    channel: Channel,
}

impl SharedStream {
    pub(crate) fn new(memory: Mapping, side: Side, socket: UnixStream) -> Self {
        Self { memory: Arc::new(memory), channel: Channel::new(side), socket, is_peer_gone: false, is_corrupt: false }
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
        let mut wake_ups = [0; 64];
        // The first read takes all that a proper peer has sent, and the second registers the task.
        for _ in 0..2 {
            let mut wake_ups = ReadBuf::new(&mut wake_ups);
            match Pin::new(&mut self.socket).poll_read(task, &mut wake_ups) {
                Poll::Pending => return,
                Poll::Ready(Ok(())) if !wake_ups.filled().is_empty() => {}
                Poll::Ready(_) => self.is_peer_gone = true,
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
        _ = rustix::net::send(&self.socket, &[0], SEND_FLAGS);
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
