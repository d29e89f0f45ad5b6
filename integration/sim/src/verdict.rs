//! What counts as a pass.

use tagline_config::Suppression;
use tagline_core::messages::Verdict;
use tagline_core::payload::Grant;
use tagline_model::{Cause, Event, Fault, Kind, Life, Mismatch, Program, verify};
use tagline_protocol::lf::{Rejection, ToFederate};
use tagline_protocol::{Delay, FederateId, Tag};

use crate::peer::{Fate, Peer};
use crate::scenario::{Crash, Scenario};
use crate::world::World;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Outcome {
    Completed,
    CompletedAfterCrash,
    /// A member of a zero-delay cycle crashed before it had used its ports, and the RTI ended the run.
    Abandoned,
    /// The stated limit: a zero-delay cycle had been granted past the stop tag, and lost a message there.
    LastWordsLostInCycle,
}

#[derive(Clone, Debug, thiserror::Error)]
pub enum Failure {
    #[error("safety: federate {0} {1}")]
    Fault(FederateId, Fault),
    #[error("safety: the RTI hung up while {0}")]
    HungUp(String),
    #[error("determinism: {0}")]
    Mismatch(Mismatch),
    #[error("promptness: {tag} is safe for federate {federate}, but {state}")]
    NotPrompt { federate: FederateId, tag: Tag, state: String },
    #[error("hang: {0}")]
    Hang(String),
    #[error("livelock: {0}")]
    Livelock(String),
    #[error("verdict: the RTI ended as {0:?}")]
    WrongVerdict(Verdict),
    #[error("safety: native federate {0}: {1}")]
    Client(FederateId, String),
    #[error("determinism: the events under {0:?} differ from those without suppression")]
    ModesDiffer(Suppression),
    #[error("under {0:?}: {1}")]
    Under(Suppression, Box<Failure>),
}

pub fn judge_client(Peer { federate, .. }: &Peer) -> Result<(), Failure> {
    let error = federate.native().and_then(|client| client.error.clone());
    error.map_or(Ok(()), |error| Err(Failure::Client(federate.role().id, error)))
}

/// Judges a fault, or with `None` an early EOF. `Ok(None)` means that the federate was rightly sent away.
pub fn judge_fault(
    world: &World,
    scenario: &Scenario,
    link: usize,
    fault: Option<Fault>,
) -> Result<Option<Outcome>, Failure> {
    let federate = &world.peers[link].federate;
    let role = federate.role();
    let mut persistent = world.peers.iter().filter(|peer| !peer.federate.role().member.transient);
    let is_ending = world.office.vote_opened || may_be_abandoned(world, scenario) || persistent.all(Peer::has_left);
    let is_latecomer = role.member.transient && !federate.has_started() && is_ending;
    match fault {
        None | Some(Fault::Unexpected(ToFederate::Reject(Rejection::TOO_LATE) | ToFederate::Failed))
            if is_latecomer =>
        {
            Ok(None)
        }
        Some(Fault::Unexpected(ToFederate::Failed)) if may_be_abandoned(world, scenario) => Ok(None),
        Some(Fault::LateMessage { sender, tag, .. })
            if is_in_cycle_past(world, role.id, tag) && stage(world, sender) == Some(role.stage) =>
        {
            Ok(Some(Outcome::LastWordsLostInCycle))
        }
        Some(fault) => Err(Failure::Fault(role.id, fault)),
        None => Err(Failure::HungUp(federate.to_string())),
    }
}

