//! The state of a whole run, and the moves that change it. Whoever picks the moves picks the interleaving.

use std::fmt::Debug;
use std::hash::{Hash, Hasher};
use std::net::{Ipv4Addr, SocketAddr};

use tagline_core::dnet::Dnet;
use tagline_core::federation::{Directory, Federation};
use tagline_core::graph::Graph;
use tagline_core::messages::ToFederation;
use tagline_core::ndt::Ndt;
use tagline_core::status::Snapshot;
use tagline_core::{Effects, Machine, SessionId};
use tagline_model::{Life, MILLISECOND};
use tagline_protocol::{FederateId, Tag};

use crate::actor::Actor;
use crate::clock::ENDLESS_NS;
use crate::excuses::{self, Excuse};
use crate::mailboxes::Mailboxes;
use crate::peer::{Fate, Peer};
use crate::promptness;
use crate::scenario::{Crash, Happening, Incident, Scenario};
use crate::scheduler::Scheduler;
use crate::verdict::{self, Failure, Outcome};

/// Far beyond any program's end and any of the RTI's retries.
const END_OF_TIME_NS: i64 = 100_000_000_000;

/// How long before the start time the clock that is furthest ahead begins. The start time is rounded up to 0, so tags
/// read the same on the wire as in the federates.
const LEAD_IN_NS: i64 = 5 * MILLISECOND;

