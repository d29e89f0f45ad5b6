//! Where transients start, whom they hold back, and what thousands of them cost in topologies, updates and turns.

use std::cell::Cell;
use std::collections::{BTreeMap, VecDeque};
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use tagline_config::Settings;
use tagline_protocol::{ClockSync, Delay, FederateId, MessageHeader, Neighbours, SignalCounts, Tag, nanoseconds};

use crate::federation::{Directory, Federation};
use crate::graph::Graph;
use crate::messages::{Batch, Declaration, Ending, Mail, Report, SessionEvent, TagInput, ToFederation, ToSession};
use crate::payload::{Delivery, Grant};
use crate::tags::{BoundsSolver, Incremental, TagScheduler};
use crate::topology::Topology;
use crate::{DirtySet, Effects, Machine, Now, SessionId};

const MILLISECOND: Duration = Duration::from_millis(1);
const HOUR_NS: i64 = 3_600_000_000_000;

thread_local! {
    /// How many topologies the solver has been given, and how many earliest events.
    static TOPOLOGIES: Cell<usize> = const { Cell::new(0) };
    static UPDATES: Cell<usize> = const { Cell::new(0) };
}

struct CountingSolver(Incremental);

impl BoundsSolver for CountingSolver {
    fn new(topology: Arc<Topology>) -> Self {
        TOPOLOGIES.set(TOPOLOGIES.get() + usize::from(topology.federate_count() > 0));
        Self(Incremental::new(topology))
    }

    fn set_earliest(&mut self, federate: FederateId, tag: Tag) {
        UPDATES.set(UPDATES.get() + 1);
        self.0.set_earliest(federate, tag);
    }

    fn settle(&mut self, dirty: &mut DirtySet) {
        self.0.settle(dirty);
    }

    fn bound(&self, federate: FederateId) -> Tag {
        self.0.bound(federate)
    }

    fn earliest_input(&self, federate: FederateId) -> Tag {
        self.0.earliest_input(federate)
    }
}

/// The mail and the clock, which shows the start time at first.
#[derive(Default)]
struct Mailboxes {
    mail: VecDeque<Mail>,
    uptime: Duration,
}

impl Effects for Mailboxes {
    fn send(&mut self, mail: Mail) {
        self.mail.push_back(mail);
    }

    fn now(&self) -> Now {
        Now { wall_ns: nanoseconds(self.uptime), uptime: self.uptime }
    }

    fn count(&mut self, _: SignalCounts) {}
}

/// The membership, the Graph and the scheduler. Each federate's session has the number of its id.
struct Rti {
    federation: Federation,
    scheduler: TagScheduler<CountingSolver>,
    mailboxes: Mailboxes,
    first_tags: BTreeMap<u16, Tag>,
    grants: BTreeMap<u16, Tag>,
    refused: Vec<u16>,
}

impl Rti {
    fn new(persistent: u16, transients: u16) -> Self {
        let federates = persistent + transients;
        let settings = Arc::new(Settings { federates, transients, start_delay: Duration::ZERO, ..Settings::default() });
        Self {
            federation: Federation::new(settings.clone(), Directory::default()),
            scheduler: TagScheduler::new(settings),
            mailboxes: Mailboxes::default(),
            first_tags: BTreeMap::new(),
            grants: BTreeMap::new(),
            refused: Vec::new(),
        }
    }

    fn join(&mut self, id: u16, transient: bool, neighbours: Neighbours) {
        self.join_with_clock(id, transient, neighbours, self.present());
    }

    fn join_with_clock(&mut self, id: u16, transient: bool, neighbours: Neighbours, proposal: Tag) {
        let (session_id, local) = (SessionId(id.into()), Ipv4Addr::LOCALHOST.into());
        self.mailboxes.send(Mail::Federation(ToFederation::Opened {
            session_id,
            peer: SocketAddr::new(local, 1),
            local,
        }));
        let declaration =
            Declaration { neighbours: neighbours.into(), clock: ClockSync::Off, round_trip: Duration::ZERO };
        for event in [
            SessionEvent::Claim { federate: FederateId(id), transient },
            SessionEvent::Declared(declaration),
            SessionEvent::Propose { proposal, typescript: false },
        ] {
            self.mailboxes.send(Mail::Federation(ToFederation::Session(session_id, event)));
        }
        self.run(Duration::ZERO);
    }

    fn resign(&mut self, id: u16) {
        for event in [SessionEvent::Ended { ending: Ending::Resigned, got_dnet: false }, SessionEvent::Closed] {
            self.mailboxes.send(Mail::Federation(ToFederation::Session(SessionId(id.into()), event)));
        }
        self.run(Duration::ZERO);
    }

    fn report(&mut self, id: u16, reports: Vec<Report>) {
        let batch = Batch { from: FederateId(id), session_id: SessionId(id.into()), reports, payloads: Vec::new() };
        self.mailboxes.send(Mail::TagScheduler(TagInput::Reports(batch)));
        self.run(Duration::ZERO);
    }

