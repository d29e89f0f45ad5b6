use std::net::{Ipv4Addr, SocketAddr};
use std::ops::{Deref, DerefMut};
use std::process::Command;

use super::{Exit, Federate, ID, Layout, Process, tagline};

/// An RTI process, and the federation that it expects.
pub struct Rti {
    process: Process,
    pub address: SocketAddr,
    layout: Layout,
}

impl Rti {
    /// The command for an RTI on a free loopback port. `flags` override the rest.
    pub fn command(plan: &str, flags: &str) -> Command {
        let Layout { names, transients, .. } = Layout::parse(plan);
        let counts = format!("-n {} -nt {} --set names={}", names.len(), transients.len(), names.join(","));
        tagline(&format!("-i {ID} {counts} -p 0 --address 127.0.0.1 --set start_delay=0 {flags}"))
    }

    /// Runs a command that starts an RTI, and waits until it listens.
    #[track_caller]
    pub fn spawn(plan: &str, command: Command) -> Self {
        let mut process = Process::spawn(command);
        let address = process.await_address();
        Self::listening(plan, process, address)
    }

    /// An RTI that is known to listen on `address`.
    pub fn listening(plan: &str, process: Process, mut address: SocketAddr) -> Self {
        address.set_ip(Ipv4Addr::LOCALHOST.into());
        Self { process, address, layout: Layout::parse(plan) }
    }

    /// An RTI that nobody has joined yet.
    #[track_caller]
    pub fn awaiting(plan: &str, flags: &str) -> Self {
        Self::spawn(plan, Self::command(plan, flags))
    }

    /// An RTI whose first `N` federates have joined and know the start time.
    #[track_caller]
    pub fn started<const N: usize>(plan: &str, flags: &str) -> (Self, [Federate; N]) {
        let rti = Self::awaiting(plan, flags);
        let federates = rti.start();
        (rti, federates)
    }

    #[track_caller]
    pub fn start<const N: usize>(&self) -> [Federate; N] {
        let mut federates = std::array::from_fn(|id| self.connect(&self.layout.names[id]));
        federates.iter_mut().for_each(Federate::introduce);
        Federate::start_together(federates)
    }

    /// A connection on which `name` has not yet said anything.
    pub fn connect(&self, name: &str) -> Federate {
        self.connect_to(self.address, name)
    }

    pub fn connect_to(&self, address: SocketAddr, name: &str) -> Federate {
        let id = self.layout.id(name).expect("the layout has that name");
        Federate::connect(address, id, self.layout.neighbours[id.index()].clone(), self.layout.transients.contains(&id))
    }

    /// A federate that is through the handshake, but has not proposed a start.
    #[track_caller]
    pub fn admit(&self, name: &str) -> Federate {
        let mut federate = self.connect(name);
        federate.introduce();
        federate
    }

    /// Lets the remaining federates resign, and waits for the RTI to exit.
    #[track_caller]
    pub fn finish(&mut self, federates: impl IntoIterator<Item = Federate>) -> Exit {
        federates.into_iter().for_each(Federate::resign);
        self.exit()
    }
}

impl Deref for Rti {
    type Target = Process;

    fn deref(&self) -> &Process {
        &self.process
    }
}

impl DerefMut for Rti {
    fn deref_mut(&mut self) -> &mut Process {
        &mut self.process
    }
}
