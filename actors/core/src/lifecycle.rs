//! How far a run has come and how it ends, for the memberships of both time models.

use std::collections::BTreeMap;
use std::mem;
use std::sync::Arc;
use std::time::Duration;

use tagline_config::Settings;
use tagline_protocol::FederateId;
use tracing::{error, info, warn};

use crate::Effects;
use crate::messages::{Conclusion, Failure, Mail, TransientSummary, Undelivered, Verdict};
use crate::status::{FederateState, Loss, Snapshot, Stage};

/// How often the log says who is missing.
const REMINDER_PERIOD: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum RunState {
    /// The run waits for federates.
    #[default]
    Gathering,
    Running,
    /// Waiting for the sessions to close.
    Closing,
    Over,
}

/// The state of a run, and all that its conclusion will say.
#[derive(Clone, Debug, Default)]
pub struct Lifecycle {
    state: RunState,
    failure: Option<Failure>,
    has_started: bool,
    /// The ids whose last holders are lost, each with its place among all losses, and the reason.
    lost: BTreeMap<FederateId, (u64, Arc<str>)>,
    losses: u64,
    was_interrupted: bool,
    undelivered: Undelivered,
    transients: BTreeMap<FederateId, TransientSummary>,
}

impl Lifecycle {
    /// One that also keeps count for each native transient.
    pub fn with_transients(settings: &Settings) -> Self {
        let summary = |&id: &u16| {
            let name = settings.names.get(usize::from(id))?.clone();
            Some((FederateId(id), TransientSummary { name, joins: 0, missed: 0, has_finished: false }))
        };
        Self { transients: settings.native_transients.iter().filter_map(summary).collect(), ..Self::default() }
    }

    pub fn state(&self) -> RunState {
        self.state
    }

    pub fn is_open(&self) -> bool {
        matches!(self.state, RunState::Gathering | RunState::Running)
    }

    pub fn start(&mut self) {
        self.state = RunState::Running;
        self.has_started = true;
    }

    /// Whether it has started, even if it has ended since.
    pub fn has_started(&self) -> bool {
        self.has_started
    }

    pub fn count(&mut self, undelivered: Undelivered) {
        self.undelivered += undelivered;
    }

    pub fn count_missed(&mut self, missed: &BTreeMap<FederateId, u64>) {
        for (federate, count) in missed {
            if let Some(summary) = self.transients.get_mut(federate) {
                summary.missed += count;
            }
        }
    }

    /// Logs a failure. The first is the run's. It counts until the last session has closed.
    pub fn fail(&mut self, failure: Failure) {
        error!("{failure}");
        self.failure.get_or_insert(failure);
    }

    /// Fails the run for the loss of a federate. Returns false if that was known, and then only logs the reason.
    pub fn lose(&mut self, federate: FederateId, name: String, reason: String) -> bool {
        if let Some((_, known)) = self.lost.get_mut(&federate) {
            error!("more on the loss of {name}: {reason}");
            if !known.contains(&reason) {
                *known = format!("{known}; {reason}").into();
            }
            return false;
        }
        self.losses += 1;
        self.lost.insert(federate, (self.losses, reason.as_str().into()));
        self.fail(Failure::FederateLost { federate, name, reason });
        true
    }

    /// Notes that an id has a new holder, who is not lost.
    pub fn note_arrival(&mut self, federate: FederateId) {
        self.lost.remove(&federate);
        if let Some(summary) = self.transients.get_mut(&federate) {
            summary.joins += 1;
            summary.has_finished = false;
        }
    }

    /// Notes that a transient has left in good order.
    pub fn note_finished(&mut self, transient: FederateId) {
        if let Some(summary) = self.transients.get_mut(&transient) {
            summary.has_finished = true;
        }
    }

    /// Notes that the run is being ended from outside, unless it has already ended.
    pub fn interrupt(&mut self) {
        if self.is_open() {
            warn!("interrupted; telling the federates");
            self.was_interrupted = true;
        }
    }

    /// Lets nobody else join.
    pub fn close(&mut self, effects: &mut impl Effects) {
        if self.is_open() {
            self.state = RunState::Closing;
            effects.send(Mail::Closing);
        }
    }

    /// Adds the stage and the losses to a snapshot that has its federates' states. `open_stage` is the stage that the
    /// run is in unless it has begun to close.
    pub fn describe(&self, open_stage: Stage, snapshot: &mut Snapshot) {
        snapshot.open_stage = open_stage;
        snapshot.stage = if self.is_open() { open_stage } else { Stage::Closing };
        let mut lost = Vec::from_iter(&self.lost);
        lost.sort_unstable_by_key(|(_, (place, _))| *place);
        for (&federate, (_, reason)) in lost {
            let Some(status) = snapshot.federates.get_mut(federate.index()) else { continue };
            status.state = FederateState::Lost;
            snapshot.losses.push(Loss { federate, reason: reason.clone() });
        }
    }

    /// Ends a run that is closing. Call it when no session is left.
    pub fn finish(&mut self, effects: &mut impl Effects) {
        if self.state != RunState::Closing {
            return;
        }
        self.state = RunState::Over;
        let verdict = match self.failure {
            _ if self.was_interrupted => Verdict::Interrupted,
            Some(_) => Verdict::Failed,
            None => Verdict::Completed,
        };
        let transients = mem::take(&mut self.transients).into_values().collect();
        let failure = self.failure.take();
        effects.send(Mail::End(Conclusion { verdict, failure, undelivered: self.undelivered, transients }));
    }
}

/// Says now and then who is missing, and gives up after `start_timeout`.
#[derive(Clone, Debug)]
pub struct StartTimer {
    timeout: Option<Duration>,
    next_reminder: Duration,
}

impl StartTimer {
    /// Counts from an uptime of zero.
    pub fn new(settings: &Settings) -> Self {
        Self { timeout: settings.start_timeout, next_reminder: REMINDER_PERIOD }
    }

    pub fn deadline(&self) -> Duration {
        self.timeout.map_or(self.next_reminder, |timeout| timeout.min(self.next_reminder))
    }

    /// Logs the reminder if it is due, or fails if the time is up. `missing` lists who is waited for.
    pub fn check(&mut self, uptime: Duration, missing: impl FnOnce() -> String) -> Result<(), Failure> {
        if let Some(timeout) = self.timeout.filter(|&timeout| timeout <= uptime) {
            return Err(start_abandoned(&format!("after start_timeout ({timeout:?})"), &missing()));
        }
        if self.next_reminder <= uptime {
            info!("still waiting for {}", missing());
            self.next_reminder = uptime + REMINDER_PERIOD;
        }
        Ok(())
    }
}

/// The failure of a run that stops waiting for the `missing` federates. `cause` follows the words "giving up".
pub fn start_abandoned(cause: &str, missing: &str) -> Failure {
    Failure::CouldNotStart(format!("giving up {cause}; still missing: {missing}"))
}
