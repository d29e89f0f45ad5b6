//! Zero-delay cycles: the tag at which each one meets, and the ABS that the RTI makes up for its members.

use std::collections::BTreeSet;
use std::mem;
use std::time::Duration;

use tagline_protocol::{Delay, FederateId, Tag};

use super::BoundsSolver;
use super::cycle_clock::{CycleClock, HORIZON};
use super::min_tree::MinTree;
use super::run::Run;
use super::stop::Stop;
use super::transients::Transients;
use crate::Effects;
use crate::payload::{Grant, Item};

/// Where a zero-delay cycle stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CycleState {
    /// Nothing can happen before this tag, and a member has a real event at it.
    AtEvent(Tag),
    /// Its next event is too far ahead of its clock, so it meets at this empty tag on the way. See [`CycleClock`].
    AtEmptyTag(Tag),
    /// Its next event is not certain yet. Every tag before this one is finished.
    BetweenEvents(Tag),
}

impl CycleState {
    pub fn tag(self) -> Tag {
        let (Self::AtEvent(tag) | Self::AtEmptyTag(tag) | Self::BetweenEvents(tag)) = self;
        tag
    }
}

#[derive(Clone, Debug)]
struct Cycle {
    /// Each member's earliest real event.
    events: MinTree,
    /// What its members last saw.
    state: CycleState,
    /// A tag that some member has been let into. That member will send nothing for an earlier one.
    reached_tag: Tag,
    clock: CycleClock,
}

#[derive(Clone, Debug)]
pub struct Cycles {
    /// In the topology's order.
    cycles: Vec<Cycle>,
    /// By federate id: its place among its cycle's members.
    slots: Vec<u32>,
    horizon: Duration,
    /// When to look again at each cycle that meets at an empty tag.
    timers: BTreeSet<(Duration, usize)>,
}

impl Default for Cycles {
    fn default() -> Self {
        Self { cycles: Vec::new(), slots: Vec::new(), horizon: HORIZON, timers: BTreeSet::new() }
    }
}

impl Cycles {
    pub fn set_horizon(&mut self, horizon: Duration) {
        self.horizon = horizon;
    }

    pub fn state(&self, cycle: usize) -> CycleState {
        self.cycles[cycle].state
    }

    pub fn reached_tag(&self, cycle: usize) -> Tag {
        self.cycles[cycle].reached_tag
    }

    /// The tag that others in its cycle have been let into, if an input from outside still keeps `id` from it. They may
    /// be waiting there for its ABS, although nobody has an event at that tag any more.
    #[inline]
    pub fn awaited_tag<B: BoundsSolver>(&self, id: FederateId, run: &Run<B>) -> Option<Tag> {
        let reached_tag = self.reached_tag(run.topology.cycle_of(id)?);
        (run.solver.earliest_input(id) <= reached_tag).then_some(reached_tag)
    }

    pub fn deadline(&self) -> Option<Duration> {
        self.timers.first().map(|&(due, _)| due)
    }

    pub fn change_topology<B>(&mut self, run: &Run<B>, transients: &Transients) {
        self.slots = vec![0; run.topology.federate_count()];
        self.cycles.clear();
        self.timers.clear();
        for members in run.topology.zero_delay_cycles() {
            for (slot, member) in (0..).zip(members) {
                self.slots[member.index()] = slot;
            }
            self.cycles.push(Cycle {
                events: MinTree::new(members.len()),
                state: CycleState::BetweenEvents(Tag::NEVER),
                reached_tag: Tag::NEVER,
                clock: CycleClock::new(members, self.horizon, run),
            });
        }
        self.restore_reached_tags(run, transients);
    }

    /// A cycle has reached its members' PTAGs, and the first tag of each transient in it or just upstream.
    pub fn restore_reached_tags<B>(&mut self, run: &Run<B>, transients: &Transients) {
        for (cycle, members) in self.cycles.iter_mut().zip(run.topology.zero_delay_cycles()) {
            for &member in members {
                cycle.reached_tag = cycle.reached_tag.max(run[member].progress.provisional);
                for edge in run.topology.upstream(member) {
                    if edge.delay == Delay::NONE && transients.has_first_tag(edge.peer, run) {
                        cycle.reached_tag = cycle.reached_tag.max(run[edge.peer].progress.first);
                    }
                }
            }
        }
    }

    /// The earliest tag at which every cycle can still meet for its last messages.
    ///
    /// A member takes all inputs before its PTAG, and through its TAG, as known. No grant can be taken back.
    pub fn earliest_stop<B>(&self, run: &Run<B>) -> Tag {
        let members = run.topology.zero_delay_cycles().iter().flatten().map(|&member| &run[member].progress);
        let open_tags = members.flat_map(|progress| [progress.provisional, progress.granted.successor()]);
        open_tags.filter(|tag| tag.is_finite()).max().unwrap_or(Tag::NEVER)
    }

