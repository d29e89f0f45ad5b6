//! `tagline demo`: a sender that seldom writes and its receiver, under each kind of suppression.

use std::error::Error;
use std::io::{self, Write};
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, thread};

use serde_json::{Map, Value};
use tagline_client::{Event, Federate, Options};
use tagline_config::{Connection, Port, Settings, Suppression};
use tagline_protocol::{Signal, SignalCounts};

use crate::Rti;

const TICK: Duration = Duration::from_millis(10);
const LENGTH: Duration = Duration::from_secs(4);
const WRITES_MS: [u128; 3] = [500, 2000, 3500];
const MODES: [(&str, Suppression); 3] =
    [("none", Suppression::None), ("ndt", Suppression::Ndt), ("dnet", Suppression::Dnet)];
const SHOWN: [Signal; 6] = [Signal::Message, Signal::Net, Signal::Ltc, Signal::Tag, Signal::Ndt, Signal::Dnet];

type Outcome<T> = Result<T, Box<dyn Error + Send + Sync>>;

struct Run {
    mode: &'static str,
    deliveries_ms: Vec<u128>,
    signals: SignalCounts,
}

pub fn run(json: bool, recordings: Option<&Path>) -> Result<(), Box<dyn Error>> {
    let mut out = io::stdout();
    if !json {
        writeln!(out, "A sender ticks every {TICK:?} for {LENGTH:?}, and seldom writes to its receiver.\n")?;
    }
    recordings
        .map(fs::create_dir_all)
        .transpose()
        .map_err(|error| format!("cannot make the folder to record in: {error}"))?;
    let playing = MODES.map(|(mode, suppression)| {
        let record = recordings.map(|folder| folder.join(format!("{mode}.tagline")));
        thread::spawn(move || play(mode, suppression, record))
    });
    let runs: Outcome<Vec<_>> = playing.into_iter().map(|run| run.join().map_err(|_| "a run panicked")?).collect();
    let runs = runs.map_err(|error| error as Box<dyn Error>)?;
    if json {
        let report: Map<_, _> = runs.iter().map(|run| (run.mode.into(), tally(run.signals))).collect();
        return Ok(writeln!(out, "{}", Value::from(report))?);
    }
    for Run { mode, deliveries_ms, .. } in &runs {
        writeln!(out, "With suppression = {mode:<4}, messages were delivered at {deliveries_ms:?} ms.")?;
    }
    writeln!(out)?;
    let mut row = |label: &str, cell: &dyn Fn(&Run) -> String| {
        writeln!(out, "{label:<16}{}", runs.iter().map(|run| format!("{:>7}", cell(run))).collect::<String>())
    };
    row("Signal", &|run| run.mode.into())?;
    for signal in SHOWN {
        row(signal.name(), &|run| run.signals[signal].to_string())?;
    }
    Ok(row("Control signals", &|run| run.signals.control_total().to_string())?)
}

fn tally(signals: SignalCounts) -> Value {
    let counts = SHOWN.map(|signal| (signal.name().to_lowercase(), signals[signal]));
    counts.into_iter().chain([("total".into(), signals.control_total())]).collect()
}

fn play(mode: &'static str, suppression: Suppression, record: Option<PathBuf>) -> Outcome<Run> {
    let rti = Rti::start(Settings {
        federates: 2,
        names: vec!["sender".into(), "receiver".into()],
        connections: vec![Connection::new(Port::new(0, "out"), Port::new(1, "in"))],
        stop_after: Some(LENGTH),
        suppression,
        record,
        start_delay: TICK,
        port: 0,
        ..Settings::default()
    })?;
    let address = rti.address();
    let sender = thread::spawn(move || send(address));
    let deliveries_ms = receive(address)?;
    sender.join().map_err(|_| "the sender panicked")??;
    let outcome = rti.wait();
    if let Some(failure) = outcome.failure {
        return Err(failure.into());
    }
    if deliveries_ms != WRITES_MS {
        return Err(format!("messages written at {WRITES_MS:?} ms were delivered at {deliveries_ms:?} ms").into());
    }
    Ok(Run { mode, deliveries_ms, signals: outcome.signals })
}

fn send(rti: SocketAddr) -> tagline_client::Result<()> {
    let mut sender = Federate::join(Options::new(rti, "sender"))?;
    sender.every(TICK, "tick")?;
    while let Some(event) = sender.next_event()? {
        if matches!(event, Event::Timer(_)) && WRITES_MS.contains(&sender.time().as_millis()) {
            sender.send("out", "news")?;
        }
    }
    Ok(())
}

fn receive(rti: SocketAddr) -> tagline_client::Result<Vec<u128>> {
    let mut receiver = Federate::join(Options::new(rti, "receiver"))?;
    let mut deliveries_ms = Vec::new();
    while let Some(event) = receiver.next_event()? {
        if let Event::Input(_) = event {
            deliveries_ms.push(receiver.time().as_millis());
        }
    }
    Ok(deliveries_ms)
}
