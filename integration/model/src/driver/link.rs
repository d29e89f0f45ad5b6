//! One federate and its socket.

use std::fmt;
use std::io::{self, ErrorKind, Read, Write};
use std::net::Shutdown;
use std::sync::Arc;

use mio::event::Event;
use mio::net::TcpStream;

use super::Error;
use crate::{Federate, Kind, Outbox, Progress, Role};

const READ_SIZE: usize = 256 << 10;
/// What all the federates together may write before each has had a turn to read.
const ROUND_SIZE: usize = 1 << 20;
/// Ends the turn of a federate that runs on without writing.
const STEPS_PER_TURN: usize = 1 << 14;

/// Buffers that serve every federate in turn, so that an idle one holds none.
pub struct Scratch {
    pub out: Outbox,
    input: Vec<u8>,
    write_size: usize,
}

impl Scratch {
    pub fn new(federates: usize) -> Self {
        let write_size = (ROUND_SIZE / federates.max(1)).clamp(1 << 10, 64 << 10);
        Self { out: Outbox::default(), input: vec![0; READ_SIZE], write_size }
    }
}

/// When a federate needs its next turn.
pub enum Next {
    Again,
    /// In nanoseconds since the Unix epoch.
    At(i64),
    OnEvent,
    Closed,
}

pub struct Link {
    pub federate: Federate,
    pub stream: TcpStream,
    pub is_queued: bool,
    pub alarm_ns: Option<i64>,
    is_readable: bool,
    is_writable: bool,
    /// The RTI has hung up, so reads go on until one finds the end.
    is_ending: bool,
    at_end: bool,
    /// The start of an incomplete frame.
    unread: Vec<u8>,
    /// What the socket refused, from `sent` on. The federate takes no step until it is gone.
    unsent: Vec<u8>,
    sent: usize,
}

impl Link {
    pub fn new(stream: TcpStream, role: &Arc<Role>, federation: &str, now_ns: i64) -> Self {
        let mut hello = Outbox::default();
        Self {
            federate: Federate::new(role, federation, now_ns, &mut hello),
            stream,
            is_queued: false,
            alarm_ns: None,
            is_readable: false,
            is_writable: false,
            is_ending: false,
            at_end: false,
            unread: Vec::new(),
            unsent: hello.bytes,
            sent: 0,
        }
    }

    pub fn note(&mut self, event: &Event) {
        self.is_ending |= event.is_read_closed() || event.is_error();
        self.is_readable |= event.is_readable() || self.is_ending;
        self.is_writable |= event.is_writable() || event.is_error();
    }

    pub fn is_closed(&self) -> bool {
        self.at_end && self.federate.is_done()
    }

    /// Reads once, and hands everything to the federate's listener.
    pub fn receive(&mut self, Scratch { out, input, .. }: &mut Scratch) -> Result<(), Error> {
        if !self.is_readable || self.at_end {
            return Ok(());
        }
        let kept = self.unread.len();
        let count = match self.stream.read(&mut input[kept..]) {
            Err(error) if error.kind() == ErrorKind::WouldBlock => {
                self.is_readable = false;
                return Ok(());
            }
            Err(error) if error.kind() == ErrorKind::ConnectionReset => 0,
            result => result?,
        };
        self.at_end = count == 0;
        // A short read has emptied the socket, which saves the call that would say so.
        self.is_readable = !self.at_end && (self.is_ending || kept + count == input.len());
        input[..kept].copy_from_slice(&self.unread);
        let mut bytes = &input[..kept + count];
        while !bytes.is_empty() {
            match self.federate.listen(bytes, out).map_err(|fault| Error::Fault(self.federate.role().id, fault))? {
                0 => break,
                used => bytes = &bytes[used..],
            }
        }
        self.unread.clear();
        self.unread.extend_from_slice(bytes);
        if self.at_end && !self.federate.is_done() { Err(Error::Closed(self.federate.to_string())) } else { Ok(()) }
    }

    /// Runs the federate for one turn, and writes what that produced in one call.
    pub fn work(&mut self, scratch: &mut Scratch, now_ns: Option<i64>, may_step: bool) -> Result<Next, Error> {
        let out = &mut scratch.out;
        let start_ns = self.federate.start_ns().unwrap_or(0);
        let elapsed_ns = now_ns.map_or(i64::MAX, |now_ns| now_ns - start_ns);
        self.send_backlog()?;
        if may_step && self.unsent.is_empty() {
            for _ in 0..STEPS_PER_TURN {
                if out.bytes.len() >= scratch.write_size || self.federate.step(elapsed_ns, out) != Progress::Stepped {
                    break;
                }
            }
        }
        self.send(&mut out.bytes)?;
        self.hang_up_when_done()?;
        Ok(match self.federate.status(elapsed_ns) {
            Progress::Done if self.at_end => Next::Closed,
            _ if self.is_readable => Next::Again,
            _ if !may_step || !self.unsent.is_empty() => Next::OnEvent,
            Progress::Stepped => Next::Again,
            Progress::Sleeping(time_ns) => Next::At(start_ns + time_ns),
            Progress::Blocked | Progress::Done => Next::OnEvent,
        })
    }

    /// A C federate waits for the RTI to hang up first; the others do not.
    fn hang_up_when_done(&mut self) -> io::Result<()> {
        let is_due = self.at_end || matches!(self.federate.kind(), Kind::Python | Kind::TypeScript);
        if is_due && self.federate.is_done() && self.unsent.is_empty() {
            match self.stream.shutdown(Shutdown::Write) {
                Err(error) if error.kind() != ErrorKind::NotConnected => return Err(error),
                _ => {}
            }
        }
        Ok(())
    }

    fn send(&mut self, bytes: &mut Vec<u8>) -> io::Result<()> {
        if !bytes.is_empty() {
            let count = if self.unsent.is_empty() { self.write(bytes)? } else { 0 };
            self.unsent.extend_from_slice(&bytes[count..]);
            bytes.clear();
        }
        Ok(())
    }

    fn send_backlog(&mut self) -> io::Result<()> {
        if !self.unsent.is_empty() {
            let backlog = std::mem::take(&mut self.unsent);
            self.sent += self.write(&backlog[self.sent..])?;
            self.unsent = backlog;
            if self.sent == self.unsent.len() {
                self.unsent.clear();
                self.sent = 0;
            }
        }
        Ok(())
    }

    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let count = match self.is_writable.then(|| self.stream.write(bytes)) {
            Some(Err(error)) if error.kind() != ErrorKind::WouldBlock => return Err(error),
            Some(Ok(count)) => count,
            _ => 0,
        };
        self.is_writable = count == bytes.len();
        Ok(count)
    }
}

impl fmt::Display for Link {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.federate.fmt(f)?;
        if !self.unsent.is_empty() {
            f.write_str(", and the RTI does not read from it")
        } else if self.federate.is_done() {
            f.write_str(", and the RTI keeps its connection open")
        } else {
            Ok(())
        }
    }
}
