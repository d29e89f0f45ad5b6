//! The actor of one session. It moves bytes, mail and requests, and decides nothing.

use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{self, Poll, ready};

use actix::{Actor, ActorContext, AsyncContext, Context, Handler};
use tagline_core::messages::ToSession;
use tagline_fom::Module;
use tagline_protocol::fedpro::{Join, ResumeRequest};
use tagline_protocol::hla::ieee::Exception;
use tagline_session::fedpro::Session;
use tokio::sync::mpsc::error::SendError;

use super::directory::{Answer, Directory, ExecutionSender};
use super::execution::{ToExecution, Visit};
use super::sessions::{Control, Registration};
use crate::machine_actor::{ActorMessage, Alarm, EachTurn, Turns};
use crate::transport::Socket;

type PendingAnswer = Pin<Box<dyn Future<Output = Result<Answer, Exception>> + Send>>;

/// All of a session that moves from thread to thread.
pub(super) struct Endpoint {
    pub session: Session,
    socket: Option<Socket>,
    registration: Registration,
    directory: Arc<Directory>,
    answer: Option<PendingAnswer>,
}

/// Where a session goes at the end of a turn.
enum Departure {
    ToExecution(ExecutionSender, Join, Vec<Arc<Module>>),
    Home,
    End,
}

impl Endpoint {
    pub fn new(socket: Socket, registration: Registration, directory: Arc<Directory>) -> Box<Self> {
        let session = Session::new(directory.settings.clone(), registration.token, socket.peer());
        Box::new(Self { session, socket: Some(socket), registration, directory, answer: None })
    }

    /// Moves to the thread of the sessions that are in no execution.
    pub fn go_home(mut self: Box<Self>) {
        self.directory.home.clone().spawn_fn(move || {
            self.adopt_socket();
            Connection::start_at_home(self);
        });
    }

    fn adopt_socket(&mut self) {
        if let Some(Err(error)) = self.socket.as_mut().map(Socket::adopt) {
            self.lose_socket(&error);
        }
    }

    fn lose_socket(&mut self, error: &io::Error) {
        self.socket = None;
        self.session.detach(&format!("its connection ended ({})", error.kind()));
    }

    fn take_controls(&mut self, task: &mut task::Context<'_>) {
        while let Poll::Ready(Some(control)) = self.registration.controls.poll_recv(task) {
            match control {
                Control::Resume(socket, request) => self.resume(socket, request),
                Control::Evict(reason) => self.session.evict(reason),
                Control::StopWaiting => self.session.stop_waiting_for_resumes(),
            }
        }
    }

    /// What the old connection still holds is never read. The federate sends that again.
    fn resume(&mut self, socket: Socket, request: ResumeRequest) {
        match self.session.resume(request, socket.peer()) {
            Ok(()) => {
                self.socket = Some(socket);
                self.adopt_socket();
            }
            Err(status) => {
                // This thread's tasks may end with its execution.
                self.directory.home.spawn(socket.refuse(status.frame(request.session, None)));
            }
        }
    }

    fn read(&mut self, task: &mut task::Context<'_>, mut visit: Option<&mut Visit>) {
        let Some(socket) = self.socket.as_mut().filter(|_| self.session.wants_input()) else { return };
        let limit = self.session.read_limit();
        if let Some(Visit { addresses, ticket, .. }) = &mut visit
            && !addresses.read_budget.admits(ticket, socket, limit, task)
        {
            return;
        }
        let read = socket.read_up_to(limit, task, |bytes, _| {
            if let Some(Visit { addresses, .. }) = visit {
                addresses.note_read(bytes.len());
            }
            self.session.receive(bytes);
        });
        if let Err(error) = read {
            self.lose_socket(&error);
        }
    }

    fn write(&mut self, task: &mut task::Context<'_>) -> Poll<io::Result<()>> {
        let Some(socket) = &mut self.socket else { return Poll::Ready(Ok(())) };
        socket.check_peer(task)?;
        while self.session.unwritten_len() > 0 {
            let written = ready!(socket.poll_write(task, self.session.unwritten()))?;
            self.session.wrote(written);
        }
        if self.session.take_unanswered_input() {
            socket.acknowledge();
        }
        socket.poll_finish(task, self.session.wants_half_close())
    }

