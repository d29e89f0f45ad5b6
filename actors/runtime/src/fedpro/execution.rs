//! One execution's end of the directory, on the thread of its actors.

use std::cell::Cell;
use std::future::poll_fn;
use std::pin::pin;
use std::rc::Rc;
use std::sync::Arc;
use std::task::Poll;

use actix::{Actor, ActorContext, Context, Handler};
use tagline_core::Effects;
use tagline_core::SessionId;
use tagline_core::messages::{Mail, ToFederation, ToIeee, ToMembership, ToSession};
use tagline_fom::Module;
use tagline_protocol::fedpro::Join;
use tagline_protocol::hla::ieee::Exception;
use tokio::sync::{mpsc, oneshot};

use super::connection::{Connection, Endpoint};
use super::directory::{Directory, does_not_exist};
use crate::addresses::SharedAddresses;
use crate::machine_actor::ActorMessage;
use crate::read_budget::Ticket;
use crate::{Acceptor, RoutedConnection};

/// What reaches an execution from other threads. Each session has at most one of these under way.
pub(super) enum ToExecution {
    /// A session comes to join.
    Join(Box<Endpoint>, Join, Vec<Arc<Module>>),
    /// A native federate has named this execution.
    Native(RoutedConnection),
    Destroy(oneshot::Sender<Result<(), Exception>>),
    /// Asks for each federate's name and type.
    ListMembers(oneshot::Sender<Vec<(String, String)>>),
    Interrupt,
}

impl ToExecution {
    /// For an execution that has ended. A question needs nothing, since its asker sees the channel close.
    pub(super) fn turn_away(self, directory: &Directory) {
        match self {
            Self::Join(mut endpoint, join, _) => {
                endpoint.session.answer(Err(does_not_exist(&join.execution)));
                endpoint.go_home();
            }
            Self::Native(connection) => _ = directory.home.spawn(connection.refuse("its execution has ended".into())),
            Self::Destroy(_) | Self::ListMembers(_) | Self::Interrupt => {}
        }
    }
}

/// An execution's name in the directory, which is free again when this goes.
struct NameClaim {
    name: Cell<Option<String>>,
    directory: Arc<Directory>,
}

impl NameClaim {
    fn release(&self) {
        if let Some(name) = self.name.take() {
            self.directory.remove(&name);
        }
    }
}

impl Drop for NameClaim {
    fn drop(&mut self) {
        self.release();
    }
}

/// Where the sessions and the requests for one execution arrive.
pub struct Inbox {
    // Fields are dropped in order, and whoever is turned away must find the name free.
    claim: NameClaim,
    arrivals: Arrivals,
}

/// Turns away all that is still queued when it goes.
struct Arrivals {
    receiver: mpsc::UnboundedReceiver<ToExecution>,
    directory: Arc<Directory>,
}

impl Drop for Arrivals {
    fn drop(&mut self) {
        self.receiver.close();
        while let Ok(arrival) = self.receiver.try_recv() {
            arrival.turn_away(&self.directory);
        }
    }
}

impl Inbox {
    pub(super) fn new(name: String, receiver: mpsc::UnboundedReceiver<ToExecution>, directory: Arc<Directory>) -> Self {
        let claim = NameClaim { name: Cell::new(Some(name)), directory: directory.clone() };
        Self { claim, arrivals: Arrivals { receiver, directory } }
    }

    /// Passes arrivals to the run of `acceptor` until `run` has ended, and every session has left this thread.
    pub async fn serve<T>(self, mut acceptor: Acceptor, run: impl Future<Output = T>) -> T {
        let Self { claim, mut arrivals } = self;
        let claim = Rc::new(claim);
        // Nothing is ever sent: the channel closes when the last visitor has gone.
        let (present, mut all_gone) = mpsc::channel(1);
        let mut run = pin!(run);
        let outcome = poll_fn(|task| {
            while let Poll::Ready(Some(arrival)) = arrivals.receiver.poll_recv(task) {
                let is_reconnect = matches!(&arrival, ToExecution::Native(connection) if connection.is_reconnect());
                if acceptor.is_closing() && !is_reconnect {
                    claim.release();
                    arrival.turn_away(&arrivals.directory);
                } else {
                    admit(arrival, &mut acceptor, &claim, &present);
                }
            }
            run.as_mut().poll(task)
        })
        .await;
        claim.release();
        drop(present);
        all_gone.recv().await;
        outcome
    }
}

fn admit(arrival: ToExecution, acceptor: &mut Acceptor, claim: &Rc<NameClaim>, present: &mpsc::Sender<()>) {
    let mut addresses = acceptor.addresses();
    match arrival {
        ToExecution::Native(connection) => acceptor.admit(connection),
        ToExecution::Interrupt => addresses.send(Mail::Federation(ToFederation::Interrupt)),
        ToExecution::Join(endpoint, join, modules) => {
            Connection::join(endpoint, Visit::new(addresses, present), join, modules);
        }
        ToExecution::Destroy(asker) => {
            let claim = claim.clone();
            Question::ask(Visit::new(addresses, present), ToMembership::Destroy, move |answer| {
                if let ToIeee::Destroyed(result) = answer {
                    if result.is_ok() {
                        claim.release();
                    }
                    _ = asker.send(result);
                }
            });
        }
        ToExecution::ListMembers(asker) => {
            Question::ask(Visit::new(addresses, present), ToMembership::ListMembers, move |answer| {
                if let ToIeee::Members(members) = answer {
                    let pairs =
                        members.iter().map(|member| (member.name.to_string(), member.federate_type.to_string()));
                    _ = asker.send(pairs.collect());
                }
            });
        }
    }
}

/// An address among an execution's sessions. The execution keeps its actors running until this goes.
pub(super) struct Visit {
    pub id: SessionId,
    pub addresses: SharedAddresses,
    /// Its place in the line of those who want to read.
    pub ticket: Option<Ticket>,
    _present: mpsc::Sender<()>,
}

impl Visit {
    fn new(addresses: SharedAddresses, present: &mpsc::Sender<()>) -> Self {
        Self { id: addresses.new_session_id(), addresses, ticket: None, _present: present.clone() }
    }
}

impl Drop for Visit {
    fn drop(&mut self) {
        self.addresses.remove_session(self.id);
    }
}

/// Stands in for a session on another thread, for one question to the membership and its answer.
struct Question {
    on_answer: Option<Box<dyn FnOnce(ToIeee)>>,
    _visit: Visit,
}

impl Question {
    fn ask(visit: Visit, question: fn(SessionId) -> ToMembership, on_answer: impl FnOnce(ToIeee) + 'static) {
        let (id, mut addresses) = (visit.id, visit.addresses.clone());
        let actor = Self { on_answer: Some(Box::new(on_answer)), _visit: visit }.start();
        addresses.add_session(id, actor.recipient());
        addresses.send(Mail::Federation(ToFederation::Hla(question(id))));
    }
}

impl Actor for Question {
    type Context = Context<Self>;
}

impl Handler<ActorMessage<ToSession>> for Question {
    type Result = ();

    fn handle(&mut self, ActorMessage(answer): ActorMessage<ToSession>, ctx: &mut Context<Self>) {
        if let (Some(on_answer), ToSession::Ieee(answer)) = (self.on_answer.take(), answer) {
            on_answer(answer);
        }
        ctx.stop();
    }
}
