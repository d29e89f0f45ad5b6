//! An explanation in plain sentences.

use std::time::Duration;

use tagline_protocol::{Delay, FederateId, Tag};

use super::{Blocker, Cause, Explanation, FederateState, Reason, Snapshot, Stage, Wait};
use crate::names;

/// How many blockers get sentences of their own.
const DESCRIBED_BLOCKERS: usize = 3;
/// How many steps of a path are spelled out, its last included.
const DESCRIBED_STEPS: usize = 4;
/// In a run that moves, somebody always has the next move for this long.
const MOMENT: Duration = Duration::from_millis(200);

impl Explanation {
    /// A verdict, and then a sentence or two on each of the gravest blockers.
    pub fn sentences(&self, snapshot: &Snapshot) -> Vec<String> {
        let words = Words(snapshot);
        let mut sentences = vec![words.verdict(self)];
        let Some(first) = self.blockers.first() else { return sentences };
        let described = if first.cause == Cause::NotJoined { 1 } else { DESCRIBED_BLOCKERS };
        // Those that are on time are worth a word only when all are.
        let alike = self.blockers.partition_point(|blocker| blocker.is_on_time() == first.is_on_time());
        let (described, others) = self.blockers[..alike].split_at(described.min(alike));
        for blocker in described {
            sentences.push(words.cause(blocker));
            sentences.extend(words.path(blocker));
        }
        if !others.is_empty() {
            let others: Vec<_> = others.iter().map(|blocker| blocker.federate).collect();
            sentences.push(format!("The run also waits for {}.", names::list_by(&others, |other| words.name(other))));
        }
        sentences
    }
}

struct Words<'a>(&'a Snapshot);

impl Words<'_> {
    fn verdict(&self, explanation: &Explanation) -> String {
        let at = self.0.logical_time_text().map_or(String::new(), |time| format!(" at logical time {time}"));
        match (explanation.blockers.first(), self.0.stage) {
            (_, Stage::Closing) => "The run is over.".into(),
            (Some(first), _) if first.stalled => format!("The run has been stalled for {}{at}.", span(first.overdue)),
            (_, Stage::Gathering) => "The run has not started.".into(),
            (_, Stage::Voting(_)) => format!("The federates are voting on a stop tag{at}."),
            (Some(first), _) if first.is_on_time() => format!("The run is waiting for real time{at}."),
            (Some(_), _) => format!("The run is under way{at}."),
            (None, _) => format!("No federate waits for another{at}."),
        }
    }

    fn cause(&self, blocker: &Blocker) -> String {
        let status = &self.0.federates[blocker.federate.index()];
        let cause = match blocker.cause {
            Cause::Silent if !blocker.stalled && blocker.overdue < MOMENT => {
                format!("is at work on {}", self.tag(status.earliest))
            }
            Cause::Silent => format!("is slow or silent: it has not moved on from {}", self.tag(status.earliest)),
            Cause::MissingAbsent { to, tag } => format!(
                "has sent {} neither a message nor an ABS for {}, inside a zero-delay cycle",
                self.name(to),
                self.tag(tag)
            ),
            Cause::NotReading => {
                let bytes = status.backlog_bytes();
                format!("is not reading its messages, of which {bytes} bytes wait in the RTI")
            }
            Cause::NotJoined if status.may_await_clock_round => names::clock_rounds_hint(&self.0.settings),
            Cause::NotJoined if status.state == FederateState::Joining => {
                "has connected, but has not proposed a start".into()
            }
            Cause::NotJoined => "has not joined".into(),
            Cause::Point(point) => format!("has not reached the synchronisation point {:?}", self.0.points[point]),
            Cause::EndlessIteration(tag) => {
                format!("is in an iteration that does not end: time stands still, and it has come to {}", self.tag(tag))
            }
            Cause::StopVote => "has not answered the stop request".into(),
            Cause::RealTime(_) if status.state != FederateState::Running => {
                "is transient and could start at any moment, so its downstreams keep to the clock".into()
            }
            Cause::RealTime(tag) if tag.is_forever() => "was told to report nothing but its output".into(),
            Cause::RealTime(tag) => format!("has nothing to report before the clock reaches {}", self.tag(tag)),
        };
        let last_said = status.session.traffic.said.zip(self.0.silence(status)).map(|((kind, tag), silence)| {
            let known_tag = Some(tag).filter(|&tag| tag != Tag::NEVER && kind.has_logical_tag());
            let tag = known_tag.map_or(String::new(), |tag| format!(" {}", self.tag(tag)));
            format!(" It last sent {}{tag}, {} ago.", kind.name(), span(silence))
        });
        format!("{} {cause}.{}", capitalised(&self.name(blocker.federate)), last_said.unwrap_or_default())
    }

    fn path(&self, blocker: &Blocker) -> Option<String> {
        let (last, earlier) = blocker.path.split_last()?;
        let shown = earlier.len().min(DESCRIBED_STEPS - 1);
        let mut steps: Vec<_> = earlier[..shown].iter().map(|wait| self.step(wait)).collect();
        steps.push(match earlier.len() - shown {
            0 => self.step(last),
            skipped => format!("leads in {} more steps to {}", skipped + 1, self.name(last.on)),
        });
        let count = match blocker.holds? {
            _ if matches!(last.reason, Reason::Start | Reason::Vote | Reason::Point(_)) => "the others".into(),
            1 => "1 federate".into(),
            holds => format!("{holds} federates"),
        };
        Some(format!("It holds up {count}: {} {}.", self.name(blocker.path[0].waiter), steps.join(", which ")))
    }

    fn step(&self, wait: &Wait) -> String {
        let on = self.name(wait.on);
        match wait.reason {
            Reason::Grant { wanted, delay } => {
                let delay = match delay {
                    _ if self.0.unit().is_hla() => {
                        format!("lookahead {}", self.0.unit().number(delay.after_ns().max(0)))
                    }
                    Delay::NONE => "no delay".into(),
                    Delay::MICROSTEP => "after one microstep".into(),
                    _ => format!("after {:?}", Duration::from_nanos(delay.after_ns().unsigned_abs())),
                };
                let wanted = if wanted.is_forever() { "input".into() } else { self.tag(wanted) };
                format!("waits for {wanted} on {on} [{delay}]")
            }
            Reason::Absent(tag) => format!("waits inside {} for word from {on}", self.tag(tag)),
            Reason::Backlog => format!("is not being read until there is room at {on}"),
            Reason::Point(point) => format!("waits at {:?}", self.0.points[point]),
            Reason::Start => "waits for the start".into(),
            Reason::Vote => "waits for the stop tag".into(),
        }
    }

    fn name(&self, federate: FederateId) -> String {
        names::with_name(federate, self.0.name(federate))
    }

    fn tag(&self, tag: Tag) -> String {
        self.0.unit().show(tag.since(self.0.start_ns.unwrap_or(0)))
    }
}

fn span(duration: Duration) -> String {
    if duration < Duration::from_secs(1) { format!("{duration:.0?}") } else { format!("{duration:.1?}") }
}

fn capitalised(name: &str) -> String {
    name.replacen("federate", "Federate", 1)
}
