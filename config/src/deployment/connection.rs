//! The `[[connection]]` entries, and what they mean for each member of a bank.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::time::Duration;

use super::Federate;
use super::table::{Place, Table};
use crate::entry::Problem;
use crate::keys::{self, Key, keys};
use crate::load::Errors;
use crate::{Connection, Port};

/// Enough for all to all in a bank of 1,000.
const MOST_CONNECTIONS: usize = 1 << 20;

/// No federate's name holds more.
const MOST_DOTS: usize = 256;

/// One `[[connection]]`, which stands for many where an end is a bank.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Wire {
    /// The output.
    pub from: End,
    /// The input.
    pub to: End,
    /// Its logical delay. Zero delays by one microstep.
    pub after: Option<Duration>,
    /// Which members of banks it joins.
    pub pattern: Pattern,
    /// The number that LF's compiler gave the first receiving port.
    pub lf_port: Option<u16>,
}

/// A port of a federate, of a bank, or of one member of a bank.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct End {
    /// An index into [`Deployment::federates`](super::Deployment::federates).
    pub federate: usize,
    /// Picks one member of a bank.
    pub member: Option<u16>,
    /// The port's name.
    pub port: String,
}

/// Which senders reach which receivers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pattern {
    /// Each sender reaches the receiver with its own index.
    OneToOne,
    /// Each sender reaches every receiver.
    Broadcast,
}

#[derive(Default)]
pub struct Written {
    from: String,
    to: String,
    after: Option<Duration>,
    pattern: Option<Pattern>,
    lf_port: Option<u16>,
}

pub const PATTERNS: &[(&str, Pattern)] = &[("one-to-one", Pattern::OneToOne), ("broadcast", Pattern::Broadcast)];

pub const KEYS: &[Key<Written>] = keys! { c, entry;
    "from": c.from = entry.text()?.into(),
    "to": c.to = entry.text()?.into(),
    "after": c.after = Some(entry.logical_duration()?),
    "pattern": c.pattern = Some(entry.choice(PATTERNS)?),
    "lf_port": c.lf_port = Some(entry.integer(0..=u16::MAX)?),
};

/// A key, and what is wrong with it.
type Fault = (&'static str, Problem);

/// Without `federates` it checks only each key by itself.
pub fn read(
    tables: Vec<Table>,
    federates: Option<&[Federate]>,
    file: &Place<'_>,
    errors: &mut Errors,
) -> (Vec<Wire>, Vec<Connection>) {
    let mut wiring = Wiring::new(federates.unwrap_or_default());
    let mut wires = Vec::with_capacity(tables.len());
    for (index, table) in tables.into_iter().enumerate() {
        let place = file.entry("connection", index);
        let mut written = Written::default();
        let wrong = place.fill(&mut written, KEYS, table, errors);
        if errors.is_full() || wiring.pairs > MOST_CONNECTIONS {
            break;
        }
        if federates.is_none() {
            continue;
        }
        match [("from", &written.from), ("to", &written.to)].map(|(key, text)| (key, wiring.end(text))) {
            [(_, Ok(from)), (_, Ok(to))] if wrong.is_empty() => match wiring.add(from, to, &written) {
                Ok(wire) => wires.push(wire),
                Err((key, problem)) => errors.add(place.error(key, problem)),
            },
            ends => {
                for (key, end) in ends {
                    if let Err(problem) = end
                        && !wrong.contains(&key)
                    {
                        errors.add(place.error(key, problem));
                    }
                }
            }
        }
    }
    (wires, wiring.connections)
}

impl End {
    /// The ids of the federates at this end.
    pub fn ids(&self, federates: &[Federate]) -> Range<u16> {
        let all = federates[self.federate].ids();
        self.member.map_or(all.clone(), |member| all.start + member..all.start + member + 1)
    }
}

impl Wire {
    /// The ids of each sender and its receiver.
    pub fn pairs(&self, federates: &[Federate]) -> impl Iterator<Item = (u16, u16)> {
        let receivers = self.to.ids(federates);
        self.from.ids(federates).zip(0..).flat_map(move |(sender, index)| {
            let own = || receivers.start + index..receivers.start + index + 1;
            let reached = if self.pattern == Pattern::OneToOne { own() } else { receivers.clone() };
            reached.map(move |receiver| (sender, receiver))
        })
    }
}

#[derive(Default)]
struct Wiring<'a> {
    federates: &'a [Federate],
    by_name: HashMap<&'a str, usize>,
    connections: Vec<Connection>,
    /// The pairs of federates that each pair of port names already joins.
    joined: HashMap<(String, String), HashSet<(u16, u16)>>,
    /// Each receiver's LF port numbers that are in use.
    lf_ports: HashSet<(u16, u16)>,
    pairs: usize,
}

