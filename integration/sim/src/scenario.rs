//! All that is fixed before a run: the program, the settings, and what will befall the federates.

use std::num::NonZero;
use std::sync::Arc;
use std::time::Duration;

use fastrand::Rng;
use tagline_config::{FailurePolicy, LfVersion, SchedulerKind, Settings, Suppression};
use tagline_core::SessionId;
use tagline_model::{Kind, MILLISECOND, Omission, Plan, Program, Timer, Variety};
use tagline_protocol::{Delay, FederateId};

use crate::clock::Clock;

/// All that is fixed before a run.
#[derive(Clone, Debug)]
pub struct Scenario {
    /// What the federates do.
    pub program: Program,
    /// The program, compiled.
    pub plan: Plan,
    /// The RTI's settings.
    pub settings: Arc<Settings>,
    /// Whether federates wait for the clock to reach each tag.
    pub real_time: bool,
    /// The bytes that a socket holds in each direction. A federate that cannot write does not read.
    pub socket_capacity: usize,
    /// Whether a federate's main loop may run in the middle of handling a DNET.
    pub races: bool,
    /// Whether the sessions of native federates can resume, and are cut at random.
    pub resumes: bool,
    /// In place of the scheduler's own, which so few federates would never fill.
    pub turn_size: Option<NonZero<usize>>,
    /// In place of the scheduler's own, which so short a run would never meet.
    pub cycle_horizon: Option<Duration>,
    /// The federates' clocks, in the order in which they connect. The list repeats.
    pub(crate) clocks: Vec<Clock>,
    /// In order of time.
    pub(crate) incidents: Vec<Incident>,
}

/// Something that befalls a federate at any moment once the run has reached `due_ns`.
#[derive(Clone, Copy, Debug)]
pub struct Incident {
    pub due_ns: i64,
    pub federate: FederateId,
    pub what: Happening,
}

#[derive(Clone, Copy, Debug)]
pub enum Happening {
    PhysicalAction(Delay),
    Resignation,
    Crash(Crash),
    /// A transient connects, and replaces the instance that runs if there is one.
    Arrival,
    /// A native transient's launcher says that it will not start it again. Somebody else still may.
    Retirement,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Crash {
    SaysFailed,
    Vanishes,
    MidMessage,
}

impl Scenario {
    /// Default settings, roomy sockets and no incidents.
    pub fn new(program: Program, real_time: bool) -> Self {
        let settings = Settings {
            federates: program.members.len() as u16,
            transients: program.members.iter().filter(|member| member.transient).count() as u16,
            lf_version: program.has(Kind::Lf09).then_some(LfVersion::V0_9),
            start_delay: Duration::ZERO,
            start_multiple: Some(Duration::from_secs(1)),
            ..Settings::default()
        };
        let (plan, settings) = (program.compile(), Arc::new(settings));
        Self {
            program,
            plan,
            settings,
            real_time,
            socket_capacity: usize::MAX,
            races: false,
            resumes: false,
            turn_size: None,
            cycle_horizon: None,
            clocks: vec![Clock::EXACT],
            incidents: Vec::new(),
        }
    }

    /// Any stock federation, with any settings, clocks and incidents.
    pub fn random(rng: &mut Rng) -> Self {
        // Only a long run fills a pacing window, and only a fairly long one earns a DNET.
        let (federates, duration_ms) = match rng.u8(..200) {
            0 => (2..=4, 150..=400),
            1..30 => (2..=4, 20..=60),
            30..40 => (6..=12, 1..=8),
            _ => (1..=5, 0..=8),
        };
        let variety = Variety { federates, duration_ms, longest_payload: 300 };
        let mut program = Program::random(rng, &variety);
        if *variety.duration_ms.start() > 10 && rng.bool() {
            make_sparse(&mut program, rng);
        }
        let has_transients = rng.u8(..6) == 0 && make_transients(&mut program, rng);
        let idler = if rng.u8(..10) == 0 { make_idle(&mut program, rng) } else { None };
        if rng.u8(..8) == 0 {
            vary_timeouts(&mut program, rng);
        }
        if rng.u8(..100) == 0 {
            omit_a_neighbour(&mut program, rng);
        }
        // A transient's first tag comes from the clock, so nobody may run flat out.
        let mut scenario = Self::new(program, has_transients || rng.u8(..5) < 3);
        scenario.vary_settings(rng);
        scenario.add_incidents(rng, variety.duration_ms.end() * MILLISECOND, idler);
        scenario
    }

    pub(crate) fn clock_of(&self, session_id: SessionId) -> Clock {
        self.clocks[session_id.0 as usize % self.clocks.len()]
    }

    /// How far any federate's clock is ahead of the RTI's.
    pub(crate) fn greatest_lead_ns(&self) -> i64 {
        self.clocks.iter().map(|clock| clock.skew_ns).fold(0, i64::max)
    }

    /// Whether the two ends of a connection disagree about it.
    pub(crate) fn is_misdeclared(&self) -> bool {
        self.program.members.iter().any(|member| member.omission.is_some())
    }

    fn vary_settings(&mut self, rng: &mut Rng) {
        let settings = Arc::make_mut(&mut self.settings);
        if rng.u8(..4) == 0 {
            settings.scheduler = SchedulerKind::Matrix;
        }
        if rng.u8(..8) == 0 {
            settings.suppression = Suppression::None;
        }
        if rng.bool() {
            settings.on_failure = FailurePolicy::Stop;
        }
        if rng.u8(..4) == 0 {
            settings.limits.backlog = 1 << rng.u8(7..13);
            self.socket_capacity = 1 << rng.u8(5..9);
        }
        // A NET that the race loses is made good by the source's next event, so there must be one.
        self.races = self.program.timeout_ns.is_some() && rng.bool();
        self.turn_size = NonZero::new(rng.usize(..3));
        if rng.bool() {
            self.cycle_horizon = Some(Duration::from_micros(500 << rng.u8(..4)));
        }
        if rng.u8(..3) == 0 {
            self.clocks = (0..self.program.members.len() + 2).map(|_| Clock::random(rng)).collect();
        }
    }

