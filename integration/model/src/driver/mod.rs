//! Plays every federate of a plan against an RTI, over sockets, on one thread.

mod link;

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};
use std::io;
use std::net::{SocketAddr, TcpStream};
use std::time::{Duration, Instant, SystemTime};

use mio::{Events, Interest, Poll, Token};
use tagline_protocol::lf::DEFAULT_FEDERATION_ID;
use tagline_protocol::{FederateId, SignalCounts};

use self::link::{Link, Next, Scratch};
use crate::{Fault, Life, Plan};

/// Fewer than the shortest listen backlog in use, since a dropped SYN costs a second.
const OPEN_HANDSHAKES: usize = 64;
/// How many of the federates a stall report describes.
const STALL_REPORT_LENGTH: usize = 12;

#[derive(Clone, Debug)]
pub struct Options {
    pub federation: String,
    /// Whether federates wait for the clock to reach each tag. Otherwise they ignore even the start time.
    pub real_time: bool,
    /// Whether each federate sets off as soon as it has the start time, while others still wait for theirs.
    pub false_start: bool,
    /// How long nothing may happen. Also how long the RTI may take to start listening.
    pub stall_limit: Duration,
    /// How long the joining and the run may take together.
    pub time_limit: Duration,
}

impl Default for Options {
    fn default() -> Self {
        let (stall_limit, time_limit) = (Duration::from_secs(30), Duration::MAX);
        Self { federation: DEFAULT_FEDERATION_ID.into(), real_time: false, false_start: false, stall_limit, time_limit }
    }
}

#[derive(Clone, Debug)]
pub struct Report {
    /// From the first connection until every federate had the start time.
    pub join_time: Duration,
    /// From [`Session::run`] until the last federate finished.
    pub run_time: Duration,
    pub signals: SignalCounts,
    /// In the order of the federates' ids.
    pub lives: Vec<Life>,
}

impl Report {
    /// An event is a tag at which a federate had something to do other than shut down.
    pub fn events(&self) -> u64 {
        self.lives.iter().map(|life| life.history.tags).sum()
    }
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("federate {0} {1}")]
    Fault(FederateId, Fault),
    #[error("the RTI closed the connection while {0}")]
    Closed(String),
    #[error("nothing happened for {0:?}: {1}")]
    Stalled(Duration, String),
    #[error("the run did not end within {0:?}")]
    TooSlow(Duration),
    #[error(transparent)]
    Io(#[from] io::Error),
}

/// Joins and runs the whole federation.
pub fn run(plan: &Plan, rti: SocketAddr, options: &Options) -> Result<Report, Error> {
    Session::join(plan, rti, options)?.run()
}

/// A federation in which every federate has the start time.
pub struct Session<'a> {
    options: &'a Options,
    poll: Poll,
    events: Events,
    links: Vec<Link>,
    ready: VecDeque<usize>,
    /// When sleeping federates are due, in nanoseconds since the Unix epoch.
    alarms: BinaryHeap<Reverse<(i64, usize)>>,
    scratch: Scratch,
    may_step: bool,
    admitted: usize,
    started: usize,
    closed: usize,
    first_connected: Instant,
    join_time: Duration,
    last_finished: Instant,
}

impl<'a> Session<'a> {
    pub fn join(plan: &Plan, rti: SocketAddr, options: &'a Options) -> Result<Self, Error> {
        let now = Instant::now();
        let mut session = Self {
            options,
            poll: Poll::new()?,
            events: Events::with_capacity(1024),
            links: Vec::with_capacity(plan.roles.len()),
            ready: VecDeque::new(),
            alarms: BinaryHeap::new(),
            scratch: Scratch::new(plan.roles.len()),
            may_step: options.false_start,
            admitted: 0,
            started: 0,
            closed: 0,
            first_connected: now,
            join_time: Duration::ZERO,
            last_finished: now,
        };
        for (index, role) in plan.roles.iter().enumerate() {
            while index - session.admitted >= OPEN_HANDSHAKES {
                session.pump()?;
            }
            let stream = connect(rti, options.stall_limit)?;
            stream.set_nonblocking(true)?;
            let mut link = Link::new(mio::net::TcpStream::from_std(stream), role, &options.federation, unix_time_ns());
            if index == 0 {
                session.first_connected = Instant::now();
            }
            let interest = Interest::READABLE | Interest::WRITABLE;
            session.poll.registry().register(&mut link.stream, Token(index), interest)?;
            session.links.push(link);
        }
        while session.started < plan.roles.len() {
            session.pump()?;
        }
        session.join_time = session.first_connected.elapsed();
        Ok(session)
    }

