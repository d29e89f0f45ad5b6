//! Which machine is a run's scheduler.

use std::fmt;
use std::sync::Arc;

use tagline_config::{SchedulerKind, Settings};
use tagline_core::Machine;
use tagline_core::hla::HlaScheduler;
use tagline_core::messages::{HlaInput, TagInput};
use tagline_core::tags::{Incremental, Matrix, TagScheduler};

use crate::addresses::SharedAddresses;

type StartScheduler = dyn Fn(Arc<Settings>, &SharedAddresses) + Send + Sync;

/// Makes a new scheduler for each run of a federation, on the thread of that run.
#[derive(Clone)]
pub struct SchedulerFactory {
    start: Arc<StartScheduler>,
    is_for_hla: bool,
}

/// The mail of a scheduler: [`TagInput`] for tag federates, or [`HlaInput`] for HLA federates.
pub trait SchedulerInput: sealed::TimeModel {}

impl SchedulerInput for TagInput {}
impl SchedulerInput for HlaInput {}

mod sealed {
    use super::{HlaInput, Machine, SharedAddresses, TagInput};

    pub trait TimeModel: Sized {
        const IS_HLA: bool;

        fn start(scheduler: impl Machine<Input = Self> + Unpin + 'static, addresses: &SharedAddresses);
    }

    impl TimeModel for TagInput {
        const IS_HLA: bool = false;

        fn start(scheduler: impl Machine<Input = Self> + Unpin + 'static, addresses: &SharedAddresses) {
            addresses.start_tag_scheduler(scheduler);
        }
    }

    impl TimeModel for HlaInput {
        const IS_HLA: bool = true;

        fn start(scheduler: impl Machine<Input = Self> + Unpin + 'static, addresses: &SharedAddresses) {
            addresses.start_hla_scheduler(scheduler);
        }
    }
}

impl SchedulerFactory {
    /// A factory that calls `make` once for each run, with that run's settings.
    pub fn new<M>(make: impl Fn(Arc<Settings>) -> M + Send + Sync + 'static) -> Self
    where
        M: Machine<Input: SchedulerInput> + Unpin + 'static,
    {
        use sealed::TimeModel;
        Self {
            start: Arc::new(move |settings, addresses| M::Input::start(make(settings), addresses)),
            is_for_hla: M::Input::IS_HLA,
        }
    }

    /// The factory of one of Tagline's own schedulers.
    pub fn built_in(kind: SchedulerKind) -> Self {
        match kind {
            SchedulerKind::Incremental => Self::new(TagScheduler::<Incremental>::new),
            SchedulerKind::Matrix => Self::new(TagScheduler::<Matrix>::new),
            SchedulerKind::Lbts => Self::new(HlaScheduler::new),
        }
    }

    /// Whether its schedulers take the mail of the federates that `settings` admit.
    pub fn suits(&self, settings: &Settings) -> bool {
        self.is_for_hla == (settings.scheduler == SchedulerKind::Lbts)
    }

    pub(crate) fn start(&self, settings: Arc<Settings>, addresses: &SharedAddresses) {
        (self.start)(settings, addresses);
    }
}

impl fmt::Debug for SchedulerFactory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SchedulerFactory").field("is_for_hla", &self.is_for_hla).finish_non_exhaustive()
    }
}
