use std::sync::Arc;

use tagline_config::{SchedulerKind, Settings};

use crate::addresses::SharedAddresses;
use tagline_core::Machine;
use tagline_core::hla::HlaScheduler;
use tagline_core::messages::TagInput;
use tagline_core::tags::{Incremental, Matrix, TagScheduler};

type Start = dyn FnOnce(Arc<Settings>, SharedAddresses) + Send;

/// Which machine will be a run's scheduler.
pub struct SchedulerFactory(Box<Start>);

impl SchedulerFactory {
    pub fn new<M: Machine<Input = TagInput> + Unpin + 'static>(
        make: impl FnOnce(Arc<Settings>) -> M + Send + 'static,
    ) -> Self {
        Self(Box::new(|settings, effects| effects.appoint_scheduler(make(settings))))
    }

    pub fn built_in(kind: SchedulerKind) -> Self {
        match kind {
            SchedulerKind::Incremental => Self::new(TagScheduler::<Incremental>::new),
            SchedulerKind::Matrix => Self::new(TagScheduler::<Matrix>::new),
            SchedulerKind::Lbts => {
                Self(Box::new(|settings, effects| effects.appoint_hla_scheduler(HlaScheduler::new(settings))))
            }
        }
    }

    pub(super) fn start(self, settings: Arc<Settings>, effects: SharedAddresses) {
        self.0(settings, effects);
    }
}
