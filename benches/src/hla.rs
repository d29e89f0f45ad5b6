//! A ring of HLA federates in lock step: each sends one message, and asks for the next time.

use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use tagline_client::Options;
use tagline_client::hla::{AsyncFederate, Time};
use tokio::task::JoinSet;

use crate::Result;
use crate::rti::{FEDERATION, Process, median};

/// More would overflow a listen queue of the usual size, and wait for TCP to try again.
const JOINS_AT_ONCE: usize = 1000;

#[derive(clap::Args)]
pub struct Arguments {
    /// Tagline's binary
    #[arg(long, value_name = "FILE")]
    rti: PathBuf,
    /// The sizes of the ring. Costs are compared with the first
    #[arg(long, value_delimiter = ',', default_value = "1000,10000", value_parser = clap::value_parser!(u16).range(2..))]
    federates: Vec<u16>,
    /// About how many grants to time in each run
    #[arg(long, default_value = "300000")]
    grants: u64,
    /// Runs of each size, of which the median is shown
    #[arg(long, default_value = "3")]
    runs: NonZero<usize>,
}

/// Microseconds per grant.
struct Cost {
    rti_cpu: f64,
    elapsed: f64,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let mut samples: Vec<Vec<Cost>> = arguments.federates.iter().map(|_| Vec::new()).collect();
    // The sizes take turns, so that a change in the machine's load meets them all.
    for _ in 0..arguments.runs.get() {
        for (&size, samples) in arguments.federates.iter().zip(&mut samples) {
            let steps = arguments.grants.div_ceil(size.into()).max(1);
            samples.push(runtime.block_on(measure(&arguments.rti, size.into(), steps))?);
        }
    }
    let costs: Vec<_> = samples.into_iter().map(|samples| median(samples, |cost| cost.rti_cpu)).collect();
    println!("| Federates | RTI CPU per grant, µs | Ratio | Elapsed per grant, µs | Ratio |\n|---|---|---|---|---|");
    for (size, &Cost { rti_cpu, elapsed }) in arguments.federates.iter().zip(&costs) {
        let (cpu_ratio, elapsed_ratio) = (rti_cpu / costs[0].rti_cpu, elapsed / costs[0].elapsed);
        println!("| {size} | {rti_cpu:.1} | {cpu_ratio:.2} | {elapsed:.1} | {elapsed_ratio:.2} |");
    }
    Ok(())
}

async fn measure(rti: &Path, size: usize, steps: Time) -> Result<Cost> {
    let process = Process::start(Command::new(rti).args(["-i", FEDERATION]), size, &["--scheduler", "lbts"])?;
    let mut ring = Vec::new();
    for first in (0..size).step_by(JOINS_AT_ONCE) {
        let options = |index: usize| {
            let mut options = Options::new(process.address, index.to_string());
            options.secret = FEDERATION.into();
            options
        };
        let batch = first..size.min(first + JOINS_AT_ONCE);
        ring.extend(all(batch.map(|index| join(options(index), (index + size - 1) % size))).await?);
    }
    let (cpu_at_start, began) = (process.cpu_time()?, Instant::now());
    let ring = all(ring.into_iter().map(|(federate, topic)| step(federate, topic, steps))).await?;
    let per_grant = |total: Duration| total.as_secs_f64() * 1e6 / (size as f64 * steps as f64);
    let cost = Cost { elapsed: per_grant(began.elapsed()), rti_cpu: per_grant(process.cpu_time()? - cpu_at_start) };
    all(ring.into_iter().map(AsyncFederate::resign)).await?;
    Ok(cost)
}

async fn all<T: Send + 'static>(
    tasks: impl Iterator<Item = impl Future<Output = tagline_client::Result<T>> + Send + 'static>,
) -> tagline_client::Result<Vec<T>> {
    tasks.collect::<JoinSet<_>>().join_all().await.into_iter().collect()
}

/// Returns the federate and its topic.
async fn join(options: Options, predecessor: usize) -> tagline_client::Result<(AsyncFederate, String)> {
    let topic = options.name.clone();
    let mut federate = AsyncFederate::join(options).await?;
    federate.publish(&topic).await?;
    federate.subscribe(&predecessor.to_string()).await?;
    federate.enable_regulation(1).await?;
    federate.enable_constraint().await?;
    Ok((federate, topic))
}

async fn step(mut federate: AsyncFederate, topic: String, steps: Time) -> tagline_client::Result<AsyncFederate> {
    for time in 1..=steps {
        federate.send_bytes(&topic, time, vec![0; 16]).await?;
        let step = federate.advance_to(time).await?;
        assert_eq!((step.time, step.messages.len()), (time, 1), "the RTI lost a message");
    }
    Ok(federate)
}
