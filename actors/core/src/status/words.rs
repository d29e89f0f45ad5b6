//! An explanation in plain sentences.

use std::time::Duration;

use tagline_protocol::{Delay, FederateId, Tag};

use super::blocker::follows_clock;
use super::{Blocker, Cause, Explanation, FederateState, Loss, Reason, RunEnd, Snapshot, Stage, Wait};
use crate::messages::{Failure, Verdict};
use crate::names;

/// How many blockers, and how many losses, get sentences of their own.
const DESCRIBED: usize = 3;
/// How many steps of a path are spelled out, its last included.
const DESCRIBED_STEPS: usize = 4;

impl Explanation {
    /// Who was lost, how the run stands or ended, and a sentence or two on each of the gravest blockers.
    pub fn sentences(&self, snapshot: &Snapshot) -> Vec<String> {
        let words = Words::new(snapshot);
        let mut sentences = match &snapshot.end {
            Some(end) => words.ending(end),
            None => [words.losses(), vec![words.verdict(self)], self.describe_blockers(snapshot)].concat(),
        };
        if !self.not_known.is_empty() {
            let (keep, them) = if self.not_known.len() == 1 { ("keeps", "it") } else { ("keep", "them") };
            let names = words.list(&self.not_known);
            sentences
                .push(format!("Whether {names} {keep} up is not known: the RTI expects no report from {them} now."));
        }
        if words.shows_ticks_as_nanoseconds {
            sentences.push("Times are shown at one nanosecond to the tick.".into());
        }
        sentences
    }

    /// The notable blockers, or else whoever has the next move.
    pub(super) fn describe_blockers(&self, snapshot: &Snapshot) -> Vec<String> {
        let words = Words::new(snapshot);
        let Some(first) = self.blockers.first() else { return Vec::new() };
        let notable = self.blockers.partition_point(Blocker::is_notable);
        let mut rest = &self.blockers[..notable.max(1)];
        let mut sentences = Vec::new();
        for _ in 0..if first.cause == Cause::NotJoined { 1 } else { DESCRIBED } {
            let Some(blocker) = rest.first() else { break };
            let alike = rest.iter().take_while(|other| other.one_of.is_some() && other.one_of == blocker.one_of);
            let (group, later) = rest.split_at(alike.count().max(1));
            rest = later;
            if group.len() > 1 {
                sentences.push(words.doubt(group));
            } else {
                sentences.push(words.cause(blocker));
                sentences.extend(words.path(blocker));
            }
        }
        if !rest.is_empty() {
            sentences.push(format!("The run also waits for {}.", words.list(&ids(rest))));
        }
        sentences
    }
}

struct Words<'a> {
    snapshot: &'a Snapshot,
    shows_ticks_as_nanoseconds: bool,
}

impl<'a> Words<'a> {
    fn new(snapshot: &'a Snapshot) -> Self {
        Self { snapshot, shows_ticks_as_nanoseconds: snapshot.shows_ticks_as_nanoseconds() }
    }

    fn verdict(&self, explanation: &Explanation) -> String {
        let at = self.at();
        match (explanation.blockers.first(), self.snapshot.stage) {
            (_, Stage::Closing) => "The run is closing its connections.".into(),
            (Some(first), _) if first.stalled => format!("The run has been stalled for {}{at}.", span(first.overdue)),
            (_, Stage::Gathering) => "The run has not started.".into(),
            (_, Stage::Voting(_)) => format!("The federates are voting on a stop tag{at}."),
            (Some(first), _) if first.cause == Cause::Reconnecting => format!("A federate is reconnecting{at}."),
            (Some(first), _) if first.unusual => format!("The run has been held up for {}{at}.", span(first.overdue)),
            _ if !explanation.not_known.is_empty() => format!("No federate is known to be late{at}."),
            (Some(first), _) if first.is_on_time() => match self.snapshot.logical_time_text() {
                Some(time) => format!("The run is waiting for real time, with nothing due before logical time {time}."),
                None => "The run is waiting for real time.".into(),
            },
            (Some(_), _) => format!("The run is under way{at}{}.", self.lag()),
            (None, _) => format!("No federate waits for another{at}."),
        }
    }

