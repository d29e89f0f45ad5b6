//! Small scenarios, written in a line.

use std::time::Duration;

use tagline_model::{Kind, MILLISECOND, Member, Program, Timer, Triggers};
use tagline_protocol::{Delay, FederateId};

use crate::clock::Clock;
use crate::native::recast;
use crate::scenario::{Happening, Incident, Scenario};

const MOST_SESSIONS: usize = 8;

/// Times are in milliseconds.
pub struct Sketch {
    program: Program,
    incidents: Vec<Incident>,
    clocks: Vec<Clock>,
    cycle_horizon: Option<Duration>,
}

impl Sketch {
    pub const PHYSICAL_ACTION: Happening = Happening::PhysicalAction(Delay::from_after_ns(MILLISECOND / 2));

    /// `0>1` is a connection, and `0>1+2` one `after 2 ms`. Each is written whenever anything happens.
    pub fn new(connections: &str, timeout: i64) -> Self {
        let mut program = Program { timeout_ns: Some(timeout * MILLISECOND), logged: true, ..Program::default() };
        for connection in connections.split(' ') {
            let numbers: Vec<usize> = connection.split(['>', '+']).map(|number| number.parse().unwrap()).collect();
            let delay = numbers.get(2).map_or(Delay::NONE, |&after| Delay::from_after_ns(after as i64 * MILLISECOND));
            let anything = Triggers::TIMER | Triggers::INPUT | Triggers::SHUTDOWN;
            program.connect(numbers[0], numbers[1], delay, anything.always());
            let count = program.members.len().max(numbers[0].max(numbers[1]) + 1);
            program.members.resize(count, Member::default());
        }
        Self { program, incidents: Vec::new(), clocks: vec![Clock::EXACT; MOST_SESSIONS], cycle_horizon: None }
    }

    pub fn ticking(mut self, federate: usize, period: i64) -> Self {
        self.program.members[federate].timer = Some(Timer::every(period * MILLISECOND));
        self
    }

    pub fn stopping(mut self, federate: usize, time: i64) -> Self {
        let member = &mut self.program.members[federate];
        member.timer.get_or_insert(Timer::once(time * MILLISECOND));
        member.stop_at_ns = Some(time * MILLISECOND);
        self
    }

    pub fn silent(mut self) -> Self {
        self.program.connections.iter_mut().for_each(|connection| connection.rule.on = Triggers::NONE);
        self
    }

    /// Nothing is ever written to the connection at this place in the list.
    pub fn muting(mut self, connection: usize) -> Self {
        self.program.connections[connection].rule.on = Triggers::NONE;
        self
    }

    pub fn of_kind(mut self, kind: Kind) -> Self {
        self.program.members.iter_mut().for_each(|member| member.kind = kind);
        self
    }

    /// Call it after all that sets a kind.
    pub fn native(mut self, federate: usize) -> Self {
        self.program.make_native(federate);
        self
    }

    pub fn without_timeout(mut self) -> Self {
        self.program.timeout_ns = None;
        self
    }

    pub fn timing_out(mut self, federate: usize, timeout: i64) -> Self {
        self.program.members[federate].timeout_ns = Some(timeout * MILLISECOND);
        self
    }

    /// Sets the clock of the federate that connects at this place. Persistent ones connect first.
    pub fn with_clock(mut self, place: usize, skew: i64, resolution_ns: i64) -> Self {
        self.clocks[place] = Clock { skew_ns: skew * MILLISECOND, resolution_ns };
        self
    }

    pub fn with_cycle_horizon(mut self, horizon: u64) -> Self {
        self.cycle_horizon = Some(Duration::from_millis(horizon));
        self
    }

    /// Makes the federate transient, and has an instance of it connect at each of the `times`.
    pub fn arriving(mut self, federate: u16, times: &[i64]) -> Self {
        self.program.members[usize::from(federate)].transient = true;
        times.iter().fold(self.of_kind(Kind::Lf013), |sketch, &time| sketch.befall(time, federate, Happening::Arrival))
    }

    pub fn befall(mut self, time: i64, federate: u16, what: Happening) -> Self {
        self.incidents.push(Incident { due_ns: time * MILLISECOND, federate: FederateId(federate), what });
        self.incidents.sort_by_key(|incident| incident.due_ns);
        self
    }

    pub fn scenario(&self, real_time: bool) -> Scenario {
        let (program, incidents) = (self.program.clone(), self.incidents.clone());
        let (clocks, cycle_horizon) = (self.clocks.clone(), self.cycle_horizon);
        let scenario =
            Scenario { races: true, incidents, clocks, cycle_horizon, ..Scenario::new(program.clone(), real_time) };
        let suppression = scenario.settings.suppression;
        if program.has(Kind::Native) { recast(scenario, program, suppression) } else { scenario }
    }
}
