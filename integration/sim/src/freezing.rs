//! Checks the explanation of a run against the truth: one federate is frozen at a random moment, as by SIGSTOP.
//!
//! Each seed is played twice. Whenever all federates have done what they can, the healthy run must blame nobody, and
//! the other nobody but the frozen one. In the end it must name that one, or say that it cannot know.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use fastrand::Rng;
use tagline_config::Settings;
use tagline_core::Effects;
use tagline_core::status::{Explanation, FederateState, SessionStatus, Snapshot, Stage};
use tagline_model::{Kind, MILLISECOND};
use tagline_protocol::FederateId;

use crate::peer::{Fate, Peer};
use crate::scenario::Happening;
use crate::simulation::Simulation;
use crate::world::Move;
use crate::{SEED, native, promptness};

/// Simulated runs last milliseconds, so a federate counts as blamed once it is overdue by this, and by what its clock
/// is out. A real run allows a second.
const TOLERANCE_NS: i64 = MILLISECOND / 10;
/// Beyond the last event of any program.
const LAST_EVENT_NS: i64 = 500 * MILLISECOND;
/// How long a run in which nothing more happens is left before the last look.
const LONGEST_WAIT_NS: i64 = 20_000 * MILLISECOND;

/// What the explanation made of a frozen federate.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Finding {
    /// It was named, and nobody else was.
    Named,
    /// It was named as one of several, between which the RTI said that it cannot tell.
    OneOfSeveral,
    /// The RTI said that it cannot know whether it keeps up.
    NotKnown,
    /// It had already left the run, or the run was ending, so there was nothing to explain.
    NothingToExplain,
}

/// A simulation whose sessions keep their statuses, as they do in the runtime.
struct Observed {
    simulation: Simulation,
    statuses: Vec<SessionStatus>,
    /// The scenario's, with the tolerance as `stall_warning`.
    settings: Arc<Settings>,
    offers: Vec<(u32, Move)>,
    moves: u32,
}

/// Plays one seed. Odd ones have native federates too. An error quotes the explanation that was wrong.
pub fn simulate(seed: u64) -> Result<Finding, String> {
    let mut healthy = Observed::new(seed);
    while healthy.step_healthy(true)? {}

    let mut rng = Rng::with_seed(!seed);
    let mut run = Observed::new(seed);
    let moment = rng.u32(..healthy.moves);
    while run.moves < moment {
        run.step_healthy(false)?;
    }
    // A transient that has not started is not part of the run.
    let takes_part = |peer: &Peer| peer.federate.has_started() || !peer.federate.role().member.transient;
    let peers = &run.simulation.world.peers;
    let links =
        Vec::from_iter((0..peers.len()).filter(|&link| peers[link].fate == Fate::Alive && takes_part(&peers[link])));
    match rng.choice(links) {
        Some(link) => run.freeze(link, &healthy),
        None => Ok(Finding::NothingToExplain),
    }
}

impl Observed {
    fn new(seed: u64) -> Self {
        let simulation = if seed.is_multiple_of(2) {
            Simulation::new(seed)
        } else {
            let mut rng = Rng::with_seed(seed);
            let mode = native::MODES[rng.usize(..native::MODES.len())];
            Simulation::of(native::random_scenario(&mut rng, mode), rng)
        };
        let scenario = &simulation.scenario;
        let error_ns = scenario.clocks.iter().map(|clock| clock.skew_ns.abs() + clock.resolution_ns).fold(0, i64::max);
        // A native federate that is open to external events renews its promise once a millisecond.
        let has_externals = scenario.incidents.iter().any(|it| matches!(it.what, Happening::PhysicalAction(_)));
        let renewal_ns = if has_externals && scenario.program.has(Kind::Native) { MILLISECOND } else { 0 };
        let stall_warning = Duration::from_nanos((TOLERANCE_NS + error_ns + renewal_ns).unsigned_abs());
        let settings = Arc::new(Settings { stall_warning, ..Settings::clone(&scenario.settings) });
        Self { simulation, statuses: Vec::new(), settings, offers: Vec::new(), moves: 0 }
    }

