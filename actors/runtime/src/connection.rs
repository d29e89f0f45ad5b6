use std::cell::RefCell;
use std::io::{self, ErrorKind, IoSlice};
use std::pin::Pin;
use std::task::{self, Poll, ready};

use actix::{Actor, ActorContext, AsyncContext, Context, Handler};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;
use tokio_rustls::server::TlsStream;
use tokio_rustls::{Accept, TlsAcceptor};

use crate::addresses::{Clocked, SharedAddresses};
use crate::dead_host::DeadPeerTimer;
use crate::machine_actor::{ActorMessage, EachTurn, Turns};
use crate::read_budget::Ticket;
use tagline_core::Machine;
use tagline_core::messages::ToSession;
use tagline_session::{MAX_READ, Session};

const SLICES_PER_WRITE: usize = 16;

thread_local! {
    /// One read buffer serves every connection on the arbiter, so an idle one costs no memory.
    static READ_BUFFER: RefCell<Vec<u8>> = RefCell::new(vec![0; MAX_READ]);
}

pub trait Stream: AsyncRead + AsyncWrite + Send + Sync + Unpin {
    fn tcp(&self) -> &TcpStream;
    fn tcp_mut(&mut self) -> &mut TcpStream;
}

impl Stream for TcpStream {
    fn tcp(&self) -> &TcpStream {
        self
    }

    fn tcp_mut(&mut self) -> &mut TcpStream {
        self
    }
}

impl Stream for TlsStream<TcpStream> {
    fn tcp(&self) -> &TcpStream {
        self.get_ref().0
    }

    fn tcp_mut(&mut self) -> &mut TcpStream {
        self.get_mut().0
    }
}

pub enum Transport {
    Securing(Box<Accept<TcpStream>>),
    Open(Box<dyn Stream>),
}

impl Transport {
    pub fn new(stream: TcpStream, tls: Option<&TlsAcceptor>) -> Self {
        match tls {
            Some(tls) => Self::Securing(Box::new(tls.accept(stream))),
            None => Self::Open(Box::new(stream)),
        }
    }
}

/// Moves bytes between a socket and its [`Session`]: one read and one write per turn.
pub struct Connection {
    session: Session,
    transport: Transport,
    watch: Option<DeadPeerTimer>,
    ticket: Option<Ticket>,
    half_closed: bool,
    effects: SharedAddresses,
}

impl Connection {
    pub fn new(session: Session, transport: Transport, watch: Option<DeadPeerTimer>, effects: SharedAddresses) -> Self {
        Self { session, transport, watch, ticket: None, half_closed: false, effects }
    }

    fn secure(&mut self, task: &mut task::Context<'_>) {
        if let Transport::Securing(handshake) = &mut self.transport {
            match Pin::new(handshake).poll(task) {
                Poll::Ready(Ok(stream)) => self.transport = Transport::Open(Box::new(stream)),
                Poll::Ready(Err(error)) => {
                    self.session.abandon(format!("its TLS handshake failed: {error}"), &mut self.effects);
                }
                Poll::Pending => {}
            }
        }
    }

    fn read(&mut self, task: &mut task::Context<'_>) {
        let Transport::Open(stream) = &mut self.transport else { return };
        let (read_budget, limit) = (&self.effects.read_budget, self.session.read_limit());
        if self.ticket.is_none() && !read_budget.is_open() && stream.tcp().poll_read_ready(task).is_ready() {
            self.ticket = Some(read_budget.queue(limit, task));
        }
        self.ticket.take_if(|ticket| read_budget.has_called(ticket));
        if self.ticket.is_some() {
            return self.session.receive(&[], true, &mut self.effects);
        }
        READ_BUFFER.with_borrow_mut(|buffer| {
            let mut buffer = ReadBuf::new(&mut buffer[..limit]);
            let outcome = fill(stream.as_mut(), &mut buffer, task);
            if !buffer.filled().is_empty() {
                self.effects.busy_poll.note_read();
                self.effects.read_budget.note_read(buffer.filled().len());
            }
            self.session.receive(buffer.filled(), matches!(outcome, Poll::Ready(Ok(()))), &mut self.effects);
            match outcome {
                // The rest waits until the other actors have had their turn.
                Poll::Ready(Ok(())) => task.waker().wake_by_ref(),
                Poll::Ready(Err(error)) => self.session.end_input(error.kind(), &mut self.effects),
                Poll::Pending => {}
            }
        });
    }

