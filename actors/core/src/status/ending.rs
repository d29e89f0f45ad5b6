//! Who was lost, and how a run ended.

use std::sync::Arc;

use tagline_protocol::{FederateId, RecordedEnd, Tag};

use super::{Explanation, FederateState, Snapshot};
use crate::messages::{Conclusion, Failure, Verdict};

/// A federate that failed, broke the protocol, or went with work undone.
#[derive(Clone, Debug)]
pub struct Loss {
    /// Its id.
    pub federate: FederateId,
    /// What it did, as the log says it.
    pub reason: Arc<str>,
}

/// How a run ended.
#[derive(Clone, Debug)]
pub struct RunEnd {
    /// Whether it went well.
    pub verdict: Verdict,
    /// The first thing that went wrong.
    pub failure: Option<Failure>,
    /// The latest tag that the run is known to have reached.
    pub reached: Option<Tag>,
    /// The federates that were unusually overdue as it ended, the gravest first.
    pub awaited: Vec<FederateId>,
    /// The explanation of that.
    pub last_waits: Vec<String>,
}

impl RunEnd {
    /// `last` was taken as the run began to close.
    pub fn new(conclusion: &Conclusion, mut last: Snapshot) -> Self {
        last.stage = last.open_stage;
        let explanation = Explanation::of(&last);
        let notable = explanation.blockers.iter().filter(|blocker| blocker.is_notable());
        let awaited: Vec<_> = notable.map(|blocker| blocker.federate).collect();
        Self {
            verdict: conclusion.verdict,
            failure: conclusion.failure.clone(),
            reached: reached(&last),
            last_waits: if awaited.is_empty() { Vec::new() } else { explanation.describe_blockers(&last) },
            awaited,
        }
    }
}

impl Snapshot {
    /// What a recording keeps of a run that has ended.
    pub fn recorded_end(&self) -> Option<RecordedEnd> {
        let end = self.end.as_ref()?;
        Some(RecordedEnd {
            verdict: end.verdict.name().into(),
            reached: end.reached.zip(self.start_ns).map_or(Tag::NEVER, |(tag, start_ns)| tag.since(start_ns)),
            explanation: Explanation::of(self).sentences(self),
        })
    }
}

/// The furthest that any federate has come, but not beyond one that still runs.
fn reached(snapshot: &Snapshot) -> Option<Tag> {
    let furthest = snapshot.federates.iter().map(|status| status.session.traffic.reached()).max()?;
    let running = snapshot.federates.iter().filter(|status| status.state == FederateState::Running);
    let start = Tag::at(snapshot.start_ns?);
    Some(running.map(|status| status.bound).fold(furthest, Tag::min).max(start))
}
