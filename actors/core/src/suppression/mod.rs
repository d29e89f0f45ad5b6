//! What the Dnet and Ndt actors share: the scheduler's news, and who needs whose reports.
//!
//! Neither actor can make a run unsafe, only slow, so both stay off the grant path.

mod activity;
mod audience;

pub use activity::{CHATTY_NETS, ReportTracker};
pub use audience::DownstreamNeeds;
