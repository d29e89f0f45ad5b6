//! What the token workloads would cost if an RTI had only to read each hop and write it on.

use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::process::Command;
use std::time::{Duration, Instant};
use std::{env, thread};

use mio::{Events, Interest, Poll, Token};
use tagline_model::Shape;
use tagline_model::driver::connect;

use crate::Result;
use crate::load::{Workload, compare};
use crate::rti::{Contenders, PATIENCE, Process, median};

/// A message with a 16-byte payload, an LTC and a NET.
const HOP_SIZE: usize = 37 + 13 + 13;
const RUN_TIME: Duration = Duration::from_secs(1);

#[derive(clap::Args)]
pub struct RelayArguments {
    #[arg(short = 'n')]
    sockets: usize,
    #[arg(short)]
    port: u16,
    /// Polls without sleeping
    #[arg(long)]
    spin: bool,
}

pub fn run(contenders: &Contenders) -> Result<()> {
    println!("| Workload | Sleeping relay, hops/s | Spinning relay | RTI | Share of the faster relay | Peer's share |");
    println!("|---|---|---|---|---|---|");
    for federates in [2, 100] {
        let workload = Workload { shape: Shape::Token, federates };
        let relay_rate = |flags| -> Result<f64> {
            let rates = (0..contenders.runs.get()).map(|_| hops_per_second(federates, flags));
            Ok(median(rates.collect::<Result<_>>()?, |&rate| rate))
        };
        let (sleeping, spinning) = (relay_rate(&[])?, relay_rate(&["--spin"])?);
        let rates = compare(contenders, workload, RUN_TIME).into_iter().map(|run| Ok(run?.events_per_second()));
        let rates = rates.collect::<Result<Vec<_>>>()?;
        let share = |place: usize| rates.get(place).map(|rate| format!("{:.2}", rate / sleeping.max(spinning)));
        let shares = [0, 1].map(|place| share(place).unwrap_or_default()).join(" | ");
        println!("| {workload} | {sleeping:.0} | {spinning:.0} | {:.0} | {shares} |", rates[0]);
    }
    Ok(())
}

fn hops_per_second(sockets: usize, flags: &[&str]) -> Result<f64> {
    let relay = Process::start(Command::new(env::current_exe()?).arg("relay"), sockets, flags)?;
    let mut ring = Ring::new((0..sockets).map(|_| connect(relay.address, PATIENCE)))?;
    ring.streams[0].write_all(&[0; HOP_SIZE])?;
    let (began, mut hops) = (Instant::now(), 0);
    while began.elapsed() < RUN_TIME {
        match ring.forward(0, PATIENCE)? {
            0 => return Err("the relay stopped".into()),
            count => hops += count,
        }
    }
    Ok(hops as f64 / began.elapsed().as_secs_f64())
}

/// Writes what each socket sends to the next one, until a socket closes.
pub fn relay(&RelayArguments { sockets, port, spin }: &RelayArguments) -> Result<()> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port))?;
    let mut ring = Ring::new(listener.incoming().take(sockets))?;
    loop {
        if ring.forward(1, if spin { Duration::ZERO } else { PATIENCE })? == 0 {
            thread::yield_now();
        }
    }
}

struct Ring {
    poll: Poll,
    events: Events,
    streams: Vec<mio::net::TcpStream>,
}

impl Ring {
    fn new(connections: impl Iterator<Item = io::Result<TcpStream>>) -> io::Result<Self> {
        let mut ring = Self { poll: Poll::new()?, events: Events::with_capacity(8), streams: Vec::new() };
        for (index, connection) in connections.enumerate() {
            let connection = connection?;
            connection.set_nodelay(true)?;
            connection.set_nonblocking(true)?;
            let mut stream = mio::net::TcpStream::from_std(connection);
            ring.poll.registry().register(&mut stream, Token(index), Interest::READABLE)?;
            ring.streams.push(stream);
        }
        Ok(ring)
    }

    /// Passes each hop that arrives to the socket `distance` further on, and returns how many there were.
    fn forward(&mut self, distance: usize, timeout: Duration) -> io::Result<usize> {
        self.poll.poll(&mut self.events, Some(timeout))?;
        for event in &self.events {
            let (Token(index), count) = (event.token(), self.streams.len());
            let mut hop = [0; HOP_SIZE];
            self.streams[index].read_exact(&mut hop)?;
            self.streams[(index + distance) % count].write_all(&hop)?;
        }
        Ok(self.events.iter().count())
    }
}
