//! Two schedulers built from the public interface alone. docs/adding-a-scheduler.md explains them.

use std::cell::RefCell;
use std::iter;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::time::Duration;

use fastrand::Rng;
use tagline_model::driver::{self, Options};
use tagline_model::{Kind, Program, Shape, Variety, verify};
use tagline_rti::config::SchedulerKind;
use tagline_rti::scheduler::{BoundsSolver, DirtySet, HlaScheduler, SchedulerFactory, TagScheduler, Topology};
use tagline_rti::{Delay, Failure, FederateId, Rti, ServedFederation, Settings, StartError, Tag, serve};
use tagline_sim::{Scenario, Simulation};

use crate::harness::PATIENCE;
use crate::random_federations::play_on;

#[path = "../schedulers/acyclic.rs"]
mod acyclic;
use acyclic::AcyclicScheduler;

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

    fn settle(&mut self, dirty: &mut DirtySet) {
        self.bounds.clone_from(&self.earliest);
        let mut unrelaxed: Vec<_> = self.topology.federates().collect();
        while let Some(from) = unrelaxed.pop() {
            dirty.mark(from);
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

fn random_program(seed: u64) -> Program {
    Program::random(&mut Rng::with_seed(seed), &Variety { federates: 2..=8, duration_ms: 1..=20, longest_payload: 100 })
}

/// A random program of C and Python federates, without the connections that could close a cycle.
fn acyclic_program(seed: u64) -> Program {
    let mut program = random_program(seed);
    program.connections.retain(|connection| connection.from < connection.to);
    for member in program.members.iter_mut().filter(|member| member.kind != Kind::Python) {
        member.kind = Kind::C;
    }
    program
}

fn settings_for(program: &Program) -> Settings {
    Settings { federates: program.members.len() as u16, port: 0, start_delay: Duration::ZERO, ..Settings::default() }
}

fn options() -> Options {
    Options { stall_limit: PATIENCE, ..Options::default() }
}

#[test]
fn a_bounds_solver_of_ones_own_gives_the_events_of_a_one_thread_run() {
    for seed in 0..50 {
        let start = |settings| Rti::start_with(settings, TagScheduler::<Relaxation>::new);
        play_on(&random_program(seed), Settings::default(), start)
            .unwrap_or_else(|error| panic!("seed {seed}: {error}"));
    }
}

#[test]
fn a_scheduler_of_ones_own_gives_the_events_of_a_one_thread_run() {
    let programs = (0..100).map(acyclic_program).chain([Shape::Bulk.program(3, 40), Shape::Fanin.program(5, 500)]);
    for (number, program) in programs.enumerate() {
        let start = |settings| Rti::start_with(settings, AcyclicScheduler::new);
        play_on(&program, Settings::default(), start).unwrap_or_else(|error| panic!("program {number}: {error}"));
    }
}

#[test]
fn a_scheduler_of_ones_own_passes_the_simulators_checks() {
    let is_served = |program: &Program| {
        program.connections.iter().all(|connection| connection.from < connection.to)
            && program.members.iter().all(|member| matches!(member.kind, Kind::C | Kind::Python) && !member.transient)
    };
    let simulate = |seed, is_traced| {
        let mut rng = Rng::with_seed(seed);
        let scenario = iter::repeat_with(|| Scenario::random(&mut rng))
            .find(|scenario| is_served(&scenario.program) && !scenario.program.connections.is_empty())
            .expect("the draws never end");
        let scheduler = AcyclicScheduler::new(scenario.settings.clone());
        Simulation::with_scheduler(scenario, rng, scheduler).run(is_traced)
    };
    let failed: Vec<_> = (0..1000).filter(|&seed| simulate(seed, false).is_err()).collect();
    if let Some(&first) = failed.first() {
        panic!("seeds {failed:?} failed, the first so: {}", simulate(first, true).unwrap_err());
    }
}

#[test]
fn a_scheduler_of_ones_own_can_refuse_a_federation() {
    let ring = Shape::Lockstep.program(3, 10);
    let rti = Rti::start_with(settings_for(&ring), AcyclicScheduler::new).unwrap();
    assert!(driver::run(&ring.compile(), rti.address(), &options()).is_err());
    assert!(matches!(rti.wait().failure, Some(Failure::CouldNotStart(reason)) if reason.contains("no cycle")));
}

#[test]
fn each_run_under_serve_gets_a_scheduler_from_the_factory() {
    let (program, made) = (Shape::Chain.program(3, 50), Arc::new(AtomicUsize::new(0)));
    let factory = SchedulerFactory::new({
        let made = made.clone();
        move |settings| {
            made.fetch_add(1, Ordering::Relaxed);
            AcyclicScheduler::new(settings)
        }
    });
    let server = serve(vec![ServedFederation::with_scheduler(settings_for(&program), factory).unwrap()]).unwrap();
    let plan = program.compile();
    for run in 1..=3 {
        verify(&plan, &driver::run(&plan, server.address(), &options()).unwrap().lives).unwrap();
        assert_eq!(made.load(Ordering::Relaxed), run);
    }
    server.stop();
}

#[test]
fn a_server_that_is_stopped_leaves_no_thread() {
    thread_local!(static UNTIL_THREAD_ENDS: RefCell<Option<Sender<()>>> = const { RefCell::new(None) });
    let (alive, ended) = mpsc::channel();
    let factory = SchedulerFactory::new(move |settings| {
        UNTIL_THREAD_ENDS.set(Some(alive.clone()));
        AcyclicScheduler::new(settings)
    });
    let program = Shape::Chain.program(2, 5);
    let server = serve(vec![ServedFederation::with_scheduler(settings_for(&program), factory).unwrap()]).unwrap();
    driver::run(&program.compile(), server.address(), &options()).unwrap();
    server.stop();
    assert_eq!(ended.recv_timeout(PATIENCE), Err(RecvTimeoutError::Disconnected));
}

#[test]
fn a_scheduler_must_be_for_the_federates_that_may_join() {
    let tags = Settings { federates: 1, port: 0, ..Settings::default() };
    let hla = Settings { scheduler: SchedulerKind::Lbts, ..tags.clone() };
    assert!(matches!(Rti::start_with(tags, HlaScheduler::new), Err(StartError::WrongTimeModel)));
    assert!(matches!(Rti::start_with(hla.clone(), AcyclicScheduler::new), Err(StartError::WrongTimeModel)));
    let rti = Rti::start_with(hla, HlaScheduler::new).unwrap();
    rti.handle().interrupt();
    assert_eq!(rti.wait().exit_code(), 2);
}

#[test]
fn serve_names_the_federations_that_cannot_share_its_port() {
    let named = |name: &str| {
        ServedFederation::new(Settings { federation: name.into(), federates: 1, port: 0, ..Settings::default() })
            .unwrap()
    };
    let error = serve(vec![named("a"), named("b")]).err().expect("both have LF federates, and no secret").to_string();
    assert!(error.starts_with(r#"federation "b": secret clashes with federation "a""#), "{error}");
}
