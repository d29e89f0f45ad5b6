use std::cell::{Cell, OnceCell, RefCell};
use std::rc::Rc;
use std::time::{Duration, Instant, SystemTime};

use actix::{Actor, Addr, Recipient};
use foldhash::HashMap;
use tagline_protocol::native::resume::Token;
use tagline_protocol::{SignalCounts, nanoseconds};
use tokio::sync::{Notify, oneshot};

use crate::busy_poll::BusyPoll;
use crate::clock::Clock;
use crate::connection::Connection;
use crate::machine_actor::{ActorMessage, MachineActor};
use crate::observer::Describe;
use crate::read_budget::ReadBudget;
use tagline_core::dnet::Dnet;
use tagline_core::graph::Graph;
use tagline_core::membership::Membership;
use tagline_core::messages::{Conclusion, HlaInput, Mail, TagInput, ToSession};
use tagline_core::ndt::Ndt;
use tagline_core::status::SessionStatus;
use tagline_core::{Effects, Machine, Now, SessionId};
use tagline_session::monitor::Monitor;

type Local<M> = Addr<MachineActor<M, SharedAddresses>>;
type Recipients = (
    Local<Membership>,
    Addr<MachineActor<Graph, GraphEffects>>,
    Local<Dnet>,
    Local<Ndt>,
    Option<Addr<Clock>>,
    Local<Monitor>,
);

#[derive(Clone, Copy)]
pub struct Clocks {
    pub epoch: Instant,
}

impl Clocks {
    pub fn start() -> Self {
        Self { epoch: Instant::now() }
    }

    pub fn now(self) -> Now {
        let wall = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        Now { wall_ns: nanoseconds(wall), uptime: self.epoch.elapsed() }
    }
}

pub trait Clocked {
    fn clocks(&self) -> Clocks;
}

/// The addresses of one federation's actors, shared by those on its arbiter.
pub struct Addresses {
    clocks: Clocks,
    addresses: Recipients,
    scheduler: OnceCell<Recipient<ActorMessage<TagInput>>>,
    hla_scheduler: OnceCell<Recipient<ActorMessage<HlaInput>>>,
    sessions: RefCell<HashMap<SessionId, Recipient<ActorMessage<ToSession>>>>,
    /// The native sessions that can resume.
    pub resumable: RefCell<HashMap<Token, Addr<Connection>>>,
    next_session_id: Cell<u64>,
    pub busy_poll: BusyPoll,
    pub read_budget: ReadBudget,
    pub closing: Cell<bool>,
    /// Has a permit once `closing` is set.
    pub began_closing: Notify,
    /// By federate id.
    pub statuses: RefCell<Vec<SessionStatus>>,
    describer: OnceCell<Recipient<Describe>>,
    signals: RefCell<SignalCounts>,
    verdict: Cell<Option<oneshot::Sender<Conclusion>>>,
}

/// The effects of the actors on a federation's own arbiter.
#[derive(Clone)]
pub struct SharedAddresses(pub Rc<Addresses>);

impl std::ops::Deref for SharedAddresses {
    type Target = Addresses;

    fn deref(&self) -> &Addresses {
        &self.0
    }
}

impl Addresses {
    pub fn new(clocks: Clocks, addresses: Recipients, verdict: oneshot::Sender<Conclusion>) -> Self {
        Self {
            clocks,
            addresses,
            scheduler: OnceCell::new(),
            hla_scheduler: OnceCell::new(),
            sessions: RefCell::default(),
            resumable: RefCell::default(),
            next_session_id: Cell::new(0),
            busy_poll: BusyPoll::new(clocks.epoch),
            read_budget: ReadBudget::default(),
            closing: Cell::new(false),
            began_closing: Notify::new(),
            statuses: RefCell::default(),
            describer: OnceCell::new(),
            signals: RefCell::default(),
            verdict: Cell::new(Some(verdict)),
        }
    }

    /// An id that is larger than all before.
    pub fn new_session_id(&self) -> SessionId {
        SessionId(self.next_session_id.replace(self.next_session_id.get() + 1))
    }

    /// Sends the session's mail to `actor` from now on.
    pub fn add_session(&self, id: SessionId, actor: Recipient<ActorMessage<ToSession>>) {
        self.sessions.borrow_mut().insert(id, actor);
    }

