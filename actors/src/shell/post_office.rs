use std::cell::{Cell, OnceCell, RefCell};
use std::rc::Rc;
use std::time::{Instant, SystemTime};

use actix::{Actor, Addr, Recipient};
use foldhash::HashMap;
use tagline_protocol::{SignalCounts, nanoseconds};
use tokio::sync::oneshot;

use super::clock::Clock;
use super::connection::Connection;
use super::generic::{Letter, Shell};
use super::intake::Intake;
use super::observer::Describe;
use super::spin::Pulse;
use crate::dnet::Dnet;
use crate::federation::{Federation, Verdict};
use crate::graph::Graph;
use crate::monitor::Monitor;
use crate::ndt::Ndt;
use crate::scheduler::ToScheduler;
use crate::status::Line;
use crate::{Link, Machine, Mail, Now, Post};

type Local<M> = Addr<Shell<M, Rc<PostOffice>>>;
type Addresses =
    (Local<Federation>, Addr<Shell<Graph, Remote>>, Local<Dnet>, Local<Ndt>, Option<Addr<Clock>>, Local<Monitor>);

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
pub struct PostOffice {
    clocks: Clocks,
    addresses: Addresses,
    scheduler: OnceCell<Recipient<Letter<ToScheduler>>>,
    pub connections: RefCell<HashMap<Link, Addr<Connection>>>,
    pub pulse: Pulse,
    pub intake: Intake,
    pub closing: Cell<bool>,
    /// By federate id.
    pub lines: RefCell<Vec<Line>>,
    describer: OnceCell<Recipient<Describe>>,
    signals: RefCell<SignalCounts>,
    verdict: Cell<Option<oneshot::Sender<Verdict>>>,
}

impl PostOffice {
    pub fn new(clocks: Clocks, addresses: Addresses, verdict: oneshot::Sender<Verdict>) -> Self {
        Self {
            clocks,
            addresses,
            scheduler: OnceCell::new(),
            connections: RefCell::default(),
            pulse: Pulse::new(clocks.epoch),
            intake: Intake::default(),
            closing: Cell::new(false),
            lines: RefCell::default(),
            describer: OnceCell::new(),
            signals: RefCell::default(),
            verdict: Cell::new(Some(verdict)),
        }
    }

    pub fn appoint_scheduler(self: &Rc<Self>, scheduler: impl Machine<Input = ToScheduler> + Unpin + 'static) {
        let address = Shell::new(scheduler, self.clone()).start();
        self.describer.get_or_init(|| address.clone().recipient());
        self.scheduler.get_or_init(|| address.recipient());
    }

    /// The actors that have a part in a snapshot.
    pub fn describers(&self) -> impl Iterator<Item = Recipient<Describe>> + use<> {
        [self.addresses.0.clone().recipient()].into_iter().chain(self.describer.get().cloned())
    }

    pub fn signals(&self) -> SignalCounts {
        *self.signals.borrow()
    }
}

impl Post for Rc<PostOffice> {
    fn send(&mut self, mail: Mail) {
        let (federation, graph, dnet, ndt, clock, monitor) = &self.addresses;
        match mail {
            Mail::Connection(link, input) => {
                if let Some(connection) = self.connections.borrow().get(&link) {
                    connection.do_send(Letter(input));
                }
            }
            Mail::Scheduler(input) => self.scheduler.get().expect("appointed before any mail").do_send(Letter(input)),
            Mail::Federation(input) => federation.do_send(Letter(input)),
            Mail::Graph(input) => graph.do_send(Letter(input)),
            Mail::Dnet(input) => dnet.do_send(Letter(input)),
            Mail::Ndt(input) => ndt.do_send(Letter(input)),
            Mail::Clock(input) => clock.iter().for_each(|clock| clock.do_send(Letter(input))),
            Mail::Monitor(input) => monitor.do_send(Letter(input)),
            Mail::Closing => self.closing.set(true),
            Mail::End(verdict) => drop(self.verdict.take().map(|ended| ended.send(verdict))),
        }
    }

    fn now(&self) -> Now {
        self.clocks.now()
    }

    fn count(&mut self, signals: SignalCounts) {
        *self.signals.borrow_mut() += signals;
    }
}

impl Clocked for Rc<PostOffice> {
    fn clocks(&self) -> Clocks {
        self.clocks
    }
}

/// The post of the Graph, which has an arbiter of its own and only ever answers the Federation.
pub struct Remote {
    pub federation: Local<Federation>,
    pub clocks: Clocks,
}

impl Post for Remote {
    fn send(&mut self, mail: Mail) {
        let Mail::Federation(input) = mail else { unreachable!("the Graph wrote to another actor") };
        self.federation.do_send(Letter(input));
    }

    fn now(&self) -> Now {
        self.clocks.now()
    }

    fn count(&mut self, _: SignalCounts) {}
}

impl Clocked for Remote {
    fn clocks(&self) -> Clocks {
        self.clocks
    }
}
