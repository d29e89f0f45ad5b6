//! Single rules of the scheduler, and the incremental one against the matrix, which states the same rules plainly.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use tagline_protocol::{Delay, FederateId, MessageHeader, Neighbours, SignalCounts, Tag};

use super::large_messages::LargeMessages;
use super::*;
use crate::messages::{Activity, Batch, Participant, Report, SuppressionInput, ToSession};
use crate::payload::{Delivery, Grant};
use crate::status::{Explanation, FederateState, Stage};
use crate::{Now, SessionId};

const FEDERATES: u16 = 9;

/// What the scheduler has sent.
#[derive(Default)]
struct Sent {
    /// By federate, and then in order.
    grants: Vec<(SessionId, Grant)>,
    to_federation: Vec<ToFederation>,
    /// The last that the Dnet actor has heard of each federate.
    needs: BTreeMap<FederateId, Option<Tag>>,
}

impl Effects for Sent {
    fn send(&mut self, mail: Mail) {
        match mail {
            Mail::Session(session_id, ToSession::Deliver(Delivery { grant: Some(grant), .. })) => {
                self.grants.push((session_id, grant));
                self.grants.sort_by_key(|&(session_id, _)| session_id);
            }
            Mail::Federation(mail) => self.to_federation.push(mail),
            Mail::Dnet(SuppressionInput::Activity(changes)) => {
                for change in changes {
                    if let Activity::Need { federate, need } = change {
                        self.needs.insert(federate, need);
                    }
                }
            }
            _ => {}
        }
    }

    fn now(&self) -> Now {
        Now { wall_ns: 0, uptime: Duration::ZERO }
    }

    fn count(&mut self, _: SignalCounts) {}
}

fn federate() -> impl Strategy<Value = FederateId> {
    (0..FEDERATES).prop_map(FederateId)
}

fn topology() -> impl Strategy<Value = Arc<Topology>> {
    let delay = (-2..4i64).prop_map(Delay::from_after_ns);
    vec((federate(), federate(), delay), 0..20).prop_map(|edges| connect(FEDERATES, edges))
}

fn connect(count: u16, edges: impl IntoIterator<Item = (FederateId, FederateId, Delay)>) -> Arc<Topology> {
    let mut declared = vec![Neighbours::default(); count.into()];
    for (from, to, delay) in edges {
        declared[from.index()].downstream.push(to);
        declared[to.index()].upstream.push((from, delay));
    }
    let declarations: Vec<_> = declared.into_iter().map(|neighbours| Some(Arc::new(neighbours))).collect();
    Arc::new(Topology::new(&declarations).expect("both ends declare each edge"))
}

/// Turns of reports whose tags wander upward, with no regard for what a real federate would say.
fn turns() -> impl Strategy<Value = Vec<Vec<(FederateId, Report)>>> {
    let report = (federate(), 0..8u8, federate(), 0..5i64, 0..2u32);
    vec(vec(report, 1..8), 1..40).prop_map(|turns| {
        let turn = |(time_ns, reports): (i64, Vec<_>)| {
            let report = |(from, kind, destination, ahead_ns, microstep)| {
                let tag = Tag::new(time_ns + ahead_ns - 1, microstep).max(Tag::at(0));
                let message = Report::Message(MessageHeader { port: 0, destination, length: 0, tag });
                let rare = [Report::Ltc(tag), Report::Ltc(tag), message, Report::Net(Tag::FOREVER)];
                (from, rare.into_iter().nth(usize::from(kind)).unwrap_or(Report::Net(tag)))
            };
            reports.into_iter().map(report).collect()
        };
        (0..).zip(turns).map(turn).collect()
    })
}

/// Federates with these undelayed connections, each from its sender to its receiver.
fn undelayed(connections: &[(u16, u16)]) -> Arc<Topology> {
    let count = connections.iter().map(|&(from, to)| from.max(to) + 1).max().unwrap_or(0);
    connect(count, connections.iter().map(|&(from, to)| (FederateId(from), FederateId(to), Delay::NONE)))
}

fn begun<F: BoundsSolver>(topology: Arc<Topology>) -> (TagScheduler<F>, Sent) {
    begun_with(Settings::default(), topology)
}

