//! A stream that outlives its connections.
//!
//! The federate reads and writes its connection itself. When that fails, the [keeper](keeper)'s thread puts another in
//! its place, since the federate's own code may be running, for any length of time.

mod keeper;

use std::collections::VecDeque;
use std::io::{self, ErrorKind, Read, Write};
use std::net::Shutdown;
use std::pin::Pin;
use std::sync::{Arc, Mutex, MutexGuard};
use std::task::{Context, Poll, Waker, ready};
use std::time::Duration;
use std::{process, thread};

use keeper::Keeper;
use tagline_dead_peer::DeadPeerTimer;
use tagline_protocol::native::resume::{Attached, ClientEnd};
use tagline_protocol::native::{self, FromClient, ToClient};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::runtime::Handle;

use crate::flusher::{DeferredWrite, lock};
use crate::greeting::{Greeter, Greeting, closed_by_rti};
use crate::link::{Stream, host_gone};
use crate::socket::Socket;

/// A handle to the stream. The link, the flusher and the keeper each have one.
#[derive(Clone)]
pub struct Resumable(Arc<Mutex<State>>);

struct State {
    end: ClientEnd,
    /// `None` while the keeper is replacing it.
    connection: Option<Connection>,
    /// Input that the keeper has read. It comes before the connection's.
    unread: VecDeque<u8>,
    /// Why the session could not be resumed.
    failure: Option<(ErrorKind, String)>,
    /// The federate's last wait.
    waker: Waker,
    /// A forked child shares the connection, and must not end the session.
    process_id: u32,
}

struct Connection {
    socket: Box<dyn Socket>,
    duplicate: Arc<std::net::TcpStream>,
    dead_peer: Option<DeadPeerTimer>,
    /// How it has failed, if the federate has noticed that before the keeper.
    error: Option<io::Error>,
}

impl Resumable {
    /// Takes the first connection of a session, on the federate's runtime.
    pub fn start(greeter: Greeter, greeting: Greeting, attached: &Attached) -> io::Result<Self> {
        let mut state = State {
            end: ClientEnd::default(),
            connection: Some(Connection::new(greeting.socket, attached)?),
            unread: VecDeque::new(),
            failure: None,
            waker: Waker::noop().clone(),
            process_id: process::id(),
        };
        state.add_unread(greeting.input.unread());
        let resumable = Self(Arc::new(Mutex::new(state)));
        let keeper = Keeper::new(resumable.clone(), greeter, attached, Handle::current());
        thread::Builder::new().name("tagline-keeper".into()).spawn(move || keeper.run())?;
        Ok(resumable)
    }

    /// Takes all of `frames`, without a copy if they are many. A flush writes them.
    pub fn send(&self, frames: &mut Vec<u8>) {
        self.state().end.send(frames);
    }

    /// Takes an `ack`, an `ack_request`, or the RTI's last frame.
    pub fn take_frame(&self, frame: &ToClient<'_>) {
        let mut state = self.state();
        match frame {
            ToClient::Ack(count) => state.end.note_ack(*count),
            ToClient::AckRequest => state.end.note_ack_request(),
            _ => state.say_goodbye(),
        }
    }

    /// Ends the session. If it was still open, the RTI is told not to wait for a resume, as far as that takes no waiting.
    pub fn close(&self) {
        let mut state = self.state();
        if state.process_id == process::id() {
            let mut last_words = Vec::new();
            native::encode(&FromClient::Fail("it was dropped before it resigned"), &mut last_words);
            state.end.send(&mut last_words);
            state.say_goodbye();
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.0)
    }
}

impl Connection {
    /// Call it inside the federate's runtime.
    fn new(socket: Box<dyn Socket>, attached: &Attached) -> io::Result<Self> {
        let mut dead_peer = socket.dead_peer_timer(Duration::from_nanos(attached.dead_host_timeout_ns))?;
        // The keeper writes without telling the timer.
        if let Some(timer) = &mut dead_peer {
            timer.note_write();
        }
        Ok(Self { duplicate: Arc::new(socket.duplicate()?), socket, dead_peer, error: None })
    }

    fn note_write(&mut self) {
        if let Some(timer) = &mut self.dead_peer {
            timer.note_write();
        }
    }

    /// Adds the end of the RTI's host to the ways in which `outcome` can fail.
    fn or_host_gone<T>(&mut self, outcome: Poll<io::Result<T>>, task: &mut Context<'_>) -> Poll<io::Result<T>> {
        match (outcome, &mut self.dead_peer) {
            (Poll::Ready(Err(error)), _) if error.kind() == ErrorKind::TimedOut => Poll::Ready(Err(host_gone())),
            (Poll::Pending, Some(timer)) => {
                if self.socket.poll_dead(timer, task) {
                    Poll::Ready(Err(host_gone()))
                } else {
                    Poll::Pending
                }
            }
            (outcome, _) => outcome,
        }
    }

