//! The Connection actor.

use std::io;
use std::task::{self, Poll, ready};

use actix::{Actor, ActorContext, AsyncContext, Context, Handler};
use tagline_core::Machine;
use tagline_core::messages::ToSession;
use tagline_protocol::native::resume::Token;
use tagline_session::{ResumeRequest, Session};
use tagline_shared_memory::Corrupt;
use tracing::debug;

use crate::addresses::{Clocked, SharedAddresses};
use crate::machine_actor::{ActorMessage, Alarm, EachTurn, Turns};
use crate::read_budget::Ticket;
use crate::transport::{Handover, HandshakeFailed, Socket};

/// Moves bytes between a [`Session`] and its socket: one read and one write per turn.
///
/// The actor and its address belong to the session. They last until that is finished, with or without a socket.
pub struct Connection {
    session: Session,
    socket: Option<Socket>,
    /// Set from the offer of shared memory until the peer has taken it, or has gone on without.
    handover: Option<Handover>,
    /// Its place among the connections that wait to read.
    ticket: Option<Ticket>,
    /// Set if the session can resume.
    resumable: Option<Box<(Token, Alarm)>>,
    effects: SharedAddresses,
}

/// A new socket for a session that can resume.
struct Reconnection(Socket, ResumeRequest);

impl Connection {
    pub fn new(session: Session, socket: Socket, effects: SharedAddresses) -> Self {
        Self { session, socket: Some(socket), handover: None, ticket: None, resumable: None, effects }
    }

    fn read(&mut self, task: &mut task::Context<'_>) -> io::Result<()> {
        let Some(socket) = &mut self.socket else { return Ok(()) };
        let limit = self.session.read_limit();
        if !self.effects.read_budget.admits(&mut self.ticket, socket, limit, task) {
            self.session.receive(&[], true, &mut self.effects);
            return Ok(());
        }
        if let Some((buffer, limit)) = self.session.direct_buffer() {
            let before = buffer.len();
            let outcome = socket.append_up_to(limit, task, buffer);
            let length = buffer.len() - before;
            self.effects.note_read(length);
            self.session.receive_directly(length, matches!(outcome, Ok(true)), &mut self.effects);
            return outcome.map(drop);
        }
        socket.read_up_to(limit, task, |bytes, more_waiting| {
            if !bytes.is_empty() {
                self.handover = None;
            }
            self.effects.note_read(bytes.len());
            self.session.receive(bytes, more_waiting, &mut self.effects);
        })
    }

    /// A failure leaves both ends on the socket.
    fn move_to_shared_memory(&mut self, task: &mut task::Context<'_>) -> io::Result<()> {
        if let Some(key) = self.session.take_shared_memory_key() {
            self.handover = Some(Handover::new(&key, self.session.settings())?);
        }
        if let (Some(handover), Some(socket)) = (&mut self.handover, &mut self.socket)
            && let Poll::Ready(switched) = handover.poll_switch(socket, task)
        {
            self.handover = None;
            task.waker().wake_by_ref();
            switched?;
        }
        Ok(())
    }

    fn end_input(&mut self, error: &io::Error) {
        if error.get_ref().is_some_and(|cause| cause.is::<HandshakeFailed>() || cause.is::<Corrupt>()) {
            self.session.abandon(error.to_string(), &mut self.effects);
        } else {
            self.session.end_input(error.kind(), &mut self.effects);
        }
    }

    /// Passes the socket to the session that its client has named, or else becomes that session.
    fn look_up(&mut self, request: ResumeRequest, ctx: &mut Context<Self>) {
        let holder = self.effects.resumable.borrow().get(&request.token()).cloned();
        if let Some(holder) = holder {
            self.session.hand_over();
            if let Some(socket) = self.socket.take() {
                holder.do_send(ActorMessage(Reconnection(socket, request)));
            }
        } else if self.session.continue_join(&mut self.effects) {
            self.effects.resumable.borrow_mut().insert(request.token(), ctx.address());
            self.resumable = Some(Box::new((request.token(), Alarm::default())));
        }
    }

    fn write(&mut self, task: &mut task::Context<'_>) -> Poll<io::Result<()>> {
        let Some(socket) = self.socket.as_mut().filter(|_| !self.session.is_reconnecting()) else {
            return Poll::Pending;
        };
        while !self.session.output().is_empty() {
            let written = ready!(socket.poll_write(task, self.session.output().slices()))?;
            self.session.wrote(written, &mut self.effects);
        }
        socket.poll_finish(task, self.session.wants_half_close())
    }
}

impl Actor for Connection {
    type Context = Context<Self>;

    fn started(&mut self, ctx: &mut Context<Self>) {
        ctx.spawn(EachTurn);
    }

    fn stopped(&mut self, _: &mut Context<Self>) {
        self.effects.remove_session(self.session.session_id());
        if let Some((token, _)) = self.resumable.as_deref() {
            self.effects.resumable.borrow_mut().remove(token);
        }
        self.session.close(&mut self.effects);
    }
}

impl Handler<ActorMessage<Reconnection>> for Connection {
    type Result = ();

    /// What the old socket still holds is never read. The client sends that again.
    fn handle(
        &mut self,
        ActorMessage(Reconnection(socket, request)): ActorMessage<Reconnection>,
        _: &mut Context<Self>,
    ) {
        match self.session.resume(request, &mut self.effects) {
            Ok(()) => self.socket = Some(socket),
            Err(last_frame) => _ = actix_rt::spawn(socket.refuse(last_frame)),
        }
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
        if self.session.wants_input()
            && let Err(error) = self.read(task)
        {
            self.end_input(&error);
        }
        if let Some(request) = self.session.resume_request() {
            self.look_up(request, ctx);
        }
        self.session.settle(&mut self.effects);
        if let Err(error) = self.move_to_shared_memory(task) {
            debug!("a federate on this host stays on TCP: {error}");
        }
        if let Poll::Ready(Err(error)) = self.write(task) {
            self.session.fail_output(error.kind(), &mut self.effects);
        }
        if let Some(socket) = &mut self.socket
            && let Err(error) = socket.check_peer(task)
        {
            self.session.fail_output(error.kind(), &mut self.effects);
        }
        self.effects.note_status(|statuses, last_read| self.session.note_status(statuses, last_read));
        if let Some((_, alarm)) = self.resumable.as_deref_mut() {
            alarm.wake_at(self.effects.clocks().epoch, self.session.deadline(), task);
        }
        if !self.session.needs_transport() {
            self.socket = None;
        }
        if self.session.is_finished() {
            ctx.stop();
        }
    }
}