fn begun_with<F: BoundsSolver>(settings: Settings, topology: Arc<Topology>) -> (TagScheduler<F>, Sent) {
    let (mut scheduler, mut sent) = (TagScheduler::new(settings.into()), Sent::default());
    let participant = |id: FederateId| Participant {
        session_id: SessionId(id.0.into()),
        habits: crate::habits::Habits::stock(false, false),
        rtt: Duration::ZERO,
        clock_offset_ns: 0,
    };
    let roster =
        topology.federates().map(|id| RosterEntry { transient: false, present: Some(participant(id)) }).collect();
    scheduler.handle(TagInput::Begin { start: Tag::at(0), topology, roster, connections: Vec::new() }, &mut sent);
    (scheduler, sent)
}

/// Plays one turn. Returns every federate's bounds.
fn play<F: BoundsSolver>(
    (scheduler, sent): &mut (TagScheduler<F>, Sent),
    turn: &[(FederateId, Report)],
) -> Vec<(Tag, Tag)> {
    for (from, report) in turn.iter().cloned() {
        let batch = Batch { from, session_id: SessionId(from.0.into()), reports: vec![report], payloads: Vec::new() };
        scheduler.handle(TagInput::Reports(batch), sent);
    }
    scheduler.settle(sent);
    let solver = &scheduler.run.solver;
    scheduler.run.topology.federates().map(|id| (solver.bound(id), solver.earliest_input(id))).collect()
}

#[test]
fn a_turn_writes_few_grants_and_a_busy_pair_starves_nobody() {
    // Federates 0 and 1 feed each other, and 2 feeds all the rest.
    const COUNT: u16 = 1000;
    let step = Delay::from_after_ns(1);
    let sender = |to: u16| FederateId([1, 0].get(usize::from(to)).copied().unwrap_or(2));
    let declare = |id: u16| Neighbours {
        upstream: (id != 2).then(|| (sender(id), step)).into_iter().collect(),
        downstream: (0..COUNT).filter(|&to| to != 2 && sender(to).0 == id).map(FederateId).collect(),
    };
    let declarations: Vec<_> = (0..COUNT).map(|id| Some(Arc::new(declare(id)))).collect();
    let (scheduler, sent) = begun::<Incremental>(Arc::new(Topology::new(&declarations).unwrap()));
    let mut run = (scheduler.with_turn_size(NonZero::new(2).unwrap()), sent);
    for time_ns in 0..i64::from(COUNT) {
        let before = run.1.grants.len();
        play(&mut run, &[0, 1].map(|id| (FederateId(id), Report::Net(Tag::at(time_ns)))));
        assert!(run.1.grants.len() - before <= 2);
    }
    assert!((3..COUNT).all(|id| run.1.grants.iter().any(|&(session_id, _)| session_id == SessionId(id.into()))));
}

#[test]
fn a_cycle_member_that_is_expelled_after_its_first_tag_strands_nobody() {
    let mut run = begun::<Incremental>(undelayed(&[(0, 1), (1, 0), (1, 2), (2, 1)]));
    let message = |time_ns| {
        let header = MessageHeader { port: 0, destination: FederateId(1), length: 0, tag: Tag::at(time_ns) };
        [(FederateId(0), Report::Message(header))]
    };
    let everyone = |report: Report| [0, 1, 2].map(|id| (FederateId(id), report.clone()));
    for turn in
        [&[][..], &message(0), &everyone(Report::Ltc(Tag::at(0))), &everyone(Report::Net(Tag::at(5))), &message(1)]
    {
        play(&mut run, turn);
    }
    let (mut scheduler, mut sent) = run;
    assert!(!scheduler.run[FederateId(0)].is_running());
    scheduler.handle(TagInput::Leave(FederateId(0), Departure::Lost), &mut sent);
    scheduler.settle(&mut sent);
    assert!(
        matches!(sent.to_federation.last(), Some(ToFederation::Left { report, .. }) if report.blocked_peers.is_empty())
    );
}

