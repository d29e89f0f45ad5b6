use std::rc::Rc;
use std::sync::Arc;

use tagline_config::{SchedulerKind, Settings};

use super::post_office::PostOffice;
use crate::Machine;
use crate::lbts::Lbts;
use crate::scheduler::{Incremental, Matrix, Scheduler, ToScheduler};

type Start = dyn FnOnce(Arc<Settings>, Rc<PostOffice>) + Send;

/// Which machine will be a run's scheduler.
pub struct Appointment(Box<Start>);

impl Appointment {
    pub fn new<M: Machine<Input = ToScheduler> + Unpin + 'static>(
        make: impl FnOnce(Arc<Settings>) -> M + Send + 'static,
    ) -> Self {
        Self(Box::new(|settings, post| post.appoint_scheduler(make(settings))))
    }

    pub fn built_in(kind: SchedulerKind) -> Self {
        match kind {
            SchedulerKind::Incremental => Self::new(Scheduler::<Incremental>::new),
            SchedulerKind::Matrix => Self::new(Scheduler::<Matrix>::new),
            SchedulerKind::Lbts => Self::new(Lbts::new),
        }
    }

    pub(super) fn start(self, settings: Arc<Settings>, post: Rc<PostOffice>) {
        self.0(settings, post);
    }
}
