//! Every message that was written is either confirmed by its receiver, or counted by the RTI under a true cause.
//!
//! This goes by what the federates wrote and handled, and shares no code with the scheduler.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use tagline_core::messages::Undelivered;
use tagline_model::{Kind, Written};
use tagline_protocol::{FederateId, Tag};

use crate::peer::{Fate, Peer};
use crate::scenario::Scenario;
use crate::verdict::Failure;
use crate::world::World;

/// Why a message was not delivered.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Cause {
    BeyondStop,
    Resigned,
    Absent,
    Lost,
    /// Its receiver confirmed the tag beforehand, and then crashed. The RTI takes it for delivered.
    ConfirmedEarly,
}

/// The messages that no receiver has confirmed, each with the causes that are true of it.
///
/// One that has several may be counted under any, since that depends on what the RTI learned first.
pub struct Account {
    unconfirmed: Vec<(Written, Vec<Cause>)>,
}

impl Account {
    pub fn new<S>(world: &World<S>, scenario: &Scenario) -> Self {
        let mut confirmed = BTreeMap::<Written, usize>::new();
        let peers = || world.peers.iter().zip(&world.mailboxes.connections);
        for (peer, mailbox) in peers() {
            let latest_ltc = if mailbox.is_expelled { mailbox.latest_ltc } else { peer.ledger.latest_ltc };
            for message in peer.federate.handled().into_iter().filter(|message| Some(message.tag) <= latest_ltc) {
                *confirmed.entry(message).or_default() += 1;
            }
        }
        let mut unconfirmed = Vec::new();
        for (sender, mailbox) in peers() {
            let taken = if mailbox.is_expelled { mailbox.messages_reported } else { usize::MAX };
            for &message in sender.ledger.written.iter().take(taken) {
                match confirmed.get_mut(&message) {
                    Some(count) if *count > 0 => *count -= 1,
                    _ => unconfirmed.push((message, causes(world, scenario, sender, message))),
                }
            }
        }
        Self { unconfirmed }
    }

    /// Whether the federate left a message unhandled for which it can be called lost.
    pub fn may_blame(&self, federate: FederateId) -> bool {
        self.unconfirmed.iter().any(|(message, causes)| message.to == federate && causes.contains(&Cause::Lost))
    }

    pub fn check(&self, counted: Undelivered) -> Result<(), Failure> {
        let uncounted = (self.unconfirmed.len() as u64).checked_sub(counted.total());
        let counts = [
            (Cause::BeyondStop, counted.beyond_stop),
            (Cause::Resigned, counted.receiver_resigned),
            (Cause::Absent, counted.receiver_absent),
            (Cause::Lost, counted.receiver_lost),
            (Cause::ConfirmedEarly, uncounted.unwrap_or(0)),
        ];
        let has_true_causes = counts.iter().all(|(cause, count)| self.possible_counts(*cause).contains(count));
        if has_true_causes && uncounted.is_some() {
            return Ok(());
        }
        let describe = |(Written { to, port, tag }, causes): &(Written, _)| format!("{to}.{port} at {tag} {causes:?}");
        let unconfirmed = self.unconfirmed.iter().map(describe).collect();
        Err(Failure::Miscounted { counted, unconfirmed })
    }

    fn possible_counts(&self, cause: Cause) -> RangeInclusive<u64> {
        let certain = self.unconfirmed.iter().filter(|(_, causes)| *causes == [cause]).count();
        let possible = self.unconfirmed.iter().filter(|(_, causes)| causes.contains(&cause)).count();
        certain as u64..=possible as u64
    }
}

fn causes<S>(world: &World<S>, scenario: &Scenario, sender: &Peer, message: Written) -> Vec<Cause> {
    let receiver = &scenario.plan.roles[message.to.index()];
    let instances = || {
        let peers = world.peers.iter().zip(&world.mailboxes.connections);
        peers.filter(|(peer, _)| peer.federate.role().id == message.to)
    };
    let stop_after = scenario.settings.stop_after.and(scenario.program.timeout_ns).map_or(Tag::FOREVER, Tag::at);
    let stop = world.mailboxes.stop.unwrap_or(Tag::FOREVER);
    let ran_the_stop_tag = |peer: &Peer| peer.fate == Fate::Exited && peer.federate.current() == stop;
    let stayed_for_the_stop = !receiver.member.transient
        && stop < receiver.timeout
        && instances().any(|(peer, _)| ran_the_stop_tag(peer) && peer.federate.life().stop == stop);
    let is_left_out_by_session = sender.federate.kind() == Kind::Native && message.tag > stop_after;
    if is_left_out_by_session || (message.tag > stop && stayed_for_the_stop) {
        return vec![Cause::BeyondStop];
    }
    // A Python federate never resigns, so it is lost if it leaves anything behind.
    let is_lost = !receiver.member.is_native_transient()
        && instances().any(|(peer, mailbox)| {
            matches!(peer.fate, Fate::Crashed(_)) || mailbox.is_expelled || peer.federate.kind() == Kind::Python
        });
    // TypeScript can send the LTC for a negotiated stop tag before its last run of that tag.
    let is_confirmed_early = message.tag == stop
        && instances().any(|(peer, _)| {
            let has_crashed = matches!(peer.fate, Fate::Crashed(_));
            peer.federate.kind() == Kind::TypeScript && has_crashed && peer.ledger.latest_ltc == Some(stop)
        });
    let truths = [
        (Cause::BeyondStop, message.tag > stop.min(stop_after)),
        (Cause::Resigned, !receiver.member.transient && !is_lost),
        (Cause::Absent, receiver.member.transient),
        (Cause::Lost, is_lost),
        (Cause::ConfirmedEarly, is_confirmed_early),
    ];
    truths.into_iter().filter(|&(_, is_true)| is_true).map(|(cause, _)| cause).collect()
}
