//! Benchmarks that time any RTI binary, alone or beside a peer. Each prints a Markdown table.

mod floor;
mod hla;
mod latency;
mod load;
mod membership;
mod native;
mod observed;
mod peer;
mod real;
mod real_time;
mod resume;
mod rti;
mod serve;

use std::error::Error;
use std::process::ExitCode;

use clap::Parser;

use crate::rti::Contenders;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

#[derive(Parser)]
#[command(about)]
enum Command {
    /// Events per second, with model federates that run flat out
    Load(load::Arguments),
    /// Run time of compiled Lingua Franca programs, such as those of benches/lf
    Real(real::Arguments),
    /// Control signals of senders that tick every millisecond in real time and seldom write
    Sparse(Contenders),
    /// CPU time of federations that do little or nothing
    Idle(Contenders),
    /// The time from a report to the grant that it allows
    Latency(Contenders),
    /// The token workloads beside a relay that only reads and writes
    Floor(Contenders),
    /// The throughput that Tagline loses with its page open, with a recording, and with a trace
    Observed(observed::Arguments),
    /// The time and memory that `tagline trace` needs to summarise a long recording
    Summary(observed::SummaryArguments),
    /// The cost per grant of HLA federates in lock step, at several sizes
    Hla(hla::Arguments),
    /// Events per second of the Rust client, blocking and async, and with TLS or NDT
    Native(native::Arguments),
    /// The time that native federates take to resume, and what being able to costs them
    Resume,
    /// Events per second of many federations under `tagline serve`
    Serve(serve::Arguments),
    /// The time to start a federation, run one tag and exit
    Start(Contenders),
    /// The time that transients take to join a running federation
    Transients(membership::TransientArguments),
    /// The relay that `floor` starts
    #[command(hide = true)]
    Relay(floor::RelayArguments),
}

fn main() -> ExitCode {
    match run(&Command::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}

fn run(command: &Command) -> Result<()> {
    // The RTIs inherit the limit.
    rlimit::increase_nofile_limit(u64::MAX)?;
    match command {
        Command::Load(arguments) => load::run(arguments),
        Command::Real(arguments) => real::run(arguments),
        Command::Sparse(contenders) => real_time::sparse(contenders),
        Command::Idle(contenders) => real_time::idle(contenders),
        Command::Latency(contenders) => latency::run(contenders),
        Command::Floor(contenders) => floor::run(contenders),
        Command::Observed(arguments) => observed::run(arguments),
        Command::Summary(arguments) => observed::summary(arguments),
        Command::Hla(arguments) => hla::run(arguments),
        Command::Native(arguments) => native::run(arguments),
        Command::Resume => resume::run(),
        Command::Serve(arguments) => serve::run(arguments),
        Command::Start(contenders) => membership::start_and_end(contenders),
        Command::Transients(arguments) => membership::transients(arguments),
        Command::Relay(arguments) => floor::relay(arguments),
    }
}
