//! When every link is quiet, nobody may wait for a tag that is safe.
//!
//! This looks into the federates for their true next events, and shares no code with the scheduler.

use tagline_core::Effects;
use tagline_model::{MILLISECOND, Role};
use tagline_protocol::{Delay, Tag, nanoseconds};

use crate::peer::{Fate, Peer};
use crate::scenario::{Happening, Scenario};
use crate::verdict::Failure;
use crate::world::World;

/// How much later than the votes a stop in real time may be, as docs/guarantees.md says.
const LATEST_STOP_NS: i64 = 1000 * MILLISECOND;
/// How far ahead of the clock the RTI grants tags while a transient is away, so that a coarse timer makes no grant late.
const PRESENT_LEAD_NS: i64 = 3 * MILLISECOND;

pub fn check<S>(world: &World<S>, scenario: &Scenario) -> Result<(), Failure> {
    // Under back-pressure the links are stuck, not quiet.
    if world.peers.iter().any(Peer::has_unread_input) {
        return Ok(());
    }
    let (roles, connections) = (&scenario.plan.roles, &scenario.program.connections);
    let promises: Vec<_> = roles.iter().map(|role| promise(world, scenario, role)).collect();
    let mut bounds = promises.clone();
    let is_gone = |role: &Role| !role.member.transient && running(world, role).is_none();
    // While a transient may be replaced at any moment, no grant is due before the clock has reached its tag.
    let follows_clock = scenario.real_time && roles.iter().any(|role| is_held_to_clock(world, role));
    let horizon = if follows_clock { Tag::at(world.mailboxes.now().wall_ns + 1) } else { Tag::FOREVER };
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

/// The stop tag is the latest vote, unless a cycle has been granted more. In real time it is granted little.
pub fn check_stop<S>(world: &World<S>, scenario: &Scenario) -> Result<(), Failure> {
    let (Some(stop), Some(vote)) = (world.mailboxes.stop, world.mailboxes.latest_vote) else { return Ok(()) };
    let mut members = scenario.plan.roles.iter().filter(|role| role.on_zero_delay_cycle).peekable();
    let has_cycle = members.peek().is_some();
    let horizon_ns = scenario.cycle_horizon.map_or(LATEST_STOP_NS, nanoseconds);
    // The RTI knows a stock federate's clock from its proposal. If that is out by half the horizon, it takes the cycle
    // to run flat out. A transient's proposal can be that long on its way, if the horizon is short.
    let may_be_misjudged = scenario.clocks.iter().any(|clock| clock.resolution_ns > horizon_ns / 2)
        || scenario.cycle_horizon.is_some() && members.any(|role| role.member.transient);
    let latest = if !has_cycle {
        vote
    } else if scenario.real_time && !may_be_misjudged {
        vote.max(end_of(present(world).time_ns() + scenario.greatest_lead_ns() + horizon_ns))
    } else {
        Tag::FOREVER
    };
    if stop <= latest { Ok(()) } else { Err(Failure::LateStop(stop, latest)) }
}

/// In real time, a transient with no inputs starts at the present, or just beyond what transients have already promised.
pub fn check_first_tag<S>(world: &World<S>, scenario: &Scenario, link: usize) -> Result<(), Failure> {
    let federate = &world.peers[link].federate;
    // Nobody waits for one that is retired, so the others may have been granted anything.
    let may_be_retired = scenario.incidents.iter().any(|incident| matches!(incident.what, Happening::Retirement));
    if !scenario.real_time
        || may_be_retired
        || !federate.has_started()
        || !federate.role().neighbours().upstream.is_empty()
    {
        return Ok(());
    }
    let promised_ns = world.peers.iter().map(|peer| peer.furthest_event.time_ns());
    let needed_ns = promised_ns.fold(present(world).time_ns() + scenario.greatest_lead_ns(), i64::max);
    // Whoever it reaches has been granted as much more as the delays on the way allow.
    let delays = scenario.program.connections.iter().filter_map(|connection| connection.delay.to_after());
    let latest = end_of(needed_ns + PRESENT_LEAD_NS + nanoseconds(delays.sum()));
    let first = federate.life().first;
    if first <= latest { Ok(()) } else { Err(Failure::LateStart(federate.role().id, first, latest)) }
}

/// Beyond every microstep of an instant.
fn end_of(time_ns: i64) -> Tag {
    Tag::at(time_ns + 1)
}

fn present<S>(world: &World<S>) -> Tag {
    Tag::at(world.mailboxes.now().wall_ns.max(0))
}

/// Whether it is a transient that is away or has no event left, so that its next instance may start at any moment.
fn is_held_to_clock<S>(world: &World<S>, role: &Role) -> bool {
    role.member.transient && running(world, role).is_none_or(|peer| peer.federate.next_event().is_forever())
}

fn running<'a, S>(world: &'a World<S>, role: &Role) -> Option<&'a Peer> {
    world.peers.iter().find(|peer| peer.federate.role().id == role.id && peer.is_running())
}

/// The earliest tag at which the RTI has to expect the federate to act of its own accord.
fn promise<S>(world: &World<S>, scenario: &Scenario, role: &Role) -> Tag {
    // In a flat-out run nobody waits for a transient.
    let may_return = role.member.transient && scenario.real_time && world.mailboxes.stop.is_none();
    let Some(Peer { federate, raced, clock, .. }) = running(world, role) else {
        let is_joining = world
            .instance(role.id)
            .map(|link| &world.peers[link])
            .is_some_and(|peer| peer.fate == Fate::Alive && !peer.federate.has_started());
        return match may_return {
            _ if is_joining => Tag::NEVER,
            true => present(world),
            false => Tag::FOREVER,
        };
    };
    let keeps_quiet = !federate.kind().reports_granted_tags() && !federate.awaits_input();
    let told = match (*raced, keeps_quiet) {
        (true, _) => Tag::NEVER,
        (false, true) => federate.current().successor(),
        (false, false) if may_return && is_held_to_clock(world, role) => {
            present(world).min(federate.promise(clock.read(world.clock_ns)))
        }
        (false, false) => federate.promise(clock.read(world.clock_ns)),
    };
    told.min(world.mailboxes.stop.unwrap_or(Tag::FOREVER))
}
