//! The schedulers that can be simulated.

use std::fmt::Debug;
use std::time::Duration;

use tagline_config::SchedulerKind;
use tagline_core::messages::TagInput;
use tagline_core::status::Snapshot;
use tagline_core::tags::{BoundsSolver, Incremental, Matrix, TagScheduler};
use tagline_core::{Effects, Machine};

use crate::scenario::Scenario;

/// Any scheduler of tag federations. A trace copies it, and the exhaustive search compares its `Debug` text.
pub trait Scheduler: Machine<Input = TagInput> + Clone + Debug {}

impl<S: Machine<Input = TagInput> + Clone + Debug> Scheduler for S {}

/// The one of Tagline's own schedulers that a scenario's settings name.
#[derive(Clone, Debug)]
pub enum BuiltIn {
    /// The default.
    Incremental(Box<TagScheduler<Incremental>>),
    /// The one that keeps a table of all least delays.
    Matrix(Box<TagScheduler<Matrix>>),
}

impl BuiltIn {
    pub(crate) fn new(scenario: &Scenario) -> Self {
        match scenario.settings.scheduler {
            SchedulerKind::Incremental => Self::Incremental(configure(scenario)),
            SchedulerKind::Matrix => Self::Matrix(configure(scenario)),
            _ => unreachable!("HLA federations have a simulation of their own"),
        }
    }
}

fn configure<B: BoundsSolver>(scenario: &Scenario) -> Box<TagScheduler<B>> {
    let mut scheduler = TagScheduler::new(scenario.settings.clone());
    if let Some(turn_size) = scenario.turn_size {
        scheduler = scheduler.with_turn_size(turn_size);
    }
    if let Some(horizon) = scenario.cycle_horizon {
        scheduler = scheduler.with_cycle_horizon(horizon);
    }
    Box::new(scheduler)
}

impl Machine for BuiltIn {
    type Input = TagInput;

    fn handle(&mut self, input: TagInput, effects: &mut impl Effects) {
        match self {
            Self::Incremental(scheduler) => scheduler.handle(input, effects),
            Self::Matrix(scheduler) => scheduler.handle(input, effects),
        }
    }

    fn settle(&mut self, effects: &mut impl Effects) {
        match self {
            Self::Incremental(scheduler) => scheduler.settle(effects),
            Self::Matrix(scheduler) => scheduler.settle(effects),
        }
    }

    fn describe(&self, snapshot: &mut Snapshot) {
        match self {
            Self::Incremental(scheduler) => scheduler.describe(snapshot),
            Self::Matrix(scheduler) => scheduler.describe(snapshot),
        }
    }

    fn deadline(&self) -> Option<Duration> {
        match self {
            Self::Incremental(scheduler) => scheduler.deadline(),
            Self::Matrix(scheduler) => scheduler.deadline(),
        }
    }
}
