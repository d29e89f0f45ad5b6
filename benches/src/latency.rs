//! The time from a sender's NET to the TAG that it allows its waiting receiver.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::path::Path;
use std::thread;
use std::time::{Duration, Instant};

use tagline_model::driver::{connect, unix_time_ns};
use tagline_model::{Federate, MILLISECOND, Outbox, Shape};
use tagline_protocol::Tag;
use tagline_protocol::lf::{FromFederate, ToFederate};

use crate::Result;
use crate::rti::{Contenders, FEDERATION, PATIENCE, Process};

const REPORTS_PER_RUN: i64 = 2000;

pub fn run(contenders: &Contenders) -> Result<()> {
    println!("| Quiet before the report | Median | 99th percentile | Peer's median | Peer's 99th percentile |");
    println!("|---|---|---|---|---|");
    for pause in [Duration::ZERO, Duration::from_millis(1)] {
        let mut cells = Vec::new();
        for runs in contenders.take_turns(|_, rti| measure(rti, pause)) {
            let mut latencies = runs?.concat();
            latencies.sort();
            cells.extend([50, 99].map(|percent| format!("{:.1?}", latencies[latencies.len() * percent / 100])));
        }
        cells.resize(4, String::new());
        println!("| {pause:?} | {} |", cells.join(" | "));
    }
    Ok(())
}

fn measure(rti: &Path, pause: Duration) -> Result<Vec<Duration>> {
    let process = Process::rti(rti, 2)?;
    let (mut sender, mut receiver, start_ns) = join(&process)?;
    let mut latencies = Vec::new();
    for step in 0..REPORTS_PER_RUN {
        let tag = Tag::at(start_ns + step * MILLISECOND);
        if step == 0 {
            sender.report(tag)?;
        }
        receiver.report(tag)?;
        thread::sleep(pause);
        let reported = Instant::now();
        sender.report(Tag::at(tag.time_ns() + MILLISECOND))?;
        while !matches!(receiver.next_frame()?.0, ToFederate::Tag(granted) if granted >= tag) {}
        latencies.push(reported.elapsed());
    }
    Ok(latencies)
}

/// The sender, the receiver and their start time.
fn join(process: &Process) -> Result<(Peer, Peer, i64)> {
    let mut out = Outbox::default();
    let mut peers = Vec::new();
    for role in &Shape::Chain.program(2, REPORTS_PER_RUN).compile().roles {
        let mut peer = Peer { stream: connect(process.address, PATIENCE)?, unread: Vec::new() };
        peer.stream.set_read_timeout(Some(PATIENCE))?;
        let mut federate = Federate::new(role, FEDERATION, unix_time_ns(), &mut out);
        peer.stream.write_all(&std::mem::take(&mut out.bytes))?;
        federate.listen(&peer.next_frame()?.1, &mut out)?;
        peer.stream.write_all(&std::mem::take(&mut out.bytes))?;
        peers.push(peer);
    }
    let (mut sender, receiver) = (peers.remove(0), peers.remove(0));
    match sender.next_frame()?.0 {
        ToFederate::Start { time_ns, .. } => Ok((sender, receiver, time_ns)),
        other => Err(format!("expected the start time, not {other:?}").into()),
    }
}

struct Peer {
    stream: TcpStream,
    unread: Vec<u8>,
}

impl Peer {
    fn report(&mut self, next_event: Tag) -> Result<()> {
        let mut frame = Vec::new();
        FromFederate::Net(next_event).encode(&mut frame);
        Ok(self.stream.write_all(&frame)?)
    }

    fn next_frame(&mut self) -> Result<(ToFederate, Vec<u8>)> {
        loop {
            if let Some((frame, size)) = ToFederate::decode(&self.unread, false)? {
                return Ok((frame, self.unread.drain(..size).collect()));
            }
            let mut buffer = [0; 256];
            match self.stream.read(&mut buffer)? {
                0 => return Err("the RTI closed the connection".into()),
                count => self.unread.extend_from_slice(&buffer[..count]),
            }
        }
    }
}
