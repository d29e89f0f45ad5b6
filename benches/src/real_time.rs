//! Federations that keep to the clock, where the cost is in signals and CPU time.

use std::time::Duration;

use tagline_model::{MILLISECOND, Program, Shape, Timer, verify};

use crate::Result;
use crate::rti::{Contenders, Measurement, median};

const DURATION_MS: i64 = 3000;

pub fn sparse(contenders: &Contenders) -> Result<()> {
    println!("| Senders | Control signals | Peer's | Share of the peer's |\n|---|---|---|---|");
    for senders in [1, 8] {
        let program = Shape::Sparse.program(senders + 1, DURATION_MS);
        let totals = compare(contenders, &program, |run| run.report.signals.control_total() as f64)?;
        let peer_cells = totals.get(1).map_or("|".into(), |peers| format!("{peers} | {:.2}", totals[0] / peers));
        println!("| {senders} | {} | {peer_cells} |", totals[0]);
    }
    Ok(())
}

pub fn idle(contenders: &Contenders) -> Result<()> {
    println!("| Ring of 16 | RTI CPU, of one core | Peer's |\n|---|---|---|");
    for (name, timer) in [("idle", None), ("ticking every 100 ms", Some(Timer::every(100 * MILLISECOND)))] {
        let mut program = Shape::Lockstep.program(16, DURATION_MS);
        program.members.iter_mut().for_each(|member| member.timer = timer);
        let shares = compare(contenders, &program, Measurement::cpu_percent)?;
        let cell = |place: usize| shares.get(place).map(|share| format!("{share:.2}%")).unwrap_or_default();
        println!("| {name} | {} | {} |", cell(0), cell(1));
    }
    Ok(())
}

/// The median figure of each contender.
fn compare(contenders: &Contenders, program: &Program, figure: fn(&Measurement) -> f64) -> Result<Vec<f64>> {
    let plan = program.compile();
    let outcomes = contenders.take_turns(|_, rti| {
        let run = Measurement::take(rti, &plan, true, Duration::MAX)?;
        verify(&plan, &run.report.lives)?;
        Ok(figure(&run))
    });
    outcomes.into_iter().map(|figures| Ok(median(figures?, |&figure| figure))).collect()
}