    fn poll_read(&mut self, buffer: &mut ReadBuf<'_>, task: &mut Context<'_>) -> Poll<io::Result<usize>> {
        let before = buffer.filled().len();
        ready!(Pin::new(&mut self.socket).poll_read(task, buffer))?;
        Poll::Ready(Some(buffer.filled().len() - before).filter(|&count| count > 0).ok_or_else(closed_by_rti))
    }

    fn poll_write_all(&mut self, end: &mut ClientEnd, task: &mut Context<'_>) -> Poll<io::Result<()>> {
        while let Some(bytes) = end.next_write() {
            self.note_write();
            let count = ready!(Pin::new(&mut self.socket).poll_write(task, bytes))?;
            end.wrote(count);
        }
        Pin::new(&mut self.socket).poll_flush(task)
    }

    /// Ends the keeper's wait, and sends nothing.
    fn wake_keeper(&self) {
        // It fails only on a connection that has ended, which wakes the keeper too.
        _ = self.duplicate.shutdown(Shutdown::Read);
    }
}

impl State {
    fn add_unread(&mut self, bytes: &[u8]) {
        self.end.note_received(bytes.len());
        self.unread.extend(bytes);
    }

    /// Writes what the connection takes at once, with no help from a runtime.
    fn write_directly(&mut self) -> io::Result<()> {
        let connection = self.connection.as_ref().ok_or(ErrorKind::NotConnected)?;
        let mut writer = connection.socket.direct_writer(&connection.duplicate);
        writer.flush()?;
        while let Some(bytes) = self.end.next_write() {
            self.end.wrote(writer.write(bytes)?);
            writer.flush()?;
        }
        Ok(())
    }

    fn say_goodbye(&mut self) {
        self.end.say_goodbye();
        // Without it, the RTI waits a little longer.
        _ = self.write_directly();
        if let Some(connection) = &self.connection {
            connection.wake_keeper();
        }
    }

    /// Has `use_it` work on the connection. If that fails or is missing, the keeper wakes `task` when there is news.
    fn poll_connection(
        &mut self,
        task: &mut Context<'_>,
        use_it: impl FnOnce(&mut Connection, &mut ClientEnd, &mut Context<'_>) -> Poll<io::Result<()>>,
    ) -> Poll<io::Result<()>> {
        if self.end.has_said_goodbye() {
            return Poll::Ready(Ok(()));
        }
        if let Some((kind, reason)) = &self.failure {
            return Poll::Ready(Err(io::Error::new(*kind, reason.clone())));
        }
        if let Some(connection) = self.connection.as_mut().filter(|connection| connection.error.is_none()) {
            let outcome = use_it(connection, &mut self.end, task);
            match connection.or_host_gone(outcome, task) {
                Poll::Ready(Ok(())) => return Poll::Ready(Ok(())),
                Poll::Ready(Err(error)) => {
                    connection.error = Some(error);
                    connection.wake_keeper();
                }
                Poll::Pending => {}
            }
        }
        self.waker.clone_from(task.waker());
        Poll::Pending
    }
}

impl Stream for Resumable {
    fn deferred_write(&self) -> Option<DeferredWrite> {
        Some(DeferredWrite::new(self.clone()))
    }

    /// Each connection has its own.
    fn dead_peer_timer(&self, _: Duration) -> io::Result<Option<DeadPeerTimer>> {
        Ok(None)
    }

    fn poll_dead(&self, _: &mut DeadPeerTimer, _: &mut Context<'_>) -> bool {
        false
    }
}

/// The stream ends once the RTI's last frame has been taken.
impl AsyncRead for Resumable {
    fn poll_read(self: Pin<&mut Self>, task: &mut Context<'_>, buffer: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        let mut state = self.state();
        if !state.unread.is_empty() {
            let room = buffer.remaining().min(state.unread.len());
            let count = state.unread.read(buffer.initialize_unfilled_to(room))?;
            buffer.advance(count);
            return Poll::Ready(Ok(()));
        }
        state.poll_connection(task, |connection, end, task| {
            connection.poll_read(buffer, task).map_ok(|count| end.note_received(count))
        })
    }
}

/// Each write must be of whole frames.
impl AsyncWrite for Resumable {
    fn poll_write(self: Pin<&mut Self>, _: &mut Context<'_>, frames: &[u8]) -> Poll<io::Result<usize>> {
        self.send(&mut frames.to_vec());
        Poll::Ready(Ok(frames.len()))
    }

    fn poll_flush(self: Pin<&mut Self>, task: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.state().poll_connection(task, Connection::poll_write_all)
    }

    /// A proxy would take a half-close for the end of both directions.
    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }
}

/// For the flusher, which writes whole frames. It must try again for as long as the connection is full or missing.
impl Write for Resumable {
    fn write(&mut self, frames: &[u8]) -> io::Result<usize> {
        self.flush()?;
        self.send(&mut frames.to_vec());
        Ok(frames.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        let mut state = self.state();
        match state.write_directly() {
            Err(_) if state.failure.is_none() && !state.end.has_said_goodbye() => Err(ErrorKind::WouldBlock.into()),
            written => written,
        }
    }
}