    fn write(&mut self, task: &mut task::Context<'_>) -> Poll<io::Result<()>> {
        let Transport::Open(stream) = &mut self.transport else { return Poll::Pending };
        let mut stream = Pin::new(stream.as_mut());
        while !self.session.output().is_empty() {
            let mut slices = [IoSlice::new(&[]); SLICES_PER_WRITE];
            let count =
                slices.iter_mut().zip(self.session.output().slices()).map(|(slot, slice)| *slot = slice).count();
            // `send` is cheaper than `writev`, which passes through the file layer.
            let written = match &slices[..count] {
                [only] => ready!(stream.as_mut().poll_write(task, only))?,
                several => ready!(stream.as_mut().poll_write_vectored(task, several))?,
            };
            self.session.wrote(written, &mut self.effects);
            self.watch.iter_mut().for_each(DeadPeerTimer::note_write);
        }
        if self.half_closed {
            return Poll::Ready(Ok(()));
        }
        ready!(stream.as_mut().poll_flush(task))?;
        if self.session.wants_half_close() {
            ready!(stream.poll_shutdown(task))?;
            self.half_closed = true;
        }
        Poll::Ready(Ok(()))
    }

    /// Shutting the socket lets the session read what has arrived, and then the end.
    fn watch_host(&mut self, task: &mut task::Context<'_>) {
        if let (Some(watch), Transport::Open(stream)) = (&mut self.watch, &self.transport)
            && watch.poll_dead(stream.tcp(), task)
        {
            self.session.fail_output(ErrorKind::TimedOut, &mut self.effects);
            drop(socket2::SockRef::from(stream.tcp()).shutdown(std::net::Shutdown::Both));
        }
    }
}

/// Reads until the buffer is full. The end of the stream is an error, as it is for `read_exact`.
fn fill(stream: &mut dyn Stream, buffer: &mut ReadBuf<'_>, task: &mut task::Context<'_>) -> Poll<io::Result<()>> {
    while buffer.remaining() > 0 {
        let before = buffer.remaining();
        ready!(Pin::new(&mut *stream).poll_read(task, buffer))?;
        if buffer.remaining() == before {
            return Poll::Ready(Err(ErrorKind::UnexpectedEof.into()));
        }
    }
    Poll::Ready(Ok(()))
}

impl Actor for Connection {
    type Context = Context<Self>;

    fn started(&mut self, ctx: &mut Context<Self>) {
        ctx.spawn(EachTurn);
    }

    fn stopped(&mut self, _: &mut Context<Self>) {
        self.effects.connections.borrow_mut().remove(&self.session.session_id());
        self.session.close(&mut self.effects);
    }
}

impl Handler<ActorMessage<ToSession>> for Connection {
    type Result = ();

    fn handle(&mut self, ActorMessage(input): ActorMessage<ToSession>, _: &mut Context<Self>) {
        self.session.handle(input, &mut self.effects);
    }
}

impl Turns for Connection {
    fn poll_turn(&mut self, ctx: &mut Context<Self>, task: &mut task::Context<'_>) {
        if !self.session.is_finished() {
            self.secure(task);
        }
        if self.session.wants_input() {
            self.read(task);
        }
        self.session.settle(&mut self.effects);
        if let Poll::Ready(Err(error)) = self.write(task) {
            crate::tls_limit::warn_if_reached(&error);
            self.session.fail_output(error.kind(), &mut self.effects);
        }
        self.watch_host(task);
        let last_read = || self.effects.busy_poll.last_read() - self.effects.clocks().epoch;
        self.session.note_line(&mut self.effects.lines.borrow_mut(), last_read);
        if self.session.is_finished() {
            ctx.stop();
        }
    }
}
