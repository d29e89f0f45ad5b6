//! `tagline demo`: a sender that seldom writes and its receiver, through a real RTI, with and without DNET.

use std::error::Error;
use std::io::{self, Write};
use std::time::Duration;

use tagline_config::{Settings, Suppression};
use tagline_model::driver::{self, Options};
use tagline_model::{Cause, MILLISECOND, Member, Plan, Program, Timer, Triggers, verify};
use tagline_protocol::{Delay, Signal, SignalCounts, Tag};

use crate::Rti;

const TICK_MS: i64 = 10;
const DURATION_MS: i64 = 2000;
const TICKS_PER_MESSAGE: u32 = 40;

struct Run {
    /// The tags at which the receiver had a message.
    deliveries: Vec<Tag>,
    signals: SignalCounts,
}

pub fn run() -> Result<(), Box<dyn Error>> {
    let sender = Member::with_timer(Timer::every(TICK_MS * MILLISECOND));
    let mut program = Program {
        members: vec![sender, Member::default()],
        timeout_ns: Some(DURATION_MS * MILLISECOND),
        logged: true,
        ..Program::default()
    };
    program.connect(0, 1, Delay::NONE, Triggers::TIMER.one_in(TICKS_PER_MESSAGE));
    let plan = program.compile();

    let mut out = io::stdout();
    writeln!(out, "A sender ticks every {TICK_MS} ms for {DURATION_MS} ms, and seldom writes to its receiver.\n")?;
    let mut tallies = Vec::new();
    for (label, suppression) in [("Without DNET", Suppression::None), ("With DNET", Suppression::Dnet)] {
        let Run { deliveries, signals } = play(&plan, suppression)?;
        let times: Vec<_> = deliveries.iter().map(|tag| (tag.time_ns() / MILLISECOND).to_string()).collect();
        writeln!(out, "{label}, messages were delivered at {} ms.", times.join(", "))?;
        tallies.push(signals);
    }

    let (without, with) = (tallies[0], tallies[1]);
    writeln!(out, "\n{:<8}{:>14}{:>11}", "Signal", "Without DNET", "With DNET")?;
    let rows = [Signal::Message, Signal::Net, Signal::Ltc, Signal::Tag, Signal::Dnet]
        .map(|signal| (signal.name(), without[signal], with[signal]));
    for (name, without, with) in rows.into_iter().chain([("Control", without.control_total(), with.control_total())]) {
        writeln!(out, "{name:<8}{without:>14}{with:>11}")?;
    }
    writeln!(out, "\nBoth runs had exactly the events of the same program on one thread.")?;
    Ok(())
}

fn play(plan: &Plan, suppression: Suppression) -> Result<Run, Box<dyn Error>> {
    let start_delay = Duration::from_millis(20);
    let rti = Rti::start(Settings { federates: 2, port: 0, suppression, start_delay, ..Settings::default() })?;
    let report = driver::run(plan, rti.address(), &Options { real_time: true, ..Options::default() })?;
    let outcome = rti.wait();
    if outcome.exit_code() != 0 {
        return Err(format!("the RTI ended with status {}", outcome.exit_code()).into());
    }
    verify(plan, &report.lives)?;
    let inputs = report.lives[1].history.log.iter().filter(|event| matches!(event.cause, Cause::Input { .. }));
    Ok(Run { deliveries: inputs.map(|event| event.tag).collect(), signals: outcome.signals })
}