#[test]
fn a_source_that_is_expelled_for_its_backlog_releases_its_receiver() {
    let (source, sink) = (FederateId(0), FederateId(1));
    let mut settings = Settings::default();
    settings.limits.backlog = 256;
    settings.limits.payload = 16;
    let mut run = begun_with::<Incremental>(settings, undelayed(&[(0, 1)]));
    play(&mut run, &[(source, Report::Net(Tag::at(1))), (sink, Report::Net(Tag::FOREVER))]);
    let message = |time_ns| {
        (source, Report::Message(MessageHeader { port: 0, destination: sink, length: 0, tag: Tag::at(time_ns) }))
    };
    // It stays behind its messages, so the RTI cannot pause it.
    for time_ns in 2..1000 {
        play(&mut run, &[message(time_ns)]);
        run.0.handle(TagInput::Receipt { federate: sink, session_id: SessionId(1) }, &mut run.1);
    }
    assert!(matches!(run.1.to_federation[..], [ToFederation::Expel { federate, .. }] if federate == source));
    run.0.handle(TagInput::Leave(source, Departure::Lost), &mut run.1);
    play(&mut run, &[]);
    assert_eq!(run.1.grants.last(), Some(&(SessionId(1), Grant::Final(Tag::FOREVER))));
}

#[test]
fn a_member_needs_the_tag_that_the_rest_of_its_cycle_has_been_let_into() {
    let mut run = begun::<Incremental>(undelayed(&[(0, 1), (1, 2), (2, 3), (3, 1)]));
    let mut need_after = |nets: &[(u16, i64)]| {
        let net = |&(id, time_ns): &(u16, i64)| (FederateId(id), Report::Net(Tag::at(time_ns)));
        play(&mut run, &Vec::from_iter(nets.iter().map(net)));
        run.1.needs[&FederateId(1)]
    };
    need_after(&[(0, 3), (1, 0), (2, 0), (3, 0)]);
    // Only federate 1 is kept from tag 3, by the source. Federate 2 waits there for its ABS.
    assert_eq!(need_after(&[(1, 14), (2, 16), (3, 3)]), Some(Tag::at(3)));
    assert_eq!(need_after(&[(3, 10)]), Some(Tag::at(3)));
    assert_eq!(need_after(&[(0, 4)]), Some(Tag::at(14)));
}

#[test]
fn a_large_message_that_waits_for_room_is_not_overtaken() {
    let (mut messages, effects) = (LargeMessages::new(10), Sent::default());
    let [arriving, waiting, later] = [(0, 3), (1, 8), (2, 3)].map(|(id, bytes)| {
        messages.begin(FederateId(id), bytes);
        FederateId(id)
    });
    assert_eq!([arriving, waiting, later].map(|id| messages.admits(id, &effects)), [true, false, false]);
    messages.end(arriving);
    assert_eq!([waiting, later].map(|id| messages.admits(id, &effects)), [true, false]);
    messages.end(waiting);
    assert!(messages.admits(later, &effects));
}

#[test]
fn a_federate_whose_grant_is_queued_is_not_blamed() {
    let (scheduler, sent) = begun::<Incremental>(undelayed(&[(0, 1), (0, 2), (1, 3), (2, 3)]));
    let mut run = (scheduler.with_turn_size(NonZero::<usize>::MIN), sent);
    play(&mut run, &[(FederateId(0), Report::Net(Tag::at(5)))]);
    let mut snapshot = Snapshot::new(Arc::new(Settings { federates: 4, ..Settings::default() }), run.1.now());
    snapshot.stage = Stage::Running;
    snapshot.federates.iter_mut().for_each(|status| status.state = FederateState::Running);
    run.0.describe(&mut snapshot);
    let blamed = Explanation::of(&snapshot).blockers.into_iter().map(|blocker| SessionId(blocker.federate.0.into()));
    assert_eq!(Vec::from_iter(blamed), [run.1.grants[0].0]);
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 1000, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn both_schedulers_find_the_same_bounds_and_grants(topology in topology(), turns in turns()) {
        let (mut incremental, mut matrix) = (begun::<Incremental>(topology.clone()), begun::<Matrix>(topology));
        for turn in &turns {
            prop_assert_eq!(play(&mut incremental, turn), play(&mut matrix, turn));
            prop_assert_eq!(&incremental.1.grants, &matrix.1.grants);
        }
    }
}