    fn present(&self) -> Tag {
        Tag::at(self.mailboxes.now().wall_ns)
    }

    /// Lets `span` pass, and gives each piece of mail a turn of its own.
    fn run(&mut self, span: Duration) {
        self.mailboxes.uptime += span;
        loop {
            let is_due = |deadline: Option<Duration>| deadline.is_some_and(|due| due <= self.mailboxes.uptime);
            if is_due(self.federation.deadline()) {
                self.federation.settle(&mut self.mailboxes);
            } else if is_due(self.scheduler.deadline()) {
                self.scheduler.settle(&mut self.mailboxes);
            } else if let Some(mail) = self.mailboxes.mail.pop_front() {
                self.deliver(mail);
            } else {
                return;
            }
        }
    }

    fn deliver(&mut self, mail: Mail) {
        match mail {
            Mail::Federation(input) => {
                self.federation.handle(input, &mut self.mailboxes);
                self.federation.settle(&mut self.mailboxes);
            }
            Mail::TagScheduler(input) => {
                self.scheduler.handle(input, &mut self.mailboxes);
                self.scheduler.settle(&mut self.mailboxes);
            }
            Mail::Graph(input) => Graph.handle(input, &mut self.mailboxes),
            Mail::Session(SessionId(id), ToSession::Start(start)) => {
                self.first_tags.insert(id as u16, start.first.unwrap_or(Tag::at(start.start_ns)));
            }
            Mail::Session(SessionId(id), ToSession::Deliver(Delivery { grant: Some(Grant::Final(tag)), .. })) => {
                self.grants.insert(id as u16, tag);
            }
            Mail::Session(SessionId(id), ToSession::CloseWith(..)) => self.refused.push(id as u16),
            _ => {}
        }
    }
}

fn undelayed(upstream: impl IntoIterator<Item = u16>, downstream: impl IntoIterator<Item = u16>) -> Neighbours {
    Neighbours {
        upstream: upstream.into_iter().map(|id| (FederateId(id), Delay::NONE)).collect(),
        downstream: downstream.into_iter().map(FederateId).collect(),
    }
}

fn at_ms(time_ms: u32) -> Tag {
    Tag::at(nanoseconds(time_ms * MILLISECOND))
}

fn message(to: u16, tag: Tag) -> Report {
    Report::Message(MessageHeader { port: 0, destination: FederateId(to), length: 0, tag })
}

#[test]
fn thousands_that_join_together_share_a_few_topologies() {
    const COUNT: u16 = 4000;
    let is_misdeclared = |id: u16| id.is_multiple_of(100);
    let mut rti = Rti::new(1, COUNT);
    rti.join(0, false, undelayed([], 1..=COUNT));
    for id in 1..=COUNT {
        rti.join(id, true, undelayed([0], is_misdeclared(id).then_some(0)));
        rti.run(Duration::from_micros(25));
    }
    for _ in 0..100 {
        rti.run(MILLISECOND);
    }
    assert!((1..=COUNT).all(|id| rti.first_tags.contains_key(&id) != is_misdeclared(id)));
    assert_eq!(rti.refused.len(), usize::from(COUNT / 100));
    assert!(TOPOLOGIES.get() <= 12, "{} topologies", TOPOLOGIES.get());
}

/// The updates that it takes for a source to send its sink 100 messages, a millisecond apart.
fn cost_of_ticks(away: u16, feed_the_sink: bool) -> usize {
    let mut rti = Rti::new(2, away);
    rti.join(0, false, undelayed([], [1]));
    rti.join(1, false, undelayed((2..2 + away).filter(|_| feed_the_sink).chain([0]), []));
    let updates_before = UPDATES.get();
    for _ in 0..100 {
        let tag = rti.present();
        rti.report(0, vec![message(1, tag), Report::Net(tag.after(Delay::from_after(Some(MILLISECOND))))]);
        assert!(rti.grants[&1] >= tag);
        rti.report(1, vec![Report::Ltc(tag), Report::Net(Tag::FOREVER)]);
        rti.run(MILLISECOND);
    }
    UPDATES.get() - updates_before
}

#[test]
fn thousands_that_are_away_cost_a_tick_no_more_than_one() {
    for feed_the_sink in [false, true] {
        assert_eq!(cost_of_ticks(9000, feed_the_sink), cost_of_ticks(1, feed_the_sink));
    }
}

#[test]
fn the_scheduler_sleeps_until_the_clock_reaches_a_tag_that_somebody_waits_for() {
    let mut rti = Rti::new(2, 4000);
    rti.join(0, false, undelayed(2..4002, []));
    rti.join(1, false, undelayed(2..4002, []));
    rti.report(0, vec![Report::Net(Tag::at(0)), Report::Net(Tag::FOREVER)]);
    rti.report(1, vec![Report::Net(Tag::at(0)), Report::Net(Tag::at(HOUR_NS))]);
    rti.run(10 * MILLISECOND);

    let updates_before = UPDATES.get();
    rti.scheduler.settle(&mut rti.mailboxes);
    assert_eq!(UPDATES.get(), updates_before);
    let wake = rti.scheduler.deadline().expect("federate 1 waits");
    assert!(wake > Duration::from_secs(3599) && rti.grants[&1] < Tag::at(HOUR_NS));
    rti.run(wake - rti.mailboxes.uptime);
    assert!(rti.grants[&1] >= Tag::at(HOUR_NS));
    assert_eq!(rti.scheduler.deadline(), None);
}

