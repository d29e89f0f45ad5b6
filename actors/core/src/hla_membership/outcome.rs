//! How far an HLA run has come, and how it ends.

use tracing::error;

use crate::Effects;
use crate::messages::{Conclusion, Failure, Mail, Undelivered, Verdict};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum RunState {
    /// Some federate that is waited for has not joined.
    #[default]
    Gathering,
    Running,
    /// Waiting for the sessions to close.
    Closing(Verdict),
    Over,
}

/// The state of the run, and all that its conclusion will say.
#[derive(Clone, Debug, Default)]
pub struct Outcome {
    state: RunState,
    failure: Option<Failure>,
    undelivered: Undelivered,
}

impl Outcome {
    pub fn state(&self) -> RunState {
        self.state
    }

    pub fn is_open(&self) -> bool {
        matches!(self.state, RunState::Gathering | RunState::Running)
    }

    /// The verdict, if the run were to end now of its own accord.
    pub fn verdict(&self) -> Verdict {
        if self.failure.is_some() { Verdict::Failed } else { Verdict::Completed }
    }

    pub fn start(&mut self) {
        self.state = RunState::Running;
    }

    pub fn count(&mut self, undelivered: Undelivered) {
        self.undelivered += undelivered;
    }

    /// Logs a failure. The first is the run's.
    pub fn fail(&mut self, failure: Failure) {
        error!("{failure}");
        self.failure.get_or_insert(failure);
    }

    pub fn close(&mut self, verdict: Verdict, effects: &mut impl Effects) {
        self.state = RunState::Closing(verdict);
        effects.send(Mail::Closing);
    }

    /// Ends a run that is closing. Call it when no session is left.
    pub fn finish(&mut self, effects: &mut impl Effects) {
        if let RunState::Closing(verdict) = self.state {
            self.state = RunState::Over;
            effects.send(Mail::End(Conclusion {
                verdict,
                failure: self.failure.take(),
                undelivered: self.undelivered,
            }));
        }
    }
}