    /// Makes a move, or lets time pass. Returns whether the run goes on.
    fn step_healthy(&mut self, looks: bool) -> Result<bool, String> {
        if self.try_move()? {
            return Ok(true);
        }
        if looks {
            self.look(None)?;
        }
        let Simulation { world, scenario, .. } = &mut self.simulation;
        if world.mailboxes.conclusion.is_some() {
            return Ok(false);
        }
        Ok(world.idle(scenario).map_err(|failure| failure.to_string())?.is_none())
    }

    fn try_move(&mut self) -> Result<bool, String> {
        if self.moves.is_multiple_of(256) {
            self.simulation.draw_weights();
        }
        let Some(next) = self.simulation.pick(&mut self.offers) else { return Ok(false) };
        let Simulation { world, scenario, .. } = &mut self.simulation;
        world.make(scenario, next).map_err(|failure| failure.to_string())?;
        if let Move::Serve { link, .. } = next {
            world.peers[link].note_status(&mut self.statuses, world.mailboxes.uptime);
        }
        self.moves += 1;
        Ok(true)
    }

    /// Plays on for at least as long as the `healthy` run took, and until the frozen federate is named or all is quiet.
    fn freeze(&mut self, link: usize, healthy: &Self) -> Result<Finding, String> {
        // The others may run flat out for ever, if it was the frozen one that would have stopped them.
        let most_moves = self.moves + 3 * healthy.moves + 3000;
        self.simulation.frozen = Some(link);
        let frozen = self.simulation.world.peers[link].federate.role().id;
        let end_ns = LAST_EVENT_NS.max(self.simulation.world.mailboxes.now().wall_ns + 100 * MILLISECOND);
        loop {
            while self.try_move()? {
                if self.moves > most_moves {
                    let snapshot = self.snapshot_after(LONGEST_WAIT_NS);
                    return classify(frozen, &snapshot, &Explanation::of(&snapshot));
                }
            }
            let (snapshot, explanation) = self.look(Some(frozen))?;
            let Simulation { world, scenario, .. } = &mut self.simulation;
            let is_named = explanation.blockers.iter().any(|it| it.federate == frozen && it.unusual);
            let is_late = world.mailboxes.uptime > healthy.simulation.world.mailboxes.uptime;
            let is_over = world.mailboxes.conclusion.is_some() || is_named && is_late;
            match world.next_alarm_ns(scenario).filter(|&alarm_ns| alarm_ns < end_ns && !is_over) {
                Some(alarm_ns) => world.set_clock(alarm_ns.max(world.mailboxes.now().wall_ns + 1)),
                None if world.peers[link].fate != Fate::Alive => return Ok(Finding::NothingToExplain),
                None => return classify(frozen, &snapshot, &explanation),
            }
        }
    }

    /// The run as it will stand if nothing happens for `wait_ns`.
    fn snapshot_after(&self, wait_ns: i64) -> Snapshot {
        let mut now = self.simulation.world.mailboxes.now();
        now.wall_ns += wait_ns;
        now.uptime += Duration::from_nanos(wait_ns.unsigned_abs());
        let mut snapshot = Snapshot::new(self.settings.clone(), now);
        self.simulation.world.describe(&mut snapshot);
        for (status, session) in snapshot.federates.iter_mut().zip(&self.statuses) {
            status.session = *session;
        }
        snapshot
    }

