//! The stop vote. The stop tag is the latest that anyone names.

use crate::messages::{Control, Mail, TagInput};
use std::time::Duration;

use tagline_protocol::{FederateId, Tag};

use super::Federation;
use super::guest::State;
use crate::Effects;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Vote {
    None,
    Open { latest: Tag, owed: usize, since: Duration },
    Decided,
}

impl Federation {
    /// Opens the vote for a federate, or for the RTI itself.
    pub(super) fn request_stop(&mut self, requester: Option<FederateId>, tag: Tag, effects: &mut impl Effects) {
        if self.vote == Vote::None {
            let mut owed = 0;
            for federate in self.ids() {
                // Transients vote too: one that ran past the stop tag could not stop there.
                if matches!(self.seats[federate.index()].state, State::Running(_)) {
                    self.seats[federate.index()].owes_vote = true;
                    owed += 1;
                }
                if Some(federate) != requester {
                    self.signal(federate, Control::StopRequest(tag), effects);
                }
            }
            self.vote = Vote::Open { latest: tag, owed, since: effects.now().uptime };
            effects.send(Mail::TagScheduler(TagInput::VoteOpened));
            while let Some(admission) = self.admissions.back() {
                self.turn_away(admission.session_id, "the federation is stopping", effects);
            }
        }
        // A federate whose own request crossed ours sends no reply.
        if let Some(federate) = requester {
            self.cast_vote(federate, Some(tag), effects);
        }
    }

    /// Counts an answer, or with no tag a departure.
    pub(super) fn cast_vote(&mut self, federate: FederateId, tag: Option<Tag>, effects: &mut impl Effects) {
        let Vote::Open { latest, owed, .. } = &mut self.vote else { return };
        *latest = tag.map_or(*latest, |tag| tag.max(*latest));
        *owed -= usize::from(std::mem::take(&mut self.seats[federate.index()].owes_vote));
        if *owed == 0 {
            effects.send(Mail::TagScheduler(TagInput::Stop(*latest)));
            self.vote = Vote::Decided;
        }
    }
}
