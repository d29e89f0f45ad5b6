//! Notices an iteration that does not converge: logical time stands still while microsteps climb.

use std::time::Duration;

use tagline_protocol::{FederateId, Tag, TimeUnit};

use super::{FederateState, Snapshot};

/// The microstep must be seen to rise this often. A federate that merely waits at one instant rises once or twice.
const LEAST_RISES: u32 = 3;

/// A federate that has taken microsteps at one logical time for as long as `stall_warning`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct EndlessIteration {
    /// A federate of the cycle, if the iteration goes round one.
    pub federate: FederateId,
    /// The tag that it has come to.
    pub tag: Tag,
    /// The uptime at which its microstep was first seen to rise.
    pub since: Duration,
}

/// What has been seen of one federate at its present logical time.
#[derive(Clone, Copy, Debug)]
struct Instant {
    tag: Tag,
    rises: u32,
    first_rise: Duration,
    last_rise: Duration,
}

impl Instant {
    const fn at(tag: Tag) -> Self {
        Self { tag, rises: 0, first_rise: Duration::ZERO, last_rise: Duration::ZERO }
    }

    fn observe(&mut self, tag: Tag, uptime: Duration) {
        if tag.time_ns() != self.tag.time_ns() {
            *self = Self::at(tag);
        } else if tag > self.tag {
            if self.rises == 0 {
                self.first_rise = uptime;
            }
            self.tag = tag;
            self.rises = self.rises.saturating_add(1);
            self.last_rise = uptime;
        }
    }

    /// Once the microstep too has stood still for `limit`, it is an ordinary stall.
    fn is_endless(&self, uptime: Duration, limit: Duration) -> bool {
        self.rises >= LEAST_RISES && self.last_rise - self.first_rise >= limit && uptime - self.last_rise < limit
    }
}

/// Compares each snapshot of a run with the earlier ones, since one alone cannot show an endless iteration.
#[derive(Clone, Debug, Default)]
pub struct IterationWatch {
    /// By federate id.
    instants: Vec<Instant>,
}

impl IterationWatch {
    /// Fills in [`Snapshot::endless_iteration`].
    pub fn observe(&mut self, snapshot: &mut Snapshot) {
        if snapshot.unit() != TimeUnit::Nanoseconds {
            return;
        }
        let uptime = snapshot.now.uptime;
        self.instants.resize(snapshot.federates.len(), Instant::at(Tag::NEVER));
        let mut iterating = Vec::new();
        for ((federate, status), instant) in snapshot.statuses().zip(&mut self.instants) {
            instant.observe(status.bound, uptime);
            if status.state == FederateState::Running && instant.is_endless(uptime, snapshot.settings.stall_warning) {
                iterating.push(EndlessIteration { federate, tag: instant.tag, since: instant.first_rise });
            }
        }
        snapshot.endless_iteration = origin(snapshot, &iterating);
    }
}

/// Those downstream of an iteration take its microsteps too. It comes from a cycle that takes no time, or else from
/// a federate that keeps scheduling itself. `iterating` is in the order of the ids.
fn origin(snapshot: &Snapshot, iterating: &[EndlessIteration]) -> Option<EndlessIteration> {
    let first = iterating.first()?;
    let topology = &snapshot.topology;
    let find = |federate: FederateId| iterating.binary_search_by_key(&federate, |it| it.federate).ok();
    let cycles = topology.cycles_among(|edge| edge.delay.after_ns() <= 0 && find(edge.peer).is_some());
    let on_cycle = cycles.into_iter().flatten().min().and_then(find).map(|place| &iterating[place]);
    let has_no_iterating_upstream =
        |it: &&EndlessIteration| topology.upstream(it.federate).iter().all(|edge| find(edge.peer).is_none());
    Some(*on_cycle.or_else(|| iterating.iter().find(has_no_iterating_upstream)).unwrap_or(first))
}
