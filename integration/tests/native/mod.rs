//! Native tag federates over sockets: the Rust client, and clients that speak the protocol by hand.

mod accounting;
mod bad_input;
mod client;
mod cosimulation;
mod cycles;
mod ending;
mod frames;
mod misuse;
mod programs;
mod resuming;
mod resuming_by_hand;
mod security;
#[cfg(target_os = "linux")]
mod shared_memory;
mod suppression;
mod transients;

use std::task::Poll;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use tagline_client::{Event, Federate, Options, Result};
use tagline_config::{Connection, Pacing, Port, Secret, Settings};
use tagline_protocol::Tag;
use tagline_rti::Rti;

use crate::harness::{ID, Layout, PATIENCE, default_settings, options};

const TICK: Duration = Duration::from_millis(10);

/// A [`Layout`] that runs flat out. Each port is named for the federate at its other end.
fn settings(plan: &str, stop_after_ms: Option<u64>) -> Settings {
    let Layout { names, neighbours, .. } = Layout::parse(plan);
    let mut connections = Vec::new();
    for (to, neighbours) in (0..).zip(neighbours) {
        for (from, delay) in neighbours.upstream {
            let direct =
                Connection::new(Port::new(from.0, &names[usize::from(to)]), Port::new(to, &names[from.index()]));
            connections.push(Connection { after: delay.to_after(), ..direct });
        }
    }
    Settings {
        id: Some(Secret::new(ID)),
        address: Some([127, 0, 0, 1].into()),
        port: 0,
        federates: names.len() as u16,
        names,
        connections,
        stop_after: stop_after_ms.map(Duration::from_millis),
        pacing: Pacing::FlatOut,
        start_delay: Duration::ZERO,
        ..default_settings()
    }
}

fn start(plan: &str, stop_after_ms: Option<u64>) -> Rti {
    Rti::start(settings(plan, stop_after_ms)).unwrap()
}

fn join<const N: usize>(rti: &Rti, names: [&str; N]) -> [Federate; N] {
    join_with(names.map(|name| options(rti.address(), name)))
}

fn join_with<const N: usize>(options: [Options; N]) -> [Federate; N] {
    options.map(|options| thread::spawn(|| Federate::join(options))).map(|joining| joining.join().unwrap().unwrap())
}

#[track_caller]
fn next(federate: &mut Federate) -> Result<Option<Event>> {
    match federate.next_event_within(PATIENCE) {
        Poll::Ready(event) => event,
        Poll::Pending => panic!("no event came after {}", federate.tag()),
    }
}

/// Runs a federate to its end on a thread, and returns a line for each of its events.
fn play(
    mut federate: Federate,
    mut react: impl FnMut(&mut Federate, &Event) -> Result<()> + Send + 'static,
) -> JoinHandle<Vec<String>> {
    thread::spawn(move || {
        let mut lines = Vec::new();
        while let Some(event) = next(&mut federate).unwrap() {
            lines.push(describe(federate.tag(), &event));
            react(&mut federate, &event).unwrap();
        }
        lines
    })
}

/// The events of a federate that only listens.
fn listen(federate: Federate) -> Vec<String> {
    play(federate, |_, _| Ok(())).join().unwrap()
}

/// As `10.1 sensor=7`: milliseconds, the microstep, and what happened.
fn describe(tag: Tag, event: &Event) -> String {
    let what = match event {
        Event::Start => "start".into(),
        Event::Settled => "settled".into(),
        Event::Shutdown => "shutdown".into(),
        Event::Timer(name) | Event::Deferred(name) => name.to_string(),
        Event::Scheduled(message) | Event::External(message) | Event::Input(message) => {
            format!("{}={}", message.name, message.value::<u64>().unwrap_or_default())
        }
    };
    format!("{}.{} {what}", tag.time_ns() / 1_000_000, tag.microstep())
}

#[track_caller]
fn assert_fails<T>(result: Result<T>, cause: &str) {
    let error = result.err().unwrap_or_else(|| panic!("no error said {cause:?}")).to_string();
    assert!(error.contains(cause) && !error.contains(ID), "wanted {cause:?}, got {error:?}");
}
