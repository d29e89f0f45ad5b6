//! Whether a federate that has gone had finished, or is lost.

use tagline_protocol::FederateId;

use crate::messages::{Departure, DepartureReport, Ending};

/// What is known of a federate's departure before the scheduler has reported on it.
#[derive(Clone, Debug)]
pub struct Exit {
    pub ending: Ending,
    /// Whether it is a stock federate that had been sent a DNET.
    pub got_dnet: bool,
    /// The sender of a message that came for it after it had gone.
    pub unhandled_from: Option<FederateId>,
}

impl Exit {
    pub fn new(ending: Ending) -> Self {
        Self { ending, got_dnet: false, unhandled_from: None }
    }

    /// How the scheduler is told of it.
    pub fn departure(&self, asked_to_leave: bool) -> Departure {
        match self.ending {
            Ending::Resigned => Departure::Resigned,
            Ending::Disconnected => Departure::Silent { asked_to_leave },
            Ending::Failed | Ending::Error(_) => Departure::Lost,
        }
    }

    /// Why the federate is lost, or `None` if it had finished. `name` says how the log refers to a federate.
    pub fn loss(&self, report: &DepartureReport, name: impl Fn(FederateId) -> String) -> Option<String> {
        let reason = self.ending.reason();
        match (&self.ending, report.unhandled_from.or(self.unhandled_from)) {
            (Ending::Resigned, _) => None,
            (Ending::Disconnected, None) if !report.work_undone => None,
            (_, None) => Some(reason.into()),
            (_, Some(sender)) => Some(format!("{reason}; {}", unhandled(&name(sender)))),
        }
    }
}

/// Says of a federate that it went without handling what `sender` wrote.
pub fn unhandled(sender: &str) -> String {
    format!("it never handled a message from {sender}")
}
