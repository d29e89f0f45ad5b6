//! A stock federate that a benchmark plays frame by frame.

use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::sync::Arc;

use tagline_model::driver::{connect, unix_time_ns};
use tagline_model::{Federate, Outbox, Role};
use tagline_protocol::lf::{FromFederate, ToFederate};

use crate::Result;
use crate::rti::{FEDERATION, PATIENCE};

pub struct Peer {
    stream: TcpStream,
    unread: Vec<u8>,
    transient: bool,
}

impl Peer {
    /// Goes as far as proposing a start.
    pub fn join(rti: SocketAddr, role: &Arc<Role>) -> Result<Self> {
        let mut peer = Self { stream: connect(rti, PATIENCE)?, unread: Vec::new(), transient: role.member.transient };
        peer.stream.set_read_timeout(Some(PATIENCE))?;
        let mut out = Outbox::default();
        let mut federate = Federate::new(role, FEDERATION, unix_time_ns(), &mut out);
        peer.stream.write_all(&std::mem::take(&mut out.bytes))?;
        federate.listen(&peer.next_frame()?.1, &mut out)?;
        peer.stream.write_all(&out.bytes)?;
        Ok(peer)
    }

    /// Returns the federation's start time.
    pub fn await_start(&mut self) -> Result<i64> {
        match self.next_frame()?.0 {
            ToFederate::Start { time_ns, .. } => Ok(time_ns),
            other => Err(format!("expected the start time, not {other:?}").into()),
        }
    }

    pub fn say(&mut self, frame: &FromFederate<'_>) -> Result<()> {
        let mut bytes = Vec::new();
        frame.encode(&mut bytes);
        Ok(self.stream.write_all(&bytes)?)
    }

    pub fn next_frame(&mut self) -> Result<(ToFederate, Vec<u8>)> {
        loop {
            if let Some((frame, size)) = ToFederate::decode(&self.unread, self.transient)? {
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
