//! Seeded random programs.

use std::ops::RangeInclusive;

use fastrand::Rng;
use tagline_protocol::{Delay, FederateId};

use crate::{Action, Connection, Kind, MILLISECOND, Member, Program, Rule, Timer, Triggers};

/// The bounds within which [`Program::random`] chooses.
#[derive(Clone, Debug)]
pub struct Variety {
    pub federates: RangeInclusive<usize>,
    pub duration_ms: RangeInclusive<i64>,
    pub longest_payload: u32,
}

#[derive(Clone, Copy, PartialEq)]
enum Topology {
    Acyclic,
    DelayedCycles,
    Unrestricted,
    /// Several zero-delay rings, joined at random.
    Rings,
}

impl Program {
    /// A program that ends by its timeout or by a stop request. If it has an LF 0.9 federate, it has no other kind.
    pub fn random(rng: &mut Rng, variety: &Variety) -> Self {
        let count = rng.usize(variety.federates.clone());
        let duration_ns = rng.i64(variety.duration_ms.clone()) * MILLISECOND;
        let kinds: &[Kind] = match rng.u8(..10) {
            0 => &[Kind::Lf09],
            1 => &[Kind::TypeScript],
            2 => &[Kind::Lf013],
            3..6 => &[Kind::C, Kind::Python, Kind::TypeScript, Kind::Lf013, Kind::IgnoresDnet],
            _ => &[Kind::C],
        };
        let members = (0..count).map(|_| random_member(rng, kinds, duration_ns)).collect();
        let mut program = Self { members, connections: Vec::new(), timeout_ns: Some(duration_ns), logged: true };
        program.connect_at_random(rng, variety.longest_payload);
        if rng.u8(..3) == 0 {
            program.add_stop_requests(rng, duration_ns);
        }
        program
    }

    fn connect_at_random(&mut self, rng: &mut Rng, longest_payload: u32) {
        let count = self.members.len();
        let topology =
            pick(rng, &[Topology::Acyclic, Topology::DelayedCycles, Topology::Unrestricted, Topology::Rings]);
        let mut order: Vec<_> = FederateId::all(count).collect();
        rng.shuffle(&mut order);
        let mut edges = Vec::new();
        if topology == Topology::Rings {
            for ring in order.chunks(rng.usize(1..=4)).take(rng.usize(1..=3)) {
                let successors = ring.iter().cycle().skip(1);
                edges.extend(ring.iter().zip(successors).map(|(&from, &to)| (from, to, Delay::NONE)));
            }
        }
        for _ in 0..rng.usize(count / 2..=2 * count) {
            let (from, to) = (rng.usize(..count), rng.usize(..count));
            match topology {
                Topology::Acyclic if from == to => {}
                Topology::Acyclic => edges.push((order[from.min(to)], order[from.max(to)], any_delay(rng))),
                Topology::DelayedCycles | Topology::Rings if from >= to => {
                    edges.push((order[from], order[to], some_delay(rng)));
                }
                _ => edges.push((order[from], order[to], any_delay(rng))),
            }
        }
        rng.shuffle(&mut edges);
        for (from, to, delay) in edges {
            let payload_length = if rng.u8(..8) == 0 { rng.u32(..=longest_payload) } else { 8 };
            self.connections.push(Connection { from, to, delay, rule: random_rule(rng), payload_length });
        }
    }

    fn add_stop_requests(&mut self, rng: &mut Rng, duration_ns: i64) {
        for _ in 0..rng.u8(1..=2) {
            let index = rng.usize(..self.members.len());
            let timer = Timer { until_ns: duration_ns, ..Timer::every(milliseconds(rng, 1..=3)) };
            let last_tick_ns = duration_ns - duration_ns % timer.period_ns;
            self.members[index].timer = Some(timer);
            self.members[index].stop_at_ns = Some(rng.i64(0..=last_tick_ns));
        }
        // An idle federate that keeps its next tag to itself would hold back the request for ever.
        if rng.bool() && self.members.iter().all(|member| member.kind.reports_granted_tags()) {
            self.timeout_ns = None;
        }
    }
}

fn random_member(rng: &mut Rng, kinds: &[Kind], duration_ns: i64) -> Member {
    let timer = (rng.u8(..3) > 0).then(|| Timer {
        offset_ns: if rng.bool() { 0 } else { milliseconds(rng, 1..=4) },
        period_ns: pick(rng, &[1, 1, 1, 2, 3, 7]) * MILLISECOND,
        until_ns: if rng.u8(..4) == 0 { rng.i64(0..=duration_ns) } else { duration_ns },
    });
    let action = (rng.u8(..3) == 0).then(|| Action { rule: random_rule(rng), delay: some_delay(rng) });
    Member { kind: pick(rng, kinds), timer, action, ..Member::default() }
}

fn random_rule(rng: &mut Rng) -> Rule {
    Triggers(rng.u8(1..16) | rng.u8(..16)).one_in(pick(rng, &[1, 1, 2, 2, 3, 10]))
}

fn any_delay(rng: &mut Rng) -> Delay {
    if rng.bool() { Delay::NONE } else { some_delay(rng) }
}

fn some_delay(rng: &mut Rng) -> Delay {
    Delay::from_after_ns(pick(rng, &[0, 0, 1, 2, 2, 4, 6, 10]) * MILLISECOND / 2)
}

fn milliseconds(rng: &mut Rng, range: RangeInclusive<i64>) -> i64 {
    rng.i64(range) * MILLISECOND
}

fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}
