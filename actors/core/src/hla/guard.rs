//! The guarantees of time management, checked where grants and messages go out.
//!
//! The guard shares no state with the rules that decide them, so a slip in those is caught before a federate sees it.

use tagline_protocol::hla::{Service, Time};

/// What one federate's grants have promised it.
#[derive(Debug, Default)]
pub struct Guard {
    last_grant: Time,
    /// No message in timestamp order may come below this.
    open_from: Time,
    broken: Option<String>,
}

impl Guard {
    /// The guarantee that was about to be broken. From then on nothing is let through.
    pub fn broken(&self) -> Option<&str> {
        self.broken.as_deref()
    }

    /// Whether a grant may go out. `head` is the earliest timestamp still queued for the federate.
    pub fn allows_grant(&mut self, service: Service, time: Time, head: Option<Time>) -> bool {
        let open_from = time.saturating_add(service.margin());
        if time < self.last_grant {
            self.broken.get_or_insert(format!("a grant of {time} would follow one of {}", self.last_grant));
        } else if let Some(head) = head.filter(|&head| head < open_from) {
            self.broken.get_or_insert(format!("a grant of {time} would overtake a message at {head}"));
        }
        self.last_grant = time;
        // Grants from before it was constrained promised nothing.
        self.open_from = if service == Service::Constraint { open_from } else { self.open_from.max(open_from) };
        self.broken.is_none()
    }

    /// Whether a message may go out in timestamp order.
    pub fn allows_message(&mut self, time: Time) -> bool {
        if time < self.open_from {
            self.broken.get_or_insert(format!("a message at {time} would follow a grant of {}", self.last_grant));
        }
        self.broken.is_none()
    }
}

#[cfg(test)]
mod tests {
    use tagline_protocol::hla::Advance;

    use super::*;

    const CLOSING: Service = Service::Advance(Advance::Time);
    const AVAILABLE: Service = Service::Advance(Advance::TimeAvailable);

    #[test]
    fn a_message_may_follow_a_grant_of_its_own_time_only_if_that_left_the_time_open() {
        let mut guard = Guard::default();
        assert!(guard.allows_grant(AVAILABLE, 5, Some(5)) && guard.allows_message(5));
        assert!(guard.allows_grant(CLOSING, 5, Some(6)) && !guard.allows_message(5));
        assert_eq!(guard.broken(), Some("a message at 5 would follow a grant of 5"));
        assert!(!guard.allows_message(6));
    }

    #[test]
    fn a_grant_neither_falls_nor_overtakes_a_message() {
        let mut guard = Guard::default();
        assert!(guard.allows_grant(CLOSING, 5, None) && !guard.allows_grant(CLOSING, 4, None));
        assert!(!Guard::default().allows_grant(CLOSING, 5, Some(5)));
    }
}
