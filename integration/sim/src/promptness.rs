//! When every link is quiet, nobody may wait for a tag that is safe.
//!
//! This looks into the federates for their true next events, and shares no code with the scheduler.

use tagline_core::Effects;
use tagline_model::Role;
use tagline_protocol::{Delay, Tag};

use crate::peer::{Fate, Peer};
use crate::scenario::Scenario;
use crate::verdict::Failure;
use crate::world::World;

pub fn check(world: &World, scenario: &Scenario) -> Result<(), Failure> {
    // Under back-pressure the links are stuck, not quiet.
    if world.peers.iter().any(|peer| !peer.up.is_empty()) {
        return Ok(());
    }
    let (roles, connections) = (&scenario.plan.roles, &scenario.program.connections);
    let promises: Vec<_> = roles.iter().map(|role| promise(world, role)).collect();
    let mut bounds = promises.clone();
    let is_gone = |role: &Role| !role.member.transient && running(world, role).is_none();
    // While a transient is away, no grant is due before the clock has reached its tag.
    let anyone_away = roles.iter().any(|role| role.member.transient && running(world, role).is_none());
    let horizon = if anyone_away { Tag::at(world.office.now().wall_ns + 1) } else { Tag::FOREVER };
    for _ in roles {
        for connection in connections.iter().filter(|connection| !is_gone(&roles[connection.to.index()])) {
            let arrival = bounds[connection.from.index()].after(connection.delay);
            bounds[connection.to.index()] = arrival.min(bounds[connection.to.index()]);
        }
    }
    for role in roles {
        let Some(waiter) = running(world, role).map(|peer| &peer.federate).filter(|fed| fed.awaits_input()) else {
            continue;
        };
        // The members of a zero-delay cycle wait for each other, so only a cause outside that wait counts.
        let tag = waiter.next_event();
        let is_beside = |other: &Role| other.stage == role.stage;
        let held_from_outside = connections.iter().any(|connection| {
            let (from, to) = (&roles[connection.from.index()], &roles[connection.to.index()]);
            let is_outside = !is_beside(from) || connection.delay != Delay::NONE;
            is_beside(to) && is_outside && bounds[from.id.index()].after(connection.delay) <= tag
        });
        let held_from_inside = roles.iter().filter(|other| is_beside(other)).any(|other| {
            let waits = running(world, other).is_some_and(|peer| peer.federate.awaits_input());
            promises[other.id.index()] < tag || (promises[other.id.index()] == tag && !waits)
        });
        if tag < horizon && !held_from_outside && !held_from_inside {
            return Err(Failure::NotPrompt { federate: role.id, tag, state: world.describe_waiting() });
        }
    }
    Ok(())
}

fn running<'a>(world: &'a World, role: &Role) -> Option<&'a Peer> {
    world.peers.iter().find(|peer| peer.federate.role().id == role.id && peer.is_running())
}

/// The earliest tag at which the RTI has to expect the federate to act of its own accord.
fn promise(world: &World, role: &Role) -> Tag {
    let Some(Peer { federate, raced, .. }) = running(world, role) else {
        let is_joining = world
            .instance(role.id)
            .map(|link| &world.peers[link])
            .is_some_and(|peer| peer.fate == Fate::Alive && !peer.federate.has_started());
        return match role.member.transient && world.office.stop.is_none() {
            _ if is_joining => Tag::NEVER,
            true => Tag::at(world.office.now().wall_ns.max(0)),
            false => Tag::FOREVER,
        };
    };
    let keeps_quiet = !federate.kind().reports_granted_tags() && !federate.awaits_input();
    let told = match (*raced, keeps_quiet) {
        (true, _) => Tag::NEVER,
        (false, true) => federate.current().successor(),
        (false, false) => federate.promise(world.clock_ns),
    };
    told.min(world.office.stop.unwrap_or(Tag::FOREVER))
}