    /// Runs until every federate has finished and the RTI has closed its connection.
    pub fn run(mut self) -> Result<Report, Error> {
        let started = Instant::now();
        self.may_step = true;
        (0..self.links.len()).for_each(|index| self.enqueue(index));
        while self.closed < self.links.len() {
            self.pump()?;
        }
        Ok(Report {
            join_time: self.join_time,
            run_time: self.last_finished - started,
            signals: self.scratch.out.signals,
            lives: self.links.iter().map(|link| link.federate.life()).collect(),
        })
    }

    /// Waits for something to do, then gives each federate that has something one turn.
    fn pump(&mut self) -> Result<(), Error> {
        if self.first_connected.elapsed() > self.options.time_limit {
            return Err(Error::TooSlow(self.options.time_limit));
        }
        self.wait()?;
        let now_ns = self.options.real_time.then(unix_time_ns);
        while let Some(&Reverse((_, index))) = self.alarms.peek().filter(|alarm| Some(alarm.0.0) <= now_ns) {
            self.alarms.pop();
            self.links[index].alarm_ns = None;
            self.enqueue(index);
        }
        for _ in 0..self.ready.len() {
            let index = self.ready.pop_front().expect("counted above");
            self.give_turn(index, now_ns)?;
        }
        Ok(())
    }

    fn wait(&mut self) -> Result<(), Error> {
        let until_due = |&Reverse((due_ns, _))| Duration::from_nanos(i64::max(due_ns - unix_time_ns(), 0) as u64);
        let own_work = if self.ready.is_empty() { self.alarms.peek().map(until_due) } else { Some(Duration::ZERO) };
        match self.poll.poll(&mut self.events, Some(own_work.unwrap_or(self.options.stall_limit))) {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => return Ok(()),
            result => result?,
        }
        if own_work.is_none() && self.events.is_empty() {
            return Err(Error::Stalled(self.options.stall_limit, self.describe_waiting()));
        }
        for event in &self.events {
            let link = &mut self.links[event.token().0];
            link.note(event);
            if !std::mem::replace(&mut link.is_queued, true) {
                self.ready.push_back(event.token().0);
            }
        }
        Ok(())
    }

    fn enqueue(&mut self, index: usize) {
        if !std::mem::replace(&mut self.links[index].is_queued, true) {
            self.ready.push_back(index);
        }
    }

    fn give_turn(&mut self, index: usize, now_ns: Option<i64>) -> Result<(), Error> {
        let link = &mut self.links[index];
        link.is_queued = false;
        let federate = &link.federate;
        let (was_admitted, had_started, was_done) =
            (federate.is_admitted(), federate.has_started(), federate.is_done());
        link.receive(&mut self.scratch)?;
        self.admitted += usize::from(!was_admitted && link.federate.is_admitted());
        self.started += usize::from(!had_started && link.federate.has_started());
        let next = link.work(&mut self.scratch, now_ns, self.may_step)?;
        if !was_done && link.federate.is_done() {
            self.last_finished = Instant::now();
        }
        match next {
            Next::Again => self.enqueue(index),
            Next::At(due_ns) if link.alarm_ns.is_none_or(|set_ns| due_ns < set_ns) => {
                link.alarm_ns = Some(due_ns);
                self.alarms.push(Reverse((due_ns, index)));
            }
            Next::At(_) | Next::OnEvent => {}
            Next::Closed => {
                self.poll.registry().deregister(&mut link.stream)?;
                // An alarm that is still set must not give it another turn.
                link.is_queued = true;
                self.closed += 1;
            }
        }
        Ok(())
    }

    fn describe_waiting(&self) -> String {
        let mut waiting: Vec<_> = self.links.iter().filter(|link| !link.is_closed()).collect();
        waiting.sort_by_key(|link| link.federate.next_event());
        let mut lines: Vec<_> = waiting.iter().take(STALL_REPORT_LENGTH).map(ToString::to_string).collect();
        if waiting.len() > STALL_REPORT_LENGTH {
            lines.push(format!("and {} more", waiting.len() - STALL_REPORT_LENGTH));
        }
        lines.join("; ")
    }
}

/// Connects with `TCP_NODELAY`, retrying for as long as `patience` while nothing listens.
pub fn connect(address: SocketAddr, patience: Duration) -> io::Result<TcpStream> {
    let began = Instant::now();
    let stream = loop {
        match TcpStream::connect(address) {
            Err(error) if error.kind() == io::ErrorKind::ConnectionRefused && began.elapsed() < patience => {
                std::thread::sleep(Duration::from_micros(100));
            }
            result => break result?,
        }
    };
    stream.set_nodelay(true)?;
    Ok(stream)
}

pub fn unix_time_ns() -> i64 {
    SystemTime::UNIX_EPOCH.elapsed().map_or(0, |elapsed| elapsed.as_nanos() as i64)
}
