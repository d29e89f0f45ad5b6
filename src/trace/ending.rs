//! How a recorded run ended. If the recording does not say, this tells what its signals show.

use std::collections::BTreeSet;

use tagline_core::names::list_by;
use tagline_core::status::LastTraffic;
use tagline_protocol::{FederateId, Kind, Record, Tag};

use super::Recording;

/// Where each federate stood at the last record.
pub struct LastPositions {
    /// By id.
    positions: Vec<Position>,
    /// As (to, from).
    connections: BTreeSet<(FederateId, FederateId)>,
}

#[derive(Clone, Default)]
struct Position {
    traffic: LastTraffic,
    /// The tag of its last request, until a grant covers it.
    wants: Option<Tag>,
    granted: Option<Tag>,
    has_spoken: bool,
    has_resigned: bool,
    has_failed: bool,
}

impl LastPositions {
    pub fn new(recording: &Recording) -> Self {
        Self { positions: vec![Position::default(); recording.federates()], connections: BTreeSet::new() }
    }

    /// Must see every record, in order.
    #[inline]
    pub fn follow(&mut self, federate: FederateId, record: &Record) {
        let position = &mut self.positions[federate.index()];
        position.traffic.note(record);
        position.has_spoken = true;
        let tag = Some(record.tag);
        match record.kind {
            Kind::Net | Kind::Advance => position.wants = tag.filter(|_| tag > position.granted),
            Kind::Tag | Kind::Ptag | Kind::Grant => {
                position.granted = position.granted.max(tag);
                position.wants = None;
            }
            Kind::Resign => position.has_resigned = true,
            Kind::FailedIn => position.has_failed = true,
            Kind::Connection => self.connections.extend(record.peer.map(|from| (federate, from))),
            _ => {}
        }
    }

    /// The ending, the time reached, and who was waited for. Call it after a complete reading.
    pub fn sentences(&self, recording: &Recording) -> Vec<String> {
        if let Some(end) = &recording.run_end {
            return end.explanation.clone();
        }
        let mut sentences = vec![match recording.cut_after {
            Some(_) => "The recording is cut short, so how the run ended is not known.".into(),
            None => "The recording does not say how the run ended.".to_owned(),
        }];
        let reached = self.positions.iter().map(|position| position.traffic.reached()).max();
        if let Some(tag) = reached.filter(|tag| tag.is_finite()) {
            sentences.push(format!("It got at least as far as {}.", recording.unit().show(tag)));
        }
        let those = |pick: fn(&Position) -> bool| -> Vec<_> {
            FederateId::all(self.positions.len()).filter(|id| pick(&self.positions[id.index()])).collect()
        };
        for (words, federates) in [
            ("Reported a failure", those(|it| it.has_failed)),
            ("Had not resigned", those(|it| it.has_spoken && !it.has_resigned && !it.has_failed)),
            ("Waited for at the last record", self.awaited()),
        ] {
            if !federates.is_empty() {
                sentences.push(format!("{words}: {}.", list_by(&federates, |federate| recording.label(federate))));
            }
        }
        sentences
    }

    /// The senders, themselves free to go on, of those who had asked for a grant.
    fn awaited(&self) -> Vec<FederateId> {
        let is_present = |id: FederateId| !self.positions[id.index()].has_resigned;
        let has_inputs = |id| self.connections.range((id, FederateId(0))..=(id, FederateId(u16::MAX))).next().is_some();
        let waits = |id: FederateId| self.positions[id.index()].wants.is_some() && has_inputs(id);
        let held = self.connections.iter().filter(|&&(to, from)| is_present(to) && is_present(from) && waits(to));
        let senders = held.map(|&(_, from)| from).filter(|&from| !waits(from));
        Vec::from_iter(senders.collect::<BTreeSet<_>>())
    }
}
