//! How bytes reach a federate. A session knows nothing of this, so it can outlive one transport and go on over another.

mod shared_memory;
mod socket;
mod tcp;
mod tls;
mod tls_limit;

use std::io::{self, IoSlice};
use std::net::SocketAddr;
use std::task::{Context, Poll};
use std::time::Duration;

pub(crate) use shared_memory::Handover;
pub use socket::Socket;
pub use tcp::Tcp;
pub use tls::{HandshakeFailed, Tls};
use tokio::io::ReadBuf;

/// A reliable stream of bytes in each direction. A method that returns `Pending` wakes `task` when it can go on.
pub trait Transport: Send {
    /// Where the other end is.
    fn peer(&self) -> SocketAddr;

    /// The address at which the peer reached us.
    fn local(&self) -> SocketAddr;

    /// Ready when a read may bring something. It takes no bytes.
    fn poll_readable(&mut self, task: &mut Context<'_>) -> Poll<()>;

    /// Reads some bytes, or none at the end of the stream.
    fn poll_read(&mut self, task: &mut Context<'_>, into: &mut ReadBuf<'_>) -> Poll<io::Result<()>>;

    /// Takes some bytes from the front of `from`, and says how many.
    fn poll_write(&mut self, task: &mut Context<'_>, from: &[IoSlice<'_>]) -> Poll<io::Result<usize>>;

    /// Sends on all that it has taken.
    fn poll_flush(&mut self, task: &mut Context<'_>) -> Poll<io::Result<()>>;

    /// Tells the peer's host at once that what was read has arrived, if the transport would otherwise put that off.
    fn acknowledge(&mut self) {}

    /// Ends the output. The input stays open.
    fn poll_close(&mut self, task: &mut Context<'_>) -> Poll<io::Result<()>>;

    /// Sets how long the peer's host may fail to answer.
    fn watch_peer(&mut self, timeout: Duration) -> io::Result<()>;

    /// Ready once the peer's host is found to be gone. What had arrived can still be read, and then the stream ends.
    fn poll_peer_lost(&mut self, task: &mut Context<'_>) -> Poll<()>;

    /// Moves to the calling thread's runtime, so that its traffic wakes no other thread.
    fn adopt(&mut self) -> io::Result<()>;
}
