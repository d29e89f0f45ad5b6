//! What counts as a pass.

use tagline_config::Suppression;
use tagline_core::messages::{self, Conclusion, Undelivered, Verdict};
use tagline_model::{Fault, Kind, Mismatch, verify};
use tagline_protocol::{FederateId, Tag};

use crate::accounting::Account;
use crate::peer::{Fate, Peer};
use crate::scenario::{Crash, Scenario};
use crate::world::World;

/// How a run that passed every check ended, from the best to the worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Outcome {
    /// Every federate ran to its end, or resigned.
    Completed,
    /// A federate crashed or left messages behind, and the others ran to their ends.
    FederateLost,
    /// A member of a zero-delay cycle crashed before it had used its ports, and those that it blocked were expelled.
    BlockedMembersExpelled,
    /// The federates' declarations disagreed, and none was started.
    Refused,
}

/// A check that a run failed.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Failure {
    /// A federate found fault with what it received.
    #[error("safety: federate {0} {1}")]
    Fault(FederateId, Fault),
    /// The RTI closed a connection for no good reason.
    #[error("safety: the RTI hung up while {0}")]
    HungUp(String),
    /// The native client returned an error.
    #[error("safety: native federate {0}: {1}")]
    Client(FederateId, String),
    /// The events differ from those of the one-thread run.
    #[error("determinism: {0}")]
    Mismatch(Mismatch),
    /// The events depend on the mode of suppression.
    #[error("determinism: the events under {0:?} differ from those without suppression")]
    ModesDiffer(Suppression),
    /// A federate waits for a tag that is safe.
    #[error("promptness: {tag} is safe for federate {federate}, but {state}")]
    NotPrompt {
        /// Who waits.
        federate: FederateId,
        /// For what.
        tag: Tag,
        /// What every federate is doing.
        state: String,
    },
    /// The stop tag is later than the votes and the cycles' grants can explain.
    #[error("promptness: the stop tag is {0}, although {1} would have done")]
    LateStop(Tag, Tag),
    /// A transient was kept waiting for longer than the others' progress can explain.
    #[error("promptness: transient {0} was told to start at {1}, although {2} would have done")]
    LateStart(FederateId, Tag, Tag),
    /// Nothing can happen any more, and the run is not over.
    #[error("hang: {0}")]
    Hang(String),
    /// The run goes on for ever.
    #[error("livelock: {0}")]
    Livelock(String),
    /// The RTI's count of undelivered messages is wrong.
    #[error("accounting: the RTI counted {counted}, but these are unconfirmed: {unconfirmed:?}")]
    Miscounted {
        /// What the RTI reported.
        counted: Undelivered,
        /// Each message's receiver, port, tag and true causes.
        unconfirmed: Vec<String>,
    },
    /// The RTI's verdict is not what happened.
    #[error("verdict: the RTI ended with {0:?}")]
    WrongVerdict(Box<Conclusion>),
    /// A failure in one mode of suppression.
    #[error("under {0:?}: {1}")]
    Under(Suppression, Box<Failure>),
}

pub fn judge_client(Peer { federate, .. }: &Peer) -> Result<(), Failure> {
    let error = federate.native().and_then(|client| client.error.clone());
    error.map_or(Ok(()), |error| Err(Failure::Client(federate.role().id, error)))
}

pub fn judge_end<S>(world: &World<S>, scenario: &Scenario) -> Result<Outcome, Failure> {
    let conclusion = world.mailboxes.conclusion.as_ref().expect("the run has ended");
    let lives: Vec<_> = (0..world.peers.len()).map(|link| world.life(link)).collect();
    verify(&scenario.plan, &lives).map_err(Failure::Mismatch)?;
    let account = Account::new(world, scenario);
    account.check(conclusion.undelivered)?;
    let outcome = true_outcome(world, scenario, &account, conclusion);
    outcome.ok_or_else(|| Failure::WrongVerdict(Box::new(conclusion.clone())))
}

/// `None` if the conclusion does not say what happened.
fn true_outcome<S>(
    world: &World<S>,
    scenario: &Scenario,
    account: &Account,
    conclusion: &Conclusion,
) -> Option<Outcome> {
    let started = || world.peers.iter().filter(|peer| peer.federate.has_started());
    let needed = || world.peers.iter().filter(|peer| !peer.federate.role().member.is_native_transient());
    let crashed = || needed().filter(|peer| matches!(peer.fate, Fate::Crashed(_)));
    let is_anyone_expelled = started().any(|peer| peer.fate == Fate::Dismissed);
    let must_fail = is_anyone_expelled || conclusion.undelivered.receiver_lost > 0 || crashed().any(is_evident);
    match (conclusion.verdict, &conclusion.failure) {
        (Verdict::Failed, Some(messages::Failure::CouldNotStart(_)))
            if scenario.is_misdeclared() && started().next().is_none() =>
        {
            Some(Outcome::Refused)
        }
        _ if scenario.is_misdeclared() => None,
        (Verdict::Completed, None) if must_fail => None,
        (Verdict::Completed, None) if crashed().next().is_some() => Some(Outcome::FederateLost),
        (Verdict::Completed, None) => Some(Outcome::Completed),
        (Verdict::Failed, &Some(messages::Failure::FederateLost { federate, .. }))
            if crashed().any(|peer| peer.federate.role().id == federate) || account.may_blame(federate) =>
        {
            Some(if is_anyone_expelled { Outcome::BlockedMembersExpelled } else { Outcome::FederateLost })
        }
        _ => None,
    }
}

/// Whether the RTI can tell this crash from a Python federate's exit, even if it left no message unhandled.
fn is_evident(peer: &Peer) -> bool {
    let role = peer.federate.role();
    let is_connected = role.neighbours() != Default::default();
    let owes_last_net = is_connected && !role.timeout.is_forever() && role.member.kind != Kind::Lf09;
    peer.fate != Fate::Crashed(Crash::Vanishes)
        || role.member.kind == Kind::Native
        || (owes_last_net && !role.member.transient)
}
