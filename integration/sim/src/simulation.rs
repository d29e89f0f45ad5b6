//! One seed picks the scenario, and then every move.

use fastrand::Rng;
use tagline_model::MILLISECOND;

use crate::scenario::Scenario;
use crate::scheduler::{BuiltIn, Scheduler};
use crate::trace;
use crate::verdict::{Failure, Outcome};
use crate::world::{Move, World};

const MOST_MOVES: u32 = 5_000_000;
const SLOTS: usize = 64;

/// One run of a scenario under a random schedule, with a scheduler of type `S`.
pub struct Simulation<S = BuiltIn> {
    rng: Rng,
    pub(crate) scenario: Scenario,
    pub(crate) world: World<S>,
    /// How likely each kind of move is. They differ widely, so that some parties fall far behind.
    weights: [u32; SLOTS],
    /// The link of a federate that makes no more moves.
    pub(crate) frozen: Option<usize>,
}

impl Simulation {
    /// The scenario and the schedule that `seed` names.
    pub fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        Self::of(Scenario::random(&mut rng), rng)
    }

    /// With the scheduler that the scenario's settings name.
    pub fn of(scenario: Scenario, rng: Rng) -> Self {
        let scheduler = BuiltIn::new(&scenario);
        Self::with_scheduler(scenario, rng, scheduler)
    }
}

impl<S: Scheduler> Simulation<S> {
    /// With any scheduler, which has not been sent any mail yet.
    pub fn with_scheduler(scenario: Scenario, rng: Rng, scheduler: S) -> Self {
        Self { world: World::new(&scenario, scheduler), rng, scenario, weights: [1; SLOTS], frozen: None }
    }

    /// Runs to the end or to the first failed check. A trace prints the scenario and everything that happens.
    pub fn run(&mut self, is_traced: bool) -> Result<Outcome, Failure> {
        if is_traced {
            trace::print_scenario(&self.scenario);
        }
        let (mood_length, moves_per_delay) = (1 << self.rng.u8(5..12), 1 << self.rng.u8(4..12));
        let mut offers = Vec::new();
        let moves_per_cut = self.scenario.resumes.then(|| 1 << self.rng.u8(4..9));
        for count in 0..MOST_MOVES {
            if count % mood_length == 0 {
                self.draw_weights();
            }
            if self.rng.u32(..moves_per_delay) == 0 && self.world.has_started() {
                self.world.pass_time(self.rng.i64(0..2 * MILLISECOND));
            }
            if moves_per_cut.is_some_and(|moves| self.rng.u32(..moves) == 0) {
                self.cut(is_traced);
            }
            match self.pick(&mut offers) {
                Some(next) if is_traced => trace::make(&mut self.world, &self.scenario, next)?,
                Some(next) => self.world.make(&self.scenario, next)?,
                None => {
                    if let Some(outcome) = self.world.idle(&self.scenario)? {
                        return Ok(outcome);
                    }
                }
            }
        }
        Err(Failure::Livelock(self.world.describe_waiting()))
    }

    /// Cuts one connection at any byte in each direction, if its session can resume.
    fn cut(&mut self, is_traced: bool) {
        let link = self.rng.usize(..self.world.peers.len().max(1));
        if let Some(peer) = self.world.peers.get_mut(link).filter(|peer| peer.can_be_cut()) {
            peer.cut(self.rng.usize(..=peer.up.len()), self.rng.usize(..=peer.down.len()));
            if is_traced {
                println!("federate {} is cut off", peer.federate.role().id);
            }
        }
    }

    pub(crate) fn draw_weights(&mut self) {
        self.weights.fill_with(|| 1 << (3 * self.rng.u8(..4)));
    }

    pub(crate) fn pick(&mut self, offers: &mut Vec<(u32, Move)>) -> Option<Move> {
        offers.clear();
        let mut total = 0;
        self.world.offer_moves(&self.scenario, |slot, next| {
            if matches!(next, Move::Step(link) | Move::Listen(link) if Some(link) == self.frozen) {
                return;
            }
            total += self.weights[slot % SLOTS];
            offers.push((total, next));
        });
        let drawn = self.rng.u32(..total.max(1));
        let &(_, mut next) = offers.iter().find(|&&(limit, _)| drawn < limit)?;
        if let Move::Serve { mail, bytes, .. } = &mut next {
            match self.rng.u8(..8) {
                0 => *mail = self.rng.usize(..3),
                1 => *bytes = self.rng.usize(..40),
                2 => *bytes = 13,
                _ => {}
            }
        }
        Some(next)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn seeded_runs_are_safe_deterministic_prompt_and_accounted_for() {
        let run = |seed| Simulation::new(seed).run(false).unwrap_or_else(|failure| panic!("seed {seed}: {failure}"));
        let outcomes: BTreeSet<_> = (0..10_000).map(run).collect();
        let all = [Outcome::Completed, Outcome::FederateLost, Outcome::BlockedMembersExpelled, Outcome::Refused];
        assert_eq!(outcomes, BTreeSet::from(all));
    }
}
