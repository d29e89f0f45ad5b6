//! `tagline hla`, as IEEE 1516 federates see it over the Federate Protocol.

mod deploying;
mod executions;
mod federate;
mod observing;
mod security;
mod services;
mod sessions;

use std::net::SocketAddr;
use std::ops::{Deref, DerefMut};

use bytes::Bytes;
use federate::Federate;
use rustix::process::Signal;

use crate::harness::{Exit, Process, tagline};

const FOM: &str = r#"<?xml version="1.0" encoding="UTF-8"?>
<objectModel xmlns="http://standards.ieee.org/IEEE1516-2010">
  <objects>
    <objectClass>
      <name>HLAobjectRoot</name>
      <objectClass>
        <name>Tank</name>
        <attribute><name>Level</name><transportation>HLAreliable</transportation><order>TimeStamp</order></attribute>
      </objectClass>
    </objectClass>
  </objects>
  <interactions>
    <interactionClass>
      <name>HLAinteractionRoot</name>
      <interactionClass>
        <name>Note</name>
        <transportation>HLAreliable</transportation>
        <order>TimeStamp</order>
        <parameter><name>Text</name></parameter>
      </interactionClass>
    </interactionClass>
  </interactions>
</objectModel>
"#;

/// A `FomModule` that is a file.
fn file(name: &str, content: &str) -> ((String, Bytes),) {
    ((name.into(), Bytes::copy_from_slice(content.as_bytes())),)
}

/// A running `tagline hla`.
struct Server {
    process: Process,
    address: SocketAddr,
}

impl Server {
    #[track_caller]
    fn start(flags: &str) -> Self {
        let mut process = Process::spawn(tagline(&format!("hla --port 0 --tls-port 0 {flags}")));
        Self { address: process.await_address(), process }
    }

    /// An HLA 4 federate that has connected.
    #[track_caller]
    fn connect(&self) -> Federate {
        let mut federate = Federate::open(self.address);
        federate.done(federate::CONNECT, ());
        federate
    }

    /// Federates that have joined a new execution of [`FOM`] in integer time.
    #[track_caller]
    fn execution<const N: usize>(&self, execution: &str, names: [&str; N]) -> [Federate; N] {
        self.connect().create(execution);
        names.map(|name| self.connect().joined(execution, name))
    }

    #[track_caller]
    fn stop(&mut self) -> Exit {
        self.signal(Signal::TERM);
        self.exit()
    }
}

impl Deref for Server {
    type Target = Process;

    fn deref(&self) -> &Process {
        &self.process
    }
}

impl DerefMut for Server {
    fn deref_mut(&mut self) -> &mut Process {
        &mut self.process
    }
}
