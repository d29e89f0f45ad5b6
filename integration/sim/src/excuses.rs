//! The few good reasons for which a federate's run is cut short. The simulation goes on after each.

use tagline_model::{Connection, Fault, Kind, Program, Role};
use tagline_protocol::lf::{Rejection, ToFederate};
use tagline_protocol::{Delay, FederateId, Tag};

use crate::peer::{Fate, Peer};
use crate::scenario::Scenario;
use crate::world::World;

#[derive(Clone, Copy, Debug)]
pub enum Excuse {
    /// The RTI was right to send it away.
    Dismissed,
    /// It is a native transient, and a later instance has joined.
    Replaced,
    /// It got a message beyond its own timeout, which no RTI is told. A stock federate dies of that.
    TimeoutsDisagree,
}

/// Excuses a fault, or with `None` an early EOF.
pub fn find<S>(world: &World<S>, scenario: &Scenario, link: usize, fault: Option<Fault>) -> Option<Excuse> {
    let federate = &world.peers[link].federate;
    let role = federate.role();
    let mut persistent = world.peers.iter().filter(|peer| !peer.federate.role().member.transient);
    let is_ending = world.mailboxes.vote_opened || persistent.all(|peer| peer.has_left());
    // It cannot start once the native federates have reached their timeout, or one that it reaches has run dry.
    let last_start = if role.member.is_native_transient() { role.timeout } else { Tag::FOREVER };
    let is_too_late = world.mailboxes.first_tags.get(&role.id).is_some_and(|&it| it > last_start || it.is_forever());
    let is_latecomer = role.member.transient && !federate.has_started() && (is_ending || is_too_late);
    let is_replaced = role.member.is_native_transient() && world.instance(role.id) != Some(link);
    let is_refused = scenario.is_misdeclared() && !federate.has_started();
    match fault {
        None | Some(Fault::Unexpected(ToFederate::Reject(Rejection::TOO_LATE) | ToFederate::Failed))
            if is_latecomer =>
        {
            Some(Excuse::Dismissed)
        }
        None | Some(Fault::Unexpected(ToFederate::Reject(_) | ToFederate::Failed)) if is_refused => {
            Some(Excuse::Dismissed)
        }
        Some(Fault::Unexpected(ToFederate::Failed)) if is_replaced => Some(Excuse::Replaced),
        Some(Fault::Unexpected(ToFederate::Failed)) if may_be_blocked(world, scenario, role) => Some(Excuse::Dismissed),
        Some(Fault::MessageAfterStop { tag, stop }) if stop == role.timeout && may_be_sent(scenario, role, tag) => {
            Some(Excuse::TimeoutsDisagree)
        }
        _ => None,
    }
}

/// Whether the program has no timeout, and the federate that would have asked for the stop was expelled before it could.
pub fn has_lost_its_only_end<S>(world: &World<S>, scenario: &Scenario) -> bool {
    let mut peers = world.peers.iter().zip(&world.mailboxes.connections);
    scenario.program.timeout_ns.is_none()
        && !world.mailboxes.vote_opened
        && peers.any(|(peer, mailbox)| mailbox.is_expelled && peer.federate.role().member.stop_at_ns.is_some())
}

/// Whether one of the federate's senders runs for as long as `tag`.
fn may_be_sent(Scenario { program, plan, .. }: &Scenario, receiver: &Role, tag: Tag) -> bool {
    program.connections.iter().any(|link| link.to == receiver.id && tag <= plan.roles[link.from.index()].timeout)
}

/// The stated limit: a stock member of a zero-delay cycle was lost in its first tag, and fed `role`, a stock federate
/// that is on a cycle without it.
fn may_be_blocked<S>(world: &World<S>, scenario: &Scenario, role: &Role) -> bool {
    let mut peers = world.peers.iter().zip(&world.mailboxes.connections);
    role.member.kind != Kind::Native
        && peers.any(|(Peer { federate, fate, .. }, mailbox)| {
            let (lost, life) = (federate.role(), federate.life());
            let is_stock_member =
                lost.on_zero_delay_cycle && lost.member.kind != Kind::Native && !lost.member.transient;
            (matches!(fate, Fate::Crashed(_)) || mailbox.is_expelled)
                && is_stock_member
                && (life.reached < (life.first, usize::MAX) || mailbox.is_expelled)
                && !world.mailboxes.left_before(role.id, lost.id)
                && feeds_surviving_cycle(&scenario.program, lost.id, role.id)
        })
}

fn feeds_surviving_cycle(program: &Program, lost: FederateId, receiver: FederateId) -> bool {
    let (outputs, connections): (Vec<Connection>, _) = program.connections.iter().partition(|link| link.from == lost);
    outputs.iter().any(|link| link.to == receiver && link.delay == Delay::NONE)
        && Program { connections, ..program.clone() }.compile().roles[receiver.index()].on_zero_delay_cycle
}