pub fn judge_end(world: &World, scenario: &Scenario) -> Result<Outcome, Failure> {
    let lives: Vec<_> = world.peers.iter().map(Peer::life).collect();
    if let Err(mismatch) = verify(&scenario.plan, &lives) {
        let is_excused = mismatch.place().is_some_and(|(federate, tag)| is_in_cycle_past(world, federate, tag))
            && concerns_input_from_own_cycle(world, &scenario.program, &mismatch);
        return if is_excused { Ok(Outcome::LastWordsLostInCycle) } else { Err(Failure::Mismatch(mismatch)) };
    }
    let crashed = || (0..world.peers.len()).filter(|&link| matches!(world.peers[link].fate, Fate::Crashed(_)));
    let cut_short = world.peers.iter().any(|peer| peer.fate == Fate::Dismissed && peer.federate.has_started());
    match (world.office.verdict.expect("the run has ended"), crashed().next()) {
        (Verdict::Completed, None) => Ok(Outcome::Completed),
        (Verdict::Failed, Some(_)) if cut_short => Ok(Outcome::Abandoned),
        (Verdict::Failed, Some(_)) => Ok(Outcome::CompletedAfterCrash),
        (Verdict::Completed, _) if !crashed().any(|link| is_evident(world, link, scenario)) => {
            Ok(Outcome::CompletedAfterCrash)
        }
        (verdict, _) => Err(Failure::WrongVerdict(verdict)),
    }
}

fn stage(world: &World, federate: FederateId) -> Option<u32> {
    world.instance(federate).map(|link| world.peers[link].federate.role().stage)
}

/// The stated limit: a stock cycle member crashed in its first tag, and fed one that is on a cycle without it.
fn may_be_abandoned(world: &World, scenario: &Scenario) -> bool {
    world.peers.iter().any(|Peer { federate, fate, .. }| {
        let role = federate.role();
        let is_stock_member = role.on_zero_delay_cycle && role.member.kind != Kind::Native && !role.member.transient;
        let in_first_tag = |life: Life| life.reached < (life.first, usize::MAX);
        matches!(fate, Fate::Crashed(_))
            && is_stock_member
            && in_first_tag(federate.life())
            && feeds_surviving_cycle(world, scenario, role.id)
    })
}

fn feeds_surviving_cycle(world: &World, Scenario { program, .. }: &Scenario, lost: FederateId) -> bool {
    let (outputs, connections): (Vec<_>, _) = program.connections.iter().partition(|link| link.from == lost);
    let survivors = Program { connections, ..program.clone() }.compile().roles;
    let mut receivers = outputs.iter().filter(|link| link.delay == Delay::NONE).map(|link| &survivors[link.to.index()]);
    receivers.any(|role| {
        role.on_zero_delay_cycle && role.member.kind != Kind::Native && !world.office.left_before(role.id, lost)
    })
}

/// Whether the one-thread run has a message between two members of a cycle where the runs differ.
fn concerns_input_from_own_cycle(world: &World, program: &Program, mismatch: &Mismatch) -> bool {
    let &Mismatch::Event { federate, expected: Some(Event { cause: Cause::Input { port, .. }, .. }), .. } = mismatch
    else {
        return false;
    };
    let input = program.connections.iter().filter(|link| link.to == federate).nth(port.into());
    input.is_some_and(|input| stage(world, input.from) == stage(world, federate))
}

/// Whether `tag` is the stop tag, and `federate` is on a zero-delay cycle that was granted past it.
fn is_in_cycle_past(world: &World, federate: FederateId, tag: Tag) -> bool {
    let is_past = |grant| match grant {
        Grant::Final(granted) => granted >= tag,
        Grant::Provisional(granted) => granted > tag,
    };
    world.office.stop == Some(tag)
        && world.peers.iter().zip(&world.office.connections).any(|(peer, mailbox)| {
            let role = peer.federate.role();
            let is_member = role.on_zero_delay_cycle && Some(role.stage) == stage(world, federate);
            is_member && mailbox.grant_before_stop.is_some_and(is_past)
        })
}

/// Whether the RTI can tell this crash from a Python federate's exit, or from a transient making way.
fn is_evident(world: &World, link: usize, scenario: &Scenario) -> bool {
    let peer = &world.peers[link];
    let role = peer.federate.role();
    let owes_last_net = role.neighbours() != Default::default()
        && scenario.program.timeout_ns.is_some()
        && role.member.kind != Kind::Lf09;
    let owes_last_net = owes_last_net || role.member.kind == Kind::Native;
    let has_successor = world.instance(role.id) != Some(link);
    !has_successor && (peer.fate != Fate::Crashed(Crash::Vanishes) || owes_last_net && !role.member.transient)
}