    fn ending(&self, end: &RunEnd) -> Vec<String> {
        let at = if end.reached.is_some() { self.at() } else { " before it started".into() };
        let mut sentences = vec![match end.verdict {
            Verdict::Completed => format!("The run completed{at}."),
            Verdict::Failed => format!("The run failed{at}."),
            Verdict::Interrupted => format!("The run was interrupted{at}."),
        }];
        match &end.failure {
            Some(Failure::FederateLost { federate, .. }) if self.snapshot[*federate].state == FederateState::Lost => {}
            Some(failure) => sentences.push(format!("The first failure: {}.", printable(&failure.to_string()))),
            None => {}
        }
        sentences.extend(self.losses());
        if !end.awaited.is_empty() {
            sentences.push(format!("At the end it waited for {}. This is how it stood:", self.list(&end.awaited)));
            sentences.extend_from_slice(&end.last_waits);
        } else if end.verdict == Verdict::Interrupted {
            sentences.push("No federate was known to be late at the end.".into());
        }
        sentences
    }

    fn losses(&self) -> Vec<String> {
        let (described, others) = self.snapshot.losses.split_at(DESCRIBED.min(self.snapshot.losses.len()));
        let describe = |Loss { federate, reason }: &Loss| {
            format!("{} was lost: {}.", capitalised(&self.name(*federate)), printable(reason).trim_end_matches('.'))
        };
        let mut sentences: Vec<_> = described.iter().map(describe).collect();
        if !others.is_empty() {
            sentences.push(format!("Also lost: {}.", self.list(&Vec::from_iter(others.iter().map(|it| it.federate)))));
        }
        sentences
    }

    /// For blockers between which the RTI cannot tell.
    fn doubt(&self, group: &[Blocker]) -> String {
        let names = self.list(&ids(group));
        if group[0].cause == Cause::NotJoined {
            let needed = group.len() - self.snapshot.unclaimed_transients;
            return format!("The run waits for {needed} of {names} to join. Which of them are transient is not known.");
        }
        match group.iter().find_map(|member| match member.cause {
            Cause::MissingAbsent { tag, .. } => Some(tag),
            _ => None,
        }) {
            Some(tag) => format!(
                "One of {names} owes another a message or an ABS for {}, inside a zero-delay cycle. Which one is not \
                 known, since an LF federate does not say which port it waits on.",
                self.tag(tag)
            ),
            None => format!("Each of {names} may be waiting for another of them. Whose move it is, is not known."),
        }
    }