    /// Takes the next event of a federate that has changed.
    #[inline]
    pub fn note_change<B>(&mut self, id: FederateId, run: &Run<B>, stop: Option<Tag>) {
        if let Some(cycle) = run.topology.cycle_of(id) {
            let event = if run[id].is_running() { run[id].next_needed_tag(stop) } else { None };
            self.cycles[cycle].events.set(self.slots[id.index()] as usize, event.unwrap_or(Tag::FOREVER));
        }
    }

    #[inline]
    pub fn note_grant<B>(&mut self, id: FederateId, grant: Grant, run: &Run<B>) {
        if let (Grant::Provisional(tag), Some(cycle)) = (grant, run.topology.cycle_of(id)) {
            self.cycles[cycle].reached_tag = self.cycles[cycle].reached_tag.max(tag);
        }
    }

    /// An ABS shows that its sender has entered that tag.
    pub fn note_absent<B>(&mut self, sender: FederateId, tag: Tag, run: &Run<B>, effects: &impl Effects) {
        if let Some(cycle) = run.topology.cycle_of(sender) {
            self.cycles[cycle].clock.note_entered(tag, &run[sender], effects);
        }
    }

    /// Marks the cycles whose empty tag is about to be run.
    #[inline]
    pub fn follow_clock<B>(&mut self, run: &mut Run<B>, effects: &impl Effects) {
        while let Some(&(_, cycle)) = self.timers.first().filter(|&&(due, _)| due <= effects.now().uptime) {
            self.timers.pop_first();
            run.dirty.mark(run.topology.zero_delay_cycles()[cycle][0]);
        }
    }

    /// Brings the cycles of the dirty federates up to their new bounds, and marks all members of those that move.
    #[inline]
    pub fn advance<B: BoundsSolver>(&mut self, run: &mut Run<B>, stop: &Stop, effects: &impl Effects) {
        if self.cycles.is_empty() {
            return;
        }
        let mut next = 0;
        while let Some(federate) = run.dirty.get(next) {
            next += 1;
            let Some(cycle) = run.topology.cycle_of(federate) else { continue };
            let state = self.next_state(cycle, run.solver.bound(federate), stop, effects);
            if mem::replace(&mut self.cycles[cycle].state, state) != state {
                for &member in &run.topology.zero_delay_cycles()[cycle] {
                    run.dirty.mark(member);
                }
            }
        }
    }

    fn next_state(&mut self, index: usize, bound: Tag, stop: &Stop, effects: &impl Effects) -> CycleState {
        let cycle = &mut self.cycles[index];
        if cycle.events.min() != bound || bound.is_forever() {
            return match cycle.state {
                // This is the bound that an LTC leaves. A NET is about to follow, so wake nobody for it.
                CycleState::AtEvent(tag) if bound == tag.successor() => cycle.state,
                _ => CycleState::BetweenEvents(bound),
            };
        }
        if stop.tag().is_some() || bound <= cycle.reached_tag {
            return CycleState::AtEvent(bound);
        }
        match cycle.clock.step_towards(bound, cycle.reached_tag, effects) {
            Some(step) => {
                self.timers.insert((step.until, index));
                CycleState::AtEmptyTag(step.tag)
            }
            None => CycleState::AtEvent(bound),
        }
    }

    /// Makes up an ABS for each port on which `id` would wait in vain, under the PTAG that it has or is about to get.
    #[inline]
    pub fn close_silent_ports<B: BoundsSolver>(&self, id: FederateId, grant: Option<Grant>, run: &mut Run<B>) {
        if run.topology.cycle_of(id).is_none() {
            return;
        }
        let progress = &run[id].progress;
        let tag = match grant {
            Some(Grant::Provisional(tag)) => tag,
            None if progress.provisional > progress.granted => progress.provisional,
            _ => return,
        };
        let hears_of_departures = run.hears_of_departures(id);
        let mut ports = mem::take(&mut run[id].ports);
        let mut outbox = mem::take(&mut run[id].outbox);
        ports.note_released_before(run[id].window.first_held());
        let is_past = |sender| {
            run.topology.delay(sender, id) == Some(Delay::NONE)
                && !run.topology.share_a_cycle(sender, id)
                && run.solver.bound(sender) > tag
        };
        ports.close_at(tag, is_past, |port, sender| {
            // Told that the sender has left, it has closed the port itself, and would apply an ABS to the next microstep.
            if !hears_of_departures || run[sender].is_running() {
                outbox.push(Item::Absent { port, tag });
            }
        });
        run[id].ports = ports;
        run[id].outbox = outbox;
    }
}
