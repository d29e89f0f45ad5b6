//! What the Dnet and Ndt actors share: how each federate reports, and who needs whose reports.
//!
//! Neither actor can make a run unsafe, only slow, so both stay off the grant path.

mod downstream_needs;
mod reach_cache;
mod report_tracker;

pub(crate) use downstream_needs::{DownstreamNeeds, TagToPass, Watch};
pub use report_tracker::{CHATTY_NETS, ReportTracker};
