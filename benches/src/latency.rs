//! The time from a sender's NET to the TAG that it allows its waiting receiver.

use std::path::Path;
use std::thread;
use std::time::{Duration, Instant};

use tagline_model::{MILLISECOND, Shape};
use tagline_protocol::Tag;
use tagline_protocol::lf::{FromFederate, ToFederate};

use crate::Result;
use crate::peer::Peer;
use crate::rti::{Contenders, Process};

const REPORTS_PER_RUN: i64 = 2000;

pub fn run(contenders: &Contenders) -> Result<()> {
    println!("| Federates | Quiet before the report | Median | 99th percentile | Peer's median | Peer's 99th |");
    println!("|---|---|---|---|---|---|");
    for federates in [2, 16, 64] {
        for pause in [Duration::ZERO, Duration::from_millis(1)] {
            let mut cells = Vec::new();
            for runs in contenders.take_turns(|_, rti| measure(rti, federates, pause)) {
                let mut latencies = runs?.concat();
                latencies.sort();
                cells.extend([50, 99].map(|percent| format!("{:.1?}", latencies[latencies.len() * percent / 100])));
            }
            cells.resize(4, String::new());
            println!("| {federates} | {pause:?} | {} |", cells.join(" | "));
        }
    }
    Ok(())
}

/// All others send to the first federate, and all but the second are far ahead.
fn measure(rti: &Path, federates: usize, pause: Duration) -> Result<Vec<Duration>> {
    let process = Process::rti(rti, federates)?;
    let roles = Shape::Fanin.program(federates, REPORTS_PER_RUN).compile().roles;
    let mut peers = roles.iter().map(|role| Peer::join(process.address, role)).collect::<Result<Vec<_>>>()?;
    let [receiver, sender, bystanders @ ..] = &mut peers[..] else { unreachable!("there are at least two") };
    let start_ns = sender.await_start()?;
    let tag = |step| Tag::at(start_ns + step * MILLISECOND);
    for bystander in bystanders {
        bystander.await_start()?;
        bystander.say(&FromFederate::Net(tag(REPORTS_PER_RUN)))?;
    }
    sender.say(&FromFederate::Net(tag(0)))?;
    let mut latencies = Vec::new();
    for step in 0..REPORTS_PER_RUN {
        receiver.say(&FromFederate::Net(tag(step)))?;
        thread::sleep(pause);
        let reported = Instant::now();
        sender.say(&FromFederate::Net(tag(step + 1)))?;
        while !matches!(receiver.next_frame()?.0, ToFederate::Tag(granted) if granted >= tag(step)) {}
        latencies.push(reported.elapsed());
    }
    Ok(latencies)
}
