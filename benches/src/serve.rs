//! Many dense federations under one `tagline serve`, beside one process of the peer for each.

use std::net::SocketAddr;
use std::path::{self, Path};
use std::process::Command;
use std::sync::Barrier;
use std::time::{Duration, Instant};
use std::{fs, thread};

use tagline_model::driver::{Report, Session};
use tagline_model::{Plan, verify};

use crate::Result;
use crate::load::{Workload, fit_duration, parse_workloads};
use crate::rti::{Contenders, FEDERATION, Process, START_DELAY, driver_options, median};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    contenders: Contenders,
    /// How many federations run at once
    #[arg(long, value_delimiter = ',', default_value = "2,100")]
    federations: Vec<usize>,
    /// As for `load`
    #[arg(value_name = "SHAPE N", default_values = ["token 2", "zdc 4", "lockstep 16"])]
    workloads: Vec<String>,
}

pub fn run(Arguments { contenders, federations, workloads }: &Arguments) -> Result<()> {
    println!("| Workload | Federations | Events/s in all | Peer's | Times faster |\n|---|---|---|---|---|");
    for workload in parse_workloads(workloads)? {
        for &count in federations {
            let outcomes = contenders.take_turns(|place, rti| {
                let measure = |duration_ms| measure(rti, place == 0, workload, count, duration_ms);
                let (events, time) = measure(fit_duration(Duration::from_secs(1), |ms| Ok(measure(ms)?.1))?)?;
                Ok(events as f64 / time.as_secs_f64())
            });
            let rates = outcomes.into_iter().map(|rates| Ok(median(rates?, |&rate| rate)));
            let rates = rates.collect::<Result<Vec<_>>>()?;
            let peer_cells = rates.get(1).map_or("|".into(), |peers| format!("{peers:.0} | {:.1}", rates[0] / peers));
            println!("| {workload} | {count} | {:.0} | {peer_cells} |", rates[0]);
        }
    }
    Ok(())
}

/// Returns the number of events, and the time that they took.
fn measure(rti: &Path, serves: bool, workload: Workload, count: usize, duration_ms: i64) -> Result<(u64, Duration)> {
    let plan = workload.shape.program(workload.federates, duration_ms).compile();
    let folder = tempfile::tempdir()?;
    let (mut processes, mut federations) = (Vec::new(), Vec::new());
    if serves {
        let (mut command, ids) = (Command::new(path::absolute(rti)?), (0..count).map(|number| format!("f{number}")));
        command.args(["serve", "--set", "clock.sync=off"]).args(ids.clone()).current_dir(&folder);
        let federate = |index| format!("[[federate]]\nname = 'f{index}'\nkind = 'lf'\n");
        let federates: String = (0..workload.federates).map(federate).collect();
        for id in ids.clone() {
            fs::write(folder.path().join(&id), format!("[federation]\nname = '{id}'\nsecret = '{id}'\n{federates}"))?;
        }
        processes.push(Process::spawn(|port| command.args(["--port", port]))?);
        federations.extend(ids.map(|id| (processes[0].address, id)));
    } else {
        processes.extend((0..count).map(|_| Process::rti(rti, workload.federates)).collect::<Result<Vec<_>>>()?);
        federations.extend(processes.iter().map(|process| (process.address, FEDERATION.into())));
    }
    let (reports, time) = play_together(&plan, &federations)?;
    reports.iter().try_for_each(|report| verify(&plan, &report.lives))?;
    Ok((reports.iter().map(Report::events).sum(), time))
}

/// Each federation has a thread, and all set off at once.
fn play_together(plan: &Plan, federations: &[(SocketAddr, String)]) -> Result<(Vec<Report>, Duration)> {
    let joined = Barrier::new(federations.len() + 1);
    let play = |(address, id): &(SocketAddr, String)| {
        let options = driver_options(id, false, Duration::MAX);
        let session = Session::join(plan, *address, &options);
        thread::sleep(START_DELAY);
        joined.wait();
        session?.run()
    };
    thread::scope(|scope| {
        let threads: Vec<_> = federations.iter().map(|federation| scope.spawn(move || play(federation))).collect();
        joined.wait();
        let began = Instant::now();
        let reports = threads.into_iter().map(|thread| thread.join().expect("the driver does not panic"));
        Ok((reports.collect::<std::result::Result<_, _>>()?, began.elapsed()))
    })
}