    fn add_incidents(&mut self, rng: &mut Rng, longest_ns: i64, idler: Option<FederateId>) {
        let end_ns = self.program.timeout_ns.unwrap_or(longest_ns);
        let mut add = |rng: &mut Rng, federate, what| {
            let due_ns = rng.i64(0..=end_ns * 4 / MILLISECOND) * MILLISECOND / 4;
            self.incidents.push(Incident { due_ns, federate, what });
        };
        if let Some(idler) = idler {
            add(rng, idler, Happening::Crash(Crash::Vanishes));
        }
        let (has_physical_actions, has_departures) = (rng.u8(..4) == 0, rng.u8(..4) == 0);
        for (federate, member) in FederateId::all(self.program.members.len()).zip(&self.program.members) {
            for _ in 0..if has_physical_actions { rng.u8(..3) } else { 0 } {
                let delay = Delay::from_after_ns(rng.i64(0..4) * MILLISECOND / 2);
                add(rng, federate, Happening::PhysicalAction(delay));
            }
            let is_needed_to_end = member.stop_at_ns.is_some() && self.program.timeout_ns.is_none();
            let departures = if member.transient { rng.u8(..3) } else { u8::from(has_departures && rng.u8(..3) == 0) };
            for _ in 0..if is_needed_to_end { 0 } else { departures } {
                let crash = rng.choice([Crash::SaysFailed, Crash::Vanishes, Crash::MidMessage]).filter(|_| rng.bool());
                // With no RESIGN to send, a Python federate that leaves early has crashed.
                let crash = crash.or((member.kind == Kind::Python).then_some(Crash::Vanishes));
                add(rng, federate, crash.map_or(Happening::Resignation, Happening::Crash));
            }
            for _ in 0..if member.transient { rng.u8(..4) } else { 0 } {
                add(rng, federate, Happening::Arrival);
            }
            if member.transient && rng.bool() {
                add(rng, federate, Happening::Arrival);
            }
        }
        // Some transients are there from the beginning.
        if let Some(arrival) = self.incidents.last_mut().filter(|last| matches!(last.what, Happening::Arrival))
            && rng.bool()
        {
            arrival.due_ns = i64::MIN;
        }
        self.incidents.sort_by_key(|incident| incident.due_ns);
    }
}

/// Has the first member tick fast with no inputs, and everyone write seldom, which is where DNET is used.
fn make_sparse(program: &mut Program, rng: &mut Rng) {
    for connection in &mut program.connections {
        connection.rule.one_in *= 10;
        if connection.to == FederateId(0) {
            (connection.from, connection.to) = (connection.to, connection.from.max(FederateId(1)));
        }
    }
    for (index, member) in program.members.iter_mut().enumerate().filter(|(_, member)| member.stop_at_ns.is_none()) {
        let period_ns = if index == 0 { MILLISECOND } else { rng.i64(5..30) * MILLISECOND };
        let until_ns = program.timeout_ns.unwrap_or(60 * MILLISECOND);
        member.timer = Some(Timer { until_ns, ..Timer::every(period_ns) });
    }
}

/// Returns whether any member could be made transient. The first one never is.
fn make_transients(program: &mut Program, rng: &mut Rng) -> bool {
    for member in program.members.iter_mut().skip(1).filter(|member| member.stop_at_ns.is_none()) {
        member.transient = rng.u8(..5) < 2;
    }
    program.members.iter_mut().for_each(|member| member.kind = Kind::Lf013);
    program.members.iter().any(|member| member.transient)
}

/// Leaves a member with nothing to do but wait for input, and if possible with no timeout. Returns it, to be killed.
fn make_idle(program: &mut Program, rng: &mut Rng) -> Option<FederateId> {
    let index = rng.usize(..program.members.len());
    let member = &mut program.members[index];
    if member.stop_at_ns.is_some() {
        return None;
    }
    member.timer = None;
    member.action = None;
    let is_stopped = program.members.iter().any(|member| member.stop_at_ns.is_some());
    if is_stopped && program.members.iter().all(|member| member.kind.reports_granted_tags()) {
        program.timeout_ns = None;
    }
    Some(FederateId(index as u16))
}

/// Gives some members a shorter or longer timeout than the program has.
fn vary_timeouts(program: &mut Program, rng: &mut Rng) {
    let Some(timeout_ns) = program.timeout_ns else { return };
    for member in &mut program.members {
        if rng.u8(..3) == 0 {
            member.timeout_ns = Some(rng.i64(0..=timeout_ns / MILLISECOND + 3) * MILLISECOND);
        }
    }
}

/// Has one end of a connection between persistent members leave the other end out of its declaration.
fn omit_a_neighbour(program: &mut Program, rng: &mut Rng) {
    let Some(connection) = rng.choice(&program.connections) else { return };
    let (from, to) = (connection.from, connection.to);
    if program.members[from.index()].transient || program.members[to.index()].transient {
        return;
    }
    if rng.bool() {
        program.members[from.index()].omission = Some(Omission::Downstream(to));
    } else {
        program.members[to.index()].omission = Some(Omission::Upstream(from));
    }
}
