use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use tracing::warn;

use super::snapshot_cache::SnapshotCache;

/// How many times a run is looked at within `stall_warning`.
const LOOKS: u32 = 4;

/// Explains each stall once. It is the same stall for as long as one of its blockers says nothing.
pub async fn keep(snapshots: Arc<SnapshotCache>, stall_warning: Duration) {
    let period = stall_warning / LOOKS;
    let mut explained = HashSet::new();
    loop {
        tokio::time::sleep(period).await;
        let Some(view) = snapshots.view(period / 2).await else { return };
        let stalled = view.explanation.blockers.iter().filter(|blocker| blocker.stalled);
        let stalls: HashSet<_> = stalled
            .map(|blocker| (blocker.federate, blocker.cause.name(), blocker.stall_began(&view.snapshot)))
            .collect();
        if stalls.is_empty() {
            continue;
        }
        if stalls.is_disjoint(&explained) {
            warn!("{}", view.explanation.sentences(&view.snapshot).join(" "));
        }
        explained = stalls;
    }
}
