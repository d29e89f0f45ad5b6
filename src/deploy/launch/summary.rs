//! How a run ended.

use std::fmt;
use std::time::Duration;

use tagline_core::names::{LISTED, count};

use super::transients::Failures;
use crate::processes::Ending;
use crate::{Outcome, Verdict};

pub struct Summary {
    pub federation: String,
    pub federates: u16,
    /// Of the persistent federates' processes that we started, in the order in which they ended.
    pub endings: Vec<(String, Ending)>,
    /// The one whose process ended before it had joined, which dooms all the others.
    pub absentee: Option<(String, Ending)>,
    /// The transients whose processes failed. That alone does not fail the run.
    pub transient_failures: Vec<(String, Failures)>,
    pub outcome: Outcome,
    /// Why some of what the federates printed was lost.
    pub lost_output: Option<String>,
    pub interrupted: bool,
    pub elapsed: Duration,
}

impl Summary {
    /// 0, or as the RTI's own: 1 for a failure and 2 for an interrupt.
    pub fn exit_code(&self) -> u8 {
        let failed = self.outcome.verdict != Verdict::Completed || self.endings.iter().any(|(_, e)| e.is_failure());
        if self.interrupted { 2 } else { u8::from(failed || self.lost_output.is_some()) }
    }

    fn write_transient_failures(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (name, Failures { count, last }) in self.transient_failures.iter().take(LISTED) {
            match count {
                1 => writeln!(f, "warning: {name} {last}")?,
                _ => writeln!(f, "warning: {name} failed {count} times, and last {last}")?,
            }
        }
        match self.transient_failures.len().saturating_sub(LISTED) {
            0 => Ok(()),
            more => writeln!(f, "warning: {more} more transients failed"),
        }
    }

    fn write_failures(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some((name, ending)) = &self.absentee {
            return writeln!(f, "error: {name} {ending} before it joined");
        }
        let mut failures = self.endings.iter().filter(|(_, ending)| ending.is_failure() && *ending != Ending::Stopped);
        for (name, ending) in failures.by_ref().take(LISTED) {
            writeln!(f, "error: {name} {ending}")?;
        }
        match failures.count() {
            0 => Ok(()),
            more => writeln!(f, "error: {more} more failed"),
        }
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.write_transient_failures(f)?;
        if let Some(reason) = &self.lost_output {
            writeln!(f, "error: {reason}")?;
        }
        // An absentee is the whole reason, and is named below.
        if let (Some(failure), None) = (&self.outcome.failure, &self.absentee) {
            writeln!(f, "error: {failure}")?;
        }
        let result = match self.exit_code() {
            0 => "completed",
            1 => {
                self.write_failures(f)?;
                "failed"
            }
            _ => "was interrupted",
        };
        let (seconds, federates) = (self.elapsed.as_secs_f64(), count(self.federates.into(), "federate"));
        write!(f, "{} {result} after {seconds:.2} s: {federates}", self.federation)?;
        match self.endings.iter().filter(|(_, ending)| *ending == Ending::Stopped).count() {
            0 => {}
            stopped => write!(f, " ({stopped} stopped by the launcher)")?,
        }
        write!(f, ", {}", self.outcome.counts())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Failure, Undelivered};

    fn summary(verdict: Verdict, failure: Option<Failure>) -> Summary {
        let undelivered = Undelivered { receiver_resigned: 737, ..Undelivered::default() };
        Summary {
            federation: "plant".into(),
            federates: 2,
            endings: vec![("sensor".into(), Ending::Exited(0))],
            absentee: None,
            transient_failures: Vec::new(),
            outcome: Outcome {
                verdict,
                failure,
                undelivered,
                transients: Vec::new(),
                signals: Default::default(),
                remarks: Default::default(),
            },
            lost_output: None,
            interrupted: false,
            elapsed: Duration::from_secs(1),
        }
    }

    #[test]
    fn a_summary_counts_the_undelivered_messages() {
        let text = summary(Verdict::Completed, None).to_string();
        assert!(text.starts_with("plant completed after 1.00 s: 2 federates, nothing sent;"), "{text}");
        assert!(text.ends_with("; undelivered: 737 messages for a federate that had resigned"), "{text}");
    }

    #[test]
    fn a_summary_gives_the_reason_for_a_failure_even_after_an_interrupt() {
        let failed = summary(Verdict::Failed, Some(Failure::Deadlock("a waits for b".into())));
        assert!(failed.to_string().starts_with("error: a waits for b\nplant failed after"), "{failed}");
        let interrupted = Summary { interrupted: true, ..failed };
        assert!(interrupted.to_string().starts_with("error: a waits for b\nplant was interrupted"), "{interrupted}");
    }
}