#[derive(Clone)]
pub struct World<S> {
    pub mailboxes: Mailboxes,
    federation: Actor<Federation>,
    scheduler: Actor<S>,
    dnet: Actor<Dnet>,
    ndt: Actor<Ndt>,
    /// By link. A transient has one for each time that it connects.
    pub peers: Vec<Peer>,
    /// The true time, which each federate's clock distorts. It lags the RTI's while they are held up, and is endless if they run flat out.
    pub clock_ns: i64,
    /// How far the run has come, for the purpose of incidents.
    reached_ns: i64,
    incidents_past: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Name {
    Federation,
    Graph,
    Scheduler,
    Dnet,
    Ndt,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Move {
    /// An actor reads one piece of mail.
    Handle(Name),
    Settle(Name),
    /// The next incident happens.
    Incident,
    /// A step of a federate's main loop.
    Step(usize),
    /// A step of a federate's listener.
    Listen(usize),
    /// A federate that was cut off connects again.
    Resume(usize),
    /// A turn of a connection, as in [`Peer::serve`].
    Serve {
        link: usize,
        mail: usize,
        bytes: usize,
    },
}

impl<S: Scheduler> World<S> {
    pub fn new(scenario: &Scenario, scheduler: S) -> Self {
        let mailboxes = Mailboxes::booted_at(-LEAD_IN_NS - scenario.greatest_lead_ns());
        let now_ns = mailboxes.now().wall_ns;
        let directory = Directory::new(&scenario.settings).expect("a program wires its own members");
        let mut world = Self {
            mailboxes,
            federation: Actor::new(Federation::new(scenario.settings.clone(), directory)),
            scheduler: Actor::new(scheduler),
            dnet: Actor::new(Dnet::default()),
            ndt: Actor::new(Ndt::default()),
            peers: Vec::new(),
            clock_ns: if scenario.real_time { now_ns } else { ENDLESS_NS },
            reached_ns: now_ns,
            incidents_past: 0,
        };
        for role in scenario.plan.roles.iter().filter(|role| !role.member.transient) {
            world.connect(scenario, role.id);
        }
        world
    }

    fn connect(&mut self, scenario: &Scenario, federate: FederateId) {
        let (link, local) = (SessionId(self.peers.len() as u64), Ipv4Addr::LOCALHOST.into());
        self.mailboxes.connections.push(Default::default());
        self.mailboxes.federation.push_back(ToFederation::Opened {
            session_id: link,
            peer: SocketAddr::new(local, 1),
            local,
        });
        self.peers.push(Peer::connect(scenario, &scenario.plan.roles[federate.index()], link, &self.mailboxes));
    }

    /// Whether the start time is fixed, so that the clock can no longer change it.
    pub fn has_started(&self) -> bool {
        self.peers.iter().any(|peer| peer.federate.has_started())
    }

    /// Offers each move that is possible now, with a number that is the same whenever that move is offered.
    #[inline]
    pub fn offer_moves(&self, scenario: &Scenario, mut offer: impl FnMut(usize, Move)) {
        let mailboxes = &self.mailboxes;
        let mut offer_if = |is_possible, slot, next| {
            if is_possible {
                offer(slot, next);
            }
        };
        offer_if(!mailboxes.federation.is_empty(), 0, Move::Handle(Name::Federation));
        offer_if(!mailboxes.graph.is_empty(), 1, Move::Handle(Name::Graph));
        offer_if(!mailboxes.scheduler.is_empty(), 2, Move::Handle(Name::Scheduler));
        offer_if(!mailboxes.dnet.is_empty(), 3, Move::Handle(Name::Dnet));
        offer_if(self.federation.wants_to_settle(mailboxes), 4, Move::Settle(Name::Federation));
        offer_if(self.scheduler.wants_to_settle(mailboxes), 5, Move::Settle(Name::Scheduler));
        offer_if(self.dnet.wants_to_settle(mailboxes), 6, Move::Settle(Name::Dnet));
        offer_if(self.next_incident(scenario).is_some_and(|next| next.due_ns <= self.reached_ns), 7, Move::Incident);
        offer_if(!mailboxes.ndt.is_empty(), 8, Move::Handle(Name::Ndt));
        offer_if(self.ndt.wants_to_settle(mailboxes), 9, Move::Settle(Name::Ndt));
        for (link, peer) in self.peers.iter().enumerate() {
            let turn = Move::Serve { link, mail: usize::MAX, bytes: usize::MAX };
            offer_if(peer.can_step(self.clock_ns), 10 + 3 * link, Move::Step(link));
            offer_if(peer.can_listen(), 11 + 3 * link, Move::Listen(link));
            offer_if(peer.has_input() || peer.has_output(mailboxes), 12 + 3 * link, turn);
            offer_if(peer.can_resume(), 10 + 3 * self.peers.len() + link, Move::Resume(link));
        }
    }

    /// Makes a move that is possible now.
    #[inline]
    pub fn make(&mut self, scenario: &Scenario, next: Move) -> Result<(), Failure> {
        let stop_before = self.mailboxes.stop;
        match next {
            Move::Handle(name) => self.handle(name),
            Move::Settle(Name::Federation) => self.federation.settle(&mut self.mailboxes),
            Move::Settle(Name::Graph) => {}
            Move::Settle(Name::Scheduler) => self.scheduler.settle(&mut self.mailboxes),
            Move::Settle(Name::Dnet) => self.dnet.settle(&mut self.mailboxes),
            Move::Settle(Name::Ndt) => self.ndt.settle(&mut self.mailboxes),
            Move::Incident => self.suffer_incident(scenario),
            Move::Step(link) => {
                self.peers[link].step(self.clock_ns);
                self.reached_ns = self.reached_ns.max(self.peers[link].federate.current().time_ns());
                verdict::judge_client(&self.peers[link])?;
            }
            Move::Listen(link) => return self.listen(scenario, link),
            Move::Resume(link) => self.peers[link].resume(scenario, &mut self.mailboxes),
            Move::Serve { link, mail, bytes } => self.peers[link].serve(mail, bytes, &mut self.mailboxes),
        }
        if stop_before != self.mailboxes.stop {
            promptness::check_stop(self, scenario)?;
        }
        Ok(())
    }

    fn listen(&mut self, scenario: &Scenario, link: usize) -> Result<(), Failure> {
        let federate = &self.peers[link].federate;
        let is_joining = federate.role().member.transient && !federate.has_started();
        if is_joining {
            self.peers[link].too_late_for =
                (0..self.peers.len()).filter(|&other| self.peers[other].has_left()).collect();
        }
        let fault = match self.peers[link].listen(scenario.races) {
            Ok(true) if is_joining => return promptness::check_first_tag(self, scenario, link),
            Ok(true) => return verdict::judge_client(&self.peers[link]),
            Ok(false) => None,
            Err(fault) => Some(fault),
        };
        let excuse = excuses::find(self, scenario, link, fault);
        let peer = &mut self.peers[link];
        match (excuse, fault) {
            (Some(Excuse::Dismissed), _) => peer.close(Fate::Dismissed),
            (Some(Excuse::Replaced), _) => peer.crash(Crash::Vanishes),
            (Some(Excuse::TimeoutsDisagree), _) if peer.federate.is_done() => peer.close(Fate::Exited),
            (Some(Excuse::TimeoutsDisagree), _) => peer.crash(Crash::SaysFailed),
            (None, Some(fault)) => return Err(Failure::Fault(peer.federate.role().id, fault)),
            (None, None) => return Err(Failure::HungUp(peer.federate.to_string())),
        }
        Ok(())
    }

    fn handle(&mut self, name: Name) {
        const OFFERED: &str = "the move is offered only when there is mail";
        let mailboxes = &mut self.mailboxes;
        match name {
            Name::Federation => self.federation.handle(mailboxes.federation.pop_front().expect(OFFERED), mailboxes),
            Name::Graph => Graph.handle(mailboxes.graph.pop_front().expect(OFFERED), mailboxes),
            Name::Dnet => self.dnet.handle(mailboxes.dnet.pop_front().expect(OFFERED), mailboxes),
            Name::Ndt => self.ndt.handle(mailboxes.ndt.pop_front().expect(OFFERED), mailboxes),
            Name::Scheduler => self.scheduler.handle(mailboxes.scheduler.pop_front().expect(OFFERED), mailboxes),
        }
    }

    fn suffer_incident(&mut self, scenario: &Scenario) {
        let Incident { federate, what, .. } = scenario.incidents[self.incidents_past];
        self.incidents_past += 1;
        let instance = self.instance(federate).map(|link| &mut self.peers[link]);
        match (what, instance) {
            (Happening::Arrival, instance) if instance.as_ref().is_none_or(|last| last.federate.has_started()) => {
                // No two instances start at the very same time.
                self.pass_time(2);
                self.connect(scenario, federate);
            }
            (Happening::PhysicalAction(delay), Some(peer)) if peer.is_running() => {
                let now = if scenario.real_time { Tag::at(peer.clock.read(self.clock_ns)) } else { Tag::at(0) };
                peer.federate.physical_action(now.max(peer.federate.current()).after(delay));
            }
            (Happening::Retirement, _) => {
                self.mailboxes.federation.push_back(ToFederation::Retire { federate, failure: None });
            }
            (Happening::Resignation, Some(peer)) if peer.is_running() => peer.federate.leave(),
            (Happening::Crash(crash), Some(peer)) if peer.is_running() => peer.crash(crash),
            _ => {}
        }
    }

    pub fn pass_time(&mut self, span_ns: i64) {
        self.set_clock(self.clock_ns.min(self.mailboxes.now().wall_ns) + span_ns);
    }

    pub fn set_clock(&mut self, time_ns: i64) {
        self.mailboxes.advance_to(time_ns);
        if self.clock_ns < time_ns {
            self.clock_ns = time_ns;
            self.reached_ns = self.reached_ns.max(time_ns);
        }
    }

    /// When no move is possible: checks that nobody waits in vain, then lets time pass or ends the run.
    pub fn idle(&mut self, scenario: &Scenario) -> Result<Option<Outcome>, Failure> {
        if self.mailboxes.conclusion.is_some() {
            return verdict::judge_end(self, scenario).map(Some);
        }
        if let Err(failure) = promptness::check(self, scenario) {
            // A DNET can cross a message, and is then repeated. No federate's next event may come first.
            let repeat = self.dnet.machine().deadline().ok_or(failure)?;
            self.mailboxes.advance_to(self.mailboxes.wall_ns_at(repeat));
            return Ok(None);
        }
        match self.next_alarm_ns(scenario) {
            Some(time_ns) if time_ns < END_OF_TIME_NS => self.set_clock(time_ns),
            _ if excuses::has_lost_its_only_end(self, scenario) => return Ok(Some(Outcome::BlockedMembersExpelled)),
            _ => return Err(Failure::Hang(self.describe_waiting())),
        }
        Ok(None)
    }

    /// Whether a lowered DNET is unanswered, and will be sent again.
    pub fn will_repeat_dnet(&self) -> bool {
        self.dnet.machine().deadline().is_some()
    }

    /// Lets the machines fill in their parts of a snapshot.
    pub fn describe(&self, snapshot: &mut Snapshot) {
        self.federation.machine().describe(snapshot);
        self.scheduler.machine().describe(snapshot);
    }

    /// When the passing of time will next make a move possible.
    pub fn next_alarm_ns(&self, scenario: &Scenario) -> Option<i64> {
        let deadlines =
            [self.federation.machine().deadline(), self.scheduler.machine().deadline(), self.dnet.machine().deadline()];
        let alarms = self.peers.iter().filter_map(|peer| peer.alarm_ns(self.clock_ns));
        let incident = self.next_incident(scenario).filter(|_| scenario.real_time).map(|next| next.due_ns);
        deadlines
            .into_iter()
            .flatten()
            .chain(self.peers.iter().filter_map(Peer::deadline))
            .map(|uptime| self.mailboxes.wall_ns_at(uptime))
            .chain(alarms)
            .chain(incident)
            .min()
    }
}

impl<S> World<S> {
    pub fn next_incident(&self, scenario: &Scenario) -> Option<Incident> {
        scenario.incidents.get(self.incidents_past).copied().filter(|_| self.mailboxes.conclusion.is_none())
    }

    /// The latest instance of a federate.
    pub fn instance(&self, federate: FederateId) -> Option<usize> {
        self.peers.iter().rposition(|peer| peer.federate.role().id == federate)
    }

    /// What an instance has done so far, and what timing kept from the others.
    pub fn life(&self, link: usize) -> Life {
        let (peer, mailbox) = (&self.peers[link], &self.mailboxes.connections[link]);
        let ignored = if mailbox.is_expelled { &peer.ledger.written[mailbox.messages_reported..] } else { &[] };
        Life { too_late_for: peer.too_late_for.clone(), ignored: ignored.to_vec(), ..peer.federate.life() }
    }

    pub fn describe_waiting(&self) -> String {
        let describe = |peer: &Peer| match peer.up.len() {
            0 => peer.federate.to_string(),
            unread => format!("{}, with {unread} bytes that the RTI does not read", peer.federate),
        };
        self.peers.iter().filter(|peer| peer.fate == Fate::Alive).map(describe).collect::<Vec<_>>().join("; ")
    }
}

/// A derived one would ask the scheduler to be `Hash` too.
impl<S: Debug> Hash for World<S> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        let Self { mailboxes, federation, scheduler, dnet, ndt, peers, clock_ns, reached_ns, incidents_past } = self;
        (mailboxes, federation, scheduler, dnet, ndt, peers, clock_ns, reached_ns, incidents_past).hash(state);
    }
}