    /// Explains the run as it will stand just before anything next happens, and checks whom that blames.
    fn look(&self, frozen: Option<FederateId>) -> Result<(Snapshot, Explanation), String> {
        let Simulation { world, scenario, .. } = &self.simulation;
        let now_ns = world.mailboxes.now().wall_ns;
        let until_alarm_ns = world.next_alarm_ns(scenario).map_or(i64::MAX, |alarm_ns| alarm_ns - now_ns - 1);
        let snapshot = self.snapshot_after(until_alarm_ns.clamp(0, LONGEST_WAIT_NS));
        let explanation = Explanation::of(&snapshot);

        let blamed = || explanation.blockers.iter().filter(|blocker| blocker.unusual);
        let frozen_group = blamed().find(|blocker| Some(blocker.federate) == frozen).and_then(|blocker| blocker.one_of);
        // A stock federate that has lost a NET in a race does hold the others up, until its DNET is repeated.
        let awaits_repeat = |federate| {
            let has_raced = world.instance(federate).is_some_and(|link| world.peers[link].raced);
            has_raced && world.will_repeat_dnet()
        };
        let mut others = blamed().filter(|it| Some(it.federate) != frozen && !awaits_repeat(it.federate));
        let blames_other = others.any(|other| other.one_of.is_none() || other.one_of != frozen_group);
        // While a DNET that crossed a message waits to be repeated, the simulator holds all federates' clocks back.
        let are_held_back =
            || world.clock_ns < now_ns || frozen.is_none() && promptness::check(world, scenario).is_err();
        if blames_other && !are_held_back() {
            let truth = frozen.map_or("nobody".into(), |frozen| format!("federate {frozen}"));
            let said = explanation.sentences(&snapshot).join(" ");
            let first = blamed().find(|other| Some(other.federate) != frozen).map(|other| snapshot[other.federate]);
            return Err(format!("{truth} is frozen ({}), but: {said} {first:?}", world.describe_waiting()));
        }
        Ok((snapshot, explanation))
    }
}

fn classify(frozen: FederateId, snapshot: &Snapshot, explanation: &Explanation) -> Result<Finding, String> {
    let has_left = !matches!(
        snapshot[frozen].state,
        FederateState::Missing | FederateState::Joining | FederateState::Ready | FederateState::Running
    );
    match explanation.blockers.iter().find(|blocker| blocker.federate == frozen && blocker.is_notable()) {
        Some(blocker) if blocker.one_of.is_some() => Ok(Finding::OneOfSeveral),
        Some(_) => Ok(Finding::Named),
        None if explanation.not_known.contains(&frozen) => Ok(Finding::NotKnown),
        None if has_left || snapshot.stage == Stage::Closing => Ok(Finding::NothingToExplain),
        None => {
            let (said, status) = (explanation.sentences(snapshot).join(" "), snapshot[frozen]);
            Err(format!("federate {frozen} is frozen, but: {said} {status:?}"))
        }
    }
}

/// Plays `seeds`, and prints those that fail and the share of each finding. Returns whether all passed.
pub fn run(seeds: Range<u64>, max_failures: usize) -> bool {
    let (mut findings, mut failures) = (BTreeMap::new(), 0);
    for seed in seeds {
        SEED.store(seed, Ordering::Relaxed);
        match simulate(seed) {
            Ok(finding) => *findings.entry(finding).or_insert(0u64) += 1,
            Err(failure) => {
                println!("seed {seed}: {failure}");
                failures += 1;
            }
        }
        if failures >= max_failures.max(1) {
            break;
        }
    }
    println!("{} passed, {failures} failed; {findings:?}", findings.values().sum::<u64>());
    findings.remove(&Finding::NothingToExplain);
    let explained: u64 = findings.values().sum();
    for (finding, count) in findings {
        println!("{finding:?}: {:.2}% of {explained}", 100.0 * count as f64 / explained as f64);
    }
    failures == 0
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_frozen_federate_is_named_or_not_known_and_nobody_else_is_blamed() {
        let play = |seed| simulate(seed).unwrap_or_else(|failure| panic!("seed {seed}: {failure}"));
        let findings: Vec<_> = (0..1000).map(play).collect();
        let count = |wanted| findings.iter().filter(|&&finding| finding == wanted).count();
        let unsure = [Finding::OneOfSeveral, Finding::NotKnown].map(count);
        assert!(unsure.iter().all(|&count| count > 0), "{unsure:?}");
        assert!(count(Finding::Named) > 3 * unsure.iter().sum::<usize>(), "{unsure:?}");
    }

    #[test]
    fn a_native_member_that_has_yet_to_run_the_stop_tag_is_named_and_not_the_one_that_waits_for_it() {
        assert_eq!(simulate(94149), Ok(Finding::Named));
    }
}
