//! A run's membership, whichever its time model.

use std::sync::Arc;
use std::time::Duration;

use tagline_config::{SchedulerKind, Settings};

use crate::federation::{Directory, Federation};
use crate::hla_membership::HlaMembership;
use crate::messages::ToFederation;
use crate::status::Snapshot;
use crate::{Effects, Machine};

/// The machine that admits a run's federates and ends the run.
#[derive(Clone, Debug)]
pub enum Membership {
    /// Of a tag federation.
    Tags(Box<Federation>),
    /// Of an HLA federation.
    Hla(Box<HlaMembership>),
}

impl Membership {
    /// The one that the settings' scheduler needs.
    pub fn new(settings: Arc<Settings>, directory: Directory) -> Self {
        match settings.scheduler {
            SchedulerKind::Lbts => Self::Hla(Box::new(HlaMembership::new(settings))),
            _ => Self::Tags(Box::new(Federation::new(settings, directory))),
        }
    }

    /// Says that another run may follow this one. See [`HlaMembership::expect_later_runs`].
    pub fn expect_later_runs(&mut self) {
        if let Self::Hla(membership) = self {
            membership.expect_later_runs();
        }
    }
}

impl Machine for Membership {
    type Input = ToFederation;

    fn handle(&mut self, input: ToFederation, effects: &mut impl Effects) {
        match self {
            Self::Tags(machine) => machine.handle(input, effects),
            Self::Hla(machine) => machine.handle(input, effects),
        }
    }

    fn settle(&mut self, effects: &mut impl Effects) {
        match self {
            Self::Tags(machine) => machine.settle(effects),
            Self::Hla(machine) => machine.settle(effects),
        }
    }

    fn deadline(&self) -> Option<Duration> {
        match self {
            Self::Tags(machine) => machine.deadline(),
            Self::Hla(machine) => machine.deadline(),
        }
    }

    fn describe(&self, snapshot: &mut Snapshot) {
        match self {
            Self::Tags(machine) => machine.describe(snapshot),
            Self::Hla(machine) => machine.describe(snapshot),
        }
    }
}