    /// Passes the session's request to the directory, and its answer back.
    fn ask_directory(&mut self, task: &mut task::Context<'_>) -> Option<Departure> {
        if let Some(request) = self.session.take_request() {
            self.answer = Some(Box::pin(self.directory.clone().serve(request)));
        }
        let Poll::Ready(answer) = self.answer.as_mut()?.as_mut().poll(task) else { return None };
        self.answer = None;
        match answer {
            Ok(Answer::MayJoin(execution, join, modules)) if self.session.awaits_answer() => {
                return Some(Departure::ToExecution(execution, join, modules));
            }
            Ok(Answer::MayJoin(..)) => {}
            Ok(Answer::Done(notice)) => self.session.answer(Ok(notice)),
            Err(exception) => self.session.answer(Err(exception)),
        }
        None
    }

    /// One read and one write.
    fn take_turn(&mut self, task: &mut task::Context<'_>, mut visit: Option<&mut Visit>) -> Option<Departure> {
        self.take_controls(task);
        let was_reading = self.session.wants_input();
        self.read(task, visit.as_deref_mut());
        self.session.settle(self.directory.epoch.elapsed());
        if let Some(warning) = self.session.take_warning() {
            self.directory.log.warn(format_args!("{warning}"));
        }
        if self.session.is_connected() {
            self.registration.note_connected();
        }
        if !self.session.is_attached() {
            self.socket = None;
        }
        // A session that has left must first hand on its last mail.
        let has_left = visit.is_some() && !self.session.is_in_execution();
        if !has_left && let Some(departure) = self.ask_directory(task) {
            return Some(departure);
        }
        if let Poll::Ready(Err(error)) = self.write(task) {
            self.lose_socket(&error);
        }
        if let Some(Visit { addresses, .. }) = &mut visit {
            self.session.flush(addresses);
            addresses.note_status(|statuses, last_read| self.session.note_status(statuses, last_read));
        }
        if self.session.has_work() || (!was_reading && self.session.wants_input()) {
            task.waker().wake_by_ref();
        }
        if self.session.is_finished() {
            Some(Departure::End)
        } else if has_left {
            Some(Departure::Home)
        } else {
            None
        }
    }
}

/// A session's actor on one thread. When the session moves, it gets a new one.
pub(super) struct Connection {
    /// `None` once it has moved on.
    endpoint: Option<Box<Endpoint>>,
    visit: Option<Visit>,
    alarm: Alarm,
}

impl Connection {
    pub fn start_at_home(endpoint: Box<Endpoint>) {
        Self { endpoint: Some(endpoint), visit: None, alarm: Alarm::default() }.start();
    }

    /// Starts the actor on an execution's thread, and asks that execution to admit the federate.
    pub fn join(mut endpoint: Box<Endpoint>, visit: Visit, join: Join, modules: Vec<Arc<Module>>) {
        let (id, addresses) = (visit.id, visit.addresses.clone());
        endpoint.adopt_socket();
        endpoint.session.enter(id, join, modules);
        let actor = Self { endpoint: Some(endpoint), visit: Some(visit), alarm: Alarm::default() }.start();
        addresses.add_session(id, actor.recipient());
    }
}

impl Actor for Connection {
    type Context = Context<Self>;

    fn started(&mut self, ctx: &mut Context<Self>) {
        ctx.spawn(EachTurn);
    }
}

impl Handler<ActorMessage<ToSession>> for Connection {
    type Result = ();

    fn handle(&mut self, ActorMessage(input): ActorMessage<ToSession>, _: &mut Context<Self>) {
        if let Some(endpoint) = &mut self.endpoint {
            endpoint.session.handle(input);
        }
    }
}

impl Turns for Connection {
    fn poll_turn(&mut self, ctx: &mut Context<Self>, task: &mut task::Context<'_>) {
        let Some(mut endpoint) = self.endpoint.take() else { return };
        let Some(departure) = endpoint.take_turn(task, self.visit.as_mut()) else {
            self.alarm.wake_at(endpoint.directory.epoch, endpoint.session.deadline(), task);
            self.endpoint = Some(endpoint);
            return;
        };
        match departure {
            Departure::ToExecution(execution, join, modules) => {
                let directory = endpoint.directory.clone();
                if let Err(SendError(arrival)) = execution.send(ToExecution::Join(endpoint, join, modules)) {
                    arrival.turn_away(&directory);
                }
            }
            Departure::Home => endpoint.go_home(),
            Departure::End => {}
        }
        self.visit = None;
        ctx.stop();
    }
}