#[test]
fn one_that_waits_for_its_start_keeps_no_other_out() {
    let mut rti = Rti::new(1, 3);
    rti.join(0, false, undelayed([1, 3], [1, 3]));
    rti.report(0, vec![Report::Net(Tag::at(0)), message(1, Tag::at(HOUR_NS)), Report::Net(Tag::at(100_000_000))]);
    let feedback_after = |delay_ns| Neighbours {
        upstream: vec![(FederateId(0), Delay::from_after_ns(delay_ns))],
        downstream: vec![FederateId(0)],
    };
    rti.join(1, true, feedback_after(HOUR_NS));
    rti.join(2, true, Neighbours::default());
    rti.join(3, true, feedback_after(1));
    rti.run(10 * MILLISECOND);
    assert_eq!(Vec::from_iter(rti.first_tags.keys().copied()), [0, 2, 3]);
    assert!(rti.first_tags.values().all(|&first| first <= rti.present()));
}

/// Federate 0 has no event for an hour, and sends to the transient 1 if that `has_input`. Returns the first tag of the
/// successor to an instance whose clock is `lead_ms` ahead, and which sends these NETs and leaves after 10 ms.
fn successors_first_tag(has_input: bool, lead_ms: u32, nets: &[Tag]) -> Tag {
    let mut rti = Rti::new(1, 1);
    let neighbours = || undelayed(has_input.then_some(0), []);
    rti.join(0, false, undelayed([], has_input.then_some(1)));
    rti.report(0, vec![Report::Net(Tag::at(HOUR_NS))]);
    rti.join_with_clock(1, true, neighbours(), at_ms(lead_ms));
    for &net in nets {
        rti.report(1, vec![Report::Net(net)]);
    }
    rti.run(10 * MILLISECOND);
    rti.resign(1);
    rti.join(1, true, neighbours());
    rti.first_tags[&1]
}

#[test]
fn a_successor_starts_beyond_the_events_that_its_predecessor_has_passed() {
    for has_input in [false, true] {
        let nets = [at_ms(0), at_ms(25), at_ms(900), Tag::FOREVER];
        assert_eq!(successors_first_tag(has_input, 0, &nets), at_ms(25).successor());
    }
}

#[test]
fn a_successor_starts_beyond_what_its_predecessors_clock_and_grants_allowed() {
    let beyond = |tag: Tag| tag.end_of_instant().successor();
    assert_eq!(successors_first_tag(false, 20, &[at_ms(20)]), beyond(at_ms(30)));
    assert_eq!(successors_first_tag(true, 20, &[at_ms(20), at_ms(900)]), beyond(at_ms(30)));
    assert_eq!(successors_first_tag(true, 20, &[at_ms(20), at_ms(25)]), at_ms(25).successor());
}

#[test]
fn a_transient_with_a_message_to_handle_holds_nobody_to_the_clock() {
    let mut rti = Rti::new(2, 1);
    rti.join(0, false, undelayed([], [2]));
    rti.join(1, false, undelayed([2], []));
    rti.join(2, true, undelayed([0], [1]));
    rti.report(0, vec![Report::Net(at_ms(100))]);
    rti.report(2, vec![Report::Net(at_ms(0)), Report::Net(Tag::FOREVER)]);
    rti.report(1, vec![Report::Net(at_ms(0)), Report::Net(at_ms(50))]);
    assert!(rti.grants[&1] < at_ms(50));
    rti.report(0, vec![message(2, at_ms(100))]);
    assert_eq!(rti.grants[&1], at_ms(50));
}

#[test]
fn a_newcomer_causes_no_input_for_a_tag_that_a_federate_ran_before_it_left() {
    // The transient 2 feeds 0, which feeds 1. The fast clock of 1 puts the start at 20 ms.
    let mut rti = Rti::new(2, 1);
    rti.join(0, false, undelayed([2], [1]));
    rti.join_with_clock(1, false, undelayed([0], []), at_ms(20));
    rti.join(2, true, undelayed([], [0]));
    rti.report(2, vec![Report::Net(at_ms(20)), Report::Net(at_ms(900))]);
    rti.report(0, vec![Report::Net(at_ms(20)), Report::Net(Tag::FOREVER)]);
    rti.report(1, vec![Report::Net(at_ms(20)), Report::Net(at_ms(25))]);
    assert_eq!([rti.grants[&0], rti.grants[&1]], [at_ms(20), at_ms(25)]);
    rti.run(10 * MILLISECOND);
    rti.resign(1);
    rti.resign(2);
    rti.join(2, true, undelayed([], [0]));
    assert_eq!(rti.first_tags[&2], at_ms(25).successor());
}