    fn cause(&self, blocker: &Blocker) -> String {
        let status = &self.snapshot[blocker.federate];
        let cause = match blocker.cause {
            Cause::Silent | Cause::NotReading if !blocker.unusual => {
                format!("is at work on {}", self.tag(status.earliest))
            }
            Cause::MissingAbsent { tag, .. } if !blocker.unusual => format!("is at work on {}", self.tag(tag)),
            Cause::Silent if status.owes_confirmation && self.snapshot.due(status) == status.next_message => {
                format!("is slow or silent: it has not handled its input from {} on", self.tag(status.next_message))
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
            Cause::NotJoined if status.may_await_clock_round => names::clock_rounds_hint(&self.snapshot.settings),
            Cause::NotJoined if status.state == FederateState::Joining => {
                "has connected, but has not proposed a start".into()
            }
            Cause::NotJoined => "has not joined".into(),
            Cause::Point(point) => {
                let instead = status.wants.map(|time| format!(", and asks for {} instead", self.tag(time)));
                let label = &self.snapshot.points[point];
                format!("has not reached the synchronisation point {label:?}{}", instead.unwrap_or_default())
            }
            Cause::EndlessIteration(tag) => {
                format!("is in an iteration that does not end: time stands still, and it has come to {}", self.tag(tag))
            }
            Cause::StopVote => "has not answered the stop request".into(),
            Cause::Reconnecting => "is reconnecting: it has lost its connection, and may yet resume".into(),
            Cause::RealTime(_) if status.state != FederateState::Running => {
                "is transient and could start at any moment, so its downstreams keep to the clock".into()
            }
            Cause::RealTime(tag) if tag.is_forever() => "need report nothing but its output".into(),
            Cause::RealTime(tag) => format!("has nothing to report before the clock reaches {}", self.tag(tag)),
        };
        let last_said = status.session.traffic.said.zip(self.snapshot.silence(status)).map(|((kind, tag), silence)| {
            let known_tag = Some(tag).filter(|&tag| tag != Tag::NEVER && kind.has_logical_tag());
            let tag = known_tag.map_or(String::new(), |tag| format!(" {}", self.tag(tag)));
            format!(" It last sent {}{tag}, {} ago.", kind.name(), span(silence))
        });
        format!("{} {cause}.{}", capitalised(&self.name(blocker.federate)), last_said.unwrap_or_default())
    }

    fn path(&self, blocker: &Blocker) -> Option<String> {
        let (last, earlier) = blocker.path.split_last().filter(|_| blocker.is_notable())?;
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
                    _ if self.snapshot.unit().is_hla() => {
                        format!("lookahead {}", self.ticks(delay.after_ns().max(0)))
                    }
                    Delay::NONE => "no delay".into(),
                    Delay::MICROSTEP => "after one microstep".into(),
                    _ => format!("after {:?}", Duration::from_nanos(delay.after_ns().unsigned_abs())),
                };
                let wanted = if wanted.is_forever() { "input".into() } else { self.tag(wanted) };
                format!("waits for {wanted} on {on} [{delay}]")
            }
            Reason::Absent(tag) => format!("waits inside {} for word from {on}", self.tag(tag)),
            Reason::Backlog => format!("is held back until {on} catches up"),
            Reason::Point(point) => format!("waits at {:?}", self.snapshot.points[point]),
            Reason::Start => "waits for the start".into(),
            Reason::Vote => "waits for the stop tag".into(),
        }
    }

    fn name(&self, federate: FederateId) -> String {
        names::with_name(federate, self.snapshot.name(federate))
    }

    fn list(&self, federates: &[FederateId]) -> String {
        names::list_by(federates, |federate| self.name(federate))
    }

    /// A run can fall far behind the clock with no single wait that is unusual.
    fn lag(&self) -> String {
        let snapshot = self.snapshot;
        let paced = snapshot.statuses().filter(|&(federate, _)| follows_clock(snapshot, federate));
        let worst_ns = paced.filter_map(|(_, status)| snapshot.lag_ns(status)).fold(0, i64::max);
        let lag = Duration::from_nanos(worst_ns.unsigned_abs());
        if lag < snapshot.unusual_wait() { String::new() } else { format!(", {} behind the clock", span(lag)) }
    }

    fn at(&self) -> String {
        self.snapshot.logical_time_text().map_or(String::new(), |time| format!(" at logical time {time}"))
    }

    fn tag(&self, tag: Tag) -> String {
        if self.shows_ticks_as_nanoseconds && tag.is_finite() {
            return format!("time {}", self.ticks(tag.time_ns()));
        }
        self.snapshot.unit().show(tag.since(self.snapshot.start_ns.unwrap_or(0)))
    }

    fn ticks(&self, ticks: i64) -> String {
        if self.shows_ticks_as_nanoseconds {
            format!("{:?}", Duration::from_nanos(ticks.unsigned_abs()))
        } else {
            self.snapshot.unit().grouped(ticks)
        }
    }
}

fn ids(blockers: &[Blocker]) -> Vec<FederateId> {
    blockers.iter().map(|blocker| blocker.federate).collect()
}

/// A reason may quote a federate, and must stay one line.
fn printable(text: &str) -> String {
    text.replace(char::is_control, " ")
}

fn span(duration: Duration) -> String {
    if duration < Duration::from_secs(1) { format!("{duration:.0?}") } else { format!("{duration:.1?}") }
}

fn capitalised(name: &str) -> String {
    name.replacen("federate", "Federate", 1)
}
