//! Every interleaving of the smallest federations, searched by a model checker.
//!
//! The choices are which federate thread steps, whose next frame the RTI reads, and when the Scheduler
//! settles and the Federation and Dnet read their mail. Other moves follow at once, since delaying one
//! of them has the effect of delaying one of these.

use std::fmt;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use stateright::{Checker, Model, Property};
use tagline_config::Suppression;
use tagline_model::Kind;

use crate::peer::Peer;
use crate::scenario::{Crash, Happening, Scenario};
use crate::scheduler::BuiltIn;
use crate::sketch::Sketch;
use crate::verdict::{Failure, Outcome};
use crate::wire::stock_frames;
use crate::world::{self, Move, Name};

type World = world::World<BuiltIn>;

struct Exploration(Scenario);

#[derive(Clone)]
struct State {
    world: World,
    end: Option<Result<Outcome, String>>,
}

impl Exploration {
    fn offers(&self, world: &World) -> Vec<Move> {
        let mut offers = Vec::new();
        world.offer_moves(&self.0, |_, next| offers.push(next));
        offers
    }

    /// Makes moves for as long as `select` turns any that is possible into one to make.
    fn make_all(&self, world: &mut World, select: impl Fn(&World, Move) -> Option<Move>) -> Result<(), Failure> {
        while let Some(next) = self.offers(world).into_iter().find_map(|next| select(world, next)) {
            world.make(&self.0, next)?;
        }
        Ok(())
    }
}

fn following_at_once(world: &World, next: Move) -> Option<Move> {
    match next {
        Move::Handle(Name::Scheduler | Name::Graph) | Move::Settle(Name::Federation | Name::Dnet) => Some(next),
        Move::Serve { link, mail, .. } if world.peers[link].has_output(&world.mailboxes) => {
            Some(Move::Serve { link, mail, bytes: 0 })
        }
        // What a finished federate reads changes nothing, and nor does the order of the last goodbyes.
        Move::Listen(link) if world.peers[link].federate.is_done() => Some(next),
        _ => world.peers.iter().all(Peer::has_left).then_some(next),
    }
}

impl Model for Exploration {
    type State = State;
    /// `None` lets time pass.
    type Action = Option<Move>;

    fn init_states(&self) -> Vec<State> {
        let mut world = World::new(&self.0, BuiltIn::new(&self.0));
        self.make_all(&mut world, |world, next| {
            let all_started = world.peers.iter().all(|peer| peer.federate.has_started());
            (!all_started && !matches!(next, Move::Step(_) | Move::Incident)).then_some(next)
        })
        .expect("everyone joins");
        self.make_all(&mut world, following_at_once).expect("everyone starts");
        vec![State { world, end: None }]
    }

    fn actions(&self, State { world, end }: &State, actions: &mut Vec<Option<Move>>) {
        if end.is_none() {
            actions.extend(self.offers(world).into_iter().map(|mut next| {
                if let Move::Serve { link, bytes, .. } = &mut next {
                    *bytes = stock_frames(&world.peers[*link].up).next().map_or(usize::MAX, |(_, size)| size);
                }
                Some(next)
            }));
            if actions.is_empty() {
                actions.push(None);
            }
        }
    }

    fn next_state(&self, state: &State, action: Option<Move>) -> Option<State> {
        let mut world = state.world.clone();
        let result = match action {
            Some(next) => world.make(&self.0, next).map(|()| None),
            None => world.idle(&self.0),
        };
        let result = match result {
            Ok(None) => self.make_all(&mut world, following_at_once).map(|()| None),
            end => end,
        };
        Some(State { world, end: result.map_err(|failure| failure.to_string()).transpose() })
    }

