//! What the Dnet and Ndt actors share: the scheduler's news, and who needs whose reports.
//!
//! Neither actor can make a run unsafe, only slow, so both stay off the grant path.

mod activity;
mod audience;

use std::sync::Arc;

pub use activity::{Activity, CHATTY_NETS, Chatter, Habits, Sender};
pub use audience::Audience;

use crate::graph::Topology;

#[derive(Clone, Debug)]
pub enum News {
    Rewire(Arc<Topology>),
    /// Reports come before needs, so that no need is held against a NET that has already met it.
    Activity(Vec<Activity>),
}
