//! Two schedulers built from the public interface alone. docs/adding-a-scheduler.md explains them.

use std::sync::Arc;
use std::sync::mpsc::{self, Sender};
use std::time::Duration;

use fastrand::Rng;
use tagline_config::Settings;
use tagline_core::messages::TagInput;
use tagline_core::status::Snapshot;
use tagline_core::tags::{BoundsSolver, Incremental, TagScheduler};
use tagline_core::topology::Topology;
use tagline_core::{DirtySet, Effects, Machine};
use tagline_model::{Program, Shape, Variety};
use tagline_protocol::{Delay, FederateId, Tag};
use tagline_rti::Rti;

use crate::random_federations::play_on;

/// Finds the bounds from scratch each time, by relaxing edges until none improves one.
struct Relaxation {
    topology: Arc<Topology>,
    earliest: Vec<Tag>,
    bounds: Vec<Tag>,
}

impl BoundsSolver for Relaxation {
    fn new(topology: Arc<Topology>) -> Self {
        let earliest = vec![Tag::FOREVER; topology.federate_count()];
        Self { topology, bounds: earliest.clone(), earliest }
    }

    fn set_earliest(&mut self, federate: FederateId, tag: Tag) {
        self.earliest[federate.index()] = tag;
    }

    fn settle(&mut self, touched: &mut DirtySet) {
        self.bounds.clone_from(&self.earliest);
        let mut unrelaxed: Vec<_> = self.topology.federates().collect();
        while let Some(from) = unrelaxed.pop() {
            touched.mark(from);
            for edge in self.topology.downstream(from) {
                let arrival = self.bounds[from.index()].after(edge.delay);
                if arrival < self.bounds[edge.peer.index()] {
                    self.bounds[edge.peer.index()] = arrival;
                    unrelaxed.push(edge.peer);
                }
            }
        }
    }

    fn bound(&self, federate: FederateId) -> Tag {
        self.bounds[federate.index()]
    }

    fn earliest_input(&self, federate: FederateId) -> Tag {
        let outside = self
            .topology
            .upstream(federate)
            .iter()
            .filter(|edge| edge.delay != Delay::NONE || !self.topology.share_a_cycle(edge.peer, federate));
        outside.map(|edge| self.bound(edge.peer).after(edge.delay)).min().unwrap_or(Tag::FOREVER)
    }
}

/// Leaves the work to another scheduler, and tells the embedding program who has left.
struct Doorbell<M> {
    inner: M,
    leavers: Sender<FederateId>,
}

impl<M: Machine<Input = TagInput>> Machine for Doorbell<M> {
    type Input = TagInput;

    fn handle(&mut self, input: TagInput, effects: &mut impl Effects) {
        if let TagInput::Leave(federate, _) = input {
            self.leavers.send(federate).expect("the program listens until the run is over");
        }
        self.inner.handle(input, effects);
    }

    fn settle(&mut self, effects: &mut impl Effects) {
        self.inner.settle(effects);
    }

    fn deadline(&self) -> Option<Duration> {
        self.inner.deadline()
    }

    fn describe(&self, snapshot: &mut Snapshot) {
        self.inner.describe(snapshot);
    }
}

#[test]
fn a_frontier_of_ones_own_gives_the_events_of_a_one_thread_run() {
    let variety = Variety { federates: 2..=8, duration_ms: 1..=20, longest_payload: 100, last_words_in_cycles: false };
    for seed in 0..50 {
        let program = Program::random(&mut Rng::with_seed(seed), &variety);
        play_on(&program, Settings::default(), |settings| Rti::start_with(settings, TagScheduler::<Relaxation>::new))
            .unwrap_or_else(|error| panic!("seed {seed}: {error}"));
    }
}

#[test]
fn a_machine_of_ones_own_gets_the_schedulers_mail() {
    let (leavers, heard) = mpsc::channel();
    let make = |settings| Doorbell { inner: TagScheduler::<Incremental>::new(settings), leavers };
    play_on(&Shape::Lockstep.program(3, 10), Settings::default(), |settings| Rti::start_with(settings, make)).unwrap();

    let mut leavers: Vec<_> = heard.try_iter().collect();
    leavers.sort();
    assert_eq!(leavers, FederateId::all(3).collect::<Vec<_>>());
}
