//! Native federates, alone and among stock ones, under each kind of suppression.

mod audit;
mod client;
pub mod line;
pub mod published;

use std::sync::Arc;

pub use client::Client;
use fastrand::Rng;
use tagline_config::{Pacing, Settings, Suppression};
use tagline_model::{Kind, MILLISECOND, Member, Program};
use tagline_protocol::SignalCounts;

use crate::peer::Fate;
use crate::scenario::{Happening, Incident, Scenario};
use crate::simulation::Simulation;
use crate::verdict::{Failure, Outcome};

pub const MODES: [Suppression; 3] = [Suppression::None, Suppression::Ndt, Suppression::Dnet];

/// Puts `program`, which has native members, in the place of the scenario's own.
pub fn recast(scenario: Scenario, program: Program, suppression: Suppression) -> Scenario {
    let pacing = if scenario.real_time { Pacing::RealTime } else { Pacing::FlatOut };
    let lf_version = scenario.settings.lf_version.filter(|_| program.has(Kind::Lf09));
    let settings = program.wire(Settings { pacing, suppression, lf_version, ..Settings::clone(&scenario.settings) });
    Scenario { plan: program.compile(), program, settings: Arc::new(settings), ..scenario }
}

pub fn random_scenario(rng: &mut Rng, suppression: Suppression) -> Scenario {
    // Suppression and leases begin only after a stretch without output.
    let is_quiet = rng.u8(..3) == 0;
    let is_long = |scenario: &Scenario| scenario.program.timeout_ns.is_none_or(|ns| ns >= 20 * MILLISECOND);
    let scenario = std::iter::repeat_with(|| Scenario::random(rng)).find(|drawn| !is_quiet || is_long(drawn));
    let mut scenario = scenario.expect("the draws never end");
    let mut program = scenario.program.clone();
    program.mix_in_natives(rng);
    for connection in program.connections.iter_mut().filter(|_| is_quiet) {
        connection.rule.one_in *= rng.u32(1..20);
    }
    vary_native_transients(&mut scenario, &mut program, rng);
    let resumes = rng.u8(..4) > 0;
    recast(Scenario { resumes, ..scenario }, program, suppression)
}

/// Where all transients are native, the run may be flat out, and the stock federates need not know of transients.
fn vary_native_transients(scenario: &mut Scenario, program: &mut Program, rng: &mut Rng) {
    let mut transients = program.members.iter().filter(|member| member.transient).peekable();
    if transients.peek().is_some() && transients.all(Member::is_native_transient) {
        scenario.real_time = rng.u8(..3) > 0;
        if rng.bool() {
            for member in program.members.iter_mut().filter(|member| member.kind == Kind::Lf013) {
                member.kind = Kind::C;
            }
        }
    }
    let is_native_arrival = |incident: &&Incident| {
        matches!(incident.what, Happening::Arrival) && program.members[incident.federate.index()].kind == Kind::Native
    };
    let arrivals: Vec<_> = scenario.incidents.iter().filter(is_native_arrival).copied().collect();
    for arrival in arrivals {
        if rng.u8(..4) == 0 {
            let due_ns = arrival.due_ns + rng.i64(0..4) * MILLISECOND;
            scenario.incidents.push(Incident { due_ns, what: Happening::Retirement, ..arrival });
        }
    }
    scenario.incidents.sort_by_key(|incident| incident.due_ns);
}

/// Runs one scenario in each mode. Each run must match the one-thread run, and so the others.
///
/// Where nothing depends on timing, they are compared directly too. A stop vote or an incident does, and so does the
/// death of a stock federate that is sent a message beyond its own, shorter timeout.
pub fn simulate(seed: u64, is_traced: bool, signals: &mut SignalCounts) -> Result<Outcome, Failure> {
    let (mut outcome, mut expected) = (Outcome::Completed, None);
    for mode in MODES {
        let mut rng = Rng::with_seed(seed);
        let mut simulation = Simulation::of(random_scenario(&mut rng, mode), rng);
        outcome = outcome.max(simulation.run(is_traced).map_err(|failure| Failure::Under(mode, Box::new(failure)))?);
        let (scenario, world) = (&simulation.scenario, &simulation.world);
        *signals += world.mailboxes.tally.0;
        let has_anyone_died = world.peers.iter().any(|peer| matches!(peer.fate, Fate::Crashed(_)));
        if scenario.incidents.is_empty() && !world.mailboxes.vote_opened && !has_anyone_died {
            let histories: Vec<_> = world.peers.iter().map(|peer| peer.federate.life().history).collect();
            if *expected.get_or_insert_with(|| histories.clone()) != histories {
                return Err(Failure::ModesDiffer(mode));
            }
        }
    }
    Ok(outcome)
}

#[cfg(test)]
mod tests {
    use tagline_protocol::Signal;

    use super::*;

    #[test]
    fn the_seeds_cut_and_resume_their_sessions() {
        let resumes = (0..100).map(|seed| {
            let mut rng = Rng::with_seed(seed);
            let mut simulation = Simulation::of(random_scenario(&mut rng, Suppression::Dnet), rng);
            simulation.run(false).unwrap_or_else(|failure| panic!("seed {seed}: {failure}"));
            simulation.world.peers.iter().map(|peer| peer.resumes).sum::<u32>()
        });
        assert!(resumes.sum::<u32>() > 100);
    }

    #[test]
    fn every_mode_of_suppression_gives_the_same_events() {
        let mut signals = SignalCounts::default();
        for seed in 0..3000 {
            simulate(seed, false, &mut signals).unwrap_or_else(|failure| panic!("seed {seed}: {failure}"));
        }
        assert!([Signal::Ndt, Signal::Dnet, Signal::Lease, Signal::Absent].iter().all(|&kind| signals[kind] > 100));
    }
}
