//! A federate of either protocol, as the world and the checkers see it.

use std::fmt;
use std::sync::Arc;

use tagline_model::{Cause, Event, Fault, Federate, Kind, Life, Outbox, Progress, Role, Written};
use tagline_protocol::Tag;
use tagline_protocol::lf::DEFAULT_FEDERATION_ID;

use crate::native::Client;
use crate::scenario::Scenario;

#[derive(Clone, Hash)]
pub enum Player {
    Stock(Box<Federate>),
    Native(Box<Client>),
}

/// Methods that both kinds have, with the meaning that [`Federate`] gives them.
macro_rules! either {
    ($($name:ident($($argument:ident: $type:ty),*) -> $result:ty;)*) => {$(
        pub fn $name(&self, $($argument: $type),*) -> $result {
            match self {
                Self::Stock(federate) => federate.$name($($argument),*),
                Self::Native(client) => client.$name($($argument),*),
            }
        }
    )*};
}

impl Player {
    pub fn new(scenario: &Scenario, role: &Arc<Role>, now_ns: i64, out: &mut Outbox) -> Self {
        match role.member.kind {
            Kind::Native => Self::Native(Box::new(Client::new(scenario, role, &mut out.bytes))),
            _ => Self::Stock(Box::new(Federate::proposing(role, DEFAULT_FEDERATION_ID, now_ns, out))),
        }
    }

    either! {
        role() -> &Role;
        has_started() -> bool;
        is_done() -> bool;
        current() -> Tag;
        next_event() -> Tag;
        awaits_input() -> bool;
        life() -> Life;
        status(now_ns: i64) -> Progress;
        can_listen(bytes: &[u8]) -> bool;
    }

    pub fn kind(&self) -> Kind {
        self.role().member.kind
    }

    pub fn native(&self) -> Option<&Client> {
        if let Self::Native(client) = self { Some(client) } else { None }
    }

    /// The earliest tag at which it may act without further input.
    pub fn promise(&self, now_ns: i64) -> Tag {
        self.native().map_or_else(|| self.next_event(), |client| client.promise(now_ns))
    }

    /// The messages that its reactions have seen.
    pub fn handled(&self) -> Vec<Written> {
        let input = |&Event { tag, cause }: &Event| match cause {
            Cause::Input { port, .. } => Some(Written { to: self.role().id, port, tag }),
            _ => None,
        };
        match self {
            Self::Stock(federate) => federate.life().history.log.iter().filter_map(input).collect(),
            Self::Native(client) => client.handled.clone(),
        }
    }

    pub fn is_between_frames(&self) -> bool {
        matches!(self, Self::Stock(federate) if federate.is_between_frames())
    }

    pub fn is_handling_dnet(&self) -> bool {
        matches!(self, Self::Stock(federate) if federate.is_handling_dnet())
    }

    pub fn finish_dnet(&mut self, out: &mut Outbox) {
        if let Self::Stock(federate) = self {
            federate.finish_dnet(out);
        }
    }

    pub fn step(&mut self, now_ns: i64, out: &mut Outbox) {
        match self {
            Self::Stock(federate) => _ = federate.step(now_ns, out),
            Self::Native(client) => client.step(now_ns, &mut out.bytes),
        }
    }

    pub fn listen(&mut self, bytes: &[u8], racing: bool, out: &mut Outbox) -> Result<usize, Fault> {
        match self {
            Self::Stock(federate) if racing => federate.listen_racing(bytes, out),
            Self::Stock(federate) => federate.listen(bytes, out),
            Self::Native(client) => client.listen(bytes, &mut out.bytes),
        }
    }

    pub fn physical_action(&mut self, tag: Tag) {
        match self {
            Self::Stock(federate) => federate.physical_action(tag),
            Self::Native(client) => client.add_external(),
        }
    }

    pub fn leave(&mut self) {
        match self {
            Self::Stock(federate) => federate.leave(),
            Self::Native(client) => client.leave(),
        }
    }
}

impl fmt::Display for Player {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Stock(federate) => federate.fmt(f),
            Self::Native(client) => client.fmt(f),
        }
    }
}