impl<'a> Wiring<'a> {
    fn new(federates: &'a [Federate]) -> Self {
        let by_name = federates.iter().enumerate().map(|(index, federate)| (federate.name.as_str(), index)).collect();
        Self { federates, by_name, ..Self::default() }
    }

    fn add(&mut self, from: End, to: End, written: &Written) -> Result<Wire, Fault> {
        let is_bank = |end: &End| self.federates[end.federate].count.is_some() && end.member.is_none();
        let usual = if is_bank(&from) && is_bank(&to) { Pattern::OneToOne } else { Pattern::Broadcast };
        let pattern = written.pattern.unwrap_or(usual);
        let (senders, receivers) = (from.ids(self.federates).len(), to.ids(self.federates).len());
        if pattern == Pattern::OneToOne && senders != receivers {
            let remedy = "with pattern = \"broadcast\", each sender reaches every receiver";
            return Err((
                "to",
                format!("{senders} senders and {receivers} receivers cannot pair one to one; {remedy}"),
            ));
        }
        let wire = Wire { from, to, after: written.after, pattern, lf_port: written.lf_port };
        self.expand(&wire)?;
        Ok(wire)
    }

    /// Reads `federate.port` or `bank[index].port`. Both may hold dots, and the longest federate's name wins.
    fn end(&self, text: &str) -> Result<End, Problem> {
        let splits = || text.match_indices('.').map(|(dot, _)| (text[..dot].trim(), text[dot + 1..].trim()));
        let is_known = |name: &str| self.by_name.contains_key(name) || self.by_name.contains_key(split_index(name).0);
        let parts = splits().take(MOST_DOTS).filter(|(name, _)| is_known(name)).last().or_else(|| splits().next());
        let (name, port) = match parts {
            _ if text.is_empty() => return Err("is missing".into()),
            Some((name, port)) if !port.is_empty() => (name, crate::entry::name(port)?),
            _ => return Err(format!("must be a federate and a port, as in \"sensor.reading\", not {text:?}")),
        };
        if let Some(&federate) = self.by_name.get(name) {
            return Ok(End { federate, member: None, port });
        }
        let (bank, index) = split_index(name);
        let Some(&federate) = self.by_name.get(bank) else {
            let nearest = keys::nearest(bank, self.federates.iter().map(|federate| federate.name.as_str()));
            let hint = nearest.map(|nearest| format!("; did you mean {nearest:?}?")).unwrap_or_default();
            return Err(format!("no federate is called {bank:?}{hint}"));
        };
        match (self.federates[federate].count, index.trim().parse()) {
            (Some(count), Ok(member)) if member < count => Ok(End { federate, member: Some(member), port }),
            (Some(count), _) => Err(format!("the members of {bank:?} are 0 to {}, not {index:?}", count - 1)),
            (None, _) => Err(format!("{bank:?} has no count, so it has no members")),
        }
    }

    fn expand(&mut self, wire: &Wire) -> Result<(), Fault> {
        let is_lf = |end: &End| self.federates[end.federate].kind.is_lf();
        let (from_lf, to_lf) = (is_lf(&wire.from), is_lf(&wire.to));
        match (from_lf != to_lf, wire.lf_port) {
            (true, None) => return Err(("lf_port", "is missing; give the number that lfc gave the input".into())),
            (false, Some(_)) => return Err(("lf_port", "is only for joining an LF and a native federate".into())),
            _ => {}
        }
        let joined = self.joined.entry((wire.from.port.clone(), wire.to.port.clone())).or_default();
        for (index, (from, to)) in wire.pairs(self.federates).enumerate() {
            self.pairs += 1;
            if self.pairs > MOST_CONNECTIONS {
                return Err(("to", format!("takes the federation past the limit of {MOST_CONNECTIONS} connections")));
            } else if !joined.insert((from, to)) {
                return Err(("to", "an earlier connection joins the same two ports".into()));
            }
            // lfc numbers the channels of a multiport consecutively.
            let number = wire.lf_port.map(|first| u16::try_from(usize::from(first) + if to_lf { index } else { 0 }));
            let lf_port = number.transpose().map_err(|_| ("lf_port", "leaves too few numbers for the bank".into()))?;
            if let Some(number) = lf_port.filter(|&number| !self.lf_ports.insert((to, number))) {
                return Err(("lf_port", format!("an earlier connection has taken the receiver's port {number}")));
            }
            // Two LF federates declare their own connections.
            if !(from_lf && to_lf) {
                let port = |federate, end: &End| Port { federate, name: end.port.clone() };
                let (from, to) = (port(from, &wire.from), port(to, &wire.to));
                self.connections.push(Connection { from, to, after: wire.after, lf_port });
            }
        }
        Ok(())
    }
}

/// `bank[index]` as its two parts, and any other name with an empty index.
fn split_index(name: &str) -> (&str, &str) {
    name.strip_suffix(']').and_then(|name| name.rsplit_once('[')).unwrap_or((name, ""))
}
