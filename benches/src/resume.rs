//! What a resume takes, and what being able to resume costs. The federates are behind a proxy on loopback.

use std::fs;
use std::path::Path;
use std::time::{Duration, Instant};

use tagline_client::Options;
use tagline_client::hla::Federate;
use tagline_config::{Limits, SchedulerKind, Settings, Tls};
use tagline_model::Proxy;
use tagline_rti::Rti;

use crate::Result;
use crate::rti::median;

const CUTS: usize = 200;
const RUNS: usize = 5;
const RUN_TIME: Duration = Duration::from_millis(500);
/// Each is a row: the bytes of a payload, and how many are sent in one step.
const LOADS: [(usize, usize); 3] = [(8, 1), (64, 1000), (256 << 10, 4)];

/// A sender and its receiver, which step together.
struct Pair {
    sender: Federate,
    receiver: Federate,
    proxy: Proxy,
    rti: Rti,
}

impl Pair {
    fn start(tls: Option<&Tls>, can_resume: bool) -> Result<Self> {
        let mut limits = Limits::default();
        if !can_resume {
            limits.resume_window = Duration::ZERO;
        }
        let scheduler = SchedulerKind::Lbts;
        let rti = Rti::start(Settings {
            scheduler,
            federates: 2,
            port: 0,
            tls: tls.cloned(),
            limits,
            ..Settings::default()
        })?;
        let proxy = Proxy::steady(rti.address())?;
        let join = |name| {
            let mut options = Options::new(proxy.address(), name);
            options.ca = tls.map(|tls| tls.certificate.clone());
            Federate::join(options)
        };
        let (mut sender, mut receiver) = (join("sender")?, join("receiver")?);
        sender.publish("data")?;
        sender.enable_regulation(1)?;
        receiver.subscribe("data")?;
        receiver.enable_constraint()?;
        let mut pair = Self { sender, receiver, proxy, rti };
        // The first step waits for the run to start.
        pair.step(LOADS[0])?;
        Ok(pair)
    }

    fn step(&mut self, (length, count): (usize, usize)) -> Result<()> {
        let time = self.sender.time() + 1;
        for _ in 0..count {
            self.sender.send_bytes("data", time, vec![0; length])?;
        }
        self.sender.advance_to(time)?;
        (self.receiver.advance_to(time)?.messages.len() == count)
            .then_some(())
            .ok_or("a message was lost or repeated".into())
    }

    fn finish(self) -> Result<()> {
        self.sender.resign()?;
        self.receiver.resign()?;
        (self.rti.wait().exit_code() == 0).then_some(()).ok_or("the RTI says that the run failed".into())
    }
}

/// The times from a cut of both federates until a new message has gone from one to the other, in rising order.
fn resume_times(tls: Option<&Tls>) -> Result<Vec<Duration>> {
    let (mut pair, mut times) = (Pair::start(tls, true)?, Vec::new());
    for _ in 0..CUTS {
        let began = Instant::now();
        pair.proxy.cut();
        pair.step(LOADS[0])?;
        times.push(began.elapsed());
    }
    (pair.proxy.connections() > 2 * CUTS).then_some(()).ok_or("a cut had no effect")?;
    pair.finish()?;
    times.sort();
    Ok(times)
}

fn messages_per_second(load: (usize, usize), can_resume: bool) -> Result<f64> {
    let (mut pair, began, mut messages) = (Pair::start(None, can_resume)?, Instant::now(), 0);
    while began.elapsed() < RUN_TIME {
        pair.step(load)?;
        messages += load.1;
    }
    let rate = messages as f64 / began.elapsed().as_secs_f64();
    pair.finish()?;
    Ok(rate)
}

/// Writes a self-signed certificate and its key.
pub fn write_credentials(folder: &Path) -> Result<Tls> {
    let tls = Tls { certificate: folder.join("certificate"), key: folder.join("key") };
    let credentials = rcgen::generate_simple_self_signed(["localhost".into()])?;
    fs::write(&tls.certificate, credentials.cert.pem())?;
    fs::write(&tls.key, credentials.signing_key.serialize_pem())?;
    Ok(tls)
}

pub fn run() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let tls = write_credentials(folder.path())?;
    println!("| From a cut to the next message, {CUTS} times | Median, ms | Longest, ms |\n|---|---|---|");
    for (name, tls) in [("TCP", None), ("TLS", Some(&tls))] {
        let times = resume_times(tls)?;
        let [median, longest] = [times[CUTS / 2], times[CUTS - 1]].map(|time| 1000.0 * time.as_secs_f64());
        println!("| {name} | {median:.2} | {longest:.2} |");
    }
    println!("\n| With no cut | Messages/s, able to resume | With `resume_window = 0` |\n|---|---|---|");
    for load in LOADS {
        // They take turns, so that a change in the machine's load meets both.
        let both = |_| Ok((messages_per_second(load, true)?, messages_per_second(load, false)?));
        let (with, without) = (0..RUNS).map(both).collect::<Result<(Vec<_>, Vec<_>)>>()?;
        let [with, without] = [with, without].map(|rates| median(rates, |&rate| rate));
        println!("| {} of {} bytes a step | {with:.0} | {without:.0} |", load.1, load.0);
    }
    Ok(())
}
