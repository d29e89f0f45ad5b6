//! Who waits on whom inside the tag of a PTAG.
//!
//! A native member takes its inputs in an order that the RTI gave it, so its one wait is known. A stock member may be
//! waiting on any port that is still open.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use tagline_protocol::{Delay, FederateId, Tag};

use super::{FederateState, Reason, Snapshot, Wait};
use crate::messages::NativeNode;
use crate::topology::{CyclePlan, PortConnection};

/// An input port of a member of a zero-delay cycle.
#[derive(Clone, Copy, Debug)]
pub struct CyclePort {
    /// The member.
    pub receiver: FederateId,
    /// The port's number.
    pub port: u16,
    /// Who writes to it.
    pub sender: FederateId,
    /// The latest tag for which the RTI has had a message or an ABS.
    pub known: Tag,
}

/// How a native member of a zero-delay cycle goes through a tag.
#[derive(Clone, Debug)]
pub struct NativeMember {
    /// Its ports, and which outputs depend on which inputs.
    pub node: Arc<NativeNode>,
    /// The order of those ports.
    pub plan: Arc<CyclePlan>,
}

/// Adds the waits of all members that have none in `waits` yet.
pub fn add_waits(snapshot: &Snapshot, waits: &mut Vec<Wait>) {
    let paused: BTreeSet<_> = waits.iter().map(|wait| wait.waiter).collect();
    for waiter in snapshot.topology.federates() {
        let status = &snapshot[waiter];
        if !snapshot.is_inside_ptag(status) || paused.contains(&waiter) {
            continue;
        }
        let tag = status.provisional;
        let senders = match snapshot.native_members.get(&waiter) {
            Some(member) => Vec::from_iter(awaited_by_native(snapshot, member, tag)),
            None => awaited_by_stock(snapshot, waiter, tag),
        };
        waits.extend(senders.into_iter().map(|on| Wait { waiter, on, reason: Reason::Absent(tag) }));
        // A departure may have broken the cycle. Former members then hold it up as any upstream does.
        let outside = snapshot
            .topology
            .upstream(waiter)
            .iter()
            .filter(|edge| !snapshot.topology.share_a_cycle(edge.peer, waiter));
        waits.extend(outside.filter_map(|edge| Wait::for_grant(snapshot, waiter, tag, edge)));
    }
}

/// The sender of its next input, unless it could have written an output that has not come.
fn awaited_by_native(snapshot: &Snapshot, NativeMember { node, plan }: &NativeMember, tag: Tag) -> Option<FederateId> {
    let is_open = |connection: &PortConnection| {
        let ports = ports_of(snapshot, connection.to);
        let place = ports.binary_search_by_key(&connection.number, |port| port.port);
        is_on_cycle(snapshot, connection.from, connection.to, connection.delay)
            && place.is_ok_and(|place| ports[place].known < tag)
    };
    let input = |&place: &u16| &node.ports.inputs[usize::from(place)];
    let passed = plan.inputs.iter().map(input).position(|(_, connection)| is_open(connection))?;
    let untaken: BTreeSet<_> = plan.inputs[passed..].iter().map(|place| &input(place).0).collect();
    let is_owed = |output: &String| {
        let is_final =
            node.dependencies.get(output).is_some_and(|causes| !causes.iter().any(|it| untaken.contains(it)));
        is_final && node.ports.outputs.get(output).is_some_and(|connections| connections.iter().any(is_open))
    };
    if plan.outputs.iter().any(is_owed) { None } else { Some(input(&plan.inputs[passed]).1.from) }
}

fn awaited_by_stock(snapshot: &Snapshot, waiter: FederateId, tag: Tag) -> Vec<FederateId> {
    let mut known = BTreeMap::new();
    for port in ports_of(snapshot, waiter).iter().filter(|port| !is_known_to_be_delayed(snapshot, port)) {
        let least = known.entry(port.sender).or_insert(port.known);
        *least = port.known.min(*least);
    }
    // Ports between stock federates are learnt from their traffic, so in the first tag there may be more.
    let may_have_more_ports = |sender: FederateId| {
        let status = &snapshot[sender];
        !status.is_native && tag <= status.first.max(snapshot[waiter].first) && status.earliest <= tag
    };
    let may_owe = |sender: FederateId| {
        // A native federate writes all its outputs before it reports beyond the tag. It may have done so before it
        // learnt that this is the stop tag, which it must run all the same.
        let status = &snapshot[sender];
        let owes_shutdown = snapshot.stop == Some(tag) && status.earliest <= tag;
        let has_moved_on = status.is_native && status.session.traffic.reached() >= tag && !owes_shutdown;
        let is_open = known.get(&sender).is_none_or(|&latest| latest < tag) || may_have_more_ports(sender);
        is_open && !has_moved_on
    };
    let edges = snapshot.topology.upstream(waiter).iter();
    let awaited = edges.filter(|edge| is_on_cycle(snapshot, edge.peer, waiter, edge.delay) && may_owe(edge.peer));
    awaited.map(|edge| edge.peer).collect()
}

/// A delayed port gets no ABS. Only a native sender's connections are known one by one.
fn is_known_to_be_delayed(snapshot: &Snapshot, port: &CyclePort) -> bool {
    let Some(sender) = snapshot.native_members.get(&port.sender) else { return false };
    let mut connections = sender.node.ports.outputs.values().flatten();
    connections.any(|it| it.to == port.receiver && it.number == port.port && it.delay != Delay::NONE)
}

fn is_on_cycle(snapshot: &Snapshot, from: FederateId, to: FederateId, delay: Delay) -> bool {
    let both_run = [from, to].iter().all(|&end| snapshot[end].state == FederateState::Running);
    delay == Delay::NONE && both_run && snapshot.topology.share_a_cycle(from, to)
}

fn ports_of(snapshot: &Snapshot, receiver: FederateId) -> &[CyclePort] {
    let ports = &snapshot.cycle_ports;
    let rest = &ports[ports.partition_point(|port| port.receiver < receiver)..];
    &rest[..rest.partition_point(|port| port.receiver == receiver)]
}
