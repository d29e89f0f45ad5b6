//! All that is fixed before a run: the program, the settings, and what will befall the federates.

use std::num::NonZero;
use std::sync::Arc;
use std::time::Duration;

use fastrand::Rng;
use tagline_config::{FailurePolicy, LfVersion, SchedulerKind, Settings, Suppression};
use tagline_model::{Kind, MILLISECOND, Plan, Program, Timer, Variety};
use tagline_protocol::{Delay, FederateId};

#[derive(Clone, Debug)]
pub struct Scenario {
    pub program: Program,
    pub plan: Plan,
    pub settings: Arc<Settings>,
    /// Whether federates wait for the clock to reach each tag.
    pub real_time: bool,
    /// The bytes that a socket holds in each direction. A federate that cannot write does not read.
    pub socket_capacity: usize,
    /// Whether a federate's main loop may run in the middle of handling a DNET.
    pub races: bool,
    /// In place of the scheduler's own, which so few federates would never fill.
    pub turn_size: Option<NonZero<usize>>,
    /// In order of time.
    pub incidents: Vec<Incident>,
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
            turn_size: None,
            incidents: Vec::new(),
        }
    }

    pub fn random(rng: &mut Rng) -> Self {
        // Only a long run fills a pacing window, and only a fairly long one earns a DNET.
        let (federates, duration_ms) = match rng.u8(..200) {
            0 => (2..=4, 150..=400),
            1..30 => (2..=4, 20..=60),
            30..40 => (6..=12, 1..=8),
            _ => (1..=5, 0..=8),
        };
        let variety = Variety { federates, duration_ms, longest_payload: 300, last_words_in_cycles: true };
        let mut program = Program::random(rng, &variety);
        if *variety.duration_ms.start() > 10 && rng.bool() {
            make_sparse(&mut program, rng);
        }
        let has_transients = rng.u8(..8) == 0 && make_transients(&mut program, rng);
        // A transient's first tag comes from the clock, so nobody may be ahead of that.
        let mut scenario = Self::new(program, has_transients || rng.u8(..5) < 3);
        scenario.vary_settings(rng);
        scenario.add_incidents(rng, variety.duration_ms.end() * MILLISECOND);
        scenario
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
    }

    fn add_incidents(&mut self, rng: &mut Rng, longest_ns: i64) {
        let end_ns = self.program.timeout_ns.unwrap_or(longest_ns);
        let mut add = |rng: &mut Rng, federate, what| {
            let due_ns = rng.i64(0..=end_ns * 4 / MILLISECOND) * MILLISECOND / 4;
            self.incidents.push(Incident { due_ns, federate, what });
        };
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
