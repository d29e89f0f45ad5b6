//! Why HLA's rules forbid a request.

use super::{MAX_NAME_LEN, MAX_TOPICS, Service, Time, TimeType};

/// A request that is not legal now. It has changed nothing.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs, reason = "each variant's message describes it")]
pub enum Refusal {
    #[error("a topic or label must have 1 to {MAX_NAME_LEN} bytes, not {0}")]
    NameLength(usize),
    #[error("a federate may publish {MAX_TOPICS} topics, and subscribe to as many")]
    TooManyTopics,
    #[error("this federate does not publish {0:?}")]
    NotPublished(String),
    #[error("this federate does not subscribe to {0:?}")]
    NotSubscribed(String),
    #[error("cannot send at {time}: this federate's time and lookahead promise nothing before {promise}")]
    SendTooEarly { time: Time, promise: Time },
    #[error("cannot send at FOREVER, which is later than every timestamp")]
    SendAtForever,
    #[error("cannot retract a message at {time}: only those after the federate's promise, {promise}, can be")]
    RetractTooLate { time: Time, promise: Time },
    #[error("cannot advance to {time}: this federate is already at {now}")]
    PastTime { time: Time, now: Time },
    #[error("this federate must first be granted its {}", .0.name())]
    Pending(Service),
    #[error("this federate already regulates")]
    AlreadyRegulating,
    #[error("this federate does not regulate")]
    NotRegulating,
    #[error("this federate is already constrained")]
    AlreadyConstrained,
    #[error("this federate is not constrained")]
    NotConstrained,
    #[error("a constrained federate gets messages only while it advances, unless asynchronous delivery is on")]
    Deaf,
    #[error("this federate has already achieved {0:?}")]
    AlreadyAchieved(String),
}

impl Refusal {
    /// Its message, with the times written as `time_type` reads them.
    pub fn describe(&self, time_type: TimeType) -> String {
        let (what, time, limit) = match *self {
            _ if time_type == TimeType::Integer => return self.to_string(),
            Self::SendTooEarly { time, promise } => {
                ("send at", time, format!("promise is {}", time_type.show(promise)))
            }
            Self::RetractTooLate { time, promise } => {
                ("retract a message at", time, format!("promise is {}", time_type.show(promise)))
            }
            Self::PastTime { time, now } => ("advance to", time, format!("time is {}", time_type.show(now))),
            _ => return self.to_string(),
        };
        format!("cannot {what} {}: this federate's {limit}", time_type.show(time))
    }

    /// Refuses unless the request is `legal`.
    pub(super) fn unless(self, legal: bool) -> Result<(), Self> {
        if legal { Ok(()) } else { Err(self) }
    }
}
