//! The incremental scheduler against the matrix, which states the same rules plainly.

use crate::messages::{Batch, Participant, Report, ToSession};
use crate::payload::{Delivery, Grant};
use std::sync::Arc;
use std::time::Duration;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use tagline_protocol::{Delay, FederateId, MessageHeader, Neighbours, SignalCounts, Tag};

use super::*;
use crate::status::{Explanation, FederateState, Stage};
use crate::{Now, SessionId};

const FEDERATES: u16 = 9;

/// Keeps the grants, by federate, and the Federation's mail.
#[derive(Default)]
struct Grants(Vec<(SessionId, Grant)>, Vec<ToFederation>);

impl Effects for Grants {
    fn send(&mut self, mail: Mail) {
        if let Mail::Session(session_id, ToSession::Deliver(Delivery { grant: Some(grant), .. })) = mail {
            self.0.push((session_id, grant));
            self.0.sort_by_key(|&(session_id, _)| session_id);
        } else if let Mail::Federation(mail) = mail {
            self.1.push(mail);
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
    vec((federate(), federate(), delay), 0..20).prop_map(|edges| {
        let mut declared = vec![Neighbours::default(); FEDERATES.into()];
        for (from, to, delay) in edges {
            declared[from.index()].downstream.push(to);
            declared[to.index()].upstream.push((from, delay));
        }
        let declarations: Vec<_> = declared.into_iter().map(|neighbours| Some(Arc::new(neighbours))).collect();
        Arc::new(Topology::new(&declarations).expect("both ends declare each edge"))
    })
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

fn begun<F: BoundsSolver>(topology: Arc<Topology>) -> (TagScheduler<F>, Grants) {
    let (mut scheduler, mut grants) = (TagScheduler::new(Arc::default()), Grants::default());
    let traits = |id: FederateId| Participant {
        session_id: SessionId(id.0.into()),
        habits: crate::habits::Habits::stock(false, false),
        rtt: Duration::ZERO,
        clock_offset_ns: 0,
    };
    let roster = topology.federates().map(|id| RosterEntry { transient: false, present: Some(traits(id)) }).collect();
    scheduler.handle(TagInput::Begin { start: Tag::at(0), topology, roster, connections: Vec::new() }, &mut grants);
    (scheduler, grants)
}

/// Plays one turn. Returns every federate's bounds.
fn play<F: BoundsSolver>(
    (scheduler, grants): &mut (TagScheduler<F>, Grants),
    turn: &[(FederateId, Report)],
) -> Vec<(Tag, Tag)> {
    for (from, report) in turn.iter().cloned() {
        let batch = Batch { from, session_id: SessionId(from.0.into()), reports: vec![report], payloads: Vec::new() };
        scheduler.handle(TagInput::Reports(batch), grants);
    }
    scheduler.settle(grants);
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
    let (scheduler, grants) = begun::<Incremental>(Arc::new(Topology::new(&declarations).unwrap()));
    let mut run = (scheduler.with_turn_size(NonZero::new(2).unwrap()), grants);
    for time_ns in 0..i64::from(COUNT) {
        let before = run.1.0.len();
        play(&mut run, &[0, 1].map(|id| (FederateId(id), Report::Net(Tag::at(time_ns)))));
        assert!(run.1.0.len() - before <= 2);
    }
    assert!((3..COUNT).all(|id| run.1.0.iter().any(|&(session_id, _)| session_id == SessionId(id.into()))));
}

#[test]
fn a_cycle_member_that_is_expelled_after_its_first_tag_strands_nobody() {
    let declare = |peers: &[u16]| {
        let downstream = Vec::from_iter(peers.iter().copied().map(FederateId));
        Some(Arc::new(Neighbours { upstream: downstream.iter().map(|&id| (id, Delay::NONE)).collect(), downstream }))
    };
    let mut run = begun::<Incremental>(Arc::new(Topology::new(&[&[1][..], &[0, 2], &[1]].map(declare)).unwrap()));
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
    let (mut scheduler, mut grants) = run;
    assert!(!scheduler.run[FederateId(0)].is_running());
    scheduler.handle(TagInput::Leave(FederateId(0), Departure::Lost), &mut grants);
    scheduler.settle(&mut grants);
    assert!(matches!(grants.1.last(), Some(ToFederation::Left { report, .. }) if report.blocked_peers.is_empty()));
}

#[test]
fn a_federate_whose_grant_is_queued_is_not_blamed() {
    let declare = |(upstream, downstream): (&[u16], &[u16])| {
        let upstream = upstream.iter().map(|&id| (FederateId(id), Delay::NONE)).collect();
        Some(Arc::new(Neighbours { upstream, downstream: downstream.iter().copied().map(FederateId).collect() }))
    };
    let diamond = [(&[][..], &[1, 2][..]), (&[0], &[3]), (&[0], &[3]), (&[1, 2], &[])].map(declare);
    let (scheduler, grants) = begun::<Incremental>(Arc::new(Topology::new(&diamond).unwrap()));
    let mut run = (scheduler.with_turn_size(NonZero::<usize>::MIN), grants);
    play(&mut run, &[(FederateId(0), Report::Net(Tag::at(5)))]);
    let mut snapshot = Snapshot::new(Arc::new(Settings { federates: 4, ..Settings::default() }), run.1.now());
    snapshot.stage = Stage::Running;
    snapshot.federates.iter_mut().for_each(|status| status.state = FederateState::Running);
    run.0.describe(&mut snapshot);
    let blamed = Explanation::of(&snapshot).blockers.into_iter().map(|blocker| SessionId(blocker.federate.0.into()));
    assert_eq!(Vec::from_iter(blamed), [run.1.0[0].0]);
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 1000, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn both_schedulers_find_the_same_bounds_and_grants(topology in topology(), turns in turns()) {
        let (mut incremental, mut matrix) = (begun::<Incremental>(topology.clone()), begun::<Matrix>(topology));
        for turn in &turns {
            prop_assert_eq!(play(&mut incremental, turn), play(&mut matrix, turn));
            prop_assert_eq!(&incremental.1.0, &matrix.1.0);
        }
    }
}
