use tagline_protocol::lf::Neighbours;
use tagline_protocol::{Delay, FederateId};

/// A federation written as `sensor -> planner after 10ms; planner -> log?; clock`.
///
/// Ids follow the order of first mention, and `?` marks a transient federate.
#[derive(Default)]
pub struct Layout {
    pub names: Vec<String>,
    pub neighbours: Vec<Neighbours>,
    pub transients: Vec<FederateId>,
}

impl Layout {
    pub fn parse(text: &str) -> Self {
        let mut layout = Self::default();
        for clause in text.split(';') {
            let (ends, delay) = clause.split_once("after").map_or((clause, Delay::NONE), |(ends, after)| {
                (ends, Delay::from_after_ns(tagline_config::parse_duration(after).unwrap().as_nanos() as i64))
            });
            let path: Vec<_> = ends.split("->").map(|name| layout.mention(name.trim())).collect();
            for edge in path.windows(2) {
                layout.neighbours[edge[0].index()].downstream.push(edge[1]);
                layout.neighbours[edge[1].index()].upstream.push((edge[0], delay));
            }
        }
        layout
    }

    pub fn id(&self, name: &str) -> Option<FederateId> {
        FederateId::all(self.names.len()).find(|id| self.names[id.index()] == name)
    }

    fn mention(&mut self, marked_name: &str) -> FederateId {
        let name = marked_name.trim_end_matches('?');
        self.id(name).unwrap_or_else(|| {
            let id = FederateId(self.names.len() as u16);
            self.names.push(name.into());
            self.neighbours.push(Neighbours::default());
            self.transients.extend((name != marked_name).then_some(id));
            id
        })
    }
}
