//! The vote on a stop tag. The result is the latest tag that anyone names.

use std::collections::BTreeSet;
use std::time::Duration;

use tagline_protocol::{FederateId, Tag};

use super::slots::Slots;
use crate::Effects;
use crate::messages::{Control, Mail, TagInput};
use crate::status::Stage;

#[derive(Clone, Debug, Default)]
pub enum StopVote {
    #[default]
    NotHeld,
    Open {
        latest: Tag,
        awaited_voters: BTreeSet<FederateId>,
        since: Duration,
    },
    Decided,
}

impl StopVote {
    pub fn has_begun(&self) -> bool {
        !matches!(self, Self::NotHeld)
    }

    pub fn awaits(&self, federate: FederateId) -> bool {
        matches!(self, Self::Open { awaited_voters, .. } if awaited_voters.contains(&federate))
    }

    /// The stage of a run that has started and is not closing.
    pub fn stage(&self) -> Stage {
        match *self {
            Self::NotHeld => Stage::Running,
            Self::Open { since, .. } => Stage::Voting(since),
            Self::Decided => Stage::Stopping,
        }
    }

    /// Asks all running federates but the `requester` for their votes, unless the vote has begun.
    pub fn open(&mut self, requester: Option<FederateId>, tag: Tag, slots: &Slots, effects: &mut impl Effects) {
        if self.has_begun() {
            return;
        }
        // Transients vote too: one that ran past the stop tag could not stop there.
        let voters = slots.ids(|slot| slot.running().is_some());
        for &voter in voters.iter().filter(|&&voter| Some(voter) != requester) {
            slots.signal(voter, Control::StopRequest(tag), effects);
        }
        *self = Self::Open { latest: tag, awaited_voters: voters.into_iter().collect(), since: effects.now().uptime };
        effects.send(Mail::TagScheduler(TagInput::VoteOpened));
    }

    /// Counts a vote.
    pub fn cast(&mut self, voter: FederateId, tag: Tag, effects: &mut impl Effects) {
        if let Self::Open { latest, .. } = self {
            *latest = tag.max(*latest);
        }
        self.stop_waiting_for(voter, effects);
    }

    /// Waits no more for a federate that has voted or gone. After the last one, the scheduler is told the result.
    pub fn stop_waiting_for(&mut self, voter: FederateId, effects: &mut impl Effects) {
        let Self::Open { latest, awaited_voters, .. } = self else { return };
        awaited_voters.remove(&voter);
        if awaited_voters.is_empty() {
            effects.send(Mail::TagScheduler(TagInput::Stop(*latest)));
            *self = Self::Decided;
        }
    }
}
