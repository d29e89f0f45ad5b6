//! How a run ends.

use std::fmt;
use std::ops::AddAssign;

use tagline_protocol::FederateId;

use crate::names;

/// All that the membership knows of a run's end.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Conclusion {
    /// Whether it went well.
    pub verdict: Verdict,
    /// The first thing that went wrong, even in a run that was then interrupted.
    pub failure: Option<Failure>,
    /// The messages that no federate handled.
    pub undelivered: Undelivered,
    /// One for each native transient, in the order of their ids.
    pub transients: Box<[TransientSummary]>,
}

/// A native transient's part in a run.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TransientSummary {
    /// What it joins as.
    pub name: String,
    /// How many of its instances started.
    pub joins: u32,
    /// The messages for it that came while it was away, or that it left unconfirmed.
    pub missed: u64,
    /// Whether its last instance ran to its end, or resigned.
    pub has_finished: bool,
}

/// As in "display joined 2 times and missed 37 messages".
impl fmt::Display for TransientSummary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let missed = names::count(self.missed as usize, "message");
        match self.joins {
            0 => write!(f, "{} never joined, and missed {missed}", self.name),
            1 => write!(f, "{} joined once and missed {missed}", self.name),
            joins => write!(f, "{} joined {joins} times and missed {missed}", self.name),
        }
    }
}

/// Whether a run went well.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Verdict {
    /// Every federate ran to its end.
    Completed,
    /// See the [`Failure`].
    Failed,
    /// It was ended from outside.
    Interrupted,
}

impl Verdict {
    /// Its name in JSON, metrics and recordings.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Completed => "completed",
            Self::Failed => "failed",
            Self::Interrupted => "interrupted",
        }
    }
}

/// Why a run failed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Failure {
    /// A federate failed, broke the protocol, or went with work undone.
    #[error("lost {name}: {reason}")]
    FederateLost {
        /// Its id.
        federate: FederateId,
        /// How the log refers to it.
        name: String,
        /// What it did.
        reason: String,
    },
    /// A federate did not come, or the federates' connections disagree.
    #[error("{0}")]
    CouldNotStart(String),
    /// The federates wait for each other. The text says who waits for what.
    #[error("{0}")]
    Deadlock(String),
    /// A recording, a trace or other output could not be written.
    #[error("{0}")]
    ResultsLost(String),
    /// The RTI was about to break one of its own guarantees.
    #[error("a fault in the RTI: {0}")]
    Internal(String),
}

/// How many messages no federate handled, by cause.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Undelivered {
    /// They lay beyond the stop tag.
    pub beyond_stop: u64,
    /// Their receiver had resigned.
    pub receiver_resigned: u64,
    /// Their receiver was a transient that was away, or left before their tag.
    pub receiver_absent: u64,
    /// Their receiver was lost. A run with any of these has failed.
    pub receiver_lost: u64,
    /// They were about an HLA object that their receiver no longer knew when their time came.
    pub object_removed: u64,
}

impl Undelivered {
    /// All of them.
    pub fn total(&self) -> u64 {
        self.beyond_stop + self.receiver_resigned + self.receiver_absent + self.receiver_lost + self.object_removed
    }
}

impl AddAssign for Undelivered {
    fn add_assign(&mut self, other: Self) {
        self.beyond_stop += other.beyond_stop;
        self.receiver_resigned += other.receiver_resigned;
        self.receiver_absent += other.receiver_absent;
        self.receiver_lost += other.receiver_lost;
        self.object_removed += other.object_removed;
    }
}

/// As in "3 messages beyond the stop tag, 1 message for a lost federate", or "none".
impl fmt::Display for Undelivered {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let causes = [
            (self.beyond_stop, "beyond the stop tag"),
            (self.receiver_resigned, "for a federate that had resigned"),
            (self.receiver_absent, "for a transient that was away"),
            (self.receiver_lost, "for a lost federate"),
            (self.object_removed, "about an object that had been removed"),
        ];
        let parts: Vec<_> = causes
            .into_iter()
            .filter(|&(count, _)| count > 0)
            .map(|(count, cause)| format!("{} {cause}", names::count(count as usize, "message")))
            .collect();
        if parts.is_empty() { f.write_str("none") } else { f.write_str(&parts.join(", ")) }
    }
}
