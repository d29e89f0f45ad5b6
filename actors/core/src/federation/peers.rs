//! What federates are told about each other: addresses, and the comings and goings of transients.

use std::net::Ipv4Addr;

use tagline_protocol::{FederateId, Tag};

use super::instance::Instance;
use super::slots::{SlotState, Slots};
use crate::Effects;
use crate::messages::{Control, PeerAddress};

/// Where `asker` can dial `target`. There is no port until that is possible.
pub fn address(slots: &Slots, asker: &Instance, target: FederateId) -> PeerAddress {
    let slot = &slots[target];
    // A transient is dialled only once it runs. Its senders are told when that is.
    let listener = if slot.is_transient() { slot.running() } else { slot.instance() };
    match listener {
        Some(listener) => listener.address_for(asker),
        None => PeerAddress { ip: Ipv4Addr::UNSPECIFIED, port: None },
    }
}

/// Tells a running `sender` where it can dial a transient, if that runs and listens.
pub fn give_address(slots: &Slots, sender: FederateId, transient: FederateId, first: Tag, effects: &mut impl Effects) {
    if let Some(asker) = slots[sender].running()
        && let Some(listener) = slots[transient].running().filter(|listener| listener.port.is_some())
    {
        slots.signal(sender, Control::DownstreamJoined(transient, first, listener.address_for(asker)), effects);
    }
}

/// Tells those connected to a transient that it runs. Call it after they were sent their start times: a federate
/// that hears this earlier dials too soon.
pub fn announce_arrival(slots: &Slots, transient: FederateId, first: Tag, effects: &mut impl Effects) {
    let slot = &slots[transient];
    if !slot.is_stock_transient() {
        return;
    }
    for &receiver in slot.neighbours.iter().flat_map(|neighbours| &neighbours.downstream) {
        slots.signal(receiver, Control::UpstreamJoined(transient), effects);
    }
    for &sender in &slot.senders {
        give_address(slots, sender, transient, first, effects);
    }
}

/// Tells those connected to a transient that it has left.
pub fn announce_departure(slots: &Slots, transient: FederateId, effects: &mut impl Effects) {
    let slot = &slots[transient];
    if !slot.is_stock_transient() {
        return;
    }
    for &receiver in slot.neighbours.iter().flat_map(|neighbours| &neighbours.downstream) {
        slots.signal(receiver, Control::UpstreamLeft(transient), effects);
    }
    for &sender in &slot.senders {
        slots.signal(sender, Control::DownstreamLeft(transient), effects);
    }
}

/// Tells a newcomer about the transient upstreams that were there before it, and the persistent ones that have gone.
pub fn introduce_upstreams(slots: &Slots, newcomer: FederateId, effects: &mut impl Effects) {
    let upstream = slots[newcomer].neighbours.iter().flat_map(|neighbours| &neighbours.upstream);
    for &(sender, _) in upstream.filter(|&&(sender, _)| sender != newcomer) {
        let slot = &slots[sender];
        let control = match slot.state {
            SlotState::Running(_) if slot.is_stock_transient() => Control::UpstreamJoined(sender),
            SlotState::Leaving(_) | SlotState::Gone if !slot.is_transient() => Control::UpstreamLeft(sender),
            _ => continue,
        };
        slots.signal(newcomer, control, effects);
    }
}
