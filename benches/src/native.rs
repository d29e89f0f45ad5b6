//! Throughput of the Rust client, flat out, with the RTI in the same process.

use std::num::NonZero;
use std::thread;
use std::time::{Duration, Instant};

use tagline_client::{AsyncFederate, Federate, Options};
use tagline_config::{Pacing, Settings, Suppression};
use tagline_model::{Life, Script, ScriptError, verify};
use tagline_rti::Rti;

use crate::Result;
use crate::load::{Workload, fit_duration, parse_workloads};
use crate::resume::write_credentials;
use crate::rti::median;

const STANDARD: [&str; 12] = [
    "token 2",
    "token 100",
    "lockstep 4",
    "lockstep 100",
    "chain 3",
    "chain 50",
    "fanin 4",
    "fanin 100",
    "sparse 2",
    "sparse 100",
    "bulk 2",
    "bulk 8",
];

#[derive(clap::Args)]
pub struct Arguments {
    /// Runs of each interface, of which the median is shown
    #[arg(long, default_value = "3")]
    runs: NonZero<usize>,
    /// About how long each run lasts, in milliseconds
    #[arg(long, default_value_t = 1000)]
    run_ms: u64,
    /// As for `load`
    #[arg(value_name = "SHAPE N", default_values = STANDARD)]
    workloads: Vec<String>,
}

/// What a federate did, between its start and its end.
type Played = std::result::Result<(Instant, Life, Instant), ScriptError>;
type Interface = fn(Vec<(Script, Options)>) -> Result<Vec<Played>>;

fn on_threads(scripts: Vec<(Script, Options)>) -> Result<Vec<Played>> {
    let play = |(script, options): (Script, Options)| {
        let federate = Federate::join(options)?;
        Ok((Instant::now(), script.play(federate)?, Instant::now()))
    };
    let threads: Vec<_> = scripts.into_iter().map(|script| thread::spawn(move || play(script))).collect();
    threads.into_iter().map(|thread| thread.join().map_err(|_| "a federate panicked".into())).collect()
}

fn as_tasks(scripts: Vec<(Script, Options)>) -> Result<Vec<Played>> {
    let play = |(mut script, options): (Script, Options)| async move {
        let mut federate = AsyncFederate::join(options).await?;
        let started = Instant::now();
        script.prepare(&mut federate)?;
        while let Some(event) = federate.next_event().await? {
            script.handle(&mut federate, event)?;
        }
        Ok((started, script.life(), Instant::now()))
    };
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    Ok(runtime.block_on(async { scripts.into_iter().map(play).collect::<tokio::task::JoinSet<_>>().join_all().await }))
}

/// Returns the number of events, and the time that they took.
fn measure(
    workload: Workload,
    duration_ms: i64,
    (interface, settings): &(Interface, Settings),
) -> Result<(u64, Duration)> {
    let mut program = workload.shape.program(workload.federates, duration_ms);
    (0..workload.federates).for_each(|member| program.make_native(member));
    let rti = Rti::start(program.wire(Settings { port: 0, pacing: Pacing::FlatOut, ..settings.clone() }))?;
    let cast = |role| {
        let script = Script::new(role);
        let mut options = script.options(rti.address());
        options.ca = settings.tls.as_ref().map(|tls| tls.certificate.clone());
        (script, options)
    };
    let plan = program.compile();
    let (mut moments, mut lives) = (Vec::new(), Vec::new());
    for played in interface(plan.roles.iter().map(cast).collect())? {
        let (started, life, ended) = played?;
        moments.extend([started, ended]);
        lives.push(life);
    }
    (rti.wait().exit_code() == 0).then_some(()).ok_or("the RTI says that the run failed")?;
    verify(&plan, &lives)?;
    moments.sort();
    Ok((lives.iter().map(|life| life.history.tags).sum(), moments[moments.len() - 1] - moments[0]))
}

fn events_per_second(arguments: &Arguments, workload: Workload, way: &(Interface, Settings)) -> Result<f64> {
    let target = Duration::from_millis(arguments.run_ms);
    let duration_ms = fit_duration(target, |duration_ms| Ok(measure(workload, duration_ms, way)?.1))?;
    let rate = |_| measure(workload, duration_ms, way).map(|(events, time)| events as f64 / time.as_secs_f64());
    Ok(median((0..arguments.runs.get()).map(rate).collect::<Result<_>>()?, |&rate| rate))
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let (workloads, folder) = (parse_workloads(&arguments.workloads)?, tempfile::tempdir()?);
    let tls = write_credentials(folder.path())?;
    let ways: [(Interface, _); _] = [
        (on_threads, Settings::default()),
        (on_threads, Settings { shared_memory: false, ..Settings::default() }),
        (as_tasks, Settings::default()),
        (as_tasks, Settings { shared_memory: false, ..Settings::default() }),
        (as_tasks, Settings { tls: Some(tls), ..Settings::default() }),
        (as_tasks, Settings { suppression: Suppression::Ndt, ..Settings::default() }),
        (as_tasks, Settings { suppression: Suppression::None, ..Settings::default() }),
    ];
    println!(
        "| Workload | Events/s, blocking, a thread each | Over TCP | Async, one thread | Over TCP | With TLS | With NDT | No suppression |"
    );
    println!("|---|---|---|---|---|---|---|---|");
    for workload in workloads {
        let cells = ways.iter().map(|way| Ok(format!("{:.0}", events_per_second(arguments, workload, way)?)));
        println!("| {workload} | {} |", cells.collect::<Result<Vec<_>>>()?.join(" | "));
    }
    Ok(())
}
