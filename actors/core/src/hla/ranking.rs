use std::collections::BTreeSet;
use std::mem;

use tagline_protocol::FederateId;
use tagline_protocol::hla::Time;

/// Some of the federates, sorted by a time that each has. Every operation costs a logarithm.
#[derive(Debug, Default)]
pub struct Ranking {
    sorted: BTreeSet<(Time, FederateId)>,
    times: Vec<Option<Time>>,
}

impl Ranking {
    /// `None` takes the federate off the list.
    pub fn set(&mut self, federate: FederateId, time: Option<Time>) {
        if self.times.len() <= federate.index() {
            self.times.resize(federate.index() + 1, None);
        }
        let old = mem::replace(&mut self.times[federate.index()], time);
        if old != time {
            if let Some(old) = old {
                self.sorted.remove(&(old, federate));
            }
            self.sorted.extend(time.map(|time| (time, federate)));
        }
    }

    pub fn first(&self) -> Option<(Time, FederateId)> {
        self.sorted.first().copied()
    }

    pub fn least_without(&self, federate: FederateId) -> Option<Time> {
        self.sorted.iter().find(|&&(_, other)| other != federate).map(|&(time, _)| time)
    }

    pub fn greatest(&self) -> Option<Time> {
        self.sorted.last().map(|&(time, _)| time)
    }
}