    fn properties(&self) -> Vec<Property<Self>> {
        let mut properties = vec![
            Property::always("no failure or stated limit", |_, state: &State| {
                matches!(state.end, None | Some(Ok(Outcome::Completed | Outcome::FederateLost)))
            }),
            Property::sometimes("an end", |_, state: &State| matches!(state.end, Some(Ok(_)))),
        ];
        if self.0.settings.suppression == Suppression::Dnet {
            let has_raced = |_: &Self, state: &State| state.world.peers.iter().any(|peer| peer.raced);
            properties.push(Property::sometimes("a race with a DNET", has_raced));
        }
        properties
    }
}

impl Hash for State {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (&self.world, &self.end).hash(state);
    }
}

impl PartialEq for State {
    fn eq(&self, other: &Self) -> bool {
        let [ours, theirs] = [self, other].map(|state| {
            let mut hasher = DefaultHasher::new();
            state.hash(&mut hasher);
            hasher.finish()
        });
        ours == theirs
    }
}

impl fmt::Debug for State {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {}", self.end, self.world.describe_waiting())
    }
}

/// Running flat out meets the most interleavings, and real time the checks of promptness.
/// These runs are too short to earn a DNET, so that actor is left out.
fn explore(sketch: &Sketch, clocks: &[bool]) {
    for &real_time in clocks {
        let mut scenario = sketch.scenario(real_time);
        Arc::make_mut(&mut scenario.settings).suppression = Suppression::None;
        search(scenario);
    }
}

fn search(scenario: Scenario) {
    let checker = Exploration(scenario).checker().spawn_dfs().join();
    println!("{} states", checker.unique_state_count());
    checker.assert_properties();
}

const BOTH_CLOCKS: &[bool] = &[false, true];
const REAL_TIME: &[bool] = &[true];

#[test]
fn a_pair() {
    explore(&Sketch::new("0>1", 1).ticking(0, 1), BOTH_CLOCKS);
}

#[test]
fn a_ring_with_a_microstep() {
    explore(&Sketch::new("0>1 1>0+0", 1).ticking(0, 1), BOTH_CLOCKS);
}

#[test]
fn a_zero_delay_cycle() {
    explore(&Sketch::new("0>1 1>0", 1).ticking(0, 1), BOTH_CLOCKS);
}

#[test]
fn a_self_loop() {
    explore(&Sketch::new("0>0 0>0+0", 2).ticking(0, 1), BOTH_CLOCKS);
}

#[test]
fn a_stop_with_last_words() {
    explore(&Sketch::new("0>1", 9).ticking(0, 5).stopping(1, 0), REAL_TIME);
}

#[test]
fn a_quieted_source_that_races_with_its_dnet() {
    search(Sketch::new("0>1", 14).ticking(0, 1).silent().befall(7, 1, Sketch::PHYSICAL_ACTION).scenario(true));
}

#[test]
fn a_typescript_source() {
    explore(&Sketch::new("0>1", 1).ticking(0, 1).of_kind(Kind::TypeScript), BOTH_CLOCKS);
}

#[test]
fn a_crash_at_any_moment() {
    explore(&Sketch::new("0>1", 1).ticking(0, 1).befall(0, 0, Happening::Crash(Crash::MidMessage)), BOTH_CLOCKS);
}

#[test]
#[ignore = "too slow for every run"]
fn three_in_a_chain() {
    explore(&Sketch::new("0>1 1>2", 1).ticking(0, 1), REAL_TIME);
}

#[test]
#[ignore = "too slow for every run"]
fn a_zero_delay_cycle_behind_a_source() {
    explore(&Sketch::new("0>1 1>2 2>1", 1).ticking(0, 1), BOTH_CLOCKS);
}

#[test]
#[ignore = "too slow for every run"]
fn three_in_a_zero_delay_cycle() {
    explore(&Sketch::new("0>1 1>2 2>0", 1).ticking(0, 1), BOTH_CLOCKS);
}

#[test]
#[ignore = "too slow for every run"]
fn three_in_a_chain_that_stops() {
    explore(&Sketch::new("0>1 1>2", 9).stopping(2, 1), REAL_TIME);
}