    /// Drops the session's mail from now on.
    pub fn remove_session(&self, id: SessionId) {
        self.sessions.borrow_mut().remove(&id);
    }

    /// Counts a read, unless it brought nothing.
    #[inline]
    pub fn note_read(&self, bytes: usize) {
        if bytes > 0 {
            self.busy_poll.note_read();
            self.read_budget.note_read(bytes);
        }
    }

    /// Lets a session bring its status up to date. It is also given the uptime of the last read, which costs no clock reading.
    #[inline]
    pub fn note_status(&self, note: impl FnOnce(&mut Vec<SessionStatus>, &dyn Fn() -> Duration)) {
        note(&mut self.statuses.borrow_mut(), &|| self.busy_poll.last_read() - self.clocks.epoch);
    }
}

impl SharedAddresses {
    pub fn start_tag_scheduler(&self, scheduler: impl Machine<Input = TagInput> + Unpin + 'static) {
        let address = MachineActor::new(scheduler, self.clone()).start();
        self.describer.get_or_init(|| address.clone().recipient());
        self.scheduler.get_or_init(|| address.recipient());
    }

    pub fn start_hla_scheduler(&self, scheduler: impl Machine<Input = HlaInput> + Unpin + 'static) {
        let address = MachineActor::new(scheduler, self.clone()).start();
        self.describer.get_or_init(|| address.clone().recipient());
        self.hla_scheduler.get_or_init(|| address.recipient());
    }

    /// The actors that have a part in a snapshot.
    pub fn describers(&self) -> impl Iterator<Item = Recipient<Describe>> + use<> {
        [self.addresses.0.clone().recipient()].into_iter().chain(self.describer.get().cloned())
    }

    pub fn signals(&self) -> SignalCounts {
        *self.signals.borrow()
    }
}

impl Effects for SharedAddresses {
    fn send(&mut self, mail: Mail) {
        let (federation, graph, dnet, ndt, clock, monitor) = &self.addresses;
        match mail {
            Mail::Session(session_id, input) => {
                if let Some(connection) = self.sessions.borrow().get(&session_id) {
                    connection.do_send(ActorMessage(input));
                }
            }
            Mail::TagScheduler(input) => {
                self.scheduler.get().expect("started before any mail").do_send(ActorMessage(input))
            }
            Mail::HlaScheduler(input) => {
                self.hla_scheduler.get().expect("started before any mail").do_send(ActorMessage(input))
            }
            Mail::Federation(input) => federation.do_send(ActorMessage(input)),
            Mail::Graph(input) => graph.do_send(ActorMessage(input)),
            Mail::Dnet(input) => dnet.do_send(ActorMessage(input)),
            Mail::Ndt(input) => ndt.do_send(ActorMessage(input)),
            Mail::Clock(input) => clock.iter().for_each(|clock| clock.do_send(ActorMessage(input))),
            Mail::Monitor(input) => monitor.do_send(ActorMessage(input)),
            Mail::Closing => {
                self.closing.set(true);
                self.began_closing.notify_one();
            }
            Mail::End(verdict) => {
                if let Some(ended) = self.verdict.take() {
                    _ = ended.send(verdict);
                }
            }
        }
    }

    fn now(&self) -> Now {
        self.clocks.now()
    }

    fn count(&mut self, signals: SignalCounts) {
        *self.signals.borrow_mut() += signals;
    }
}

impl Clocked for SharedAddresses {
    fn clocks(&self) -> Clocks {
        self.clocks
    }
}

/// The effects of the Graph, which has an arbiter of its own and only answers those who ask it.
pub struct GraphEffects {
    pub federation: Local<Membership>,
    pub dnet: Local<Dnet>,
    pub ndt: Local<Ndt>,
    pub clocks: Clocks,
}

impl Effects for GraphEffects {
    fn send(&mut self, mail: Mail) {
        match mail {
            Mail::Federation(input) => self.federation.do_send(ActorMessage(input)),
            Mail::Dnet(input) => self.dnet.do_send(ActorMessage(input)),
            Mail::Ndt(input) => self.ndt.do_send(ActorMessage(input)),
            _ => unreachable!("no other actor asks the Graph"),
        }
    }

    fn now(&self) -> Now {
        self.clocks.now()
    }

    fn count(&mut self, _: SignalCounts) {}
}

impl Clocked for GraphEffects {
    fn clocks(&self) -> Clocks {
        self.clocks
    }
}
